import numpy as np
import pytest
from sklearn.preprocessing import scale

from leanfit.data.coding import learn_coding
from leanfit.data.fences import fences
from leanfit.data.tails import with_logarithms, with_tails_for

ONE_IN_TEN = (np.arange(200) % 10 == 0).astype(float)


def plain(x):
    return learn_coding(x, np.zeros(len(x), bool))


def logged(coding):
    return (~np.isnan(coding.origin)).tolist()


@pytest.mark.parametrize(
    ("rows", "wild"),
    [(12, [1e4]), (20, [1e4, 1.3e4]), (40, [50, 1e3, 1e9]), (100, [-999, -999, 1e4, 2e4]), (400, [9999] * 15)],
)
def test_the_fences_are_those_of_the_column_without_its_wild_cells(rows, wild):
    x = np.random.default_rng(rows).normal(size=(20, rows - len(wild)))
    low, high = fences(np.hstack([np.tile(wild, (20, 1)), x, np.full((20, 3), np.nan)]))
    np.testing.assert_allclose(low, x.min(axis=1) - np.ptp(x, axis=1) / 2)
    np.testing.assert_allclose(high, x.max(axis=1) + np.ptp(x, axis=1) / 2)


@pytest.mark.parametrize("cells", [np.repeat([0, 1, 10, 100, 1000.0], 6), np.r_[np.zeros(95), 0.01, 1, 2, 3, 4]])
def test_doses_and_the_few_values_of_a_sparse_column_are_not_wild(cells):
    assert fences(cells[None])[1] > cells.max()


def test_for_classes_a_skewed_column_becomes_its_logarithm_and_no_other_does():
    random = np.random.default_rng(0)
    skewed, normal = random.lognormal(0, 1.5, 200), random.normal(10, 1, 200)
    x = np.array([skewed, normal, np.r_[1e6, normal[1:]], random.random(200) < 0.1, np.ones(200), np.full(200, np.nan)])
    coding = with_logarithms(ONE_IN_TEN, plain(x), x)
    assert logged(coding) == [True] + [False] * 5
    np.testing.assert_allclose(coding.apply(x)[0], scale(np.log(skewed)), atol=1e-9)
    assert np.array_equal(coding.apply(x)[1:], plain(x).apply(x)[1:])


@pytest.mark.parametrize(
    "recorded",
    [lambda x: x - 5, lambda x: x + 1e6, lambda x: np.round(5 * x), lambda x: x * 1e200, lambda x: x * 1e-200],
)
def test_zeros_offsets_and_units_do_not_keep_a_column_skewed(recorded):
    logs = np.random.default_rng(1).normal(0, 1.5, size=(1, 200))
    x = recorded(np.exp(logs))
    coding = with_logarithms(ONE_IN_TEN, plain(x), x)
    assert np.corrcoef(coding.apply(x), logs)[0, 1] > 0.97
    assert np.isfinite(coding.apply(np.array([[-1e300, 0.0, 1e300, np.nan]]))).all()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        (lambda x: x[0], [False, False]),
        (lambda x: x[0] - x[1], [False, False]),
        (lambda x: np.log(x[0] / x[1]), [True, True]),
        (lambda x: x[0] + 2 * np.log(x[1]), [False, True]),
    ],
)
def test_a_quantity_decides_which_columns_are_logarithms(signal, expected, seed):
    random = np.random.default_rng(seed)
    x, fresh = random.lognormal(0, 1.5, size=(6, 100)), random.lognormal(0, 1.5, size=(6, 3000))
    coding = with_tails_for(signal(x) + 0.3 * random.normal(size=100), plain(x), x)
    assert logged(coding)[:2] == expected
    inputs = np.vstack([coding.apply(fresh), np.ones(3000)]).T
    left = signal(fresh) - inputs @ np.linalg.lstsq(inputs, signal(fresh))[0]
    assert left.std() < 0.1  # so no tail that matters is clipped


def test_a_wild_cell_that_the_target_ignores_stays_fenced_beside_a_tail_that_it_follows():
    random = np.random.default_rng(0)
    x = np.array([random.normal(size=100), random.standard_cauchy(100)])
    y = 3 * x[0] + x[1] + random.normal(size=100)
    x[0, :2] = 1e4
    coding = with_tails_for(y, plain(x), x)
    assert coding.high[0] < 10
    assert coding.high[1] > 10 * x[1].max()


def test_a_largest_cell_that_meets_the_largest_target_by_luck_gets_no_wide_fences():
    random = np.random.default_rng(0)
    x, y = random.lognormal(0, 2, size=(300, 60)), random.lognormal(0, 2, size=60)
    x[0, 0], y[0] = 2 * x[0].max(), 2 * y.max()
    assert np.corrcoef(x[0], y)[0, 1] > 0.6
    assert np.array_equal(with_tails_for(y, plain(x), x).high, plain(x).high)


@pytest.mark.parametrize(("shift", "expected"), [(1.2, True), (0, False)])
def test_common_classes_get_logarithms_only_where_those_tell_them_apart_better(shift, expected):
    y, logs = np.arange(200.0) % 2, np.random.default_rng(0).normal(0, 1.3, size=(30, 200))
    logs[:3] += shift * y
    x = np.exp(logs)
    assert logged(with_logarithms(y, plain(x), x))[0] == expected
