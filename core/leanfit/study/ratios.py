"""A linear model's odds or hazard ratios, read off the model that ships, in the user's own units."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from leanfit.arrays import Floats
from leanfit.models.fitted import FittedModel
from leanfit.result import Ratio
from leanfit.table import Column

MOST_COLUMNS = 64
MOST_LEVELS = 12
LARGEST_LOG = 700.0

Change = Callable[[Floats], Floats | None]
"""Values of one column -> the logarithm of each one's ratio to the first; None if that depends on other columns."""


def ratios_of(model: FittedModel, columns: Sequence[Column]) -> list[Ratio]:
    """`columns` are those that the model needs, with its training rows. Empty unless each acts by itself."""
    if not 0 < len(columns) <= MOST_COLUMNS or not model.family.linear(model.arrays):
        return []
    backgrounds = np.array([np.nanquantile(each.values, [0.2, 0.8], method="nearest") for each in columns])
    if _log_ratios(model, backgrounds) is None:
        return []
    ratios = []
    for place, column in enumerate(columns):
        change = partial(_change, model, backgrounds, place)
        own = (_of_levels if column.levels else _of_number)(model, place, column, change)
        if own is None:
            return []
        ratios += own
    return ratios


def _log_ratios(model: FittedModel, x: Floats) -> Floats | None:
    """Calibration multiplies them by its inverse temperature, but for probabilities next to 0 or 1."""
    linear = model.family.linear(model.arrays)
    assert linear
    logs = model.task.log_ratios(model.target.restore(model.inputs(x).T @ linear[0] + linear[1]))
    return logs if logs is None or not model.calibration else logs * model.calibration.inverse_temperature


def _change(model: FittedModel, backgrounds: Floats, place: int, values: Floats) -> Floats | None:
    x = np.repeat(backgrounds, len(values), axis=1)
    x[place] = np.tile(values, 2)
    logs = _log_ratios(model, x)
    assert logs is not None
    one, other = (each - each[0] for each in logs.reshape(2, -1))
    return one if np.allclose(one, other, atol=1e-7) else None


def _of_levels(model: FittedModel, place: int, column: Column, change: Change) -> list[Ratio] | None:
    """The reference is the commonest level."""
    known = model.coding.known[1, (model.coding.known[0] == place) & (model.coding.known[1] >= 0)]
    sizes = np.bincount(column.values[~np.isnan(column.values)].astype(np.int64), minlength=len(column.levels))
    codes = known[np.argsort(-sizes[known], kind="stable")[:MOST_LEVELS]]
    if (logs := change(codes.astype(np.float64))) is None:
        return None
    reference, *others = (column.levels[code] for code in codes)
    return [
        Ratio(column=column.name, kind="category", value=level, reference=reference, ratio=_exp(log))
        for level, log in zip(others, logs[1:], strict=True)
    ]


def _of_number(model: FittedModel, place: int, column: Column, change: Change) -> list[Ratio] | None:
    """The upper quartile against the lower or, where they are equal, the highest value against the lowest."""
    own = np.searchsorted(model.coding.source, place)
    cells = column.values[~np.isnan(column.values)].clip(model.coding.low[own], model.coding.high[own])
    within = float(cells.min()), float(cells.max())
    low, high = np.quantile(cells, [0.25, 0.75], method="nearest").tolist()
    low, high = (low, high) if low < high else within
    if low == high:
        return []
    values = np.array([low, high, *np.linspace(*within, 5)])
    if (logs := change(values)) is None:
        return None
    rule: dict[str, Any] = {}
    if column.kind != "date" and len(np.unique(cells)) > 2:
        if _in_proportion(logs, values - low):
            step = 10.0 ** math.floor(math.log10(high - low) + 1e-9)
            rule = {"per": "step", "step": step, "each": _exp(logs[1] * step / (high - low))}
        elif within[0] > 0 and _in_proportion(logs, np.log2(values / low)):
            rule = {"per": "doubling", "each": _exp(logs[1] / math.log2(high / low))}
        rule["within"] = within
    rule["kind"] = "date" if column.kind == "date" else "number"
    return [Ratio(column=column.name, value=high, reference=low, ratio=_exp(logs[1]), **rule)]


def _in_proportion(logs: Floats, distances: Floats) -> bool:
    return bool(np.allclose(logs, distances * (logs[1] / distances[1]), rtol=1e-6, atol=1e-9))


def _exp(log: float) -> float:
    return math.exp(min(log, LARGEST_LOG))
