from dataclasses import replace

import numpy as np

from leanfit.data.folds import TrainingRows
from leanfit.evaluation.answering import answer
from leanfit.evaluation.backlog import Backlog
from leanfit.evaluation.codec import decode, encode
from leanfit.evaluation.requests import Candidates, Fit
from leanfit.models.family import load_family
from tests.problems import problem_of


def test_a_local_answer_is_laid_out_as_one_that_crossed_the_broker():
    """A model in Fortran order, as the svm's is, predicts other last bits than its decoded copy."""
    x = np.random.default_rng(0).normal(size=(20, 3))
    candidate = Candidates(load_family("ridge"), np.ones((1, 3), bool), np.ones((1, 1)))
    request = Fit(TrainingRows(), candidate, 0, with_models=True)
    fits = answer(problem_of(x, x[:, 0]), request)
    fits = replace(fits, models=(replace(fits.models[0], arrays={"vectors": x.T}),))
    backlog = Backlog()
    backlog.add(0, request)

    local = backlog.finish(backlog.take()[0], fits, 0.1).models[0].arrays["vectors"]

    assert local.strides == decode(encode(fits)).models[0].arrays["vectors"].strides != x.T.strides
    assert np.array_equal(local, x.T)
