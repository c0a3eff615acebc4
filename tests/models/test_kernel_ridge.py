import numpy as np
import pytest
from scipy.special import softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from leanfit.data.folds import Folds
from leanfit.models.family import Family
from leanfit.models.kernel.kernel_ridge import FAMILY
from leanfit.models.kernel.nystrom import pooled_fits, worth_pooling
from leanfit.models.least_squares import targets_of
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
        alone = batch_of(FAMILY, [[0, 1]], 2, gamma=0.5, centres=10)
        expected.predictions[2] = FAMILY.cross_predict(task, alone).predictions[0]
    np.testing.assert_allclose(found.predictions, expected.predictions, atol=1e-6)
    np.testing.assert_allclose(found.complexity, expected.complexity)


def pooled_by_scikit_learn(task, inputs, settings):
    """Each fold's ridge, on the Nyström features of the centres that `pooled_fits` gives it."""
    (alpha, gamma, count), folds, held_out = settings, task.folds, []
    sample = task.sample._replace(x=task.sample.x[inputs])
    for fold, (centres, _, _) in enumerate(pooled_fits(sample, folds, settings, task.seed)):
        train = sample.part(np.arange(len(inputs)), folds.train(fold))
        assert len(set(centres[0]) & set(train.x[0])) == count
        features = Nystroem(gamma=gamma, n_components=int(count)).fit(centres.T).transform
        ridge = Ridge(alpha).fit(features(train.x.T), targets_of(train).T, train.weights)
        scores = ridge.predict(features(sample.x.T[folds.test(fold)]))
        held_out.append(softmax(scores, axis=1) if sample.classes else scores.reshape(-1, 1))
    return np.vstack(held_out)


def uneven_folds(rows):
    """Two repetitions of four folds, which hold from a tenth to four tenths of the rows."""
    random = np.random.default_rng(0)
    block_of = np.array([random.permutation(np.repeat(range(4), np.arange(1, 5) * rows // 10)) for _ in range(2)])
    starts = np.cumsum([0, *np.concatenate([np.bincount(line) for line in block_of])])
    return Folds(block_of, 4, False, block_of.argsort(kind="stable").ravel(), starts)


@pytest.mark.parametrize("folds", [folds_of(1500, "k-fold"), uneven_folds(600), folds_of(40, "loo")])
@pytest.mark.parametrize("classes", [0, 3])
def test_a_fold_that_pools_its_centres_is_ridge_on_its_own_rows_and_centres(folds, classes):
    rows, inputs = folds.block_of.shape[1], np.arange(1, 7)
    task = task_of(FAMILY, sample_of(rows, 7, classes), folds)
    batch = batch_of(FAMILY, [inputs], classes, alpha=0.5, gamma=0.4, centres=rows // 5)
    expected = pooled_by_scikit_learn(task, inputs, batch.settings[0])
    np.testing.assert_allclose(FAMILY.cross_predict(task, batch).predictions[0], expected, atol=1e-4)


@pytest.mark.parametrize(("classes", "pooled"), [(2, True), (200, False)])
def test_folds_do_not_pool_where_the_moments_of_many_classes_would_fill_the_memory(classes, pooled):
    assert worth_pooling(sample_of(1000, 2, classes), folds_of(1000, "loo"), 10) == pooled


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
