import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from leanfit.tasks.calibration import FLOOR, learn_calibration
from leanfit.tasks.calibration_solver import BIAS_PRIOR, TEMPERATURE_PRIOR


@pytest.mark.parametrize("classes", [2, 3, 11])
def test_a_calibration_has_the_least_penalised_log_loss(classes):
    random = np.random.default_rng(0)
    true, weights = random.dirichlet(np.ones(classes), size=200), random.uniform(0.5, 2, 200)
    y = (random.random((200, 1)) > true.cumsum(axis=1)).sum(axis=1)
    given = np.sqrt(true * np.arange(1, classes + 1))
    given /= given.sum(axis=1, keepdims=True)

    def loss(point):
        logs = log_softmax(point[0] * np.log(given + FLOOR) + point[1:], axis=1)[np.arange(200), y]
        return (TEMPERATURE_PRIOR * (point[0] - 1) ** 2 + BIAS_PRIOR * point[1:] @ point[1:]) / 2 - weights @ logs

    found = learn_calibration(given, y.astype(float), weights)
    np.testing.assert_allclose(
        [found.inverse_temperature, *found.bias], minimize(loss, np.ones(classes + 1)).x, atol=1e-3
    )
