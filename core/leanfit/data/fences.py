"""The bounds within which a number is held, so that a few wild cells cannot decide a fit. It needs NumPy alone."""

import numpy as np
from numpy.typing import NDArray

STRAY = 3.0
"""A value this many spreads outside the bulk of its column is wild, and does not widen the fences."""
MARGIN = 0.5
"""The fences stand this share of a column's range outside that range."""


def fences(x: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The low and high fence of each column of `x` (columns, rows), which holds NaN where a cell is missing.

    The bulk leaves out 1% of the cells at each end, or up to 5% (of a short column, three) that lie beyond a wide gap.
    """
    ordered = np.sort(x, axis=1)
    ordered[np.isnan(ordered[:, 0]), 0] = 0.0
    count = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    trim = np.where(count >= 10, np.maximum(1, count // 100), 0)
    outer = np.where(count >= 10, np.maximum(count // 20, np.minimum(count // 8, 3)), 0)

    def at(places: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.take_along_axis(ordered, places, axis=1)

    inwards = np.minimum(np.arange(outer.max(initial=0) + 2), outer)
    lows, highs = at(inwards), at(count - 1 - inwards)
    varied = at(count // 4) < at(count - 1 - count // 4)  # else the few other values are all that the column says
    low_gap = varied & (np.diff(lows) > STRAY * (highs[:, -1:] - lows[:, 1:]))
    high_gap = varied & (-np.diff(highs) > STRAY * (highs[:, 1:] - lows[:, -1:]))
    bottom = at(np.maximum(trim, (low_gap * inwards[:, 1:]).max(axis=1, keepdims=True)))
    top = at(count - 1 - np.maximum(trim, (high_gap * inwards[:, 1:]).max(axis=1, keepdims=True)))
    margin = np.where(top > bottom, STRAY * (top - bottom), np.inf)
    least = at((ordered < bottom - margin).sum(axis=1, keepdims=True))[:, 0]
    most = at((ordered <= top + margin).sum(axis=1, keepdims=True) - 1)[:, 0]
    return least - MARGIN * (most - least), most + MARGIN * (most - least)
