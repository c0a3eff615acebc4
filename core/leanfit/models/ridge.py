"""Ridge regression with a free intercept; for classes, on their indicators.

The kernels work on rows scaled by the root of their weight: a constant, the candidate's inputs, then the targets.
One Cholesky factorisation of their moments centres the inputs and solves for every target.
"""

import math

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.compiled import kernel
from leanfit.data.folds import Folds
from leanfit.models import dual
from leanfit.models.algebra import FULL, UPPER, axpy, back_substitute, cholesky, divide_left, dot, multiply, workspace
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample
from leanfit.models.least_squares import ALPHA, LEAST_ALPHA, Layout, as_predictions, blank_scores, layout_of, targets_of
from leanfit.models.linear import Linear


class Ridge(Linear):
    """Where one factorisation serves every fold, the complexity is that of the fit to all the rows."""

    name = "ridge"
    settings = (ALPHA,)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        targets, shares, roots = targets_of(sample), sample.weights / sample.weights.sum(), np.sqrt(sample.weights)
        centre, level = sample.x @ shares, targets @ shares
        x, y = sample.x - centre[:, None], ((targets - level[:, None]) * roots).T
        x *= roots
        wide = len(x) > len(roots)
        gram = x.T @ x if wide else x @ x.T
        gram.flat[:: len(gram) + 1] += max(settings[0], LEAST_ALPHA)
        coefficients = x @ np.linalg.solve(gram, y) if wide else np.linalg.solve(gram, x @ y)
        return {"coefficients": np.ascontiguousarray(coefficients), "intercept": level - centre @ coefficients}

    def prepare(self, sample: Sample, folds: Folds) -> Layout:
        return layout_of(sample, folds)

    def cross_predict(self, task: CrossValidation, batch: Batch) -> CrossPredictions:
        sample, folds, scores = task.sample, task.folds, blank_scores(task, batch)
        rows, sizes = len(sample.y), batch.starts[1:] - batch.starts[:-1]
        one_out = folds.blocks == rows and not folds.forward
        # Solve in the inputs' dimension or the rows', whichever takes fewer operations.
        wide = sizes**2 * (sizes * ((1 if one_out else folds.blocks) / 3) + 2 * rows) > rows**2 * (sizes + rows)
        if wide.any():
            dual.cross_predict(task, batch, np.flatnonzero(wide), np.full(len(sizes), dual.LINEAR), scores)
        if len(narrow := np.flatnonzero(~wide)):
            width = int(sizes[narrow].max()) + 1 + max(sample.classes, 1)
            score, table = (_one_out, workspace(width + 1, rows)) if one_out else (_by_fold, workspace(rows + 1, width))
            given = sample.x, sample.weights, task.prepared, folds, batch, narrow
            score(*given, table, workspace(width, width), np.empty(rows), scores.predictions, scores.complexity)
        return as_predictions(scores)


@kernel
def _by_fold(
    x: Floats,
    weights: Floats,
    layout: Layout,
    folds: Folds,
    batch: Batch,
    chosen: Ints,
    table: Floats,
    moments: Floats,
    roots: Floats,
    scores: Floats,
    complexity: Floats,
) -> None:
    """A fold's moments are the total less its own block or, in time, the blocks so far."""
    rows, outputs, total = len(weights), len(layout.targets), np.empty(moments.shape)
    coefficients, places = table[rows], np.empty(rows, np.int64)
    for repetition in range(len(layout.order)):
        order = layout.order[repetition]
        for place in range(rows):
            places[order[place]], roots[place] = place, math.sqrt(weights[order[place]])
        for candidate in chosen:
            inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
            size = len(inputs) + 1
            _fill_table(table, x, inputs, layout.targets, order, roots)
            unknowns, columns, done = range(size), range(size + outputs), 0 if folds.forward else rows
            multiply(total, 0.0, 1.0, table, table, unknowns, columns, range(done), UPPER)
            for i in range(1, size):
                total[i, i] += max(batch.settings[candidate, 0], LEAST_ALPHA)
            for fold in range(repetition * folds.blocks, (repetition + 1) * folds.blocks):
                start, stop = layout.bounds[fold, 0], layout.bounds[fold, 1]
                if folds.forward:
                    multiply(total, 1.0, 1.0, table, table, unknowns, columns, range(done, start), UPPER)
                    done = stop = start
                multiply(moments, 0.0, -1.0, table, table, unknowns, columns, range(start, stop), UPPER)
                for i in unknowns:
                    axpy(moments[i, i & -8 : size + outputs], 1.0, total[i, i & -8 :])
                if not cholesky(moments, size, size + outputs):
                    continue
                for output in range(outputs):
                    squares = _coefficients(moments, size, output, coefficients)
                    complexity[candidate] += squares / len(layout.bounds)
                    for slot in range(folds.test_starts[fold], folds.test_starts[fold + 1]):
                        place = places[folds.test_rows[slot]]
                        scores[candidate, slot, output] = dot(coefficients[:size], table[place]) / roots[place]


@kernel
def _fill_table(table: Floats, x: Floats, inputs: Ints, targets: Floats, order: Ints, roots: Floats) -> None:
    # Unsigned indexes spare the check for negative ones, which is most of the work here.
    for place in range(len(order)):
        row, root = np.uint64(order[place]), roots[place]
        table[place, 0] = root
        for i in range(len(inputs)):
            table[place, np.uint64(1 + i)] = root * x[np.uint64(inputs[i]), row]
        for output in range(len(targets)):
            table[place, np.uint64(1 + len(inputs) + output)] = root * targets[output, row]


@kernel
def _coefficients(factor: Floats, size: int, output: int, coefficients: Floats) -> float:
    """Fill in one output's intercept and coefficients, and return the sum of the coefficients' squares."""
    for i in range(size):
        coefficients[i] = factor[i, size + output]
    back_substitute(factor, size, coefficients)
    squares = 0.0
    for i in range(1, size):
        squares += coefficients[i] ** 2
    return squares


@kernel
def _one_out(
    x: Floats,
    weights: Floats,
    layout: Layout,
    folds: Folds,
    batch: Batch,
    chosen: Ints,
    table: Floats,
    moments: Floats,
    roots: Floats,
    scores: Floats,
    complexity: Floats,
) -> None:
    """A held-out residual is the row's residual over one less its leverage (Allen's PRESS)."""
    rows, outputs, targets = len(weights), len(layout.targets), layout.targets
    slack, coefficients = table[-1], moments[-1]
    for row in range(rows):
        roots[row] = math.sqrt(weights[row])
    for candidate in chosen:
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        size = len(inputs) + 1
        for j in range(size + outputs):
            values = targets[j - size] if j >= size else x[inputs[j - 1]] if j else roots
            for row in range(rows):
                table[j, row] = values[row] * (roots[row] if j else 1.0)
            for i in range(min(j + 1, size)):
                moments[i, j] = dot(table[i, :rows], table[j])
            moments[j, j] += max(batch.settings[candidate, 0], LEAST_ALPHA) if j else 0.0
        if not cholesky(moments, size, size + outputs):
            continue
        divide_left(moments, size, table, rows, FULL)
        for i in range(size):
            for row in range(rows):
                slack[row] = (slack[row] if i else 1.0) - table[i, row] ** 2
        for output in range(outputs):
            complexity[candidate] += _coefficients(moments, size, output, coefficients)
            residuals = table[size + output, :rows]
            for i in range(size):
                axpy(residuals, -moments[i, size + output], table[i])
            for slot in range(len(folds.test_rows)):
                row = folds.test_rows[slot]
                scores[candidate, slot, output] = targets[output, row] - residuals[row] / (slack[row] * roots[row])


FAMILY = Ridge()
