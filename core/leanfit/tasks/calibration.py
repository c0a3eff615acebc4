"""Between the target and a family's outputs: the coding of a quantity, and the calibration of probabilities."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.stopping import check
from leanfit.tasks.softmax import softmax

FLOOR = 1e-3
"""Added before the logarithm, so that a vote of zero is unlikely and not impossible."""


@dataclass(frozen=True)
class TargetCoding:
    """Standardises a regression target, after its logarithm if `log`. Classes use the identity."""

    mean: float = 0.0
    scale: float = 1.0
    log: bool = False
    least: float = -np.inf
    """No prediction is lower: 0 where no training row is negative."""
    most: float = np.inf
    """No prediction from a logarithm is higher."""

    def apply(self, y: Floats) -> Floats:
        return ((np.log(y) if self.log else y) - self.mean) / self.scale

    def restore(self, coded: Floats) -> Floats:
        if self == TargetCoding():
            return coded
        values = coded * self.scale + self.mean
        if self.log:
            return np.minimum(np.exp(np.minimum(values, self.mean + 100.0)), self.most)
        return np.maximum(values, self.least)


@dataclass(frozen=True, eq=False)
class Calibration:
    """softmax(inverse_temperature * log(p + FLOOR) + bias)."""

    inverse_temperature: float
    bias: Floats

    def apply(self, probabilities: Floats) -> Floats:
        return softmax(self.inverse_temperature * np.log(probabilities + FLOOR) + self.bias)


def learn_calibration(probabilities: Floats, y: Floats, weights: Floats) -> Calibration:
    """Fit to held-out `probabilities` (rows, classes) by damped Newton steps on the penalised log loss."""
    from leanfit.tasks.calibration_solver import minimise  # Numba is slow to import, and reading a table needs none

    classes = probabilities.shape[1]
    logs, point = np.log(probabilities + FLOOR, order="C"), np.empty(1 + classes)
    minimise(logs, y.astype(np.int64), weights.astype(np.float64), point, np.empty((2 + classes, 2 + classes)))
    check()
    return Calibration(float(point[0]), point[1:])
