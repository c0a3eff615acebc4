"""Grows the trees of `extra-trees`, `forest` and `model-tree`, in the form of `trees.py`.

Inputs are compared as float32. Gini impurity is the variance of the classes' indicators, so two classes are a
regression on their code, and each of three or more is a *group* of rows whose target is 1.
"""

from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.compiled import kernel
from leanfit.models.family import Sample
from leanfit.models.lanes import (
    WIDTH,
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

NO_SPLIT, ALL_CONSTANT = -1.0, -2.0
"""In place of a gain: no cut leaves enough rows on both sides; no input that was tried varies."""
ROW_BITS = 2**32 - 1
SETTLED = 0.05
"""M5' does not split a node whose standard deviation is under this share of the root's."""


class Growth(NamedTuple):
    trees: int
    tried: int
    """How many inputs are drawn at each node."""
    min_leaf: int
    random_cuts: bool = False
    bootstrap: bool = False
    by_deviation: bool = False
    """Whether to reduce the standard deviation, as M5' does, and not the variance."""


class _Work(NamedTuple):
    """All that the kernels read and write. They see its arrays as flat pointers."""

    size: int
    inputs: int
    classes: int
    x: Any  # (blocks, rows, 16): a row's values of 16 inputs are one vector
    y: Any
    given_weights: Any
    by_group: Any
    keys: Any  # (inputs, rows), ascending: see `_sorted_keys`; empty with random cuts, as is `rank`
    rank: Any  # (inputs, rows): each row's place among the keys
    state: Any
    weights: Any
    rows: Any  # (2, rows): a split moves a node's rows, in order, to the other half
    pending: Any  # a stack of (node, start in `rows`, count)
    drawn: Any  # a permutation of the inputs, whose head is the node's draw
    wanted: Any  # for each block, a bit for each lane that was drawn
    marks: Any  # a bit for each rank in the node, then a bit for each of those words that is not zero
    ordered: Any  # the node's keys in one input, ascending
    sums: Any  # (2, classes): the weights on each side of a cut
    roots: Any
    feature: Any
    threshold: Any
    child: Any
    values: Any
    gains: Any


class _Node(NamedTuple):
    start: int
    size: int
    weight: float
    mean: float


def grow(sample: Sample, growth: Growth, seed: int) -> Arrays:
    """The trees, whose leaves hold the mean target or the share of each class, and the inputs' `importance`."""
    (inputs, size), classes = sample.x.shape, sample.classes
    keys = _sorted_keys(sample.x[: 0 if growth.random_cuts else inputs])
    leaves = growth.trees * max(size // growth.min_leaf, 1)  # pages that are never written cost nothing
    work = _Work(
        size, inputs, classes, _in_blocks(sample.x),
        y=np.array(sample.y, np.float64), given_weights=np.array(sample.weights, np.float64),
        by_group=np.argsort(sample.y, kind="stable") if classes > 2 else np.arange(size),
        keys=keys, rank=np.empty(keys.shape, np.int32), state=np.array([seed % 2**64], np.uint64),
        weights=np.empty(size), rows=np.empty(2 * size, np.int32), pending=np.empty(3 * size + 3, np.int64),
        drawn=np.arange(inputs), wanted=np.zeros(inputs // WIDTH + 1, np.uint16),
        marks=np.zeros(size // 32 + 2, np.int64), ordered=np.empty(size, np.int64), sums=np.empty(2 * classes),
        roots=np.empty(growth.trees, np.int32), feature=np.empty(2 * leaves, np.int32),
        threshold=np.empty(2 * leaves), child=np.empty(2 * leaves, np.int32),
        values=np.empty((leaves, max(classes, 1))), gains=np.zeros(inputs),
    )  # fmt: skip
    nodes, leaves = _grow_trees(work, growth)
    arrays = {name: getattr(work, name)[:nodes] for name in ("feature", "threshold", "child")}
    return arrays | {"roots": work.roots, "values": work.values[:leaves], "importance": shares(work.gains)}


def _sorted_keys(x: Floats) -> Ints:
    """A key has the row in its low 32 bits, under 32 that compare as the row's value does."""
    bits = (x.astype(np.float32, order="C") + 0.0).view(np.int32)  # adding zero turns -0.0 into 0.0
    keys: Ints = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64)
    keys <<= 32
    keys |= np.arange(x.shape[1])
    keys.sort(axis=1)
    return keys


def _in_blocks(x: Floats) -> Any:
    """Each vector is aligned with a cache line; lanes past the last input are zero."""
    blocks, size = -(-len(x) // WIDTH), x.shape[1]
    spare = np.zeros((blocks * size + 1) * WIDTH, np.float32)
    lanes = spare[-spare.ctypes.data % 64 // 4 :][: blocks * size * WIDTH].reshape(blocks, size, WIDTH)
    whole, rest = divmod(len(x), WIDTH)
    lanes[:whole] = x[: whole * WIDTH].reshape(whole, WIDTH, size).transpose(0, 2, 1)
    lanes[whole:, :, :rest] = x[whole * WIDTH :].T
    return lanes


@kernel
def _random(state: Any) -> int:
    """32 bits of SplitMix64 (Steele et al. 2014)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(32))  # type: ignore[return-value]


@kernel
def _value(work: _Work, feature: int, row: int) -> float:
    return work.x[(feature // WIDTH * work.size + row) * WIDTH + feature % WIDTH]  # type: ignore[no-any-return]


@kernel
def _between(below: float, above: float) -> float:
    """A hair over halfway, so that a new value that is just halfway goes left however it was rounded."""
    cut = 0.5 * below + 0.5 * above + 2.0**-22 * max(-below, above)
    return cut if cut < above else below


@kernel
def _block_cut(
    work: _Work, node: _Node, growth: Growth, block: int, wanted: Any
) -> tuple[float, float, int, float, int]:
    """The best cut among 16 inputs at once: its gain, luck, input, place and left rows.

    Each input is cut at one uniform place (Geurts et al. 2006), or else at every row's value in turn. Luck settles
    ties: small nodes are full of them, and would otherwise credit the first inputs with importance.
    """
    x, rows, base, stop = work.x, work.rows, block * work.size, node.start + node.size
    zero, one, grouped = fill(0.0), fill(1.0), work.classes > 2
    low = high = load(x, (base + rows[node.start]) * WIDTH)
    for at in range(node.start + 1, stop):
        values = load(x, (base + rows[at]) * WIDTH)
        low, high = where(values < low, values, low), where(high < values, values, high)
    varies = as_mask(wanted) & (low < high)
    if not as_bits(varies):
        return ALL_CONSTANT, 0.0, 0, 0.0, 0
    cut = low + uniform(_random(work.state)) * (high - low)
    cut = where(cut < high, cut, low)
    gains, cuts, counts = fill(NO_SPLIT), zero, zero
    for turn in range(node.start, node.start + 1 if growth.random_cuts else stop):
        cut = cut if growth.random_cuts else load(x, (base + rows[turn]) * WIDTH)
        count = left_weight = right_weight = left_squares = right_squares = squares = zero
        at = node.start
        while at < stop:  # a group at a time, as the rows stay sorted by group
            left, right, group = zero, zero, work.y[rows[at]]
            while at < stop and not (grouped and work.y[rows[at]] != group):
                row = rows[at]
                goes_left = load(x, (base + row) * WIDTH) <= cut
                weight = fill(work.weights[row])
                term = weight if grouped else fill(work.weights[row] * (work.y[row] - node.mean))
                count = where(goes_left, count + one, count)
                left, right = where(goes_left, left + term, left), where(goes_left, right, right + term)
                left_weight = where(goes_left, left_weight + weight, left_weight)
                right_weight = where(goes_left, right_weight, right_weight + weight)
                at += 1
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
            squares = squares + (left + right) * (left + right)
        gain = left_squares / left_weight + right_squares / right_weight - squares * fill(1 / node.weight)
        gain = where(zero < gain, gain, zero)
        better = (
            varies & (gains < gain) & (fill(growth.min_leaf) <= count) & (count <= fill(node.size - growth.min_leaf))
        )
        gains, cuts, counts = where(better, gain, gains), where(better, cut, cuts), where(better, count, counts)
    top = largest(gains)
    luck = where(fill(top) <= gains, uniform(_random(work.state)), fill(-1.0))
    luckiest = largest(luck)
    best = lowest_bit(as_bits(fill(luckiest) <= luck))
    place = lane(cuts, best)
    if not growth.random_cuts:
        for at in range(node.start, stop):
            values = load(x, (base + rows[at]) * WIDTH)
            high = where((cuts < values) & (values < high), values, high)
        place = _between(place, lane(high, best))
    return top, luckiest, block * WIDTH + best, place, int(lane(counts, best))


@kernel
def _order(work: _Work, node: _Node, base: int) -> None:
    """Fills `ordered`. Ranks are distinct, so setting a bit for each and reading the bits back sorts them."""
    marks, words, count = work.marks, (work.size >> 6) + 1, 0
    for at in range(node.start, node.start + node.size):
        rank = work.rank[base + work.rows[at]]
        marks[rank >> 6] |= 1 << (rank & 63)
        marks[words + (rank >> 12)] |= 1 << (rank >> 6 & 63)
    for page in range((work.size >> 12) + 1):
        used, marks[words + page] = marks[words + page], 0
        while used:
            word = page * 64 + lowest_bit(used)
            bits, marks[word] = marks[word], 0
            while bits:
                work.ordered[count] = work.keys[base + word * 64 + lowest_bit(bits)]
                bits &= bits - 1
                count += 1
            used &= used - 1


@kernel
def _best_cut(work: _Work, node: _Node, growth: Growth, feature: int, spread: float) -> tuple[float, float, int]:
    """The best cut of one input: its gain, where it is, and the rows on its left. `spread` is the sum of squares."""
    ordered, sums, classes = work.ordered, work.sums, work.classes
    _order(work, node, feature * work.size)
    if ordered[0] >> 32 == ordered[node.size - 1] >> 32:
        return ALL_CONSTANT, 0.0, 0
    left = left_weight = left_squares = squares = 0.0
    if classes > 2:
        for group in range(2 * classes):
            sums[group] = 0.0
        for at in range(node.start, node.start + node.size):
            sums[classes + int(work.y[work.rows[at]])] += work.weights[work.rows[at]]
        for group in range(classes):
            squares += sums[classes + group] ** 2
    best, count, right_squares = NO_SPLIT, 0, squares
    for at in range(node.size - growth.min_leaf):
        row = ordered[at] & ROW_BITS
        weight, residual = work.weights[row], work.y[row] - node.mean
        left, left_weight = left + weight * residual, left_weight + weight
        right_weight = node.weight - left_weight
        if classes > 2:
            group = int(work.y[row])
            left_squares += weight * (2 * sums[group] + weight)
            right_squares -= weight * (2 * sums[classes + group] - weight)
            sums[group], sums[classes + group] = sums[group] + weight, sums[classes + group] - weight
            gain = left_squares / left_weight + right_squares / right_weight - squares / node.weight
        elif growth.by_deviation:
            left_squares += weight * residual * residual
            gain = np.sqrt(node.weight * spread) - np.sqrt(max(left_weight * left_squares - left * left, 0.0))
            gain -= np.sqrt(max(right_weight * (spread - left_squares) - left * left, 0.0))
        else:
            gain = left * left * node.weight / (left_weight * right_weight)
        distinct = ordered[at] >> 32 != ordered[at + 1] >> 32
        better = (gain > best) & distinct & (at + 1 >= growth.min_leaf) & (right_weight > 0)
        best, count = gain if better else best, at + 1 if better else count
    if not count:
        return NO_SPLIT, 0.0, 0
    below = _value(work, feature, ordered[count - 1] & ROW_BITS)
    above = _value(work, feature, ordered[count] & ROW_BITS)
    return max(best, 0.0), _between(below, above), count


@kernel
def _choose(work: _Work, node: _Node, growth: Growth, spread: float) -> tuple[float, int, float, int]:
    """The best split among inputs drawn at random: its gain, input, cut and left rows. Draws go on until one varies."""
    best, luckiest, chosen, cut, count = ALL_CONSTANT, 0.0, 0, 0.0, 0
    first, last = 0, 1 if node.size == 2 else growth.tried  # any input that parts two rows is as good as another
    # In a small node, trying every cut of 16 inputs at once is quicker than sorting each.
    small = node.size == 2 or (work.inputs + WIDTH - 1) // WIDTH * (node.size + 4) <= 3 * last
    by_block = growth.random_cuts or (small and not growth.by_deviation)
    while best == ALL_CONSTANT and first < work.inputs:
        whole = by_block and last - first == work.inputs
        for at in range(first, first if whole else last):
            other = at + (_random(work.state) * (work.inputs - at) >> 32)
            feature = work.drawn[other]
            work.drawn[at], work.drawn[other] = feature, work.drawn[at]
            work.wanted[feature // WIDTH] |= by_block << feature % WIDTH
        for at in range(first, (last + WIDTH - 1) // WIDTH if whole else last):
            feature, luck = work.drawn[at], 0.0
            if by_block:
                block = at if whole else feature // WIDTH
                wanted, work.wanted[block] = 0xFFFF if whole else work.wanted[block], 0
                if not wanted:
                    continue
                gain, luck, feature, place, left = _block_cut(work, node, growth, block, wanted)
            else:
                gain, place, left = _best_cut(work, node, growth, feature, spread)
            if gain > best or (gain == best and luck > luckiest):
                best, luckiest, chosen, cut, count = gain, luck, feature, place, left
        first, last = last, last + 1
    return best, chosen, cut, count


@kernel
def _draw_rows(work: _Work, bootstrap: bool) -> int:
    """Lists a tree's rows and returns their count. A row that is drawn twice is listed once, at twice the weight."""
    for row in range(work.size):
        work.weights[row] = 0.0 if bootstrap else work.given_weights[row]
    for _ in range(work.size if bootstrap else 0):
        row = _random(work.state) * work.size >> 32
        work.weights[row] += work.given_weights[row]
    count = 0
    for at in range(work.size):
        work.rows[count] = work.by_group[at]
        count += work.weights[work.by_group[at]] > 0
    return count


@kernel
def _grow_trees(arrays: _Work, growth: Growth) -> tuple[int, int]:
    """Returns the counts of nodes and of leaves."""
    work = pointers(arrays)
    rows, pending, y, weights = work.rows, work.pending, work.y, work.weights
    nodes, leaves, settled = 0, 0, 0.0
    for base in range(0, arrays.keys.size, work.size):
        for place in range(work.size):
            work.rank[base + (work.keys[base + place] & ROW_BITS)] = place
    for tree in range(growth.trees):
        work.roots[tree] = nodes
        pending[0], pending[1], pending[2] = nodes, 0, _draw_rows(work, growth.bootstrap)
        nodes, top = nodes + 1, 3
        while top:
            top -= 3
            index, start, size = pending[top], pending[top + 1], pending[top + 2]
            weight, total, spread, mixed = 0.0, 0.0, 0.0, False
            for at in range(start, start + size):
                weight, total = weight + weights[rows[at]], total + weights[rows[at]] * y[rows[at]]
                mixed |= y[rows[at]] != y[rows[start]]
            mean = total / weight
            if growth.by_deviation:
                for at in range(start, start + size):
                    spread += weights[rows[at]] * (y[rows[at]] - mean) ** 2
                settled = settled if index else SETTLED**2 * spread / weight
                mixed &= spread / weight >= settled
            gain, feature, cut, count = NO_SPLIT, 0, 0.0, 0
            if mixed and size >= 2 * growth.min_leaf:
                gain, feature, cut, count = _choose(work, _Node(start, size, weight, mean), growth, spread)
            if gain < 0:
                work.feature[index], work.threshold[index], work.child[index] = LEAF, 0.0, leaves
                for output in range(max(work.classes, 1)):
                    work.values[leaves * max(work.classes, 1) + output] = 0.0 if work.classes else mean
                for at in range(start, start + size if work.classes else start):
                    work.values[leaves * work.classes + int(y[rows[at]])] += weights[rows[at]] / weight
                leaves += 1
                continue
            left = start + work.size if start < work.size else start - work.size
            pending[top], pending[top + 1], pending[top + 2] = nodes + 1, left + count, size - count
            pending[top + 3], pending[top + 4], pending[top + 5] = nodes, left, count
            right = left + count
            for at in range(start, start + size):
                goes_left = np.int64(_value(work, feature, rows[at]) <= cut)
                rows[right + ((left - right) & -goes_left)] = rows[at]
                left, right = left + goes_left, right + 1 - goes_left
            work.feature[index], work.threshold[index], work.child[index] = feature, cut, nodes
            work.gains[feature] += gain
            nodes, top = nodes + 2, top + 6
    return nodes, leaves
