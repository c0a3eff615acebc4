"""Finds the best cut of a node of `grower.py`, among inputs drawn at random.

Inputs are compared as float32. Gini impurity is the variance of the classes' indicators, so two classes are a
regression on their code, and each of three or more is a *group* of rows whose target is 1.
"""

from typing import Any, NamedTuple

import numpy as np

from leanfit.native.compiling import subroutine
from leanfit.native.memory import few
from leanfit.native.simd import largest, load, lowest_bit
from leanfit.native.simd_f32 import WIDTH, as_bits, as_mask, fill, uniform, where

NO_SPLIT, ALL_CONSTANT = -1.0, -2.0
"""In place of a gain: no cut leaves enough rows on both sides; no input that was tried varies."""
ROW_BITS = 2**32 - 1
SMALL = 4
"""A block's pass over one row costs about an input's sorting over this. It decides which of the two a node uses."""


class Growth(NamedTuple):
    trees: int
    tried: int
    """How many inputs are drawn at each node."""
    min_leaf: int
    random_cuts: bool = False
    bootstrap: bool = False
    by_deviation: bool = False
    """Whether to reduce the standard deviation, as M5' does, and not the variance."""
    bags: int = 1
    """The trees take it in turn to leave out the rows of each of so many bags."""


class Work(NamedTuple):
    """All that the kernels read and write. They borrow its arrays."""

    size: int
    inputs: int
    classes: int
    x: Any  # (blocks, rows, 16): a row's values of 16 inputs are one vector
    y: Any
    given_weights: Any
    by_group: Any
    bag_of: Any  # -1 for a row that every tree sees
    keys: Any  # (inputs, rows), ascending: see `_sorted_keys`; empty with random cuts, as is `rank`
    rank: Any  # (inputs, rows): each row's place among the keys
    state: Any
    weights: Any
    rows: Any  # (2, rows): a split moves a node's rows, in order, to the other half
    pending: Any  # a stack of (node, start in `rows`, count)
    terms: Any  # (rows, 2): for each of the node's rows, its weight, and its term in its group's total
    group_ends: Any  # where each of the node's groups ends, counted from the node's start
    group_means: Any  # each group's total over the node's weight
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
    out_of_bag: Any  # (rows, outputs): the sum of the predictions of the trees that left each row out


class Node(NamedTuple):
    start: int
    size: int
    weight: float
    mean: float
    spread: float
    """The weighted sum of squares about the mean; zero if all rows have one target."""
    groups: int


@subroutine
def random_bits(state: Any) -> int:
    """32 bits of SplitMix64 (Steele et al. 2014)."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits >> np.uint64(32))  # type: ignore[return-value]


@subroutine
def value_of(work: Work, feature: int, row: int) -> float:
    return work.x[(feature // WIDTH * work.size + row) * WIDTH + feature % WIDTH]  # type: ignore[no-any-return]


@subroutine
def describe(work: Work, start: int, size: int) -> Node:
    """Also fills `terms` and the groups. Sums are taken about the first row's target, so that one pass will do."""
    if work.classes > 2:
        return _describe_groups(work, start, size)
    first, weight, total, squares = work.y[work.rows[start]], 0.0, 0.0, 0.0
    for at in few(size):
        row = work.rows[start + at]
        own, gap = work.weights[row], work.y[row] - first
        work.terms[2 * at], work.terms[2 * at + 1] = own, own * gap
        weight, total, squares = weight + own, total + own * gap, squares + own * gap * gap
    work.group_ends[0], work.group_means[0] = size, total / weight
    return Node(start, size, weight, first + total / weight, max(squares - total * total / weight, 1e-16 * squares), 1)


@subroutine
def _describe_groups(work: Work, start: int, size: int) -> Node:
    """A group's rows are together. The mean is the last row's class, and the spread the number of other classes."""
    previous, weight, last = work.y[work.rows[start]], 0.0, 0
    for at in few(size):
        row = work.rows[start + at]
        weight, last, previous = weight + work.weights[row], last + (work.y[row] != previous), work.y[row]
        work.terms[2 * at] = work.terms[2 * at + 1] = work.weights[row]
        work.group_ends[last], work.sums[last + 1] = at + 1, weight
    work.sums[0] = 0.0
    for group in few(last + 1):
        work.group_means[group] = (work.sums[group + 1] - work.sums[group]) / weight
    return Node(start, size, weight, previous, float(last), last + 1)


@subroutine
def _gains(work: Work, node: Node, base: int, cut: Any, min_leaf: int) -> Any:
    """What cutting each of 16 inputs gains: the squared gaps between each group's total on the left and its due."""
    zero, one, start = fill(0.0), fill(1.0), 0
    count = weight = squares = products = means = zero
    for group in few(node.groups):
        left, mean = zero, fill(work.group_means[group])
        for at in few(start, work.group_ends[group]):
            goes_left = load(work.x, (base + work.rows[node.start + at]) * WIDTH) <= cut
            count = count + where(goes_left, one, zero)
            weight = weight + where(goes_left, fill(work.terms[2 * at]), zero)
            left = left + where(goes_left, fill(work.terms[2 * at + 1]), zero)
        start = work.group_ends[group]
        squares, products, means = squares + left * left, products + left * mean, means + mean * mean
    rest, least = one - weight * fill(1 / node.weight), fill(1e-6)  # a smaller share is lost in rounding
    gain = (squares + weight * (weight * means - products - products)) / (weight * where(least < rest, rest, least))
    allowed = (fill(min_leaf) <= count) & (count <= fill(node.size - min_leaf))
    return where(allowed, where(zero < gain, gain, zero), fill(NO_SPLIT))


@subroutine
def _block_cut(work: Work, node: Node, growth: Growth, block: int, wanted: Any, best: float) -> tuple[float, ...]:
    """The best cut among 16 inputs at once: its gain, luck, input and place. Only the gain holds if it is under `best`.

    Each input is cut at one uniform place (Geurts et al. 2006), or else at every row's value in turn. Luck settles
    ties: small nodes are full of them, and would otherwise credit the first inputs with importance.
    """
    x, rows, base, stop = work.x, work.rows, block * work.size, node.start + node.size
    low = high = load(x, (base + rows[node.start]) * WIDTH)
    for at in few(node.start + 1, stop):
        values = load(x, (base + rows[at]) * WIDTH)
        low, high = where(values < low, values, low), where(high < values, values, high)
    varies = as_mask(wanted) & (low < high)
    if not as_bits(varies):
        return ALL_CONSTANT, 0.0, 0, 0.0
    cut = low + uniform(random_bits(work.state)) * (high - low)
    cut = where(cut < high, cut, low)
    gains, cuts = fill(NO_SPLIT), cut
    for turn in range(node.start, node.start + 1 if growth.random_cuts else stop):
        cut = cut if growth.random_cuts else load(x, (base + rows[turn]) * WIDTH)
        gain = _gains(work, node, base, cut, growth.min_leaf)
        gains, cuts = where(gains < gain, gain, gains), where(gains < gain, cut, cuts)
    gains = where(varies, gains, fill(NO_SPLIT))
    if not as_bits(fill(best) <= gains):
        return NO_SPLIT, 0.0, 0, 0.0
    top = largest(gains)
    luck = where(fill(top) <= gains, uniform(random_bits(work.state)), fill(-1.0))
    luckiest = largest(luck)
    winner = lowest_bit(as_bits(fill(luckiest) <= luck))
    return top, luckiest, block * WIDTH + winner, cuts[winner]


@subroutine
def _pair_cut(work: Work, node: Node, growth: Growth, feature: int) -> tuple[float, float]:
    """The gain and the place of a cut between a node's only two rows."""
    first, second = work.rows[node.start], work.rows[node.start + 1]
    one, other = value_of(work, feature, first), value_of(work, feature, second)
    low, high = min(one, other), max(one, other)
    if low == high:
        return ALL_CONSTANT, 0.0
    cut = float(np.float32(low + growth.random_cuts * random_bits(work.state) * 2.0**-32 * (high - low)))
    gain = 2 * work.weights[first] * work.weights[second] / node.weight if work.classes > 2 else node.spread
    return np.sqrt(node.weight * gain) if growth.by_deviation else gain, cut if cut < high else low


@subroutine
def _order(work: Work, node: Node, base: int) -> None:
    """Fills `ordered`. Ranks are distinct, so setting a bit for each and reading the bits back sorts them."""
    marks, words, count = work.marks, (work.size >> 6) + 1, 0
    for at in few(node.start, node.start + node.size):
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


@subroutine
def _best_cut(work: Work, node: Node, growth: Growth, feature: int) -> tuple[float, float]:
    """The best cut of one input: its gain, and the highest value that goes left."""
    ordered, sums, classes, spread = work.ordered, work.sums, work.classes, node.spread
    _order(work, node, feature * work.size)
    if ordered[0] >> 32 == ordered[node.size - 1] >> 32:
        return ALL_CONSTANT, 0.0
    left = left_weight = left_squares = squares = 0.0
    if classes > 2:
        for group in few(2 * classes):
            sums[group] = 0.0
        for at in few(node.start, node.start + node.size):
            sums[classes + int(work.y[work.rows[at]])] += work.weights[work.rows[at]]
        for group in few(classes):
            squares += sums[classes + group] ** 2
    best, count, right_squares = NO_SPLIT, 0, squares
    for at in few(node.size - growth.min_leaf):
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
        return NO_SPLIT, 0.0
    return max(best, 0.0), value_of(work, feature, ordered[count - 1] & ROW_BITS)


@subroutine
def choose(work: Work, node: Node, growth: Growth) -> tuple[float, int, float]:
    """The best split: its gain, its input, and the highest value that goes left. Draws go on until an input varies."""
    best, luckiest, chosen, cut, blocks = ALL_CONSTANT, 0.0, 0, 0.0, (work.inputs + WIDTH - 1) // WIDTH
    first, last = 0, 1 if node.size == 2 else growth.tried  # any input that parts two rows is as good as another
    # In a small node, trying every cut of 16 inputs at once is quicker than sorting each.
    small = blocks * (node.size + 4) <= SMALL * last and not growth.by_deviation
    by_block = node.size > 2 and (growth.random_cuts or small)
    while best == ALL_CONSTANT and first < work.inputs:
        whole = by_block and last - first == work.inputs
        for at in few(first, first if whole else last):
            other = at + (random_bits(work.state) * (work.inputs - at) >> 32)
            feature = work.drawn[other]
            work.drawn[at], work.drawn[other] = feature, work.drawn[at]
            work.wanted[feature // WIDTH] |= by_block << feature % WIDTH
        every_block = by_block and last - first >= blocks
        for at in range(0 if every_block else first, blocks if every_block else last):
            feature, luck = work.drawn[at], 0.0
            if by_block:
                block = at if every_block else feature // WIDTH
                wanted, work.wanted[block] = 0xFFFF if whole else work.wanted[block], 0
                if not wanted:
                    continue
                gain, luck, feature, place = _block_cut(work, node, growth, block, wanted, best)
            elif node.size == 2:
                gain, place = _pair_cut(work, node, growth, feature)
            else:
                gain, place = _best_cut(work, node, growth, feature)
            if gain > best or (gain == best and luck > luckiest):
                best, luckiest, chosen, cut = gain, luck, feature, place
        first, last = last, last + 1
    return best, chosen, cut
