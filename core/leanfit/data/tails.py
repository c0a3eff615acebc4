"""What becomes of a number with a long tail: its logarithm, or fences wide enough for the whole tail.

Left as it is, such a column's few largest cells drown what the others say. But where the target rises in a straight
line with them, they must be neither bent nor clipped. docs/spec.md gives the rule.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.correlation import correlation, ranks
from leanfit.data.coding import NUMBER, Coding, Scale

SKEWED = 2.5
"""A column is skewed if its 95th percentile is this many times as far from the median as its 5th."""
VERY_SKEWED = 4.0
"""For classes, as milder skew does not hide them."""
RARE = 0.5
"""A class is rare if it has less than this part of an equal share of the rows."""
COMPARED = 5
LONG = 3.5
"""Its tails are long if those percentiles are this many times as far apart as the quartiles. A normal's are 2.4."""
WIDE = 50.0
"""Fences that let a tail through stand this many times further out than the usual ones are apart."""
EVIDENCE = 4.0
"""The likelihood-ratio statistic by which a form must beat the usual one."""
MOST_STEPS = 8
FEWEST_ROWS = 12


@dataclass(frozen=True, eq=False)
class _Shapes:
    """The numbers of a table, and the forms that each may take."""

    inputs: Ints
    x: Floats
    """(numbers, rows)"""
    skewed: Bools
    long: Bools
    """Skewed, long in either tail, or with a cell beyond its fences."""
    usual: Scale
    logarithmic: Scale
    """The usual one where a column is not `skewed`."""
    wide: Scale
    """The usual one where it is not `long`."""
    bulk: Scale
    """Without its tails."""


def _as_followed(coding: Coding, x: Floats, y: Floats) -> tuple[Coding, Floats]:
    """The coding that suits the target `y`, and the cells to train on. `coding` was learnt on `x` (columns, rows)."""
    cleaned = without_wild_cells(y, coding, x)
    if cleaned is not x:
        inputs = np.flatnonzero(coding.level == NUMBER)
        scale = Scale(coding.low, coding.high, coding.origin).of(inputs)
        coding = coding.rescaled(inputs, scale, cleaned[coding.source[inputs]])
    return with_tails_for(y, coding, cleaned), cleaned


RULES: dict[str, Callable[[Coding, Floats, Floats], tuple[Coding, Floats]]] = {
    "followed": _as_followed,
    "logarithms": lambda coding, x, y: (with_logarithms(y, coding, x), x),
}


def with_logarithms(y: Floats, coding: Coding, x: Floats) -> Coding:
    """For classes `y`: the very skewed columns as logarithms, if a class is rare or the best of them then say more.

    A rare class is not asked, as a few large cells of any such column can fall in it and look like a marker.
    """
    shapes, members = _shapes(coding, x, VERY_SKEWED), (y == np.unique(y)[:, None]).astype(np.float64)
    shares = members.mean(axis=1, keepdims=True)
    if len(shares) < 2 or not shapes.skewed.any():
        return coding
    if shares.min() * len(shares) >= RARE:
        members /= np.sqrt(len(y) * shares * (1 - shares))
        usual, logarithmic = (
            np.square(members @ scale.of(shapes.skewed).standardise(shapes.x[shapes.skewed]).T).max(axis=0)
            for scale in (shapes.usual, shapes.logarithmic)
        )
        best = np.argsort(-np.maximum(usual, logarithmic))[:COMPARED]
        if (logarithmic - usual)[best].mean() < EVIDENCE / 2:
            return coding
    return _recoded(coding, shapes, shapes.logarithmic, shapes.skewed)


def without_wild_cells(y: Floats, coding: Coding, x: Floats) -> Floats:
    """`x`, with a column's cells beyond its fences made missing where the quantity `y` clearly does not follow them.

    Even at the fence, a few such cells would flatten the column's slope. It is `x` itself if there are none.
    """
    inputs, cleaned = np.flatnonzero(coding.level == NUMBER), x
    columns, scale = coding.source[inputs], Scale(coding.low, coding.high, coding.origin).of(inputs)
    lowest, highest = np.fmin.reduce(x, axis=1)[columns], np.fmax.reduce(x, axis=1)[columns]
    for at in np.flatnonzero((lowest < scale.low) | (highest > scale.high)):
        cells, own = x[columns[at]], scale.of([at])
        blanked = np.where((cells < own.low) | (cells > own.high), np.nan, cells)
        if _fit_of(own, blanked, y) > _fit_of(own, cells, y) + EVIDENCE:
            cleaned = x.copy() if cleaned is x else cleaned
            cleaned[columns[at]] = blanked
    return cleaned


def with_tails_for(y: Floats, coding: Coding, x: Floats) -> Coding:
    """For a quantity `y`: each long-tailed column in the form in which a straight line explains most of it."""
    shapes = _shapes(coding, x, SKEWED)
    if not (shapes.long.any() and np.ptp(y)):
        return coding
    # The whole table is tried in each form first, as a difference or a ratio needs both of its columns in one.
    fits = [_stepwise(scale.standardise(shapes.x), y) for scale in (shapes.usual, shapes.wide, shapes.logarithmic)]
    straight = max(fits[:2], key=lambda fit: fit.evidence)
    bent = fits[2].evidence > straight.evidence + EVIDENCE
    logged, widened = shapes.skewed & bent, np.zeros_like(shapes.long)
    for column, partial in (fits[2] if bent else straight).partial_residuals.items():
        if shapes.long[column]:
            usual, logarithmic, wide, bulk = (
                _fit_of(scale.of([column]), shapes.x[column], partial)
                for scale in (shapes.usual, shapes.logarithmic, shapes.wide, shapes.bulk)
            )
            logged[column] = shapes.skewed[column] and logarithmic > max(usual, wide) + (0 if bent else EVIDENCE)
            followed = wide > max(usual - EVIDENCE, logarithmic - EVIDENCE, bulk + EVIDENCE)
            widened[column] = followed and not logged[column] and _follows_throughout(shapes.x[column], partial)
    return _recoded(_recoded(coding, shapes, shapes.logarithmic, logged), shapes, shapes.wide, widened)


def _shapes(coding: Coding, x: Floats, skew: float) -> _Shapes:
    inputs = np.flatnonzero(coding.level == NUMBER)
    x, low, high = x[coding.source[inputs]], coding.low[inputs], coding.high[inputs]
    ordered = np.sort(x, axis=1)
    count, each = (~np.isnan(ordered)).sum(axis=1), np.arange(len(x))
    places = (np.array([0.0, 0.05, 0.25, 0.5, 0.75, 0.95, 1.0])[:, None] * np.maximum(count - 1, 0)).round()
    lowest, bottom, lower, median, upper, top, highest = ordered[each, places.astype(np.int64)]
    least = ordered[each, (ordered < low[:, None]).sum(axis=1)]
    above = np.minimum((ordered <= least[:, None]).sum(axis=1), np.maximum(count - 1, 0))
    # A column that reaches zero, or is far from it, is shifted so as to start at half of a small step.
    step = ordered[each, above + (count - above) // 10] - least
    origin = np.where((least > 0) & (top > 4 * least), 0.0, least - step / 2)
    graded = (count >= FEWEST_ROWS) & (ordered[each, above] < top) & (origin < least)
    skewed = graded & (top - median > skew * (median - bottom))
    long = skewed | (graded & ((top - bottom > LONG * (upper - lower)) | (lowest < low) | (highest > high)))
    plain, room = np.full(len(x), np.nan), np.where(long, WIDE * (high - low), 0.0)
    floor = np.where(skewed, np.maximum(low, origin + (least - origin) / 4), low)
    # On the logarithmic scale, the high fence is three times as far from the median as the 95th percentile.
    ratio = np.divide(top - origin, median - origin, out=np.zeros(len(x)), where=skewed)
    ceiling = np.clip(origin + (top - origin) * np.minimum(ratio, WIDE) ** 2, high, high + skewed * room)
    scales = Scale(low, high, plain), Scale(floor, ceiling, np.where(skewed, origin, np.nan))
    return _Shapes(inputs, x, skewed, long, *scales, Scale(low - room, high + room, plain), Scale(bottom, top, plain))


def _recoded(coding: Coding, shapes: _Shapes, scale: Scale, which: Bools) -> Coding:
    return coding.rescaled(shapes.inputs[which], scale.of(which), shapes.x[which])


@dataclass(frozen=True, eq=False)
class _Fit:
    evidence: float
    partial_residuals: dict[int, Floats]
    """For each input that was taken, what the others leave of the target."""


def _stepwise(inputs: Floats, y: Floats) -> _Fit:
    """Least squares that takes up standardised inputs one by one, while each does more than luck would."""
    y, price = y - y.mean(), 2 * np.log(len(inputs)) + EVIDENCE
    residual, slopes, evidence = y, np.empty(0), 0.0
    taken: list[int] = []
    for _ in range(min(MOST_STEPS, len(y) // 6)):
        tried = [*taken, int(np.abs(inputs @ residual).argmax())]
        solution = np.linalg.lstsq(inputs[tried].T, y)[0]
        left = y - solution @ inputs[tried]
        gained = _evidence(1 - left @ left / (y @ y), len(y)) - price * len(tried)
        if gained <= evidence:
            break
        taken, residual, slopes, evidence = tried, left, solution, gained
    return _Fit(evidence, {at: residual + slope * inputs[at] for at, slope in zip(taken, slopes, strict=True)})


def _fit_of(scale: Scale, cells: Floats, y: Floats) -> float:
    """The evidence for a straight line from one column, on that scale, to `y`."""
    return _evidence(correlation(scale.standardise(cells[None])[0], y) ** 2, len(y))


def _evidence(explained: float, rows: int) -> float:
    """The likelihood-ratio statistic of a fit that explains this share of the variance."""
    return float(-rows * np.log(max(1 - explained, 1e-12)))


def _follows_throughout(values: Floats, y: Floats) -> bool:
    """Whether the ranks agree too. Among many long tails, one has its largest cell in the target's top row by luck."""
    known = ~np.isnan(values)
    return bool(abs(correlation(ranks(values[known]), ranks(y[known]))) * np.sqrt(known.sum()) > 3)
