import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from leanfit.models.blend import FAMILY as BLEND
from leanfit.models.blend.weights import by_least_squares
from leanfit.models.family import Sample
from leanfit.models.linear.ridge import left_out
from leanfit.models.settings import decode_settings, encode_settings
from leanfit.models.trees.grower import grow_in_bags
from leanfit.models.trees.nodes import sum_of_trees
from leanfit.models.trees.splits import Growth


def drawn(rows, law, noise=0.1, seed=0, classes=0):
    random = np.random.default_rng(seed)
    x = random.uniform(-1.7, 1.7, (3, rows))
    y = law(x) + noise * random.normal(size=rows)
    return Sample(x, (y > 0) * 1.0 if classes else y, np.ones(rows), classes)


def learnt(sample, units=None, simplest=False, **params):
    return BLEND.learn(sample, encode_settings(BLEND.settings, params), 0, units, tested=True, simplest=simplest)


def wave(x):
    return np.sin(2 * x[0] + x[1])


def steps(x):
    return np.sign(x[0]) * 0.7 + np.sign(x[1] - 0.5) * 0.7


@pytest.mark.parametrize(
    ("rows", "law", "leaders"),
    [(80, wave, {"process"}), (200, steps, {"trees"}), (600, wave, {"process"}), (600, steps, {"trees", "boosting"})],
)
def test_the_member_that_suits_the_table_weighs_most(rows, law, leaders):
    params = decode_settings(BLEND.settings, learnt(drawn(rows, law)).settings)
    assert sum(params[name] for name in leaders) > 0.5


@pytest.mark.parametrize(
    ("law", "family"), [(lambda x: x[0] - x[1], "ridge"), (lambda x: x[0] * x[1] + x[2], "quadratic"), (wave, "blend")]
)
def test_a_formula_that_is_as_good_takes_its_place(law, family):
    assert learnt(drawn(100, law), simplest=True).family.name == family


@pytest.mark.parametrize(("rows", "classes"), [(50, 0), (50, 2), (450, 0), (450, 2)])
def test_the_settings_that_it_learnt_give_the_same_model_again(rows, classes):
    sample = drawn(rows, wave, 0.3, classes=classes)
    first = learnt(sample)
    again = BLEND.fit(sample, first.settings, 0)
    assert np.array_equal(BLEND.predict(again, sample.x), BLEND.predict(first.arrays, sample.x))


def test_given_weights_and_penalty_are_kept_and_the_other_weights_are_the_usual():
    sample = drawn(40, wave)
    ridge = Ridge(7.0).fit(sample.x.T, sample.y).predict(sample.x.T)
    alone = learnt(sample, kernel=0, trees=0, penalty=7.0)
    assert BLEND.predict(alone.arrays, sample.x)[:, 0] == pytest.approx(ridge)
    shares = {key: array.item() for key, array in learnt(sample, boosting=0.5).arrays.items() if key.endswith("share")}
    expected = {"ridge": 2 / 7, "kernel-ridge": 2 / 7, "extra-trees": 2 / 7, "boosting": 1 / 7}
    assert shares == pytest.approx({f"{name}.share": share for name, share in expected.items()})


@pytest.mark.parametrize("member", ["process", "trees", "kernel"])
def test_a_rows_relatives_are_held_out_with_it(member):
    noise, units = drawn(30, lambda x: 0, 1.0), np.arange(120) // 4
    sample = Sample(noise.x[:, units], noise.y[units], np.ones(120), 0)
    params = {"linear": 0, "kernel": 0, "trees": 0, member: 1}
    together, apart = (
        np.mean((learnt(sample, each, **params).held_out[:, 0] - sample.y) ** 2) for each in (units, None)
    )
    assert apart < 0.3 * sample.y.var() < 0.8 * sample.y.var() < together


def test_its_doubt_grows_away_from_the_rows():
    arrays = learnt(drawn(60, wave)).arrays
    variance = BLEND.variance(arrays, np.array([[0.0, 3.0]] * 3))
    assert variance.model[1] > 10 * variance.model[0]
    assert variance.noise == pytest.approx(0.01, rel=0.7)


def test_weights_on_many_rows_are_those_of_least_squares_that_add_up_to_one():
    random = np.random.default_rng(0)
    shared, own = random.normal(size=20_000), random.normal(size=(4, 20_000))
    misses = np.array([1, 1, 1, 2])[:, None] * shared + np.array([0.5, 0.8, 1.0, 0.3])[:, None] * own
    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    best = minimize(lambda w: np.mean((w @ misses) ** 2), np.full(4, 0.25), bounds=[(0, 1)] * 4, constraints=total)
    assert by_least_squares(misses[..., None]) == pytest.approx(best.x, abs=0.005)


@pytest.mark.parametrize("classes", [0, 2])
def test_a_row_out_of_bag_is_predicted_by_the_trees_that_never_saw_it(classes):
    sample, bag_of = drawn(40, wave, classes=classes), np.arange(40) % 4
    arrays, out_of_bag = grow_in_bags(sample, Growth(12, 3, 1, random_cuts=True, bags=4), bag_of, 0)
    without_first = sum_of_trees(arrays | {"roots": arrays["roots"][::4].copy()}, sample.x, max(classes, 1)) / 3
    assert out_of_bag[bag_of == 0] == pytest.approx(without_first[bag_of == 0])
    assert without_first[bag_of > 0, -1] == pytest.approx(sample.y[bag_of > 0])
    assert without_first[bag_of == 0, -1] != pytest.approx(sample.y[bag_of == 0])


@pytest.mark.parametrize("inputs", [3, 30])
def test_ridge_leaves_out_each_row_as_refitting_would(inputs):
    random = np.random.default_rng(0)
    x, y, weights = random.normal(size=(12, inputs)), random.normal(size=12), random.uniform(0.3, 2, 12)
    others = ~np.eye(12, dtype=bool)
    expected = [[Ridge(alpha).fit(x[on], y[on], weights[on]).predict(x[~on])[0] for on in others] for alpha in (0.1, 5)]
    assert left_out(Sample(x.T, y, weights, 0), np.array([0.1, 5])) == pytest.approx(np.array(expected))
