"""A Gaussian process, and what would be left of its doubt once the trials under way are in."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.models.kernel.posterior import STEPS, fit_process

PRIOR_DEVIATION = 1.5
TRUST = 0.1
"""A trial under way counts as if it had this share of a real one's noise, which keeps a batch varied."""
LEAST_VARIANCE = 1e-12
MOST_UNDER_WAY = 500


class Belief:
    def __init__(self, inputs: Floats, y: Floats, logistic: bool = False) -> None:
        steps = STEPS if np.ptp(y) else 0  # equal outcomes would teach that nothing can ever differ
        self.process = fit_process(inputs, y, prior_deviation=PRIOR_DEVIATION, steps=steps, classes=2 * logistic)
        self.noise, self.left_out = self.process.noise, self.process.left_out
        self._planned, self._root = inputs[:, :0], np.empty((0, 0))

    def plan(self, inputs: Floats) -> None:
        """Take these trials as under way. That leaves the mean as it is (Ginsbourger et al. 2010)."""
        self._planned = inputs = np.ascontiguousarray(inputs[:, -MOST_UNDER_WAY:])
        if inputs.size:
            values, vectors = np.linalg.eigh(self.process.covariance(inputs, inputs))
            self._root = (vectors / np.sqrt(np.maximum(values, 0.0) + TRUST * self.noise + 1e-9)).T

    def moments(self, inputs: Floats) -> tuple[Floats, Floats]:
        return self.process.moments(inputs)

    def moments_once_run(self, inputs: Floats) -> tuple[Floats, Floats]:
        mean, variance = self.moments(inputs)
        return mean, np.maximum(variance - (self._explained(inputs) ** 2).sum(axis=0), LEAST_VARIANCE)

    def lesson(self, inputs: Floats, everywhere: Floats) -> Floats:
        """(rows,): by how much a trial there would lower the mean variance `everywhere` (Cohn 1996)."""
        shared = self.process.covariance(everywhere, inputs) - self._explained(everywhere).T @ self._explained(inputs)
        lowered: Floats = (shared**2).mean(axis=0) / (self.moments_once_run(inputs)[1] + self.noise)
        return lowered

    def _explained(self, inputs: Floats) -> Floats:
        if not self._planned.size:
            return np.empty((0, inputs.shape[1]))
        return self._root @ self.process.covariance(self._planned, inputs)
