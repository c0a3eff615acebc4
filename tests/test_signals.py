"""Signals that are easy to miss, and noise that is easy to mistake for one, from end to end under the defaults."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

import leanfit
from tests.problems import planted

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")


def markers(rows, columns, shifts, seed):
    """Log-normal columns, of which the first few are raised in one row of ten."""
    logs, y = np.random.default_rng(seed).normal(size=(rows, columns)), np.arange(rows) % 10 == 0
    logs[:, : len(shifts)] += np.outer(y, shifts)
    return pd.DataFrame(np.exp(logs)).add_prefix("x").assign(y=y.astype(int)).sample(frac=1, random_state=seed)


def rmse(predicted, frame):
    return np.sqrt(np.mean((predicted - frame.y) ** 2))


def test_skewed_markers_of_a_rare_class_are_found_and_headlined_by_their_auc():
    fresh, areas = markers(3000, 200, (1.3, 1.1, 0.9), seed=99), []
    for seed in range(3):
        model = leanfit.run(markers(200, 200, (1.3, 1.1, 0.9), seed), "y", workers=1)
        assert (model.metric, model.verdict) == ("roc_auc", "useful")
        assert "x0" in model.features
        areas.append(roc_auc_score(fresh.y, model.predict_proba(fresh)[:, 1]))
    assert np.mean(areas) > 0.84  # the best possible is 0.91


@pytest.mark.parametrize("metric", [None, "accuracy"])
def test_with_a_rare_class_the_verdict_agrees_with_the_headline(metric):
    said = set()
    for seed, shift in enumerate([0, 0, 0.7, 1, 1.3, 2.5]):
        model = leanfit.run(markers(120, 5, (shift,), seed), "y", metric=metric, workers=1)
        lead = model.estimate.value - model.baselines.constant.value
        assert {"useful": lead > 0, "no-signal": lead <= 1e-9, "unclear": bool(model.features)}[model.verdict]
        assert model.verdict == "useful" or model.scores["roc_auc"].low <= 0.5 or lead <= 1e-9
        said.add(model.verdict)
    assert {"useful", "no-signal"} <= said


@pytest.mark.parametrize(("spread", "seed"), [(2, 0), (2, 1), (2, 2), (2, 3), (3, 4), (1.5, 5)])
def test_a_real_tail_gives_the_line_that_least_squares_finds(spread, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.lognormal(0, spread, size=(3100, 5))).add_prefix("x")
    frame["y"] = frame.x0 + random.normal(size=len(frame))
    table, fresh = frame[:100], frame[100:]
    model, line = leanfit.run(table, "y", workers=1), LinearRegression().fit(table[["x0"]], table.y)
    assert model.verdict == "useful"
    assert model.estimate.value < 2
    assert rmse(model.predict(fresh), fresh) < 1.25 * rmse(line.predict(fresh[["x0"]]), fresh)


def test_two_wild_cells_do_no_more_harm_than_one_and_are_named():
    one, fresh = (planted(rows, 6, lambda x: 2 * x[:, 0] + x[:, 1], noise=1, seed=rows) for rows in (100, 2000))
    one.loc[7, "x0"] = 1e4
    two = one.assign(x0=one.x0.mask(one.index == 50, 1.3e4))
    with_one, with_two = (leanfit.run(each, "y", workers=1) for each in (one, two))
    assert rmse(with_two.predict(fresh), fresh) < 1.1 * rmse(with_one.predict(fresh), fresh) < 1.35
    assert any('"x0"' in note and "row 8 (10000), row 51 (13000)" in note for note in with_two.notes)


class Fussy(LinearRegression):
    def fit(self, X, y):
        if X.shape[1] == 3:
            raise ValueError("not three")
        return super().fit(X, y)


class Allergic(LinearRegression):
    """Fails on the whole table's best two columns alone, and so in no outer fold."""

    def fit(self, X, y):
        if X.shape == (60, 2) or X.shape[1] == 4:
            raise ValueError("not these")
        return super().fit(X, y)


@pytest.mark.parametrize(("estimator", "size"), [(Fussy(), 3), (Allergic(), 2)])
def test_an_estimator_that_fails_on_some_subsets_is_counted_and_the_rest_compete(estimator, size):
    model = leanfit.run(planted(60, 6, lambda x: x[:, 0] - x[:, 1]), "y", model=estimator, workers=1)
    assert model.failures >= 5
    assert any("could not be fitted" in note for note in model.notes)
    assert size not in [point.size for point in model.front]
    assert {"x0", "x1"} <= set(model.features)


def test_on_wide_noise_the_estimate_is_corrected_for_the_choice_among_procedures():
    """`keep` rules out guessing, which could not be lucky. No model of noise truly beats the average."""
    ratios = []
    for seed in range(10):
        table = planted(24, 100, lambda x: 0 * x[:, 0], noise=1, seed=seed)
        model = leanfit.run(table, "y", keep="x0", metric="mse", seed=seed, workers=1)
        ratios.append(model.estimate.value / model.baselines.constant.value)
    assert np.mean(ratios) > 1.05  # 0.93 without the correction
