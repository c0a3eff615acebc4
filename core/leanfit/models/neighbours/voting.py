"""Counts the votes of each query's nearest rows, on every fold."""

from itertools import accumulate, pairwise

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.models.neighbours.kd_tree import GROUPS, LEAF_ROWS, WIDE, Work, build_tree, find_nearest, measure_all
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, zeros
from leanfit.native.polling import stopped
from leanfit.native.simd import LANES, Vector, fma, if_at_most, load, maximum, root, spread, store
from leanfit.stopping import check

INVERSE, LINEAR = 1, 2
"""Places among the choices of `weights`."""
NEAREST = 1e-12
"""The floor under distances and votes lets a copy of a row outweigh the rest, and has some vote always cast."""
FEWEST_QUERIES, MOST_INPUTS, ENOUGH_ROWS = 200, 16, 1000
"""With fewer queries or more inputs, a tree saves nothing, and all rows are one leaf. It also needs the rows to halve
each input once, or else `ENOUGH_ROWS`, as inputs that go together count as fewer."""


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
    work = Work._make([rows, outputs, folds.forward, first_order, *spaces])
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
    sample: Sample, queries: Floats, same: bool, folds: Folds, batch: Batch, arrays: Work, votes: Floats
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
            leaves = build_tree(w, x if turn else queries, inputs, split)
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
def _answer(w: Work, inputs: int, k: int, weighting: int, leaves: int, count: int, votes: Floats) -> None:
    """Fills the slots in `votes` of the `count` queries that wait."""
    groups = (count + LANES - 1) // LANES
    if inputs >= WIDE:
        measure_all(w, groups, inputs)
    for group in few(groups):
        total = _vote(w, group, inputs, k, weighting, find_nearest(w, group, inputs, k, leaves))
        for output in few(w.outputs):
            shares = load(w.votes, output * LANES) / total
            for lane in few(min(LANES, count - group * LANES)):
                slot = w.slot_of[w.query_order[w.waiting[group * LANES + lane]]]
                votes[np.uint64(slot), np.uint64(output)] = shares[lane]


@subroutine
def _copy_rows(w: Work, sample: Sample, inputs: int) -> None:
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
def _start_repetition(w: Work, folds: Folds, repetition: int, asked: int, inputs: int, weighting: int) -> None:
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
def _measure_spans(w: Work, inputs: int, blocks: int) -> None:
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
def _gather(w: Work, queries: Floats, same: bool, inputs: int, count: int) -> None:
    """Fills the lanes with `count` queries, the last repeated. The `same` rows are quicker to read from `points`."""
    for index in few((count + LANES - 1) & -LANES):
        lanes, lane, at = w.lanes[index // LANES], index % LANES, w.waiting[min(index, count - 1)]
        query, block = np.uint64(w.query_order[at]), w.block_of[w.query_order[at]]
        for i in few(inputs):
            lanes[i * LANES + lane] = w.points[at * inputs + i] if same else queries[np.uint64(w.chosen[i]), query]
        lanes[inputs * LANES + lane], lanes[(inputs + 1) * LANES + lane] = block, w.spans[block]


@subroutine
def _vote(w: Work, group: int, inputs: int, k: int, weighting: int, count: int) -> Vector:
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
