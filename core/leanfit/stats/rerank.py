"""ReRank (Urraca et al. 2018): order by loss, then by complexity among those that are as good as each other."""

import numpy as np
from scipy.special import stdtrit

from leanfit.arrays import Bools, Floats, Ints

SIGNIFICANCE = 0.1
"""Stricter on the simpler model than the usual 0.05, at which a test on ten folds misses real losses."""


def significantly_worse(fold_loss: Floats) -> Bools:
    """[a, b]: whether b's `fold_loss` (candidates, folds) is above a's, by a one-sided paired t-test."""
    # A metric may be undefined in a fold, such as one that lacks a class.
    fold_loss = fold_loss[:, np.isfinite(fold_loss).all(axis=0)]
    count, folds = fold_loss.shape
    if folds < 2:
        return np.ones((count, count), bool)
    fold_loss = fold_loss - fold_loss[0]  # differences are unchanged, and lose fewer digits
    means = fold_loss.sum(axis=1) / folds
    centred = fold_loss - means[:, None]
    products = centred @ centred.T
    squares = products.diagonal()
    errors = np.sqrt(np.maximum(squares + squares[:, None] - 2 * products, 0.0) / (folds * (folds - 1)))
    worse: Bools = means - means[:, None] > stdtrit(folds - 1, 1 - SIGNIFICANCE) * errors
    return worse


def tiers(worse: Bools) -> Ints:
    """For candidates sorted by loss: the position of each one's anchor.

    The best is the first anchor. Its tier runs up to the first candidate that is `worse`, which is the next anchor.
    """
    positions = np.arange(len(worse))
    later = worse & (positions > positions[:, None])
    successors, anchors, anchor = later.argmax(axis=1).tolist(), np.zeros(len(worse), np.int64), 0
    while anchor := successors[anchor]:
        anchors[anchor:] = anchor
    return anchors
