"""Newton's method on Cox's penalised partial likelihood, for a batch of candidates on all folds.

Rows are taken latest first, so that the rows at risk at a time are those seen so far. Tied events follow Efron (1977)
or Breslow (1974), with row weights as in Therneau and Grambsch (2000, section 7.3).
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, Sample
from leanfit.native.cholesky import cholesky, solve
from leanfit.native.compiling import kernel
from leanfit.native.memory import workspace
from leanfit.native.polling import stopped
from leanfit.native.products import UPPER, axpy, dot, exponentiate, multiply

MOST_STEPS = 100
MOST_HALVINGS = 30
CONVERGED = 1e-8
"""A step that promises less than this is the last. Convergence is quadratic, so it leaves about the square."""
SPAN = 100.0
"""A score further than this below the highest is raised, so that no set of rows at risk weighs nothing."""
FEWEST_EVENTS = 0.5
"""Stands for the events by the horizon where the training rows have none."""


class Work(NamedTuple):
    """One fold's training rows, latest first, and room to fit them."""

    x: Floats
    """(rows + events, inputs): the rows, and then for each event the mean of the rows at risk."""
    scaled: Floats
    """The same, each times its weight in the Hessian."""
    y: Floats
    weights: Floats
    hazards: Floats
    """Each row's weight times the exponential of its score, less the highest score."""
    jumps: Floats
    """At the last row of each time, the rise in the baseline hazard."""
    relief: Floats
    """What an event is spared of the rise at its own time, as it leaves part of the way through the ties."""
    hessian: Floats
    vectors: Floats
    """The coefficients, the gradient, the step, and the sums of inputs over the rows at risk and over tied events."""


def cross_fit(sample: Sample, folds: Folds, batch: Batch) -> tuple[CrossPredictions, Floats]:
    """The held-out risks; and of the last fit, the coefficients and then the intercept."""
    rows, width = len(sample.y), int(np.diff(batch.starts).max())
    x, scaled = (workspace(rows + int(np.count_nonzero(sample.y > 0)), width) for _ in range(2))
    y, weights, hazards, jumps, relief = np.empty((5, rows))
    work = Work(x, scaled, y, weights, hazards, jumps, relief, workspace(width, width), workspace(5, width))
    risks, complexity = np.full((len(batch.settings), len(folds.test_rows), 1), np.nan), np.zeros(len(batch.settings))
    intercept = _cross_fit(sample, np.argsort(-np.abs(sample.y), kind="stable"), folds, batch, work, risks, complexity)
    return CrossPredictions(risks, complexity), np.append(work.vectors[0, :width], intercept)


@kernel
def _cross_fit(
    sample: Sample, order: Ints, folds: Folds, batch: Batch, work: Work, risks: Floats, complexity: Floats
) -> float:
    """Each fold starts from the one before."""
    total, intercept = len(folds.test_starts) - 1, 0.0
    for candidate in range(len(batch.settings)):
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        size, alpha, efron = len(inputs), batch.settings[candidate, 0], batch.settings[candidate, 1] == 0
        coefficients = work.vectors[0, :size]
        coefficients[:] = 0.0
        for fold in range(total):
            block_of, block, rows = folds.block_of[fold // folds.blocks], fold % folds.blocks, np.int64(0)
            for row in order:
                if block_of[row] < block if folds.forward else block_of[row] != block:
                    work.y[rows], work.weights[rows] = sample.y[row], sample.weights[row]
                    for place in range(size):
                        work.x[rows, place] = sample.x[inputs[place], row]
                    rows += 1
            intercept = _fit(work, int(rows), size, alpha, efron)
            if stopped():
                return intercept
            for slot in range(folds.test_starts[fold], folds.test_starts[fold + 1]):
                risk = intercept
                for place in range(size):
                    risk += coefficients[place] * sample.x[inputs[place], folds.test_rows[slot]]
                risks[candidate, slot, 0] = risk
            complexity[candidate] += dot(coefficients, coefficients) / total
    return intercept


@kernel
def _fit(work: Work, rows: int, size: int, alpha: float, efron: bool) -> float:
    """Moves the coefficients to the optimum, and gives the intercept."""
    coefficients, gradient, step = work.vectors[0, :size], work.vectors[1, :size], work.vectors[2, :size]
    loss = _loss(work, rows, size, alpha, efron)
    for _ in range(MOST_STEPS if size else 0):
        if stopped() or not _factorise(work, rows, size, alpha):
            break
        for place in range(size):
            step[place] = gradient[place]
        solve(work.hessian, size, step)
        axpy(coefficients, 1.0, step)
        if dot(step, gradient) < CONVERGED:
            break
        before, loss, length = loss, _loss(work, rows, size, alpha, efron), 1.0
        for _halving in range(MOST_HALVINGS):
            if loss <= before:
                break
            length /= 2
            axpy(coefficients, -length, step)
            loss = _loss(work, rows, size, alpha, efron)
        if length < 1.0 and not before - loss > CONVERGED:
            break
    return _log_hazard_by_horizon(work, rows, size)


@kernel
def _set_hazards(work: Work, rows: int, size: int) -> tuple[float, float]:
    """Gives the highest score, and the events' weighted sum of scores less that."""
    scores, highest, of_events = work.hazards[:rows], -math.inf, 0.0
    for row in range(rows):
        scores[row] = dot(work.vectors[0, :size], work.x[row])
        highest = max(highest, scores[row])
    for row in range(rows):
        of_events += work.weights[row] * (scores[row] - highest) * (work.y[row] > 0)
        scores[row] = max(scores[row] - highest, -SPAN)
    exponentiate(scores, 1.0)
    for row in range(rows):
        scores[row] *= work.weights[row]
    return highest, of_events


@kernel
def _loss(work: Work, rows: int, size: int, alpha: float, efron: bool) -> float:
    """Minus the penalised log partial likelihood. It leaves what `_factorise` needs."""
    coefficients, at_risk_sum, tied_sum = work.vectors[0, :size], work.vectors[3, :size], work.vectors[4, :size]
    loss: float = alpha / 2 * dot(coefficients, coefficients) - _set_hazards(work, rows, size)[1]
    at_risk_sum[:], tied_sum[:] = 0.0, 0.0
    at_risk, tied, tied_weight, ties, first, term = 0.0, 0.0, 0.0, 0, 0, rows
    for row in range(rows):
        at_risk += work.hazards[row]
        axpy(at_risk_sum, work.hazards[row], work.x[row])
        if work.y[row] > 0:
            tied, tied_weight, ties = tied + work.hazards[row], tied_weight + work.weights[row], ties + 1
            axpy(tied_sum, work.hazards[row], work.x[row])
        work.jumps[row], relief = 0.0, 0.0
        if row + 1 < rows and abs(work.y[row + 1]) == abs(work.y[row]):
            continue
        for gone in range(ties):
            share, weight = gone / ties if efron else 0.0, tied_weight / ties
            left = at_risk - share * tied
            loss += weight * math.log(left)
            inverse = 1 / left
            work.jumps[row] += weight * inverse
            relief += share * weight * inverse
            for place in range(size):
                mean = (at_risk_sum[place] - share * tied_sum[place]) * inverse
                work.x[term, place], work.scaled[term, place] = mean, -weight * mean
            term += 1
        for member in range(first, row + 1):
            work.relief[member] = relief * (work.y[member] > 0)
        if ties:
            tied_sum[:] = 0.0
        tied, tied_weight, ties, first = 0.0, 0.0, 0, row + 1
    return loss


@kernel
def _factorise(work: Work, rows: int, size: int, alpha: float) -> bool:
    """The gradient of the likelihood and the factor of its Hessian, at the point of the last `_loss`."""
    gradient, baseline, terms = work.vectors[1, :size], 0.0, rows
    for place in range(size):
        gradient[place] = -alpha * work.vectors[0, place]
    for row in range(rows - 1, -1, -1):
        baseline += work.jumps[row]
        expected = work.hazards[row] * (baseline - work.relief[row])
        terms += work.y[row] > 0
        axpy(gradient, work.weights[row] * (work.y[row] > 0) - expected, work.x[row])
        for place in range(size):
            work.scaled[row, place] = expected * work.x[row, place]
    multiply(work.hessian, 0.0, 1.0, work.scaled, work.x, range(size), range(size), range(terms), UPPER)
    for place in range(size):
        work.hessian[place, place] += alpha
    return cholesky(work.hessian, size, size)


@kernel
def _log_hazard_by_horizon(work: Work, rows: int, size: int) -> float:
    """Breslow's estimate at time 1, for a row whose inputs are all 0."""
    highest = _set_hazards(work, rows, size)[0]
    at_risk, events, total = 0.0, 0.0, 0.0
    for row in range(rows):
        at_risk += work.hazards[row]
        events += work.weights[row] * (0 < work.y[row] <= 1)
        if row + 1 == rows or abs(work.y[row + 1]) != abs(work.y[row]):
            total, events = total + events / at_risk, 0.0
    return math.log(total if total else FEWEST_EVENTS / at_risk) - highest
