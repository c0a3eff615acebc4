from dataclasses import replace

import numpy as np
import pytest

from leanfit.data.folds import TrainingRows
from leanfit.evaluation.backlog import Backlog
from leanfit.evaluation.requests import Candidates, Fit, Fits
from leanfit.models.family import load_family


def fit_of(columns):
    return Fit(TrainingRows(), Candidates(load_family("ridge"), np.arange(2000)[None] < columns, np.ones((1, 1))), 0)


@pytest.mark.parametrize(("columns", "brief"), [(1, True), (4, True), (2000, False)])
def test_a_quick_fit_of_few_columns_does_not_make_one_of_many_brief(columns, brief):
    """Brief work runs on the job's own thread, where neither a time limit nor Ctrl-C can stop it."""
    backlog = Backlog()
    backlog.add(0, fit_of(3))
    assert not backlog.is_brief()
    backlog.finish(backlog.take()[0], Fits(np.zeros((1, 5, 1)), np.empty((1, 0)), ()), 1e-4)
    backlog.add(1, fit_of(columns))
    assert backlog.is_brief() == brief


def test_work_is_that_of_the_requests_that_are_neither_answered_nor_withdrawn():
    backlog, fits = Backlog(), Fits(np.zeros((1, 5, 1)), np.empty((1, 0)), ())
    one = fit_of(3)
    for ticket, count in enumerate([1, 4, 2]):
        backlog.add(ticket, replace(one, candidates=one.candidates[[0] * count]))
    backlog.finish(backlog.take()[0], fits, 2.0)
    backlog.take()
    assert backlog.work() == (2.0 * (3 + 2), 2.0 * (4 + 2))
    backlog.withdraw([1])
    assert backlog.work() == (2.0 * 2, 2.0 * 2)
