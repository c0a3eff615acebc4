"""Whether predictions can be taken at their word, and whether acting on them pays."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.result import CalibrationLine, DecisionCurve, Estimate
from leanfit.stats.estimates import Blocks
from leanfit.tasks.held_out import Forecasts

SUREST = 1e-6
"""No chance is taken to be nearer to 0 or 1."""
MOST_STEPS = 60
METHOD = "regression of the outcome on the prediction, with a sandwich interval over independent rows"


def calibration_line(forecasts: Forecasts, blocks: Blocks) -> CalibrationLine | None:
    """Cox's (1958) recalibration. There is no slope where predictions are constant, or part the outcomes fully."""
    said, seen, counted = forecasts.said, forecasts.seen, forecasts.weights > 0
    if blocks.count < 3 or not counted.any() or not np.ptp(seen[counted]):
        return None
    if forecasts.chances:
        said = said.clip(SUREST, 1 - SUREST)
        said = np.log(said / (1 - said))
        events, others = said[counted & (seen > 0)], said[counted & (seen == 0)]
        sloped = events.min() < others.max() and others.min() < events.max()
    else:
        sloped = np.ptp(said) > 1e-9 * np.ptp(seen)
    ones = np.ones((1, len(said)))
    if (intercept := _last_coefficient(ones, said, forecasts, blocks)) is None:
        return None
    centred = np.vstack([ones, said - said.mean()])
    slope = _last_coefficient(centred, 0 * said, forecasts, blocks) if sloped else None
    return CalibrationLine(slope=slope, intercept=intercept)


def _last_coefficient(x: Floats, offset: Floats, forecasts: Forecasts, blocks: Blocks) -> Estimate | None:
    """Of a logistic or linear regression on `x` (terms, slots), by Newton's steps; None if they do not settle."""
    unit, span = np.abs(x).max(axis=1), 1.0 if forecasts.chances else float(np.ptp(forecasts.seen))
    x, point = x / unit[:, None], np.zeros(len(x))
    for _ in range(MOST_STEPS):
        fitted = offset / span + point @ x
        fitted = (1 + np.tanh(fitted / 2)) / 2 if forecasts.chances else fitted
        curvature = forecasts.weights * (fitted * (1 - fitted) if forecasts.chances else 1.0)
        pulls = np.linalg.pinv((x * curvature) @ x.T) @ (x * forecasts.weights * (forecasts.seen / span - fitted))
        step = pulls.sum(axis=1)
        if (longest := np.abs(step).max()) < 1e-9 * (1 + np.abs(point).max()):
            reach = blocks.deviations * np.linalg.norm(blocks.totals(pulls[-1]).sum(axis=0))
            value, low, high = (point[-1] + np.array([0, -reach, reach])) * span / unit[-1]
            return Estimate(value=value, low=low, high=high, method=METHOD)
        point += step / max(longest / 3, 1.0) if forecasts.chances else step
    return None


def decision_curve(forecasts: Forecasts) -> DecisionCurve | None:
    """Vickers and Elkin (2006): true positives a row, less false ones at the odds of the threshold."""
    events = forecasts.weights * forecasts.seen
    if not forecasts.chances or not 0 < events.sum() < forecasts.weights.sum():
        return None
    thresholds = np.arange(1, 100) / 100
    passed = np.searchsorted(thresholds, forecasts.said)
    true, false = (
        np.bincount(passed, side, len(thresholds) + 1)[::-1].cumsum()[::-1] / forecasts.weights.sum()
        for side in (events, forecasts.weights - events)
    )
    odds = thresholds / (1 - thresholds)
    model, everyone = true[1:] - odds * false[1:], true[0] - odds * false[0]
    return DecisionCurve(thresholds=thresholds.tolist(), model=model.tolist(), everyone=everyone.tolist())
