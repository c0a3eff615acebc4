"""Decision trees as flat arrays: how they are held, checked and walked.

Node `n` sends a row to `child[n]` if its input `feature[n]`, as a float32, is at most `threshold[n]`, and else to
the node after. At a leaf `feature` is -1 and `child` is its row of `values`. Tree `t` starts at node `roots[t]`.
"""

from typing import Any

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.native.compiling import kernel
from leanfit.native.polling import stopped
from leanfit.stopping import check

LEAF = -1
ROWS_AT_ONCE = 1024


def sum_of_trees(arrays: Arrays, x: Floats, outputs: int) -> Floats:
    """(rows, outputs): the sum of the leaves' values. Where a leaf holds one value, trees take the outputs in turn."""
    totals, scratch = np.zeros((x.shape[1], outputs)), np.empty((2, ROWS_AT_ONCE), np.uint32)
    nodes = arrays["roots"], arrays["feature"], arrays["threshold"], arrays["child"]
    _add_leaves(*nodes, arrays["values"], np.ascontiguousarray(x), totals, scratch)
    check()
    return totals


def well_formed(arrays: Arrays, inputs: int) -> bool:
    """Whether every walk stays within the arrays and ends at a leaf."""
    kinds = {"roots": np.int32, "feature": np.int32, "child": np.int32, "threshold": np.float64}
    if not all(
        name in arrays and arrays[name].dtype == kind and arrays[name].ndim == 1 for name, kind in kinds.items()
    ):
        return False
    roots, feature, child, threshold = (arrays[name] for name in kinds)
    values, nodes = arrays.get("values", np.empty(0)), len(feature)
    if values.dtype != np.float64 or values.ndim != 2 or not (len(roots) and nodes == len(child) == len(threshold)):
        return False
    holds_value = (child >= 0) & (child < len(values))
    leads_on = (feature >= 0) & (feature < inputs) & (child > np.arange(nodes)) & (child < nodes - 1)
    return bool(np.where(feature == LEAF, holds_value, leads_on).all() and roots.min() >= 0 and roots.max() < nodes)


def unrounded(threshold: Floats) -> Floats:
    """The thresholds that part values as they are just as these part them once rounded to float32."""
    nearest = threshold.astype(np.float32)
    below = np.where(nearest > threshold, np.nextafter(nearest, -np.inf), nearest)
    halfway: Floats = (below.astype(np.float64) + np.nextafter(below, np.inf)) / 2
    return halfway


def shares(gains: Floats) -> Floats:
    """Each input's share of what all splits gained; zeros if nothing was split."""
    return gains / (gains.sum() or 1.0)


@kernel
def _add_leaves(
    roots: Ints, feature: Ints, threshold: Floats, child: Ints, values: Floats, x: Floats, totals: Floats, scratch: Any
) -> None:
    """Rows go down a tree together, a level at a time, so that no step waits for another or branches."""
    width = values.shape[1]
    for first in range(0, x.shape[1], ROWS_AT_ONCE):
        if stopped():
            return
        rows = min(ROWS_AT_ONCE, x.shape[1] - first)
        for tree in range(len(roots)):
            for at in range(rows):
                scratch[0, at], scratch[1, at] = at, roots[tree]
            walking = 0 if feature[roots[tree]] == LEAF else rows
            while walking:
                kept = 0
                for at in range(walking):
                    row = scratch[0, at]
                    node = scratch[1, row]
                    right = np.float32(x[np.uint32(feature[node]), np.uint64(first + row)]) > threshold[node]
                    node = np.uint32(child[node] + right)
                    scratch[0, np.uint64(kept)], scratch[1, row] = row, node
                    kept += feature[node] != LEAF
                walking = kept
            offset = tree * width % totals.shape[1]
            for output in range(width):
                for at in range(rows):
                    totals[first + at, offset + output] += values[np.uint32(child[scratch[1, at]]), output]
