"""Fits logistic regression by Newton steps, which conjugate gradients solve.

Two classes have one score, against zero; more have one each. A held-out row takes part with no weight, which gives its
prediction too.
"""

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossPredictions, Sample
from leanfit.models.linear.logistic_loss import CHUNK, ByRow, Shape, Unknowns, advance, pull_back, push_forward
from leanfit.models.linear.logistic_preconditioner import (
    Doubts,
    Matrices,
    has_doubts,
    pick_doubtful,
    precondition,
    renew,
    transpose,
)
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import borrow, few, padded, workspace, zeros
from leanfit.native.polling import stopped
from leanfit.native.products import axpy, dot
from leanfit.native.simd import LANES, fma, load, store

INTERCEPT_PENALTY = 1e-4
"""Enough to keep an absent class's intercept finite, and too little to move another's."""
TOLERANCE = 1e-2
"""The fit ends with a step that moves no logit by more than this; the error left is far smaller."""
SAFE_CHANGE = 0.75
"""A Newton step that moves no logit further always lowers the loss (Bach 2010, self-concordant analysis)."""
MOST_STEPS = 100
MOST_FACTORED = 4096
"""With more unknowns, the preconditioner stays diagonal."""
UNKNOWNS_AN_ITERATION, FIRST_WASTE = 4, 12
"""Forming the Hessian costs an iteration for each so many unknowns. The diagonal is sure to waste so many."""
USUAL_ITERATIONS = 6
"""With doubtful rows, a step wastes only the iterations beyond so many."""


def cross_fit(sample: Sample, folds: Folds, batch: Batch) -> tuple[CrossPredictions, Floats]:
    """The held-out probabilities, and the last fit's intercepts and coefficients, as (1 + inputs, scores)."""
    rows, scores = len(sample.y), 1 if sample.classes == 2 else sample.classes
    sizes = 1 + batch.starts[1:] - batch.starts[:-1]
    size, length, chunk = int(sizes.max()), padded(rows + LANES), min(CHUNK, rows)
    order = min(scores * size, MOST_FACTORED)
    doubts = Doubts.of(rows if has_doubts(rows, scores * size) else 0, scores)
    plain, scaled = workspace(max(chunk, len(doubts.line)), size), workspace(chunk, order)
    by_score = zeros(6, scores, length)
    by_score[0, :, :rows] = sample.y == np.arange(sample.classes)[-scores:, None]
    room = ByRow._make([zeros(size + 3, length), zeros(length), *by_score, plain, scaled])
    matrices = Matrices(workspace(order, order), workspace(order, size), plain, scaled)
    vectors, shape = np.empty((len(Unknowns._fields), scores * size)), (len(sizes), len(folds.test_rows))
    out = CrossPredictions(np.empty((*shape, sample.classes)), np.zeros(len(sizes)))
    x = np.ascontiguousarray(sample.x)
    _cross_fit(x, sample.weights, folds, batch, room, matrices, doubts, vectors, out.predictions, out.complexity)
    return out, vectors[0, : scores * sizes[-1]].reshape(scores, -1).T


@kernel
def _cross_fit(
    x: Floats, weights: Floats, folds: Folds, batch: Batch, room: ByRow, matrices: Matrices, doubts: Doubts,
    vectors: Floats, predictions: Floats, complexity: Floats,
) -> None:  # fmt: skip
    """Each fold starts from the one before. The optimum is unique, so that changes only the time taken."""
    r, rows, scores, count = borrow(room), len(weights), len(room.logits), len(folds.test_starts) - 1
    for candidate in range(len(batch.settings)):
        first, c = batch.starts[candidate], batch.settings[candidate, 0]
        size = batch.starts[candidate + 1] - first + 1
        s, v, n = Shape(rows, size, scores, scores * size), vectors, scores * size
        u = Unknowns(v[0, :n], v[1, :n], v[2, :n], v[3, :n], v[4, :n], v[5, :n], v[6, :n], v[7, :n])
        for i in few(size):
            for row in range(rows):
                r.z[i][row] = x[np.uint64(batch.inputs[first + i - 1]), row] if i else 1.0
            for score in few(scores):
                u.coefficients[score * size + i] = 0.0
                u.penalty[score * size + i] = 1 / c if i else INTERCEPT_PENALTY / max(c, 1.0)
                u.diagonal[score * size + i] = u.penalty[score * size + i] + rows / (4 * scores)
        if has_doubts(rows, n):
            transpose(r, s, 0, rows)
            for row in few(rows):
                doubts.squares[row] = dot(matrices.plain[row, :size], matrices.plain[row])
                for other in range(row, rows):
                    doubts.products[row, other] = 0.0
        _clear(r.logits, s)
        waste, factored = FIRST_WASTE, False
        for fold in few(count):
            if stopped():
                return
            for row in few(rows):
                own, block = folds.block_of[fold // folds.blocks, row], fold % folds.blocks
                r.weights[row] = weights[row] * (own < block if folds.forward else own != block)
            waste, factored = _minimise(r, s, u, matrices, doubts, waste, factored)
            for slot in few(folds.test_starts[fold], folds.test_starts[fold + 1]):
                row = folds.test_rows[slot]
                predictions[candidate, slot, 0] = 1.0 - r.chances[0][row]
                for score in few(scores):
                    predictions[candidate, slot, score + (scores == 1)] = r.chances[score][row]
            for score in few(scores):
                slopes = u.coefficients[score * size + 1 : (score + 1) * size]
                complexity[candidate] += dot(slopes, slopes) / (count * (2 if scores == 1 else 1))


@subroutine
def _clear(by_score: Floats, s: Shape) -> None:
    for score in few(s.scores):
        for at in range(0, s.rows, LANES):
            store(by_score[score], at, 0.0)


@subroutine
def _minimise(r: ByRow, s: Shape, u: Unknowns, m: Matrices, d: Doubts, waste: int, factored: bool) -> tuple[int, bool]:
    """From the present coefficients and logits to the optimum. `waste` counts the preconditioner's extra iterations."""
    _clear(r.change, s)
    move = length = 0.0
    for _ in range(MOST_STEPS):
        while True:
            slope, longest = advance(r, s, move)
            for unknown in few(s.unknowns if move else 0):
                u.coefficients[unknown] += move * u.step[unknown]
                slope += u.penalty[unknown] * u.coefficients[unknown] * u.step[unknown]
            if not (slope > 0.0 and length * longest > SAFE_CHANGE):
                break
            move, length = -0.25 * length, 0.75 * length
        if (move and not longest > TOLERANCE) or stopped():
            break
        for unknown in few(s.unknowns):
            u.descent[unknown] = -u.penalty[unknown] * u.coefficients[unknown]
        for start in range(0, s.rows, CHUNK):
            pull_back(r, s, start, u.descent)
        price = s.unknowns / UNKNOWNS_AN_ITERATION * (1 + s.unknowns / (3 * s.rows))  # with its factorisation
        if waste >= price and s.unknowns <= MOST_FACTORED:
            renew(r, s, u.penalty, m)
            waste, factored = 0, True
        doubting = not factored and has_doubts(s.rows, s.unknowns)
        for score in few(s.scores if doubting else 0):
            pick_doubtful(r, s, u, m, d, score)
        # Far from the optimum, an exact step is no better than a rough one, and the diagonal makes it dear.
        share = 1e-3 if factored else 1e-2 if 0 < longest * length < 1 else 1e-1
        iterations = _newton_step(r, s, u, m, d, factored, share)
        waste += max(iterations - (USUAL_ITERATIONS if doubting else 1), 0)
        move = length = 1.0
    return waste, factored


@subroutine
def _newton_step(r: ByRow, s: Shape, u: Unknowns, m: Matrices, d: Doubts, factored: bool, share: float) -> int:
    """Solves Hessian @ step = descent until a `share` of the error is left, and finds the logits' change.

    It spoils the descent. Returns the iterations taken.
    """
    for unknown in few(s.unknowns):
        u.step[unknown] = u.direction[unknown] = 0.0
    _clear(r.change, s)
    first = previous = 0.0
    for count in range(2 * s.unknowns):
        precondition(s, u, m, d, factored)
        error = dot(u.descent, u.guess)
        first = first if count else error
        if not error > share * first or stopped():
            return count
        kept = error / previous if count else 0.0
        for unknown in few(s.unknowns):
            u.direction[unknown] = u.guess[unknown] + kept * u.direction[unknown]
            u.bent[unknown] = -u.penalty[unknown] * u.direction[unknown]
        for start in range(0, s.rows, CHUNK):
            push_forward(r, s, start, u.direction)
            pull_back(r, s, start, u.bent)
        length, previous = -error / dot(u.direction, u.bent), error
        axpy(u.step, length, u.direction)
        axpy(u.descent, length, u.bent)
        for score in few(s.scores):
            for at in range(0, s.rows, LANES):
                store(r.change[score], at, fma(length, load(r.moved[score], at), load(r.change[score], at)))
    return 2 * s.unknowns
