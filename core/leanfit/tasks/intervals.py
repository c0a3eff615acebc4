"""Conformal prediction intervals, from the errors that the outer folds made on rows they had not seen."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from leanfit.arrays import Bools, Floats, Ints
from leanfit.result import Record
from leanfit.student import t_quantile
from leanfit.tasks.held_out import HeldOut
from leanfit.tasks.prediction import Prediction, Quantities

PERCENT = 90
NORMAL_QUANTILE = 1.645
"""In standard deviations, for PERCENT."""
FREEDOM = (2, 400)
"""The least and the most degrees of freedom. Beyond the most, Student's quantile hardly changes."""
MOST_BLANKED_ROWS = 200
MOST_TRIALS = 64
"""A model of more columns than this has them blanked in so many runs, and each is charged with its whole run."""

Width = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Interval(Record):
    """A prediction plus or minus `half_width` or, if `log`, multiplied and divided by its exponential."""

    model_config = ConfigDict(populate_by_name=True)

    half_width: Width = Field(alias="reach")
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
    """Whether it is cut off at zero, as no held-out row was negative."""

    def around(self, prediction: Prediction, unknown: Bools) -> Quantities:
        """Wider in a row with cells (columns, rows) that are blank or an `unknown` level.

        Several columns' errors add up to no more than their sum, nor, in squares, to more than `overlap` times theirs.
        """
        widths, rows = np.full(unknown.shape[1], self.half_width), unknown.any(axis=0)
        if self.blanks:
            extras = np.array(self.blanks)[:, None] * unknown[:, rows]
            further = np.minimum(extras.sum(axis=0) ** 2, self.overlap * (extras**2).sum(axis=0))
            widths[rows] = np.sqrt(self.half_width**2 + further)
        return Quantities(prediction.outputs, widths, self.log, 0.0 if self.from_zero else -np.inf)


def learn_interval(held_out: HeldOut, log: bool, units: Ints, times: Ints | None) -> Interval | None:
    """None if there are too few rows to set an interval and check it. `units` and `times` are by row."""
    truth, rows = held_out.truth, held_out.rows
    errors = _gaps(truth.y, held_out.predictions[:, 0], log)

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
    coverage, count = float(np.mean(covered)), len(set(np.concatenate(checked)))
    return Interval(half_width=width, log=log, coverage=coverage, rows=count, from_zero=bool(truth.y.min() >= 0))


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
    errors = _gaps(held_out.truth.y[slots], held_out.predictions[slots, 0], interval.log)
    cells = x.take(held_out.rows[slots], axis=1)
    runs = np.arange(len(cells)) * min(len(cells), MOST_TRIALS) // len(cells)
    whole = predict(cells).outputs[:, 0]
    blanked = (np.where((runs == run)[:, None], np.nan, cells) for run in range(runs[-1] + 1))
    shifts = np.array([_gaps(whole, predict(each).outputs[:, 0], interval.log) for each in blanked])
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


def _gaps(values: Floats, others: Floats, log: bool) -> Floats:
    return np.log(np.maximum(values, 1e-300)) - np.log(np.maximum(others, 1e-300)) if log else values - others


def _conformal_quantile(errors: Floats, rows: int) -> float | None:
    """The ceil(0.9 (n + 1))-th smallest of n errors. Repetitions give more errors, but no more rows."""
    rank = -(-(rows + 1) * PERCENT // 100)
    if rank > rows:
        return None
    place = -(-rank * len(errors) // rows) - 1
    return float(np.partition(errors, place)[place])
