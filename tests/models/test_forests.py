import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from leanfit.models.family import Sample, load_family
from leanfit.models.settings import encode_settings
from leanfit.models.trees.grower import grow
from leanfit.models.trees.splits import Growth

FORESTS = ["forest", "extra-trees"]
TREE_FAMILIES = [*FORESTS, "model-tree", "boosting"]


def sample_of(rows, inputs, classes=0, seed=0, weighted=False):
    random = np.random.default_rng(seed)
    x = random.normal(size=(inputs, rows))
    y = x[0] * x[1] + np.sin(2 * x[2]) + x[-1] + 0.3 * random.normal(size=rows)
    if classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y).astype(float)
    # Weights whose sums are exact, or rounding makes scikit-learn split nodes that are pure.
    return Sample(x, y, random.integers(200, 1800, rows) / 1024 if weighted else np.ones(rows), classes)


def fitted(name, sample, seed=0, **params):
    family = load_family(name)
    given = encode_settings(family.settings, params)[None]
    return family, family.fit(sample, family.resolve(given, np.array([len(sample.x)]), sample.classes)[0], seed)


def outputs_of(model, sample):
    return model.predict_proba(sample.x.T) if sample.classes else model.predict(sample.x.T)[:, None]


@pytest.mark.parametrize(("rows", "classes", "leaf"), [(300, 0, 8), (300, 2, 10), (300, 4, 10), (9000, 0, 15)])
def test_one_tree_on_all_rows_and_inputs_is_scikit_learns(rows, classes, leaf):
    sample = sample_of(rows, 30, classes, weighted=True)
    arrays = grow(sample, Growth(1, 30, leaf), seed=0)
    peer = (DecisionTreeClassifier if classes else DecisionTreeRegressor)(min_samples_leaf=leaf, random_state=0)
    peer.fit(sample.x.T, sample.y, sample.weights)
    assert len(arrays["values"]) == peer.get_n_leaves() > 5
    assert load_family("forest").predict(arrays, sample.x) == pytest.approx(outputs_of(peer, sample))
    assert arrays["importance"] == pytest.approx(peer.feature_importances_, abs=1e-6)


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize(("name", "peer"), [("forest", "RandomForest"), ("extra-trees", "ExtraTrees")])
def test_a_forest_differs_from_scikit_learns_only_by_chance(name, peer, classes):
    sample, new = sample_of(120, 20, classes, weighted=name == "extra-trees"), sample_of(200, 20, classes, seed=1)
    peer = getattr(ensemble, peer + ("Classifier" if classes else "Regressor"))(200, random_state=0)
    peer.fit(sample.x.T, sample.y, sample.weights if name == "extra-trees" else None)
    family, many = fitted(name, sample, trees=3000)
    expected = family.predict(many, new.x)
    chance = [family.predict(fitted(name, sample, seed, trees=200)[1], new.x) - expected for seed in (1, 2, 3)]
    assert np.std(outputs_of(peer, new) - expected) < 1.15 * np.std(chance)
    assert family.importance(many) == pytest.approx(peer.feature_importances_, abs=0.025)
    assert family.complexity(many) == pytest.approx(np.mean([tree.get_n_leaves() for tree in peer]), rel=0.03)


@pytest.mark.parametrize("name", FORESTS)
def test_copies_of_a_column_share_its_importance_evenly(name):
    sample = sample_of(30, 3)
    family, arrays = fitted(name, sample._replace(x=np.tile(sample.x[-1], (40, 1))), trees=3000)
    importance = family.importance(arrays)
    assert importance[:20].sum() == pytest.approx(0.5, abs=0.04)
    assert importance.max() < 2 * importance.min()


@pytest.mark.parametrize("name", FORESTS)
def test_a_node_draws_until_it_finds_an_input_that_varies(name):
    x = np.zeros((50, 40))
    x[37] = np.arange(40)
    family, arrays = fitted(name, Sample(x, np.arange(40.0) // 20, np.ones(40), 2), max_features=0.0, trees=20)
    assert family.predict(arrays, x[:, [0, -1]]) == pytest.approx(np.eye(2))


@pytest.mark.parametrize("name", TREE_FAMILIES)
def test_weights_set_the_mean_where_no_input_varies(name):
    sample = Sample(np.zeros((2, 400)), np.arange(400.0) % 2, np.tile([0.5, 1.5], 200), 0)
    family, arrays = fitted(name, sample)
    assert family.predict(arrays, sample.x) == pytest.approx(0.75, abs=0.01)
    assert not family.importance(arrays).any()


@pytest.mark.parametrize("name", TREE_FAMILIES)
def test_a_value_halfway_between_two_takes_the_lower_side_in_any_units(name):
    for scale in np.linspace(0.1, 3, 7):
        x = (np.repeat([[1.0, 3.0]], 200, axis=1) - 1.37) * scale
        family, arrays = fitted(name, Sample(x, np.repeat([0.0, 1.0], 200), np.ones(400), 0))
        cuts = arrays["threshold"][arrays["feature"] >= 0]
        assert name == "extra-trees" or (np.float32((2 - 1.37) * scale) <= cuts).all()
        assert family.predict(arrays, x)[[0, -1], 0] == pytest.approx([0, 1], abs=0.05)


@pytest.mark.parametrize("name", TREE_FAMILIES)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 70), st.integers(1, 35), st.sampled_from([0, 2, 5]), st.integers(1, 6), st.integers(0, 2**32))
def test_any_small_table_gives_a_sound_model(name, rows, inputs, classes, min_leaf, seed):
    random = np.random.default_rng(seed)
    x = random.integers(-1, 2, (inputs, rows)) * random.choice([0.0, 1e-9, 1.0], (inputs, 1))
    y = random.integers(max(classes - 1, 2), size=rows).astype(float)
    params = {"min_leaf": min_leaf} | ({} if name == "model-tree" else {"trees": 4})
    sample = Sample(x, y, random.uniform(0.01, 2, rows), classes)
    family, arrays = fitted(name, sample, seed, **params)
    predictions = family.predict(arrays, x)
    assert family.check(arrays, inputs, max(classes, 1))
    assert np.isfinite(predictions).all()
    assert np.array_equal(predictions, family.predict(fitted(name, sample, seed, **params)[1], x))
    if classes:
        assert predictions.sum(axis=1) == pytest.approx(1)
    if classes == 5:
        assert predictions[:, 4].max() < 1e-4


def test_no_leaf_of_a_random_tree_has_fewer_rows_than_min_leaf():
    sample = sample_of(200, 5)
    family, arrays = fitted("extra-trees", sample, trees=1, min_leaf=7)
    assert np.unique(family.predict(arrays, sample.x), return_counts=True)[1].min() == 7


def changed(array, at, value):
    array = array.copy()
    array[at] = value
    return array


DAMAGE = {
    "a loop": lambda arrays: {"child": changed(arrays["child"], 0, 0)},
    "a second child past the end": lambda arrays: {"child": changed(arrays["child"], 0, len(arrays["child"]) - 1)},
    "an input past the last": lambda arrays: {"feature": changed(arrays["feature"], 0, 4)},
    "a negative input": lambda arrays: {"feature": changed(arrays["feature"], 0, -2)},
    "a leaf without a value": lambda arrays: {"values": arrays["values"][:-1]},
    "values of another width": lambda arrays: {"values": np.tile(arrays["values"], 2)},
    "a root past the end": lambda arrays: {"roots": changed(arrays["roots"], 0, len(arrays["child"]))},
    "a negative root": lambda arrays: {"roots": changed(arrays["roots"], 0, -1)},
    "no tree": lambda arrays: {"roots": arrays["roots"][:0]},
    "too few thresholds": lambda arrays: {"threshold": arrays["threshold"][:1]},
    "fractional indexes": lambda arrays: {"child": arrays["child"] + 0.5},
}


@pytest.mark.parametrize("name", TREE_FAMILIES)
def test_damaged_arrays_are_refused(name):
    family, arrays = fitted(name, sample_of(300, 4))
    assert family.check(arrays, 4, 1)
    assert [kind for kind, damage in DAMAGE.items() if family.check(arrays | damage(arrays), 4, 1)] == []
    for missing in arrays.keys() - {"importance"}:
        assert not family.check({key: array for key, array in arrays.items() if key != missing}, 4, 1)
