import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA

from leanfit.data.preprocessing.components import principal_axes, suitability


def test_axes_and_variances_are_scikit_learns():
    x = load_breast_cancer().data
    axes, variances = principal_axes((x - x.mean(axis=0)).T)
    peer = PCA(3, svd_solver="full").fit(x)
    assert np.abs(axes[:3] @ peer.components_.T) == pytest.approx(np.eye(3), abs=1e-9)
    assert variances[:3] / variances.sum() == pytest.approx(peer.explained_variance_ratio_)


def test_kmo_equals_its_definition_by_the_correlations_of_residuals():
    random = np.random.default_rng(0)
    x = random.normal(size=(4, 50)) + random.normal(size=50)
    simple = partial = 0
    for pair in zip(*np.triu_indices(4, 1), strict=True):
        others, both = np.c_[np.delete(x, pair, axis=0).T, np.ones(50)], x[list(pair)].T
        simple += np.corrcoef(both.T)[0, 1] ** 2
        partial += np.corrcoef((both - others @ np.linalg.lstsq(others, both)[0]).T)[0, 1] ** 2
    assert suitability(np.vstack([x, np.ones(50)]))[0] == pytest.approx(simple / (simple + partial))


def test_bartletts_p_is_uniform_on_independent_columns():
    chances = [suitability(x)[2] for x in np.random.default_rng(0).normal(size=(1000, 6, 20))]
    assert stats.kstest(chances, "uniform").pvalue > 0.05


@pytest.mark.parametrize("columns", [[0], [0, 1, 1], range(10)], ids=["one column", "a copy", "too few rows"])
def test_without_an_inverse_there_is_no_measure(columns):
    assert suitability(np.random.default_rng(0).normal(size=(10, 10))[list(columns)]) is None
