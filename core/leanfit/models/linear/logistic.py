"""L2 logistic regression, binary and multinomial."""

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample, one_fold
from leanfit.models.linear.base import Linear
from leanfit.models.linear.logistic_solver import cross_fit
from leanfit.models.settings import Setting


class Logistic(Linear):
    name = "logistic"
    settings = (Setting("C", 1.0, limits=(1e-8, 1e8), tuned=(1e-4, 1e4), log=True, grid=(0.1, 1, 10)),)
    tasks = ("classification",)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        x = _narrowed(sample.x)
        found = cross_fit(sample._replace(x=x), one_fold(len(sample.y)), Batch.of_one(len(x), settings))[1]
        found = found * [-0.5, 0.5] if sample.classes == 2 else found.copy()
        slopes = found[1:] if x is sample.x else sample.x @ np.linalg.solve(x, found[1:])
        return {"coefficients": slopes, "intercept": found[0]}

    def cross_predict(self, cv: CrossValidation, batch: Batch) -> CrossPredictions:
        sample = cv.sample
        if np.diff(batch.starts).max() <= len(sample.y):
            return cross_fit(sample, cv.folds, batch)[0]
        parts = []
        for own, settings in zip(np.split(batch.inputs, batch.starts)[1:-1], batch.settings, strict=True):
            x = _narrowed(sample.x[own])
            parts.append(cross_fit(sample._replace(x=x), cv.folds, Batch.of_one(len(x), settings))[0])
        return CrossPredictions(np.vstack([p.predictions for p in parts]), np.hstack([p.complexity for p in parts]))


def _narrowed(x: Floats) -> Floats:
    """At most as many inputs as rows, with the same products between rows, which alone decide the penalised fit."""
    if len(x) <= x.shape[1]:
        return x
    products = x.T @ x
    products.flat[:: len(products) + 1] += 1e-13 * (products.trace() + 1.0)  # outweighs rounding, so the factor exists
    return np.asarray(np.linalg.cholesky(products, upper=True), np.float64)


FAMILY = Logistic()
