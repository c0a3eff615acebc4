"""Fits support vector machines to folds and pairs of classes, by SMO and, where that is slow, by pivoting."""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample, one_fold
from leanfit.models.svm.pivoting import Basis, keep_basis, make_basis, pivot, restore_basis
from leanfit.models.svm.problem import (
    BLOCKED,
    MOST_BASIS,
    TOLERANCE,
    Machine,
    Workspace,
    compute_row,
    make_workspace,
    moved,
    place,
    step_limit,
    ways,
    worst_pair,
)
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few
from leanfit.native.polling import stopped
from leanfit.native.simd import (
    LANES,
    Vector,
    fma,
    if_at_most,
    largest,
    load,
    maximum,
    spread,
    store,
    tag,
    tagged,
    total,
)
from leanfit.stopping import check

STEPS_A_ROW = 1000
LEAST_CURVATURE = 1e-12
LEAST_WARM_FOLDS = 4
"""From so many folds on, a fit to all rows repays its cost as their start. The RBF seldom pivots, and needs twice."""
OVERSHOOT = 1.25
"""A hasty step goes this much further than is best for its pair, which saves steps. Under 2, it still descends."""
CERTAIN = 1e3
"""The decision between a class that has training rows and one that has none."""


class ClassLayout(NamedTuple):
    """The rows in order of class, so that a pair of classes fills few vectors. Fold 0 trains on all and tests none."""

    order: Ints
    labels: Floats
    """0 for regression. The padding is above every class."""
    y: Floats
    weights: Floats
    block_of: Floats
    """(repetitions, rows + padding), as in `Folds`, like the next two."""
    blocks: int
    forward: bool
    test_rows: Ints
    test_starts: Ints


def lay_out(sample: Sample, folds: Folds | None) -> ClassLayout:
    labels = sample.y if sample.classes else np.zeros(len(sample.y))
    order, padding = np.argsort(labels, kind="stable"), (0, LANES)
    labels = np.pad(labels[order].astype(np.float64), padding, constant_values=max(sample.classes, 2))
    y, weights = (np.pad(values[order], padding) for values in (sample.y, sample.weights))
    split = folds or one_fold(len(order))
    block_of = np.pad(split.block_of[:, order], ((0, 0), padding)).astype(np.float64, order="C")
    test_starts = np.append(0, folds.test_starts if folds else 0)
    test_rows = np.argsort(order)[split.test_rows]
    return ClassLayout(order, labels, y, weights, block_of, split.blocks, split.forward, test_rows, test_starts)


def cross_decide(
    sample: Sample, layout: ClassLayout, folds: Folds | None, batch: Batch
) -> tuple[Floats, Floats, Workspace]:
    """Decisions (pairs, candidates, slots), and each candidate's support vectors summed over the folds.

    The settings are cost, gamma, epsilon, degree and coef0. With no folds, the workspace holds the fit to all rows.
    """
    rows, candidates = len(sample.y), len(batch.settings)
    room = make_workspace(rows, int(np.diff(batch.starts).max()), sample.classes)
    decisions, supports = np.empty((len(room.intercepts), candidates, len(layout.test_rows))), np.zeros(candidates)
    sharing = np.inf if folds is None else 0 if folds.forward else folds.blocks
    whole = sharing >= LEAST_WARM_FOLDS * np.where(batch.settings[:, 3], 1, 2)
    flags = np.empty((len(layout.test_starts) - 1) * len(layout.labels), bool)
    _cross_decide(sample.x, sample.classes, layout, whole, batch, room, make_basis(rows), flags, decisions, supports)
    check()
    return decisions, supports, room


@subroutine
def _best_partner(w: Workspace, blocks: int, i: int) -> int:
    """libsvm's choice of the coefficient to lower as `i` rises, by the curvature too (Fan, Chen and Lin 2005)."""
    row, top, best = w.cache[w.slot_of[i]], w.gradient[i] + w.up[i], tagged(spread(-1.0), w.blocks[0])
    for block in few(blocks):
        at = w.blocks[block]
        slope = maximum(top - (load(w.gradient, at) + load(w.down, at)), 0.0)
        curvature = maximum(fma(-2.0, load(row, at), load(w.diagonal, at) + w.diagonal[i]), LEAST_CURVATURE)
        best = maximum(tagged(slope * slope / curvature, at), best)
    return int(tag(largest(best)))


@subroutine
def _smo(w: Workspace, m: Machine, blocks: int, steps: int, hasty: bool) -> bool:
    """At most so many steps. Returns whether it converged.

    A `hasty` step takes the worst pair as it is (Keerthi et al. 2001). It costs half as much, and gains less.
    """
    step, row_i, row_j = 0.0, w.low, w.low
    while True:
        i, j = worst_pair(w, blocks, step, row_i, row_j)
        top = w.gradient[i] + w.up[i]
        converged = not top - (w.gradient[j] + w.down[j]) >= TOLERANCE
        if converged or not steps or (not steps % LANES and stopped()):
            return converged
        if w.slot_of[i] < 0:
            compute_row(w, m, i)
        row_i, own, steps = w.cache[w.slot_of[i]], w.diagonal[i], steps - 1
        if not hasty:
            j = _best_partner(w, blocks, i)
        if w.slot_of[j] < 0:
            w.pinned[i] = 1
            compute_row(w, m, j)
            w.pinned[i] = 0
        row_j, raised, lowered = w.cache[w.slot_of[j]], w.coefficients[i], w.coefficients[j]
        ceiling, floor = step_limit(w, i, 1.0), step_limit(w, j, -1.0)
        step = (top - (w.gradient[j] + w.down[j])) / max(own + w.diagonal[j] - 2 * row_i[j], LEAST_CURVATURE)
        step = min(OVERSHOOT * step if hasty else step, min(ceiling - raised, lowered - floor))
        place(w, i, moved(raised, step, ceiling), m.epsilon)
        place(w, j, moved(lowered, -step, floor), m.epsilon)


@subroutine
def _free(w: Workspace, at: int) -> Vector:
    """1 for each free coefficient other than zero, and else 0."""
    value, gap = load(w.coefficients, at), load(w.up, at) - load(w.down, at)
    return if_at_most(gap * gap, 0.0, if_at_most(value * value, 0.0, 0.0, 1.0), 0.0)


@subroutine
def _optimise(w: Workspace, m: Machine, b: Basis, blocks: int, size: int) -> int:
    """Start by pivoting if a basis of `size` is at hand. Returns the last basis's size, or -1 if the steps ran out.

    Else SMO has one stint, which finishes an easy problem. A pivot costs about a step for each 8 free coefficients,
    so further stints follow until they have cost as much as building the basis will. The RBF's first stint is hasty,
    unless more steps would mean computing rows of the kernel matrix again.
    """
    spent, stint, may_pivot = 0, blocks * LANES * 3 // 2, True
    while spent < STEPS_A_ROW * blocks * LANES and not stopped():
        if not size:
            if _smo(w, m, blocks, stint, not spent and not m.degree and m.capacity >= m.rows):
                return 0
            spent += stint
        free = 0.0
        for block in few(0 if size or not may_pivot else blocks):
            free += total(_free(w, w.blocks[block]))
        if size or (may_pivot and free * free <= LANES * spent and free < MOST_BASIS):
            size = pivot(w, m, b, blocks, size)
            if size >= 0:
                return size
            size, may_pivot = 0, False
    return -1


@subroutine
def _in_class(labels: Vector, label: int, value: Vector, otherwise: Vector) -> Vector:
    gap = labels - float(label)
    return if_at_most(gap * gap, 0.0, value, otherwise)


@subroutine
def _pose(w: Workspace, m: Machine, rows: ClassLayout, first: int, second: int, fold: int, warm: bool) -> int:
    """Set up the problem of class `first` against `second`; fold 0 is all rows. Returns its number of vectors."""
    blocks, block_of, own = 0, rows.block_of[max(fold - 1, 0) // rows.blocks], float((fold - 1) % rows.blocks)
    for at in range(0, m.rows, LANES):
        lowest, highest = rows.labels[at], rows.labels[at + LANES - 1]
        if not (lowest <= first <= highest or lowest <= second <= highest):
            continue
        w.blocks[blocks] = at
        blocks += 1
        later, labels = own - load(block_of, at), load(rows.labels, at)
        trains = if_at_most(1.0, later if rows.forward else later * later, 1.0, 0.0) if fold else spread(1.0)
        cost = m.cost * load(rows.weights, at) * trains
        high, low = _in_class(labels, first, cost, 0.0), _in_class(labels, second if m.classes else 0, 0.0 - cost, 0.0)
        value, gradient = spread(0.0), _in_class(labels, first, 1.0, -1.0) if m.classes else load(rows.y, at)
        if warm:
            value = _in_class(labels, second, load(w.whole[first], at), 0.0)
            value = _in_class(labels, first, load(w.whole[second - 1], at), value)
            gradient = load(w.whole_gradient, at)
        up, down = ways(value, low, high, m.epsilon)
        store(w.high, at, high)
        store(w.low, at, low)
        store(w.gradient, at, gradient)
        store(w.coefficients, at, value)
        store(w.up, at, up)
        store(w.down, at, down)
    return blocks


@subroutine
def _intercept(w: Workspace, blocks: int) -> float:
    """As libsvm: the mean over the free coefficients or, with none, the middle of the range that is optimal."""
    gains = losses = spread(-BLOCKED)
    sums = free = highs = lows = spread(0.0)
    for block in few(blocks):
        at = w.blocks[block]
        gain, is_free = load(w.gradient, at) + load(w.up, at), _free(w, at)
        gains, losses = maximum(gain, gains), maximum(0.0 - load(w.gradient, at) - load(w.down, at), losses)
        sums, free = fma(is_free, gain, sums), free + is_free
        highs, lows = highs + load(w.high, at), lows + load(w.low, at)
    if not (total(highs) and total(lows)):
        return CERTAIN if total(highs) else -CERTAIN
    return float(total(sums) / total(free) if total(free) else (largest(gains) - largest(losses)) / 2)


@subroutine
def _decide(
    w: Workspace, m: Machine, rows: ClassLayout, fold: int, blocks: int, intercept: float, decisions: Floats
) -> bool:
    """Decide the fold's held-out rows. Returns whether one of them is a tie, to within the tolerance."""
    tie = False
    for slot in range(rows.test_starts[fold], rows.test_starts[fold + 1]):
        if w.slot_of[rows.test_rows[slot]] < 0:
            if stopped():
                break
            compute_row(w, m, rows.test_rows[slot])
        row, sums = w.cache[w.slot_of[rows.test_rows[slot]]], spread(0.0)
        for block in few(blocks):
            sums = fma(load(row, w.blocks[block]), load(w.coefficients, w.blocks[block]), sums)
        decisions[slot] = total(sums) + intercept
        tie |= abs(decisions[slot]) < TOLERANCE
    return tie and m.classes > 0


@subroutine
def _fit_pair(
    w: Workspace, m: Machine, b: Basis, rows: ClassLayout, first: int, second: int, whole: bool, folds: int,
    supports: Bools, decisions: Floats,
) -> float:  # fmt: skip
    """With `whole`, fit all rows first, start each fold from that fit, and return its intercept.

    The start knows the held-out rows. It could show in a fit that has not converged, and it could break a tie, so
    such folds are fitted again from zero.
    """
    kept, whole_intercept = -1, 0.0
    for fold in range(0 if whole else 1, folds):
        if stopped():
            break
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
    x: Floats, classes: int, layout: ClassLayout, whole: Bools, batch: Batch, room: Workspace, basis: Basis,
    flags: Bools, decisions: Floats, supports: Floats,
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
                w.intercepts[pair] = _fit_pair(w, m, b, rows, first, second, whole[candidate], folds, flags, out)
                pair += 1
        used = 0
        for i in range(count + LANES, len(flags)):
            used += flags[i]
        supports[candidate] = used
