import numpy as np
import pandas as pd
import pytest

from leanfit.prediction.intervals import learn_interval
from leanfit.report.summary import interval_sentence
from leanfit.stats.metrics import Truth
from leanfit.study.findings import HeldOut
from tests.trials import CAUSES, forming, run_on


def held_out_with(errors, folds, repetitions=1):
    slots = len(errors)
    truth = Truth(np.zeros(slots), np.ones(slots), np.linspace(0, slots, folds + 1).astype(int), repetitions, 0, 0)
    return HeldOut(np.arange(slots) % (slots // repetitions), truth, np.array(errors, float)[:, None])


def test_the_reach_is_the_conformal_order_statistic():
    errors = np.random.default_rng(0).permutation(np.arange(1, 41)) * np.resize([1, -1], 40)
    assert learn_interval(held_out_with(errors, 4), log=False, forward=False).reach == 37  # ceil(0.9 * 41)


def test_repetitions_do_not_count_as_more_rows():
    once = learn_interval(held_out_with(np.arange(20), 2), log=False, forward=False)
    thrice = learn_interval(held_out_with(np.tile(np.arange(20), 3), 6, 3), log=False, forward=False)
    assert (thrice.reach, thrice.rows) == (once.reach, 20)


def test_coverage_is_measured_on_folds_that_did_not_set_the_interval():
    interval = learn_interval(held_out_with([1] * 30 + [100] * 10, 4), log=False, forward=False)
    assert (interval.reach, interval.coverage, interval.rows) == (100, 0.75, 40)


def test_in_time_only_earlier_folds_set_the_interval():
    interval = learn_interval(held_out_with(np.arange(40), 4), log=False, forward=True)
    assert (interval.coverage, interval.rows) == (0.0, 30)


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
    assert reason in interval_sentence(model.predictor.card.interval, model.spec.outer)


def test_nineteen_rows_are_enough_for_an_interval():
    assert run_on(forming(19), "depth", CAUSES).predictor.card.interval.rows == 19
