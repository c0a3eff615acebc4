"""What the trials so far say of each outcome, by Gaussian processes on all the settings."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from leanfit.arrays import Floats
from leanfit.data.coding import Coding, learn_coding
from leanfit.data.factors import Factor
from leanfit.decisions.beliefs import Belief
from leanfit.decisions.forecasts import Bell, Forecast, Shares
from leanfit.decisions.scales import Power
from leanfit.decisions.wishes import Goal
from leanfit.result import Label
from leanfit.table import Column


@dataclass(frozen=True, eq=False)
class Inputs:
    """From settings (factors, rows) to what a process takes."""

    coding: Coding
    logarithmic: list[int]

    @classmethod
    def learn(cls, factors: Sequence[Factor], x: Floats) -> "Inputs":
        """`x` holds the trials and settings that might be tried, so that a column with one value so far has a scale."""
        logarithmic = [
            place for place, factor in enumerate(factors) if factor.logarithmic and not (x[place] <= 0).any()
        ]
        categorical = np.array([bool(factor.levels) for factor in factors])
        return cls(learn_coding(_with_logarithms(x, logarithmic), categorical), logarithmic)

    def of(self, x: Floats) -> Floats:
        return self.coding.apply(_with_logarithms(x, self.logarithmic))


def _with_logarithms(x: Floats, places: list[int]) -> Floats:
    if places:
        x = x.copy()
        x[places] = np.log(np.maximum(x[places], 1e-300))
    return x


class Surrogate(ABC):
    """Its methods take coded inputs (inputs, rows)."""

    beliefs: list[Belief]
    has_signal: bool
    """Whether each trial is predicted from the others better than by their average."""

    @abstractmethod
    def forecast(self, inputs: Floats) -> Forecast: ...

    @abstractmethod
    def latent(self, inputs: Floats, goal: Goal) -> tuple[Floats, Floats]:
        """The mean and deviation of what the goal is about, on an even scale. For an aim, the mean is the miss."""


class Quantity(Surrogate):
    def __init__(self, inputs: Floats, values: Floats) -> None:
        self.scale = Power.learn(values)
        y = self.scale.forth(values)
        self.beliefs = [Belief(inputs, y)]
        self.rows = len(y)
        self.error = float(np.mean((y - self.beliefs[0].left_out) ** 2))
        self.has_signal = self.error < 0.8 * y.var()

    def forecast(self, inputs: Floats) -> Forecast:
        belief = self.beliefs[0]
        mean, variance = belief.moments(inputs)
        spread = np.sqrt(np.maximum(variance + belief.noise, self.error) * (1 + len(inputs) / self.rows))
        return Bell(mean, spread, self.rows - 1, self.scale)

    def latent(self, inputs: Floats, goal: Goal) -> tuple[Floats, Floats]:
        mean, variance = self.beliefs[0].moments_once_run(inputs)
        aim = 0.0 if goal.aim is None else self.scale.forth(np.array([goal.aim]))[0]
        return goal.sign * (mean - aim), np.sqrt(variance)


class Classes(Surrogate):
    """Each class against the rest. Of two, the second's process serves both."""

    def __init__(self, inputs: Floats, codes: Floats, labels: Sequence[Label]) -> None:
        self.labels = labels
        sides = [(codes == code).astype(np.float64) for code in range(len(labels) == 2, len(labels))]
        self.beliefs = [Belief(inputs, side, logistic=True) for side in sides]
        errors = [np.mean((side - expit(each.left_out)) ** 2) for side, each in zip(sides, self.beliefs, strict=True)]
        self.has_signal = bool(sum(errors) < 0.8 * sum(side.var() for side in sides))

    def forecast(self, inputs: Floats) -> Forecast:
        moments = (belief.moments(inputs) for belief in self.beliefs)
        # MacKay's approximation of the mean of a logistic function of a normal number.
        shares = np.array([expit(mean / np.sqrt(1 + math.pi * variance / 8)) for mean, variance in moments])
        if len(self.labels) == 2:
            shares = np.vstack([1 - shares, shares])
        return Shares.of((shares / shares.sum(axis=0) if len(shares) > 1 else shares).T, self.labels)

    def latent(self, inputs: Floats, goal: Goal) -> tuple[Floats, Floats]:
        odds = logit(self.forecast(inputs).figure(goal).clip(1e-9, 1 - 1e-9))
        variance = np.mean([belief.moments_once_run(inputs)[1] for belief in self.beliefs], axis=0)
        return goal.sign * odds, np.sqrt(variance / (1 + math.pi * variance / 8))


def learn_surrogate(inputs: Floats, outcome: Column) -> Surrogate:
    """From the rows in which the outcome is known."""
    known = ~np.isnan(outcome.values)
    if outcome.levels:
        return Classes(inputs[:, known], outcome.values[known], outcome.levels)
    return Quantity(inputs[:, known], outcome.values[known])
