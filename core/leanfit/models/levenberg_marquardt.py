"""Trains networks of one tanh layer by Levenberg-Marquardt, with vectors along the rows.

The weights are one array: each neuron's inputs and bias, then each output's neurons and bias. A residual is
one output on one row, times the root of the row's weight. J is the Jacobian of the outputs, scaled likewise.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.algebra import training_rows
from leanfit.models.family import Batch
from leanfit.models.tiles import dots, solve_bordered
from leanfit.models.vectors import LANES, borrow, exp, fma, load, padded, spread, store, tile, total, zeros

# The defaults of MATLAB's trainlm.
FIRST_MU, MU_FACTOR, LEAST_MU, MOST_MU = 1e-3, 10.0, 1e-20, 1e10
LEAST_GRADIENT = 1e-7
MOST_FAILURES = 6
CHUNK = 128
"""So many rows of J exist at a time."""


class Shape(NamedTuple):
    width: int
    """The inputs and the bias."""
    hidden: int
    outputs: int
    weights: int
    fitted: int
    """The rows that steps are taken on. The validation rows follow them, and then the rows to predict."""
    span: int
    """`fitted` in whole vectors. Output `k` has the residuals from `k * span` on."""
    seen: int
    """The fitted and the validation rows."""


class Workspace(NamedTuple):
    """Room for any one fit of a batch. The last axis of the first group is rows or residuals."""

    x: Floats
    target: Floats
    root: Floats
    """The root of a fitted row's weight, and 0 for other rows."""
    held: Floats
    """A validation row's weight, and 0 for other rows."""
    net: Floats
    activation: Floats
    output: Floats
    slope: Floats
    """D: the columns of J for the neurons' biases."""
    feature: Floats
    """H: the columns of J for one output's weights."""
    residual: Floats
    along: Floats
    """J times the weights."""
    spare: Floats
    jacobian: Floats
    products: Floats
    """X X^T"""
    system: Floats
    factor: Floats
    scales: Floats
    solution: Floats
    weights: Floats
    trial: Floats
    best: Floats
    step: Floats


def make_workspace(rows: int, inputs: int, hidden: int, outputs: int, order: int) -> Workspace:
    """For fits of at most these sizes, whose linear systems have at most `order` unknowns."""
    width, neurons, rows, order = padded(inputs + 1), padded(hidden), padded(rows), padded(order + outputs * LANES)
    residuals, weights = outputs * rows, neurons * (width + outputs)
    by_row = [(width, rows), (outputs, rows), (rows,), (rows,), (neurons, rows), (neurons, rows), (outputs, rows)]
    by_residual = [(hidden, residuals), (neurons, rows), (residuals,), (residuals,), (rows,)]
    square = [(order, padded(CHUNK)), (order, order), (order, order), (order, order), (order,), (order,)]
    return Workspace(*(zeros(*shape) for shape in by_row + by_residual + square + [(weights,)] * 4))


@subroutine
def _uniform(seed: int, draw: int) -> float:
    """Number `draw` of the SplitMix64 sequence (Steele et al. 2014), in [0, 1)."""
    bits = np.uint64(seed) + np.uint64(draw + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) / 2.0**53


@subroutine
def _squares(values: Floats, count: int) -> float:
    store(values, count, 0.0)
    sums = spread(0.0)
    for at in range(0, count, LANES):
        sums = fma(load(values, at), load(values, at), sums)
    return float(total(sums))


@subroutine
def _forward(w: Workspace, s: Shape, weights: Floats, rows: int) -> tuple[float, float]:
    """Run the network on the first `rows`. Returns the squared errors of the fitted and the validation rows."""
    for first in range(0, s.hidden, LANES):
        for at in range(0, rows, LANES):
            sums = tile()
            for c in range(s.width):
                for m in range(LANES):
                    sums[m] = fma(weights[(first + m) * s.width + c], load(w.x[c], at), sums[m])
            for m in range(LANES):
                store(w.net[first + m], at, sums[m])
    for at in range(0, rows, LANES):
        for h in range(s.hidden):
            store(w.activation[h], at, 1.0 - 2.0 / (exp(2.0 * load(w.net[h], at)) + 1.0))
    fitted = held = spread(0.0)
    for k in range(s.outputs):
        first = s.hidden * s.width + k * (s.hidden + 1)
        for at in range(0, rows, LANES):
            output = spread(weights[first + s.hidden])
            for h in range(s.hidden):
                output = fma(weights[first + h], load(w.activation[h], at), output)
            store(w.output[k], at, output)
            error = load(w.target[k], at) - output
            residual = error * load(w.root, at)
            fitted, held = fma(residual, residual, fitted), fma(error * error, load(w.held, at), held)
    return total(fitted), total(held)


@subroutine
def _linearise(w: Workspace, s: Shape) -> None:
    """The residuals and the factors of J at the weights, which must be those that ran forward last."""
    for k in range(s.outputs):
        first = s.hidden * s.width + k * (s.hidden + 1)
        for at in range(0, s.span, LANES):
            root, output = load(w.root, at), load(w.output[k], at)
            along = root * output
            for h in range(s.hidden):
                feature = root * load(w.activation[h], at)
                slope = (root - feature * load(w.activation[h], at)) * w.weights[first + h]
                along = fma(slope, load(w.net[h], at), along)
                store(w.feature[h], at, feature)
                store(w.slope[h], k * s.span + at, slope)
            store(w.feature[s.hidden], at, root)
            store(w.along, k * s.span + at, along)
            store(w.residual, k * s.span + at, root * (load(w.target[k], at) - output))


@subroutine
def _pull_back(w: Workspace, s: Shape, values: Floats, shrink: float) -> None:
    """step = J^T values - shrink * weights. A store may run past its part, so the parts are written in order."""
    for h in range(s.hidden + s.outputs):
        k = h - s.hidden
        for at in range(0, s.span, LANES):
            part = spread(0.0) if k < 0 else load(values, k * s.span + at)
            for output in range(s.outputs if k < 0 else 0):
                part = fma(load(w.slope[h], output * s.span + at), load(values, output * s.span + at), part)
            store(w.spare, at, part)
        if k < 0:
            matrix, first, count = w.x, h * s.width, s.width
        else:
            matrix, first, count = w.feature, s.hidden * s.width + k * (s.hidden + 1), s.hidden + 1
        for c in range(0, count, LANES):
            pulled = dots(matrix, c, w.spare, 0, s.span)
            store(w.step, first + c, fma(-shrink, load(w.weights, first + c), pulled))


@subroutine
def _weight_system(w: Workspace, s: Shape) -> None:
    """J^T J"""
    inner = s.hidden * s.width
    for k in range(s.outputs):
        for start in range(0, s.span, CHUNK):
            length = min(CHUNK, s.span - start)
            for at in range(0, length, LANES):
                for h in range(s.hidden):
                    slope = load(w.slope[h], k * s.span + start + at)
                    for c in range(s.width):
                        store(w.jacobian[h * s.width + c], at, slope * load(w.x[c], start + at))
                for output in range(s.outputs):
                    for h in range(s.hidden + 1):
                        feature = load(w.feature[h], start + at) if output == k else spread(0.0)
                        store(w.jacobian[inner + output * (s.hidden + 1) + h], at, feature)
            for j in range(0, s.weights, LANES):
                for i in range(min(j + LANES, s.weights)):
                    sums = dots(w.jacobian, j, w.jacobian[i], 0, length)
                    store(w.system[i], j, sums + load(w.system[i], j) if k or start else sums)


@subroutine
def _input_products(w: Workspace, s: Shape) -> None:
    for i in range(0, s.span, LANES):
        for j in range(i if s.outputs == 1 else 0, s.span, LANES):
            sums = tile()
            for c in range(s.width):
                for m in range(LANES):
                    sums[m] = fma(w.x[c][i + m], load(w.x[c], j), sums[m])
            for m in range(LANES):
                store(w.products[i + m], j, sums[m])


@subroutine
def _row_system(w: Workspace, s: Shape) -> None:
    """J J^T = (X X^T) o (D D^T) + H H^T, where the last term joins only residuals of the same output."""
    for i in range(0, s.outputs * s.span, LANES):
        row = column = i % s.span
        for j in range(i, s.outputs * s.span, LANES):
            sums = tile()
            for h in range(s.hidden):
                for m in range(LANES):
                    sums[m] = fma(w.slope[h][i + m], load(w.slope[h], j), sums[m])
            for m in range(LANES):
                sums[m] = sums[m] * load(w.products[row + m], column)
            for h in range(s.hidden + 1 if j - column == i - row else 0):
                for m in range(LANES):
                    sums[m] = fma(w.feature[h][row + m], load(w.feature[h], column), sums[m])
            for m in range(LANES):
                store(w.system[i + m], j, sums[m])
            column = column + LANES if column + LANES < s.span else 0


@subroutine
def _try_step(w: Workspace, s: Shape, in_rows: bool, decay: float, mu: float) -> None:
    """trial = weights + step, where (J^T J + (decay + mu) I) step = J^T residual - decay * weights.

    In the rows' dimension, step = J^T a - shrink * weights, where shrink = decay / (decay + mu) and
    (J J^T + (decay + mu) I) a = residual + shrink * J weights.
    """
    order, shrink = (s.outputs - 1) * s.span + s.fitted if in_rows else s.weights, decay / (decay + mu)
    for i in range(order):
        w.system[i][order] = w.residual[i] + shrink * w.along[i] if in_rows else w.step[i]
    solve_bordered(w.system, order, decay + mu, w.factor, w.scales, w.solution)
    if in_rows:
        _pull_back(w, s, w.solution, shrink)
    for at in range(0, s.weights, LANES):
        store(w.trial, at, load(w.weights, at) + load(w.step if in_rows else w.solution, at))


@subroutine
def _train(w: Workspace, s: Shape, decay: float, epochs: int) -> None:
    """From `weights`, leave in `best` those with the least validation error, or the last if no row validates."""
    in_rows = s.fitted * s.outputs < s.weights
    if in_rows:
        _input_products(w, s)
    loss, least = _forward(w, s, w.weights, s.seen)
    loss += decay * _squares(w.weights, s.weights)
    mu, failures = FIRST_MU, 0
    for _ in range(epochs):
        _linearise(w, s)
        _pull_back(w, s, w.residual, decay)
        if 2 * math.sqrt(_squares(w.step, s.weights)) < LEAST_GRADIENT * s.fitted * s.outputs:
            return
        if in_rows:
            _row_system(w, s)
        else:
            _weight_system(w, s)
        while True:
            _try_step(w, s, in_rows, decay, mu)
            tried, held = _forward(w, s, w.trial, s.seen)
            tried += decay * _squares(w.trial, s.weights)
            if tried < loss:
                break
            mu *= MU_FACTOR
            if mu > MOST_MU:
                return
        loss, mu = tried, max(mu / MU_FACTOR, LEAST_MU)
        least, failures = (held, 0) if held <= least else (least, failures + 1)
        for at in range(0, s.weights, LANES):
            store(w.weights, at, load(w.trial, at))
            if not failures:
                store(w.best, at, load(w.trial, at))
        if failures == MOST_FAILURES:
            return


@subroutine
def _start(w: Workspace, s: Shape, rows: Ints, seed: int) -> None:
    """Draw the first weights, and move the validation rows to the end of `rows`."""
    for i in range(s.weights):
        fan_in = s.width if i < s.hidden * s.width else s.hidden + 1
        w.weights[i] = w.best[i] = (2 * _uniform(seed, i) - 1) / math.sqrt(fan_in)
    for last in range(s.seen - 1, s.fitted - 1, -1):
        drawn = int(_uniform(seed, -last) * (last + 1))
        rows[last], rows[drawn] = rows[drawn], rows[last]


@kernel
def cross_train(
    x: Floats, targets: Floats, weights: Floats, folds: Folds, seed: int, batch: Batch, room: Workspace,
    outputs: Floats, complexity: Floats,
) -> None:  # fmt: skip
    """Fill `outputs` (candidates, slots, outputs) and add to `complexity`. The last fit stays in `room.best`."""
    w, count = borrow(room), len(targets)
    for candidate in range(len(batch.settings)):
        first, settings = batch.starts[candidate], batch.settings[candidate]
        hidden, width = int(settings[0]), batch.starts[candidate + 1] - first + 1
        for fold in range(len(folds.test_starts) - 1):
            rows, slot = training_rows(folds, fold), folds.test_starts[fold]
            seen, tested = len(rows), folds.test_starts[fold + 1] - slot
            fitted = max(seen - int(settings[2] * seen + 0.5), 1)
            size = hidden * width + count * (hidden + 1)
            s = Shape(width, hidden, count, size, fitted, (fitted + LANES - 1) // LANES * LANES, seen)
            _start(w, s, rows, seed + fold)
            for i in range(seen + tested + LANES):
                row = folds.test_rows[slot + i - seen] if seen <= i < seen + tested else rows[min(i, seen - 1)]
                for c in range(width):
                    w.x[c][i] = x[batch.inputs[first + c], row] if c < width - 1 else 1.0
                for k in range(count):
                    w.target[k][i] = targets[k, row]
                w.root[i] = math.sqrt(weights[row]) if i < fitted else 0.0
                w.held[i] = weights[row] if fitted <= i < seen else 0.0
            _train(w, s, settings[1], int(settings[3]))
            _forward(w, s, w.best, seen + tested)
            for i in range(tested):
                for k in range(count):
                    outputs[candidate, slot + i, k] = w.output[k][seen + i]
            complexity[candidate] += _squares(w.best, size)
