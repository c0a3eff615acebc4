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
from leanfit.decisions.beliefs import Belief, Moments
from leanfit.decisions.forecasts import Bell, Forecast, Shares
from leanfit.decisions.scales import Power
from leanfit.decisions.wishes import Goal
from leanfit.result import Label
from leanfit.table import Column

MOST_FREEDOM = 100
SIGNAL = 0.6
"""The share of the variance that the errors of trials left out must stay under. They flatter, so it is well below 1."""
FLATTERY = 2.5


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
    beliefs: list[Belief]
    has_signal: bool
    """Whether each trial is predicted from the others better than by their average."""

    def look(self, inputs: Floats) -> list[Moments]:
        """What each belief expects at coded inputs (inputs, rows). The other methods take this."""
        return [belief.moments(inputs) for belief in self.beliefs]

    def deviation(self, seen: Sequence[Moments]) -> Floats:
        """That of `latent`, once the trials under way are in."""
        return np.sqrt(sum(map(Belief.doubt, self.beliefs, seen), start=np.zeros(1)) / len(seen))

    @abstractmethod
    def forecast(self, seen: Sequence[Moments]) -> Forecast: ...

    @abstractmethod
    def latent(self, seen: Sequence[Moments], goal: Goal) -> Floats:
        """What the goal is about, on an even scale on which higher is better. For an aim, it is the miss."""


class Quantity(Surrogate):
    def __init__(self, inputs: Floats, values: Floats, random: np.random.Generator) -> None:
        self.scale = Power.learn(values)
        y = self.scale.forth(values)
        self.beliefs = [Belief(inputs, y, random)]
        self.rows, self.unknowns = len(y), min(len(inputs), len(y))
        self.error = float(np.mean((y - self.beliefs[0].left_out) ** 2))
        self.has_signal = self.error < SIGNAL * y.var()

    def forecast(self, seen: Sequence[Moments]) -> Forecast:
        """Length scales that were fitted to few rows flatter them, the more so the more of them there are."""
        variance = np.maximum(seen[0].variance + self.beliefs[0].noise, self.error)
        spread = np.sqrt(variance * (1 + FLATTERY * self.unknowns / self.rows))
        return Bell(seen[0].mean, spread, min(self.rows - 1, MOST_FREEDOM), self.scale)

    def latent(self, seen: Sequence[Moments], goal: Goal) -> Floats:
        aim = 0.0 if goal.aim is None else float(self.scale.forth(np.array([goal.aim]))[0])
        return goal.sign * (seen[0].mean - aim)


class Classes(Surrogate):
    """Each class against the rest. Of two, the second's process serves both."""

    def __init__(self, inputs: Floats, codes: Floats, labels: Sequence[Label], random: np.random.Generator) -> None:
        self.labels = labels
        sides = [(codes == code).astype(np.float64) for code in range(len(labels) == 2, len(labels))]
        self.beliefs = [Belief(inputs, side, random, logistic=True) for side in sides]
        errors = [np.mean((side - expit(each.left_out)) ** 2) for side, each in zip(sides, self.beliefs, strict=True)]
        self.has_signal = bool(sum(errors) < SIGNAL * sum(side.var() for side in sides))

    def forecast(self, seen: Sequence[Moments]) -> Forecast:
        shares = np.array([expit(each.mean / _softening(each.variance)) for each in seen])
        if len(self.labels) == 2:
            shares = np.vstack([1 - shares, shares])
        return Shares.of((shares / shares.sum(axis=0) if len(shares) > 1 else shares).T, self.labels)

    def latent(self, seen: Sequence[Moments], goal: Goal) -> Floats:
        odds: Floats = logit(self.forecast(seen).figure(goal).clip(1e-9, 1 - 1e-9))
        return goal.sign * odds

    def deviation(self, seen: Sequence[Moments]) -> Floats:
        return super().deviation(seen) / _softening(np.mean([each.variance for each in seen], axis=0))


def _softening(variance: Floats) -> Floats:
    """Uncertain log odds give about the chance that sure ones do when divided by this (MacKay 1992)."""
    return np.sqrt(1 + math.pi * variance / 8)


def learn_surrogate(inputs: Floats, outcome: Column, random: np.random.Generator) -> Surrogate:
    """From the rows in which the outcome is known."""
    known = ~np.isnan(outcome.values)
    if outcome.levels:
        return Classes(inputs[:, known], outcome.values[known], outcome.levels, random)
    return Quantity(inputs[:, known], outcome.values[known], random)
