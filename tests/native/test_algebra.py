import numba
import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist

from leanfit.native.cholesky import cholesky, divide_left, solve
from leanfit.native.memory import workspace
from leanfit.native.products import FULL, UPPER, exponentiate, multiply, squared_distances


@pytest.mark.parametrize("size", [1, 7, 8, 9, 17, 64, 65, 150, 400])
def test_factor_and_solutions_agree_with_scipy_and_touch_nothing_else(size):
    random = np.random.default_rng(size)
    points, right = random.normal(size=(size, size + 2)), random.normal(size=(size, 3))
    matrix, space = points @ points.T + np.eye(size), workspace(size + 1, size + 4)
    space[:] = np.nan
    space[:size, : size + 3] = np.hstack([np.where(np.tri(size, k=-1), np.nan, matrix), right])
    assert cholesky(space, size, size + 3)
    factor = scipy.linalg.cholesky(matrix)
    np.testing.assert_allclose(np.triu(space[:size, :size]), factor, atol=1e-10)
    np.testing.assert_allclose(space[:size, size : size + 3], np.linalg.solve(factor.T, right), atol=1e-10)
    assert np.isnan(space[size]).all()
    assert np.isnan(space[:, size + 3 :]).all()

    vector, divided = right[:, 0].copy(), right.copy()
    solve(space, size, vector)
    divide_left(space, size, divided, 3, FULL)
    np.testing.assert_allclose(vector, np.linalg.solve(matrix, right[:, 0]), atol=1e-10)
    np.testing.assert_allclose(divided, np.linalg.solve(factor.T, right), atol=1e-10)


@numba.njit
def products_and_distances(products, distances, x, shape):
    rows, terms = range(x.shape[1]), range(len(x))
    multiply(products, 2.0, -1.0, x, x, rows, rows, terms, shape)
    squared_distances(distances, x, x, rows, rows, terms, shape)


@pytest.mark.parametrize("shape", [FULL, UPPER])
@pytest.mark.parametrize(("terms", "rows"), [(0, 5), (3, 13), (300, 530)])
def test_products_and_distances_agree_with_numpy_across_blocks(terms, rows, shape):
    x, (products, distances) = np.random.default_rng(0).normal(size=(terms, rows)), np.ones((2, rows, rows))
    products_and_distances(products, distances, x, shape)
    part = np.triu if shape == UPPER else np.asarray
    np.testing.assert_allclose(part(products), part(2 - x.T @ x), atol=1e-10)
    np.testing.assert_allclose(part(distances), part(cdist(x.T, x.T, "sqeuclidean")), atol=1e-10)


def test_an_indefinite_matrix_has_no_factor():
    assert not cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]), 2, 2)


def test_exp_has_thirteen_digits_and_is_bounded_at_both_ends():
    values = np.concatenate([np.linspace(-99, 99, 1001), [-1e9, -np.inf, 1e9, np.nan, 5.0]])
    expected = np.append(np.exp(values[:-1].clip(-100, 100)), 5.0)
    numba.njit(lambda part: exponentiate(part, 1.0))(values[:-1])
    np.testing.assert_allclose(values, expected, rtol=1e-13)
