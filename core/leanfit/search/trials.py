"""Held-out predictions of a few costly candidates, from only as many folds as it takes to compare them.

They are the last folds, because in time those have the most to train on. `rows.most` caps each training set.
"""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import TrainingRows
from leanfit.data.problem import Problem
from leanfit.evaluation.requests import Candidates, Fit
from leanfit.evaluation.training_set import folds_of
from leanfit.search.base import Context
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.spec.schemes import Split
from leanfit.stats.metrics import METRICS
from leanfit.tasks.held_out import HeldOutTargets

FOLDS = 5
SAMPLE = TrainingRows(most=2000)
ENOUGH_ROWS = 300


def try_out(
    problem: Problem, rows: TrainingRows, candidates: Candidates, seed: int
) -> Steps[tuple[HeldOutTargets, Floats]]:
    """The held-out rows, and (candidates, slots, outputs) predictions for them."""
    split, truth, folds = _enough_folds(problem, rows, seed)
    fits = yield from side_by_side([ask(Fit(rows.within(split, fold), candidates, seed)) for fold in folds])
    return _from_fold(truth, folds[0]), np.concatenate([each.predictions for each in fits], axis=1)


def held_out_losses(context: Context, model: Candidates, masks: Bools, metric: str) -> Steps[Floats]:
    """The losses of a model with each set of columns, on folds that the search has not seen."""
    empty = ~model.needed(masks).any(axis=1)
    asked = [(context.guess(), empty), (model.with_masks(masks[~empty]), ~empty)]
    losses = np.empty(len(masks))
    for candidates, which in asked:
        if which.any():
            truth, predictions = yield from try_out(context.problem, SAMPLE, candidates, context.seed + 1)
            losses[which] = METRICS[metric].losses(truth, predictions)
    return losses


def _enough_folds(problem: Problem, rows: TrainingRows, seed: int) -> tuple[Split, HeldOutTargets, range]:
    split = Split(FOLDS, 1, seed)
    truth = folds_of(problem, rows.at_most(None), split)[1]
    first = max(int(np.searchsorted(truth.starts, truth.starts[-1] - ENOUGH_ROWS, side="right")) - 1, 0)
    return split, truth, range(first, len(truth.starts) - 1)


def _from_fold(truth: HeldOutTargets, first: int) -> HeldOutTargets:
    start = truth.starts[first]
    class_weights = None if truth.fold_class_weights is None else truth.fold_class_weights[first:]
    starts = truth.starts[first:] - start
    return replace(
        truth, y=truth.y[start:], weights=truth.weights[start:], starts=starts, fold_class_weights=class_weights
    )
