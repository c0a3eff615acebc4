"""What a trial is worth: the gain that it may bring or, with no goal, what it would teach; times its chance."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import erfcx

from leanfit.arrays import Floats
from leanfit.decisions.advice import chance_of
from leanfit.decisions.beliefs import Moments
from leanfit.decisions.surrogates import Surrogate
from leanfit.decisions.wishes import Wishes

PLACES = 128
"""What a trial teaches is measured at so many settings."""
LEAST_MISS = 0.05
"""In the outcome's deviations. Once a trial is this near an aim, others that are as near count as gains."""
BOLDNESS = 0.7
"""The share of a deviation that counts towards a gain. A campaign of a few batches cannot explore everything."""


@dataclass(frozen=True, eq=False)
class Outlook:
    """What is expected of some trials, whichever others are under way."""

    seen: dict[str, list[Moments]]
    """By outcome."""
    chance: Floats
    latents: Floats
    """(goals, rows)"""


class Acquisition:
    """Trials are coded inputs (inputs, rows). `possible` is a sample of those that could be run."""

    def __init__(self, surrogates: Mapping[str, Surrogate], wishes: Wishes, done: Floats, possible: Floats) -> None:
        self.surrogates, self.wishes = surrogates, wishes
        self.beliefs = [belief for surrogate in surrogates.values() for belief in surrogate.beliefs]
        self._everywhere = np.ascontiguousarray(possible[:, :PLACES])
        self._known, self._done = self.look(np.hstack([done, possible])), done.shape[1]

    def look(self, inputs: Floats) -> Outlook:
        goals, required = self.wishes.goals, self.wishes.required
        seen = {
            name: self.surrogates[name].look(inputs) for name in (self.wishes.outcomes if goals else self.surrogates)
        }
        forecasts = {name: self.surrogates[name].forecast(seen[name]) for name in required}
        latents = [self.surrogates[goal.outcome].latent(seen[goal.outcome], goal) for goal in goals]
        return Outlook(
            seen, chance_of(forecasts, required, inputs.shape[1]), np.reshape(latents, (len(goals), inputs.shape[1]))
        )

    def to_beat(self, planned: Floats, latents: Floats, chance: Floats, weights: Floats) -> Floats:
        """Take `planned` as under way, with their `latents` and `chance`.

        Returns the goals' levels on the front of the trials that likely meet the requirements, as `weights` lean.
        """
        for belief in self.beliefs:
            belief.plan(planned)
        if not self.wishes.goals:
            return np.empty(0)
        aimed = np.array([[goal.aim is not None] for goal in self.wishes.goals])
        latents, trials = np.hstack([latents, self._known.latents]), len(chance) + self._done
        merits = np.where(aimed, -np.abs(latents), latents)
        worst = merits.min(axis=1)
        direction = np.maximum(merits.max(axis=1) - worst, 1e-9) * (weights + 0.05)
        reached = ((merits - worst[:, None]) / direction[:, None]).min(axis=0)
        reached *= np.append(chance, self._known.chance) >= 0.5
        # A trial that the limits now rule out must not set a bar which no allowed one can reach.
        levels: Floats = worst + min(reached[:trials].max(), reached[trials:].max()) * direction
        return levels

    def worth(self, outlook: Outlook, levels: Floats) -> Floats:
        """(rows,): a logarithm. The product of the goals' expected gains is the volume by which the front may grow."""
        worth = np.log(np.maximum(outlook.chance, 1e-300))
        for goal, mean, level in zip(self.wishes.goals, outlook.latents, levels, strict=True):
            deviation = BOLDNESS * self.surrogates[goal.outcome].deviation(outlook.seen[goal.outcome])
            if goal.aim is None:
                worth += np.log(deviation) + _log_gain((mean - level) / deviation)
            else:
                worth += _log_closeness(mean, deviation, max(-level, LEAST_MISS))
        if not self.wishes.goals:
            pairs = zip(self.beliefs, (each for seen in outlook.seen.values() for each in seen), strict=True)
            worth += np.log(sum(belief.lesson(at, self._everywhere) for belief, at in pairs) + 1e-300)
        return worth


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
