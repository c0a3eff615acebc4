"""Kernel ridge regression with an RBF kernel and a free intercept; for classes, on their indicators."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Family, Sample
from leanfit.models.kernel import kernel_ridge_solver, nystrom
from leanfit.models.least_squares import ALPHA, LEAST_ALPHA, FoldLayout, as_predictions, blank_scores, layout_of
from leanfit.models.settings import Setting
from leanfit.stopping import check
from leanfit.tasks.softmax import softmax

EXACT_ROWS = 2
"""Up to this many rows a centre, the exact fit is no dearer, and every row is a centre."""


class KernelRidge(Family):
    name = "kernel-ridge"
    settings = (
        replace(ALPHA, tuned=(1e-4, 1e2), grid=(0.001, 0.02, 0.15, 1)),
        Setting("gamma", None, tuned=(1e-4, 10.0), log=True, grid=(0.02, 0.1, 0.3, 1)),
        Setting("centres", 1000, limits=(1, 4000), integer=True),
    )
    keeps_rows = True

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        return np.where(np.isnan(settings), 1 / np.maximum(sizes, 1)[:, None], settings)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        alpha, gamma, count = settings
        if len(sample.y) <= EXACT_ROWS * count:
            return _arrays((sample.x, *kernel_ridge_solver.fit(sample, alpha, gamma)), settings)
        return _arrays(nystrom.fit(sample, settings, seed), settings)

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        centres, gamma = arrays["centres"], arrays["settings"][1]
        # With these two further inputs, one product gives -gamma times every squared distance.
        centres = gamma * np.vstack([2 * centres, -np.square(centres).sum(axis=0), -np.ones(centres.shape[1])])
        scores, step = np.empty((x.shape[1], len(arrays["intercept"]))), nystrom.MOST_CELLS // centres.shape[1] + 1
        for first in range(0, len(scores), step):
            check()
            part = x[:, first : first + step]
            exponents = np.vstack([part, np.ones(part.shape[1]), np.square(part).sum(axis=0)]).T @ centres
            scores[first : first + step] = np.exp(exponents, out=exponents) @ arrays["dual"]
        return softmax(scores + arrays["intercept"])

    def complexity(self, arrays: Arrays) -> float:
        return float(_flexibility(arrays["settings"]))

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items()}
        count = max((*shapes.get("dual", ())[:1], 1))
        wanted = {"centres": (inputs, count), "dual": (count, outputs), "intercept": (outputs,), "settings": (2,)}
        return shapes == wanted

    def prepare(self, sample: Sample, folds: Folds) -> FoldLayout:
        return layout_of(sample, folds)

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        scores, (starts, stops) = blank_scores(cv, batch), cv.prepared.bounds.T
        most_rows = starts[-1] if cv.folds.forward else len(cv.sample.y) - (stops - starts).min()
        exact = most_rows <= EXACT_ROWS * batch.settings[:, 2]
        if exact.any():
            kernel_ridge_solver.cross_predict(
                cv, cv.prepared, batch, np.flatnonzero(exact), batch.settings[:, 1].copy(), scores
            )
        predictions, failure = as_predictions(scores).predictions, ""
        for at in np.flatnonzero(~exact):
            one = self._approximate(cv, Batch(batch.starts[at : at + 2], batch.inputs, batch.settings[[at]]))
            predictions[at], failure = one.predictions[0], failure or one.failure
        return CrossPredictions(predictions, _flexibility(batch.settings.T), failure)

    def _approximate(self, cv: CrossValidation, one: Batch) -> CrossPredictions:
        """A candidate for which some fold has too many rows to be fitted exactly."""
        sample, folds, settings, count = cv.sample, cv.folds, one.settings[0], int(one.settings[0, 2])
        least_rows = len(sample.y) - np.diff(folds.test_starts).max()
        if least_rows <= EXACT_ROWS * count or not nystrom.worth_pooling(sample, folds, count):
            return super().cross_predict(cv, one)
        x, found = sample.x[one.inputs[slice(*one.starts)]], blank_scores(cv, one)
        try:
            for fold, solution in enumerate(nystrom.pooled_fits(sample._replace(x=x), folds, settings, cv.seed)):
                slots = slice(folds.test_starts[fold], folds.test_starts[fold + 1])
                found.predictions[0, slots] = self.predict(_arrays(solution, settings), x[:, folds.test(fold)])
        except np.linalg.LinAlgError as error:
            return replace(found, failure=f"LinAlgError: {error}")
        return found


def _flexibility(settings: Floats) -> Floats:
    """gamma / alpha. For a wide kernel, the model is ridge regression with a penalty inverse to this."""
    ratio: Floats = settings[1] / np.maximum(settings[0], LEAST_ALPHA)
    return ratio


def _arrays(solution: nystrom.Solution, settings: Floats) -> Arrays:
    centres, coefficients, intercept = solution
    return {"centres": centres, "dual": coefficients, "intercept": intercept, "settings": settings[:2].copy()}


FAMILY = KernelRidge()
