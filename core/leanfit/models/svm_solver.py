"""Fits support vector machines to folds and pairs of classes, by SMO and, where that is slow, by pivoting."""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.models.svm_pivoting import Basis, keep_basis, make_basis, pivot, restore_basis
from leanfit.models.svm_problem import (
    BLOCKED,
    MOST_BASIS,
    TOLERANCE,
    Machine,
    Workspace,
    compute_row,
    make_workspace,
    moved,
    place,
    reach,
)
from leanfit.models.vectors import LANES, borrow, fma, largest, load, maximum, spread, store, tag, tagged, total

STEPS_A_ROW = 1000
LEAST_CURVATURE = 1e-12
LEAST_WARM_FOLDS = 4
CERTAIN = 1e3
"""The decision between a class that has training rows and one that has none."""


class Layout(NamedTuple):
    """The rows in order of class, so that a pair of classes fills few vectors. Fold 0 trains on all and tests none."""

    order: Ints
    labels: Ints
    """0 for regression. The padding is above every class."""
    y: Floats
    weights: Floats
    trains: Bools
    """Folds x (rows + padding), flat."""
    test_rows: Ints
    test_starts: Ints


def lay_out(sample: Sample, folds: Folds | None) -> Layout:
    labels = sample.y.astype(np.int64) if sample.classes else np.zeros(len(sample.y), np.int64)
    order = np.argsort(labels, kind="stable")
    position = np.argsort(order)
    labels = np.append(labels[order], [max(sample.classes, 2)] * LANES)
    y, weights = (np.append(values[order], np.zeros(LANES)) for values in (sample.y, sample.weights))
    trains = np.zeros((1 + (folds.total if folds else 0), len(labels)), bool)
    for fold, flags in enumerate(trains, -1):
        flags[position[folds.train(fold)] if folds and fold >= 0 else position] = True
    test_rows, test_starts = (position[folds.test_rows], folds.test_starts) if folds else (order[:0], [0])
    return Layout(order, labels, y, weights, trains.ravel(), test_rows, np.append(0, test_starts))


def cross_decide(sample: Sample, layout: Layout, folds: Folds | None, batch: Batch) -> tuple[Floats, Floats, Workspace]:
    """Decisions (pairs, candidates, slots), and each candidate's support vectors summed over the folds.

    The settings are cost, gamma, epsilon, degree and coef0. With no folds, the workspace holds the fit to all rows.
    """
    rows, candidates = len(sample.y), len(batch.settings)
    room = make_workspace(rows, int(np.diff(batch.starts).max()), sample.classes)
    decisions, supports = np.empty((len(room.intercepts), candidates, len(layout.test_rows))), np.zeros(candidates)
    whole = folds is None or (folds.blocks >= LEAST_WARM_FOLDS and not folds.forward)
    flags = np.empty_like(layout.trains)
    _cross_decide(sample.x, sample.classes, layout, whole, batch, room, make_basis(rows), flags, decisions, supports)
    return decisions, supports, room


@subroutine
def _smo(w: Workspace, m: Machine, blocks: int, steps: int) -> bool:
    """At most so many steps, on libsvm's choice of pairs (Fan, Chen and Lin 2005). Returns whether it converged."""
    step, row_i, row_j = 0.0, w.low, w.low
    while True:
        best = tagged(spread(-2 * BLOCKED), w.blocks[0])
        for block in range(blocks):
            at = w.blocks[block]
            gradient = fma(step, load(row_j, at) - load(row_i, at), load(w.gradient, at))
            store(w.gradient, at, gradient)
            best = maximum(tagged(gradient + load(w.up, at), at), best)
        i = tag(largest(best))
        if w.slot_of[i] < 0:
            compute_row(w, m, i)
        row_i, top, own = w.cache[w.slot_of[i]], w.gradient[i] + w.up[i], w.diagonal[i]
        best, violation = tagged(spread(-1.0), w.blocks[0]), spread(0.0)
        for block in range(blocks):
            at = w.blocks[block]
            slope = maximum(top - (load(w.gradient, at) + load(w.down, at)), 0.0)
            curvature = maximum(fma(-2.0, load(row_i, at), load(w.diagonal, at) + own), LEAST_CURVATURE)
            best, violation = maximum(tagged(slope * slope / curvature, at), best), maximum(slope, violation)
        if largest(violation) < TOLERANCE or not steps:
            return bool(largest(violation) < TOLERANCE)
        j, steps = tag(largest(best)), steps - 1
        if w.slot_of[j] < 0:
            w.pinned[i] = 1
            compute_row(w, m, j)
            w.pinned[i] = 0
        row_j, raised, lowered = w.cache[w.slot_of[j]], w.coefficients[i], w.coefficients[j]
        ceiling, floor = reach(w, i, 1.0), reach(w, j, -1.0)
        step = (top - (w.gradient[j] + w.down[j])) / max(own + w.diagonal[j] - 2 * row_i[j], LEAST_CURVATURE)
        step = min(step, min(ceiling - raised, lowered - floor))
        place(w, i, moved(raised, step, ceiling), m.epsilon)
        place(w, j, moved(lowered, -step, floor), m.epsilon)


@subroutine
def _optimise(w: Workspace, m: Machine, b: Basis, blocks: int, size: int) -> int:
    """Start by pivoting if a basis of `size` is at hand. Returns the last basis's size, or -1 if the steps ran out.

    Else SMO has one stint, which finishes an easy problem. A pivot costs about a step for each 8 free coefficients,
    so further stints follow until they have cost as much as building the basis will.
    """
    spent, stint, may_pivot = 0, blocks * LANES * 3 // 2, True
    while spent < STEPS_A_ROW * blocks * LANES:
        if not size:
            if _smo(w, m, blocks, stint):
                return 0
            spent += stint
        free = 0
        for block in range(0 if size or not may_pivot else blocks):
            for i in range(w.blocks[block], w.blocks[block] + LANES):
                free += w.up[i] == w.down[i] and w.coefficients[i] != 0
        if size or (may_pivot and free * free <= LANES * spent and free < MOST_BASIS):
            size = pivot(w, m, b, blocks, size)
            if size >= 0:
                return size
            size, may_pivot = 0, False
    return -1


@subroutine
def _pose(w: Workspace, m: Machine, rows: Layout, first: int, second: int, fold: int, warm: bool) -> int:
    """Set up the problem of class `first` against `second`; fold 0 is all rows. Returns its number of vectors."""
    blocks = 0
    for at in range(0, m.rows, LANES):
        lowest, highest = rows.labels[at], rows.labels[at + LANES - 1]
        if not (lowest <= first <= highest or lowest <= second <= highest):
            continue
        w.blocks[blocks] = at
        blocks += 1
        for i in range(at, at + LANES):
            label, cost = rows.labels[i], m.cost * rows.weights[i] * rows.trains[fold * (m.rows + LANES) + i]
            w.high[i] = cost if label == first else 0.0
            w.low[i] = -cost if label == second or not m.classes else 0.0
            value = w.whole[second - 1][i] if label == first else w.whole[first][i] if label == second else 0.0
            w.gradient[i] = w.whole_gradient[i] if warm else 2.0 * (label == first) - 1 if m.classes else rows.y[i]
            place(w, i, value if warm else 0.0, m.epsilon)
    return blocks


@subroutine
def _intercept(w: Workspace, blocks: int) -> float:
    """As libsvm: the mean over the free coefficients or, with none, the middle of the range that is optimal."""
    top, bottom, sums, free, highest, lowest = -BLOCKED, BLOCKED, 0.0, 0, 0.0, 0.0
    for block in range(blocks):
        for i in range(w.blocks[block], w.blocks[block] + LANES):
            gain, is_free = w.gradient[i] + w.up[i], (w.up[i] == w.down[i]) & (w.coefficients[i] != 0)
            top, bottom = max(top, gain), min(bottom, w.gradient[i] + w.down[i])
            sums += gain if is_free else 0.0
            free += is_free
            highest, lowest = max(highest, w.high[i]), min(lowest, w.low[i])
    if not (highest and lowest):
        return CERTAIN if highest else -CERTAIN
    return sums / free if free else (top + bottom) / 2


@subroutine
def _decide(
    w: Workspace, m: Machine, rows: Layout, fold: int, blocks: int, intercept: float, decisions: Floats
) -> bool:
    """Decide the fold's held-out rows. Returns whether one of them is a tie, to within the tolerance."""
    tie = False
    for slot in range(rows.test_starts[fold], rows.test_starts[fold + 1]):
        if w.slot_of[rows.test_rows[slot]] < 0:
            compute_row(w, m, rows.test_rows[slot])
        row, sums = w.cache[w.slot_of[rows.test_rows[slot]]], spread(0.0)
        for block in range(blocks):
            sums = fma(load(row, w.blocks[block]), load(w.coefficients, w.blocks[block]), sums)
        decisions[slot] = total(sums) + intercept
        tie |= abs(decisions[slot]) < TOLERANCE
    return tie and m.classes > 0


@subroutine
def _fit_pair(
    w: Workspace, m: Machine, b: Basis, rows: Layout, first: int, second: int, whole: bool, folds: int,
    supports: Bools, decisions: Floats,
) -> float:  # fmt: skip
    """With `whole`, fit all rows first, start each fold from that fit, and return its intercept.

    The start knows the held-out rows. It could show in a fit that has not converged, and it could break a tie, so
    such folds are fitted again from zero.
    """
    kept, whole_intercept = -1, 0.0
    for fold in range(0 if whole else 1, folds):
        warm = kept >= 0
        while True:
            blocks = _pose(w, m, rows, first, second, fold, warm)
            size = _optimise(w, m, b, blocks, restore_basis(w, m, b, kept if warm else 0))
            intercept = _intercept(w, blocks)
            tie = _decide(w, m, rows, fold, blocks, intercept, decisions)
            if not warm or (size >= 0 and not tie):
                break
            warm = False
        for block in range(blocks):
            for i in range(w.blocks[block], w.blocks[block] + LANES):
                supports[fold * (m.rows + LANES) + i] |= w.coefficients[i] != 0
                if not fold:
                    w.whole_gradient[i] = w.gradient[i]
                    if rows.labels[i] == first or rows.labels[i] == second:
                        w.whole[second - 1 if rows.labels[i] == first else first][i] = w.coefficients[i]
        if not fold:
            kept, whole_intercept = size, intercept
            keep_basis(b, size)
    return whole_intercept


@kernel
def _cross_decide(
    x: Floats, classes: int, layout: Layout, whole: bool, batch: Batch, room: Workspace, basis: Basis, flags: Bools,
    decisions: Floats, supports: Floats,
) -> None:  # fmt: skip
    w, b, rows, count = borrow(room), borrow(basis), borrow(layout), len(layout.order)
    for candidate in range(len(batch.settings)):
        start, given = batch.starts[candidate], batch.settings[candidate]
        inputs = batch.starts[candidate + 1] - start
        m = Machine(inputs, count, classes, given[0], given[1], given[2], int(given[3]), given[4], len(room.cache))
        for i in range(count + LANES):
            square = 0.0
            for c in range(inputs):
                w.x[c][i] = x[batch.inputs[start + c], rows.order[i]] if i < count else 0.0
                square += w.x[c][i] * w.x[c][i]
            w.diagonal[i] = 1.0
            for _ in range(m.degree):
                w.diagonal[i] *= m.gamma * square + m.coef0
            w.slot_of[i] = w.row_in[i] = -1
        for i in range(len(flags)):
            flags[i] = False
        w.cursor[0] = pair = 0
        for first in range(max(classes, 2)):
            for second in range(first + 1, max(classes, 2)):
                folds, out = len(layout.test_starts) - 1, decisions[pair, candidate]
                w.intercepts[pair] = _fit_pair(w, m, b, rows, first, second, whole, folds, flags, out)
                pair += 1
        used = 0
        for i in range(count + LANES, len(flags)):
            used += flags[i]
        supports[candidate] = used
