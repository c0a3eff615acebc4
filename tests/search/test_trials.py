import numpy as np

from leanfit.data.folds import TrainingRows
from leanfit.evaluation.answering import answer
from leanfit.evaluation.requests import Candidates
from leanfit.models.family import load_family
from leanfit.search.steps import Branches
from leanfit.search.trials import race
from tests.problems import plan_of, planted


def raced(rows, **columns):
    frame = planted(rows, 3, lambda x: 5 * x[:, 0]).assign(**columns)
    problem = plan_of(frame, **{key: key for key in columns}).problem
    masks = np.array([[0, 1, 0], [1, 0, 0], [1, 0, 1]], bool)
    steps, asked = race(problem, TrainingRows(), Candidates(load_family("ridge"), masks, np.ones((3, 1))), 0), []
    return asked, *finished(problem, steps, asked)


def finished(problem, steps, asked):
    reply = None
    while True:
        try:
            request = steps.send(reply)
        except StopIteration as stop:
            return stop.value
        if isinstance(request, Branches):
            reply = [finished(problem, branch, asked) for branch in request.steps]
        else:
            asked.append(len(request.candidates))
            reply = answer(problem, request)


def test_a_hopeless_candidate_gets_no_second_fold():
    asked, hopeful, truth, predictions = raced(400)
    assert asked == [3, 2]
    assert hopeful.tolist() == [1, 2]
    assert predictions.shape == (2, 160, 1)
    assert np.corrcoef(predictions[0, :, 0], truth.y)[0, 1] > 0.95


def test_one_fold_of_many_rows_is_enough():
    asked, hopeful, truth, _ = raced(2000)
    assert (asked, len(hopeful), len(truth.y)) == ([3], 3, 400)


def test_small_groups_in_the_last_folds_do_not_decide_alone():
    _, hopeful, truth, predictions = raced(1005, groups=np.repeat(range(5), [500, 300, 200, 3, 2]))
    assert np.diff(truth.starts).tolist() == [300, 200, 3, 2]
    assert predictions.shape == (len(hopeful), 505, 1) == (3, 505, 1)
    assert np.corrcoef(predictions[1, :, 0], truth.y)[0, 1] > 0.95
