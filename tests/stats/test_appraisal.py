import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import linregress
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from leanfit.stats.appraisal import calibration_line, decision_curve
from leanfit.stats.estimates import Blocks, estimate
from leanfit.stats.metrics import METRICS
from leanfit.stats.threshold import Cases, decision_weights
from leanfit.tasks.held_out import Forecasts, HeldOutTargets
from leanfit.tasks.prediction import decide
from tests.problems import task_of


def blocks_of(y, classes=2, units=None):
    truth = HeldOutTargets(task_of(classes), 1.0 * y, np.ones(len(y)), np.array([0, len(y)]))
    return Blocks.of(truth, np.arange(len(y)) if units is None else units, None, 0)


def overconfident(seed, rows=300):
    """Chances whose true slope is 0.6."""
    random = np.random.default_rng(seed)
    logs = random.normal(-1, 2, rows)
    return expit(logs), 1.0 * (random.random(rows) < expit(0.6 * logs + 0.3)), random.uniform(0.5, 2, rows)


def test_the_calibration_line_is_that_of_a_logistic_regression():
    said, seen, weights = overconfident(0)
    line = calibration_line(Forecasts(said, seen, weights, True), blocks_of(seen))
    fit = LogisticRegression(C=1e12, tol=1e-10).fit(logit(said)[:, None], seen, weights)
    assert line.slope.value == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    assert line.intercept.value == pytest.approx(brentq(lambda a: weights @ (seen - expit(logit(said) + a)), -5, 5))


@pytest.mark.parametrize("unit", [1.0, 1e-12, 1e12])
def test_a_quantitys_line_is_that_of_least_squares(unit):
    said, noise = np.random.default_rng(0).normal(size=(2, 80))
    said, seen = unit * (100 + said), unit * (102 + 0.7 * said + noise)
    line = calibration_line(Forecasts(said, seen, np.ones(80), False), blocks_of(seen, 0))
    assert line.slope.value == pytest.approx(linregress(said, seen).slope)
    assert line.intercept.value / unit == pytest.approx((seen - said).mean() / unit)


def test_the_slopes_interval_covers_and_copies_of_rows_do_not_narrow_it():
    lines = [calibration_line(Forecasts(*own, True), blocks_of(own[1])) for own in map(overconfident, range(100))]
    assert np.mean([line.slope.low < 0.6 < line.slope.high for line in lines]) >= 0.93
    assert np.mean([line.slope.high < 1 for line in lines]) > 0.8
    said, seen, weights = (np.tile(each, 4) for each in overconfident(0))
    copied = calibration_line(Forecasts(said, seen, weights, True), blocks_of(seen, units=np.arange(1200) % 300))
    assert copied.slope.high == pytest.approx(lines[0].slope.high)


@pytest.mark.parametrize("said", [[0.3] * 6, [0.1, 0.2, 0.3, 0.7, 0.8, 0.9], [0, 0, 0, 1, 1, 1]])
def test_there_is_no_slope_where_none_is_defined(said):
    seen = np.repeat([0.0, 1.0], 3)
    line = calibration_line(Forecasts(np.array(said, float), seen, np.ones(6), True), blocks_of(seen))
    assert line.slope is None
    assert np.isfinite([line.intercept.low, line.intercept.high]).all()


def test_net_benefit_equals_a_count_at_each_threshold():
    said, seen, weights = overconfident(1)
    said = said.round(2)
    curve = decision_curve(Forecasts(said, seen, weights, True))
    for at, model, everyone in zip(curve.thresholds, curve.model, curve.everyone, strict=True):
        worth = np.where(seen, 1, -at / (1 - at))
        assert model == pytest.approx(np.average(worth * (said > at), weights=weights))
        assert everyone == pytest.approx(np.average(worth, weights=weights))


def test_average_precisions_interval_is_as_wide_as_resampling_gives():
    said, seen, _ = overconfident(2)
    blocks = blocks_of(seen)
    _, low, high = estimate(METRICS["average_precision"], blocks, np.stack([1 - said, said], axis=1))
    draws = np.random.default_rng(0).integers(300, size=(200, 300))
    deviation = np.std([average_precision_score(seen[rows], said[rows]) for rows in draws])
    assert (high - low) / 2 / blocks.deviations == pytest.approx(deviation, rel=0.2)


@pytest.mark.parametrize(("subjects", "rows", "most"), [(20, 1, 0.93), (57, 1, 0.91), (200, 1, 0.905), (20, 5, 0.93)])
def test_a_cut_reaches_its_level_on_average_also_where_rows_are_copies(subjects, rows, most):
    """Scores are uniform, so the share of new cases above a cut is 1 less the cut."""
    draws, units = np.random.default_rng(0).random((2000, subjects)), np.arange(subjects).repeat(rows)
    reached = [1 - Cases.of(each[units], np.ones(len(units)), units).cut(0.9) for each in draws]
    assert 0.899 <= np.mean(reached) <= most


@pytest.mark.parametrize("tied", [0.0, 0.2, 1.0])
@pytest.mark.parametrize("positive", [0, 1])
def test_cases_that_tie_with_the_cut_are_found(tied, positive):
    cut = Cases.of(np.full(30, tied), np.ones(30), np.arange(30)).cut(0.9)
    probabilities = np.where(np.arange(2) == positive, tied, 1 - tied)
    assert decide(probabilities[None], decision_weights(cut, positive)) == [positive]
