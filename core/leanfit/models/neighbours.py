"""Finds the nearest rows of eight queries at once, one in each lane, and counts their votes.

One k-d tree (Friedman, Bentley and Finkel 1977) over all rows serves every fold: a row that a query's fold does not
train on lies infinitely far from it. Node `n` has the children `2 n` and `2 n + 1`, and the root is node 1.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.models.vectors import (
    LANES,
    Vector,
    any_at_most,
    borrow,
    few,
    fma,
    if_at_most,
    load,
    maximum,
    minimum,
    root,
    spread,
    store,
)

INVERSE, LINEAR = 1, 2
"""Places among the choices of `weights`."""
NEAREST, FARTHEST = 1e-12, 1e300
"""The floor under distances and votes lets a copy of a row outweigh the rest, and has some vote always cast."""
LEAF_ROWS, FEWEST_ROWS, MOST_INPUTS = 32, 200, 16
"""With fewer rows or queries, or more inputs, a tree saves nothing, and all rows are one leaf."""


class _Work(NamedTuple):
    """All that the kernels read and write. They borrow its arrays."""

    rows: int
    outputs: int
    forward: bool
    first_order: Any
    """The rows block by block, so that without a tree, a query passes over its own block."""
    chosen: Any
    """The inputs of the present candidate."""
    order: Any
    """The rows, leaf by leaf."""
    query_order: Any
    slot_of: Any
    """For each query, its slot in the present repetition, or -1."""
    block_of: Any
    found: Any
    """The places of the rows that were near enough when they were met."""
    starts: Any
    """Of each node's places. `stops` follows."""
    stops: Any
    widest: Any
    """The input on which each node is split."""
    pending: Any
    group: Any
    """The eight queries."""
    points: Any
    """(places, inputs), flat."""
    low: Any
    """(nodes, inputs), flat: a corner of the box around a node's rows. `high` is the other."""
    high: Any
    about: Any
    """(places, 3), flat: a row's block, weight and target."""
    spans: Any
    lanes: Any
    """Vectors: the queries' inputs, then their blocks and their spans. The rest are vectors too."""
    nearest: Any
    """The k least squared distances so far, ascending."""
    distances: Any
    votes: Any


def cross_vote(sample: Sample, folds: Folds, batch: Batch, queries: Floats | None = None) -> Floats:
    """(candidates, slots, outputs). With `queries` (inputs, rows), the folds test those in place of the sample's."""
    rows, outputs, asked = len(sample.y), max(sample.classes, 1), sample.x if queries is None else queries
    inputs, most = int((batch.starts[1:] - batch.starts[:-1]).max()), max(rows, asked.shape[1]) + LANES
    nodes, k = 8 * most // LEAF_ROWS + 4, int(min(batch.settings[:, 0].max(), rows))
    corners, places = nodes * min(inputs, MOST_INPUTS), rows + LANES
    whole = [inputs, most, most, most, most, places, nodes, nodes, nodes, 64, LANES]
    real = [places * inputs, corners, corners, 3 * places, folds.blocks]
    real += [LANES * count for count in (inputs + 2, k, places, outputs)]
    spaces = [*(np.empty(size, np.int64) for size in whole), *map(np.zeros, real)]
    first_order = np.argsort(folds.block_of[0], kind="stable") if queries is None else np.arange(most)
    work = _Work._make([rows, outputs, folds.forward, first_order, *spaces])
    votes = np.empty((len(batch.settings), len(folds.test_rows), outputs))
    _cross_vote(sample, asked, queries is None, folds, batch, work, votes)
    return votes


@kernel
def _cross_vote(
    sample: Sample, queries: Floats, same: bool, folds: Folds, batch: Batch, arrays: _Work, votes: Floats
) -> None:
    w, x, asked = borrow(arrays), sample.x, queries.shape[1]
    for candidate in range(len(batch.settings)):
        k, weighting = min(int(batch.settings[candidate, 0]), w.rows), int(batch.settings[candidate, 1])
        inputs = batch.starts[candidate + 1] - batch.starts[candidate]
        for i in few(inputs):
            w.chosen[i] = batch.inputs[batch.starts[candidate] + i]
        split = 0 < inputs <= MOST_INPUTS and min(w.rows, asked) >= FEWEST_ROWS
        for turn in few(int(same), 2):  # queries that lie together pass by the same leaves
            leaves = _plant(w, x if turn else queries, inputs, split)
            for at in few(asked if same or not turn else 0):
                w.query_order[at] = w.order[at]
        for place in few(w.rows):
            row = np.uint64(w.order[place])
            w.about[3 * place + 1], w.about[3 * place + 2] = sample.weights[row], sample.y[row]
            for i in few(inputs):
                w.points[place * inputs + i] = x[np.uint64(w.chosen[i]), row]
        for repetition in few(len(folds.block_of)):
            _start_repetition(w, folds, repetition, asked, inputs, weighting)
            count = 0
            for at in few(asked):
                w.group[count] = w.query_order[at]
                count += w.slot_of[w.query_order[at]] >= 0
                if count == LANES or (count and at == asked - 1):
                    _gather(w, queries, inputs, count)
                    total = _vote(w, inputs, k, weighting, _search(w, inputs, k, leaves))
                    for lane in few(count):
                        for output in few(w.outputs):
                            share = w.votes[output * LANES + lane] / total[lane]
                            votes[candidate, np.uint64(w.slot_of[w.group[lane]]), np.uint64(output)] = share
                    count = 0


@subroutine
def _plant(w: _Work, x: Floats, inputs: int, split: bool) -> int:
    """Halves the rows on their widest input, again and again. Returns the number of leaves, which is the first leaf."""
    rows, leaves = x.shape[1], 1
    for place in few(rows):
        w.order[place] = w.first_order[place]
    while split and rows > leaves * LEAF_ROWS:
        leaves *= 2
    w.starts[1], w.stops[1] = 0, rows
    for node in few(1, 2 * leaves if split else 1):
        start, stop, widest, most = w.starts[node], w.stops[node], 0, -1.0
        for i in few(inputs):
            values, low, high = x[w.chosen[i]], np.inf, -np.inf
            for at in few(start, stop):
                low, high = min(low, values[np.uint64(w.order[at])]), max(high, values[np.uint64(w.order[at])])
            w.low[node * inputs + i], w.high[node * inputs + i] = low, high
            widest, most = i if high - low > most else widest, max(most, high - low)
        if node < leaves:
            middle = (start + stop) // 2 & -4  # rows are measured four at a time
            _select(w.order, x[w.chosen[widest]], start, stop - 1, middle)
            w.widest[node], w.starts[2 * node], w.stops[2 * node + 1] = widest, start, stop
            w.stops[2 * node] = w.starts[2 * node + 1] = middle
    return leaves


@subroutine
def _select(order: Any, values: Floats, first: int, last: int, middle: int) -> None:
    """Leaves no value before `middle` that is above one from it on (Hoare 1961)."""
    while first < last:
        pivot, left, right = values[order[first + (first + last) * 40503 % (last - first + 1)]], first, last
        while left <= right:
            while values[np.uint64(order[left])] < pivot:
                left += 1
            while pivot < values[np.uint64(order[right])]:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        first, last = left if right < middle else first, right if middle < left else last


@subroutine
def _start_repetition(w: _Work, folds: Folds, repetition: int, asked: int, inputs: int, weighting: int) -> None:
    for place in few(w.rows + LANES):
        w.about[3 * place] = folds.block_of[repetition, np.uint64(w.order[place])] if place < w.rows else np.nan
    for query in few(asked):
        w.slot_of[query] = -1
    for block in few(folds.blocks):
        fold = repetition * folds.blocks + block
        for slot in few(folds.test_starts[fold], folds.test_starts[fold + 1]):
            w.slot_of[folds.test_rows[slot]], w.block_of[folds.test_rows[slot]] = slot, block
    if weighting == LINEAR:
        _measure_spans(w, inputs, folds.blocks)


@subroutine
def _measure_spans(w: _Work, inputs: int, blocks: int) -> None:
    """For each fold, the squared diagonal of the box around its training rows."""
    for block in few(blocks):
        w.spans[block] = 0.0
    for i in few(inputs):
        lowest = highest = 0
        for place in few(w.rows):
            lowest = place if w.points[place * inputs + i] < w.points[lowest * inputs + i] else lowest
            highest = place if w.points[place * inputs + i] > w.points[highest * inputs + i] else highest
        for block in few(blocks):
            low, high = w.points[lowest * inputs + i], w.points[highest * inputs + i]
            if w.forward or block == w.about[3 * lowest] or block == w.about[3 * highest]:
                low, high = np.inf, -np.inf
                for place in few(w.rows):
                    if w.about[3 * place] < block if w.forward else w.about[3 * place] != block:
                        low, high = min(low, w.points[place * inputs + i]), max(high, w.points[place * inputs + i])
            w.spans[block] += (high - low) ** 2


@subroutine
def _gather(w: _Work, queries: Floats, inputs: int, count: int) -> None:
    """Fills the lanes with `count` queries. The last is repeated."""
    for lane in few(LANES):
        query = w.group[min(lane, count - 1)]
        for i in few(inputs):
            w.lanes[i * LANES + lane] = queries[np.uint64(w.chosen[i]), np.uint64(query)]
        block = w.block_of[query]
        w.lanes[inputs * LANES + lane] = block
        w.lanes[(inputs + 1) * LANES + lane] = max(math.sqrt(w.spans[block]), NEAREST)


@subroutine
def _search(w: _Work, inputs: int, k: int, leaves: int) -> int:
    """Fills `nearest`, `found` and `distances`. Returns how many rows were found."""
    for rank in few(k):
        store(w.nearest, rank * LANES, FARTHEST)
    w.pending[0], top, count = 1, 1, 0
    while top:
        top -= 1
        node, outside = w.pending[top], spread(0.0)
        for i in few(inputs if node > 1 else 0):
            own = load(w.lanes, i * LANES)
            gap = maximum(maximum(w.low[node * inputs + i] - own, own - w.high[node * inputs + i]), 0.0)
            outside = fma(gap, gap, outside)
        if not any_at_most(outside, load(w.nearest, (k - 1) * LANES)):
            continue
        if node < leaves:
            right = w.lanes[w.widest[node] * LANES + LANES // 2] > w.high[2 * node * inputs + w.widest[node]]
            w.pending[top], w.pending[top + 1], top = 2 * node + 1 - right, 2 * node + right, top + 2
            continue
        for start in range(w.starts[node], w.stops[node], LEAF_ROWS):
            count = _meet(w, inputs, k, start, min(start + LEAF_ROWS, w.stops[node]), count)
    return count


@subroutine
def _least(w: _Work, blocks: Vector, place: int) -> Vector:
    """Where a row's distance starts: at zero from the queries that train on it, and at infinity from the others."""
    later = blocks - w.about[3 * place]
    return if_at_most(1.0, later if w.forward else later * later, 0.0, np.inf)


@subroutine
def _plus_square(total: Vector, gap: Vector) -> Vector:
    return fma(gap, gap, total)


@subroutine
def _meet(w: _Work, inputs: int, k: int, start: int, stop: int, known: int) -> int:
    """Adds to the `known` rows those that are near enough to some query, and returns the new count."""
    radius, blocks, count = load(w.nearest, (k - 1) * LANES), load(w.lanes, inputs * LANES), known
    for first in range(start, stop, 4):
        a, b = _least(w, blocks, first), _least(w, blocks, first + 1)
        c, d = _least(w, blocks, first + 2), _least(w, blocks, first + 3)
        if not any_at_most(minimum(minimum(a, b), minimum(c, d)), radius):
            continue
        for i in few(inputs):
            own, at = load(w.lanes, i * LANES), first * inputs + i
            a, b = _plus_square(a, own - w.points[at]), _plus_square(b, own - w.points[at + inputs])
            c, d = _plus_square(c, own - w.points[at + 2 * inputs]), _plus_square(d, own - w.points[at + 3 * inputs])
        for step in range(4):
            distance = (a, b, c, d)[step]
            store(w.distances, count * LANES, distance)
            w.found[count] = first + step
            count += any_at_most(distance, radius)
    for at in few(known, count):
        distance, nearer = load(w.distances, at * LANES), spread(0.0)
        for rank in few(k):
            kept = load(w.nearest, rank * LANES)
            store(w.nearest, rank * LANES, maximum(nearer, minimum(kept, distance)))
            nearer = kept
    return count


@subroutine
def _vote(w: _Work, inputs: int, k: int, weighting: int, count: int) -> Vector:
    """Fills `votes`, and returns their total weight."""
    radius, spans, total = load(w.nearest, (k - 1) * LANES), load(w.lanes, (inputs + 1) * LANES), spread(0.0)
    for output in few(w.outputs):
        store(w.votes, output * LANES, 0.0)
    for at in few(count):
        distance, about = load(w.distances, at * LANES), 3 * w.found[at]
        weight, y = spread(w.about[about + 1]), w.about[about + 2]
        if weighting == INVERSE:
            weight /= maximum(root(distance), NEAREST)
        elif weighting == LINEAR:
            weight *= maximum(1.0 - root(distance) / spans, NEAREST)
        weight, own = if_at_most(distance, radius, weight, 0.0), int(y) * LANES if w.outputs > 1 else 0
        store(w.votes, own, fma(weight, 1.0 if w.outputs > 1 else y, load(w.votes, own)))
        total += weight
    return total
