"""Ridge regression in the rows' dimension, with a linear or RBF kernel and a free intercept.

With A = K + alpha / weights, the model is `K a + b`, where `A a + b = y` and `sum(a) = 0` (Suykens' LS-SVM). One
factorisation serves every fold. In time, a fold's factor is a corner of the whole one. Otherwise a block's held-out
residuals are `inv(M[block, block]) a[block]`, where M is inv(A) less the intercept's part (An, Liu and Venkatesh 2007).
"""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.algebra import (
    LOWER_RIGHT,
    PANEL,
    TILE_COLUMNS,
    UPPER,
    axpy,
    back_substitute,
    cholesky,
    divide_left,
    dot,
    exponentiate,
    multiply,
    squared_distances,
    workspace,
)
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample
from leanfit.models.least_squares import LEAST_ALPHA, Layout, targets_of

LINEAR = -1.0
"""In place of a gamma: the linear kernel."""


def fit(sample: Sample, alpha: float, gamma: float) -> tuple[Floats, Floats]:
    """`a` (rows, outputs) and `b` (outputs,)."""
    rows, targets = len(sample.y), targets_of(sample)
    factor, solved, intercept = *_spaces(rows, len(targets)), np.empty(len(targets))
    kernel_matrix(factor, np.ascontiguousarray(sample.x), len(sample.x), rows, gamma)
    if not _factorise(factor, factor, solved, np.arange(rows), sample.weights, targets, alpha):
        raise np.linalg.LinAlgError("alpha is too small for these rows")
    for output in range(len(targets)):
        intercept[output] = _take_intercept(solved, output, rows, solved[1 + output])
        back_substitute(factor, rows, solved[1 + output])
    return solved[1:, :rows].T.copy(), intercept


def cross_predict(
    task: CrossValidation, layout: Layout, batch: Batch, chosen: Ints, gammas: Floats, out: CrossPredictions
) -> None:
    """Fill in the scores of the `chosen` candidates, and the squared norm of their fits to all the rows.

    A candidate's first setting is alpha. Neighbours that differ in nothing else share their kernel matrix.
    """
    sample, folds = task.sample, task.folds
    rows, outputs, order = len(sample.y), len(layout.targets), layout.order[0]
    factor, solved = _spaces(rows, outputs)
    points = workspace(int((batch.starts[chosen + 1] - batch.starts[chosen]).max()), rows)
    spaces = points, workspace(rows, rows), factor, solved, workspace(1 if folds.forward else rows, rows)
    places, sizes = np.argsort(order)[folds.test_rows], folds.test_starts[1:] - folds.test_starts[:-1]
    # Of inv(A), a column is needed from the first row that is ever held out with it.
    single = len(layout.order) == 1 and not folds.forward
    reach = np.repeat(layout.bounds[:, 0], sizes) if single else np.zeros(rows, np.int64)
    block = workspace(int(sizes.max()) + 1, int(sizes.max()) + outputs)
    given = sample.x, sample.weights, layout, folds, places, reach, batch, chosen, gammas
    _cross_predict(*given, spaces, block, out.predictions, out.complexity)


def _spaces(rows: int, outputs: int) -> tuple[Floats, Floats]:
    """Room for the factor, bordered by a constant and the targets, and for that border's transpose."""
    return workspace(rows + 1 + outputs, rows + 1 + outputs), workspace(1 + outputs, rows)


@kernel
def _cross_predict(
    x: Floats,
    weights: Floats,
    layout: Layout,
    folds: Folds,
    places: Ints,
    reach: Ints,
    batch: Batch,
    chosen: Ints,
    gammas: Floats,
    spaces: tuple[Floats, Floats, Floats, Floats, Floats],
    block: Floats,
    scores: Floats,
    complexity: Floats,
) -> None:
    points, matrix, factor, solved, inverse = spaces
    order, rows, targets = layout.order[0], len(weights), layout.targets
    last_inputs, last_gamma = batch.inputs, np.nan
    for candidate in chosen:
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        same = gammas[candidate] == last_gamma and len(inputs) == len(last_inputs)
        for i in range(len(inputs)):
            same = same and inputs[i] == last_inputs[i]
        if not same:
            last_inputs, last_gamma = inputs, gammas[candidate]
            for i in range(len(inputs)):
                for place in range(rows):
                    points[i, place] = x[np.uint64(inputs[i]), np.uint64(order[place])]
            kernel_matrix(matrix, points, len(inputs), rows, last_gamma)
        alpha = max(batch.settings[candidate, 0], LEAST_ALPHA)
        if not _factorise(factor, matrix, solved, order, weights, targets, alpha):
            continue
        if folds.forward:
            _predict_forward(factor, solved, layout.bounds, folds.test_starts, places, inverse, scores[candidate])
        for output in range(len(targets)):
            fitted = solved[1 + output, :rows]
            _take_intercept(solved, output, rows, fitted)
            complexity[candidate] += dot(fitted, fitted)
        constant = dot(solved[0, :rows], solved[0])
        for row in range(len(solved)):
            back_substitute(factor, rows, solved[row])
        for output in range(len(targets)):
            for place in range(rows):  # a K a = a A a - alpha * sum(a ** 2 / weights)
                complexity[candidate] -= alpha * solved[1 + output, place] ** 2 / weights[order[place]]
        if not folds.forward:
            _invert(factor, rows, reach, inverse)
            _predict_blocks(factor, solved, constant, targets, folds, places, block, scores[candidate])


@kernel
def kernel_matrix(matrix: Floats, points: Floats, inputs: int, rows: int, gamma: float) -> None:
    """The upper triangle of K, for `points[:inputs, :rows]`."""
    if gamma == LINEAR:
        multiply(matrix, 0.0, 1.0, points, points, range(rows), range(rows), range(inputs), UPPER)
    else:
        squared_distances(matrix, points, points, range(rows), range(rows), range(inputs), UPPER)
        for row in range(rows):
            exponentiate(matrix[row, row & -PANEL : rows], -gamma)


@kernel
def _factorise(
    factor: Floats, matrix: Floats, solved: Floats, order: Ints, weights: Floats, targets: Floats, alpha: float
) -> bool:
    """A = U.T U in `factor`, and inv(U.T) times a constant and each target in the rows of `solved`."""
    rows = len(order)
    for row in range(rows):
        # The intercept absorbs a constant added to K, and centred inputs leave K singular without it.
        for column in range(np.uint64(row & -PANEL), np.uint64(rows)):
            factor[row, column] = matrix[row, column] + 1.0
        factor[row, row] += max(alpha, LEAST_ALPHA) / weights[order[row]]
        factor[row, rows] = 1.0
        for output in range(len(targets)):
            factor[row, rows + 1 + output] = targets[output, order[row]]
    if not cholesky(factor, rows, rows + len(solved)):
        return False
    for border in range(len(solved)):
        for row in range(rows):
            solved[border, row] = factor[row, rows + border]
    return True


@kernel
def _take_intercept(solved: Floats, output: int, rows: int, out: Floats) -> float:
    """The intercept of the fit to the first `rows`. `out` holds that output's row of `solved`, and becomes U a."""
    constant = solved[0, :rows]
    intercept: float = dot(constant, solved[1 + output]) / dot(constant, constant)
    axpy(out[:rows], -intercept, constant)
    return intercept


@subroutine
def _predict_forward(
    factor: Floats, solved: Floats, bounds: Ints, starts: Ints, places: Ints, scratch: Floats, scores: Floats
) -> None:
    for output in range(scores.shape[1]):
        for fold in range(len(bounds)):
            start, stop, line = bounds[fold, 0], bounds[fold, 1], scratch[0]
            for place in range(stop):
                line[place] = solved[1 + output, place] if place < start else 0.0
            intercept = _take_intercept(solved, output, start, line)
            for row in range(start):
                axpy(line[start:stop], line[row], factor[row, start:stop])
            for slot in range(starts[fold], starts[fold + 1]):
                scores[slot, output] = line[places[slot]] + intercept


@subroutine
def _invert(factor: Floats, rows: int, reach: Ints, inverse: Floats) -> None:
    """Overwrite U with the upper triangle of inv(A), each column from the row that `reach` gives."""
    for row in range(rows):
        for column in range(min((row & -PANEL) + PANEL, rows)):
            inverse[row, column] = 0.0
        inverse[row, row] = 1.0
    divide_left(factor, rows, inverse, rows, LOWER_RIGHT)
    for first in range(0, rows, TILE_COLUMNS):
        last = min(first + TILE_COLUMNS, rows)
        needed = range(reach[first], last)
        multiply(factor, 0.0, 1.0, inverse, inverse, needed, range(first, last), range(rows), LOWER_RIGHT)


@subroutine
def _predict_blocks(
    inverse: Floats,
    solved: Floats,
    constant: float,
    targets: Floats,
    folds: Folds,
    places: Ints,
    block: Floats,
    scores: Floats,
) -> None:
    """`solved` holds inv(A) times ones, whose sum is `constant`, and then each output's `a`."""
    residuals = block[-1]
    for fold in range(len(folds.test_starts) - 1):
        first = folds.test_starts[fold]
        size = folds.test_starts[fold + 1] - first
        for i in range(size):
            own = np.uint64(places[first + i])
            share = solved[0, own] / constant
            for j in range(np.uint64(i), np.uint64(size)):
                other = np.uint64(places[np.uint64(first) + j])
                block[i, j] = inverse[min(own, other), max(own, other)] - share * solved[0, other]
            for output in range(len(targets)):
                block[i, size + output] = solved[1 + output, own]
        if not cholesky(block, size, size + len(targets)):
            continue
        for output in range(len(targets)):
            for i in range(size):
                residuals[i] = block[i, size + output]
            back_substitute(block, size, residuals)
            for i in range(size):
                scores[first + i, output] = targets[output, folds.test_rows[first + i]] - residuals[i]
