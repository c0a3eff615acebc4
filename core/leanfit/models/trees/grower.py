"""Grows the trees of `extra-trees`, `forest` and `model-tree`, in the form of `nodes.py`."""

from typing import Any

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.models.family import Sample
from leanfit.models.trees.nodes import LEAF, shares
from leanfit.models.trees.splits import NO_SPLIT, ROW_BITS, Growth, Node, Work, choose, describe, random_bits, value_of
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, zeros
from leanfit.native.polling import stopped
from leanfit.native.simd_f32 import WIDTH
from leanfit.stopping import check

SETTLED = 0.05
"""M5' does not split a node whose standard deviation is under this share of the root's."""
POLLED_ROWS = 64
"""Smaller nodes are too quick to ask whether to stop."""


def grow(sample: Sample, growth: Growth, seed: int) -> Arrays:
    """The trees, whose leaves hold the mean target or the share of each class, and the inputs' `importance`."""
    return grow_in_bags(sample, growth, np.full(len(sample.y), -1), seed)[0]


def grow_in_bags(sample: Sample, growth: Growth, bag_of: Ints, seed: int) -> tuple[Arrays, Floats]:
    """`grow`, and each row's prediction by the trees that left its bag out. The bags must divide the trees evenly."""
    (inputs, size), classes = sample.x.shape, sample.classes
    keys = _sorted_keys(sample.x[: 0 if growth.random_cuts else inputs])
    leaves = growth.trees * max(size // growth.min_leaf, 1)  # pages that are never written cost nothing
    work = Work(
        size, inputs, classes, _in_blocks(sample.x),
        y=np.array(sample.y, np.float64), given_weights=np.array(sample.weights, np.float64),
        by_group=np.argsort(sample.y, kind="stable") if classes > 2 else np.arange(size), bag_of=bag_of,
        keys=keys, rank=np.empty(keys.shape, np.int32), state=np.array([seed % 2**64], np.uint64),
        weights=np.empty(size), rows=np.empty(2 * size, np.int32), pending=np.empty(3 * size + 3, np.int64),
        terms=np.empty(2 * size, np.float32), group_ends=np.empty(classes + 1, np.int64),
        group_means=np.empty(classes + 1, np.float32),
        drawn=np.arange(inputs), wanted=np.zeros(inputs // WIDTH + 1, np.uint16),
        marks=np.zeros(size // 32 + 2, np.int64), ordered=np.empty(size, np.int64), sums=np.empty(2 * classes),
        roots=np.empty(growth.trees, np.int32), feature=np.empty(2 * leaves, np.int32),
        threshold=np.empty(2 * leaves), child=np.empty(2 * leaves, np.int32),
        values=np.zeros((leaves, max(classes, 1))), gains=np.zeros(inputs),
        out_of_bag=np.zeros((size, max(classes, 1))),
    )  # fmt: skip
    nodes, leaves = _grow_trees(work, growth)
    check()
    arrays = {name: getattr(work, name)[:nodes] for name in ("feature", "threshold", "child")}
    arrays |= {"roots": work.roots, "values": work.values[:leaves], "importance": shares(work.gains)}
    return arrays, work.out_of_bag * (growth.bags / growth.trees)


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
    lanes = zeros(blocks, size, WIDTH, kind=np.float32)
    whole, rest = divmod(len(x), WIDTH)
    lanes[:whole] = x[: whole * WIDTH].reshape(whole, WIDTH, size).transpose(0, 2, 1)
    lanes[whole:, :, :rest] = x[whole * WIDTH :].T
    return lanes


@subroutine
def _halfway(work: Work, feature: int, below: float, start: int, stop: int) -> float:
    """From `below` to the least of some rows, and a hair more, so that a new value just halfway goes left."""
    above = np.inf
    for at in few(start, stop):
        above = min(above, value_of(work, feature, work.rows[at]))
    cut = 0.5 * below + 0.5 * above + 2.0**-22 * max(-below, above)
    return cut if cut < above else below


@subroutine
def _draw_rows(work: Work, bootstrap: bool, bag: int) -> int:
    """Lists a tree's rows and returns their count. A row that is drawn twice is listed once, at twice the weight."""
    for row in range(work.size):
        work.weights[row] = 0.0 if bootstrap or work.bag_of[row] == bag else work.given_weights[row]
    for _ in range(work.size if bootstrap else 0):
        row = random_bits(work.state) * work.size >> 32
        work.weights[row] += work.given_weights[row]
    count = 0
    for at in range(work.size):
        work.rows[count] = work.by_group[at]
        count += work.weights[work.by_group[at]] > 0
    return count


@subroutine
def _partition(work: Work, node: Node, feature: int, cut: float) -> tuple[int, int]:
    """Moves the rows to the other half, those up to the cut first. Returns where those start, and how many they are.

    The others end up reversed, which keeps each group together.
    """
    first = left = node.start + work.size if node.start < work.size else node.start - work.size
    right = left + node.size - 1
    for at in few(node.start, node.start + node.size):
        row = work.rows[at]
        goes_left = int(value_of(work, feature, row) <= np.float32(cut))
        work.rows[left], work.rows[right] = row, row
        left, right = left + goes_left, right + goes_left - 1
    return first, left - first


@subroutine
def _fill_leaf(work: Work, node: Node, leaf: int) -> None:
    if not work.classes:
        work.values[leaf][0] = node.mean
    elif not node.spread:
        work.values[leaf][int(node.mean)] = 1.0
    else:
        for at in few(node.start, node.start + node.size):
            work.values[leaf][int(work.y[work.rows[at]])] += work.weights[work.rows[at]] / node.weight


@subroutine
def _predict_bag(work: Work, tree: int, bag: int) -> None:
    for row in few(work.size):
        if work.bag_of[row] == bag:
            node = work.roots[tree]
            while work.feature[node] != LEAF:
                node = work.child[node] + (value_of(work, work.feature[node], row) > work.threshold[node])
            for output in few(max(work.classes, 1)):
                work.out_of_bag[row][output] += work.values[np.int64(work.child[node])][output]


@kernel
def _grow_trees(arrays: Work, growth: Growth) -> tuple[int, int]:
    """Returns the counts of nodes and of leaves."""
    work = borrow(arrays)
    pending, nodes, leaves, settled = work.pending, 0, 0, 0.0
    for base in range(0, arrays.keys.size, work.size):
        for place in range(work.size):
            work.rank[base + (work.keys[base + place] & ROW_BITS)] = place
    for tree in range(growth.trees):
        work.roots[tree] = nodes
        pending[0], pending[1], pending[2] = nodes, 0, _draw_rows(work, growth.bootstrap, tree % growth.bags)
        nodes, top = nodes + 1, 3
        while top:
            top -= 3
            index, node = pending[top], describe(work, pending[top + 1], pending[top + 2])
            if (not top or node.size > POLLED_ROWS) and stopped():
                return nodes, leaves
            if growth.by_deviation and not index:
                settled = SETTLED**2 * node.spread / node.weight
            gain, feature, cut = NO_SPLIT, 0, 0.0
            if node.size >= 2 * growth.min_leaf and node.spread > settled * node.weight:
                gain, feature, cut = choose(work, node, growth)
            if gain < 0:
                work.feature[index], work.threshold[index], work.child[index] = LEAF, 0.0, leaves
                _fill_leaf(work, node, leaves)
                leaves += 1
                continue
            left, count = _partition(work, node, feature, cut)
            pending[top], pending[top + 1], pending[top + 2] = nodes + 1, left + count, node.size - count
            pending[top + 3], pending[top + 4], pending[top + 5] = nodes, left, count
            work.feature[index], work.child[index] = feature, nodes
            work.threshold[index] = (
                cut if growth.random_cuts else _halfway(work, feature, cut, left + count, left + node.size)
            )
            work.gains[feature] += gain
            nodes, top = nodes + 2, top + 6
        _predict_bag(work, tree, tree % growth.bags)
    return nodes, leaves
