"""Axes. A position on one is a percentage, so a figure stretches to any width while its text keeps its size."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from leanfit.arrays import Floats
from leanfit.report.labels import sentence_case, to_power
from leanfit.report.summary import metric_label
from leanfit.stats.metrics import METRICS

MARGIN = 0.05
MOST_TICKS = 7
ROOM = 30
"""How many characters of tick labels fit along a figure on a phone."""
WIDEST_LINEAR = 16
"""Counts that reach further than this are spread logarithmically."""
SHARE_TOPS = (0.04, 0.08, 0.2, 0.4)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]
    logarithmic: bool = False
    is_share: bool = False

    def at(self, values: ArrayLike) -> Floats:
        """How far along the axis each value lies, from 0 to 100."""
        points = np.log1p(values) if self.logarithmic else np.asarray(values, np.float64)
        return np.round((points - self.low) / (self.high - self.low) * 100, 2)


def axis(title: str, values: Iterable[float], *, whole: bool = False, room: int = ROOM, most: int = MOST_TICKS) -> Axis:
    """An axis that holds the finite `values`, with round ticks; only at integers if `whole`."""
    finite = [value for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite), max(finite)
    if high - low <= 1e-12 * max(abs(low), abs(high)):
        margin = 1.0 if whole else abs(low) / 10 or 1.0
        low, high = low - margin, high + margin
    margin = (high - low) * MARGIN
    return Axis(title, low - margin, high + margin, _ticks(low - margin, high + margin, whole, room, most))


def count_axis(title: str, counts: list[float]) -> Axis:
    """For numbers of columns or costs, where the step from 1 to 2 matters more than that from 100 to 200."""
    low, high = min(counts), max(counts)
    if high <= WIDEST_LINEAR and all(count == int(count) for count in counts):
        return replace(axis(title, counts), ticks={count: f"{count:g}" for count in counts})
    if high <= max(WIDEST_LINEAR, 4 * low):
        return axis(title, counts, whole=high - low >= 2)
    spread = axis(title, np.log1p([low, high]))
    leads = (1, 2, 5) if (high + 1) / (low + 1) < 150 else (1,)
    rounds = [0, *(lead * 10**power for power in range(len(str(int(high)))) for lead in leads)]
    ticks = {float(tick): f"{tick:,}" for tick in rounds if spread.low <= math.log1p(tick) <= spread.high}
    return Axis(title, spread.low, spread.high, ticks, logarithmic=True)


def score_axis(metric: str, scores: Iterable[float]) -> Axis:
    better = "higher" if METRICS[metric].higher_is_better else "lower"
    scale = axis(f"{sentence_case(metric_label(metric))}: {better} is better", scores)
    least, most = METRICS[metric].bounds
    ticks = {tick: label for tick, label in scale.ticks.items() if least <= round(tick, 9) <= most}
    return replace(scale, ticks={tick: f"{tick * 100:g}%" for tick in ticks} if METRICS[metric].is_share else ticks)


def share_axis(title: str, highest: float = 1.0) -> Axis:
    """From 0 to 100%, or to a lower round share that holds the `highest`, as the chances of a rare outcome need."""
    top = next((top for top in SHARE_TOPS if highest <= top), 1.0)
    ticks = {top * quarter / 4: f"{top * quarter / 4:.0%}" for quarter in range(5)}
    return Axis(title, -0.03 * top, 1.03 * top, ticks, is_share=True)


def _ticks(low: float, high: float, whole: bool, room: int, most: int) -> dict[float, str]:
    """The finest steps of 1, 2 or 5 times a power of ten whose labels have room."""
    finest = max(math.floor(math.log10((high - low) / most)), 0 if whole else -300)
    ticks: dict[float, str] = {}
    for power, lead in ((power, lead) for power in range(finest, finest + 3) for lead in (1, 2, 5)):
        step = lead * 10.0**power
        values = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
        if ticks and len(values) < 2:
            break
        ticks = {value: to_power(value, power, max(abs(low), abs(high))) for value in values}
        if len(ticks) <= most and sum(len(label) + 1 for label in ticks.values()) <= room:
            break
    return ticks
