"""Grows the trees of `boosting`, best leaf first, in the form of `trees.py`.

Gradients are rounded to integers, so that one child's histogram is exactly its parent's less its sibling's. A *cell*
is four of them: gradient, curvature, rows and a spare. A bin's cells in a block of four inputs are one vector.
"""

from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.compiled import kernel
from leanfit.models.family import Sample
from leanfit.models.lanes import (
    WIDTH,
    add_four,
    as_bits,
    as_mask,
    fill,
    lane,
    largest,
    load,
    lowest_bit,
    pointers,
    uniform,
    where,
)
from leanfit.models.trees import LEAF, shares

RIDGE = 1.0
"""Added to a leaf's curvature."""
PATIENCE = 10
"""Rounds without a better loss on the held-back rows, after which boosting stops."""
FEWEST_TRIED = 3
"""However small the share, a node tries this many inputs on average."""
MOST_BINS = 256
BINNED_ROWS = 20_000
"""Bins are placed by about this many rows."""
ALL_BINS = 2**18
"""Wide tables get coarser bins, to keep near this many in all."""
FULL_SCALE = 2.0**30
"""What the rounded gradients' sizes add up to."""
OPEN = np.dtype(
    [(name, np.int64) for name in ("node", "start", "size", "slope", "curve", "feature", "bin")]
    + [("gain", np.float64)]
)
"""A leaf that may yet be split: its rows, their totals, and its best split."""


class Boost(NamedTuple):
    rounds: int
    rate: float
    leaves: int
    min_leaf: int
    share: float
    """The chance that a node tries an input."""
    seed: int


class _Work(NamedTuple):
    """All that the kernels read and write. They see its arrays as flat pointers."""

    size: int
    inputs: int
    outputs: int
    blocks: int
    bins: int
    codes: Any  # (blocks / 2, rows): each value's bin, a byte each
    words: Any
    widths: Any  # (blocks,): how many bins are in use
    y: Any
    weights: Any
    train: Any
    held_back: Any
    totals: Any  # (rows, outputs): the sum so far
    fitted: Any  # (rows, outputs): that as a prediction
    cells: Any  # (rows, 4)
    rows: Any  # the training rows leaf by leaf, then as much spare room
    histograms: Any  # (open leaves, blocks, bins, 16)
    open: Any
    roots: Any
    feature: Any
    bin: Any
    child: Any
    values: Any
    gains: Any  # by node


def boost(sample: Sample, held_back: Ints, start: Floats, plan: Boost) -> Arrays:
    """The trees that follow the first guess `start`, and the inputs' `importance`."""
    inputs, size = sample.x.shape
    blocks, outputs = -(-inputs // 8) * 2, len(start)
    edges, codes = np.full((4 * blocks, MOST_BINS), np.inf), np.zeros((blocks // 2, size), np.int64)
    ascending = np.sort(sample.x[:, :: max(size // BINNED_ROWS, 1)].astype(np.float32, order="C"), axis=1)
    bins = min(max(min(size // 8, ALL_BINS // inputs), 32), MOST_BINS)
    _bin(np.ascontiguousarray(sample.x), ascending, bins, edges, codes)
    widths = np.isfinite(edges).sum(axis=1).reshape(blocks, 4).max(axis=1) + 1
    bins = int(widths.max())
    trees = plan.rounds * (outputs if outputs > 2 else 1)
    nodes = 2 * trees * plan.leaves
    work = _Work(
        size, inputs, outputs, blocks, bins, codes, np.empty(size, np.int64), widths,
        y=np.array(sample.y, np.float64), weights=np.array(sample.weights, np.float64),
        train=np.delete(np.arange(size), held_back), held_back=held_back, totals=np.tile(start, size),
        fitted=np.empty(size * outputs), cells=np.ones(4 * size, np.int32), rows=np.empty(2 * size, np.int32),
        histograms=np.zeros((plan.leaves * blocks * bins + 1) * WIDTH, np.int32), open=np.zeros(plan.leaves, OPEN),
        roots=np.empty(trees, np.int32), feature=np.empty(nodes, np.int32), bin=np.zeros(nodes, np.int32),
        child=np.empty(nodes, np.int32), values=np.empty((nodes, 1)), gains=np.zeros(nodes),
    )  # fmt: skip
    trees, nodes, leaves = _boost(work, plan)
    feature = work.feature[:nodes]
    return {
        "roots": work.roots[:trees],
        "feature": feature,
        "threshold": np.where(feature == LEAF, 0.0, edges[feature, work.bin[:nodes]]),
        "child": work.child[:nodes],
        "values": work.values[:leaves],
        "importance": shares(np.bincount(feature + 1, work.gains[:nodes], inputs + 1)[1:].astype(np.float64)),
    }


@kernel
def _bin(x: Floats, ascending: Any, bins: int, edges: Floats, codes: Any) -> None:
    """Edges lie between all distinct values or, if those are too many, near quantiles. Bin `b` ends at edge `b`."""
    size = ascending.shape[1]
    for feature in range(len(x)):
        distinct, count = 1, 0
        for at in range(1, size):
            distinct += ascending[feature, at - 1] < ascending[feature, at]
        previous = 0
        for at in range(1, size):
            below, above = ascending[feature, at - 1], ascending[feature, at]
            due = distinct <= bins or (at - previous) * (bins - count) >= size - previous
            if below < above and due and count < bins - 1:
                edges[feature, count], previous = 0.4999 * below + 0.5001 * above, at  # halfway itself goes left
                count += 1
        for row in range(x.shape[1]):
            value, code = np.float32(x[feature, row]), 0
            for power in range(7, -1, -1):
                code += int(edges[feature, np.uint64(code + (1 << power) - 1)] < value) << power
            codes[feature >> 3, row] |= code << 8 * (feature & 7)


@kernel
def _scan(work: _Work, slot: int, block: int, min_leaf: int, ridge: float, tried: int) -> None:
    """Raises an open leaf's best split to the best in the `tried` lanes of one block."""
    leaf, cells = work.open[slot], work.histograms
    if not tried or leaf.size < 2 * min_leaf:
        return
    all_slope, all_curve = fill(leaf.slope), fill(leaf.curve + 2 * ridge)
    least, most = fill(min_leaf), fill(leaf.size - min_leaf)
    slope = count = best = best_bin = bin = fill(0.0)
    curve = fill(ridge)
    first = (slot * work.blocks + block) * work.bins * WIDTH
    for at in range(first, first + (work.widths[block] - 1) * WIDTH, WIDTH):
        # Loading one and two places on brings each cell's curvature and rows into its gradient's lane.
        slope, curve, count = slope + load(cells, at), curve + load(cells, at + 1), count + load(cells, at + 2)
        right_slope, right_curve = all_slope - slope, all_curve - curve
        score = (slope * slope * right_curve + right_slope * right_slope * curve) / (curve * right_curve)
        better = (best < score) & (least <= count) & (count <= most)
        best, best_bin, bin = where(better, score, best), where(better, bin, best_bin), bin + fill(1.0)
    best = where(as_mask(tried), best, fill(0.0))
    top = largest(best)
    gain = top - (1 + 1e-5) * leaf.slope * leaf.slope / (leaf.curve + ridge)  # the margin is for float32's rounding
    if gain > leaf.gain:
        winner = lowest_bit(as_bits(fill(top) <= best))
        leaf.gain, leaf.feature, leaf.bin = gain, 4 * block + winner // 4, int(lane(best_bin, winner))


@kernel
def _count(work: _Work, slot: int, block: int) -> None:
    """Fills an open leaf's histogram in this block and the next, whose eight codes are one word a row."""
    size, rows, stride = work.open[slot].size, work.open[slot].start, work.bins * WIDTH
    start = (slot * work.blocks + block) * stride
    for at in range(start, start + 2 * stride):
        work.histograms[at] = 0
    for at in range(size):  # in a loop of their own, the cache misses overlap
        work.words[at] = work.codes[block // 2 * work.size + work.rows[rows + at]]
    for at in range(size):
        word, cell = work.words[at], 4 * work.rows[rows + at]
        for place in range(8):
            code = word >> 8 * place & 255
            add_four(work.histograms, start + place // 4 * stride + code * WIDTH + place % 4 * 4, work.cells, cell)


@kernel
def _survey(work: _Work, plan: Boost, small: int, large: int, ridge: float) -> None:
    """Finds the best splits of two open leaves. The histogram of `large`, unless that is -1, is still the parent's."""
    if large >= 0 and work.open[large].size < 2 * plan.min_leaf:
        return
    stride, share = work.bins * WIDTH, fill(max(plan.share, FEWEST_TRIED / work.inputs))
    for block in range(work.blocks):
        if block % 2 == 0:
            _count(work, small, block)
        drawn = as_bits(uniform(plan.seed * 7919 + work.open[small].node * work.blocks + block) < share)
        _scan(work, small, block, plan.min_leaf, ridge, drawn & 0x1111)
        if large >= 0:
            part, whole = (small * work.blocks + block) * stride, (large * work.blocks + block) * stride
            for at in range(work.widths[block] * WIDTH):
                work.histograms[whole + at] -= work.histograms[part + at]
            _scan(work, large, block, plan.min_leaf, ridge, drawn >> 1 & 0x1111)


@kernel
def _open(work: _Work, slot: int, node: int, start: int, size: int) -> None:
    leaf, slope, curve = work.open[slot], 0, 0
    for at in range(start, start + size):
        slope, curve = slope + work.cells[4 * work.rows[at]], curve + work.cells[4 * work.rows[at] + 1]
    leaf.node, leaf.start, leaf.size, leaf.slope, leaf.curve, leaf.gain = node, start, size, slope, curve, 0.0


@kernel
def _code(work: _Work, feature: int, row: int) -> int:
    return work.codes[(feature >> 3) * work.size + row] >> 8 * (feature & 7) & 255  # type: ignore[no-any-return]


@kernel
def _split(work: _Work, slot: int, spare: int, nodes: int) -> None:
    """The larger child takes over the leaf's slot and histogram, and the smaller opens `spare`."""
    leaf, rows = work.open[slot], work.rows
    feature, bin, start, stop = leaf.feature, leaf.bin, leaf.start, leaf.start + leaf.size
    work.feature[leaf.node], work.bin[leaf.node], work.child[leaf.node] = feature, bin, nodes
    middle, moved = start, work.size
    for at in range(start, stop):
        row = rows[at]
        goes_left = int(_code(work, feature, row) <= bin)
        rows[middle], rows[moved] = row, row
        middle, moved = middle + goes_left, moved + 1 - goes_left
    for at in range(stop - middle):
        rows[middle + at] = rows[work.size + at]
    left_smaller = middle - start < stop - middle
    _open(work, spare if left_smaller else slot, nodes, start, middle - start)
    _open(work, slot if left_smaller else spare, nodes + 1, middle, stop - middle)


@kernel
def _derivatives(work: _Work, row: int, output: int) -> tuple[float, float]:
    """The loss's slope, downhill, and its curvature."""
    fitted, weight = work.fitted[row * work.outputs + output], work.weights[row]
    if work.outputs == 1:
        return weight * (work.y[row] - fitted), weight
    return weight * ((work.y[row] == output) - fitted), weight * fitted * (1 - fitted)


@kernel
def _grow(work: _Work, plan: Boost, output: int, size: int, nodes: int, leaves: int) -> int:
    """Adds one tree, from node `nodes` and leaf `leaves` on, to the training rows' totals. Returns its leaves."""
    slopes = curves = 1e-12
    for at in range(size):
        slope, curve = _derivatives(work, work.train[at], output)
        slopes, curves = slopes + abs(slope), curves + curve
    slope_scale, curve_scale = FULL_SCALE / slopes, FULL_SCALE / (curves + RIDGE)
    for at in range(size):
        row = work.rows[at] = work.train[at]
        slope, curve = _derivatives(work, row, output)
        work.cells[4 * row], work.cells[4 * row + 1] = np.rint(slope * slope_scale), np.rint(curve * curve_scale)
    small: Any = np.int64(0)  # Numba would compile the callees once more for a literal
    ridge, large, count = RIDGE * curve_scale, small - 1, 1
    _open(work, small, nodes, small, size)
    while count < plan.leaves:
        _survey(work, plan, small, large, ridge)
        small, large = count, 0
        for slot in range(count):
            large = slot if work.open[slot].gain > work.open[large].gain else large
        if work.open[large].gain <= 0:
            break
        work.gains[work.open[large].node] = work.open[large].gain * curve_scale / slope_scale**2
        _split(work, large, small, nodes + 2 * count - 1)
        count += 1
    for slot in range(count):
        leaf = work.open[slot]
        value = plan.rate * leaf.slope / (leaf.curve + ridge) * curve_scale / slope_scale
        work.feature[leaf.node], work.child[leaf.node], work.values[leaves + slot] = LEAF, leaves + slot, value
        for at in range(leaf.start, leaf.start + leaf.size):
            work.totals[work.rows[at] * work.outputs + output] += value
    return count


@kernel
def _predict(work: _Work, row: int) -> None:
    """Brings a row's `fitted` up to date with its totals."""
    first, last = row * work.outputs, (row + 1) * work.outputs
    if work.outputs == 1:
        work.fitted[row] = work.totals[row]
        return
    top, total = work.totals[first], 0.0
    for at in range(first, last):
        top = max(top, work.totals[at])
    for at in range(first, last):
        work.fitted[at] = np.exp(work.totals[at] - top)
        total += work.fitted[at]
    for at in range(first, last):
        work.fitted[at] /= total


@kernel
def _boost(arrays: _Work, plan: Boost) -> tuple[int, int, int]:
    """Returns the counts of trees, nodes and leaves at the best round."""
    work, size, held_back = pointers(arrays), len(arrays.train), len(arrays.held_back)
    trees: Any = np.int64(0)
    nodes = leaves = trees
    best, best_round, kept = np.inf, 0, (trees, nodes, leaves)
    for round in range(plan.rounds):
        for at in range(size):
            _predict(work, work.train[at])
        for output in range(work.outputs == 2, work.outputs):
            count = _grow(work, plan, output, size, nodes, leaves)
            for at in range(held_back):
                row, node = work.held_back[at], nodes
                while work.feature[node] != LEAF:
                    node = work.child[node] + (_code(work, work.feature[node], row) > work.bin[node])
                work.totals[row * work.outputs + output] += work.values[work.child[node]]
            work.roots[trees] = nodes
            trees, nodes, leaves = trees + 1, nodes + 2 * count - 1, leaves + count
        loss = 0.0
        for at in range(held_back):
            row = work.held_back[at]
            _predict(work, row)
            if work.outputs == 1:
                loss += work.weights[row] * (work.y[row] - work.fitted[row]) ** 2
            else:
                loss -= work.weights[row] * np.log(work.fitted[row * work.outputs + int(work.y[row])] + 1e-15)
        if loss < best or not held_back:
            best, best_round, kept = loss, round, (trees, nodes, leaves)
        elif round >= best_round + PATIENCE:
            break
    return kept
