import numba
import numpy as np
import pytest
import scipy.linalg

from leanfit.models.algebra import FULL, cholesky, divide_left, exponentiate, solve, workspace


@pytest.mark.parametrize("size", [1, 7, 8, 9, 17, 64, 65, 150])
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


def test_an_indefinite_matrix_has_no_factor():
    assert not cholesky(np.array([[1.0, 2.0], [2.0, 1.0]]), 2, 2)


def test_exp_has_thirteen_digits_and_is_bounded_at_both_ends():
    values = np.concatenate([np.linspace(-99, 99, 1001), [-1e9, -np.inf, 1e9, np.nan, 5.0]])
    expected = np.append(np.exp(values[:-1].clip(-100, 100)), 5.0)
    numba.njit(lambda part: exponentiate(part, 1.0))(values[:-1])
    np.testing.assert_allclose(values, expected, rtol=1e-13)
