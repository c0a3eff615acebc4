"""Which of a model's columns lie elsewhere in a new table than they did in training.

It needs only the means, deviations and shares of the model's coding, which every format of the model file holds.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Literal

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.coding import Coding
from leanfit.prediction.metadata import ModelMetadata, NeededColumn
from leanfit.result import Record
from leanfit.stats.estimates import SIGNIFICANCE
from leanfit.student import t_quantile
from leanfit.table import Column

LEAST_SHIFT = 0.25
"""In standard deviations."""
LEAST_STRETCH = 1.5
FEWEST_UNITS = 10
ASSUMED_UNITS = 100
"""Of training, for a model that does not record them."""


class Shift(Record):
    """`before` and `now` are a number's centre, a level's share of the rows, or a spread over that in training."""

    column: str
    what: Literal["centre", "date", "spread", "share"]
    level: str | None = None
    before: float
    now: float
    size: float
    """The change in standard deviations or, of a spread, its logarithm."""


def find_shifts(metadata: ModelMetadata, coding: Coding, columns: Sequence[Column], units: Ints) -> list[Shift] | None:
    """Those too large for chance and large enough to matter, largest first; None if the rows are too few to tell.

    `units` (rows,) says which rows are related.
    """
    distinct, units = np.unique(units, return_inverse=True)
    if len(distinct) < FEWEST_UNITS:
        return None
    shifts = []
    for place, (known, column) in enumerate(zip(metadata.columns, columns, strict=True)):
        present = ~np.isnan(column.values)
        if (count := int(np.count_nonzero(np.bincount(units[present])))) < FEWEST_UNITS:
            continue
        test = _Test(count, metadata.units or ASSUMED_UNITS, SIGNIFICANCE / len(columns))
        own = coding.select(np.arange(len(columns)) == place)
        shift = (_of_category if column.levels else _of_number)(own, known, column.values[present], test)
        shifts += [shift] if shift else []
    return sorted(shifts, key=lambda shift: -abs(shift.size))


class _Test:
    def __init__(self, now: int, before: int, significance: float) -> None:
        self.now, self.before, self._significance = now, before, significance

    def reach(self, tests: int) -> float:
        """The standard errors that any of so many tests on one column passes by chance only rarely."""
        probability, freedom = 1 - self._significance / tests / 2, min(self.now, self.before) - 1
        return t_quantile(max(freedom, 1), probability) if freedom < 200 else NormalDist().inv_cdf(probability)


def _of_number(coding: Coding, column: NeededColumn, cells: Floats, test: _Test) -> Shift | None:
    """On the model's own scale, on which the training rows had mean 0 and deviation 1."""
    inputs = coding.apply(cells[None])[0]
    mean, spread = float(inputs.mean()), float(inputs.std())
    error = np.sqrt(max(spread, 1.0) ** 2 / test.now + 1 / test.before)
    if abs(mean) > max(LEAST_SHIFT, test.reach(2) * error):
        centres = coding.mean[0] + np.array([0.0, mean]) * coding.scale[0]
        before, now = centres if np.isnan(coding.origin[0]) else coding.origin[0] + np.exp(centres)
        what: Literal["date", "centre"] = "date" if column.kind == "date" else "centre"
        return Shift(column=column.name, what=what, before=before, now=now, size=mean)
    # A deviation is known less well where the tails are long.
    kurtosis = float(np.mean(np.square((inputs - mean) / spread) ** 2)) if spread > 1e-6 else 3.0
    error = np.sqrt((max(kurtosis, 3.0) - 1) / 4 * (1 / test.now + 1 / test.before))
    at_ends = ((cells == column.low) | (cells == column.high)).all()  # of 0 and 1, the mean says it all
    stretch = float(np.log(max(spread, 1e-6)))
    if abs(stretch) > max(np.log(LEAST_STRETCH), test.reach(2) * error) and not at_ends:
        return Shift(column=column.name, what="spread", before=1.0, now=spread, size=stretch)
    return None


def _of_category(coding: Coding, column: NeededColumn, cells: Floats, test: _Test) -> Shift | None:
    """The level whose share has changed most, if any has. A level that is new takes its share from the others."""
    levels = coding.known[1, coding.known[1] >= 0]
    if not len(levels):
        return None
    before = coding.mean if len(coding.mean) == len(levels) else np.append(1 - coding.mean, coding.mean)
    now = np.bincount(cells.astype(np.int64), minlength=len(column.levels))[levels] / len(cells)
    # The arcsine gives every share the same variance: Cohen's h.
    sizes = 2 * (np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(before.clip(0, 1))))
    pooled = (now * test.now + before * test.before) / (test.now + test.before)
    errors = np.sqrt(pooled * (1 - pooled) * (1 / test.now + 1 / test.before))
    sizes *= np.abs(now - before) > test.reach(len(levels)) * errors + 0.5 / test.now
    most = int(np.abs(sizes).argmax())
    if abs(sizes[most]) <= LEAST_SHIFT:
        return None
    level = str(column.levels[levels[most]])
    return Shift(column=column.name, what="share", level=level, before=before[most], now=now[most], size=sizes[most])
