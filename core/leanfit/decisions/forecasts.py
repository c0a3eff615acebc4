"""What is expected of one outcome at some settings, in the terms that a decision needs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.special import expit, logit, stdtr

from leanfit.arrays import Floats
from leanfit.decisions.entries import Limit
from leanfit.decisions.scales import OutcomeScale
from leanfit.decisions.wishes import Goal
from leanfit.errors import InputError
from leanfit.result import Label
from leanfit.student import t_quantile
from leanfit.tasks.distribution import LEVEL
from leanfit.tasks.prediction import Labels, Prediction, Sheet
from leanfit.tasks.timing import Timing

LEAST_CHANCE = 1e-300


class Forecast(ABC):
    """Every array is (rows,)."""

    figure_name: ClassVar[str] = "{}"
    """What `figure` is, given the outcome's name."""

    @abstractmethod
    def columns(self) -> Sheet:
        """The prediction, and its interval or each class's chance."""

    @abstractmethod
    def chance(self, limit: Limit) -> Floats:
        """That a trial there meets the limit."""

    @abstractmethod
    def merit(self, goal: Goal) -> Floats:
        """Higher is better."""

    @abstractmethod
    def figure(self, goal: Goal) -> Floats:
        """What the goal is about, as a sentence gives it."""


@dataclass(frozen=True, eq=False)
class Bell(Forecast):
    """A quantity that follows Student's t on some `scale`, and may lie `below` or `above` its centre by luck."""

    centre: Floats
    spread: Floats
    freedom: int
    scale: OutcomeScale
    below: Floats | float = 0.0
    above: Floats | float = 0.0

    def columns(self) -> Sheet:
        reach = self.spread * t_quantile(self.freedom, (1 + LEVEL) / 2)
        ends = {"low": self.centre - reach - self.below, "high": self.centre + reach + self.above}
        cut = {name: np.maximum(self.scale.back(end), self.scale.least) for name, end in ends.items() if reach.any()}
        return {"prediction": self.scale.back(self.centre), **cut}

    def chance(self, limit: Limit) -> Floats:
        low, high = self.scale.forth(np.array([limit.low if limit.low > self.scale.least else -np.inf, limit.high]))
        spread = np.maximum(self.spread, 1e-12 * np.abs(self.centre) + 1e-150)
        chances = []
        for centre in (self.centre - self.below, self.centre + self.above):
            first, last = (low - centre) / spread, (high - centre) / spread
            # Far tails are taken from the low side, where they do not round to nothing.
            first, last = np.where(first > 0, -last, first), np.where(first > 0, -first, last)
            chances.append(stdtr(self.freedom, last) - stdtr(self.freedom, first))
        lower: Floats = np.min(chances, axis=0)
        return np.maximum(lower, LEAST_CHANCE)

    def merit(self, goal: Goal) -> Floats:
        if goal.aim is None:
            return (
                self.scale.back(self.centre - self.below)
                if goal.sign > 0
                else -self.scale.back(self.centre + self.above)
            )
        # The spread counts for little, so that it only decides among settings that are on the aim.
        scatter = self.scale.back(self.centre + self.spread) - self.scale.back(self.centre)
        return -np.hypot(self.scale.back(self.centre) - goal.aim, scatter / 2)

    def figure(self, goal: Goal) -> Floats:
        return self.scale.back(self.centre)


class OddsLuck(NamedTuple):
    """Log odds may flatter by a `share` of their size and of 1 more, and by an `amount` (rows,) besides."""

    share: float = 0.0
    amount: Floats | float = 0.0

    def allowed_for(self, chances: Floats) -> Floats:
        odds = logit(chances.clip(max=1 - 1e-12))
        lowered: Floats = expit(odds - self.share * (1 + np.abs(odds)) - self.amount)
        return lowered.clip(LEAST_CHANCE, chances)


@dataclass(frozen=True, eq=False)
class Shares(Forecast):
    """The chance (rows, labels) of each of the `labels`. `sheet` is what a table shows."""

    shares: Floats
    sheet: Sheet
    luck: OddsLuck

    figure_name = "the chance named for {}"

    @classmethod
    def of(cls, shares: Floats, labels: Sequence[Label]) -> "Shares":
        each = {f"p_{label}": shares[:, code] for code, label in enumerate(labels)}
        return cls(shares, {"prediction": Labels(labels, shares.argmax(axis=1)), **each}, OddsLuck())

    def columns(self) -> Sheet:
        return self.sheet

    def chance(self, limit: Limit) -> Floats:
        return self.luck.allowed_for(self._share(limit))

    def _share(self, limit: Limit) -> Floats:
        wanted = limit.admits(np.arange(self.shares.shape[1], dtype=np.float64))
        chances: Floats = self.shares[:, wanted].sum(axis=1).clip(LEAST_CHANCE, 1.0)
        return chances

    def merit(self, goal: Goal) -> Floats:
        return goal.sign * self.figure(goal)

    def figure(self, goal: Goal) -> Floats:
        return self._share(goal.among or Limit())


@dataclass(frozen=True, eq=False)
class Lifetime(Forecast):
    """The time to an event, in the column `name`."""

    risks: Prediction
    timing: Timing
    name: str
    luck: OddsLuck

    figure_name = "the risk of {}"

    def columns(self) -> Sheet:
        return {self.risks.heading: self.risks.outputs[:, 0], **self.risks.columns(())}

    def chance(self, limit: Limit) -> Floats:
        return self.luck.allowed_for(np.maximum(self._by(limit.high) - self._by(limit.low), LEAST_CHANCE))

    def merit(self, goal: Goal) -> Floats:
        if goal.aim is not None:
            way = f'maximise or minimise it, or require a time, as in "{self.name}>={goal.aim:g}"'
            raise InputError(f'"{self.name}" is a time to an event, which cannot be aimed at: {way}.', "aim")
        return -goal.sign * self.figure(goal)

    def figure(self, goal: Goal) -> Floats:
        return self.risks.outputs[:, 0]

    def _by(self, time: float) -> Floats:
        """The chance of the event by then."""
        if not 0 < time < np.inf:
            return np.full(len(self.risks.outputs), float(time > 0))
        try:
            return self.timing.at(time, self.name).task.expected(self.risks.outputs[:, 0])
        except InputError:
            span = f"from {self.timing.times[0]:g} until {abs(self.timing.longest):g}"
            raise InputError(
                f'The trials tell of "{self.name}" only {span}: require a time in that span.', "require"
            ) from None
