"""L2 logistic regression, binary and multinomial, by Newton steps that conjugate gradients solve.

Each class's own block of the Hessian is the preconditioner, so with two classes a step is exact. Two classes have one
score, against zero; more have one each. A held-out row takes part with no weight, which gives its prediction too.
"""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.compiled import kernel
from leanfit.data.folds import Folds
from leanfit.models.algebra import UPPER, axpy, cholesky, dot, exponentiate, multiply, solve
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample
from leanfit.models.least_squares import blank_scores
from leanfit.models.linear import Linear
from leanfit.models.settings import Setting
from leanfit.models.vectors import inlined

INTERCEPT_PENALTY = 1e-4
"""Enough to keep an absent class's intercept finite, and too little to move another's."""
TOLERANCE = 1e-3
"""The fit ends with a step that moves no logit by more than this; the error left is far smaller."""
SAFE_CHANGE = 0.75
"""A Newton step that moves no logit further always lowers the loss (Bach 2010, self-concordant analysis)."""
MOST_STEPS = 100
CHEAP_SIZE, CHUNK = 32, 256
"""With more unknowns, the preconditioner is renewed only every third step. It is summed in chunks of rows."""


class _Fit(NamedTuple):
    """A fit's state. Unknowns are (scores, 1 + inputs), and values by row are (scores, rows); both are flattened."""

    z: Floats
    """(1 + inputs, rows): a constant, then the inputs."""
    penalty: Floats
    unknowns: Floats
    """The coefficients, then room for five more vectors."""
    by_row: Floats
    """The logits, the probabilities, and room for three more."""
    across: Floats
    """(rows,): room for a sum over the classes."""
    factors: Floats
    chunks: Floats


def _start(x: Floats, classes: int, c: float) -> _Fit:
    scores, size, rows = 1 if classes == 2 else classes, len(x) + 1, x.shape[1]
    z, penalty = np.empty((size, rows)), np.full(size, 1 / c)
    z[0], z[1:], penalty[0] = 1.0, x, INTERCEPT_PENALTY / max(c, 1.0)
    spaces = (6, scores * size), (5, scores * rows), rows, (scores, size, size), (2, min(CHUNK, rows), size)
    return _Fit(z, penalty, *map(np.zeros, spaces))


class Logistic(Linear):
    name = "logistic"
    settings = (Setting("C", 1.0, limits=(1e-8, 1e8), tuned=(1e-4, 1e4), log=True),)
    tasks = ("classification",)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        # The penalty keeps the coefficients in the span of the rows, so a wide table is fitted in a basis of that.
        basis, x = np.linalg.qr(sample.x) if len(sample.x) > len(sample.y) else (None, sample.x)
        fit = _start(x, sample.classes, settings[0])
        _minimise(fit, sample.y, sample.weights)
        found = fit.unknowns[0].reshape(-1, len(fit.z)).T
        found = found * [-0.5, 0.5] if sample.classes == 2 else found.copy()
        return {"coefficients": found[1:] if basis is None else basis @ found[1:], "intercept": found[0]}

    def cross_predict(self, task: CrossValidation, batch: Batch) -> CrossPredictions:
        sample, out = task.sample, blank_scores(task, batch)
        weights = np.empty(len(sample.y))
        for at, settings in enumerate(batch.settings):
            x = sample.x[batch.inputs[batch.starts[at] : batch.starts[at + 1]]]
            if len(x) > len(weights):
                x = np.asarray(np.linalg.qr(x, "r"))
            fit = _start(x, sample.classes, settings[0])
            out.complexity[at] = _cross_predict(fit, sample, task.folds, weights, out.predictions[at])
        return out


@kernel
def _cross_predict(fit: _Fit, sample: Sample, folds: Folds, weights: Floats, predictions: Floats) -> float:
    """Each fold starts from the one before. The optimum is unique, so that changes only the time taken."""
    rows, total, squares = len(weights), len(folds.test_starts) - 1, 0.0
    for fold in range(total):
        for row in range(rows):
            own, block = folds.block_of[fold // folds.blocks, row], fold % folds.blocks
            weights[row] = sample.weights[row] if (own < block if folds.forward else own != block) else 0.0
        _minimise(fit, sample.y, weights)
        for slot in range(folds.test_starts[fold], folds.test_starts[fold + 1]):
            row = folds.test_rows[slot]
            if sample.classes == 2:
                predictions[slot, 0], predictions[slot, 1] = 1.0 - fit.by_row[1, row], fit.by_row[1, row]
            else:
                for label in range(sample.classes):
                    predictions[slot, label] = fit.by_row[1, label * rows + row]
        for unknown in range(fit.unknowns.shape[1]):
            squares += fit.unknowns[0, unknown] ** 2 if unknown % len(fit.z) else 0.0
    return squares / total / (2 if sample.classes == 2 else 1)


@kernel
def _minimise(fit: _Fit, y: Floats, weights: Floats) -> None:
    """From the coefficients and logits that `fit` holds, to the optimum and its probabilities."""
    coefficients, descent, step = fit.unknowns[0], fit.unknowns[1], fit.unknowns[2]
    logits, change, residuals = fit.by_row[0], fit.by_row[2], fit.by_row[3]
    _probabilities(fit, y, weights)
    for count in range(MOST_STEPS):
        _pull_back(fit, residuals, coefficients, descent)
        if len(coefficients) <= CHEAP_SIZE or count % 3 == 0:
            _precondition(fit, weights)
        _newton_step(fit, weights)
        largest = 0.0
        for cell in range(len(change)):
            largest = max(largest, abs(change[cell]))
        move = length = 1.0
        while True:
            axpy(coefficients, move, step)
            axpy(logits, move, change)
            _probabilities(fit, y, weights)
            slope = dot(residuals, change)
            for unknown in range(len(step)):
                slope += fit.penalty[unknown % len(fit.z)] * coefficients[unknown] * step[unknown]
            if not (slope > 0.0 and length * largest > SAFE_CHANGE):
                break
            move, length = -0.25 * length, 0.75 * length
        if not largest > TOLERANCE:
            return


@kernel
def _probabilities(fit: _Fit, y: Floats, weights: Floats) -> None:
    """The logits' probabilities, and the loss's derivative by each logit."""
    logits, chances, residuals = fit.by_row[0], fit.by_row[1], fit.by_row[3]
    rows, scores, across = len(y), len(fit.factors), fit.across
    for row in range(rows):
        across[row] = 0.0  # the highest logit: zero is the other class's or, with many classes, their mean
    for score in range(scores if scores > 1 else 0):
        own = logits[score * rows :]
        for row in range(rows):
            across[row] = max(across[row], own[row])
    for score in range(scores):
        own, out = logits[score * rows :], chances[score * rows :]
        for row in range(rows):
            out[row] = own[row] - across[row]
    exponentiate(chances, 1.0)
    for row in range(rows):
        across[row] = 1.0 if scores == 1 else 0.0
    for score in range(scores):
        axpy(across, 1.0, chances[score * rows :])
    for score in range(scores):
        own, out, label = chances[score * rows :], residuals[score * rows :], 1 if scores == 1 else score
        for row in range(rows):
            own[row] /= across[row]
            out[row] = weights[row] * (own[row] - (y[row] == label))


@kernel
def _pull_back(fit: _Fit, by_row: Floats, vector: Floats, out: Floats) -> None:
    """`out = -(z @ by_row + penalty * vector)`: minus the gradient, or minus the Hessian times `vector`."""
    size, rows = fit.z.shape
    for i in range(size):
        for score in range(len(fit.factors)):
            unknown = score * size + i
            out[unknown] = -dot(fit.z[i], by_row[score * rows :]) - fit.penalty[i] * vector[unknown]


@inlined
def _precondition(fit: _Fit, weights: Floats) -> None:
    (size, rows), plain, scaled = fit.z.shape, fit.chunks[0], fit.chunks[1]
    for first in range(0, rows, CHUNK):
        count = min(CHUNK, rows - first)
        for row in range(count):
            for i in range(size):
                plain[row, i] = fit.z[i, np.uint64(first + row)]
        for score in range(len(fit.factors)):
            for row in range(count):
                chance = fit.by_row[1, score * rows + first + row]
                curvature = weights[first + row] * chance * (1.0 - chance)
                for i in range(size):
                    scaled[row, i] = curvature * plain[row, i]
            keep = 1.0 if first else 0.0
            multiply(fit.factors[score], keep, 1.0, plain, scaled, range(size), range(size), range(count), UPPER)
    for score in range(len(fit.factors)):
        for i in range(size):  # the last term outweighs rounding, so the factor always exists
            fit.factors[score, i, i] += fit.penalty[i] + 1e-9 * fit.factors[score, i, i]
        cholesky(fit.factors[score], size, size)


@inlined
def _newton_step(fit: _Fit, weights: Floats) -> None:
    """Solve Hessian @ step = descent, and find the step's change to the logits. It spoils the descent."""
    rest, step, guess, direction, bent = (
        fit.unknowns[1],
        fit.unknowns[2],
        fit.unknowns[3],
        fit.unknowns[4],
        fit.unknowns[5],
    )
    change, moved, size, rows = fit.by_row[2], fit.by_row[4], len(fit.z), len(weights)
    for unknown in range(len(step)):
        step[unknown] = direction[unknown] = 0.0
    for cell in range(len(change)):
        change[cell] = 0.0
    first = previous = 0.0
    for count in range(2 * len(step)):
        _apply_preconditioner(fit.factors, rest, guess)
        error = dot(rest, guess)
        first = first if count else error
        if not error > 1e-3 * first:
            return
        for unknown in range(len(step)):
            direction[unknown] = guess[unknown] + (error / previous * direction[unknown] if count else 0.0)
        for cell in range(len(moved)):
            moved[cell] = 0.0
        for i in range(size):
            for score in range(len(fit.factors)):
                axpy(moved[score * rows : (score + 1) * rows], direction[score * size + i], fit.z[i])
        _curve(fit.by_row[1], weights, moved, fit.across, fit.by_row[3])
        _pull_back(fit, fit.by_row[3], direction, bent)
        length, previous = -error / dot(direction, bent), error
        axpy(step, length, direction)
        axpy(change, length, moved)
        axpy(rest, length, bent)


@inlined
def _apply_preconditioner(factors: Floats, vector: Floats, out: Floats) -> None:
    scores, size = len(factors), factors.shape[1]
    for unknown in range(len(out)):
        out[unknown] = vector[unknown]
    for score in range(scores):
        solve(factors[score], size, out[score * size :])
    # Moving every class alike changes no probability, and at the optimum the classes sum to zero.
    for i in range(size if scores > 1 else 0):
        mean = 0.0
        for score in range(scores):
            mean += out[score * size + i] / scores
        for score in range(scores):
            out[score * size + i] -= mean


@inlined
def _curve(chances: Floats, weights: Floats, moved: Floats, mean: Floats, out: Floats) -> None:
    """How the loss's derivatives by the logits change, when the logits move by `moved`."""
    rows = len(weights)
    for row in range(rows):
        mean[row] = 0.0
    for score in range(len(moved) // rows):
        chance, move = chances[score * rows :], moved[score * rows :]
        for row in range(rows):
            mean[row] += chance[row] * move[row]
    for score in range(len(moved) // rows):
        chance, move, own = chances[score * rows :], moved[score * rows :], out[score * rows :]
        for row in range(rows):
            own[row] = weights[row] * chance[row] * (move[row] - mean[row])


FAMILY = Logistic()
