import subprocess
import sys

import numpy as np
import pytest
from scipy import linalg
from scipy.differentiate import jacobian
from scipy.optimize import least_squares

from leanfit.models.family import Sample
from leanfit.models.network import family as network
from leanfit.models.network.family import FAMILY
from tests.models.samples import batch_of, folds_of, sample_of, settings_of, task_of


def fit(sample, seed=0, **params):
    return FAMILY.fit(sample, settings_of(FAMILY, len(sample.x), sample.classes, **params), seed)


def flat(arrays):
    return np.concatenate([arrays["hidden"].ravel(), arrays["output"].ravel()])


def start_of(sample, hidden):
    settings = settings_of(FAMILY, len(sample.x), sample.classes, hidden=hidden)
    settings[3] = 0  # no epochs
    return flat(FAMILY.fit(sample, settings, 0))


def residuals_of(sample, hidden, decay):
    """Weights -> the weighted errors, followed by the decay's terms."""
    x = np.vstack([sample.x, np.ones(len(sample.y))])
    signs = np.where(sample.y == np.arange(sample.classes)[:, None], 1.0, -1.0)
    targets = signs - signs.mean(axis=0) if sample.classes > 2 else signs[1:] if sample.classes else sample.y[None]

    def residuals(weights):
        first, second = np.split(weights, [hidden * len(x)])
        activations = np.vstack([np.tanh(first.reshape(hidden, -1) @ x), x[-1]])
        errors = (second.reshape(len(targets), -1) @ activations - targets) * np.sqrt(sample.weights)
        return np.concatenate([errors.ravel(), np.sqrt(decay) * weights])

    return residuals


def scipy_steps(residuals, weights, steps):
    mu = 1e-3
    for _ in range(steps):
        slopes = jacobian(lambda w: np.apply_along_axis(residuals, 0, w), weights, initial_step=0.02, maxiter=1).df
        errors = residuals(weights)
        while True:
            trial = weights - linalg.solve(slopes.T @ slopes + mu * np.eye(len(weights)), slopes.T @ errors)
            if np.sum(residuals(trial) ** 2) < errors @ errors:
                break
            mu *= 10
        weights, mu = trial, mu / 10
    return weights


@pytest.mark.parametrize("decay", [0.0, 0.3])
@pytest.mark.parametrize(
    ("rows", "inputs", "hidden", "classes"),
    [
        *[(150, 3, 3, 0), (40, 5, 1, 2), (50, 2, 2, 3), (70, 9, 3, 5), (70, 1, 9, 3)],
        *[(21, 4, 6, 0), (16, 9, 9, 2), (11, 8, 4, 3), (8, 8, 4, 3), (10, 8, 4, 5)],
    ],
)
def test_its_steps_are_scipys_in_the_weights_and_in_the_rows_dimension(rows, inputs, hidden, classes, decay):
    sample = sample_of(rows, inputs, classes)
    start = start_of(sample, hidden)
    found = flat(fit(sample, hidden=hidden, decay=decay, validation=0, epochs=3))
    assert np.abs(found - start).max() > 0.1
    np.testing.assert_allclose(found, scipy_steps(residuals_of(sample, hidden, decay), start, 3), atol=1e-6)


@pytest.mark.parametrize("rows", [15, 80])
def test_without_validation_it_ends_where_minpack_finds_nothing_better(rows):
    sample = sample_of(rows, 4, 0)
    found, residuals = flat(fit(sample, hidden=3, decay=0.1, validation=0)), residuals_of(sample, 3, 0.1)
    assert np.sum(residuals(found) ** 2) == pytest.approx(2 * least_squares(residuals, found, method="lm").cost)


def test_the_early_stop_keeps_it_from_learning_noise():
    sample, new = sample_of(60, 5, 0), sample_of(500, 5, 0, seed=1).x
    noise = sample._replace(y=np.random.default_rng(2).normal(size=60))
    stopped, unstopped = (
        np.mean([FAMILY.predict(fit(noise, seed, validation=share), new) ** 2 for seed in range(10)])
        for share in (0.15, 0)
    )
    assert stopped < 0.5 < 2 < unstopped


def test_the_default_size_is_villars_first_equation():
    sizes = [settings_of(FAMILY, columns, 0)[0] for columns in (1, 4, 5, 6, 7, 30)]
    assert sizes == [4, 4, 6, 8, 10, 10]
    assert settings_of(FAMILY, 30, 0, hidden=2)[0] == 2


def test_the_seed_alone_decides_the_start():
    sample = sample_of(40, 3, 0)
    assert np.array_equal(flat(fit(sample, 5)), flat(fit(sample, 5)))
    assert not np.allclose(flat(fit(sample, 5)), flat(fit(sample, 6)))


@pytest.mark.parametrize("rows", [1, 2, 3])
def test_a_few_rows_of_one_class_predict_that_class(rows):
    sample = Sample(sample_of(rows, 2, 0).x, np.full(rows, 2.0), np.ones(rows), 3)
    assert (FAMILY.predict(fit(sample), sample.x).argmax(axis=1) == 2).all()


def test_thousands_of_inputs_are_fitted():
    sample = sample_of(30, 3000, 0)
    assert np.mean((FAMILY.predict(fit(sample, validation=0), sample.x)[:, 0] - sample.y) ** 2) < 1e-6


@pytest.mark.parametrize("classes", [0, 3])
def test_large_candidates_go_to_the_library_and_leave_small_ones_as_they_were(monkeypatch, classes):
    sample, folds = sample_of(400, 6, classes), folds_of(400, "repeated")
    task, batch = task_of(FAMILY, sample, folds), batch_of(FAMILY, [[0, 1], range(6)], classes, decay=0.01)
    before = FAMILY.cross_predict(task, batch).predictions
    monkeypatch.setattr(network, "MOST_ORDER", 40)
    after = FAMILY.cross_predict(task, batch).predictions
    assert np.array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])
    y = sample.y[folds.test_rows]
    assert np.mean(after[1].argmax(axis=1) != y if classes else (after[1, :, 0] - y) ** 2) < 0.35


def test_arrays_of_the_wrong_shape_are_refused():
    arrays = fit(sample_of(30, 3, 2))
    assert FAMILY.check(arrays, 3, 2)
    assert not any([FAMILY.check(arrays, 4, 2), FAMILY.check(arrays, 3, 1), FAMILY.check({}, 3, 2)])


def test_neither_the_network_nor_the_svm_needs_numba_to_be_loaded():
    script = "import sys, leanfit.models.network.family, leanfit.models.svm.family; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_adam_fits_an_output_of_plus_or_minus_one_to_each_class(monkeypatch):
    monkeypatch.setattr("leanfit.models.network.family.MOST_ORDER", 0)
    y = np.arange(300.0) % 3
    sample = sample_of(300, 3, 3)._replace(x=np.eye(3)[:, y.astype(int)], y=y)
    arrays = FAMILY.fit(sample, settings_of(FAMILY, 3, 3, hidden=8, validation=0, decay=0), 0)
    hidden, output = arrays["hidden"], arrays["output"]
    found = output[:, :-1] @ np.tanh(hidden[:, :-1] + hidden[:, -1:]) + output[:, -1:]
    np.testing.assert_allclose(found, 2 * np.eye(3) - 1, atol=0.1)
