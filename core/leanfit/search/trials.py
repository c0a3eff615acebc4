"""Held-out predictions of a few costly candidates, from only as many folds as it takes to compare them."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.folds import Rows
from leanfit.data.problem import Problem
from leanfit.evaluation.design import folds_of
from leanfit.evaluation.requests import Candidates, Fit
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.spec.schemes import Split
from leanfit.stats.metrics import Truth

FOLDS = 5
ENOUGH_ROWS = 300


def try_out(problem: Problem, rows: Rows, candidates: Candidates, seed: int) -> Steps[tuple[Truth, Floats]]:
    """The held-out rows, and (candidates, slots, outputs) predictions for them. `rows.most` caps each training set."""
    split = Split(FOLDS, 1, seed)
    truth = folds_of(problem, rows.at_most(None), split)[1]
    # The last folds, because in time those have the most to train on.
    first = max(int(np.searchsorted(truth.starts, truth.starts[-1] - ENOUGH_ROWS, side="right")) - 1, 0)
    folds, start = range(first, len(truth.starts) - 1), truth.starts[first]
    fits = yield from side_by_side([ask(Fit(rows.within(split, fold), candidates, seed)) for fold in folds])
    starts = truth.starts[first:] - start
    leanings = None if truth.fold_leanings is None else truth.fold_leanings[first:]
    tested = replace(truth, y=truth.y[start:], weights=truth.weights[start:], starts=starts, fold_leanings=leanings)
    return tested, np.concatenate([each.predictions for each in fits], axis=1)
