"""A fit with a ridge penalty depends only on the products between rows, so it never needs more inputs than rows."""

from collections.abc import Callable

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample

Solver = Callable[[Sample, Folds, Batch], tuple[CrossPredictions, Floats]]


def narrowed(x: Floats) -> Floats:
    """At most as many inputs as rows, with the same products between rows."""
    if len(x) <= x.shape[1]:
        return x
    products = x.T @ x
    products.flat[:: len(products) + 1] += 1e-13 * (products.trace() + 1.0)  # outweighs rounding, so the factor exists
    return np.asarray(np.linalg.cholesky(products, upper=True), np.float64)


def widened(slopes: Floats, narrow: Floats, x: Floats) -> Floats:
    """Slopes on `narrow`, which is `narrowed(x)`, as slopes on `x`."""
    return slopes if narrow is x else x @ np.linalg.solve(narrow, slopes)


def cross_narrowed(cross_fit: Solver, cv: CrossValidation, batch: Batch) -> CrossPredictions:
    sample = cv.sample
    if np.diff(batch.starts).max() <= len(sample.y):
        return cross_fit(sample, cv.folds, batch)[0]
    parts, narrow = [], dict[bytes, Floats]()
    for own, settings in zip(np.split(batch.inputs, batch.starts)[1:-1], batch.settings, strict=True):
        if (key := own.tobytes()) not in narrow:  # a grid of settings has one set of inputs
            narrow = {key: narrowed(sample.x[own])}
        parts.append(cross_fit(sample._replace(x=narrow[key]), cv.folds, Batch.of_one(len(narrow[key]), settings))[0])
    return CrossPredictions(np.vstack([p.predictions for p in parts]), np.hstack([p.complexity for p in parts]))
