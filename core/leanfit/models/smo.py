"""Sequential minimal optimisation, with libsvm's choice of pairs (Fan, Chen and Lin 2005) and its tolerance.

Classes and regression are one problem. Over coefficients b that sum to zero, with low <= b <= high, it minimises
b^T K b / 2 - y^T b + epsilon |b|. For classes, y is ±1, epsilon is 0, and a row's range lies on its side of zero.
A row outside the fold or the pair of classes has the range [0, 0], so all share one kernel matrix.
"""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.compiled import kernel
from leanfit.data.folds import Folds
from leanfit.models.algebra import training_rows
from leanfit.models.family import Batch
from leanfit.models.vectors import (
    LANES, borrow, exp, fma, largest, load, maximum, padded, spread, store, tag, tagged, total, zeros,
)  # fmt: skip

TOLERANCE = 1e-3
STEPS_A_ROW = 1000
CACHE_FLOATS = 2**23
LEAST_CURVATURE = 1e-12
BLOCKED = 1e300
PUSHED = 1e100
"""The gain from moving a coefficient back into its range, as after a warm start. It outbids every true gain."""
CERTAIN = 1e3
"""The decision between a class that has training rows and one that has none."""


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


class Layout(NamedTuple):
    """The rows in order of class, so that a pair of classes fills few vectors."""

    order: Ints
    position: Ints
    """The inverse of `order`."""
    labels: Ints
    """In that order, as are the next two; 0 for regression. The padding is above every class."""
    y: Floats
    weights: Floats


class Workspace(NamedTuple):
    x: Floats
    diagonal: Floats
    cache: Floats
    coefficients: Floats
    gradient: Floats
    """y - K b"""
    low: Floats
    high: Floats
    up: Floats
    """Added to the gradient, the gain from raising a coefficient."""
    down: Floats
    """Added to the gradient, the loss from lowering it."""
    share: Floats
    """The row's weight if it is in the training fold, or else 0."""
    support: Floats
    whole: Floats
    """(classes - 1, rows): the coefficients on all rows, against each of the row's other classes in turn."""
    whole_gradient: Floats
    intercepts: Floats
    """(pairs,), on all rows."""
    blocks: Ints
    """Where the vectors of the present pair start."""
    slot_of: Ints
    row_in: Ints
    cursor: Ints


def make_workspace(rows: int, inputs: int, classes: int) -> Workspace:
    length, others = padded(rows), max(classes - 1, 1)
    capacity = min(max(CACHE_FLOATS // length, 2), length)
    matrices = zeros(inputs, length), zeros(length), zeros(capacity, length)
    results = zeros(others, length), zeros(others, length), zeros(others * (others + 1) // 2)
    return Workspace(*matrices, *zeros(8, length), *results, *np.zeros((4, length), np.int64))


@kernel
def _compute_row(w: Workspace, m: Machine, i: int, keep: int) -> None:
    """Put row `i` of the kernel matrix in place of the oldest one but row `keep`."""
    slot = w.cursor[0] % m.capacity
    if w.row_in[slot] == keep:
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


@kernel
def _place(w: Workspace, i: int, value: float, epsilon: float) -> None:
    """Set a coefficient, and the ways in which it may move."""
    w.coefficients[i], low, high = value, w.low[i], w.high[i]
    w.up[i] = PUSHED if value < low else -BLOCKED if value >= high else epsilon if value < 0 else -epsilon
    w.down[i] = -PUSHED if value > high else BLOCKED if value <= low else -epsilon if value > 0 else epsilon


@kernel
def _move(value: float, step: float, limit: float) -> float:
    """Rounding must not leave a coefficient just short of its limit: it would count as free and fix the intercept."""
    return limit if abs(limit - value - step) <= 1e-12 * (abs(value) + abs(step)) else value + step


@kernel
def _optimise(w: Workspace, m: Machine, blocks: int) -> bool:
    """Step until no pair breaks the optimality conditions by the tolerance. False if the steps ran out first."""
    step, row_i, row_j = 0.0, w.share, w.share
    for left in range(STEPS_A_ROW * blocks * LANES, -1, -1):
        best = tagged(spread(-2 * BLOCKED), w.blocks[0])
        for block in range(blocks):
            at = w.blocks[block]
            gradient = fma(step, load(row_j, at) - load(row_i, at), load(w.gradient, at))
            store(w.gradient, at, gradient)
            best = maximum(tagged(gradient + load(w.up, at), at), best)
        i = tag(largest(best))
        if w.slot_of[i] < 0:
            _compute_row(w, m, i, i)
        row_i, top, own = w.cache[w.slot_of[i]], w.gradient[i] + w.up[i], w.diagonal[i]
        best, violation = tagged(spread(-1.0), w.blocks[0]), spread(0.0)
        for block in range(blocks):
            at = w.blocks[block]
            slope = maximum(top - (load(w.gradient, at) + load(w.down, at)), 0.0)
            curvature = maximum(fma(-2.0, load(row_i, at), load(w.diagonal, at) + own), LEAST_CURVATURE)
            best, violation = maximum(tagged(slope * slope / curvature, at), best), maximum(slope, violation)
            w.cursor[1] += block == 0
        if largest(violation) < TOLERANCE or not left:
            return left > 0
        j = tag(largest(best))
        if w.slot_of[j] < 0:
            _compute_row(w, m, j, i)
        row_j, raised, lowered = w.cache[w.slot_of[j]], w.coefficients[i], w.coefficients[j]
        ceiling, floor = 0.0 if raised < 0 else w.high[i], 0.0 if lowered > 0 else w.low[j]
        step = (top - (w.gradient[j] + w.down[j])) / max(own + w.diagonal[j] - 2 * row_i[j], LEAST_CURVATURE)
        step = min(step, min(ceiling - raised, lowered - floor))
        _place(w, i, _move(raised, step, ceiling), m.epsilon)
        _place(w, j, _move(lowered, -step, floor), m.epsilon)
    return False


@kernel
def _pose(w: Workspace, m: Machine, rows: Layout, first: int, second: int, warm: bool) -> int:
    """Set up the problem of class `first` against `second`. Returns its number of vectors."""
    blocks = 0
    for at in range(0, m.rows, LANES):
        lowest, highest = rows.labels[at], rows.labels[at + LANES - 1]
        if not (lowest <= first <= highest or lowest <= second <= highest):
            continue
        w.blocks[blocks] = at
        blocks += 1
        for i in range(at, at + LANES):
            label, cost = rows.labels[i], m.cost * w.share[i]
            w.high[i] = cost if label == first else 0.0
            w.low[i] = -cost if label == second or not m.classes else 0.0
            if warm and (label == first or label == second):  # noqa: SIM109
                against = second - 1 if label == first else first
                value, w.gradient[i] = w.whole[against][i], w.whole_gradient[against][i]
            else:
                value, w.gradient[i] = 0.0, rows.y[i] if not m.classes else 1.0 if label == first else -1.0
            _place(w, i, value, m.epsilon)
    return blocks


@kernel
def _intercept(w: Workspace, blocks: int) -> float:
    """As libsvm: the mean over the free coefficients or, with none, the middle of the range that is optimal."""
    top, bottom, sums, free = -BLOCKED, BLOCKED, 0.0, 0
    for block in range(blocks):
        for i in range(w.blocks[block], w.blocks[block] + LANES):
            gain, is_free = w.gradient[i] + w.up[i], w.up[i] == w.down[i] and w.coefficients[i] != 0
            top, bottom = max(top, gain), min(bottom, w.gradient[i] + w.down[i])
            sums += gain if is_free else 0.0
            free += is_free
            w.support[i] += abs(w.coefficients[i])
    if top == -BLOCKED or bottom == BLOCKED:
        return -CERTAIN if top == -BLOCKED else CERTAIN
    return sums / free if free else (top + bottom) / 2


@kernel
def _decide(w: Workspace, m: Machine, blocks: int, i: int) -> float:
    if w.slot_of[i] < 0:
        _compute_row(w, m, i, i)
    row, sums = w.cache[w.slot_of[i]], spread(0.0)
    for block in range(blocks):
        sums = fma(load(row, w.blocks[block]), load(w.coefficients, w.blocks[block]), sums)
    return float(total(sums))


@kernel
def _fit_whole(w: Workspace, m: Machine, rows: Layout) -> bool:
    """Fit every pair to all rows. Returns whether all converged."""
    for i in range(m.rows):
        w.share[i] = rows.weights[i]
    pair, converged = 0, True
    for first in range(max(m.classes, 2)):
        for second in range(first + 1, max(m.classes, 2)):
            blocks = _pose(w, m, rows, first, second, first < 0)
            converged &= _optimise(w, m, blocks)
            w.intercepts[pair] = _intercept(w, blocks)
            for i in range(m.rows):
                if rows.labels[i] == first or rows.labels[i] == second:
                    against = second - 1 if rows.labels[i] == first else first
                    w.whole[against][i], w.whole_gradient[against][i] = w.coefficients[i], w.gradient[i]
            pair += 1
    return converged


@kernel
def _gather(w: Workspace, m: Machine, rows: Layout, x: Floats, inputs: Ints) -> None:
    for i in range(m.rows + LANES):
        square = 0.0
        for c in range(m.inputs):
            w.x[c][i] = x[inputs[c], rows.order[i]] if i < m.rows else 0.0
            square += w.x[c][i] * w.x[c][i]
        w.diagonal[i] = 1.0
        for _ in range(m.degree):
            w.diagonal[i] *= m.gamma * square + m.coef0
        w.slot_of[i] = w.row_in[i] = -1
    w.cursor[0] = 0


@kernel
def cross_decide(
    x: Floats, layout: Layout, classes: int, folds: Folds, from_whole: bool, batch: Batch, room: Workspace,
    decisions: Floats, supports: Floats,
) -> None:  # fmt: skip
    """Fill `decisions` (pairs, candidates, slots) and add up each candidate's support vectors.

    The settings are cost, gamma, epsilon, degree and coef0. With `from_whole`, each fold starts from the fit to all
    rows, which stays in `room`. Only a converged fit has forgotten its start, so any other is made again from zero.
    """
    w, rows, count = borrow(room), borrow(layout), len(layout.order)
    for candidate in range(len(batch.settings)):
        inputs, given = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]], batch.settings[candidate]
        m = Machine(len(inputs), count, classes, given[0], given[1], given[2], int(given[3]), given[4], len(room.cache))
        _gather(w, m, rows, x, inputs)
        warm = from_whole and _fit_whole(w, m, rows)
        for fold in range(len(folds.test_starts) - 1):
            for i in range(count):
                w.share[i] = w.support[i] = 0.0
            for row in training_rows(folds, fold):
                w.share[rows.position[row]] = rows.weights[rows.position[row]]
            pair = 0
            for first in range(max(classes, 2)):
                for second in range(first + 1, max(classes, 2)):
                    blocks = _pose(w, m, rows, first, second, warm)
                    if not _optimise(w, m, blocks) and warm:
                        _optimise(w, m, _pose(w, m, rows, first, second, not warm))
                    intercept = _intercept(w, blocks)
                    for slot in range(folds.test_starts[fold], folds.test_starts[fold + 1]):
                        decision = _decide(w, m, blocks, rows.position[folds.test_rows[slot]])
                        decisions[pair, candidate, slot] = decision + intercept
                    pair += 1
            for i in range(count):
                supports[candidate] += w.support[i] != 0
