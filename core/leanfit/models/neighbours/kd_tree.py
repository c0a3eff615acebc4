"""Finds the nearest rows of eight queries at once, one in each lane.

One k-d tree (Friedman, Bentley and Finkel 1977) over all rows serves every fold: a row that a query's fold does not
train on lies infinitely far from it. Node `n` has the children `2 n` and `2 n + 1`, and the root is node 1.
"""

from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.native.compiling import subroutine
from leanfit.native.memory import few
from leanfit.native.polling import stopped
from leanfit.native.simd import (
    LANES,
    Vector,
    any_at_most,
    fma,
    if_at_most,
    load,
    lowest_bit,
    maximum,
    minimum,
    spread,
    store,
)

LEAF_ROWS, FARTHEST = 32, 1e300
WIDE, GROUPS, STRETCH = 128, 16, 256
"""From `WIDE` inputs on, a distance is |u|^2 + |v|^2 - 2 u.v, which takes half the arithmetic. Copies of a row still
tie, and lie at zero from each other. `GROUPS` of queries then share each pass over a `STRETCH` of the inputs."""


class Work(NamedTuple):
    """All that the kernels read and write. They borrow its arrays."""

    rows: int
    outputs: int
    forward: bool
    first_order: Any
    """The rows block by block, so that without a tree, a query passes over its own block."""
    chosen: Any
    """The inputs of the present candidate."""
    order: Any
    """The rows, leaf by leaf."""
    query_order: Any
    slot_of: Any
    """For each query, its slot in the present repetition, or -1."""
    block_of: Any
    found: Any
    """The places of the rows that were near enough when they were met."""
    starts: Any
    """Of each node's places. `stops` follows."""
    stops: Any
    widest: Any
    """The input on which each node is split."""
    pending: Any
    waiting: Any
    """The present queries, by their places in `query_order`. Each eight are a *group*."""
    points: Any
    """(places, inputs), flat."""
    low: Any
    """(nodes, inputs), flat: a corner of the box around a node's rows. `high` is the other."""
    high: Any
    about: Any
    """(places, 3), flat: a row's block, weight and target."""
    norms: Any
    """Each place's |v|^2."""
    spans: Any
    nearest: Any
    """Vectors, like all the rest: the k least squared distances so far, ascending."""
    votes: Any
    lanes: Any
    """For each group, the queries' inputs, then their blocks and their spans."""
    distances: Any
    """For each group, the squared distance to each place that it has met."""


@subroutine
def build_tree(w: Work, x: Floats, inputs: int, split: bool) -> int:
    """Halves the rows on their widest input, again and again. Returns the number of leaves, which is the first leaf."""
    rows, leaves = x.shape[1], 1
    for place in few(rows):
        w.order[place] = w.first_order[place]
    while split and rows > leaves * LEAF_ROWS:
        leaves *= 2
    w.starts[1], w.stops[1] = 0, rows
    for node in few(1, 2 * leaves if split else 1):
        start, stop, widest, most = w.starts[node], w.stops[node], 0, -1.0
        for i in few(inputs):
            values, low, high = x[w.chosen[i]], np.inf, -np.inf
            for at in few(start, stop):
                low, high = min(low, values[np.uint64(w.order[at])]), max(high, values[np.uint64(w.order[at])])
            w.low[node * inputs + i], w.high[node * inputs + i] = low, high
            widest, most = i if high - low > most else widest, max(most, high - low)
        if node < leaves:
            middle = (start + stop) // 2 + 4 & -LANES  # so that a group of queries lies in one leaf
            _select(w.order, x[w.chosen[widest]], start, stop, middle)
            w.widest[node], w.starts[2 * node], w.stops[2 * node + 1] = widest, start, stop
            w.stops[2 * node] = w.starts[2 * node + 1] = middle
    return leaves


@subroutine
def _select(order: Any, values: Floats, start: int, stop: int, middle: int) -> None:
    """Leaves no value before `middle` that is above one from it on (Hoare 1961)."""
    while start < middle < stop:
        pivot = values[order[start + (start + stop) * 40503 % (stop - start)]]
        cut = _partition(order, values, start, stop, pivot, False)
        if cut == start:  # the pivot is the least, and may have many copies
            cut = min(_partition(order, values, start, stop, pivot, True), middle)
        start, stop = (cut, stop) if cut <= middle else (start, cut)


@subroutine
def _partition(order: Any, values: Floats, start: int, stop: int, pivot: float, equal: bool) -> int:
    """Moves the rows below the pivot, and the `equal` ones, to the front with no branch. Returns where they end."""
    for at in few(start, stop):
        row = order[at]
        order[at], order[start] = order[start], row
        start += not values[np.uint64(row)] > pivot if equal else values[np.uint64(row)] < pivot
    return start


@subroutine
def find_nearest(w: Work, group: int, inputs: int, k: int, leaves: int) -> int:
    """Fills `nearest`, `found` and `distances`. Returns how many rows were found."""
    for rank in few(k):
        store(w.nearest, rank * LANES, FARTHEST)
    w.pending[0], top, count = 1, 1, 0
    while top:
        top -= 1
        node, outside = w.pending[top], spread(0.0)
        for i in few(inputs if node > 1 else 0):
            own = load(w.lanes[group], i * LANES)
            gap = maximum(maximum(w.low[node * inputs + i] - own, own - w.high[node * inputs + i]), 0.0)
            outside = fma(gap, gap, outside)
        if not any_at_most(outside, load(w.nearest, (k - 1) * LANES)):
            continue
        if node < leaves:
            right = w.lanes[group][w.widest[node] * LANES + LANES // 2] > w.high[2 * node * inputs + w.widest[node]]
            w.pending[top], w.pending[top + 1], top = 2 * node + 1 - right, 2 * node + right, top + 2
            continue
        for start in range(w.starts[node], w.stops[node], LEAF_ROWS):
            stop = min(start + LEAF_ROWS, w.stops[node])
            if k > LEAF_ROWS and stopped():
                return count
            if _trains_on_any(w, group, inputs, start, stop):
                count = _meet(w, group, inputs, k, start, stop, count)
    return count


@subroutine
def _apart(w: Work, group: int, inputs: int, place: int) -> Vector:
    """At least 1 for the queries that train on a row."""
    later = load(w.lanes[group], inputs * LANES) - w.about[3 * place]
    return later if w.forward else later * later


@subroutine
def _trains_on_any(w: Work, group: int, inputs: int, start: int, stop: int) -> bool:
    while start < stop and not any_at_most(spread(1.0), _apart(w, group, inputs, start)):
        start += 1
    return start < stop


@subroutine
def _plus(total: Vector, own: Vector, other: float, product: bool) -> Vector:
    return fma(own, other, total) if product else fma(own - other, own - other, total)


@subroutine
def _measure(w: Work, group: int, inputs: int, first: int, start: int, stop: int, products: bool) -> None:
    """Sums the squared gaps to some rows or, over a stretch of inputs from `first`, the `products` with them."""
    lanes, sums = w.lanes[group], w.distances[group]
    for place in range(start, stop, 4):
        to = place * LANES
        a = b = c = d = spread(0.0)
        if first:
            a, b, c, d = load(sums, to), load(sums, to + LANES), load(sums, to + 2 * LANES), load(sums, to + 3 * LANES)
        for i in few(first, min(first + STRETCH, inputs)):
            own, at = load(lanes, i * LANES), place * inputs + i
            a = _plus(a, own, w.points[at], products)
            b = _plus(b, own, w.points[at + inputs], products)
            c = _plus(c, own, w.points[at + 2 * inputs], products)
            d = _plus(d, own, w.points[at + 3 * inputs], products)
        for step in range(4):
            store(sums, to + step * LANES, (a, b, c, d)[step])


@subroutine
def measure_all(w: Work, groups: int, inputs: int) -> None:
    """The groups' distances to `WIDE` rows. Norms and products sum in one order, so that they cancel for a copy."""
    for first in range(0, inputs, STRETCH):
        for start in range(0, w.rows, LANES):
            for group in few(groups):
                if _trains_on_any(w, group, inputs, start, min(start + LANES, w.rows)):
                    _measure(w, group, inputs, first, start, min(start + LANES, w.rows), True)
    for group in few(groups):
        norms = spread(0.0)
        for i in few(inputs):
            norms = fma(load(w.lanes[group], i * LANES), load(w.lanes[group], i * LANES), norms)
        for place in few(w.rows):
            distance = fma(-2.0, load(w.distances[group], place * LANES), norms + w.norms[place])
            store(w.distances[group], place * LANES, maximum(distance, 0.0))


@subroutine
def _meet(w: Work, group: int, inputs: int, k: int, start: int, stop: int, known: int) -> int:
    """Adds to the `known` rows those that are near enough to some query, and returns the new count."""
    radius, near, count = load(w.nearest, (k - 1) * LANES), 0, known
    if inputs < WIDE:
        _measure(w, group, inputs, 0, start, stop, False)
    for first in range(start, stop, 4):  # one bit a row, as a branch would often be mispredicted
        for step in range(4):
            near |= any_at_most(load(w.distances[group], (first + step) * LANES), radius) << first + step - start
    near &= (1 << stop - start) - 1
    while near:
        one, other = _admit(w, group, inputs, start + lowest_bit(near), count), spread(np.inf)
        near, count = near & near - 1, count + 1
        if near:
            other = _admit(w, group, inputs, start + lowest_bit(near), count)
            near, count = near & near - 1, count + 1
        _rank(w, k, one, other)
    return count


@subroutine
def _admit(w: Work, group: int, inputs: int, place: int, count: int) -> Vector:
    """Notes a row as found, and puts it infinitely far from the queries that do not train on it."""
    w.found[count], distances = place, w.distances[group]
    distance = load(distances, place * LANES) + if_at_most(1.0, _apart(w, group, inputs, place), 0.0, np.inf)
    store(distances, place * LANES, distance)
    return distance


@subroutine
def _rank(w: Work, k: int, first: Vector, second: Vector) -> None:
    """Merges two distances into `nearest`."""
    less, more = minimum(first, second), maximum(first, second)
    last = before_last = spread(0.0)
    for rank in few(k):
        kept = load(w.nearest, rank * LANES)
        store(w.nearest, rank * LANES, maximum(before_last, maximum(minimum(last, more), minimum(kept, less))))
        last, before_last = kept, last
