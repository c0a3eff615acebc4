import numpy as np
import pytest
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from leanfit.models.family import Family
from leanfit.models.kernel_ridge import FAMILY, pooled_fits
from tests.models.samples import batch_of, folds_of, sample_of, settings_of, task_of


@pytest.mark.parametrize("rows", [7, 150])
def test_predictions_agree_with_scikit_learn_given_a_nearly_free_intercept(rows):
    sample, new = sample_of(rows, 3, 0), sample_of(900, 3, 0, seed=1).x
    sample.y[:] += 3
    reference = KernelRidge(0.1, kernel="precomputed").fit(rbf_kernel(sample.x.T) + 1e6, sample.y, sample.weights)
    found = FAMILY.predict(FAMILY.fit(sample, settings_of(FAMILY, 3, 0, alpha=0.1), 0), new)
    np.testing.assert_allclose(found[:, 0], reference.predict(rbf_kernel(new.T, sample.x.T) + 1e6), atol=1e-4)


def test_with_many_rows_it_is_ridge_on_the_nystrom_features_of_its_centres():
    sample = sample_of(5000, 4, 0)
    arrays = FAMILY.fit(sample, settings_of(FAMILY, 4, 0, centres=30, gamma=0.4), 0)
    features = Nystroem(gamma=0.4, n_components=30).fit(arrays["centres"].T).transform(sample.x.T)
    expected = Ridge().fit(features, sample.y, sample.weights).predict(features)
    np.testing.assert_allclose(FAMILY.predict(arrays, sample.x)[:, 0], expected, atol=1e-4)


def test_centres_that_coincide_still_give_each_value_its_mean():
    sample = sample_of(3000, 1, 0)
    sample.x[:] = np.sign(sample.x)
    arrays = FAMILY.fit(sample, settings_of(FAMILY, 1, 0, centres=100, alpha=0), 0)
    expected = np.average(sample.y, weights=sample.weights * (sample.x[0] > 0))
    assert FAMILY.predict(arrays, np.ones((1, 1)))[0, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("scheme", ["k-fold", "repeated", "forward"])
def test_a_batch_may_mix_exact_and_approximate_fits(scheme):
    task = task_of(FAMILY, sample_of(170, 3, 2), folds_of(170, scheme))
    batch = batch_of(FAMILY, [[0, 1], [0, 1], [0, 1], [0, 1], [1, 2]], 2)
    batch.settings[:] = [[1, 0.5, 500], [1e-4, 0.5, 500], [1, 0.5, 10], [1, 2, 500], [1, 2, 500]]
    found, expected = FAMILY.cross_predict(task, batch), Family.cross_predict(FAMILY, task, batch)
    if scheme == "k-fold":  # its folds pool their centres
        sample = task.sample.part(np.arange(2), np.arange(170))
        models = enumerate(pooled_fits(sample, task.folds, batch.settings[2], task.seed))
        expected.predictions[2] = np.vstack([FAMILY.predict(own, sample.x[:, task.folds.test(f)]) for f, own in models])
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=1e-6)
    np.testing.assert_allclose(found.complexity, expected.complexity)


@pytest.mark.parametrize("scheme", ["k-fold", "repeated", "loo"])
def test_a_fold_that_pools_its_centres_is_ridge_on_its_own_rows_and_centres(scheme):
    rows = 40 if scheme == "loo" else 1500
    sample, folds, count = sample_of(rows, 6, 0), folds_of(rows, scheme), rows // 5
    models = list(pooled_fits(sample, folds, np.array([0.5, 0.4, count]), 0))
    assert len(models) == folds.total
    for fold, arrays in enumerate(models):
        train, test = sample.part(np.arange(6), folds.train(fold)), sample.x[:, folds.test(fold)]
        assert len(set(arrays["centres"][0]) & set(train.x[0])) == count
        features = Nystroem(gamma=0.4, n_components=count).fit(arrays["centres"].T).transform
        expected = Ridge(0.5).fit(features(train.x.T), train.y, train.weights).predict(features(test.T))
        np.testing.assert_allclose(FAMILY.predict(arrays, test)[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("scheme", ["k-fold", "repeated", "forward"])
@pytest.mark.parametrize("classes", [0, 3])
def test_hundreds_of_rows_score_as_single_fits_do(scheme, classes):
    task = task_of(FAMILY, sample_of(413, 3, classes), folds_of(413, scheme))
    batch = batch_of(FAMILY, [range(3)], classes, alpha=0.01)
    found, expected = FAMILY.cross_predict(task, batch), Family.cross_predict(FAMILY, task, batch)
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=1e-8)


def test_arrays_of_the_wrong_shape_fail_the_check():
    arrays = FAMILY.fit(sample_of(10, 2, 0), settings_of(FAMILY, 2, 0), 0)
    assert not FAMILY.check(arrays | {"dual": arrays["dual"][1:]}, 2, 1)
    assert not FAMILY.check(arrays, 3, 1)
