"""Between the target and a family's outputs: the coding of a quantity, and the calibration of probabilities."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.tasks.softmax import softmax

FLOOR = 1e-3
"""Added before the logarithm, so that a vote of zero is unlikely and not impossible."""
TEMPERATURE_PRIOR, BIAS_PRIOR = 2.0, 10.0
"""The pull of the temperature towards 1, and of the biases towards 0. A bias moves decisions, so it needs more rows."""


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
    classes = probabilities.shape[1]
    logs = np.log(probabilities + FLOOR)
    actual = y[:, None] == np.arange(classes)
    start = np.concatenate([[1.0], np.zeros(classes)])
    point, prior = start.copy(), np.array([TEMPERATURE_PRIOR] + [BIAS_PRIOR] * classes)
    for _ in range(25):
        fitted = Calibration(point[0], point[1:]).apply(probabilities)
        weighted = fitted * weights[:, None]
        centred = logs - (fitted * logs).sum(axis=1, keepdims=True)
        residual = weighted - actual * weights[:, None]
        gradient = np.concatenate([[(residual * logs).sum()], residual.sum(axis=0)]) + prior * (point - start)
        hessian = np.diag(prior)
        hessian[0, 0] += (weighted * centred**2).sum()
        hessian[0, 1:] = hessian[1:, 0] = (weighted * centred).sum(axis=0)
        hessian[1:, 1:] += np.diag(weighted.sum(axis=0)) - weighted.T @ fitted
        step = np.linalg.solve(hessian, gradient)
        longest = np.abs(step).max()
        point -= step / (1 + longest) if longest > 0.25 else step
        # Held-out probabilities of noise are often slightly reversed; a model is flattened, never turned round.
        point[0] = max(point[0], 0.0)
        if longest < 1e-2:
            break
    return Calibration(float(point[0]), point[1:])
