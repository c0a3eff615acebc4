import numpy as np
import pytest
from scipy.stats import multivariate_normal

from leanfit.data.folds import TrainingRows
from leanfit.evaluation.answering import answer
from leanfit.evaluation.requests import Candidates, Score
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.spec.schemes import Split
from tests.problems import plan_of, planted


@pytest.mark.parametrize("inputs", [3, 40])
def test_ridges_evidence_is_the_highest_normal_density_on_its_grid(inputs):
    random, ridge = np.random.default_rng(0), load_family("ridge")
    x = random.normal(size=(inputs, 20))
    y = x[0] + random.normal(size=20)
    shapes = [np.eye(20) + x.T @ x / alpha for alpha in ridge.settings[0].grid]
    expected = max(multivariate_normal.logpdf(y, cov=each * (y @ np.linalg.solve(each, y)) / 20) for each in shapes)
    assert ridge.evidence(x, y[None], np.ones(20), np.ones(1)) == pytest.approx(expected)


def test_the_loss_is_about_the_share_of_the_variance_that_the_columns_leave():
    problem = plan_of(planted(150, 3, lambda x: np.sqrt(2) * np.cos(x[:, 0]) + x[:, 1], noise=0.5)).problem
    masks, process = np.array([[0, 0, 1], [0, 1, 0], [1, 1, 0]], bool), load_family("gaussian-process")
    candidates = Candidates(process, masks, np.tile(encode_settings(process.settings, {}), (3, 1)))
    losses = answer(problem, Score(TrainingRows(), candidates, Split(5), "mse", 0, by_evidence=True)).loss
    assert losses == pytest.approx(np.array([1.65, 0.65, 0.25]) / 1.65, abs=0.1)
