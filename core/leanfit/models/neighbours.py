"""Finds the nearest rows of eight queries at once, one in each lane, and counts their votes.

One k-d tree (Friedman, Bentley and Finkel 1977) over all rows serves every fold: a row that a query's fold does not
train on lies infinitely far from it. Node `n` has the children `2 n` and `2 n + 1`, and the root is node 1.
"""

from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.models.lanes import lowest_bit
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
    zeros,
)
from leanfit.polling import stopped
from leanfit.stopping import check

INVERSE, LINEAR = 1, 2
"""Places among the choices of `weights`."""
NEAREST, FARTHEST = 1e-12, 1e300
"""The floor under distances and votes lets a copy of a row outweigh the rest, and has some vote always cast."""
LEAF_ROWS, FEWEST_QUERIES, MOST_INPUTS, ENOUGH_ROWS = 32, 200, 16, 1000
"""With fewer queries or more inputs, a tree saves nothing, and all rows are one leaf. It also needs the rows to halve
each input once, or else `ENOUGH_ROWS`, as inputs that go together count as fewer."""
WIDE, GROUPS, STRETCH = 128, 16, 256
"""From `WIDE` inputs on, a distance is |u|^2 + |v|^2 - 2 u.v, which takes half the arithmetic. Copies of a row still
tie, and lie at zero from each other. `GROUPS` of queries then share each pass over a `STRETCH` of the inputs."""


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
    waiting: Any
    """The present queries, by their places in `query_order`. Each eight are a *group*."""
    points: Any
    """(places, inputs), flat."""
    low: Any
    """(nodes, inputs), flat: a corner of the box around a node's rows. `high` is the other."""
    high: Any
    about: Any
    """(places, 3), flat: a row's block, weight and target."""
    norms: Any
    """Each place's |v|^2."""
    spans: Any
    nearest: Any
    """Vectors, like all the rest: the k least squared distances so far, ascending."""
    votes: Any
    lanes: Any
    """For each group, the queries' inputs, then their blocks and their spans."""
    distances: Any
    """For each group, the squared distance to each place that it has met."""


def cross_vote(sample: Sample, folds: Folds, batch: Batch, queries: Floats | None = None) -> Floats:
    """(candidates, slots, outputs). With `queries` (inputs, rows), the folds test those in place of the sample's."""
    rows, outputs, asked = len(sample.y), max(sample.classes, 1), sample.x if queries is None else queries
    inputs, most = int((batch.starts[1:] - batch.starts[:-1]).max()), max(rows, asked.shape[1]) + LANES
    nodes, k = 8 * most // LEAF_ROWS + 4, int(min(batch.settings[:, 0].max(), rows))
    corners, places = nodes * min(inputs, MOST_INPUTS), rows + LANES
    whole = [inputs, most, most, most, most, places, nodes, nodes, nodes, 64, GROUPS * LANES]
    real = [places * inputs, corners, corners, 3 * places, places, folds.blocks]
    real += [LANES * count for count in (k, outputs)]
    groups = GROUPS if inputs >= WIDE else 1
    *flat, lanes, distances = _carve([*real, groups * (inputs + 2) * LANES, groups * places * LANES])
    spaces = [np.empty(size, np.int64) for size in whole]
    spaces += [*flat, lanes.reshape(groups, -1), distances.reshape(groups, -1)]
    first_order = np.argsort(folds.block_of[0], kind="stable") if queries is None else np.arange(most)
    work = _Work._make([rows, outputs, folds.forward, first_order, *spaces])
    votes = np.empty((len(batch.settings), len(folds.test_rows), outputs))
    _cross_vote(sample, asked, queries is None, folds, batch, work, votes)
    check()
    return votes


def _carve(sizes: list[int]) -> list[Floats]:
    """Arrays of zeros that start on a vector's boundary."""
    starts = [0, *accumulate(-(-size // LANES) * LANES for size in sizes)]
    memory = zeros(starts[-1])
    return [memory[start:stop] for start, stop in pairwise(starts)]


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
        split = 0 < inputs <= MOST_INPUTS and asked >= FEWEST_QUERIES
        split = split and w.rows >= min(LEAF_ROWS << inputs, ENOUGH_ROWS)
        for turn in few(int(same), 2):  # queries that lie together pass by the same leaves
            leaves = _plant(w, x if turn else queries, inputs, split)
            for at in few(asked if same or not turn else 0):
                w.query_order[at] = w.order[at]
        _copy_rows(w, sample, inputs)
        for repetition in few(len(folds.block_of)):
            _start_repetition(w, folds, repetition, asked, inputs, weighting)
            count, room = 0, LANES * (GROUPS if inputs >= WIDE else 1)
            for at in few(asked):
                w.waiting[count] = at
                count += w.slot_of[w.query_order[at]] >= 0
                if count == room or (count and at == asked - 1):
                    if stopped():
                        return
                    _gather(w, queries, same, inputs, count)
                    _answer(w, inputs, k, weighting, leaves, count, votes[candidate])
                    count = 0


@subroutine
def _answer(w: _Work, inputs: int, k: int, weighting: int, leaves: int, count: int, votes: Floats) -> None:
    """Fills the slots in `votes` of the `count` queries that wait."""
    groups = (count + LANES - 1) // LANES
    if inputs >= WIDE:
        _measure_all(w, groups, inputs)
    for group in few(groups):
        total = _vote(w, group, inputs, k, weighting, _search(w, group, inputs, k, leaves))
        for output in few(w.outputs):
            shares = load(w.votes, output * LANES) / total
            for lane in few(min(LANES, count - group * LANES)):
                slot = w.slot_of[w.query_order[w.waiting[group * LANES + lane]]]
                votes[np.uint64(slot), np.uint64(output)] = shares[lane]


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
            middle = (start + stop) // 2 + 4 & -LANES  # so that a group of queries lies in one leaf
            _select(w.order, x[w.chosen[widest]], start, stop, middle)
            w.widest[node], w.starts[2 * node], w.stops[2 * node + 1] = widest, start, stop
            w.stops[2 * node] = w.starts[2 * node + 1] = middle
    return leaves


@subroutine
def _select(order: Any, values: Floats, start: int, stop: int, middle: int) -> None:
    """Leaves no value before `middle` that is above one from it on (Hoare 1961)."""
    while start < middle < stop:
        pivot = values[order[start + (start + stop) * 40503 % (stop - start)]]
        cut = _partition(order, values, start, stop, pivot, False)
        if cut == start:  # the pivot is the least, and may have many copies
            cut = min(_partition(order, values, start, stop, pivot, True), middle)
        start, stop = (cut, stop) if cut <= middle else (start, cut)


@subroutine
def _partition(order: Any, values: Floats, start: int, stop: int, pivot: float, equal: bool) -> int:
    """Moves the rows below the pivot, and the `equal` ones, to the front with no branch. Returns where they end."""
    for at in few(start, stop):
        row = order[at]
        order[at], order[start] = order[start], row
        start += not values[np.uint64(row)] > pivot if equal else values[np.uint64(row)] < pivot
    return start


@subroutine
def _copy_rows(w: _Work, sample: Sample, inputs: int) -> None:
    for place in few(w.rows):
        row, w.norms[place] = np.uint64(w.order[place]), 0.0
        w.about[3 * place + 1], w.about[3 * place + 2] = sample.weights[row], sample.y[row]
    for first in range(0, inputs, LANES):  # a few inputs at a time stay in the cache
        for place in few(w.rows):
            row, norm = np.uint64(w.order[place]), spread(w.norms[place])
            for i in few(first, min(first + LANES, inputs)):
                w.points[place * inputs + i] = value = sample.x[np.uint64(w.chosen[i]), row]
                norm = fma(value, value, norm)
            w.norms[place] = norm[0]


@subroutine
def _start_repetition(w: _Work, folds: Folds, repetition: int, asked: int, inputs: int, weighting: int) -> None:
    for place in few(w.rows):
        w.about[3 * place] = folds.block_of[repetition, np.uint64(w.order[place])]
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
def _gather(w: _Work, queries: Floats, same: bool, inputs: int, count: int) -> None:
    """Fills the lanes with `count` queries, the last repeated. The `same` rows are quicker to read from `points`."""
    for index in few((count + LANES - 1) & -LANES):
        lanes, lane, at = w.lanes[index // LANES], index % LANES, w.waiting[min(index, count - 1)]
        query, block = np.uint64(w.query_order[at]), w.block_of[w.query_order[at]]
        for i in few(inputs):
            lanes[i * LANES + lane] = w.points[at * inputs + i] if same else queries[np.uint64(w.chosen[i]), query]
        lanes[inputs * LANES + lane], lanes[(inputs + 1) * LANES + lane] = block, w.spans[block]


@subroutine
def _search(w: _Work, group: int, inputs: int, k: int, leaves: int) -> int:
    """Fills `nearest`, `found` and `distances`. Returns how many rows were found."""
    for rank in few(k):
        store(w.nearest, rank * LANES, FARTHEST)
    w.pending[0], top, count = 1, 1, 0
    while top:
        top -= 1
        node, outside = w.pending[top], spread(0.0)
        for i in few(inputs if node > 1 else 0):
            own = load(w.lanes[group], i * LANES)
            gap = maximum(maximum(w.low[node * inputs + i] - own, own - w.high[node * inputs + i]), 0.0)
            outside = fma(gap, gap, outside)
        if not any_at_most(outside, load(w.nearest, (k - 1) * LANES)):
            continue
        if node < leaves:
            right = w.lanes[group][w.widest[node] * LANES + LANES // 2] > w.high[2 * node * inputs + w.widest[node]]
            w.pending[top], w.pending[top + 1], top = 2 * node + 1 - right, 2 * node + right, top + 2
            continue
        for start in range(w.starts[node], w.stops[node], LEAF_ROWS):
            stop = min(start + LEAF_ROWS, w.stops[node])
            if k > LEAF_ROWS and stopped():
                return count
            if _trains_on_any(w, group, inputs, start, stop):
                count = _meet(w, group, inputs, k, start, stop, count)
    return count


@subroutine
def _apart(w: _Work, group: int, inputs: int, place: int) -> Vector:
    """At least 1 for the queries that train on a row."""
    later = load(w.lanes[group], inputs * LANES) - w.about[3 * place]
    return later if w.forward else later * later


@subroutine
def _trains_on_any(w: _Work, group: int, inputs: int, start: int, stop: int) -> bool:
    while start < stop and not any_at_most(spread(1.0), _apart(w, group, inputs, start)):
        start += 1
    return start < stop


@subroutine
def _plus(total: Vector, own: Vector, other: float, product: bool) -> Vector:
    return fma(own, other, total) if product else fma(own - other, own - other, total)


@subroutine
def _measure(w: _Work, group: int, inputs: int, first: int, start: int, stop: int, products: bool) -> None:
    """Sums the squared gaps to some rows or, over a stretch of inputs from `first`, the `products` with them."""
    lanes, sums = w.lanes[group], w.distances[group]
    for place in range(start, stop, 4):
        to = place * LANES
        a = b = c = d = spread(0.0)
        if first:
            a, b, c, d = load(sums, to), load(sums, to + LANES), load(sums, to + 2 * LANES), load(sums, to + 3 * LANES)
        for i in few(first, min(first + STRETCH, inputs)):
            own, at = load(lanes, i * LANES), place * inputs + i
            a = _plus(a, own, w.points[at], products)
            b = _plus(b, own, w.points[at + inputs], products)
            c = _plus(c, own, w.points[at + 2 * inputs], products)
            d = _plus(d, own, w.points[at + 3 * inputs], products)
        for step in range(4):
            store(sums, to + step * LANES, (a, b, c, d)[step])


@subroutine
def _measure_all(w: _Work, groups: int, inputs: int) -> None:
    """The groups' distances to `WIDE` rows. Norms and products sum in one order, so that they cancel for a copy."""
    for first in range(0, inputs, STRETCH):
        for start in range(0, w.rows, LANES):
            for group in few(groups):
                if _trains_on_any(w, group, inputs, start, min(start + LANES, w.rows)):
                    _measure(w, group, inputs, first, start, min(start + LANES, w.rows), True)
    for group in few(groups):
        norms = spread(0.0)
        for i in few(inputs):
            norms = fma(load(w.lanes[group], i * LANES), load(w.lanes[group], i * LANES), norms)
        for place in few(w.rows):
            distance = fma(-2.0, load(w.distances[group], place * LANES), norms + w.norms[place])
            store(w.distances[group], place * LANES, maximum(distance, 0.0))


@subroutine
def _meet(w: _Work, group: int, inputs: int, k: int, start: int, stop: int, known: int) -> int:
    """Adds to the `known` rows those that are near enough to some query, and returns the new count."""
    radius, near, count = load(w.nearest, (k - 1) * LANES), 0, known
    if inputs < WIDE:
        _measure(w, group, inputs, 0, start, stop, False)
    for first in range(start, stop, 4):  # one bit a row, as a branch would often be mispredicted
        for step in range(4):
            near |= any_at_most(load(w.distances[group], (first + step) * LANES), radius) << first + step - start
    near &= (1 << stop - start) - 1
    while near:
        one, other = _admit(w, group, inputs, start + lowest_bit(near), count), spread(np.inf)
        near, count = near & near - 1, count + 1
        if near:
            other = _admit(w, group, inputs, start + lowest_bit(near), count)
            near, count = near & near - 1, count + 1
        _rank(w, k, one, other)
    return count


@subroutine
def _admit(w: _Work, group: int, inputs: int, place: int, count: int) -> Vector:
    """Notes a row as found, and puts it infinitely far from the queries that do not train on it."""
    w.found[count], distances = place, w.distances[group]
    distance = load(distances, place * LANES) + if_at_most(1.0, _apart(w, group, inputs, place), 0.0, np.inf)
    store(distances, place * LANES, distance)
    return distance


@subroutine
def _rank(w: _Work, k: int, first: Vector, second: Vector) -> None:
    """Merges two distances into `nearest`."""
    less, more = minimum(first, second), maximum(first, second)
    last = before_last = spread(0.0)
    for rank in few(k):
        kept = load(w.nearest, rank * LANES)
        store(w.nearest, rank * LANES, maximum(before_last, maximum(minimum(last, more), minimum(kept, less))))
        last, before_last = kept, last


@subroutine
def _vote(w: _Work, group: int, inputs: int, k: int, weighting: int, count: int) -> Vector:
    """Fills `votes`, and returns their total weight."""
    radius, spans = load(w.nearest, (k - 1) * LANES), maximum(root(load(w.lanes[group], (inputs + 1) * LANES)), NEAREST)
    for output in few(w.outputs):
        store(w.votes, output * LANES, 0.0)
    sums = total = spread(0.0)
    for at in few(count):
        distance, about = load(w.distances[group], w.found[at] * LANES), 3 * w.found[at]
        weight, y = spread(w.about[about + 1]), w.about[about + 2]
        if weighting == INVERSE:
            weight /= maximum(root(distance), NEAREST)
        elif weighting == LINEAR:
            weight *= maximum(1.0 - root(distance) / spans, NEAREST)
        weight = if_at_most(distance, radius, weight, 0.0)
        sums, total = fma(weight, y, sums), total + weight
        if w.outputs > 1:
            store(w.votes, int(y) * LANES, load(w.votes, int(y) * LANES) + weight)
    if w.outputs == 1:
        store(w.votes, 0, sums)
    return total
