"""A few Gaussian processes on the same trials, which differ in the settings that they take to matter.

A few trials among many columns have several explanations, and one fit would settle on the nearest. So the fits begin
from different length scales, take a few steps each, and are weighed by their evidence.
"""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats
from leanfit.models.kernel.posterior import SCALE, VARIANCES, Process, fit_process

PRIOR_DEVIATION, START_DEVIATION = 2.0, 2.0
"""Of the logarithms of the length scales."""
FITS, STEPS = 12, 8
FEW_ROWS, STEPS_OF_MANY = 80, 25
"""With more rows the evidence has one clear peak, so there is a single fit, which goes on to it."""
TEMPERATURE = 2.0
LEAST_WEIGHT = 0.05
"""A fit with a smaller share of the best one's weight is dropped."""
TRUST = 0.1
"""A trial under way counts as if it had this share of a real one's noise, which keeps a batch varied."""
LEAST_VARIANCE = 1e-12
MOST_UNDER_WAY = 500


@dataclass(frozen=True, eq=False)
class Moments:
    """Of the outcome at some `inputs` (inputs, rows), without its noise."""

    inputs: Floats
    mean: Floats
    variance: Floats
    leading: Floats
    """The variance by the best fit alone."""


class Belief:
    def __init__(self, inputs: Floats, y: Floats, random: np.random.Generator, logistic: bool = False) -> None:
        few = len(y) <= FEW_ROWS
        steps = (STEPS if few else STEPS_OF_MANY) * bool(np.ptp(y))  # equal outcomes would teach that nothing matters
        usual = np.log([*[SCALE * np.sqrt(len(inputs))] * len(inputs), *VARIANCES[logistic]])
        starts = np.tile(usual, (FITS if few and steps else 1, 1))
        starts[1:, :-3] += random.normal(0, START_DEVIATION, starts[1:, :-3].shape)
        fits = [
            fit_process(inputs, y, prior_deviation=PRIOR_DEVIATION, steps=steps, start=start, classes=2 * logistic)
            for start in starts
        ]
        evidence = np.array([fit.log_likelihood - _implausibility(fit) for fit in fits])
        weights = np.exp((evidence - evidence.max()) / TEMPERATURE)
        kept = np.argsort(-weights)[: np.count_nonzero(weights >= LEAST_WEIGHT)]
        self.fits, self.weights = [fits[place] for place in kept], weights[kept] / weights[kept].sum()
        self.noise = float(self.weights @ [fit.noise for fit in self.fits])
        self.left_out: Floats = self.weights @ [fit.left_out for fit in self.fits]
        self.relevance: Floats = self.weights @ [fit.scales**-2.0 / (fit.scales**-2.0).sum() for fit in self.fits]
        self._planned, self._root = inputs[:, :0], np.empty((0, 0))

    def moments(self, inputs: Floats) -> Moments:
        means, variances = np.array([fit.moments(inputs) for fit in self.fits]).transpose(1, 0, 2)
        mean = self.weights @ means
        return Moments(inputs, mean, self.weights @ (variances + (means - mean) ** 2), variances[0] + LEAST_VARIANCE)

    def plan(self, inputs: Floats) -> None:
        """Take these trials as under way. That leaves the mean as it is (Ginsbourger et al. 2010)."""
        self._planned = inputs = np.ascontiguousarray(inputs[:, -MOST_UNDER_WAY:])
        if inputs.size:
            values, vectors = np.linalg.eigh(self.fits[0].covariance(inputs, inputs))
            self._root = (vectors / np.sqrt(np.maximum(values, 0.0) + TRUST * self.fits[0].noise + 1e-9)).T

    def doubt(self, at: Moments) -> Floats:
        """The variance once the trials under way are in. It shrinks as that of the best fit does."""
        left = 1 - (self._explained(at.inputs) ** 2).sum(axis=0) / at.leading
        doubts: Floats = np.maximum(at.variance * left, LEAST_VARIANCE)
        return doubts

    def lesson(self, at: Moments, everywhere: Floats) -> Floats:
        """(rows,): by how much a trial there would lower the mean variance `everywhere` (Cohn 1996)."""
        best, explained = self.fits[0], self._explained(at.inputs)
        shared = best.covariance(everywhere, at.inputs) - self._explained(everywhere).T @ explained
        own = np.maximum(at.leading - (explained**2).sum(axis=0), 0.0) + best.noise
        lowered: Floats = (shared**2).mean(axis=0) / own * at.variance / at.leading
        return lowered

    def _explained(self, inputs: Floats) -> Floats:
        if not self._planned.size:
            return np.empty((0, inputs.shape[1]))
        explained: Floats = self._root @ self.fits[0].covariance(self._planned, inputs)
        return explained


def _implausibility(fit: Process) -> float:
    logs = fit.parameters[:-3]
    return float(((logs - logs.mean()) ** 2).sum() / (2 * PRIOR_DEVIATION**2))
