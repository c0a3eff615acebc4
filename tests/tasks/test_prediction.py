import numpy as np
import pytest

from leanfit.errors import InputError
from leanfit.evaluation.codec import decode, encode
from leanfit.tasks.classification import Classification
from leanfit.tasks.intervals import Doubts, Interval
from leanfit.tasks.prediction import Quantities
from leanfit.tasks.regression import Regression
from leanfit.tasks.target import stored_task

MEANS = Regression().prediction(np.array([[10.0], [20.0]]), None)
SECOND_IS_BLANK = Doubts(np.zeros(2), np.zeros(2), np.array([[0.0, 1.0]]))


def test_a_quantity_has_no_spread_until_an_interval_gives_it_one():
    interval = Interval(half_width=3, log=False, coverage=0.9, rows=50, blanks=(4,))
    columns = Quantities(MEANS.outputs, interval.around(MEANS.point, SECOND_IS_BLANK).ends()).columns(())
    assert (MEANS.point.tolist(), MEANS.columns(())) == ([10, 20], {})
    assert {name: ends.tolist() for name, ends in columns.items()} == {"low": [7, 15], "high": [13, 25]}


def test_under_a_log_the_spread_is_a_factor():
    interval = Interval(half_width=np.log(2), log=True, coverage=0.9, rows=50)
    np.testing.assert_allclose(interval.around(MEANS.point, SECOND_IS_BLANK).ends(), [[5, 10], [20, 40]])


def test_a_quantity_has_no_probabilities():
    with pytest.raises(InputError, match="Only a classifier"):
        _ = MEANS.probabilities


def test_class_weights_move_the_decision_and_not_the_probabilities():
    outputs = np.array([[0.7, 0.3], [0.9, 0.1]])
    plain, weighted = (Classification(2, 1).prediction(outputs, weights) for weights in (None, np.array([1.0, 3.0])))
    assert (plain.point.tolist(), weighted.point.tolist()) == ([0, 0], [1, 0])
    assert weighted.columns(["ok", "bad"])["p_bad"].tolist() == [0.3, 0.1]


@pytest.mark.parametrize(("task", "labels"), [(Regression(), ()), (Classification(2, 1), ("ok", "bad"))])
def test_a_task_comes_back_from_a_worker_and_from_a_file_of_either_format(task, labels):
    assert decode(encode(task)) == task
    assert stored_task(task.name, labels, task.positive) == stored_task(None, labels, task.positive) == task
