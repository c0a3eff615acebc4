"""Conformal prediction intervals, from the errors that the outer folds made on rows they had not seen."""

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from leanfit.arrays import Floats, Ints
from leanfit.result import Record

if TYPE_CHECKING:
    from leanfit.study.findings import HeldOut

PERCENT = 90


class Interval(Record):
    """A prediction plus or minus `reach` or, if `log`, multiplied and divided by exp(`reach`)."""

    reach: float = Field(ge=0, allow_inf_nan=False)
    log: bool
    coverage: float
    """The share of held-out rows inside an interval that was set without their own fold."""
    rows: int
    """How many rows that share was measured on."""

    def around(self, predictions: Floats) -> tuple[Floats, Floats]:
        if self.log:
            return predictions * np.exp(-self.reach), predictions * np.exp(self.reach)
        return predictions - self.reach, predictions + self.reach


def learn_interval(held_out: "HeldOut", log: bool, forward: bool) -> Interval | None:
    """None if there are too few rows to set an interval and check it. Folds in time are `forward`."""
    truth, predicted = held_out.truth, held_out.predictions[:, 0]
    errors = np.abs(np.log(truth.y) - np.log(np.maximum(predicted, 1e-300)) if log else truth.y - predicted)
    covered: list[bool] = []
    checked: list[Ints] = []
    for fold, first in enumerate(truth.starts[:-1]):
        others = (truth.fold < fold if forward else truth.fold != fold) & (truth.repetition == truth.repetition[first])
        if (reach := _conformal_reach(errors[others], int(others.sum()))) is not None:
            own = slice(first, truth.starts[fold + 1])
            covered += (errors[own] <= reach).tolist()
            checked.append(held_out.rows[own])
    reach = _conformal_reach(errors, len(np.unique(held_out.rows)))
    if reach is None or not covered:
        return None
    return Interval(reach=reach, log=log, coverage=float(np.mean(covered)), rows=len(set(np.concatenate(checked))))


def _conformal_reach(errors: Floats, rows: int) -> float | None:
    """The ceil(0.9 (n + 1))-th smallest of n errors. Repetitions give more errors, but no more rows."""
    rank = -(-(rows + 1) * PERCENT // 100)
    if rank > rows:
        return None
    place = -(-rank * len(errors) // rows) - 1
    return float(np.partition(errors, place)[place])
