"""Cross-validates ridge regression in the inputs' dimension.

The kernels work on rows scaled by the root of their weight: a constant, the candidate's inputs, then the targets.
One Cholesky factorisation of their moments centres the inputs and solves for every target. On a tall table each fold's
moments are formed once for all candidates; on a wide one, each candidate forms its own part.
"""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.models.least_squares import LEAST_ALPHA, FoldLayout
from leanfit.native.cholesky import PANEL, back_substitute, cholesky, divide_left
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.polling import stopped
from leanfit.native.products import FULL, UPPER, axpy, dot, multiply


@kernel
def predict_by_fold(
    sample: Sample,
    layout: FoldLayout,
    folds: Folds,
    batch: Batch,
    chosen: Ints,
    moments: Floats,
    roots: Floats,
    shared: Floats,
    table: Floats,
    total: Floats,
    scores: Floats,
    complexity: Floats,
) -> None:
    """Without `shared` moments, a fold's are the total less its own block or, in time, the blocks so far."""
    outputs, coefficients = len(layout.targets), moments[-1]
    for candidate in chosen:
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        size = len(inputs) + 1
        unknowns, columns = range(size), range(size + outputs)
        for fold in range(len(layout.bounds)):
            if stopped():
                return
            if len(shared):
                _pick_moments(moments, shared[fold], inputs, outputs)
            else:
                start, stop = layout.bounds[fold, 0], layout.bounds[fold, 1]
                if fold % folds.blocks == 0:
                    _fill_table(table, sample.x, inputs, layout.targets, layout.order[fold // folds.blocks], roots)
                    summed = range(start if folds.forward else len(roots))
                    multiply(total, 0.0, 1.0, table, table, unknowns, columns, summed, UPPER)
                elif folds.forward:
                    summed = range(layout.bounds[fold - 1, 0], start)
                    multiply(total, 1.0, 1.0, table, table, unknowns, columns, summed, UPPER)
                held_out = range(start, start if folds.forward else stop)
                multiply(moments, 0.0, -1.0, table, table, unknowns, columns, held_out, UPPER)
                for i in unknowns:
                    axpy(moments[i, i & -PANEL : size + outputs], 1.0, total[i, i & -PANEL :])
            for i in range(1, size):
                moments[i, i] += max(batch.settings[candidate, 0], LEAST_ALPHA)
            if not cholesky(moments, size, size + outputs):
                continue
            first, last = folds.test_starts[fold], folds.test_starts[fold + 1]
            own = scores[candidate, first:last]
            for output in range(outputs):
                complexity[candidate] += _coefficients(moments, size, output, coefficients) / len(layout.bounds)
                _predict(sample.x, inputs, folds.test_rows[first:last], coefficients, own, output)


# In the next three, unsigned indexes spare the check for negative ones, which would be most of the work.
@subroutine
def _pick_moments(moments: Floats, shared: Floats, inputs: Ints, outputs: int) -> None:
    size = len(inputs) + 1
    for i in range(size):
        own = np.uint64(inputs[i - 1] + 1 if i else 0)
        moments[i, i] = shared[own, own]
        for j in range(np.uint64(i), np.uint64(size - 1)):
            moments[i, np.uint64(j + 1)] = shared[own, np.uint64(inputs[j] + 1)]
        for output in range(outputs):
            moments[i, size + output] = shared[own, output - outputs]


@subroutine
def _fill_table(table: Floats, x: Floats, inputs: Ints, targets: Floats, order: Ints, roots: Floats) -> None:
    for place in range(len(order)):
        row = np.uint64(order[place])
        table[place, 0] = root = roots[row]
        for i in range(len(inputs)):
            table[place, np.uint64(1 + i)] = root * x[np.uint64(inputs[i]), row]
        for output in range(len(targets)):
            table[place, np.uint64(1 + len(inputs) + output)] = root * targets[output, row]


@subroutine
def _predict(x: Floats, inputs: Ints, rows: Ints, coefficients: Floats, out: Floats, output: int) -> None:
    for at in range(len(rows)):
        row, value = np.uint64(rows[at]), coefficients[0]
        for i in range(len(inputs)):
            value += coefficients[np.uint64(1 + i)] * x[np.uint64(inputs[i]), row]
        out[at, output] = value


@subroutine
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
def predict_one_out(
    sample: Sample,
    layout: FoldLayout,
    folds: Folds,
    batch: Batch,
    chosen: Ints,
    moments: Floats,
    roots: Floats,
    table: Floats,
    scores: Floats,
    complexity: Floats,
) -> None:
    """A held-out residual is the row's residual over one less its leverage (Allen's PRESS)."""
    x, rows, outputs, targets = sample.x, len(roots), len(layout.targets), layout.targets
    slack, coefficients = table[-1], moments[-1]
    for candidate in chosen:
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        size = len(inputs) + 1
        for j in range(size + outputs):
            if j >= PANEL and stopped():
                return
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
