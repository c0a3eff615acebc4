import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from leanfit.models.family import Family
from leanfit.models.linear.logistic import FAMILY
from tests.models.samples import batch_of, folds_of, sample_of, task_of


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize(("rows", "inputs"), [(80, 4), (20, 50), (600, 40)])
@pytest.mark.parametrize("c", [0.01, 100.0])
def test_probabilities_agree_with_scikit_learn(classes, rows, inputs, c):
    sample, new = sample_of(rows, inputs, classes), sample_of(30, inputs, 0, seed=1).x
    reference = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-10).fit(sample.x.T, sample.y, sample.weights)
    found = FAMILY.predict(FAMILY.fit(sample, np.array([c]), 0), new)
    np.testing.assert_allclose(found, reference.predict_proba(new.T), atol=2e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_separable_classes_with_an_outlier_and_almost_no_penalty_are_all_fitted(classes):
    sample = sample_of(60, 1, classes)
    sample.x[0] = sample.y + 0.1 * np.tanh(sample.x[0])
    sample.x[0, sample.y.argmax()] = 500
    found = FAMILY.predict(FAMILY.fit(sample, np.array([1e8]), 0), sample.x)
    np.testing.assert_allclose(found, np.eye(classes)[sample.y.astype(int)], atol=0.01)


def test_an_absent_class_gets_almost_no_probability():
    sample = sample_of(40, 2, 2)._replace(classes=3)
    assert FAMILY.predict(FAMILY.fit(sample, np.ones(1), 0), sample.x)[:, 2].max() < 1e-3


@pytest.mark.parametrize(("classes", "inputs"), [(2, 3), (3, 3), (2, 60)])
def test_complexity_in_a_batch_is_that_of_the_single_fits(classes, inputs):
    task = task_of(FAMILY, sample_of(40, inputs, classes), folds_of(40, "k-fold"))
    batch = batch_of(FAMILY, [range(inputs)], classes)
    expected = Family.cross_predict(FAMILY, task, batch).complexity
    np.testing.assert_allclose(FAMILY.cross_predict(task, batch).complexity, expected, rtol=1e-3)


@pytest.mark.parametrize("inputs", [6, 70])
def test_folds_with_skewed_inputs_and_a_weak_penalty_reach_scikit_learns_optimum(inputs):
    sample, folds = sample_of(300, inputs, 4), folds_of(300, "k-fold")
    sample.x[:] = np.exp(1.5 * sample.x) / 5
    found = FAMILY.cross_predict(task_of(FAMILY, sample, folds), batch_of(FAMILY, [range(inputs)], 4, C=100.0))
    train, test = sample.part(np.arange(inputs), folds.train(3)), sample.x[:, folds.test(3)]
    reference = LogisticRegression(C=100, solver="newton-cholesky", tol=1e-10).fit(train.x.T, train.y, train.weights)
    np.testing.assert_allclose(found.predictions[0, -test.shape[1] :], reference.predict_proba(test.T), atol=2e-3)


@pytest.mark.parametrize(("rows", "c"), [(90, 1e4), (500, 10.0)])
def test_many_classes_with_repeated_rows_reach_scikit_learns_optimum(rows, c):
    sample, new = sample_of(rows, 40, 8), sample_of(30, 40, 0, seed=1).x
    sample.x[:, :10] = sample.x[:, 10:20]
    reference = LogisticRegression(C=c, solver="newton-cholesky", tol=1e-12)
    reference.fit(sample.x.T, sample.y, sample.weights)
    found = FAMILY.predict(FAMILY.fit(sample, np.array([c]), 0), new)
    np.testing.assert_allclose(found, reference.predict_proba(new.T), atol=2e-3)


def test_large_and_small_candidates_of_many_classes_score_the_same_to_the_bit_in_any_batch():
    task, subsets = task_of(FAMILY, sample_of(300, 60, 6), folds_of(300, "k-fold")), [range(60), [0], range(5, 30)]
    together = FAMILY.cross_predict(task, batch_of(FAMILY, subsets, 6)).predictions
    for subset, found in zip(subsets, together, strict=True):
        np.testing.assert_array_equal(found, FAMILY.cross_predict(task, batch_of(FAMILY, [subset], 6)).predictions[0])
