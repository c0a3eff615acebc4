"""Estimates from censored times. `y` is the time of a row's event, or minus the time at which it was last seen without.

At equal times, events come before censoring.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanfit.arrays import Floats, Ints

SPAN = 200.0
"""A risk further than this below the highest is raised, so that no set of rows at risk weighs nothing."""


@dataclass(frozen=True, eq=False)
class FollowUp:
    y: Floats
    weights: Floats
    times: Floats
    """The distinct times, rising. Curves have a value for each."""
    place: Ints
    """(rows,): each row's place in `times`."""

    @classmethod
    def of(cls, y: Floats, weights: Floats | None = None) -> "FollowUp":
        times, place = np.unique(np.abs(y), return_inverse=True)
        return cls(y, np.ones(len(y)) if weights is None else weights, times, place)

    @cached_property
    def events(self) -> Floats:
        return self._totals(self.weights * (self.y > 0))

    @property
    def followed(self) -> Ints:
        """How many rows are followed up to each time."""
        return np.cumsum(np.bincount(self.place)[::-1])[::-1]

    def at_risk(self, hazards: Floats | float = 1.0) -> Floats:
        """The weight of the rows that are followed up to each time, each times its relative hazard."""
        return np.cumsum(self._totals(self.weights * hazards)[::-1])[::-1]

    def cumulative_hazard(self, hazards: Floats | float = 1.0) -> Floats:
        """Breslow's estimate of the baseline; with equal `hazards`, Nelson and Aalen's."""
        return np.cumsum(self.events / self.at_risk(hazards))

    def chance(self) -> Floats:
        """Of the event by each time: one less Kaplan and Meier's estimate."""
        return 1 - np.asarray(np.cumprod(np.maximum(1 - self.events / self.at_risk(), 0.0)), np.float64)

    def at(self, curve: Floats, time: float) -> float:
        """A curve's value at any time. It is 0 before the first."""
        return float(np.append(0.0, curve)[np.searchsorted(self.times, time, side="right")])

    def censoring_weights(self, horizon: float) -> Floats:
        """(rows,): one over the chance that a row's outcome at the horizon would be known; 0 if it is not.

        The rows that are known then stand for those that were lost (Graf et al. 1999).
        """
        lost, left = self._totals(self.weights * (self.y < 0)), self.at_risk() - self.events
        still_followed = np.append(1.0, np.cumprod(1 - lost / np.where(lost > 0, left, 1.0)))
        known = (self.y > 0) | (-self.y >= horizon)
        chances = still_followed[np.minimum(self.place, np.searchsorted(self.times, horizon))]
        return np.asarray(known / np.where(known, chances, 1.0), np.float64)

    def residuals(self) -> Floats:
        """(rows,): martingale residuals. Each is the row's event, less the events that its time would usually bring."""
        residuals: Floats = (self.y > 0) - self.cumulative_hazard()[self.place]
        return residuals

    def surprises(self, risks: Floats) -> Floats:
        """Minus each row's log likelihood, under the baseline that suits `risks` (candidates, rows) best.

        Their weighted sum is minus the log of Cox's partial likelihood, up to a constant (Breslow 1974).
        """
        risks = np.maximum(risks - risks.max(axis=1, keepdims=True), -SPAN)
        hazards, latest_first = np.exp(risks), np.argsort(-self.place, kind="stable")
        jumps = self.events / np.cumsum((hazards * self.weights)[:, latest_first], axis=1)[:, self.followed - 1]
        losses: Floats = np.cumsum(jumps, axis=1)[:, self.place] * hazards
        losses[:, self.y > 0] -= 1 + risks[:, self.y > 0] + np.log(jumps[:, self.place[self.y > 0]])
        return losses

    def _totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.place, values, len(self.times)), np.float64)
