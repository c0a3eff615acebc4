import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from leanfit.models.family import Sample
from leanfit.models.settings import encode_settings
from leanfit.models.trees.boosting import FAMILY


def sample_of(rows, classes, seed=0, step=None):
    random = np.random.default_rng(seed)
    x = random.normal(size=(10, rows))
    x = np.round(x / step) * step if step else x
    y = x[0] * x[1] + np.sin(2 * x[2]) + x[9] + 0.5 * random.normal(size=rows)
    if classes:
        y = np.searchsorted(np.linspace(-2, 2, classes + 1)[1:-1], y).astype(float)
    return Sample(x, y, random.uniform(0.5, 1.5, rows), classes)


def fit(sample, seed=0, **params):
    return FAMILY.fit(sample, encode_settings(FAMILY.settings, params), seed)


def peer_outputs(sample, new, **params):
    with threadpool_limits(1):
        peer = (HistGradientBoostingClassifier if sample.classes else HistGradientBoostingRegressor)(**params)
        peer.fit(sample.x.T, sample.y, sample.weights)
        return peer.predict_proba(new.x.T) if sample.classes else peer.predict(new.x.T)[:, None]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_with_the_same_bins_and_settings_it_equals_scikit_learn(classes):
    sample = sample_of(600, classes, step=0.5)
    arrays = fit(sample, trees=6, rate=0.3, leaves=7, min_leaf=25, max_features=1.0)
    same = {"max_iter": 6, "learning_rate": 0.3, "max_leaf_nodes": 7, "min_samples_leaf": 25, "l2_regularization": 1}
    assert FAMILY.predict(arrays, sample.x) == pytest.approx(peer_outputs(sample, sample, **same), abs=1e-4)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_its_defaults_are_as_accurate_as_scikit_learns(classes):
    sample, new = sample_of(800, classes), sample_of(4000, classes, seed=1)
    actual = np.eye(classes)[new.y.astype(int)] if classes else new.y[:, None]
    ours = np.array([FAMILY.predict(fit(sample, seed), new.x) for seed in range(5)])  # one seed is off by 3%
    theirs = peer_outputs(sample, new)
    assert np.mean((ours - actual) ** 2) < 1.03 * np.mean((theirs - actual) ** 2)


@pytest.mark.parametrize("levels", [2, 16, 17, 100, 250])
def test_a_step_is_found_at_any_place_among_any_number_of_bins(levels):
    x = np.vstack([np.zeros((9, 8 * levels)), np.arange(8.0 * levels) % levels])
    for last_low in {0, levels // 3, levels // 2 - 1, levels - 2}:
        sample = Sample(x, (x[9] > last_low) * 1.0, np.ones(x.shape[1]), 0)
        arrays = fit(sample, trees=1, leaves=2, min_leaf=1, max_features=1.0)
        assert (arrays["feature"][0], arrays["threshold"][0]) == (9, pytest.approx(last_low + 0.5, abs=1e-3))


def test_the_planted_inputs_are_the_most_important():
    assert set(np.argsort(FAMILY.importance(fit(sample_of(1000, 0))))[-4:]) == {0, 1, 2, 9}


@pytest.mark.parametrize("classes", [0, 2])
def test_on_a_tall_table_it_stops_when_there_is_nothing_to_learn(classes):
    sample = sample_of(11_000, classes)
    noise = fit(sample._replace(y=sample.y[::-1].copy()), trees=60)
    assert FAMILY.check(noise, 10, max(classes, 1))
    assert len(noise["roots"]) < 20
    assert len(fit(sample, trees=60)["roots"]) > 55
