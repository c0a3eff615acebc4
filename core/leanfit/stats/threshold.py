"""The threshold on a probability that reaches a required sensitivity or specificity. docs/estimate.md has the why."""

import math
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Floats, Ints

SPARE_CASES = 0.4
"""Of the misses allowed, this much of one is held back, as the model that ships is not one of the folds'."""
DRIFT = 0.5
"""The other rate varies from one fit to the next, by this much of the variance of a share of as many rows as there
are cases. benchmarks/marker_study.py checks the intervals that follow."""
MOST_REPEATS = 2.0
"""A large batch of unlike rows is worth far more than one row."""
FEWEST_MISSES = 5
"""With room for fewer, new rows may well be missed twice as often as was allowed."""


def cases_needed(level: float) -> int:
    return math.ceil(FEWEST_MISSES / (1 - level) - 1e-6)


def other_rate_widening(cases: float, others: float) -> float:
    """However many other rows were tested, the model that ships rests on the few cases."""
    return math.sqrt(1 + DRIFT * others / max(cases, 1.0))


def repeats_widening(called: Floats, weights: Floats, classes: Ints, units: Ints) -> float:
    """Repeated rows measure a fold's rates better, but do not bring the model that ships any nearer to the folds'.

    So a rate's variance is raised to what it would be if each unit's rows agreed, though not past MOST_REPEATS times.
    """
    errors = called - (np.bincount(classes, weights * called) / np.bincount(classes, weights))[classes]
    agreeing = np.bincount(units, weights) @ np.bincount(units, weights * errors**2)
    found = np.square(np.bincount(units, weights * errors)).sum()
    return math.sqrt(min(agreeing / found, MOST_REPEATS)) if found else 1.0


def decision_weights(threshold: float, positive: int) -> Floats:
    """(2,): the class weights under which a row is called positive if its probability is above the threshold."""
    return np.where(np.arange(2) == positive, 1 - threshold, threshold)


@dataclass(frozen=True, eq=False)
class Cases:
    """Held-out rows of one class, lowest first by the probability given to the class that must be found."""

    scores: Floats
    weights: Floats
    units: Ints

    @classmethod
    def of(cls, scores: Floats, weights: Floats, units: Ints) -> "Cases":
        order = np.argsort(scores, kind="stable")
        return cls(scores[order], weights[order], units[order])

    def without(self, units: Ints) -> "Cases":
        which = ~np.isin(self.units, units)
        return Cases(self.scores[which], self.weights[which], self.units[which])

    @property
    def count(self) -> float:
        """How many independent cases of equal weight they are worth (Kish)."""
        by_unit = np.bincount(self.units, self.weights)
        return float(by_unit.sum() ** 2 / (by_unit @ by_unit)) if len(by_unit) else 0.0

    def cut(self, level: float) -> float:
        """The score that this share of new cases will exceed, on average.

        A new case falls below the k-th lowest of n with chance k / (n + 1). Cases that tie with the cut are above it.
        """
        if not (count := self.count):
            return 0.0
        rank = (1 - level) * (count + 1) - SPARE_CASES
        middles = (self.weights.cumsum() - self.weights / 2) / self.weights.sum()
        score = float(np.interp((rank - 0.5) / count, middles, self.scores))
        return score - 1e-6 * min(score, 1 - score) - 1e-12


def cut_between(cases: Cases, others: Cases, level: float) -> float:
    """The cut of `cases` or, if all `others` score lower, halfway down to them: no case is missed for nothing."""
    cut = cases.cut(level)
    return min(cut, (cut + float(others.scores[-1])) / 2) if len(others.scores) else cut
