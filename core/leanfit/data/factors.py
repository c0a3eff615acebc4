"""A column as something that can be set: the values that it took in the trials, and how finely."""

import math

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.fences import fences
from leanfit.result import Label, Record
from leanfit.table import Column, Kind

MOST_TRIED = 8
ROWS_A_VALUE = 3
"""A number with so few values, each in so many rows on average, may have no others: a tool's diameter, say."""
LEAST_DESIGN = 9
FINEST = 2
"""Values are told apart down to this many decimal places below the first digit of their range."""
DECADES = 1.5
"""A positive number that spans so many, and lies mostly at its low end, is varied by ratios."""


class Factor(Record):
    """A category's values are places in `levels`, and a date's are seconds since 1970."""

    name: str
    kind: Kind
    low: float
    high: float
    """Without wild values."""
    typical: float
    resolution: float
    """The largest power of ten of which every value is a multiple, or near enough."""
    tried: tuple[float, ...] = ()
    """Every value, of a category or of a number that has few."""
    levels: tuple[Label, ...] = ()
    logarithmic: bool = False
    duration: bool = False
    """Whether it is seconds that were written as a length of time."""


def describe_factor(column: Column) -> Factor:
    """The column must have a value."""
    values = np.sort(column.values[~np.isnan(column.values)])
    distinct = values[np.append(True, values[1:] > values[:-1])]
    if column.levels:
        commonest = np.bincount(values.astype(np.int64)).argmax()
        ends = {"low": values[0], "high": values[-1], "typical": commonest, "resolution": 1}
        return Factor(name=column.name, kind="category", tried=distinct.tolist(), levels=column.levels, **ends)
    low, middle, high = values[[0, len(values) // 2, -1]].tolist()
    logarithmic = len(distinct) > 2 and 0 < low * 10**DECADES < high and middle < math.sqrt(low) * math.sqrt(high) * 2
    if logarithmic:  # but a few large values, far from the rest, are slips
        logarithmic = middle > low and np.diff(np.log(distinct)).max() <= 0.55 * (math.log(high) - math.log(low))
    few = len(distinct) <= min(MOST_TRIED, len(values) / ROWS_A_VALUE) and not _outgrew_a_design(column.values)
    if not logarithmic:
        floor, ceiling = fences(values[None])
        distinct = distinct[(floor <= distinct) & (distinct <= ceiling)]
        low, high = distinct[[0, -1]].tolist()
    return Factor(
        name=column.name,
        kind="date" if column.kind == "date" else "number",
        low=low,
        high=high,
        typical=middle,
        resolution=resolution_of(distinct, low if logarithmic else high - low),
        tried=distinct.tolist() if few else (),
        logarithmic=bool(logarithmic),
        duration=column.notation.duration,
    )


def is_design(levels: Floats) -> bool:
    """Three or five rising levels around a centre are a design, which is meant to be read between them."""
    return len(levels) in (3, 5) and bool(np.ptp(levels + levels[::-1]) <= 0.02 * np.ptp(levels))


def _outgrew_a_design(values: Floats) -> bool:
    """Whether a design fills the first rows, and trials at other values were added under it."""
    values = values[~np.isnan(values)]
    firsts = np.sort(np.unique(values, return_index=True)[1])
    for count, end in enumerate(firsts.tolist()):
        levels, added = np.sort(values[firsts[:count]]), values[end:]
        if end >= max(LEAST_DESIGN, len(values) / 3) and is_design(levels):
            # In a table that is merely sorted, no later value lies among the first.
            return bool(((levels[0] <= added) & (added <= levels[-1])).any())
    return False


def resolution_of(values: Floats, span: float) -> float:
    """The largest power of ten that divides them all, of those that suit a range of `span`."""
    top = math.floor(math.log10(min(max(span or float(np.abs(values).max()) or 1.0, 1e-300), 1e300)))
    for power in range(top, top - FINEST, -1):
        multiples = values[:: len(values) // 1000 + 1] / 10.0**power
        if (np.abs(multiples - np.rint(multiples)) < 1e-5).all():
            return 10.0**power
    return 10.0 ** (top - FINEST)
