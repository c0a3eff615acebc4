"""What a trial is worth: the gain that it may bring or, with no goal, what it would teach; times its chance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from leanfit.arrays import Floats
from leanfit.decisions.advice import chance_of
from leanfit.decisions.surrogates import Surrogate
from leanfit.decisions.wishes import Goal, Wishes

PLACES = 128
"""What a trial teaches is measured at so many settings."""
LEAST_MISS = 0.05
"""In the outcome's deviations. Once a trial is this near an aim, others that are as near count as gains."""


@dataclass(frozen=True, eq=False)
class Acquisition:
    """All arrays are coded inputs (inputs, rows). `possible` is a sample of the trials that could be run."""

    surrogates: Mapping[str, Surrogate]
    wishes: Wishes
    possible: Floats

    def to_beat(self, done: Floats, planned: Floats, weights: Floats) -> Floats:
        """Take `planned` as under way. Returns the goals' levels on the trials' front, as `weights` lean."""
        for surrogate in self.surrogates.values():
            for belief in surrogate.beliefs:
                belief.plan(planned)
        if not self.wishes.goals:
            return np.empty(0)
        trials = np.hstack([done, planned])
        both = np.hstack([trials, self.possible])
        merits = np.array([self._merit(both, goal) for goal in self.wishes.goals])
        worst = merits.min(axis=1)
        direction = np.maximum(np.ptp(merits, axis=1), 1e-9) * (weights + 0.05)
        reached = ((merits - worst[:, None]) / direction[:, None]).min(axis=0) * (self._chance(both) >= 0.5)
        # A trial that the limits now rule out must not set a bar which no allowed one can reach.
        level = min(reached[: trials.shape[1]].max(), reached[trials.shape[1] :].max())
        levels: Floats = worst + level * direction
        return levels

    def worth(self, inputs: Floats, levels: Floats) -> Floats:
        """(rows,): a logarithm. The product of the goals' expected gains is the volume by which the front may grow."""
        worth = np.log(np.maximum(self._chance(inputs), 1e-300))
        for goal, level in zip(self.wishes.goals, levels, strict=True):
            mean, deviation = self.surrogates[goal.outcome].latent(inputs, goal)
            if goal.aim is None:
                worth += np.log(deviation) + _log_gain((mean - level) / deviation)
            else:
                worth += _log_closeness(mean, deviation, max(-level, LEAST_MISS))
        if not self.wishes.goals:
            everywhere = np.ascontiguousarray(self.possible[:, :PLACES])
            beliefs = (belief for surrogate in self.surrogates.values() for belief in surrogate.beliefs)
            worth += np.log(sum(belief.lesson(inputs, everywhere) for belief in beliefs) + 1e-300)
        return worth

    def _merit(self, inputs: Floats, goal: Goal) -> Floats:
        mean = self.surrogates[goal.outcome].latent(inputs, goal)[0]
        return mean if goal.aim is None else -np.abs(mean)

    def _chance(self, inputs: Floats) -> Floats:
        forecasts = {name: self.surrogates[name].forecast(inputs) for name in self.wishes.required}
        return chance_of(forecasts, self.wishes.required, inputs.shape[1])


def _log_gain(z: Floats) -> Floats:
    """The logarithm of the mean of max(z + e, 0) for a standard normal e, exact far below 0 (Ament et al. 2023)."""
    size = np.minimum(np.abs(z), 1e4)
    below = (
        np.log1p(-size * math.sqrt(math.pi / 2) * erfcx(size / math.sqrt(2))) - (size**2 + math.log(2 * math.pi)) / 2
    )
    gains: Floats = np.where(z > 0, np.log(size + np.exp(below) + 1e-300), below)
    return gains


def _log_closeness(miss: Floats, deviation: Floats, to_beat: float) -> Floats:
    """The logarithm of the mean of max(to_beat - |miss + deviation e|, 0): a triangle is three ramps."""
    near, middle, far = (_log_gain((shift - np.abs(miss)) / deviation) for shift in (to_beat, 0.0, -to_beat))
    share = 1 - 2 * np.exp(middle - near) + np.exp(far - near)
    closeness: Floats = np.log(deviation) + near + np.log(np.maximum(share, 1e-12))
    return closeness
