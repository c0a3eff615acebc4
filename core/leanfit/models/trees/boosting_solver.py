"""Grows the trees of `boosting`, best leaf first, in the form of `nodes.py`.

Gradients are rounded to integers, so that one child's histogram is exactly its parent's less its sibling's. A *cell*
is four of them: gradient, curvature, rows and a spare. An input's bins are dealt to the 16 lanes in runs of equal
length. Its histogram has a *step* for each place in a run: three vectors, of the sums so far along each run.
"""

from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.models.family import Sample
from leanfit.models.trees.bins import MOST_BINS, bins_of
from leanfit.models.trees.nodes import LEAF, shares
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, padded, zeros
from leanfit.native.polling import stopped
from leanfit.native.simd import LANES, exp, largest, load, lowest_bit, maximum, spread, store, total
from leanfit.native.simd_f32 import (
    WIDTH,
    add_four,
    as_bits,
    as_floats,
    fill,
    sums_before,
    transposed,
    uniform,
    where,
    zero_ints,
)
from leanfit.stopping import check

RIDGE = 1.0
"""Added to a leaf's curvature."""
PATIENCE = 10
"""Rounds without a better loss on the held-back rows, after which boosting stops."""
FEWEST_TRIED = 3
"""However small the share, a node tries this many inputs on average."""
FULL_SCALE = 2.0**30
"""What the rounded gradients' sizes add up to."""
BLOCK = 8
"""Inputs are counted this many at a time."""
STEP, TALLY = 3 * WIDTH, 4 * MOST_BINS + 5 * WIDTH
"""Words in a step, and in one input's tally, with a gap so that the tallies spread over the cache."""
OPEN = np.dtype(
    [(name, np.int64) for name in ("node", "start", "size", "held_start", "held", "slope", "curve", "step", "lane")]
    + [("gain", np.float64)]
)
"""A leaf that may yet be split: its training rows, its held-back rows, its totals, and its best split."""


class Boost(NamedTuple):
    rounds: int
    rate: float
    leaves: int
    min_leaf: int
    share: float
    """The chance that a node tries an input."""
    seed: int


class _Work(NamedTuple):
    """All that the kernels read and write. They borrow its arrays."""

    size: int
    trained: int
    """The training rows come first, and the held-back rows after them."""
    inputs: int
    outputs: int
    codes: Any  # (inputs, rows)
    blocks: Any  # (blocks, rows, 8): the same codes, so that a row's are together
    first_step: Any  # (inputs + 1,)
    owner: Any  # (steps,): the input that each belongs to
    targets: Any  # (outputs, rows): the target, or each class's indicator
    weights: Any
    totals: Any  # (outputs, rows): the sum so far
    fitted: Any  # (outputs, rows): that as a prediction
    derivatives: Any  # (2, rows): the loss's slope, downhill, and its curvature
    cells: Any  # (rows, 4)
    rows: Any  # (2, rows): a split moves a leaf's rows to the other half
    tallies: Any  # (8, bins, 4): cells summed by bin; zeros between uses
    histograms: Any  # (open leaves, steps, 3, 16)
    open: Any
    roots: Any
    feature: Any
    bin: Any
    child: Any
    values: Any
    gains: Any  # by node


def boost(sample: Sample, held_back: Ints, start: Floats, plan: Boost) -> Arrays:
    """The trees that follow the first guess `start`, and the inputs' `importance`."""
    (inputs, size), outputs, bins = sample.x.shape, len(start), bins_of(sample.x)
    order, trained = np.append(np.delete(np.arange(size), held_back), held_back), size - len(held_back)
    codes = np.zeros((-(-inputs // BLOCK) * BLOCK, size), np.uint8)
    codes[:inputs], steps = bins.codes[:, order], -(-bins.counts // WIDTH)
    (targets, totals, fitted), weights = zeros(3, outputs, padded(size)), zeros(padded(size))
    targets[:, :size] = sample.y[order] == np.arange(outputs)[:, None] if sample.classes else sample.y[order]
    weights[:size], totals[:] = sample.weights[order], start[:, None]
    trees = plan.rounds * (outputs if outputs > 2 else 1)
    most_leaves = min(plan.leaves, max(trained // plan.min_leaf, 1))
    nodes = 2 * trees * most_leaves
    work = _Work(
        size, trained, inputs, outputs, codes, codes.reshape(-1, BLOCK, size).transpose(0, 2, 1).copy(),
        first_step=np.append(0, steps.cumsum()), owner=np.arange(inputs).repeat(steps), targets=targets,
        weights=weights, totals=totals, fitted=fitted, derivatives=zeros(2, padded(size)),
        cells=np.ones(4 * size, np.int32), rows=np.empty(2 * size, np.uint32),
        tallies=zeros(BLOCK * TALLY, kind=np.int32),
        histograms=zeros(most_leaves * steps.sum() * STEP, kind=np.int32), open=np.zeros(most_leaves, OPEN),
        roots=np.empty(trees, np.int32), feature=np.empty(nodes, np.int32), bin=np.zeros(nodes, np.int32),
        child=np.empty(nodes, np.int32), values=np.empty(nodes), gains=np.zeros(nodes),
    )  # fmt: skip
    trees, nodes, leaves = _boost(work, plan._replace(leaves=most_leaves, share=max(plan.share, FEWEST_TRIED / inputs)))
    check()
    feature = work.feature[:nodes]
    return {
        "roots": work.roots[:trees],
        "feature": feature,
        "threshold": np.where(feature == LEAF, 0.0, bins.edges[feature, work.bin[:nodes]]),
        "child": work.child[:nodes],
        "values": work.values[:leaves, None],
        "importance": shares(np.bincount(feature + 1, work.gains[:nodes], inputs + 1)[1:].astype(np.float64)),
    }


@subroutine
def _tally(work: _Work, slot: int, first: int, count: int) -> None:
    """Adds an open leaf's cells to the tallies of `count` inputs from `first` on."""
    leaf = work.open[slot]
    for at in few(leaf.start, leaf.start + leaf.size):
        row = np.int64(work.rows[at])
        for place in range(BLOCK):
            if place < count:
                code = np.int64(work.blocks[first * work.size + row * BLOCK + place])
                add_four(work.tallies, place * TALLY + 4 * code, work.cells, 4 * row)


@subroutine
def _accumulate(work: _Work, feature: int, small: int, large: int) -> None:
    """Empties an input's tally into the histogram of `small`, and takes it from that of `large`, unless that is -1."""
    histograms, tally, first = work.histograms, feature % BLOCK * TALLY, work.first_step[feature]
    steps, own = work.first_step[feature + 1] - first, (small * work.first_step[work.inputs] + first) * STEP
    other = (large * work.first_step[work.inputs] + first) * STEP
    slope = curve = count = zero_ints()
    for step in range(steps):
        slopes, curves, counts = transposed(work.tallies, tally + 4 * step, 4 * steps)
        slope, curve, count = slope + slopes, curve + curves, count + counts
        store(histograms, own, slope)
        store(histograms, own + WIDTH, curve)
        store(histograms, own + 2 * WIDTH, count)
        if large >= 0:
            store(histograms, other, load(histograms, other) - slope)
            store(histograms, other + WIDTH, load(histograms, other + WIDTH) - curve)
            store(histograms, other + 2 * WIDTH, load(histograms, other + 2 * WIDTH) - count)
        own, other = own + STEP, other + STEP
    for at in range(4 * WIDTH * steps):
        work.tallies[tally + at] = 0


@subroutine
def _scan(work: _Work, slot: int, first: int, tried: int, min_leaf: int, ridge: float) -> None:
    """Raises an open leaf's best split to the best in some inputs. `tried` has a bit for each, from `first` on."""
    leaf, histograms, base = work.open[slot], work.histograms, slot * work.first_step[work.inputs] * STEP
    if leaf.size < 2 * min_leaf:
        return
    all_slope, all_curve = fill(leaf.slope), fill(leaf.curve + 2 * ridge)
    least, most = fill(min_leaf), fill(leaf.size - min_leaf)
    best = best_step = fill(0.0)
    while tried:
        feature, tried = first + lowest_bit(tried), tried & (tried - 1)
        last = base + (work.first_step[feature + 1] - 1) * STEP
        slopes, curves = sums_before(load(histograms, last)), sums_before(load(histograms, last + WIDTH))
        counts, step = sums_before(load(histograms, last + 2 * WIDTH)), fill(work.first_step[feature])
        for at in range(base + work.first_step[feature] * STEP, last + 1, STEP):
            slope = as_floats(slopes + load(histograms, at))
            curve = as_floats(curves + load(histograms, at + WIDTH)) + fill(ridge)
            count = as_floats(counts + load(histograms, at + 2 * WIDTH))
            right_slope, right_curve = all_slope - slope, all_curve - curve
            score = (slope * slope * right_curve + right_slope * right_slope * curve) / (curve * right_curve)
            score = where((least <= count) & (count <= most), score, fill(0.0))
            best, best_step = where(best < score, score, best), where(best < score, step, best_step)
            step = step + fill(1.0)
    top = largest(best)
    gain = top - (1 + 1e-5) * leaf.slope * leaf.slope / (leaf.curve + ridge)  # the margin is for float32's rounding
    if gain > leaf.gain:
        winner = lowest_bit(as_bits(fill(top) <= best))
        leaf.gain, leaf.step, leaf.lane = gain, int(best_step[winner]), winner


@subroutine
def _survey(work: _Work, plan: Boost, small: int, large: int, ridge: float) -> None:
    """Finds the best splits of two open leaves. The histogram of `large`, unless that is -1, is still the parent's."""
    if large >= 0 and work.open[large].size < 2 * plan.min_leaf:
        return
    for first in range(0, work.inputs, BLOCK):
        count = min(BLOCK, work.inputs - first)
        _tally(work, small, first, count)
        for feature in range(first, first + count):
            _accumulate(work, feature, small, large)
        drawn = as_bits(uniform(plan.seed * 7919 + work.open[small].node * work.inputs + first) < fill(plan.share))
        for turn in range(1 + (large >= 0)):
            _scan(work, large if turn else small, first, drawn >> BLOCK * turn & (1 << count) - 1, plan.min_leaf, ridge)


@subroutine
def _partition(work: _Work, feature: int, bin: int, start: int, size: int) -> tuple[int, int]:
    """Moves rows to the other half, those that go left first. Returns where those start, and how many they are."""
    first = left = start + work.size if start < work.size else start - work.size
    right = left + size - 1
    for at in few(start, start + size):
        row = work.rows[at]
        goes_left = int(work.codes[feature * work.size + row] <= bin)
        work.rows[left], work.rows[right] = row, row
        left, right = left + goes_left, right + goes_left - 1
    return first, left - first


@subroutine
def _split(work: _Work, slot: int, spare: int, nodes: int) -> None:
    """The larger child takes over the leaf's slot and histogram, and the smaller opens `spare`."""
    leaf, histograms, base = work.open[slot], work.histograms, slot * work.first_step[work.inputs]
    feature = work.owner[leaf.step]
    first, stop = work.first_step[feature], work.first_step[feature + 1]
    bin = leaf.lane * (stop - first) + leaf.step - first
    work.feature[leaf.node], work.bin[leaf.node], work.child[leaf.node] = feature, bin, nodes
    at, last = (base + leaf.step) * STEP + leaf.lane, (base + stop - 1) * STEP
    slope, curve = histograms[at], histograms[at + WIDTH]
    for run in range(WIDTH):
        slope += histograms[last + run] * (run < leaf.lane)
        curve += histograms[last + WIDTH + run] * (run < leaf.lane)
    start, size = _partition(work, feature, bin, leaf.start, leaf.size)
    held_start, held = _partition(work, feature, bin, leaf.held_start, leaf.held)
    left = nodes, start, size, held_start, held, slope, curve
    other_held, other_slope, other_curve = leaf.held - held, leaf.slope - slope, leaf.curve - curve
    right = nodes + 1, start + size, leaf.size - size, held_start + held, other_held, other_slope, other_curve
    left_smaller = 2 * size < leaf.size
    _open(work, spare if left_smaller else slot, left)
    _open(work, slot if left_smaller else spare, right)


@subroutine
def _open(work: _Work, slot: int, fields: tuple[int, ...]) -> None:
    leaf = work.open[slot]
    leaf.node, leaf.start, leaf.size, leaf.held_start, leaf.held, leaf.slope, leaf.curve = fields
    leaf.gain = 0.0


@subroutine
def _open_root(work: _Work, output: int, node: int) -> tuple[float, float]:
    """Fills the cells. Returns the factors by which their slopes and curvatures are scaled."""
    slopes, curves, sizes, bends = work.derivatives[0], work.derivatives[1], spread(0.0), spread(0.0)
    for at in range(0, work.trained, LANES):
        weight, fitted = load(work.weights, at), load(work.fitted[output], at)
        slope = weight * (load(work.targets[output], at) - fitted)
        curve = weight if work.outputs == 1 else weight * fitted * (1.0 - fitted)
        store(slopes, at, slope)
        store(curves, at, curve)
        sizes, bends = sizes + maximum(slope, 0.0 - slope), bends + curve
    slope_scale, curve_scale = FULL_SCALE / (total(sizes) + 1e-12), FULL_SCALE / (total(bends) + RIDGE)
    all_slope = all_curve = 0
    for row in range(work.trained):
        down, bend = np.int32(np.rint(slopes[row] * slope_scale)), np.int32(np.rint(curves[row] * curve_scale))
        work.cells[4 * row], work.cells[4 * row + 1] = down, bend
        all_slope, all_curve = all_slope + int(down), all_curve + int(bend)
    for row in range(work.size):
        work.rows[row] = row
    _open(work, 0, (node, 0, work.trained, work.trained, work.size - work.trained, all_slope, all_curve))
    return slope_scale, curve_scale


@subroutine
def _grow(work: _Work, plan: Boost, output: int, nodes: int, leaves: int) -> int:
    """Adds one tree, from node `nodes` and leaf `leaves` on, to the totals. Returns its number of leaves."""
    slope_scale, curve_scale = _open_root(work, output, nodes)
    ridge, small, large, count = RIDGE * curve_scale, 0, -1, 1
    while count < plan.leaves and not stopped():
        _survey(work, plan, small, large, ridge)
        small, large, gain = count, 0, 0.0
        for slot in few(count):
            large, gain = slot if work.open[slot].gain > gain else large, max(gain, work.open[slot].gain)
        if gain <= 0:
            break
        work.gains[work.open[large].node] = gain * curve_scale / slope_scale**2
        _split(work, large, small, nodes + 2 * count - 1)
        count += 1
    for slot in few(count):
        leaf = work.open[slot]
        value = plan.rate * leaf.slope / (leaf.curve + ridge) * curve_scale / slope_scale
        work.feature[leaf.node], work.child[leaf.node], work.values[leaves + slot] = LEAF, leaves + slot, value
        for at in few(leaf.start, leaf.start + leaf.size):
            work.totals[output][work.rows[at]] += value
        for at in few(leaf.held_start, leaf.held_start + leaf.held):
            work.totals[output][work.rows[at]] += value
    return count


@subroutine
def _predict(work: _Work) -> None:
    """Brings `fitted` up to date with the totals."""
    for at in range(0, work.size, LANES):
        top, odds = load(work.totals[0], at), spread(0.0)
        if work.outputs == 1:
            store(work.fitted[0], at, top)
            continue
        for output in few(1, work.outputs):
            top = maximum(top, load(work.totals[output], at))
        for output in few(work.outputs):
            own = exp(load(work.totals[output], at) - top)
            store(work.fitted[output], at, own)
            odds += own
        for output in few(work.outputs):
            store(work.fitted[output], at, load(work.fitted[output], at) * (1.0 / odds))


@subroutine
def _held_back_loss(work: _Work) -> float:
    loss = 0.0
    for row in range(work.trained, work.size):
        if work.outputs == 1:
            loss += work.weights[row] * (work.targets[0][row] - work.fitted[0][row]) ** 2
        else:
            chance = 1e-15
            for output in few(work.outputs):
                chance += work.targets[output][row] * work.fitted[output][row]
            loss -= work.weights[row] * np.log(chance)
    return loss


@kernel
def _boost(arrays: _Work, plan: Boost) -> tuple[int, int, int]:
    """Returns the counts of trees, nodes and leaves at the best round."""
    work, trees, nodes, leaves = borrow(arrays), 0, 0, 0
    best, best_round, kept = np.inf, 0, (trees, nodes, leaves)
    _predict(work)
    for round in range(plan.rounds):
        if stopped():
            break
        for output in range(work.outputs == 2, work.outputs):
            work.roots[trees], count = nodes, _grow(work, plan, output, nodes, leaves)
            trees, nodes, leaves = trees + 1, nodes + 2 * count - 1, leaves + count
        _predict(work)
        loss = _held_back_loss(work)
        if loss < best or work.trained == work.size:
            best, best_round, kept = loss, round, (trees, nodes, leaves)
        elif round >= best_round + PATIENCE:
            break
    return kept
