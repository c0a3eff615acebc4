"""Average precision, as terms that add over rows."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.tasks.held_out import HeldOutTargets


def precision_terms(truth: HeldOutTargets, predictions: Floats) -> Floats:
    """(2, candidates, slots): over a repetition, the ratio of their sums is its pooled average precision.

    Each row's term holds its influence on that figure, so that sums over a resample vary as the figure would.
    """
    positive = truth.task.positive
    cases = truth.actual[positive] * truth.weights
    terms = np.empty((2, *predictions.shape[:2]))
    terms[1] = cases
    ends = truth.starts[:: (len(truth.starts) - 1) // truth.repetitions]
    for own in map(slice, ends, ends[1:]):
        for into, scores in zip(terms[0], predictions[:, own, positive], strict=True):
            into[own] = _parts(scores, cases[own], truth.weights[own])
    return terms


def _parts(scores: Floats, cases: Floats, weights: Floats) -> Floats:
    """`cases` is the weight of a positive row, and 0 for the others."""
    level = np.unique(-scores, return_inverse=True)[1]
    found, called = np.bincount(level, cases), np.bincount(level, weights).cumsum()
    precision = found.cumsum() / called
    # A row also moves the precision at every case that scores no higher than it does.
    rise, fall = (np.cumsum((found / called * each)[::-1])[::-1][level] for each in (1.0, precision))
    parts: Floats = cases * (precision[level] + rise) - weights * fall
    return parts
