"""Conformal prediction intervals, from the errors that the outer folds made on rows they had not seen."""

import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import ConfigDict, Field

from leanfit.arrays import Bools, Floats, Ints
from leanfit.result import Record
from leanfit.student import t_quantile
from leanfit.tasks.distribution import LEVEL, NORMAL_QUANTILE, Distribution, gaps, percent
from leanfit.tasks.held_out import HeldOut
from leanfit.tasks.prediction import Prediction

PERCENT = round(100 * LEVEL)
FREEDOM = (2, 400)
"""The least and the most degrees of freedom. Beyond the most, Student's quantile hardly changes."""
MOST_BLANKED_ROWS = 200
MOST_TRIALS = 64
"""A model of more columns than this has them blanked in so many runs, and each is charged with its whole run."""
RATE, RATE_DEVIATION = 0.9, 1.2
"""The prior of `Growth.rate`: its median, and the deviation of its logarithm."""
BEND, MOST_REMOTE = 30.0, 100.0
"""Past the first remoteness a width grows with the distance, not its square; past the second it grows no more."""
NEAREST_SHARE = 0.2
"""Of the distinct training rows, the share that is less remote than `Growth.nearest`."""
SHAPES = np.array([2, 3, 4, 6, 8, 12, 20, 40])
"""The degrees of freedom among which the errors' shape is sought."""
MOST_SHAPED = 1000

Width = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Doubts(NamedTuple):
    """What is known of some rows that bears on their errors."""

    remoteness: Floats
    """(rows,): the squared distance from the training rows' centre, over that of a typical one of them."""
    own: Floats
    """(rows,): the family's own variance of the prediction, over that of its noise; 0 if it is not used."""
    ignorance: Floats
    """(columns, rows): 1 where a cell is blank or an unknown level; past a fence, by how many deviations."""


class Growth(Record):
    """A row's half-width is `base` times the root of its `variances`."""

    base: Width
    rate: Width
    nearest: Width
    """A row that is less remote counts as this remote, as too few held-out rows show what happens there."""
    own: bool
    """Whether the family's own variance counts."""


def variances(rate: float | Floats, remoteness: Floats, own: Floats) -> Floats:
    """In units of the noise's. Curvature that a model misses grows with the squared distance, and so does its error."""
    remote = np.minimum(remoteness, MOST_REMOTE)
    ratios: Floats = 1 + own + rate * remote**2 / (1 + remote / BEND)
    return ratios


class Interval(Record):
    """A prediction plus or minus a half-width or, if `log`, multiplied and divided by its exponential."""

    model_config = ConfigDict(populate_by_name=True)

    half_width: Width = Field(alias="reach")
    """The one that would serve all rows alike. It does, in a model without `growth`."""
    log: bool
    coverage: float
    """The share of held-out rows inside an interval that was set without their own fold."""
    rows: int
    """How many rows that share was measured on."""
    blanks: tuple[Width, ...] = ()
    """For each of the model's columns, the half-width of the further error that comes of not knowing it."""
    overlap: Width = 1.0
    """The largest eigenvalue of those errors' correlations: 1 if they are independent."""
    from_zero: bool = False
    """Whether it is cut off at zero, as no training row was negative."""
    growth: Growth | None = None
    freedom: int = Field(6, ge=1, le=100)
    """Of the Student distribution that is most like the errors. It sets the intervals of other levels."""

    def around(self, centre: Floats, doubts: Doubts) -> Distribution:
        """Several columns' errors add up to no more than their sum, nor, in squares, to over `overlap` times theirs."""
        growth = self.growth or Growth(base=self.half_width, rate=0, nearest=0, own=False)
        base, rows = growth.base, doubts.ignorance.any(axis=0)
        widths = base * np.sqrt(variances(growth.rate, np.maximum(doubts.remoteness, growth.nearest), doubts.own))
        if self.blanks:
            extras = np.array(self.blanks)[:, None] * doubts.ignorance[:, rows]
            further = np.minimum(extras.sum(axis=0) ** 2, self.overlap * (extras**2).sum(axis=0))
            widths[rows] = np.sqrt(widths[rows] ** 2 + further)
        # A model's level and slopes are known no better than its rows allow.
        unknowns = len(doubts.ignorance) + 1
        share = np.maximum(1 - (base / np.maximum(widths, 1e-300)) ** 2, unknowns / (unknowns + self.rows))
        return Distribution(centre, widths, share, self.freedom, self.log, 0.0 if self.from_zero else -np.inf)

    def notes(self, level: float) -> list[str]:
        if level <= max(LEVEL, self.rows / (self.rows + 1)):
            return []
        return [f"{self.rows:,} rows are too few to check {percent(level)} intervals. Their ends are extrapolated."]


def learn_interval(held_out: HeldOut, log: bool, units: Ints, times: Ints | None) -> Interval | None:
    """None if there are too few rows to set an interval and check it. `units` and `times` are by row."""
    errors = _errors(held_out, log)
    if not (found := _calibrated(errors, held_out, units, times)):
        return None
    width, coverage, rows = found
    return Interval(half_width=width, log=log, coverage=coverage, rows=rows)


class Placing(NamedTuple):
    """Where each training row lies, had it been left out. Arrays are (rows,)."""

    remoteness: Floats
    own: Floats | None
    replicates: Ints
    """How many rows have its very values."""


def allow_for_distance(
    interval: Interval, held_out: HeldOut, placing: Placing, units: Ints, times: Ints | None
) -> Interval:
    """Learn how fast errors grow, and set the width on errors that are divided by that growth."""
    rows, errors = held_out.rows, _errors(held_out, interval.log)
    if not interval.half_width:
        return interval
    # Replicates count as one: a design's centre points predict each other, and say little of the space around them.
    weights, remoteness = 1 / placing.replicates[rows], placing.remoteness[rows]
    order = np.argsort(remoteness)
    nearest = float(np.float32(remoteness[order[weights[order].cumsum().searchsorted(NEAREST_SHARE * weights.sum())]]))
    doubts = np.maximum(remoteness, nearest), np.zeros(len(rows)) if placing.own is None else placing.own[rows]
    steps, independent = np.log(2) * np.arange(-6, 6), len(set(units[rows]))
    spreads = np.sqrt(variances(RATE * np.exp(steps)[:, None], *doubts))
    # Laplace's likelihood, which one wild error cannot sway, with the width at its best for each rate.
    fits = -np.log(np.abs(errors) / spreads @ weights) - np.log(spreads) @ weights / weights.sum()
    step = _posterior_mean(steps, independent * weights.mean() * fits - (steps / RATE_DEVIATION) ** 2 / 2)
    rate = float(np.float32(RATE * math.exp(step)))
    errors = errors / np.sqrt(variances(rate, *doubts))
    found = _calibrated(errors, held_out, units, times)
    assert found
    growth = Growth(base=float(np.float32(found[0])), rate=rate, nearest=nearest, own=placing.own is not None)
    return interval.model_copy(
        update={"growth": growth, "coverage": found[1], "freedom": _freedom(errors, independent)}
    )


def interval_score(interval: Interval, held_out: HeldOut, placing: Placing) -> float:
    """On the held-out rows and in the target's units: the mean width, plus a charge for each miss (Winkler 1972)."""
    rows, y = held_out.rows, held_out.truth.y
    own = np.zeros(len(rows)) if placing.own is None else placing.own[rows]
    doubts = Doubts(placing.remoteness[rows], own, np.empty((0, len(rows))))
    low, high = interval.around(_predicted(held_out, interval.log), doubts).ends()
    return float(np.mean(high - low + 2 / (1 - LEVEL) * np.abs(y - y.clip(low, high))))


def _predicted(held_out: HeldOut, log: bool) -> Floats:
    """Some folds may have chosen no logarithm, and predicted zero."""
    floored: Floats = np.maximum(held_out.predictions[:, 0], held_out.truth.y.min() / 10 if log else -np.inf)
    return floored


def _errors(held_out: HeldOut, log: bool) -> Floats:
    return gaps(held_out.truth.y, _predicted(held_out, log), log)


def _posterior_mean(values: Floats, log_weights: Floats) -> float:
    return float(np.average(values, weights=np.exp(log_weights - log_weights.max())))


def _freedom(errors: Floats, independent: int) -> int:
    """That of Student's distribution, by the likelihood at each one's best scale. Few rows leave the tails heavy."""
    squares = (errors[:: len(errors) // MOST_SHAPED + 1] / np.abs(errors).max()) ** 2 + 1e-100
    shapes, scales = SHAPES[:, None], np.full((len(SHAPES), 1), squares.mean())
    for _ in range(12):  # expectation-maximisation
        scales = ((shapes + 1) * squares / (shapes + squares / scales)).mean(axis=1, keepdims=True)
    heights = [math.lgamma((shape + 1) / 2) - math.lgamma(shape / 2) for shape in SHAPES]
    fits = heights - (np.log(shapes * scales) + (shapes + 1) * np.log1p(squares / (shapes * scales))).mean(axis=1) / 2
    return max(round(1 / _posterior_mean(1 / SHAPES, min(independent, len(squares)) * fits)), 2)


def _calibrated(errors: Floats, held_out: HeldOut, units: Ints, times: Ints | None) -> tuple[float, float, int] | None:
    """The half-width for these errors of the slots, the coverage of such half-widths, and the rows that checked it."""
    truth, rows = held_out.truth, held_out.rows

    def half_width(slots: Bools) -> float | None:
        once = slots & (truth.repetition == truth.repetition[slots.argmax()])
        width = _conformal_quantile(np.abs(errors[slots]), len(np.unique(rows[slots])))
        return width and width * _widening(
            errors[once], units[rows[once]], None if times is None else times[rows[once]]
        )

    covered: list[bool] = []
    checked: list[Ints] = []
    for fold, first in enumerate(truth.starts[:-1]):
        others = truth.fold != fold if times is None else truth.fold < fold
        if (width := half_width(others & (truth.repetition == truth.repetition[first]))) is not None:
            own = slice(first, truth.starts[fold + 1])
            covered += (np.abs(errors[own]) <= width).tolist()
            checked.append(rows[own])
    width = half_width(np.ones(len(rows), bool))
    if width is None or not covered:
        return None
    return width, float(np.mean(covered)), len(set(np.concatenate(checked)))


def _widening(errors: Floats, units: Ints, times: Ints | None) -> float:
    """Related rows err alike, so their errors are worth fewer independent ones, and show less of what may come.

    It is Student's quantile for that effective number over the one for the number of rows: 1 for independent rows.
    """
    errors = errors / np.abs(errors).max()
    squares = np.bincount(units, errors**2).sum()
    effective = len(errors) / max((np.bincount(units, errors) ** 2).sum() / squares, 1.0)
    if times is not None:
        ordered = errors[np.argsort(times, kind="stable")]
        lingering = ordered[1:] @ ordered[:-1] / squares
        effective = min(effective, len(errors) * (1 - lingering) / (1 + lingering))
    few, all_ = (
        t_quantile(round(np.clip(count, *FREEDOM)), (100 + PERCENT) / 200) for count in (effective, len(errors))
    )
    return few / all_


def allow_for_blanks(
    interval: Interval, held_out: HeldOut, predict: Callable[[Floats], Prediction], x: Floats
) -> Interval:
    """Blank each of the model's columns in `x` (columns, rows), and add the shift to the held-out errors."""
    if not len(x):
        return interval
    slots = np.random.default_rng(0).permutation(len(held_out.rows))[:MOST_BLANKED_ROWS]
    errors = _errors(held_out, interval.log)[slots]
    cells = x.take(held_out.rows[slots], axis=1)
    runs = np.arange(len(cells)) * min(len(cells), MOST_TRIALS) // len(cells)
    whole = predict(cells).outputs[:, 0]
    blanked = (np.where((runs == run)[:, None], np.nan, cells) for run in range(runs[-1] + 1))
    shifts = np.array([gaps(whole, predict(each).outputs[:, 0], interval.log) for each in blanked])
    rows = len(np.unique(held_out.rows[slots]))
    usual, *wider = (_conformal_quantile(np.abs(each), rows) or 0.0 for each in (errors, *(errors + shifts)))
    sizes = np.sqrt((shifts**2).mean(axis=1))
    # A quantile is blind to a large shift in a few rows, and several such columns together would pass it.
    extras = np.maximum(np.sqrt(np.maximum(np.square(wider) - usual**2, 0.0)), NORMAL_QUANTILE * sizes)
    directions = shifts / np.where(sizes > 0, sizes, np.inf)[:, None]
    overlap = max(float(np.linalg.eigvalsh(directions @ directions.T / len(slots))[-1]), 1.0)
    # Single precision, so that the model's bytes do not depend on how many threads multiplied the matrices.
    blanks = tuple(extras[runs].astype(np.float32).tolist())
    return interval.model_copy(update={"blanks": blanks, "overlap": float(np.float32(overlap))})


def _conformal_quantile(errors: Floats, rows: int) -> float | None:
    """The ceil(0.9 (n + 1))-th smallest of n errors. Repetitions give more errors, but no more rows."""
    rank = -(-(rows + 1) * PERCENT // 100)
    if rank > rows:
        return None
    place = -(-rank * len(errors) // rows) - 1
    return float(np.partition(errors, place)[place])
