import numpy as np

from leanfit.data.folds import Rows
from leanfit.evaluation.answering import answer
from leanfit.evaluation.requests import Candidates
from leanfit.models.family import load_family
from leanfit.search.trials import race
from tests.problems import plan_of, planted


def raced(rows):
    problem = plan_of(planted(rows, 3, lambda x: 5 * x[:, 0])).problem
    masks = np.array([[0, 1, 0], [1, 0, 0], [1, 0, 1]], bool)
    steps, asked, reply = race(problem, Rows(), Candidates(load_family("ridge"), masks, np.ones((3, 1))), 0), [], None
    while True:
        try:
            request = steps.send(reply)
        except StopIteration as stop:
            return asked, *stop.value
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
