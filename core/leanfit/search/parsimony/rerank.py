"""ReRank (Urraca et al. 2018): order by loss, then by complexity among those that are as good as each other.

Candidates come sorted by loss, and each gets the position of its anchor. The best is the first anchor. Its tier runs
up to the first candidate that is worse than it, which is the next anchor.
"""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.native.compiling import kernel
from leanfit.student import t_quantile

SIGNIFICANCE = 0.1
"""Stricter on the simpler model than the usual 0.05, at which a test on ten folds misses real losses."""


def tiers_by_test(fold_loss: Floats) -> Ints:
    """Worse is a higher `fold_loss` (candidates, folds), by a one-sided paired t-test."""
    # A metric may be undefined in a fold, such as one that lacks a class.
    fold_loss = fold_loss.compress(np.isfinite(fold_loss.sum(axis=0)), axis=1)
    count, folds = fold_loss.shape
    return _tiers(fold_loss, t_quantile(folds - 1, 1 - SIGNIFICANCE)) if folds > 1 else np.arange(count)


@kernel
def _tiers(fold_loss: Floats, critical: float) -> Ints:
    count, folds = fold_loss.shape
    anchors = np.zeros(count, np.int64)
    for candidate in range(1, count):
        anchor, mean, squares = anchors[candidate - 1], 0.0, 0.0
        for fold in range(folds):
            mean += (fold_loss[candidate, fold] - fold_loss[anchor, fold]) / folds
        for fold in range(folds):
            squares += (fold_loss[candidate, fold] - fold_loss[anchor, fold] - mean) ** 2
        anchors[candidate] = candidate if mean > critical * np.sqrt(squares / (folds * (folds - 1))) else anchor
    return anchors


def tiers_by_tolerance(loss: Floats, tolerance: float) -> Ints:
    """Worse is a loss that is higher by more than this share."""
    losses, anchors = loss.tolist(), [0]
    for candidate, own in enumerate(losses[1:], 1):
        bar = losses[anchors[-1]]
        anchors.append(candidate if own - bar > tolerance * abs(bar) else anchors[-1])
    return np.array(anchors)
