"""Fits logistic regression by Newton steps, which conjugate gradients solve.

The preconditioner is a diagonal at first, and then the Hessian of an earlier step or fold. It is renewed once the
iterations that it has caused cost as much as a new one. With few rows for the unknowns, the fit is soon sure of most
of them, and a class's curvature lies in a few *doubtful* rows. At each step, Woodbury's identity adds those to the
diagonal.

Two classes have one score, against zero; more have one each. A held-out row takes part with no weight, which gives its
prediction too.
"""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.compiled import kernel, subroutine
from leanfit.data.folds import Folds
from leanfit.models.algebra import FULL, UPPER, axpy, cholesky, dot, multiply, solve, workspace
from leanfit.models.family import Batch, CrossPredictions, Sample
from leanfit.models.vectors import (
    LANES,
    borrow,
    exp,
    few,
    fma,
    largest,
    load,
    maximum,
    padded,
    spread,
    store,
    total,
    zeros,
)
from leanfit.polling import stopped

INTERCEPT_PENALTY = 1e-4
"""Enough to keep an absent class's intercept finite, and too little to move another's."""
TOLERANCE = 1e-2
"""The fit ends with a step that moves no logit by more than this; the error left is far smaller."""
SAFE_CHANGE = 0.75
"""A Newton step that moves no logit further always lowers the loss (Bach 2010, self-concordant analysis)."""
MOST_STEPS = 100
MOST_FACTORED = 4096
"""With more unknowns, the preconditioner stays diagonal."""
CHUNK = 256
"""So many rows stay in the cache together."""
UNKNOWNS_AN_ITERATION, FIRST_WASTE = 4, 12
"""Forming the Hessian costs an iteration for each so many unknowns. The diagonal is sure to waste so many."""
MOST_DOUBTFUL, USUAL_ITERATIONS = 128, 6
"""A class has at most so many doubtful rows. With them, a step wastes only the iterations beyond so many."""


class _Shape(NamedTuple):
    rows: int
    size: int
    """A constant and the inputs."""
    scores: int
    unknowns: int


class _Rows(NamedTuple):
    """What the kernels borrow. Up to `plain`, the last axis is the rows, and padding has no weight."""

    z: Floats
    """A constant, then the inputs."""
    weights: Floats
    targets: Floats
    logits: Floats
    chances: Floats
    pulls: Floats
    """The loss's derivative by each logit, or the change in that."""
    moved: Floats
    """The change in the logits along a direction."""
    change: Floats
    """The change in the logits along the step."""
    plain: Floats
    """A chunk of `z`, transposed; all of it while there are doubtful rows."""
    scaled: Floats


class _Unknowns(NamedTuple):
    """Vectors of (scores, size), flat."""

    coefficients: Floats
    penalty: Floats
    diagonal: Floats
    descent: Floats
    step: Floats
    guess: Floats
    direction: Floats
    bent: Floats


class _Matrices(NamedTuple):
    factor: Floats
    own: Floats
    """Each class's own block of the Hessian, one below another."""
    plain: Floats
    scaled: Floats


class _Doubts(NamedTuple):
    products: Floats
    """Of the rows with each other; zero until one is needed."""
    squares: Floats
    line: Floats
    """Room for a number a row."""
    counts: Ints
    rows: Ints
    """(scores, rows): each class's doubtful ones first."""
    factors: Floats
    """Each class's factor of Woodbury's inner matrix."""

    @classmethod
    def of(cls, rows: int, scores: int) -> "_Doubts":
        most, counts, picked = min(rows, MOST_DOUBTFUL), np.zeros(scores, np.int64), np.empty((scores, rows), np.int64)
        factors = np.empty((scores, most, padded(most)))
        return cls(np.empty((rows, rows)), np.empty(rows), np.empty(rows), counts, picked, factors)


def cross_fit(sample: Sample, folds: Folds, batch: Batch) -> tuple[CrossPredictions, Floats]:
    """The held-out probabilities, and the last fit's intercepts and coefficients, as (1 + inputs, scores)."""
    rows, scores = len(sample.y), 1 if sample.classes == 2 else sample.classes
    sizes = 1 + batch.starts[1:] - batch.starts[:-1]
    size, length, chunk = int(sizes.max()), padded(rows + LANES), min(CHUNK, rows)
    order = min(scores * size, MOST_FACTORED)
    doubts = _Doubts.of(rows if _has_doubts(rows, scores * size) else 0, scores)
    plain, scaled = workspace(max(chunk, len(doubts.line)), size), workspace(chunk, order)
    by_score = zeros(6, scores, length)
    by_score[0, :, :rows] = sample.y == np.arange(sample.classes)[-scores:, None]
    room = _Rows._make([zeros(size + 3, length), zeros(length), *by_score, plain, scaled])
    matrices = _Matrices(workspace(order, order), workspace(order, size), plain, scaled)
    vectors, shape = np.empty((len(_Unknowns._fields), scores * size)), (len(sizes), len(folds.test_rows))
    out = CrossPredictions(np.empty((*shape, sample.classes)), np.zeros(len(sizes)))
    x = np.ascontiguousarray(sample.x)
    _cross_fit(x, sample.weights, folds, batch, room, matrices, doubts, vectors, out.predictions, out.complexity)
    return out, vectors[0, : scores * sizes[-1]].reshape(scores, -1).T


@kernel
def _cross_fit(
    x: Floats, weights: Floats, folds: Folds, batch: Batch, room: _Rows, matrices: _Matrices, doubts: _Doubts,
    vectors: Floats, predictions: Floats, complexity: Floats,
) -> None:  # fmt: skip
    """Each fold starts from the one before. The optimum is unique, so that changes only the time taken."""
    r, rows, scores, count = borrow(room), len(weights), len(room.logits), len(folds.test_starts) - 1
    for candidate in range(len(batch.settings)):
        first, c = batch.starts[candidate], batch.settings[candidate, 0]
        size = batch.starts[candidate + 1] - first + 1
        s, v, n = _Shape(rows, size, scores, scores * size), vectors, scores * size
        u = _Unknowns(v[0, :n], v[1, :n], v[2, :n], v[3, :n], v[4, :n], v[5, :n], v[6, :n], v[7, :n])
        for i in few(size):
            for row in range(rows):
                r.z[i][row] = x[np.uint64(batch.inputs[first + i - 1]), row] if i else 1.0
            for score in few(scores):
                u.coefficients[score * size + i] = 0.0
                u.penalty[score * size + i] = 1 / c if i else INTERCEPT_PENALTY / max(c, 1.0)
                u.diagonal[score * size + i] = u.penalty[score * size + i] + rows / (4 * scores)
        if _has_doubts(rows, n):
            _transpose(r, s, 0, rows)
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
def _has_doubts(rows: int, unknowns: int) -> bool:
    """Whether doubtful rows are worth picking: the Hessian is dear, and the rows are few."""
    return unknowns >= 40 and rows <= min(4 * unknowns, 2048)


@subroutine
def _transpose(r: _Rows, s: _Shape, start: int, count: int) -> None:
    for row in few(count):
        for i in few(s.size):
            r.plain[row][i] = r.z[i][start + row]


@subroutine
def _clear(by_score: Floats, s: _Shape) -> None:
    for score in few(s.scores):
        for at in range(0, s.rows, LANES):
            store(by_score[score], at, 0.0)


@subroutine
def _minimise(
    r: _Rows, s: _Shape, u: _Unknowns, m: _Matrices, d: _Doubts, waste: int, factored: bool
) -> tuple[int, bool]:
    """From the present coefficients and logits to the optimum. `waste` counts the preconditioner's extra iterations."""
    _clear(r.change, s)
    move = length = 0.0
    for _ in range(MOST_STEPS):
        while True:
            slope, longest = _advance(r, s, move)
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
            _pull_back(r, s, start, u.descent)
        price = s.unknowns / UNKNOWNS_AN_ITERATION * (1 + s.unknowns / (3 * s.rows))  # with its factorisation
        if waste >= price and s.unknowns <= MOST_FACTORED:
            _renew(r, s, u.penalty, m)
            waste, factored = 0, True
        doubting = not factored and _has_doubts(s.rows, s.unknowns)
        for score in few(s.scores if doubting else 0):
            _pick_doubtful(r, s, u, m, d, score)
        # Far from the optimum, an exact step is no better than a rough one, and the diagonal makes it dear.
        share = 1e-3 if factored else 1e-2 if 0 < longest * length < 1 else 1e-1
        iterations = _newton_step(r, s, u, m, d, factored, share)
        waste += max(iterations - (USUAL_ITERATIONS if doubting else 1), 0)
        move = length = 1.0
    return waste, factored


@subroutine
def _advance(r: _Rows, s: _Shape, move: float) -> tuple[float, float]:
    """Moves the logits by `move` times their change, and finds their chances and pulls.

    Returns the loss's slope along the change, and the largest change.
    """
    slope = longest = spread(0.0)
    for at in range(0, s.rows, LANES):
        top, odds = spread(0.0), spread(1.0 if s.scores == 1 else 0.0)
        for score in few(s.scores):
            change = load(r.change[score], at)
            logit = fma(move, change, load(r.logits[score], at))
            store(r.logits[score], at, logit)
            longest = maximum(longest, maximum(change, 0.0 - change))
            top = maximum(top, logit) if s.scores > 1 else top  # zero is the mean of many classes' logits
        for score in few(s.scores):
            own = exp(load(r.logits[score], at) - top)
            store(r.chances[score], at, own)
            odds += own
        for score in few(s.scores):
            chance = load(r.chances[score], at) / odds if s.scores == 1 else load(r.chances[score], at) * (1.0 / odds)
            pull = load(r.weights, at) * (chance - load(r.targets[score], at))
            store(r.chances[score], at, chance)
            store(r.pulls[score], at, pull)
            slope = fma(pull, load(r.change[score], at), slope)
    return total(slope), largest(longest)


@subroutine
def _pull_back(r: _Rows, s: _Shape, start: int, out: Floats) -> None:
    """`out -= z @ pulls`, over a chunk of rows, for four inputs at once."""
    for i in range(0, s.size, 4):
        for score in few(s.scores):
            a = b = c = d = spread(0.0)
            for at in range(start, min(start + CHUNK, s.rows), LANES):
                pull = load(r.pulls[score], at)
                a, b = fma(pull, load(r.z[i], at), a), fma(pull, load(r.z[i + 1], at), b)
                c, d = fma(pull, load(r.z[i + 2], at), c), fma(pull, load(r.z[i + 3], at), d)
            sums = total(a), total(b), total(c), total(d)
            for place in range(4):
                if i + place < s.size:
                    out[np.uint64(score * s.size + i + place)] -= sums[place]


@subroutine
def _push(r: _Rows, s: _Shape, start: int, direction: Floats) -> None:
    """How a chunk's logits, and then its pulls, change along `direction`. Two scores at a time share their loads."""
    stop = min(start + CHUNK, s.rows)
    for at in range(start, stop, 2 * LANES):
        for score in range(0, s.scores - 1, 2):
            a = b = c = d = spread(0.0)
            for i in few(s.size):
                near, far = load(r.z[i], at), load(r.z[i], at + LANES)
                one, other = direction[np.uint64(score * s.size + i)], direction[np.uint64((score + 1) * s.size + i)]
                a, b, c, d = fma(one, near, a), fma(one, far, b), fma(other, near, c), fma(other, far, d)
            store(r.moved[score], at, a)
            store(r.moved[score], at + LANES, b)
            store(r.moved[score + 1], at, c)
            store(r.moved[score + 1], at + LANES, d)
        for score in few(s.scores & -2, s.scores):
            near = far = spread(0.0)
            for i in few(s.size):
                slope = direction[np.uint64(score * s.size + i)]
                near, far = fma(slope, load(r.z[i], at), near), fma(slope, load(r.z[i], at + LANES), far)
            store(r.moved[score], at, near)
            store(r.moved[score], at + LANES, far)
    for at in range(start, stop, LANES):
        mean = spread(0.0)
        for score in few(s.scores):
            mean = fma(load(r.chances[score], at), load(r.moved[score], at), mean)
        for score in few(s.scores):
            weight = load(r.weights, at) * load(r.chances[score], at)
            store(r.pulls[score], at, weight * (load(r.moved[score], at) - mean))


@subroutine
def _newton_step(r: _Rows, s: _Shape, u: _Unknowns, m: _Matrices, d: _Doubts, factored: bool, share: float) -> int:
    """Solves Hessian @ step = descent until a `share` of the error is left, and finds the logits' change.

    It spoils the descent. Returns the iterations taken.
    """
    for unknown in few(s.unknowns):
        u.step[unknown] = u.direction[unknown] = 0.0
    _clear(r.change, s)
    first = previous = 0.0
    for count in range(2 * s.unknowns):
        _precondition(s, u, m, d, factored)
        error = dot(u.descent, u.guess)
        first = first if count else error
        if not error > share * first or stopped():
            return count
        kept = error / previous if count else 0.0
        for unknown in few(s.unknowns):
            u.direction[unknown] = u.guess[unknown] + kept * u.direction[unknown]
            u.bent[unknown] = -u.penalty[unknown] * u.direction[unknown]
        for start in range(0, s.rows, CHUNK):
            _push(r, s, start, u.direction)
            _pull_back(r, s, start, u.bent)
        length, previous = -error / dot(u.direction, u.bent), error
        axpy(u.step, length, u.direction)
        axpy(u.descent, length, u.bent)
        for score in few(s.scores):
            for at in range(0, s.rows, LANES):
                store(r.change[score], at, fma(length, load(r.moved[score], at), load(r.change[score], at)))
    return 2 * s.unknowns


@subroutine
def _precondition(s: _Shape, u: _Unknowns, m: _Matrices, d: _Doubts, factored: bool) -> None:
    """From `descent` to `guess`. The diagonal is about the Hessian's, given standardised inputs."""
    out = u.guess
    for unknown in few(s.unknowns):
        out[unknown] = u.descent[unknown] / (1.0 if factored else u.diagonal[unknown])
    if factored:
        solve(m.factor, s.unknowns, out)
    elif _has_doubts(s.rows, s.unknowns):
        _discount_doubtful(s, out, u.diagonal, m.plain, d)
    # Moving every class alike changes no probability, and at the optimum the classes sum to zero.
    for i in few(s.size if s.scores > 1 else 0):
        mean = 0.0
        for score in few(s.scores):
            mean += out[np.uint64(score * s.size + i)]
        for score in few(s.scores):
            out[np.uint64(score * s.size + i)] -= mean / s.scores


@subroutine
def _discount_doubtful(s: _Shape, guess: Floats, diagonal: Floats, plain: Floats, d: _Doubts) -> None:
    """Turns the diagonal's guess into that of the diagonal and the doubtful rows."""
    for score in few(s.scores):
        first, count, picked = score * s.size, d.counts[score], d.rows[score]
        own, intercept = guess[first : first + s.size], guess[first]
        for at in few(count):
            d.line[at] = dot(own, plain[picked[at]])
        solve(d.factors[score], count, d.line)
        for at in few(count):
            axpy(own, -d.line[at] / diagonal[first + 1], plain[picked[at]])
            intercept -= d.line[at] / diagonal[first]
        own[0] = intercept


@subroutine
def _pick_doubtful(r: _Rows, s: _Shape, u: _Unknowns, m: _Matrices, d: _Doubts, score: int) -> None:
    """Factorises `1 / curvature + z.T @ (z / diagonal)` over a class's doubtful rows. The others make the diagonal.

    A row is doubtful if its own curvature outweighs the last diagonal.
    """
    first, curvatures, picked = score * s.size, d.line, d.rows[score]
    for row in few(s.rows):
        curvatures[row] = r.weights[row] * r.chances[score][row] * (1.0 - r.chances[score][row])
    least = u.diagonal[first + 1] + u.penalty[first + 1]
    while True:
        count, rest = 0, 0.0
        for row in few(s.rows):
            doubtful = curvatures[row] * d.squares[row] > least
            picked[count] = row
            count += doubtful
            rest += curvatures[row] * (1e-9 * d.squares[row] if doubtful else 1.0)  # that outweighs rounding
        if count <= MOST_DOUBTFUL:
            break
        least *= 1.5
    for unknown in few(first, first + s.size):
        u.diagonal[unknown] = u.penalty[unknown] + rest
    level, slope = 1.0 / u.diagonal[first], 1.0 / u.diagonal[first + 1]
    d.counts[score], factor = count, d.factors[score]
    for i in few(count):
        products, own = d.products[picked[i]], m.plain[picked[i], : s.size]
        for j in few(i, count):
            other = np.uint64(picked[j])
            if not products[other]:
                products[other] = dot(own, m.plain[other])
            factor[i, j] = level + slope * (products[other] - 1.0)
        factor[i, i] += 1.0 / curvatures[picked[i]]
    cholesky(factor, count, count)


@subroutine
def _renew(r: _Rows, s: _Shape, penalty: Floats, m: _Matrices) -> None:
    """Factorises the Hessian, whose block for classes a and b sums `weight * p_a * ((a == b) - p_b) * z z^T`."""
    inputs = range(s.size)
    for start in range(0, s.rows, CHUNK):
        if stopped():
            return
        count, keep = min(CHUNK, s.rows - start), 1.0 if start else 0.0
        _transpose(r, s, start, count)
        for score in few(s.scores):
            for row in few(count):
                chance = r.chances[score][start + row]
                _scale_row(r, s, row, 0, r.weights[start + row] * chance * (1.0 - chance))
            multiply(m.own[score * s.size :], keep, 1.0, m.plain, m.scaled, inputs, inputs, range(count), UPPER)
        if s.scores > 1:
            for row in few(count):
                root = np.sqrt(r.weights[start + row])
                for score in few(s.scores):
                    _scale_row(r, s, row, score * s.size, root * r.chances[score][start + row])
            for last in range(s.size, s.unknowns, s.size):
                own, others = range(last - s.size, last), range(last, s.unknowns)
                multiply(m.factor, keep, -1.0, m.scaled, m.scaled, own, others, range(count), FULL)
    for unknown in few(s.unknowns):
        i = unknown % s.size
        for j in few(i, s.size):
            m.factor[unknown, unknown + j - i] = m.own[unknown, j]
        # The last term outweighs rounding, so the factor always exists.
        m.factor[unknown, unknown] += penalty[unknown] + 1e-9 * m.own[unknown, i]
    cholesky(m.factor, s.unknowns, s.unknowns)


@subroutine
def _scale_row(r: _Rows, s: _Shape, row: int, column: int, factor: float) -> None:
    """It writes whole vectors, and so spoils what follows."""
    for i in range(0, s.size, LANES):
        store(r.scaled[row], column + i, factor * load(r.plain[row], i))
