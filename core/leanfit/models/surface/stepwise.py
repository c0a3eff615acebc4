"""Chooses the terms of a quadratic in every fold, by sweeping their moments (Goodnight 1979).

A *term* is the product of two factors, each a candidate's input counted from 1, or 0 for none. So term 0 is the
constant, term `i` is input `i` alone, and a factor's number is also that of the term that heredity asks for.
The target comes after the last term.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.models.least_squares import FoldLayout
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, workspace
from leanfit.native.polling import stopped
from leanfit.native.products import FULL, multiply
from leanfit.native.simd import LANES, fma, load, store

ALIASED = 1e-7
"""A term is aliased if the chosen ones leave less than this share of its sum of squares."""
EXACT = 1e-11
"""A fit that leaves less than this share of the target's sum of squares is exact, and the rest is rounding."""
TIE = 1 + 1e-7
"""A later term must beat an earlier one by this factor, so that rounding does not choose between aliases."""
HOPELESS = 20.0
"""A pass ends when its criterion is this far above the best."""
CHUNK = 128
"""The rows whose terms are held at once."""


class Room(NamedTuple):
    """The kernel's working arrays. It leaves the last candidate's `factors`, and the last fold's `coefficients`."""

    factors: Ints
    """(terms, 2), the lower first."""
    coefficients: Floats
    """(terms,)"""
    best: Bools
    """(terms,): which of them have a coefficient."""
    chosen: Ints
    least: Floats
    """(terms,): the sum of squares at which each is aliased."""
    log_factorials: Floats
    screened_out: int
    """The inputs that were looked at and not offered. The more there were, the more of the rest fit by chance."""
    table: Floats
    total: Floats
    moments: Floats
    """Of a fold. Row `i` has had only the first `applied[i]` sweeps."""
    applied: Ints
    squares: Floats
    """The diagonal of `moments`, after every sweep."""
    slopes: Floats
    """The target's column, likewise."""
    pivots: Floats
    """(sweeps, terms): the row of the term that was `swept`. A term enters once and leaves once at most."""
    swept: Ints
    inverses: Floats
    """(sweeps,): of that term's sum of squares."""
    shares: Floats

    @classmethod
    def of(cls, inputs: int, paired: int, screened_out: int = 0) -> "Room":
        width = 2 + inputs + paired * (paired + 1) // 2
        coefficients, squares, slopes = workspace(3, width)
        return cls(
            np.zeros((width, 2), np.int64),
            coefficients[:width],
            np.zeros(width, bool),
            np.zeros(width, np.int64),
            np.zeros(width),
            np.log(np.arange(width + screened_out).clip(1)).cumsum(),
            screened_out,
            workspace(CHUNK, width),
            workspace(width, width),
            workspace(width, width),
            np.zeros(width, np.int64),
            squares,
            slopes,
            workspace(2 * width, width),
            np.zeros(2 * width, np.int64),
            np.zeros(2 * width),
            np.zeros(2 * width),
        )


@kernel
def predict_by_fold(
    sample: Sample,
    layout: FoldLayout,
    folds: Folds,
    batch: Batch,
    candidates: Ints,
    two_level: Bools,
    paired: int,
    room: Room,
    scores: Floats,
    complexity: Floats,
) -> None:
    """Only a candidate's first `paired` inputs have squares and interactions."""
    bare = borrow(room)
    for candidate in candidates:
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        terms = _list_terms(sample.x, inputs, two_level, paired, room.factors)
        room.total[: terms + 1] = 0.0
        summed = 0
        for fold in range(len(layout.bounds)):
            if stopped():
                return
            order, start, stop = layout.order[fold // folds.blocks], layout.bounds[fold, 0], layout.bounds[fold, 1]
            # A fold's moments are those of all rows less its own block or, in time, of the blocks so far.
            rows = start if folds.forward else len(order)
            _add_moments(room.total, 1.0, sample, inputs, order[summed:rows], terms, room)
            summed = rows
            for i in few(terms + 1):
                for at in range(0, terms + 1 + LANES, LANES):
                    store(bare.moments[i], at, load(bare.total[i], at))
            if not folds.forward:
                _add_moments(room.moments, -1.0, sample, inputs, order[start:stop], terms, room)
                rows -= stop - start
            penalty, most = batch.settings[candidate, 0], int(batch.settings[candidate, 1])
            complexity[candidate] += _choose(room, len(inputs), terms, rows, penalty, most) / len(layout.bounds)
            for slot in few(folds.test_starts[fold], folds.test_starts[fold + 1]):
                values, value = room.table[0], 0.0
                _fill(values, 1.0, sample.x, inputs, folds.test_rows[slot], terms, room.factors)
                for term in few(terms):
                    value += room.coefficients[term] * values[term]
                scores[candidate, slot, 0] = value


@subroutine
def _list_terms(x: Floats, inputs: Ints, two_level: Bools, paired: int, factors: Ints) -> int:
    terms = len(inputs) + 1
    for term in few(terms):
        factors[term, 0], factors[term, 1] = 0, term
    for second in few(min(paired, len(inputs))):
        for first in few(second + 1):
            one, other = inputs[first], inputs[second]
            allowed = not (two_level[one] and two_level[other])
            if first != second and not allowed:  # two levels of one category are never both on
                for row in few(x.shape[1]):
                    if x[one, row] > 0 and x[other, row] > 0:
                        allowed = True
                        break
            if allowed:
                factors[terms, 0], factors[terms, 1] = first + 1, second + 1
                terms += 1
    return terms


@subroutine
def _fill(values: Floats, root: float, x: Floats, inputs: Ints, row: int, terms: int, factors: Ints) -> None:
    """One row's terms, times `root`."""
    values[0] = root
    for i in few(len(inputs)):
        values[np.uint64(i + 1)] = root * x[np.uint64(inputs[i]), np.uint64(row)]
    inverse = 1.0 / root
    for at in few(len(inputs) + 1, terms):
        term = np.uint64(at)
        values[term] = values[np.uint64(factors[term, 0])] * values[np.uint64(factors[term, 1])] * inverse


@kernel
def _add_moments(
    moments: Floats, sign: float, sample: Sample, inputs: Ints, rows: Ints, terms: int, room: Room
) -> None:
    for first in range(0, len(rows), CHUNK):
        if first and stopped():
            return
        count = min(CHUNK, len(rows) - first)
        for place in few(count):
            row = rows[first + place]
            root = math.sqrt(sample.weights[row])
            _fill(room.table[place], root, sample.x, inputs, row, terms, room.factors)
            room.table[place, terms] = root * sample.y[row]
        multiply(moments, 1.0, sign, room.table, room.table, range(terms + 1), range(terms + 1), range(count), FULL)


@kernel
def _choose(given: Room, inputs: int, terms: int, rows: int, penalty: float, most: int) -> int:
    """Adds terms well past the best model and then drops them. Keeps the best that it met, and returns its size."""
    room = borrow(given)
    moments, chosen, target = room.moments, room.chosen, room.moments[terms]
    for term in few(terms + 1):
        room.squares[term], room.slopes[term] = moments[term][term], moments[term][terms]
        room.least[term] = ALIASED * (moments[term][term] + 1e-3 * moments[0][0])
        chosen[term], given.best[term], room.applied[term] = 0, False, 0
    floor, sweeps = EXACT * (target[terms] + 1e-3 * moments[0][0]), _sweep(given, np.int64(0), terms, np.int64(0))
    spread, most = max(target[terms], floor), min(most, rows - 2)
    lowest, best_size, best_sweeps, size, adding = math.inf, 0, 0, 0, True
    while True:
        value = _criterion(room, inputs, terms, rows, size, spread, max(target[terms], floor), penalty)
        if value < lowest - 1e-6:
            lowest, best_size, best_sweeps = value, size, sweeps
            for at in range(0, terms, LANES):
                store(room.coefficients, at, load(room.slopes, at))
        term = 0
        if adding and target[terms] > floor and (value < lowest + HOPELESS or not penalty):
            for main in few(1, inputs + 1 if terms > inputs + 1 else 0):
                if room.squares[main] > room.least[main]:  # it may have to enter with a product
                    _bring_up_to_date(room, main, terms, sweeps)
            term = _best_to_add(room, terms, most - size)
        adding = term > 0
        if adding:
            for step in few(3):
                own = room.factors[2 * term + step] if step < 2 else term
                if not chosen[own]:
                    sweeps, size = _sweep(given, own, terms, sweeps), size + 1
        elif size and penalty and (size > best_size or value < lowest + HOPELESS):
            sweeps, size = _sweep(given, _best_to_drop(room, terms, floor), terms, sweeps), size - 1
        else:
            break
    for sweep in few(best_sweeps):
        given.best[room.swept[sweep]] ^= True
    for term in few(terms):
        room.coefficients[term] = room.coefficients[term] if given.best[term] else 0.0
    return best_size


@subroutine
def _criterion(
    room: Any, inputs: int, terms: int, rows: int, size: int, spread: float, left: float, penalty: float
) -> float:
    """Twice the negative logarithm of the chosen model's posterior probability; docs/models.md has the formula."""
    freedom = rows - 1
    fit = freedom * math.log(left / spread)
    if not size or not penalty:
        return fit
    mains = possible = 0
    for term in few(1, inputs + 1):
        mains += room.chosen[term]
    for term in few(inputs + 1, terms):
        possible += room.chosen[room.factors[2 * term]] & room.chosen[room.factors[2 * term + 1]]
    variance = left / (freedom - size)
    ratio = (spread - left) / size / variance
    evidence = freedom * math.log(variance * freedom / spread) + size * math.log(ratio) if ratio > 1 else 0.0
    ways = _log_choices(room.log_factorials, inputs + room.screened_out, mains)
    ways += _log_choices(room.log_factorials, possible, size - mains)
    return fit + penalty * (evidence - fit + math.log(rows) + 2 * ways)


@subroutine
def _log_choices(log_factorials: Floats, among: int, taken: int) -> float:
    return float(log_factorials[among] - log_factorials[taken] - log_factorials[among - taken])


@subroutine
def _best_to_add(room: Any, terms: int, most: int) -> int:
    """The term that, with the main effects that it lacks, explains most for each term added; 0 if none can be."""
    moments, best, highest = room.moments, 0, 0.0
    for term in few(1, terms):
        if not room.squares[term] > room.least[term]:  # it is aliased, or chosen and so negative
            continue
        one, other = room.factors[2 * term], room.factors[2 * term + 1]
        squares, target, gain, count = room.squares[term], moments[terms][term], 0.0, 1
        if one:
            other_squares, other_target, shared = room.squares[other], moments[terms][other], moments[other][term]
            if not room.chosen[one] and one != other:
                if not room.squares[one] > room.least[one]:
                    continue
                inverse = 1.0 / room.squares[one]
                slope, other_slope = moments[one][term] * inverse, moments[one][other] * inverse
                gain, count = moments[terms][one] ** 2 * inverse, 2
                squares -= slope * moments[one][term]
                target -= slope * moments[terms][one]
                shared -= slope * moments[one][other]
                other_squares -= other_slope * moments[one][other]
                other_target -= other_slope * moments[terms][one]
            if not room.chosen[other]:
                if not other_squares > room.least[other]:
                    continue
                inverse = 1.0 / other_squares
                gain, count = gain + other_target**2 * inverse, count + 1
                squares -= shared**2 * inverse
                target -= shared * other_target * inverse
        if count <= most and squares > room.least[term]:
            gain = (gain + target**2 / squares) / count
            if gain > highest * TIE or not best:
                best, highest = term, gain
    return best


@subroutine
def _best_to_drop(room: Any, terms: int, floor: float) -> int:
    """The term that explains least, of those that no other needs. Products come first, and mark what they need."""
    best, lowest, needed = 0, math.inf, 0
    for back in few(1, terms):
        term = terms - back
        if not room.chosen[term]:
            continue
        if room.factors[2 * term]:
            needed |= 1 << room.factors[2 * term] | 1 << room.factors[2 * term + 1]
        elif term < 63 and needed >> term & 1:
            continue
        loss = max(room.moments[terms][term] ** 2 / -room.squares[term], floor)
        if loss * TIE < lowest or not best:
            best, lowest = term, loss
    return best


@kernel
def _sweep(given: Room, term: int | np.int64, terms: int, sweeps: int | np.int64) -> int:
    """Takes the term into the model, or out of it, and returns the number of sweeps so far.

    `slopes` then holds the chosen terms' coefficients, and the target's own cell the residual sum of squares.
    Of the other rows, only the target's is updated now. Most are never read.
    """
    room = borrow(given)
    _bring_up_to_date(room, term, terms, sweeps)
    row, pivot, squares, slopes = room.moments[term], room.pivots[sweeps], room.squares, room.slopes
    inverse, sign, gain = 1.0 / squares[term], -1.0 if room.chosen[term] else 1.0, slopes[term]
    for at in range(0, terms + 1, LANES):
        cells = load(row, at)
        shares = cells * -inverse
        store(squares, at, fma(shares, cells, load(squares, at)))
        store(slopes, at, fma(shares, gain, load(slopes, at)))
        store(pivot, at, cells)
        store(row, at, cells * (sign * inverse))
    # Rows are brought up to date two vectors at a time, so the one after the last must hold nothing.
    store(pivot, terms + LANES - terms % LANES, 0.0)
    row[term], squares[term], slopes[term] = -inverse, -inverse, gain * (sign * inverse)
    # A sweep replaces the term's column. So what earlier ones would add to it is struck out, and this one gives it all.
    for earlier in few(sweeps):
        room.pivots[earlier][term] = 0.0
    pivot[term], room.chosen[term] = -sign, 1 - room.chosen[term]
    room.swept[sweeps], room.inverses[sweeps], room.applied[term] = term, inverse, sweeps + 1
    _bring_up_to_date(room, terms, terms, sweeps + 1)
    return int(sweeps + 1)


@subroutine
def _bring_up_to_date(room: Any, term: int | np.int64, terms: int, sweeps: int | np.int64) -> None:
    """Applies to that row of the moments the sweeps that it has missed, in their order."""
    row, first = room.moments[term], room.applied[term]
    for sweep in few(first, sweeps):
        room.shares[sweep], row[room.swept[sweep]] = -room.pivots[sweep][term] * room.inverses[sweep], 0.0
    for at in range(0, terms + 1, 2 * LANES):
        one, other = load(row, at), load(row, at + LANES)
        for sweep in few(first, sweeps):
            share, pivot = room.shares[sweep], room.pivots[sweep]
            one, other = fma(share, load(pivot, at), one), fma(share, load(pivot, at + LANES), other)
        store(row, at, one)
        store(row, at + LANES, other)
    room.applied[term] = sweeps
