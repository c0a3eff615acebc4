"""Puts each input's values into at most 256 bins, for `boosting`."""

from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.native.compiling import kernel

MOST_BINS = 256
BINNED_ROWS = 20_000
"""Bins are placed by about this many rows."""
ALL_BINS = 2**18
"""Wide tables get coarser bins, to keep near this many in all."""


class Bins(NamedTuple):
    edges: Floats
    """(inputs, 2 ** k): bin `b` ends at edge `b`, and the last at infinity."""
    counts: Ints
    """(inputs,): how many bins are in use."""
    codes: Any
    """(inputs, rows): each value's bin, as a byte."""


def bins_of(x: Floats) -> Bins:
    """Edges lie between all distinct values or, if those are too many, near quantiles."""
    inputs, rows = x.shape
    values = x.astype(np.float32, order="C")
    most = min(max(min(rows // 8, ALL_BINS // inputs), 32), MOST_BINS)
    edges = np.full((inputs, 1 << (most - 1).bit_length()), np.inf)
    bins = Bins(edges, np.empty(inputs, np.int64), np.zeros(x.shape, np.uint8))
    _fill(values, np.sort(values[:, :: max(rows // BINNED_ROWS, 1)], axis=1), most, *bins)
    return bins


@kernel
def _fill(x: Any, ascending: Any, most: int, edges: Floats, counts: Ints, codes: Any) -> None:
    size = ascending.shape[1]
    for feature in range(len(x)):
        distinct, count, previous = 1, 0, 0
        for at in range(1, size):
            distinct += ascending[feature, at - 1] < ascending[feature, at]
        for at in range(1, size):
            below, above = ascending[feature, at - 1], ascending[feature, at]
            due = distinct <= most or (at - previous) * (most - count) >= size - previous
            if below < above and due and count < most - 1:
                edges[feature, count], previous = 0.4999 * below + 0.5001 * above, at  # halfway itself goes left
                count += 1
        counts[feature], step = count + 1, edges.shape[1] >> 1
        while step:  # a binary search for all rows at once, so that none waits for its own last step
            for row in range(x.shape[1] if step <= count else 0):
                code = codes[feature, row]
                codes[feature, row] = code + step * (edges[feature, np.uint64(code + step - 1)] < x[feature, row])
            step >>= 1
