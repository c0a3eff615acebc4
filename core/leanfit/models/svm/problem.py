"""The quadratic programme of a support vector machine, and the rows of its kernel matrix.

Classes and regression are one problem. Over coefficients b that sum to zero, with low <= b <= high, it minimises
b^T K b / 2 - y^T b + epsilon |b|. For classes, y is ±1, epsilon is 0, and a row's range lies on its side of zero.
A row outside the fold or the pair of classes has the range [0, 0], so all share one kernel matrix.
"""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.native.compiling import subroutine
from leanfit.native.memory import few, padded, zeros
from leanfit.native.simd import LANES, Vector, exp, fma, if_at_most, largest, load, maximum, spread, store, tag, tagged

TOLERANCE = 1e-3
"""libsvm's: at the optimum, no gain from raising one coefficient exceeds the loss from lowering another by this."""
CACHE_FLOATS = 25 * 2**20
MOST_BASIS = 256
BLOCKED = 1e300
PUSHED = 1e100
"""The gain from moving a coefficient back into its range, as after a warm start. It outbids every true gain."""


class Machine(NamedTuple):
    """One candidate. Its kernel is (gamma s + coef0)^degree or, with degree 0, the RBF."""

    inputs: int
    rows: int
    classes: int
    cost: float
    gamma: float
    epsilon: float
    degree: int
    coef0: float
    capacity: int
    """How many rows of the kernel matrix are kept."""


class Workspace(NamedTuple):
    x: Floats
    cache: Floats
    diagonal: Floats
    coefficients: Floats
    gradient: Floats
    """y - K b"""
    low: Floats
    high: Floats
    up: Floats
    """Added to the gradient, the gain from raising a coefficient."""
    down: Floats
    """Added to the gradient, the loss from lowering it."""
    whole_gradient: Floats
    whole: Floats
    """(classes - 1, rows): the coefficients on all rows, against each of the row's other classes in turn."""
    intercepts: Floats
    """(pairs,), on all rows."""
    blocks: Ints
    """Where the vectors of the present pair of classes start."""
    slot_of: Ints
    """Each row's place in the cache, or -1."""
    row_in: Ints
    pinned: Ints
    """Whether a row must stay in the cache."""
    cursor: Ints


def make_workspace(rows: int, inputs: int, classes: int) -> Workspace:
    length, others = padded(rows), max(classes - 1, 1)
    capacity = min(max(CACHE_FLOATS // length, LANES), length)
    results = zeros(others, length), zeros(others * (others + 1) // 2)
    floats = zeros(inputs, length), zeros(capacity, length), *zeros(8, length), *results
    return Workspace._make([*floats, *np.zeros((5, length), np.int64)])


@subroutine
def compute_row(w: Workspace, m: Machine, i: int) -> None:
    """Put row `i` of the kernel matrix in place of the oldest one that is not pinned."""
    slot = w.cursor[0] % m.capacity
    while w.row_in[slot] >= 0 and w.pinned[w.row_in[slot]]:
        slot = (slot + 1) % m.capacity
    if w.row_in[slot] >= 0:
        w.slot_of[w.row_in[slot]] = -1
    w.cursor[0], w.row_in[slot], w.slot_of[i] = slot + 1, i, slot
    row = w.cache[slot]
    for at in range(0, m.rows, LANES):
        store(row, at, 0.0)
    for c in range(m.inputs):
        own = w.x[c][i]
        for at in range(0, m.rows, LANES):
            other = load(w.x[c], at)
            gap = other - own
            store(row, at, fma(own, other, load(row, at)) if m.degree else fma(gap, gap, load(row, at)))
    for at in range(0, m.rows, LANES):
        value = base = fma(m.gamma, load(row, at), m.coef0) if m.degree else exp(-m.gamma * load(row, at))
        for _ in range(m.degree - 1):
            value *= base
        store(row, at, value)


@subroutine
def ways(value: Vector, low: Vector, high: Vector, epsilon: float) -> tuple[Vector, Vector]:
    """`up` and `down` for coefficients in these ranges. A coefficient is *free* if the two are equal."""
    up = if_at_most(high, value, -BLOCKED, if_at_most(0.0, value, -epsilon, epsilon))
    down = if_at_most(value, low, BLOCKED, if_at_most(value, 0.0, epsilon, -epsilon))
    return if_at_most(low, value, up, PUSHED), if_at_most(value, high, down, -PUSHED)


@subroutine
def place(w: Workspace, i: int, value: float, epsilon: float) -> None:
    """Set a coefficient, and the ways in which it may move."""
    up, down = ways(value, w.low[i], w.high[i], epsilon)
    w.coefficients[i], w.up[i], w.down[i] = value, up[0], down[0]


@subroutine
def worst_pair(w: Workspace, blocks: int, step: float, row_i: Floats, row_j: Floats) -> tuple[int, int]:
    """Count a step from `j` to `i` in the gradient. Returns the best coefficient to raise, and the best to lower."""
    gains = losses = tagged(spread(-2 * BLOCKED), w.blocks[0])
    for block in few(blocks):
        at = w.blocks[block]
        gradient = load(w.gradient, at)
        if step:
            gradient = fma(step, load(row_j, at) - load(row_i, at), gradient)
            store(w.gradient, at, gradient)
        gains = maximum(tagged(gradient + load(w.up, at), at), gains)
        losses = maximum(tagged(0.0 - gradient - load(w.down, at), at), losses)
    return tag(largest(gains)), tag(largest(losses))


@subroutine
def step_limit(w: Workspace, i: int, sign: float) -> float:
    """How far up or down a coefficient can go in one step: to its bound, or to zero, where the objective bends."""
    if sign > 0:
        return float(if_at_most(0.0, w.coefficients[i], w.high[i], 0.0)[0])
    return float(if_at_most(w.coefficients[i], 0.0, w.low[i], 0.0)[0])


@subroutine
def moved(value: float, step: float, limit: float) -> float:
    """Rounding must not leave a coefficient just short of its limit: it would count as free and fix the intercept."""
    left = limit - value - step if step > 0 else value + step - limit
    return float(if_at_most(left, 1e-9 * (abs(value) + abs(step)), limit, value + step)[0]) if step else value
