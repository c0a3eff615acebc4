"""Learning a Gaussian process's parameters: L-BFGS on the marginal likelihood times their prior, in one kernel.

The formulas are those of Rasmussen and Williams (2006), chapters 3 and 5. Each class against the rest has a logistic
likelihood, and all share the parameters. Laplace's approximation turns a class into a quantity with a noise of its own
in each row, so that one set of equations serves both. Of a symmetric matrix, only the upper triangle is computed.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.models.kernel.matern import LEAST_NOISE, OFFSET, STRETCH, Pairs, fill
from leanfit.native.cholesky import back_substitute, cholesky, divide_left
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, padded, zeros
from leanfit.native.polling import stopped
from leanfit.native.products import FULL, LOWER_RIGHT, TILE_COLUMNS, UPPER, axpy, dot, multiply
from leanfit.native.simd import LANES, fma, load, spread, store, total
from leanfit.stopping import check

MEMORY = 8
"""L-BFGS remembers this many steps."""
LONGEST_STEP = 1.5
"""No logarithm moves further at once."""
ENOUGH = 0.02
"""The search ends when two steps in a row each gain fewer nats."""
MOST_HALVINGS = 6
MOST_NEWTON_STEPS, SETTLED, LONGEST_NEWTON_STEP = 40, 1e-3, 4.0
"""The last two are in log odds."""
LEAST_CURVATURE = 1e-9
MIRRORED = np.repeat([0.0, 1.0, 2.0], [LANES - 1, 1, LANES])
"""For how many cells of a symmetric matrix a cell stands: left of the diagonal, on it, and right of it."""


class Prior(NamedTuple):
    """Normal, on the logarithms of: the shared length scale, and the signal's, linear and noise variances."""

    means: Floats
    deviations: Floats
    apart: float
    """The deviation of each input's log length scale around the shared one."""


class Rows(NamedTuple):
    x: Floats
    """(inputs, rows), C order."""
    targets: Floats
    """(outputs, rows): the quantity, or whether each row is of each class."""
    weights: Floats
    logistic: bool


class Solution(NamedTuple):
    parameters: Floats
    log_likelihood: float
    dual: Floats
    """(rows, outputs): the mean is the covariances with the rows times this."""
    root: Floats
    """(rows, rows): times its transpose, the inverse of the covariance with noise; of the last output."""
    left_out: Floats
    """(rows, outputs): each row's mean given the others, with the same parameters."""


class _Room(NamedTuple):
    factor: Floats
    root: Floats
    inverse: Floats
    pull: Floats
    """Twice the log likelihood's derivative by each cell of the covariance."""
    targets: Floats
    dual: Floats
    latent: Floats
    """The log odds at which the likelihood is expanded. The next parameters start from them."""
    left_out: Floats
    lines: Floats
    points: Floats
    products: Floats
    mirrored: Floats


def learn(rows: Rows, prior: Prior, start: Floats, steps: int) -> Solution:
    parameters, value, room = _climbed(rows, prior, start, steps, solved=True)
    dual, root, left_out = (array[:, : len(rows.weights)].T.copy() for array in (room.dual, room.root, room.left_out))
    return Solution(parameters, value, dual, root, left_out)


def log_likelihood(rows: Rows, prior: Prior, start: Floats, steps: int) -> float:
    """That of `learn`, without the last inverse, which only the solution needs."""
    return _climbed(rows, prior, start, steps, solved=False)[1]


def _climbed(rows: Rows, prior: Prior, start: Floats, steps: int, solved: bool) -> tuple[Floats, float, _Room]:
    (inputs, count), outputs = rows.x.shape, len(rows.targets)
    width = padded(count + outputs - 1)
    squares, by_output, by_input = zeros(7, count, width), zeros(4, outputs, width), zeros(2, inputs, width)
    room = _Room._make((*squares[3:], *by_output, zeros(4, width), *by_input, MIRRORED))
    parameters, work = start.copy(), np.zeros((4 + 2 * MEMORY, len(start)))
    value = _climb(rows, rows.x.T.copy(), prior, parameters, steps, solved, Pairs(*squares[:3]), room, work)
    check()
    if not math.isfinite(value):
        raise np.linalg.LinAlgError("the covariance of these rows cannot be inverted")
    return parameters, value, room


@kernel
def _climb(
    rows: Rows, across: Floats, prior: Prior, best: Floats, steps: int, solved: bool, pairs: Pairs, room: _Room,
    work: Floats,
) -> float:  # fmt: skip
    """Move `best` uphill, and return its log likelihood. If `solved`, the room is left with its solution."""
    size, shares = len(best), room.lines[3]
    trial, gradient, last, direction = work[0], work[1], work[2], work[3]
    moves, changes = work[4 : 4 + MEMORY], work[4 + MEMORY :]
    height, length, taken, kept, halvings, small = -np.inf, 0.0, -1, 0, 0, 0
    while True:
        for i in few(size):
            trial[i] = best[i] + length * direction[i]
        goes_on = taken + 1 < steps
        likelihood = _log_likelihood(rows, trial, pairs, room, goes_on or solved)
        if stopped() or (length == 0.0 and (taken >= 0 or steps == 0 or not math.isfinite(likelihood))):
            return likelihood
        if goes_on:
            _differentiate(rows, across, trial, pairs, room, gradient)
        reached = likelihood + _log_prior(prior, trial, gradient)
        if not reached - height > 1e-4 * length * dot(direction, last):
            halvings += 1
            length = length * 0.3 if halvings < MOST_HALVINGS else 0.0
            continue
        curvature = length * (dot(direction, last) - dot(direction, gradient))
        for i in few(size):
            if curvature > 1e-10:
                moves[kept % MEMORY, i], changes[kept % MEMORY, i] = trial[i] - best[i], last[i] - gradient[i]
            best[i], last[i], direction[i] = trial[i], gradient[i], gradient[i]
        taken, kept, halvings = taken + 1, kept + (curvature > 1e-10), 0
        small, height = small + 1 if reached - height < ENOUGH else 0, reached
        if taken == steps or small == 2:
            return likelihood
        length = _aim(direction, moves, changes, kept, shares)


@subroutine
def _aim(direction: Floats, moves: Floats, changes: Floats, kept: int, shares: Floats) -> float:
    """Turn the gradient into L-BFGS's direction, by Nocedal's two loops. Returns how far to go along it."""
    count, size, scale, longest = min(kept, MEMORY), len(direction), 0.3, 1e-300
    for back in few(count):
        move, change = moves[(kept - 1 - back) % MEMORY], changes[(kept - 1 - back) % MEMORY]
        curvature = dot(move, change)
        shares[back] = dot(move, direction) / curvature
        axpy(direction, -shares[back], change)
        if back == 0:
            scale = curvature / dot(change, change)
    axpy(direction, scale - 1.0, direction)
    for forth in few(count):
        move, change = moves[(kept - count + forth) % MEMORY], changes[(kept - count + forth) % MEMORY]
        axpy(direction, shares[count - 1 - forth] - dot(change, direction) / dot(move, change), move)
    for i in few(size):
        longest = max(longest, abs(direction[i]))
    return min(1.0, LONGEST_STEP / longest)


@subroutine
def _log_prior(prior: Prior, parameters: Floats, gradient: Floats) -> float:
    """Up to a constant, with the shared scale integrated out. Its derivatives are added to `gradient`."""
    inputs, shared, value = len(parameters) - 3, 0.0, 0.0
    for i in few(inputs):
        shared += parameters[i] / inputs
    doubt = inputs * prior.deviations[0] ** 2 + prior.apart**2
    for i in few(inputs + 3):
        if i < inputs:
            gap = parameters[i] - prior.means[0]
            slope = (parameters[i] - shared) / prior.apart**2 + (shared - prior.means[0]) / doubt
        else:
            gap = parameters[i] - prior.means[i - inputs + 1]
            slope = gap / prior.deviations[i - inputs + 1] ** 2
        value -= gap * slope / 2
        gradient[i] -= slope
    return value


@subroutine
def _log_likelihood(rows: Rows, parameters: Floats, pairs: Pairs, room: _Room, inverts: bool) -> float:
    """Minus infinity if there is no solution. If it `inverts`, it leaves the solution and `pull` in the room."""
    (inputs, count), signal, linear = rows.x.shape, math.exp(parameters[-3]), math.exp(parameters[-2])
    for i in few(inputs):
        stretch = STRETCH * math.exp(-parameters[i])
        for row in few(count):
            room.points[i, row] = stretch * rows.x[i, row]
    fill(pairs, room.points, room.points, count, count, signal, linear, UPPER)
    value, together = 0.0, 1 if rows.logistic else len(rows.targets)  # quantities have one noise, and so one factor
    for first in few(len(rows.targets) // together):
        value += _solve(rows, first, together, math.exp(parameters[-1]) + LEAST_NOISE, pairs, room)
        if not math.isfinite(value):
            return -np.inf
        if inverts:
            _invert(room, count)
            for output in few(first, first + together):
                _add_pull(rows, output, room)
    return value


@subroutine
def _solve(rows: Rows, first: int, outputs: int, noise: float, pairs: Pairs, room: _Room) -> float:
    """The log likelihood of so many outputs from the `first` on. The room's first line is left with the noises."""
    count, covariance, cells = len(rows.weights), borrow(pairs).covariance, borrow(room)
    noises, targets, dual, latent = cells.lines[0], cells.targets[first], cells.dual[first], cells.latent[first]
    for _ in few(MOST_NEWTON_STEPS):
        for row in few(count):
            noises[row] = noise / rows.weights[row]
            for output in few(first, first + outputs):
                cells.targets[output][row] = rows.targets[output, row]
            if rows.logistic:
                chance = 1 / (1 + math.exp(-latent[row]))
                curvature = max(chance * (1 - chance), LEAST_CURVATURE)
                noises[row] = 1 / (curvature * rows.weights[row])
                targets[row] = latent[row] + (targets[row] - chance) / curvature
            for vector in few(row // LANES, (count + LANES - 1) // LANES):
                store(cells.factor[row], vector * LANES, load(covariance[row], vector * LANES))
            cells.factor[row][row] += noises[row]
            for place in few(outputs):
                cells.factor[row][count + place] = cells.targets[first + place][row]
        if not cholesky(room.factor, count, count + outputs):
            return -np.inf
        for place in few(outputs):
            for row in few(count):
                cells.dual[first + place][row] = cells.factor[row][count + place]
            back_substitute(room.factor, count, room.dual[first + place])
        longest = 0.0
        for row in few(count if rows.logistic else 0):
            longest = max(longest, abs(targets[row] - noises[row] * dual[row] - latent[row]))
        share = min(1.0, LONGEST_NEWTON_STEP / longest)
        for row in few(count if rows.logistic else 0):
            latent[row] += share * (targets[row] - noises[row] * dual[row] - latent[row])
        if longest < SETTLED:
            break
    value = 0.0
    for row in few(count):
        if rows.logistic:
            miss = latent[row] * (1 - 2 * rows.targets[first, row])
            value -= rows.weights[row] * (max(miss, 0.0) + math.log1p(math.exp(-abs(miss))))
            value -= (dual[row] * latent[row] + math.log(cells.factor[row][row] ** 2 / noises[row])) / 2
        else:
            fit = 0.0
            for output in few(first, first + outputs):
                fit += cells.dual[output][row] * cells.targets[output][row]
            value -= (fit + outputs * math.log(2 * math.pi * cells.factor[row][row] ** 2)) / 2
    return value


@subroutine
def _invert(room: _Room, count: int) -> None:
    cells = borrow(room)
    for row in few(count):
        for vector in few(row // LANES + 1):
            store(cells.root[row], vector * LANES, 0.0)
        cells.root[row][row] = 1.0
    divide_left(room.factor, count, room.root, count, LOWER_RIGHT)
    for strip in few((count + TILE_COLUMNS - 1) // TILE_COLUMNS):
        columns = range(strip * TILE_COLUMNS, min((strip + 1) * TILE_COLUMNS, count))
        multiply(room.inverse, 0.0, 1.0, room.root, room.root, range(columns.stop), columns, range(count), LOWER_RIGHT)


@subroutine
def _add_pull(rows: Rows, output: int, room: _Room) -> None:
    """For classes the mode moves with the covariance, and the curvature with it: `moved` carries that."""
    count, cells = len(rows.weights), borrow(room)
    noises, skews, moved, dual = cells.lines[0], cells.lines[1], cells.lines[2], cells.dual[output]
    for row in few(count):
        cells.left_out[output][row] = cells.targets[output][row] - dual[row] / cells.inverse[row][row]
        moved[row] = 0.0
    for row in few(count if rows.logistic else 0):
        variance = noises[row] * (1 - noises[row] * cells.inverse[row][row])
        skews[row] = variance * math.tanh(cells.latent[output][row] / 2) / 2
    for row in few(count if rows.logistic else 0):
        moved[row] += dot(room.lines[1, row:count], room.inverse[row, row:])
        axpy(room.lines[2, row + 1 : count], skews[row], room.inverse[row, row + 1 :])
    for row in few(count):
        for vector in few(row // LANES, (count + LANES - 1) // LANES):
            at = vector * LANES
            pull = load(cells.pull[row], at) if output else spread(0.0)
            pull = fma(dual[row] + moved[row], load(dual, at), pull - load(cells.inverse[row], at))
            store(cells.pull[row], at, fma(dual[row], load(moved, at), pull))


@subroutine
def _differentiate(rows: Rows, across: Floats, parameters: Floats, pairs: Pairs, room: _Room, gradient: Floats) -> None:
    """The log likelihood's gradient. `pull` is zero past the rows, so whole vectors can be summed."""
    (inputs, count), linear, cells, given = rows.x.shape, math.exp(parameters[-2]), borrow(room), borrow(pairs)
    by_signal, by_linear, by_noise, sums = spread(0.0), spread(0.0), 0.0, cells.lines[2]
    for row in few(count):
        sums[row] = 0.0
    for row in few(count):
        by_noise += cells.pull[row][row] / rows.weights[row]
        for vector in few(row // LANES):
            store(cells.inverse[row], vector * LANES, 0.0)
        line = spread(0.0)
        for vector in few(row // LANES, (count + LANES - 1) // LANES):
            at = vector * LANES
            pull = load(cells.pull[row], at) * load(cells.mirrored, LANES - 1 + min(at - row, 1))
            curved, bent = load(given.curved[row], at), pull * load(given.slopes[row], at)
            by_signal = fma(pull, curved, by_signal)
            by_linear = fma(pull, load(given.covariance[row], at) - curved - OFFSET, by_linear)
            line = line + bent
            store(sums, at, fma(bent, 0.5, load(sums, at)))
            store(cells.inverse[row], at, fma(pull, linear, bent))
        cells.lines[1][row] = total(line) / 2
    axpy(room.lines[2, :count], 1.0, room.lines[1])
    multiply(room.products, 0.0, 1.0, across, room.inverse, range(inputs), range(count), range(count), FULL)
    for i in few(inputs):
        stretch, line = STRETCH * math.exp(-parameters[i]), spread(0.0)
        for vector in few((count + LANES - 1) // LANES):
            at = vector * LANES
            points = load(cells.points[i], at)
            line = fma(points, points * load(sums, at) - load(cells.products[i], at) * stretch, line)
        gradient[i] = total(line)
    gradient[-3], gradient[-2] = total(by_signal) / 2, total(by_linear) / 2
    gradient[-1] = 0.0 if rows.logistic else by_noise * math.exp(parameters[-1]) / 2
