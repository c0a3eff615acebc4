import numpy as np
import pytest
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from leanfit.data.coding import BLOCK_CELLS, learn_coding

NUMBER, CATEGORY = np.array([False]), np.array([True])


def test_numbers_are_standardised_and_imputed_as_scikit_learn_does():
    x = np.random.default_rng(0).normal(5, 3, size=(40, 3))
    x[::7, 1] = np.nan
    expected = SimpleImputer().fit_transform(StandardScaler().fit_transform(x))
    assert learn_coding(x.T, np.zeros(3, bool)).apply(x.T).T == pytest.approx(expected)


@pytest.mark.parametrize("unit", [1e-200, 1e-9, 1e12, 1e200])
def test_units_do_not_change_the_inputs(unit):
    x = np.random.default_rng(0).normal(size=(1, 30))
    assert learn_coding(x * unit, NUMBER).apply(x * unit) == pytest.approx(learn_coding(x, NUMBER).apply(x))


def test_one_wild_cell_neither_flattens_its_column_nor_stays_wild():
    x = np.random.default_rng(0).normal(size=(1, 50))
    x[0, 0] = 1e6
    inputs = learn_coding(x, NUMBER).apply(x)[0]
    assert inputs[1:].std() > 0.7
    assert inputs[1:].max() < inputs[0] < 6


def test_a_long_tail_is_left_as_it_is():
    x = np.random.default_rng(0).lognormal(size=(1, 200))
    assert np.corrcoef(learn_coding(x, NUMBER).apply(x), x)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("cells", [[1e12 + 0.1] * 5, [np.nan] * 5])
@pytest.mark.parametrize("kind", [NUMBER, CATEGORY])
def test_a_column_that_is_constant_or_empty_in_training_is_always_zero(cells, kind):
    train = np.array([cells]) % 7 // 1 if kind[0] else np.array([cells])
    assert not learn_coding(train, kind).apply(np.array([[0.0, 3.0, np.nan]])).any()


@pytest.mark.parametrize(("levels", "inputs"), [(2, 1), (12, 12)])
def test_a_category_weighs_as_one_column_and_a_new_level_is_its_mean(levels, inputs):
    x = np.arange(48.0)[None] % levels
    coding = learn_coding(x, CATEGORY)
    assert coding.apply(x).shape == (inputs, 48)
    assert coding.apply(x).var(axis=1).sum() == pytest.approx(1)
    assert not coding.apply(np.array([[levels, np.nan]])).any()


def test_a_selection_codes_its_columns_as_the_whole_did():
    random = np.random.default_rng(0)
    x = np.array([random.normal(size=30), random.integers(3, size=30), random.normal(size=30), np.arange(30) % 4])
    coding, mask = learn_coding(x, np.array([False, True, False, True])), np.array([False, False, True, True])
    assert np.array_equal(coding.select(mask).apply(x[mask]), coding.apply(x)[4:])


def test_a_table_of_several_blocks_is_coded_as_each_column_is_alone():
    random = np.random.default_rng(0)
    x, categorical = random.normal(size=(9, BLOCK_CELLS // 3)), np.arange(9) % 3 == 1
    x[categorical] = random.integers([[2], [3], [5]], size=(3, x.shape[1]))
    x[random.random(x.shape) < 0.1] = np.nan
    alone = [learn_coding(x[[at]], categorical[[at]]).apply(x[[at]]) for at in range(9)]
    inputs = learn_coding(x, categorical).apply(x)
    np.testing.assert_allclose(inputs, np.vstack(alone), atol=1e-12)
    np.testing.assert_allclose(inputs[-1], np.nan_to_num((x[-1] - np.nanmean(x[-1])) / np.nanstd(x[-1])), atol=1e-9)


def test_a_category_of_many_levels_keeps_them_all_if_there_are_rows_to_learn_them_from():
    def inputs(rows):
        return len(learn_coding(np.arange(rows)[None] % 110.0, np.array([True])).source)

    assert (inputs(150), inputs(600)) == (64, 110)
