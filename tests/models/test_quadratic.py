import math
from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import PolynomialFeatures

from leanfit.data.coding import learn_coding
from leanfit.models.family import Batch, Sample, load_family
from tests.models.samples import folds_of, sample_of, settings_of, task_of

QUADRATIC = load_family("quadratic")
CUBE = np.array(list(product((-1.0, 1.0), repeat=4))).T


def sample_with(x, y):
    return Sample(np.ascontiguousarray(x), (y - y.mean()) / y.std(), np.ones(len(y)), 0)


def fitted(sample, **params):
    return QUADRATIC.fit(sample, settings_of(QUADRATIC, len(sample.x), 0, **params), 0)


def terms_of(sample, **params):
    return {tuple(factor - 1 for factor in term if factor) for term in fitted(sample, **params)["factors"][1:].tolist()}


def noise(rows, seed):
    return np.random.default_rng(seed).normal(size=rows)


def test_with_no_penalty_it_is_least_squares_on_every_term():
    sample, new, expand = sample_of(300, 4, 0), sample_of(9, 4, 0, seed=1).x, PolynomialFeatures().fit_transform
    design, rows, arrays = expand(sample.x.T), expand(new.T), fitted(sample, penalty=0)
    theirs = LinearRegression().fit(design, sample.y, sample.weights)
    np.testing.assert_allclose(QUADRATIC.predict(arrays, new)[:, 0], theirs.predict(rows), atol=1e-9)
    scatter = sample.weights @ np.square(theirs.predict(design) - sample.y) / (300 - 15)
    leverage = np.diag(rows @ np.linalg.inv(design.T * sample.weights @ design) @ rows.T)
    variance = QUADRATIC.variance(arrays, new)
    np.testing.assert_allclose([variance.noise, *variance.model], [scatter, *scatter * leverage])


def criterion(sample, mains, products):
    """As docs/models.md gives it."""
    design = np.array([np.ones(len(sample.y)), *(sample.x[list(term)].prod(axis=0) for term in mains + products)]).T
    size, freedom, spread = len(mains + products), len(sample.y) - 1, sample.y @ sample.y
    left = np.square(design @ np.linalg.lstsq(design, sample.y)[0] - sample.y).sum()
    variance = left / (freedom - size)
    ratio = (spread - left) / size / variance
    ways = math.comb(len(sample.x), len(mains)) * math.comb(math.comb(len(mains) + 1, 2), len(products))
    return (freedom * np.log(variance * freedom / spread) + size * np.log(ratio)) * (ratio > 1) + np.log(
        (freedom + 1) * ways**2
    )


def test_the_search_finds_what_trying_every_hereditary_model_finds():
    def subsets(items):
        return [chosen for size in range(len(items) + 1) for chosen in combinations(items, size)]

    models = [
        (tuple((main,) for main in mains), products)
        for mains in subsets(range(3))[1:]
        for products in subsets(list(combinations_with_replacement(mains, 2)))
    ]
    agreed = 0
    for seed in range(20):
        x = np.random.default_rng(seed).uniform(-1.7, 1.7, (3, 25))
        sample = sample_with(x, 2 * x[0] + x[0] * x[1] - 0.4 * x[1] ** 2 + 0.2 * x[2] + 0.5 * noise(25, seed))
        mains, products = min(models, key=lambda model: criterion(sample, *model))
        agreed += terms_of(sample) == {*mains, *products}
    assert agreed >= 19


def test_an_unreplicated_factorial_gives_its_active_effects_and_seldom_more():
    a, _, c, d = CUBE
    active = {(0,), (2,), (3,), (0, 2), (0, 3)}
    found = [
        terms_of(sample_with(CUBE, 10 * a + 5 * c + 7 * d - 9 * a * c + 8 * a * d + 3 * noise(16, s)))
        for s in range(40)
    ]
    assert all(active <= terms for terms in found)
    assert np.median([len(terms) for terms in found]) == 5


def test_noise_on_a_factorial_mostly_gives_no_term():
    assert sum(not terms_of(sample_with(CUBE, noise(16, seed))) for seed in range(40)) >= 28


def test_of_two_aliased_interactions_that_of_the_active_factors_is_taken():
    x = np.vstack([CUBE, CUBE[:3].prod(axis=0)])  # so the first two interact as the third and the fifth do
    terms = terms_of(sample_with(x, 7 * x[2] + 17 * x[4] + 6 * x[2] * x[4] + noise(16, 0)))
    assert (2, 4) in terms
    assert (0, 1) not in terms


def test_a_pure_interaction_is_found_and_brings_its_main_effects():
    x = np.random.default_rng(0).normal(size=(10, 60))
    assert terms_of(sample_with(x, x[3] * x[7] + 0.2 * noise(60, 1))) == {(3,), (7,), (3, 7)}


def test_levels_of_one_category_and_two_level_inputs_make_no_products_of_their_own_even_with_blanks():
    random = np.random.default_rng(0)
    cells = np.array([random.integers(3, size=90), random.random(90) < 0.3], float)
    cells[0, :9] = cells[1, 5:15] = np.nan
    x = learn_coding(cells, np.array([True, False])).apply(cells)
    products = {term for term in terms_of(sample_with(x, noise(90, 0)), penalty=0) if len(term) == 2}
    assert products
    assert products <= {(0, 3), (1, 3), (2, 3)}


def test_centre_points_give_one_square():
    x = np.hstack([CUBE[:2], np.zeros((2, 4))])
    terms = terms_of(sample_with(x, x[1] + x[0] ** 2 + 0.05 * noise(20, 0)))
    assert len(terms & {(0, 0), (1, 1)}) == 1


def test_among_hundreds_of_inputs_the_few_that_act_are_found():
    x = np.random.default_rng(0).normal(size=(400, 80))
    y = 2 * x[300] + 2 * x[17] + x[17] * x[300] + 0.3 * noise(80, 1)
    assert terms_of(sample_with(x, y)) == {(17,), (300,), (17, 300)}
    assert not terms_of(sample_with(x, noise(80, 2)))


def test_the_number_of_terms_can_be_limited():
    assert len(terms_of(sample_of(60, 5, 0), penalty=0, terms=3)) == 3


def test_a_row_that_is_left_out_has_no_say_in_the_terms():
    sample = sample_with(CUBE, 3 * CUBE[0] + CUBE[0] * CUBE[1] + noise(16, 0))
    folds, batch = folds_of(16, "loo"), Batch.of_one(4, settings_of(QUADRATIC, 4, 0))
    crossed = QUADRATIC.cross_predict(task_of(QUADRATIC, sample, folds), batch)
    for row, left_out in zip(folds.test_rows, crossed.predictions[0], strict=True):
        arrays = fitted(sample.part(np.arange(4), np.delete(np.arange(16), row)))
        assert left_out == pytest.approx(QUADRATIC.predict(arrays, CUBE[:, [row]])[0])


def test_a_factor_that_names_no_input_fails_the_check():
    arrays = fitted(sample_of(30, 2, 0))
    assert not QUADRATIC.check(arrays | {"factors": arrays["factors"] + 1}, 2, 1)
    assert not QUADRATIC.check(arrays | {"factors": arrays["factors"] * 1.0}, 2, 1)
