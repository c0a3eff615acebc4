"""What `ridge` and `kernel-ridge` share: their targets, and the rows laid out so that each fold is one run."""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, CrossValidation, Sample
from leanfit.models.settings import Setting
from leanfit.native.compiling import kernel
from leanfit.native.products import exponentiate

ALPHA = Setting("alpha", 1.0, tuned=(1e-5, 1e5), log=True)
LEAST_ALPHA = 1e-8
"""A smaller penalty would be lost in rounding, and identical inputs would then have no solution."""


class FoldLayout(NamedTuple):
    order: Ints
    """(repetitions, rows): the rows, block by block."""
    bounds: Ints
    """(folds, 2): where each fold's block starts and stops in its repetition's order."""
    targets: Floats


def layout_of(sample: Sample, folds: Folds) -> FoldLayout:
    order = np.argsort(folds.block_of, axis=1, kind="stable")
    edges = np.array([np.sort(blocks).searchsorted(np.arange(folds.blocks + 1)) for blocks in folds.block_of])
    return FoldLayout(order, np.column_stack([edges[:, :-1].ravel(), edges[:, 1:].ravel()]), targets_of(sample))


def targets_of(sample: Sample) -> Floats:
    """(outputs, rows): the target, or class indicators scaled so that a softmax of their fit is about right."""
    if not sample.classes:
        return sample.y[None].copy()
    # At a scale of `classes` the softmax has the slope of the fit itself; a real signal calls for a little more.
    indicators: Floats = (sample.y == np.arange(sample.classes)[:, None]) * (sample.classes + 1.0)
    return indicators


def blank_scores(cv: CrossValidation, batch: Batch) -> CrossPredictions:
    """For kernels to fill. What they leave is a failed fit."""
    shape = len(batch.settings), len(cv.folds.test_rows), max(cv.sample.classes, 1)
    return CrossPredictions(np.full(shape, np.nan), np.zeros(shape[0]))


def as_predictions(scores: CrossPredictions) -> CrossPredictions:
    """Turn class scores into probabilities, in place."""
    if (classes := scores.predictions.shape[2]) > 1:
        _softmax(scores.predictions.reshape(-1), classes)
    return scores


@kernel
def _softmax(cells: Floats, classes: int) -> None:
    for first in range(0, len(cells), classes):
        highest = cells[first]
        for cell in range(first + 1, first + classes):
            highest = max(highest, cells[cell])
        for cell in range(first, first + classes):
            cells[cell] -= highest
    exponentiate(cells, 1.0)
    for first in range(0, len(cells), classes):
        total = 0.0
        for cell in range(first, first + classes):
            total += cells[cell]
        for cell in range(first, first + classes):
            cells[cell] /= total
