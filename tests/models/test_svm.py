from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.svm import SVC, SVR

from leanfit.models.family import Sample
from leanfit.models.svm import problem, solver
from leanfit.models.svm.family import FAMILY, KERNELS
from tests.models.samples import SCHEMES, batch_of, folds_of, sample_of, settings_of, task_of


def noisy(rows, inputs, classes, seed=0):
    sample = sample_of(rows, inputs, classes, seed)
    sample.y[::4] = np.random.default_rng(seed).permutation(sample.y[::4])
    return sample


def fit(sample, **params):
    return FAMILY.fit(sample, settings_of(FAMILY, len(sample.x), sample.classes, **params), 0)


def libsvm(sample, **params):
    params = {"gamma": 1 / len(sample.x), "coef0": 1, "tol": 1e-6} | params
    return (SVC if sample.classes else SVR)(**params).fit(sample.x.T, sample.y, sample.weights)


def decisions_of(probabilities):
    return np.log(probabilities[..., 1] / probabilities[..., 0]) / 2


SETTINGS = [{"kernel": kernel} for kernel in KERNELS] + [
    {"kernel": "rbf", "C": 50, "gamma": 0.1},
    {"kernel": "poly", "C": 0.05, "degree": 2, "coef0": 0.5},
    {"kernel": "linear", "C": 1e-4},
]


@pytest.mark.parametrize("params", [*SETTINGS, {"epsilon": 0}, {"epsilon": 0.6}, {"epsilon": 50}], ids=str)
def test_regression_equals_scikit_learns(params):
    sample, new = noisy(90, 3, 0), sample_of(50, 3, 0, seed=1).x / 2
    arrays, peer = fit(sample, **params), libsvm(sample, **params)
    np.testing.assert_allclose(FAMILY.predict(arrays, new)[:, 0], peer.predict(new.T), atol=5e-3)
    assert FAMILY.complexity(arrays) == pytest.approx(len(peer.support_), abs=2)


@pytest.mark.parametrize("params", SETTINGS, ids=str)
def test_two_classes_get_scikit_learns_decisions(params):
    sample, new = noisy(90, 3, 2), sample_of(50, 3, 0, seed=1).x / 2
    found = decisions_of(FAMILY.predict(fit(sample, **params), new))
    np.testing.assert_allclose(found, libsvm(sample, **params).decision_function(new.T), atol=5e-3)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("present", [(0, 1, 2, 3, 4), (1, 2, 4)])
def test_the_likeliest_of_many_classes_wins_libsvms_vote_ties_included(kernel, present):
    sample, new = sample_of(100, 3, 5), sample_of(1000, 3, 0, seed=1).x
    sample.y[:] = np.random.default_rng(0).choice(present, 100)
    peer = libsvm(sample, kernel=kernel, decision_function_shape="ovo")
    clear = np.abs(peer.decision_function(new.T)).min(axis=1) > 0.02
    found = FAMILY.predict(fit(sample, kernel=kernel), new).argmax(axis=1)
    assert clear.mean() > 0.7
    np.testing.assert_array_equal(found[clear], peer.predict(new.T)[clear])


@pytest.mark.parametrize("classes", [2, 4])
def test_training_rows_of_one_class_predict_that_class(classes):
    sample = sample_of(12, 2, classes)._replace(y=np.ones(12))
    assert FAMILY.predict(fit(sample), sample.x)[:, 1].min() > 0.99


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("classes", [0, 2])
def test_a_warm_start_tells_a_fold_nothing_of_its_held_out_rows(monkeypatch, kernel, classes):
    monkeypatch.setattr(solver, "LEAST_WARM_FOLDS", 1)
    sample, folds = noisy(80, 3, classes), folds_of(80, "k-fold")
    other = sample._replace(y=np.where(folds.block_of[0] == 0, 1 - sample.y, sample.y), x=sample.x / 2)
    sample, batch = sample._replace(x=other.x), batch_of(FAMILY, [range(3)], classes, kernel=kernel)
    before, after = (FAMILY.cross_predict(task_of(FAMILY, s, folds), batch).predictions[0] for s in (sample, other))
    change = np.abs(before - after)
    assert change[: folds.test_starts[1]].max() < 5e-3
    assert change.max() > 0.1


def warm_and_cold(task, batch):
    with patch.object(solver, "LEAST_WARM_FOLDS", np.inf):
        cold = FAMILY.cross_predict(task, batch).predictions
    with patch.object(solver, "LEAST_WARM_FOLDS", 1):
        return FAMILY.cross_predict(task, batch).predictions, cold


def test_a_warm_start_breaks_no_tie():
    random = np.random.default_rng(0)
    sample = Sample(random.integers(-1, 2, (30, 40)) * 1.2, random.permutation(40) % 2.0, np.ones(40), 2)
    task = task_of(FAMILY, sample, folds_of(40, "loo"))
    batch = batch_of(FAMILY, [[column] for column in range(30)], 2, kernel="linear")
    warm, cold = warm_and_cold(task, batch)
    assert (np.abs(warm - 0.5) < 1e-3).mean() > 0.02
    np.testing.assert_array_equal(warm.argmax(axis=2), cold.argmax(axis=2))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    rows=st.integers(4, 40),
    classes=st.sampled_from([0, 2, 3]),
    kernel=st.sampled_from(KERNELS),
    cost=st.sampled_from([0.01, 1, 100]),
    scheme=st.sampled_from(["k-fold", "loo"]),
    seed=st.integers(0, 1000),
)
def test_warm_folds_equal_fits_from_zero_on_inputs_full_of_ties(rows, classes, kernel, cost, scheme, seed):
    sample = noisy(rows, 2, classes, seed)
    sample = sample._replace(x=np.clip(sample.x.round(), -1, 1), weights=np.ones(rows))
    task = task_of(FAMILY, sample, folds_of(rows, scheme))
    batch = batch_of(FAMILY, [[0], [0, 1]], classes, kernel=kernel, C=cost)
    warm, cold = warm_and_cold(task, batch)
    np.testing.assert_allclose(warm, cold, atol=0.02, equal_nan=False)
    np.testing.assert_array_equal(warm.argmax(axis=2), cold.argmax(axis=2))


@pytest.mark.parametrize(("kernel", "classes"), [("rbf", 3), ("poly", 0), ("linear", 2)])
@pytest.mark.parametrize("kept", [8, 60])
def test_a_cache_of_few_rows_gives_the_same_answers(monkeypatch, kernel, classes, kept):
    task = task_of(FAMILY, noisy(120, 3, classes), folds_of(120, "k-fold"))
    batch = batch_of(FAMILY, [range(3), [0, 1]], classes, kernel=kernel)
    roomy = FAMILY.cross_predict(task, batch).predictions
    monkeypatch.setattr(problem, "CACHE_FLOATS", kept * 136)
    np.testing.assert_allclose(FAMILY.cross_predict(task, batch).predictions, roomy, atol=0.03)


@pytest.mark.parametrize(("rows", "inputs", "params"), [(40, 3000, {}), (400, 12, {"C": 100, "epsilon": 0.01})])
def test_many_inputs_and_more_free_coefficients_than_a_basis_holds_are_fitted(rows, inputs, params):
    sample = noisy(rows, inputs, 0)
    found = FAMILY.predict(fit(sample, **params), sample.x)[:, 0]
    np.testing.assert_allclose(found, libsvm(sample, **params).predict(sample.x.T), atol=5e-3)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_kernels_that_start_warm_and_cold_can_share_a_batch(scheme):
    task = task_of(FAMILY, noisy(40, 3, 3), folds_of(40, scheme))
    batches = [batch_of(FAMILY, [range(3)], 3, kernel=kernel) for kernel in ("poly", "rbf", "linear")]
    mixed = batch_of(FAMILY, [range(3)] * 3, 3)._replace(settings=np.vstack([batch.settings for batch in batches]))
    alone = [FAMILY.cross_predict(task, batch).predictions[0] for batch in batches]
    np.testing.assert_array_equal(FAMILY.cross_predict(task, mixed).predictions, alone)


def test_hopeless_settings_end_and_spoil_no_other_candidate():
    task = task_of(FAMILY, noisy(30, 3, 0), folds_of(30, "k-fold"))
    batch = batch_of(FAMILY, [range(3)] * 2, 0, kernel="poly")
    sound = FAMILY.cross_predict(task, batch).predictions[1]
    batch.settings[0] = settings_of(FAMILY, 3, 0, kernel="poly", C=1e12, gamma=1e6, degree=10)
    np.testing.assert_array_equal(FAMILY.cross_predict(task, batch).predictions[1], sound)


def test_arrays_of_the_wrong_shape_are_refused():
    arrays = fit(sample_of(30, 3, 2))
    assert FAMILY.check(arrays, 3, 2)
    assert not any([FAMILY.check(arrays, 4, 2), FAMILY.check(arrays, 3, 1), FAMILY.check({}, 3, 2)])
