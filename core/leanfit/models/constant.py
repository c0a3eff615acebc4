"""Guessing: the training rows' mean, or their share of each class."""

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Family, Sample


class Constant(Family):
    name = "constant"
    calibrated = True

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        if sample.classes:
            totals = np.bincount(sample.y.astype(np.int64), sample.weights, sample.classes)
            return {"value": totals / totals.sum()}
        return {"value": np.array([np.average(sample.y, weights=sample.weights)])}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        return np.tile(arrays["value"], (x.shape[1], 1))


FAMILY = Constant()
