"""Ridge regression in the rows' dimension, with a linear or RBF kernel and a free intercept.

With A = K + alpha / weights, the model is `K a + b`, where `A a + b = y` and `sum(a) = 0` (Suykens' LS-SVM). One
factorisation serves every fold, in one of two ways. Stepwise, it pauses at each block: the rows before it are done, and
the fold factorises only what is left of those after it, which in time are none. Otherwise a block's held-out residuals
are `inv(M[block, block]) a[block]`, where M is inv(A) less the intercept's part (An, Liu and Venkatesh 2007).
"""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample
from leanfit.models.least_squares import LEAST_ALPHA, FoldLayout, targets_of
from leanfit.native.cholesky import PANEL, back_substitute, cholesky, cholesky_between, divide_left
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import workspace
from leanfit.native.polling import stopped
from leanfit.native.products import (
    LOWER_RIGHT,
    TILE_COLUMNS,
    UPPER,
    axpy,
    dot,
    exponentiate,
    multiply,
    squared_distances,
)

LINEAR = -1.0
"""In place of a gamma: the linear kernel."""
FEW_FOLDS, MANY_ROWS = 6, 160
"""The stepwise way is then faster. Its loops are shorter, but five folds take 0.30 times the rows cubed, not 0.39."""


def fit(sample: Sample, alpha: float, gamma: float) -> tuple[Floats, Floats]:
    """`a` (rows, outputs) and `b` (outputs,)."""
    rows, targets = len(sample.y), targets_of(sample)
    factor, solved, intercept = *_spaces(rows, len(targets)), np.empty(len(targets))
    kernel_matrix(factor, np.ascontiguousarray(sample.x), len(sample.x), rows, gamma)
    _set_up(factor, factor, np.arange(rows), sample.weights, targets, alpha)
    if not _finish(factor, 0, rows, solved):
        raise np.linalg.LinAlgError("alpha is too small for these rows")
    for output in range(len(targets)):
        intercept[output] = _take_intercept(solved, output, rows)
        back_substitute(factor, rows, solved[1 + output])
    return solved[1:, :rows].T.copy(), intercept


def cross_predict(
    cv: CrossValidation, layout: FoldLayout, batch: Batch, chosen: Ints, gammas: Floats, out: CrossPredictions
) -> None:
    """Fill in the scores of the `chosen` candidates and, if linear, the squared norm of their fits to all the rows.

    A candidate's first setting is alpha. Neighbours that differ in nothing else share their kernel matrix.
    """
    sample, folds = cv.sample, cv.folds
    rows, outputs, order = len(sample.y), len(layout.targets), layout.order[0]
    factor, solved = _spaces(rows, outputs)
    points = workspace(int((batch.starts[chosen + 1] - batch.starts[chosen]).max()), rows)
    spaces = points, workspace(rows, rows), factor, solved, workspace(rows + 1, rows + 1 + outputs)
    places, sizes = np.argsort(order)[folds.test_rows], folds.test_starts[1:] - folds.test_starts[:-1]
    # Of inv(A), a column is needed from the first row that is ever held out with it.
    single = len(layout.order) == 1 and not folds.forward
    first_needed = np.repeat(layout.bounds[:, 0], sizes) if single else np.zeros(rows, np.int64)
    block = workspace(int(sizes.max()) + 1, int(sizes.max()) + outputs)
    given = sample.x, sample.weights, layout, folds, places, first_needed, batch, chosen, gammas
    _cross_predict(*given, spaces, block, out.predictions, out.complexity)


def _spaces(rows: int, outputs: int) -> tuple[Floats, Floats]:
    """Room for the factor, bordered by a constant and the targets, and for that border's transpose."""
    return workspace(rows + 1 + outputs, rows + 1 + outputs), workspace(1 + outputs, rows)


@kernel
def _cross_predict(
    x: Floats,
    weights: Floats,
    layout: FoldLayout,
    folds: Folds,
    places: Ints,
    first_needed: Ints,
    batch: Batch,
    chosen: Ints,
    gammas: Floats,
    spaces: tuple[Floats, Floats, Floats, Floats, Floats],
    block: Floats,
    scores: Floats,
    complexity: Floats,
) -> None:
    points, matrix, factor, solved, spare = spaces
    order, rows, targets = layout.order[0], len(weights), layout.targets
    stepwise = folds.forward or (len(layout.order) == 1 and folds.blocks <= FEW_FOLDS and rows >= MANY_ROWS)
    last_inputs, last_gamma = batch.inputs, np.nan
    for candidate in chosen:
        if stopped():
            return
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
        _set_up(factor, matrix, order, weights, targets, alpha)
        done = _predict_stepwise(factor, layout, folds, places, spare, scores[candidate]) if stepwise else 0
        if (stepwise and last_gamma != LINEAR) or not _finish(factor, done, rows, solved):
            continue
        for output in range(len(targets)):
            fitted = solved[1 + output, :rows]
            _take_intercept(solved, output, rows)
            complexity[candidate] += dot(fitted, fitted)
        constant = dot(solved[0, :rows], solved[0])
        for row in range(len(solved)):
            back_substitute(factor, rows, solved[row])
        for output in range(len(targets)):
            for place in range(rows):  # a K a = a A a - alpha * sum(a ** 2 / weights)
                complexity[candidate] -= alpha * solved[1 + output, place] ** 2 / weights[order[place]]
        if not stepwise:
            _invert(factor, rows, first_needed, spare)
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
def _set_up(factor: Floats, matrix: Floats, order: Ints, weights: Floats, targets: Floats, alpha: float) -> None:
    """A in `factor`, bordered by a constant and the targets."""
    rows = len(order)
    for row in range(rows):
        # The intercept absorbs a constant added to K, and centred inputs leave K singular without it.
        for column in range(np.uint64(row & -PANEL), np.uint64(rows)):
            factor[row, column] = matrix[row, column] + 1.0
        factor[row, row] += max(alpha, LEAST_ALPHA) / weights[order[row]]
        factor[row, rows] = 1.0
        for output in range(len(targets)):
            factor[row, rows + 1 + output] = targets[output, order[row]]


@kernel
def _finish(factor: Floats, done: int, rows: int, solved: Floats) -> bool:
    """A = U.T U in `factor`, and inv(U.T) times a constant and each target in the rows of `solved`."""
    if not cholesky_between(factor, done, rows, rows + len(solved)):
        return False
    for border in range(len(solved)):
        for row in range(rows):
            solved[border, row] = factor[row, rows + border]
    return True


@kernel
def _take_intercept(solved: Floats, output: int, rows: int) -> float:
    """The intercept. That output's row of `solved` becomes U a."""
    constant = solved[0, :rows]
    intercept: float = dot(constant, solved[1 + output]) / dot(constant, constant)
    axpy(solved[1 + output, :rows], -intercept, constant)
    return intercept


@subroutine
def _predict_stepwise(
    factor: Floats, layout: FoldLayout, folds: Folds, places: Ints, own: Floats, scores: Floats
) -> int:
    """Returns how many rows of `factor` it has turned into U. The others hold their Schur complement."""
    targets, line, done = layout.targets, own[-1], np.int64(0)
    rows, borders = targets.shape[1], 1 + len(targets)
    for fold in range(len(layout.bounds)):
        start, stop, width = layout.bounds[fold, 0], layout.bounds[fold, 1], rows + borders
        if not cholesky_between(factor, done, start, width):
            break
        rest = range(start, rows)
        if done < start:
            multiply(factor, 1.0, -1.0, factor, factor, rest, range(start & -PANEL, width), range(done, start), UPPER)
        done, later = start, 0 if folds.forward else rows - stop
        for row in range(later):
            for column in range(np.uint64(row & -PANEL), np.uint64(later + borders)):
                own[row, column] = factor[stop + row, np.uint64(stop) + column]
        if not cholesky(own, later, later + borders):
            continue
        constant = _product(factor, start, rows, 0) + _product(own, later, later, 0)
        for target in range(1, borders):
            intercept = (_product(factor, start, rows, target) + _product(own, later, later, target)) / constant
            for row in range(later):
                line[row] = own[row, later + target] - intercept * own[row, later]
            back_substitute(own, later, line)
            for slot in range(folds.test_starts[fold], folds.test_starts[fold + 1]):
                held = factor[places[slot]]
                residual = held[rows + target] - intercept * held[rows] - dot(line[:later], held[stop:])
                scores[slot, target - 1] = targets[target - 1, folds.test_rows[slot]] - residual
    return int(done)


@subroutine
def _product(factor: Floats, rows: int, constant: int, offset: int) -> float:
    """Of the `constant` column with one further right."""
    product = 0.0
    for row in range(rows):
        product += factor[row, constant] * factor[row, constant + offset]
    return product


@subroutine
def _invert(factor: Floats, rows: int, first_needed: Ints, inverse: Floats) -> None:
    """Overwrite U with the upper triangle of inv(A), each column from the row that `first_needed` gives."""
    for row in range(rows):
        for column in range(min((row & -PANEL) + PANEL, rows)):
            inverse[row, column] = 0.0
        inverse[row, row] = 1.0
    divide_left(factor, rows, inverse, rows, LOWER_RIGHT)
    for first in range(0, rows, TILE_COLUMNS):
        last = min(first + TILE_COLUMNS, rows)
        needed = range(first_needed[first], last)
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
        if stopped():
            return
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
