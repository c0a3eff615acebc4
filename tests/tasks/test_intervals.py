import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from leanfit.report.summary import interval_sentence
from leanfit.tasks.held_out import HeldOut, HeldOutTargets
from leanfit.tasks.intervals import learn_interval
from tests.problems import planted, task_of
from tests.trials import CAUSES, forming, run_on


def held_out_with(errors, folds, repetitions=1):
    slots = len(errors)
    truth = HeldOutTargets(
        task_of(0), np.zeros(slots), np.ones(slots), np.linspace(0, slots, folds + 1).astype(int), repetitions
    )
    return HeldOut(np.arange(slots) % (slots // repetitions), truth, np.array(errors, float)[:, None])


def interval_of(held_out, units=None, times=None):
    return learn_interval(held_out, False, np.arange(len(held_out.rows)) if units is None else units, times)


def test_the_half_width_is_the_conformal_order_statistic():
    errors = np.random.default_rng(0).permutation(np.arange(1, 41)) * np.resize([1, -1], 40)
    assert interval_of(held_out_with(errors, 4)).half_width == 37  # ceil(0.9 * 41)


def test_repetitions_do_not_count_as_more_rows():
    once = interval_of(held_out_with(np.arange(20), 2))
    thrice = interval_of(held_out_with(np.tile(np.arange(20), 3), 6, 3))
    assert (thrice.half_width, thrice.rows) == (once.half_width, 20)


def test_coverage_is_measured_on_folds_that_did_not_set_the_interval():
    interval = interval_of(held_out_with([1] * 30 + [100] * 10, 4))
    assert (interval.half_width, interval.coverage, interval.rows) == (100, 0.75, 40)


def test_in_time_only_earlier_folds_set_the_interval():
    interval = interval_of(held_out_with(np.arange(40) * np.resize([1, -1], 40), 4), times=np.arange(40))
    assert (interval.coverage, interval.rows) == (0.0, 30)


@pytest.mark.parametrize(("memory", "widest"), [(0, 1.02), (0.9, 1.4), (0.98, 1.8)])
def test_intervals_hold_nine_in_ten_later_rows_where_errors_linger(memory, widest):
    series = lfilter([1], [1, -memory], np.random.default_rng(0).normal(size=(300, 400)))[:, -100:]
    widths = np.array([interval_of(held_out_with(each[:80], 5), times=np.arange(80)).half_width for each in series])
    assert 0.87 < np.mean(np.abs(series[:, 80:]) <= widths[:, None]) < 0.95
    assert np.median(widths / np.sort(np.abs(series[:, :80]))[:, 72]) < widest


def test_intervals_hold_nine_in_ten_rows_of_new_batches():
    random, units = np.random.default_rng(0), np.arange(100) // 20
    batches = random.normal(size=(300, 5))[:, units] + 0.3 * random.normal(size=(300, 100))
    widths = np.array([interval_of(held_out_with(errors, 5), units).half_width for errors in batches])
    assert 0.87 < np.mean(2 * norm.cdf(widths, scale=np.hypot(1, 0.3)) - 1) < 0.93


def test_intervals_hold_nine_in_ten_fresh_rows():
    fresh = forming(3000, seed=99)
    shares = [run_on(forming(60, seed), "depth", CAUSES).score(fresh).coverage for seed in range(12)]
    assert 0.88 < np.mean(shares) < 0.94


def test_under_a_log_intervals_grow_with_the_prediction():
    random = np.random.default_rng(0)
    x = random.uniform(0, 6, 2200)
    frame = pd.DataFrame({"x": x, "y": np.exp(x + random.normal(0, 0.3, len(x)))})
    fresh = frame[200:]
    predicted = run_on(frame[:200], "y", ["x"], transform="log").predict_frame(fresh)
    np.testing.assert_allclose(predicted.high / predicted.prediction, predicted.prediction / predicted.low)
    inside = fresh.y.between(predicted.low, predicted.high)
    assert inside[fresh.x < 3].mean() == pytest.approx(0.9, abs=0.04)
    assert inside[fresh.x > 3].mean() == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(("rows", "outer", "reason"), [(8, None, "too few rows"), (40, "none", '"outer" none')])
def test_without_enough_held_out_rows_there_is_no_interval_and_a_reason(rows, outer, reason):
    model = run_on(forming(rows), "depth", CAUSES, outer=outer)
    assert list(model.predict_frame(forming(rows))) == ["row", "prediction", "outside"]
    assert reason in interval_sentence(task_of(0), model.predictor.metadata.interval, model.spec.outer)


def test_nineteen_rows_are_enough_for_an_interval():
    assert run_on(forming(19), "depth", CAUSES).predictor.metadata.interval.rows == 19


def table_with(kind, rows, seed):
    """Three inputs that leave little noise, so that the usual interval is far too narrow without one."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    if kind == "correlated":
        x = 0.4 * x + random.normal(size=(rows, 1))
    elif kind == "skewed":
        x = np.exp(0.7 * x)
    elif kind == "rare":
        x = (x > 1.3).astype(float)
    y = x @ [3, 2, 1] + 0.1 * random.normal(size=rows)
    frame = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=np.exp(y / 4) if kind == "log" else y)
    if kind == "levels":
        levels = random.integers(3, size=rows)
        frame = frame.assign(a=np.array(["p", "q", "r"])[levels], y=y - 3 * x[:, 0] + 4 * levels)
    return frame


@pytest.mark.parametrize("kind", ["independent", "correlated", "skewed", "rare", "levels", "log"])
def test_a_row_with_blanks_is_flagged_and_its_interval_holds(kind):
    fresh, keys = table_with(kind, 2000, 99), {"transform": "log"} if kind == "log" else {}
    predictors = [run_on(table_with(kind, 80, seed), "y", ["a", "b", "c"], **keys).predictor for seed in range(6)]
    for blank in (["a"], ["c"], ["a", "b"], ["a", "b", "c"]):
        sheets = [each.predict(fresh.assign(**dict.fromkeys(blank, np.nan))).columns() for each in predictors]
        assert set(sheets[0]["outside"].array()) >= {"; ".join(blank)}
        assert np.mean([fresh.y.between(sheet["low"], sheet["high"]) for sheet in sheets]) > 0.87


def test_a_blank_widens_only_its_own_row_and_by_as_much_as_the_column_matters():
    predictor = run_on(table_with("independent", 400, 0), "y", ["a", "b", "c"]).predictor
    rows = pd.DataFrame({"a": [0, np.nan, 0, np.nan], "b": 0, "c": [0, 0, np.nan, np.nan]})
    sheet = predictor.predict(rows).columns()
    deviations = np.sqrt(0.01 + np.array([0, 9, 1, 10]))
    np.testing.assert_allclose((sheet["high"] - sheet["low"]) / 2, 1.645 * deviations, rtol=0.15)
    assert sheet["outside"].array().tolist() == ["", "a", "c", "a; c"]


def test_a_score_counts_each_row_against_its_own_interval():
    model = run_on(table_with("independent", 200, 0), "y", ["a", "b", "c"])
    fresh = table_with("independent", 2000, 1)
    assert model.score(fresh.assign(a=fresh.a.where(fresh.index % 2 == 0))).coverage == pytest.approx(0.9, abs=0.05)


def test_a_model_of_very_many_columns_allows_for_each():
    frame = planted(300, 70, lambda x: 5 * x[:, 69] + 0.1 * x.sum(axis=1), noise=0.1)
    model = run_on(frame, "y", list(frame.columns[:70]))
    assert 0.85 < model.score(frame.assign(x69=np.nan)).coverage < 0.97
