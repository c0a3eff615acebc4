"""Kernel ridge regression with an RBF kernel and a free intercept; for classes, on their indicators."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.compiled import kernel
from leanfit.data.folds import Folds
from leanfit.models import dual
from leanfit.models.algebra import (
    FULL,
    UPPER,
    back_substitute,
    cholesky,
    exponentiate,
    multiply,
    squared_distances,
    workspace,
)
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample
from leanfit.models.least_squares import ALPHA, LEAST_ALPHA, Layout, as_predictions, blank_scores, layout_of, targets_of
from leanfit.models.linear import from_scores
from leanfit.models.settings import Setting

EXACT_ROWS = 2
"""Up to this many rows a centre, the exact fit is no dearer, and every row is a centre."""
MOST_CELLS = 2**16
"""Rows meet the centres in chunks of about this many pairs, which stay in the cache."""
JITTER = 1e-10
"""For each row, a penalty that keeps the centres' equations solvable when centres nearly coincide."""


class KernelRidge(Family):
    name = "kernel-ridge"
    settings = (
        replace(ALPHA, tuned=(1e-4, 1e2), grid=(0.001, 0.02, 0.15, 1)),
        Setting("gamma", None, tuned=(1e-4, 10.0), log=True, grid=(0.02, 0.1, 0.3, 1)),
        Setting("centres", 1000, limits=(1, 4000), integer=True),
    )
    keeps_rows = True

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        resolved = settings.copy()
        resolved[:, 1] = np.where(np.isnan(settings[:, 1]), 1 / np.maximum(sizes, 1), settings[:, 1])
        return resolved

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        alpha, gamma, count = settings
        centres = sample.x
        if len(sample.y) <= EXACT_ROWS * count:
            coefficients, intercept = dual.fit(sample, alpha, gamma)
        else:
            centres = centres.take(np.random.default_rng(seed).choice(len(sample.y), int(count), replace=False), 1)
            coefficients, intercept = _fit_centres(sample, centres, alpha, gamma)
        return {"centres": centres, "dual": coefficients, "intercept": intercept, "settings": np.array([alpha, gamma])}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        centres, gamma = arrays["centres"], arrays["settings"][1]
        # With these two further inputs, one product gives -gamma times every squared distance.
        centres = gamma * np.vstack([2 * centres, -np.square(centres).sum(axis=0), -np.ones(centres.shape[1])])
        scores, step = np.empty((x.shape[1], len(arrays["intercept"]))), MOST_CELLS // centres.shape[1] + 1
        for first in range(0, len(scores), step):
            part = x[:, first : first + step]
            exponents = np.vstack([part, np.ones(part.shape[1]), np.square(part).sum(axis=0)]).T @ centres
            scores[first : first + step] = np.exp(exponents, out=exponents) @ arrays["dual"]
        return from_scores(scores + arrays["intercept"])

    def complexity(self, arrays: Arrays) -> float:
        return float(_flexibility(arrays["settings"]))

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items()}
        count = max((*shapes.get("dual", ())[:1], 1))
        return shapes == {
            "centres": (inputs, count),
            "dual": (count, outputs),
            "intercept": (outputs,),
            "settings": (2,),
        }

    def prepare(self, sample: Sample, folds: Folds) -> Layout:
        return layout_of(sample, folds)

    def cross_predict(self, task: CrossValidation, batch: Batch) -> CrossPredictions:
        scores, (starts, stops) = blank_scores(task, batch), task.prepared.bounds.T
        most_rows = starts[-1] if task.folds.forward else len(task.sample.y) - (stops - starts).min()
        exact = most_rows <= EXACT_ROWS * batch.settings[:, 2]
        if exact.any():
            dual.cross_predict(task, task.prepared, batch, np.flatnonzero(exact), batch.settings[:, 1].copy(), scores)
        predictions, failure = as_predictions(scores).predictions, ""
        for at in np.flatnonzero(~exact):
            alone = super().cross_predict(task, Batch(batch.starts[at : at + 2], batch.inputs, batch.settings[[at]]))
            predictions[at], failure = alone.predictions[0], failure or alone.failure
        return CrossPredictions(predictions, _flexibility(batch.settings.T), failure)


def _flexibility(settings: Floats) -> Floats:
    """gamma / alpha. For a wide kernel, the model is ridge regression with a penalty inverse to this."""
    ratio: Floats = settings[1] / np.maximum(settings[0], LEAST_ALPHA)
    return ratio


def _fit_centres(sample: Sample, centres: Floats, alpha: float, gamma: float) -> tuple[Floats, Floats]:
    """The same loss, over functions of the centres alone (Nyström's method, or subset of regressors)."""
    targets, count = targets_of(sample), centres.shape[1]
    width, step = count + 1 + len(targets), max(MOST_CELLS // count, 128)
    moments, table = workspace(width, width), workspace(step, width)
    dual.kernel_matrix(moments, centres, len(centres), count, gamma)
    moments *= alpha
    moments[np.diag_indices(count)] += JITTER * sample.weights.sum()
    for first in range(0, len(sample.y), step):
        part = slice(first, first + step)
        roots = np.sqrt(sample.weights[part])
        table[: len(roots), count], table[: len(roots), count + 1 : width] = 1.0, targets[:, part].T
        _add_moments(moments, table, width, sample.x[:, part].copy(), roots, centres, gamma)
    if not cholesky(moments, count + 1, width):
        raise np.linalg.LinAlgError("alpha is too small for these rows")
    solution = moments[: count + 1, count + 1 : width].T.copy()
    for line in solution:
        back_substitute(moments, count + 1, line)
    return solution[:, :count].T.copy(), solution[:, count].copy()


@kernel
def _add_moments(
    moments: Floats, table: Floats, width: int, x: Floats, roots: Floats, centres: Floats, gamma: float
) -> None:
    """The columns of `table` after the centres' already hold a constant and the targets."""
    rows, count = range(len(roots)), centres.shape[1]
    squared_distances(table, x, centres, rows, range(count), range(len(x)), FULL)
    for row in rows:
        exponentiate(table[row, :count], -gamma)
        root = roots[row]
        for column in range(width):
            table[row, column] *= root
    multiply(moments, 1.0, 1.0, table, table, range(count + 1), range(width), rows, UPPER)


FAMILY = KernelRidge()
