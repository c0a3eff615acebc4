"""Trains networks of one tanh layer by Levenberg-Marquardt, with vectors along the rows.

The weights are one array: each neuron's inputs and bias, then each output's neurons and bias. A residual is
one output on one row, times the root of the row's weight. J is the Jacobian of the outputs, scaled likewise.

J is never formed. Its entry for output k and the weight from input c to neuron h is V[k, h] D[h] X[c], where V holds
the outputs' weights. All outputs thus share D and X, and their products are summed over the rows only once.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, padded, zeros
from leanfit.native.polling import stopped
from leanfit.native.simd import LANES, exp, fma, load, spread, store, tile, total
from leanfit.native.tiles import add_products, dots, solve_bordered

# The defaults of MATLAB's trainlm.
FIRST_MU, MU_FACTOR, LEAST_MU, MOST_MU = 1e-3, 10.0, 1e-20, 1e10
LEAST_GRADIENT = 1e-7
MOST_FAILURES = 6
CHUNK = 64
"""So many rows of Z exist at a time."""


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
    in_rows: bool
    """Whether steps are solved in the rows' dimension, as there are fewer residuals than weights."""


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
    """D: each neuron's derivative, times `root`."""
    coupled: Floats
    """D times the weights from each neuron to two outputs."""
    feature: Floats
    """H: the columns of J for one output's weights."""
    residual: Floats
    along: Floats
    """J times the weights."""
    spare: Floats
    incoming: Floats
    """(width, neurons): the weights that ran forward last."""
    x_by_row: Floats
    """X^T"""
    shared: Floats
    """Z (rows, columns): each D[h] X[c], and then H."""
    products: Floats
    """X^T X in the rows' dimension, and Z^T Z in the weights'."""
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
    by_residual = [(hidden, rows), (hidden, rows), (neurons, rows), (residuals,), (residuals,), (rows,)]
    turned = [(width, neurons), (rows, width), (CHUNK, order)]
    square = [(order, order), (order, order), (order, order), (order,), (order,)]
    return Workspace(*(zeros(*shape) for shape in by_row + by_residual + turned + square + [(weights,)] * 4))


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
def _outgoing(s: Shape, k: int) -> int:
    """Where the weights of output `k` start."""
    return s.hidden * s.width + k * (s.hidden + 1)


@subroutine
def _forward(w: Workspace, s: Shape, weights: Floats, rows: int) -> tuple[float, float]:
    """Run the network on the first `rows`. Returns the squared errors of the fitted and the validation rows."""
    for h in few(s.hidden):
        for c in few(s.width):
            w.incoming[c][h] = weights[h * s.width + c]
    for first in range(0, s.hidden, LANES):
        for at in range(0, rows, LANES):
            sums = tile()
            add_products(sums, w.incoming, first, w.x, at, s.width)
            for m in range(LANES):
                store(w.net[first + m], at, sums[m])
    for at in range(0, rows, LANES):
        for h in range(s.hidden):
            store(w.activation[h], at, 1.0 - 2.0 / (exp(2.0 * load(w.net[h], at)) + 1.0))
    fitted = held = spread(0.0)
    for k in range(s.outputs):
        first = _outgoing(s, k)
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
    for at in range(0, s.span, LANES):
        root = load(w.root, at)
        for h in few(s.hidden):
            feature = root * load(w.activation[h], at)
            store(w.feature[h], at, feature)
            store(w.slope[h], at, root - feature * load(w.activation[h], at))
        store(w.feature[s.hidden], at, root)
        for k in few(s.outputs):
            along = root * load(w.output[k], at)
            for h in few(s.hidden if s.in_rows else 0):
                along = fma(load(w.slope[h], at) * w.weights[_outgoing(s, k) + h], load(w.net[h], at), along)
            store(w.along, k * s.span + at, along)
            store(w.residual, k * s.span + at, root * (load(w.target[k], at) - load(w.output[k], at)))


@subroutine
def _pull_back(w: Workspace, s: Shape, values: Floats, shrink: float) -> None:
    """step = J^T values - shrink * weights. A store may run past its part, so the parts are written in order."""
    for h in range(s.hidden + s.outputs):
        k = h - s.hidden
        for at in range(0, s.span, LANES):
            part = spread(0.0)
            for output in few(s.outputs if k < 0 else 0):
                part = fma(w.weights[_outgoing(s, output) + h], load(values, output * s.span + at), part)
            store(w.spare, at, part * load(w.slope[h], at) if k < 0 else load(values, k * s.span + at))
        if k < 0:
            matrix, first, count = w.x, h * s.width, s.width
        else:
            matrix, first, count = w.feature, _outgoing(s, k), s.hidden + 1
        for c in range(0, count, LANES):
            pulled = dots(matrix, c, w.spare, 0, s.span)
            store(w.step, first + c, fma(-shrink, load(w.weights, first + c), pulled))


@subroutine
def _gram(out: Floats, matrix: Floats, count: int, size: int, add: bool, whole: bool) -> None:
    """Set `out` to A^T A, or `add` that, where A is `matrix[:count, :size]`. Unless `whole`, the upper triangle."""
    for i in range(0, size, LANES):
        for j in range(0 if whole else i, size, LANES):
            sums = tile()
            add_products(sums, matrix, i, matrix, j, count)
            for m in range(LANES):
                store(out[i + m], j, sums[m] + load(out[i + m], j) if add else sums[m])


@subroutine
def _shared_products(w: Workspace, s: Shape) -> None:
    """Z^T Z"""
    inner = s.hidden * s.width
    for start in range(0, s.fitted, CHUNK):
        if stopped():
            return
        length = min(CHUNK, s.fitted - start)
        for h in few(s.hidden):
            for c in range(0, s.width, LANES):
                for at in few(length):
                    store(w.shared[at], h * s.width + c, w.slope[h][start + at] * load(w.x_by_row[start + at], c))
        for h in few(s.hidden + 1):
            for at in few(length):
                w.shared[at][inner + h] = w.feature[h][start + at]
        _gram(w.products, w.shared, length, inner + s.hidden + 1, start > 0, False)


@subroutine
def _scale(out: Floats, to: int, values: Floats, start: int, count: int, factor: float) -> None:
    for at in range(0, count, LANES):
        store(out, to + at, factor * load(values, start + at))


@subroutine
def _weight_system(w: Workspace, s: Shape) -> None:
    """J^T J, whose blocks are those of Z^T Z times the outputs' weights. They are written in order."""
    _shared_products(w, s)
    inner, features = s.hidden * s.width, s.hidden + 1
    for h in few(s.hidden):
        for other in few(h, s.hidden):
            coupling = 0.0
            for k in few(s.outputs):
                coupling += w.weights[_outgoing(s, k) + h] * w.weights[_outgoing(s, k) + other]
            for i in few(h * s.width, (h + 1) * s.width):
                _scale(w.system[i], other * s.width, w.products[i], other * s.width, s.width, coupling)
    for k in few(s.outputs):
        first = _outgoing(s, k)
        for i in few(inner):
            _scale(w.system[i], first, w.products[i], inner, features, w.weights[first + i // s.width])
        for other in few(k + 1):
            for h in few(features):
                row = w.system[_outgoing(s, other) + h]
                _scale(row, first, w.products[inner + h], inner, features, 1.0 if other == k else 0.0)


@subroutine
def _row_system(w: Workspace, s: Shape) -> None:
    """J J^T. Its block for outputs k and l is (X^T X) o (D^T diag(V[k] V[l]) D), plus H^T H if they are the same."""
    for k in few(s.outputs):
        for other in few(k, s.outputs):
            for h in few(s.hidden):
                coupling = w.weights[_outgoing(s, k) + h] * w.weights[_outgoing(s, other) + h]
                _scale(w.coupled[h], 0, w.slope[h], 0, s.span, coupling)
            for i in range(0, s.span, LANES):
                for j in range(i if other == k else 0, s.span, LANES):
                    sums = tile()
                    add_products(sums, w.coupled, i, w.slope, j, s.hidden)
                    for m in range(LANES):
                        sums[m] = sums[m] * load(w.products[i + m], j)
                    add_products(sums, w.feature, i, w.feature, j, s.hidden + 1 if other == k else 0)
                    for m in range(LANES):
                        store(w.system[k * s.span + i + m], other * s.span + j, sums[m])


@subroutine
def _try_step(w: Workspace, s: Shape, decay: float, mu: float) -> None:
    """trial = weights + step, where (J^T J + (decay + mu) I) step = J^T residual - decay * weights.

    In the rows' dimension, step = J^T a - shrink * weights, where shrink = decay / (decay + mu) and
    (J J^T + (decay + mu) I) a = residual + shrink * J weights.
    """
    order, shrink = (s.outputs - 1) * s.span + s.fitted if s.in_rows else s.weights, decay / (decay + mu)
    for i in range(order):
        w.system[i][order] = w.residual[i] + shrink * w.along[i] if s.in_rows else w.step[i]
    solve_bordered(w.system, order, decay + mu, w.factor, w.scales, w.solution)
    if s.in_rows:
        _pull_back(w, s, w.solution, shrink)
    for at in range(0, s.weights, LANES):
        store(w.trial, at, load(w.weights, at) + load(w.step if s.in_rows else w.solution, at))


@subroutine
def _train(w: Workspace, s: Shape, decay: float, epochs: int) -> None:
    """From `weights`, leave in `best` those with the least validation error, or the last if no row validates."""
    if s.in_rows:
        _gram(w.products, w.x, s.width, s.span, False, s.outputs > 1)
    loss, least = _forward(w, s, w.weights, s.seen)
    loss += decay * _squares(w.weights, s.weights)
    mu, failures = FIRST_MU, 0
    for _ in range(epochs):
        _linearise(w, s)
        _pull_back(w, s, w.residual, decay)
        if 2 * math.sqrt(_squares(w.step, s.weights)) < LEAST_GRADIENT * s.fitted * s.outputs:
            return
        if s.in_rows:
            _row_system(w, s)
        else:
            _weight_system(w, s)
        while True:
            if stopped():
                return
            _try_step(w, s, decay, mu)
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
def training_rows(folds: Folds, fold: int) -> Ints:
    """`Folds.train`, for kernels."""
    block_of, block = folds.block_of[fold // folds.blocks], fold % folds.blocks
    rows = np.empty(len(block_of), np.int64)
    count = 0
    for row in range(len(block_of)):
        rows[count] = row
        count += block_of[row] < block if folds.forward else block_of[row] != block
    return rows[:count]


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
            if stopped():
                return
            rows, slot = training_rows(folds, fold), folds.test_starts[fold]
            seen, tested = len(rows), folds.test_starts[fold + 1] - slot
            fitted = max(seen - int(settings[2] * seen + 0.5), 1)
            size, span = hidden * width + count * (hidden + 1), (fitted + LANES - 1) // LANES * LANES
            s = Shape(width, hidden, count, size, fitted, span, seen, fitted * count < size)
            _start(w, s, rows, seed + fold)
            for i in range(seen + tested + LANES):
                row = folds.test_rows[slot + i - seen] if seen <= i < seen + tested else rows[min(i, seen - 1)]
                for c in range(width):
                    w.x[c][i] = w.x_by_row[i][c] = x[batch.inputs[first + c], row] if c < width - 1 else 1.0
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
