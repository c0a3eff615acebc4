"""An active-set method for the machine's programme, for when SMO would zigzag among few free coefficients.

As in Cauwenberghs and Poggio (2001), a *basis* of free coefficients keeps equal gradients while one violator moves,
and each change of basis is a rank-one update of an inverse. The gradient itself comes from the kernel matrix, so
rounding in the inverse can cost time but cannot pass for convergence.
"""

from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.models.svm.problem import (
    BLOCKED,
    MOST_BASIS,
    TOLERANCE,
    Machine,
    Workspace,
    compute_row,
    moved,
    place,
    step_limit,
    worst_pair,
)
from leanfit.native.compiling import subroutine
from leanfit.native.memory import padded, zeros
from leanfit.native.polling import stopped
from leanfit.native.simd import LANES, fma, largest, load, maximum, spread, store, tag, tagged, tile, total

PIVOTS_A_ROW = 20
LEAST_ROOM = 1e-150


class Basis(NamedTuple):
    """Position 0 stands for the intercept. Functions pass the number of positions in use as `size`."""

    inverse: Floats
    """Of [[0, 1], [1, K]], over the members."""
    whole_inverse: Floats
    value: Floats
    """The members' coefficients, which step_limit the workspace only when they leave."""
    counted: Floats
    """Their values as the gradient has them."""
    floor: Floats
    ceiling: Floats
    column: Floats
    direction: Floats
    members: Ints
    whole_members: Ints
    slots: Ints
    """The members' places in the cache."""
    positions: Ints
    """0, 1, 2, ..."""
    blocks: Ints
    """0, 8, 16, ..."""


def make_basis(rows: int) -> Basis:
    length = padded(min(rows, MOST_BASIS) + 1)
    counting = np.arange(length)
    arrays: list[Any] = [*zeros(2, length, length), *zeros(6, length), *np.zeros((3, length), np.int64)]
    return Basis._make([*arrays, counting, counting * LANES])


@subroutine
def _combine(out: Floats, matrix: Floats, rows: Ints, factors: Floats, count: int, starts: Ints, blocks: int) -> None:
    """`out += factors[:count] @ matrix[rows[:count]]`, on the vectors at `starts[:blocks]`."""
    for first in range(0, blocks, LANES):
        sums = tile()
        for m in range(LANES):
            sums[m] = load(out, starts[min(first + m, blocks - 1)])
        for k in range(count):
            for m in range(LANES):
                sums[m] = fma(factors[k], load(matrix[rows[k]], starts[min(first + m, blocks - 1)]), sums[m])
        for m in range(LANES):
            store(out, starts[min(first + m, blocks - 1)], sums[m])


@subroutine
def _add_outer(matrix: Floats, size: int, vector: Floats, scale: float) -> None:
    for at in range(0, size, LANES):
        part = load(vector, at) * scale
        for k in range(size):
            store(matrix[k], at, fma(vector[k], part, load(matrix[k], at)))


@subroutine
def _seat(w: Workspace, b: Basis, position: int, i: int, floor: float, ceiling: float) -> None:
    b.members[position], b.slots[position], w.pinned[i] = i, w.slot_of[i], 1
    b.value[position] = b.counted[position] = w.coefficients[i]
    b.floor[position], b.ceiling[position] = floor, ceiling


@subroutine
def _release(w: Workspace, m: Machine, b: Basis, size: int) -> None:
    """Hand the members' values back to the workspace."""
    for k in range(1, size):
        limit = b.ceiling[k] if 2 * b.value[k] > b.floor[k] + b.ceiling[k] else b.floor[k]
        other = b.floor[k] + b.ceiling[k] - limit
        at_limit = (limit - b.value[k]) / (limit - other) < 1e-12
        place(w, b.members[k], limit if at_limit else b.value[k], m.epsilon)
        w.pinned[b.members[k]] = 0


@subroutine
def _drop(w: Workspace, b: Basis, size: int, position: int) -> int:
    """Take a member out, and give its position to the last. Returns the new size."""
    w.pinned[b.members[position]], last = 0, size - 1
    if last == 1:
        return 0
    for at in range(0, size, LANES):
        store(b.column, at, load(b.inverse[position], at))
    _add_outer(b.inverse, size, b.column, -1 / b.column[position])
    for at in range(0, size, LANES):
        store(b.inverse[position], at, load(b.inverse[last], at))
    for k in range(last):
        b.inverse[k][position] = b.inverse[k][last]
    b.members[position], b.slots[position] = b.members[last], b.slots[last]
    b.value[position], b.counted[position] = b.value[last], b.counted[last]
    b.floor[position], b.ceiling[position] = b.floor[last], b.ceiling[last]
    return last


@subroutine
def keep_basis(b: Basis, size: int) -> None:
    for k in range(size):
        b.whole_members[k] = b.members[k]
        for at in range(0, size, LANES):
            store(b.whole_inverse[k], at, load(b.inverse[k], at))


@subroutine
def restore_basis(w: Workspace, m: Machine, b: Basis, size: int) -> int:
    """The kept basis, without the members that are no longer free. Returns its size."""
    for k in range(size):
        for at in range(0, size, LANES):
            store(b.inverse[k], at, load(b.whole_inverse[k], at))
    for k in range(size - 1, 0, -1):
        i = b.whole_members[k]
        if w.slot_of[i] < 0:
            compute_row(w, m, i)
        _seat(w, b, k, i, step_limit(w, i, -1.0), step_limit(w, i, 1.0))
        if w.up[i] != w.down[i]:
            size = _drop(w, b, size, k)
    return size


@subroutine
def _aim(w: Workspace, b: Basis, size: int, i: int) -> float:
    """Set `direction`, by which the members fall as coefficient `i` rises by 1. Returns the curvature along it."""
    row = w.cache[w.slot_of[i]]
    b.column[0] = 1.0
    for k in range(1, size):
        b.column[k] = row[b.members[k]]
    blocks = (size + LANES - 1) // LANES
    for block in range(blocks):
        store(b.direction, block * LANES, 0.0)
    _combine(b.direction, b.inverse, b.positions, b.column, size, b.blocks, blocks)
    store(b.direction, size, 0.0)
    store(b.column, size, 0.0)
    explained = sums = spread(0.0)
    for at in range(0, size, LANES):
        explained, sums = fma(load(b.direction, at), load(b.column, at), explained), sums + load(b.direction, at)
    # Whatever the rounding in the inverse, the coefficients must keep their sum.
    b.direction[1] += 1 - (total(sums) - b.direction[0])
    return float(w.diagonal[i] - total(explained))


@subroutine
def _first_blocked(b: Basis, size: int, sign: float) -> tuple[int, float, float]:
    """The position of the member that first reaches a limit, that limit, and the step at which it does."""
    best = tagged(spread(0.0), 0)
    for at in range(0, size, LANES):
        speed, value = load(b.direction, at) * -sign, load(b.value, at)
        rising = speed / maximum(load(b.ceiling, at) - value, LEAST_ROOM)
        falling = speed / maximum(value - load(b.floor, at), LEAST_ROOM)
        best = maximum(tagged(maximum(rising, 0.0 - falling), at), best)
    position = max(min(tag(largest(best)), size - 1), 1)
    speed = -sign * b.direction[position]
    limit = b.ceiling[position] if speed > 0 else b.floor[position]
    return position, limit, max((limit - b.value[position]) / speed, 0.0)


@subroutine
def _enter(w: Workspace, m: Machine, b: Basis, blocks: int, size: int, i: int, violation: float) -> int:
    """Move coefficient `i` until it is optimal and joins the basis, or reaches a limit. Returns the new size."""
    sign, value = 1.0 if violation > 0 else -1.0, w.coefficients[i]
    limit, violation, joins, curvature = step_limit(w, i, sign), abs(violation), False, 0.0
    while size and value != limit and not joins:
        curvature = max(_aim(w, b, size, i), 0.0)
        position, bound, blocked = _first_blocked(b, size, sign)
        step = min(min(abs(limit - value), violation / curvature), blocked)
        for at in range(0, size, LANES):
            store(b.value, at, fma(-sign * step, load(b.direction, at), load(b.value, at)))
        value, violation, b.value[0] = moved(value, sign * step, limit), max(violation - step * curvature, 1e-300), 0.0
        if step < blocked:
            joins = value != limit
            continue
        leaving = b.members[position]
        b.column[0], b.slots[0] = b.counted[position] - bound, b.slots[position]
        _combine(w.gradient, w.cache, b.slots, b.column, 1, w.blocks, blocks)
        place(w, leaving, bound, m.epsilon)
        size = _drop(w, b, size, position)
    for at in range(0, size, LANES):
        store(b.column, at, load(b.counted, at) - load(b.value, at))
        store(b.counted, at, load(b.value, at))
    b.column[0], b.slots[0] = w.coefficients[i] - value, w.slot_of[i]
    place(w, i, value, m.epsilon)
    _combine(w.gradient, w.cache, b.slots, b.column, max(size, 1), w.blocks, blocks)
    if not joins:
        return size
    b.direction[size] = -1.0
    for k in range(size + 1):
        b.inverse[k][size] = b.inverse[size][k] = 0.0
    _add_outer(b.inverse, size + 1, b.direction, 1 / curvature)
    _seat(w, b, size, i, step_limit(w, i, -1.0), step_limit(w, i, 1.0))
    return size + 1


@subroutine
def pivot(w: Workspace, m: Machine, b: Basis, blocks: int, size: int) -> int:
    """Optimise from the present coefficients and basis. Returns the last basis's size, or -1 if it gave up."""
    converged = False
    b.floor[0], b.ceiling[0] = -BLOCKED, BLOCKED
    for _ in range(PIVOTS_A_ROW * blocks * LANES):
        i, j = worst_pair(w, blocks, 0.0, w.low, w.low)
        top, bottom = w.gradient[i] + w.up[i], w.gradient[j] + w.down[j]
        converged = top - bottom < TOLERANCE
        if not top - bottom >= TOLERANCE or size >= min(MOST_BASIS, m.capacity - 2) or stopped():
            break
        if not size:
            if w.slot_of[i] < 0:
                compute_row(w, m, i)
            _seat(w, b, size + 1, i, w.coefficients[i], step_limit(w, i, 1.0))
            w.down[i] = w.up[i]
            b.inverse[0][0], b.inverse[0][1], b.inverse[1][0], b.inverse[1][1], size = -w.diagonal[i], 1, 1, 0, 2
        level = w.gradient[b.members[1]] + w.up[b.members[1]]
        i, violation = (i, top - level) if top - level > level - bottom else (j, bottom - level)
        if w.pinned[i]:  # the members' gradients have drifted apart, so the inverse is built anew
            _release(w, m, b, size)
            size = 0
            continue
        if w.slot_of[i] < 0:
            compute_row(w, m, i)
        size = _enter(w, m, b, blocks, size, i, violation)
    _release(w, m, b, size)
    return size if converged else -1
