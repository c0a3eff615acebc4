import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, Ridge

from leanfit.models.family import Family
from leanfit.models.linear.ridge import FAMILY
from tests.models.samples import batch_of, folds_of, sample_of, task_of


@pytest.mark.parametrize(("rows", "inputs"), [(60, 4), (15, 40)])
@pytest.mark.parametrize("alpha", [1e-3, 30.0])
@pytest.mark.parametrize("weighted", [False, True])
def test_coefficients_agree_with_scikit_learn(rows, inputs, alpha, weighted):
    sample = sample_of(rows, inputs, 0)
    sample.weights[:] **= weighted
    sample.y[:] += 5
    coefficients, intercept = FAMILY.linear(FAMILY.fit(sample, np.array([alpha]), 0))
    reference = Ridge(alpha).fit(sample.x.T, sample.y, sample.weights)
    np.testing.assert_allclose(coefficients[:, 0], reference.coef_, atol=1e-8)
    np.testing.assert_allclose(intercept, reference.intercept_, atol=1e-8)


def test_classes_are_a_softmax_of_ridge_on_their_indicators():
    sample = sample_of(60, 4, 3)
    scores = Ridge().fit(sample.x.T, np.eye(3)[sample.y.astype(int)], sample.weights).predict(sample.x.T)
    np.testing.assert_allclose(FAMILY.predict(FAMILY.fit(sample, np.ones(1), 0), sample.x), softmax(4 * scores, axis=1))


@pytest.mark.parametrize("scheme", ["k-fold", "loo", "forward"])
def test_no_penalty_gives_least_squares_even_with_identical_inputs(scheme):
    sample, folds = sample_of(40, 3, 0), folds_of(40, scheme)
    sample.x[2] = sample.x[0]
    found = FAMILY.cross_predict(task_of(FAMILY, sample, folds), batch_of(FAMILY, [range(3)], 0, alpha=0))
    train, test = folds.train(0), folds.test(0)
    reference = LinearRegression().fit(sample.x.T[train], sample.y[train], sample.weights[train])
    np.testing.assert_allclose(found.predictions[0, : len(test), 0], reference.predict(sample.x.T[test]), atol=1e-6)


@pytest.mark.parametrize("scheme", ["k-fold", "repeated", "loo", "forward"])
@pytest.mark.parametrize(("rows", "inputs"), [(300, 3), (150, 70), (90, 130), (165, 200)])
@pytest.mark.parametrize("unused", [0, 300])
def test_tall_and_wide_tables_score_as_single_fits_do(scheme, rows, inputs, unused):
    task = task_of(FAMILY, sample_of(rows, inputs + unused, 3), folds_of(rows, scheme))
    batch = batch_of(FAMILY, [range(inputs)], 3, alpha=0.1)
    expected = Family.cross_predict(FAMILY, task, batch)
    np.testing.assert_allclose(FAMILY.cross_predict(task, batch).predictions, expected.predictions, atol=1e-8)


def test_complexity_is_the_folds_mean_sum_of_squared_coefficients():
    sample, folds = sample_of(40, 3, 0), folds_of(40, "repeated")
    fits = [Ridge().fit(sample.x.T[rows], sample.y[rows], sample.weights[rows]) for rows in map(folds.train, range(4))]
    found = FAMILY.cross_predict(task_of(FAMILY, sample, folds), batch_of(FAMILY, [range(3)], 0))
    assert found.complexity[0] == pytest.approx(np.mean([fit.coef_ @ fit.coef_ for fit in fits]))


@pytest.mark.parametrize(("rows", "inputs", "scheme"), [(30, 3, "loo"), (30, 50, "k-fold"), (170, 200, "k-fold")])
def test_with_one_factorisation_complexity_is_that_of_the_fit_to_all_rows(rows, inputs, scheme):
    sample = sample_of(rows, inputs, 0)
    found = FAMILY.cross_predict(task_of(FAMILY, sample, folds_of(rows, scheme)), batch_of(FAMILY, [range(inputs)], 0))
    coefficients = Ridge().fit(sample.x.T, sample.y, sample.weights).coef_
    assert found.complexity[0] == pytest.approx(coefficients @ coefficients)
