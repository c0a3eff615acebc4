from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from leanfit.errors import InputError
from leanfit.prediction.doubt import interval_of
from leanfit.prediction.formula import formula_of
from leanfit.prediction.joint import at_level
from leanfit.prediction.model_file import dump_model, load_model
from leanfit.tasks.distribution import Distribution
from tests.prediction.experiments import composite, spectra, surface
from tests.prediction.spreadsheet import work_out
from tests.trials import CAUSES, forming, run_on

FACTORS = ["a", "b", "c"]


def scattered(rows, seed):
    return surface(np.random.default_rng(seed).normal(size=(rows, 3)), seed)


def widths(predictor, rows):
    sheet = predictor.predict(rows).columns()
    return sheet["high"] - sheet["low"]


@pytest.mark.parametrize("model", ["ridge", "quadratic", "extra-trees", "gaussian-process"])
def test_intervals_widen_away_from_the_trials_also_once_saved(model):
    predictor = run_on(composite(), "y", FACTORS, model=model).predictor
    rows = pd.DataFrame({"a": [0, 1, 2, 3, 30], "b": [0, -1, -2, -3, -30], "c": [0, -1, -2, -3, -30]})
    found = widths(predictor, rows)
    assert found[0] <= found[1] < found[2] < found[3] < found[4]
    assert found[2] > 1.5 * found[1]
    np.testing.assert_array_equal(widths(load_model(dump_model(predictor)), rows), found)
    assert predictor.metadata.interval.growth.own == (model == "gaussian-process")


@pytest.mark.parametrize("model", ["ridge", "extra-trees", "gaussian-process"])
def test_each_third_of_the_rows_by_width_is_covered(model):
    fresh, shares = scattered(900, 99), []
    for seed in range(8):
        predicted = run_on(scattered(60, seed), "y", FACTORS, model=model).predict_frame(fresh)
        inside = fresh.y.between(predicted.low, predicted.high).to_numpy()
        shares.append(inside[np.argsort(predicted.high - predicted.low)].reshape(3, -1).mean(axis=1))
    assert np.mean(shares, axis=0).min() > 0.85
    assert np.mean(shares) < 0.96


def test_the_process_is_unsure_in_a_gap_between_its_trials():
    x = np.random.default_rng(0).permutation(np.append(np.linspace(0, 3, 20), np.linspace(7, 10, 20)))
    frame = pd.DataFrame({"x": x, "y": np.sin(2 * x) + 0.05 * np.random.default_rng(0).normal(size=40)})
    among, between = widths(
        run_on(frame, "y", ["x"], model="gaussian-process").predictor, pd.DataFrame({"x": [1.5, 5]})
    )
    assert between > 4 * among


def test_past_a_fence_the_interval_follows_the_trend_that_the_prediction_leaves():
    x = np.linspace(0, 10, 50)
    frame = pd.DataFrame({"x": x, "y": 3 * x + 0.1 * np.random.default_rng(0).normal(size=50)})
    sheet = run_on(frame, "y", ["x"]).predictor.predict(pd.DataFrame({"x": [40]})).columns()
    assert sheet["prediction"][0] < 50
    assert 120 < sheet["high"][0] < 250


def test_a_level_that_was_seen_once_gets_a_wider_interval_but_not_a_wild_one():
    frame = scattered(60, 0).assign(kind=["rare"] + ["usual"] * 59)
    rows = pd.DataFrame({"a": 0, "kind": ["usual", "rare"]})
    usual, rare = widths(run_on(frame, "y", ["a", "kind"]).predictor, rows)
    assert 1.5 * usual < rare < 7 * usual


@pytest.mark.parametrize("ratios", [True, False])
def test_a_logarithm_that_the_search_chose_is_the_intervals_only_if_the_errors_are_ratios(ratios):
    random = np.random.default_rng(0)
    x, noise = random.uniform(0, 4, 150), random.normal(size=150)
    y = np.exp(x + 0.3 * noise) if ratios else np.maximum(np.exp(x) + noise, 0.01)
    finished = run_on(pd.DataFrame({"x": x, "y": y}), "y", ["x"], transform="log")._origin
    problem, held_out = finished.dataset.problem, finished.held_out
    if not ratios:  # as from folds that took no logarithm
        held_out = replace(held_out, predictions=np.maximum(np.exp(x[held_out.rows, None]) - 2, 0))
    asked, chosen = (
        interval_of(finished.model, replace(problem, log=log), held_out, problem.x, np.ones(150))
        for log in (True, False)
    )
    assert (asked.log, chosen.log) == (True, ratios)
    assert asked.growth.base < asked.half_width < 10


def test_a_positive_quantitys_interval_stops_at_zero():
    predictor = at_level(run_on(composite(), "y", FACTORS).predictor, 0.999)
    assert predictor.predict(pd.DataFrame({"a": [-9], "b": -9, "c": 9})).columns()["low"].tolist() == [0]


def test_an_interval_passes_zero_where_only_the_untested_first_rows_were_negative():
    random = np.random.default_rng(0)
    x = np.append(random.uniform(-5, 5, 15), random.uniform(2, 8, 75))
    frame = pd.DataFrame({"day": np.arange(90), "x": x, "y": x + random.normal(0, 0.3, 90)})
    sheet = (
        run_on(frame, "y", ["day", "x"], time="day").predictor.predict(pd.DataFrame({"day": 90, "x": [-4]})).columns()
    )
    assert sheet["low"][0] < -4 < sheet["high"][0] < 0


@pytest.mark.parametrize("freedom", [3, 100])
def test_other_levels_hold_as_often_as_they_say(freedom):
    random = np.random.default_rng(0)
    x = random.uniform(size=22_000)
    frame = pd.DataFrame({"x": x, "y": 20 * x + random.standard_t(freedom, len(x))})
    predictor, fresh = run_on(frame[:2000], "y", ["x"]).predictor, frame[2000:]
    for level in (0.5, 0.8, 0.95, 0.99):
        sheet = at_level(predictor, level).predict(fresh).columns()
        assert 1 - fresh.y.between(sheet["low"], sheet["high"]).mean() == pytest.approx(1 - level, rel=0.15, abs=0.004)


def test_a_level_beyond_what_the_rows_can_check_gets_a_note():
    predictor = run_on(composite(), "y", FACTORS).predictor
    assert at_level(predictor, 0.95).predict(composite()).notes == []
    assert "28 rows are too few to check 99% intervals" in at_level(predictor, 0.99).predict(composite()).notes[0]


@pytest.mark.parametrize("level", [95, 1, 0, -0.9, float("nan"), "high", True])
def test_an_impossible_level_is_refused(level):
    with pytest.raises(InputError, match=r"such as 0\.95"):
        at_level(run_on(composite(), "y", FACTORS).predictor, level)


def test_a_classifier_takes_no_level():
    with pytest.raises(InputError, match="gives none"):
        at_level(run_on(forming(40), "quality", CAUSES).predictor, 0.95)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("freedom", [2, 5, 12])
def test_the_distribution_is_students(freedom, log):
    centre, half_widths = np.array([3.0, 8.0]), np.array([0.5, 2.0])
    ours, scale = Distribution(centre, half_widths, np.zeros(2), freedom, log), np.log if log else np.asarray
    theirs = stats.t(freedom, scale(centre), half_widths / stats.t.ppf(0.95, freedom))
    for level in (0.5, 0.9, 0.98):
        np.testing.assert_allclose(scale(ours.ends(level)), theirs.interval(level), atol=1e-8)


def test_a_models_distribution_gives_its_intervals():
    predictor, rows = run_on(composite(), "y", FACTORS).predictor, scattered(20, 1)
    distribution, sheet = predictor.distribution(rows[FACTORS].to_numpy().T), predictor.predict(rows).columns()
    np.testing.assert_allclose(distribution.ends(), [sheet["low"], sheet["high"]])
    assert distribution.own_share[distribution.half_widths.argmax()] == distribution.own_share.max() < 1


@pytest.mark.parametrize("table", [composite(), spectra(60, 2)], ids=["design", "spectra"])
def test_a_spreadsheet_gives_the_same_intervals(table):
    predictor, rows = run_on(table, "y", list(table.columns[:-1])).predictor, table[:4].copy()
    rows.iloc[1, 0], rows.iloc[2, 1], rows.iloc[3, 2] = np.nan, 50, rows.iloc[3, 2] + 0.01
    cells, sheet = formula_of(predictor).cells, predictor.predict(rows).columns()
    found = pd.DataFrame([work_out(cells, row) for row in rows.to_dict("records")])
    np.testing.assert_allclose([found.low, found.high], [sheet["low"], sheet["high"]], rtol=1e-6)
