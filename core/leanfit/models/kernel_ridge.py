"""Kernel ridge regression with an RBF kernel and a free intercept; for classes, on their indicators."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.compiled import kernel
from leanfit.data.folds import Folds
from leanfit.models import dual
from leanfit.models.algebra import (
    DEPTH,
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
from leanfit.models.vectors import zeros

EXACT_ROWS = 2
"""Up to this many rows a centre, the exact fit is no dearer, and every row is a centre."""
MOST_CELLS = 2**16
"""Rows meet the centres in chunks of about this many pairs, which stay in the cache."""
MOST_POOLED = 2**24
"""The most moments that are kept for a repetition's folds to share."""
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
        if len(sample.y) <= EXACT_ROWS * count:
            return _arrays(sample.x, *dual.fit(sample, alpha, gamma), settings)
        centres = sample.x.take(np.random.default_rng(seed).choice(len(sample.y), int(count), replace=False), 1)
        moments = _penalty(centres, max(sample.classes, 1), alpha, gamma)
        _add_rows(moments, sample, centres, gamma)
        return _solve(moments, sample.weights.sum(), centres, settings)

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
            one = Batch(batch.starts[at : at + 2], batch.inputs, batch.settings[[at]])
            if not _worth_pooling(task, int(one.settings[0, 2])):
                alone = super().cross_predict(task, one)
                predictions[at], failure = alone.predictions[0], failure or alone.failure
                continue
            x = task.sample.x[batch.inputs[slice(*one.starts)]]
            models = pooled_fits(task.sample._replace(x=x), task.folds, one.settings[0], task.seed)
            try:
                held_out = [self.predict(arrays, x[:, task.folds.test(fold)]) for fold, arrays in enumerate(models)]
                predictions[at] = np.vstack(held_out)
            except np.linalg.LinAlgError as error:
                failure = failure or f"LinAlgError: {error}"
        return CrossPredictions(predictions, _flexibility(batch.settings.T), failure)


def _flexibility(settings: Floats) -> Floats:
    """gamma / alpha. For a wide kernel, the model is ridge regression with a penalty inverse to this."""
    ratio: Floats = settings[1] / np.maximum(settings[0], LEAST_ALPHA)
    return ratio


def _arrays(centres: Floats, coefficients: Floats, intercept: Floats, settings: Floats) -> Arrays:
    return {"centres": centres, "dual": coefficients, "intercept": intercept, "settings": settings[:2].copy()}


def _worth_pooling(task: CrossValidation, count: int) -> bool:
    """Whether every fold needs centres, and one pass with all of theirs is cheaper than a pass each, and fits."""
    folds, rows = task.folds, len(task.sample.y)
    least_rows = rows - np.diff(folds.test_starts).max()
    if folds.forward or least_rows <= EXACT_ROWS * count:
        return False
    pooled = count * rows / least_rows
    return bool(pooled**2 < min((folds.blocks - 1) * count**2, MOST_POOLED / folds.blocks))


def pooled_fits(sample: Sample, folds: Folds, settings: Floats, seed: int) -> Iterator[Arrays]:
    """Each fold's model. Its centres are its first training rows in one random order, so the folds share most of them.

    A held-out row is never a centre: with no training row to hold it in place, it would spoil its own prediction.
    """
    (alpha, gamma, count), inputs, outputs = settings, np.arange(len(sample.x)), max(sample.classes, 1)
    order = np.random.default_rng(seed).permutation(len(sample.y))
    for block_of in folds.block_of:
        places = [np.flatnonzero(block_of[order] != block)[: int(count)] for block in range(folds.blocks)]
        pool = sample.x.take(order[: np.max(places) + 1], 1)
        total = _penalty(pool, outputs, alpha, gamma)
        parts = [zeros(*total.shape) for _ in places]
        for block, part in enumerate(parts):
            _add_rows(part, sample.part(inputs, np.flatnonzero(block_of == block)), pool, gamma)
            total += part
        moments = workspace(int(count) + 1 + outputs, int(count) + 1 + outputs)
        for block, own in enumerate(places):
            _pick_difference(moments, total, parts[block], np.append(own, np.arange(pool.shape[1], len(total))))
            yield _solve(moments, sample.weights[block_of != block].sum(), pool.take(own, 1), settings)


def _penalty(centres: Floats, outputs: int, alpha: float, gamma: float) -> Floats:
    """The moments of no rows, over the centres' kernels, a constant and the targets."""
    count = centres.shape[1]
    moments = workspace(count + 1 + outputs, count + 1 + outputs)
    dual.kernel_matrix(moments, centres, len(centres), count, gamma)
    moments *= alpha
    return moments


def _add_rows(moments: Floats, sample: Sample, centres: Floats, gamma: float) -> None:
    targets, count, width = targets_of(sample), centres.shape[1], len(moments)
    step = DEPTH * max(MOST_CELLS // (DEPTH * count), 1)
    table = workspace(step, width)
    for first in range(0, len(sample.y), step):
        part = slice(first, first + step)
        roots = np.sqrt(sample.weights[part])
        table[: len(roots), count], table[: len(roots), count + 1 : width] = 1.0, targets[:, part].T
        _add_moments(moments, table, width, sample.x[:, part].copy(), roots, centres, gamma)


def _solve(moments: Floats, weight: float, centres: Floats, settings: Floats) -> Arrays:
    """The same loss, over functions of the centres alone (Nyström's method, or subset of regressors)."""
    count, width = centres.shape[1], len(moments)
    moments[np.diag_indices(count)] += JITTER * weight
    if not cholesky(moments, count + 1, width):
        raise np.linalg.LinAlgError("alpha is too small for these rows")
    solution = moments[: count + 1, count + 1 : width].T.copy()
    for line in solution:
        back_substitute(moments, count + 1, line)
    return _arrays(centres, solution[:, :count].T.copy(), solution[:, count].copy(), settings)


@kernel
def _pick_difference(out: Floats, total: Floats, part: Floats, places: Ints) -> None:
    for i in range(len(places)):
        for j in range(i, len(places)):
            out[i, j] = total[places[i], places[j]] - part[places[i], places[j]]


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
