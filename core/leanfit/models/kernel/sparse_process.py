"""A Gaussian process on many rows, seen through its values at a few of them, the *centres*.

This is the projected process of Rasmussen and Williams (2006), section 8.3.4: a linear model on features that have the
centres' covariance. Rows pass in chunks, so that memory does not grow with them.
"""

import numpy as np

from leanfit.arrays import Floats
from leanfit.models.kernel.evidence import LEAST_CURVATURE, LONGEST_NEWTON_STEP, MOST_NEWTON_STEPS, Rows
from leanfit.models.kernel.matern import Covariance

JITTER = 1e-8
"""Times the centres' mean variance, it keeps their covariance invertible when some coincide."""
SETTLED = 0.05
"""In log odds. The step that is this short is still taken, and leaves an error of about its square."""


class Projection:
    def __init__(self, rows: Rows, covariance: Covariance, centres: Floats) -> None:
        self._rows, self._covariance, self._centres = rows, covariance, centres
        matrix = covariance.between(centres, centres)
        matrix[np.diag_indices_from(matrix)] += JITTER * matrix.diagonal().mean()
        self._basis = np.linalg.inv(np.linalg.cholesky(matrix)).T
        latent = np.zeros_like(rows.targets)
        for _ in range(MOST_NEWTON_STEPS):
            self._targets, self._precisions = self._expanded(latent)
            self._moments, coefficients = self._solve()
            self.dual: Floats = self._basis @ coefficients
            if not rows.logistic:
                break
            step = self._means() - latent
            longest = np.abs(step).max(axis=1, keepdims=True)
            if longest.max() < SETTLED:
                break
            latent += step * LONGEST_NEWTON_STEP / np.maximum(longest, LONGEST_NEWTON_STEP)

    def root(self) -> Floats:
        """(centres, centres): as `Posterior.root`."""
        values, vectors = np.linalg.eigh(self._moments[-1])
        root: Floats = self._basis @ (vectors * np.sqrt(np.maximum(1 - 1 / values, 0)))
        return root

    def left_out(self) -> Floats:
        """(rows, outputs): each row's mean given the others, with the same centres."""
        leverage = np.empty_like(self._targets)
        for output, moments in enumerate(self._moments):
            basis = self._basis @ np.linalg.inv(np.linalg.cholesky(moments)).T
            for part, features in self._covariance.projected(basis, self._centres, self._rows.x):
                leverage[output, part] = np.einsum("ij,ij->j", features, features) * self._precisions[output, part]
        left_out: Floats = self._targets - (self._targets - self._means()) / np.maximum(1 - leverage, 1e-9)
        return left_out.T

    def _expanded(self, latent: Floats) -> tuple[Floats, Floats]:
        """Each row's target and precision. For classes, those of a Newton step from these log odds."""
        _, targets, weights, logistic = self._rows
        if not logistic:
            return targets, weights[None] / self._covariance.noise
        chances = (1 + np.tanh(latent / 2)) / 2
        curvatures = np.maximum(chances * (1 - chances), LEAST_CURVATURE)
        return latent + (targets - chances) / curvatures, weights * curvatures

    def _solve(self) -> tuple[Floats, Floats]:
        outputs, count = len(self._targets), len(self._basis)
        moments, sides = np.tile(np.eye(count), (outputs, 1, 1)), np.zeros((outputs, count))
        for part, features in self._covariance.projected(self._basis, self._centres, self._rows.x):
            sides += (self._targets[:, part] * self._precisions[:, part]) @ features.T
            for own, roots in zip(moments, np.sqrt(self._precisions[:, part]), strict=True):
                weighted = features * roots
                own += weighted @ weighted.T
        return moments, np.linalg.solve(moments, sides[..., None])[..., 0].T.astype(np.float64)

    def _means(self) -> Floats:
        return np.hstack([means for _, means in self._covariance.projected(self.dual, self._centres, self._rows.x)])
