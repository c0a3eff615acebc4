"""Paired tests for models that were judged on one test set, where `compare` has no outer folds to pair."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import stats

from leanfit.arrays import Bools, Floats
from leanfit.stats.estimates import SIGNIFICANCE
from leanfit.stats.paired import holm


def winners(losses: Floats) -> Bools:
    """Of (models, test rows): the lowest mean, and those that a paired t test cannot tell from it.

    As in `compare`, the p-values are adjusted over all pairs, because the best was not known beforehand.
    """
    pairs = list(itertools.combinations(range(len(losses)), 2))
    chances = [stats.ttest_rel(losses[a], losses[b]).pvalue if (losses[a] != losses[b]).any() else 1 for a, b in pairs]
    best, won = losses.mean(axis=1).argmin(), np.zeros(len(losses), bool)
    won[best] = True
    for pair, chance in zip(pairs, holm(np.array(chances)), strict=True):
        if best in pair and chance >= SIGNIFICANCE:
            won[list(pair)] = True
    return won


@dataclass(frozen=True)
class Ratio:
    """A geometric mean, its 95% interval, and the two-sided p-value against 1."""

    value: float
    low: float
    high: float
    p: float


def ratio(first: Floats, second: Floats) -> Ratio:
    """`first` over `second`, both (tables, ...). A table counts once, as its models share their rows."""
    logs = np.log(first / second).reshape(len(first), -1).mean(axis=1)
    test = stats.ttest_1samp(logs, 0)
    low, high = np.exp(test.confidence_interval())
    return Ratio(np.exp(logs.mean()), low, high, test.pvalue)
