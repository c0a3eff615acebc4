"""What speeds up the conjugate gradients of `logistic_solver.py`.

The preconditioner is a diagonal at first, and then the Hessian of an earlier step or fold. It is renewed once the
iterations that it has caused cost as much as a new one. With few rows for the unknowns, the fit is soon sure of most
of them, and a class's curvature lies in a few *doubtful* rows. At each step, Woodbury's identity adds those to the
diagonal.
"""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.models.linear.logistic_loss import CHUNK, ByRow, Shape, Unknowns
from leanfit.native.cholesky import cholesky, solve
from leanfit.native.compiling import subroutine
from leanfit.native.memory import few, padded
from leanfit.native.polling import stopped
from leanfit.native.products import FULL, UPPER, axpy, dot, multiply
from leanfit.native.simd import LANES, load, store

MOST_DOUBTFUL = 128
"""In one class."""


class Matrices(NamedTuple):
    factor: Floats
    own: Floats
    """Each class's own block of the Hessian, one below another."""
    plain: Floats
    scaled: Floats


class Doubts(NamedTuple):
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
    def of(cls, rows: int, scores: int) -> "Doubts":
        most, counts, picked = min(rows, MOST_DOUBTFUL), np.zeros(scores, np.int64), np.empty((scores, rows), np.int64)
        factors = np.empty((scores, most, padded(most)))
        return cls(np.empty((rows, rows)), np.empty(rows), np.empty(rows), counts, picked, factors)


@subroutine
def has_doubts(rows: int, unknowns: int) -> bool:
    """Whether doubtful rows are worth picking: the Hessian is dear, and the rows are few."""
    return unknowns >= 40 and rows <= min(4 * unknowns, 2048)


@subroutine
def transpose(r: ByRow, s: Shape, start: int, count: int) -> None:
    for row in few(count):
        for i in few(s.size):
            r.plain[row][i] = r.z[i][start + row]


@subroutine
def precondition(s: Shape, u: Unknowns, m: Matrices, d: Doubts, factored: bool) -> None:
    """From `descent` to `guess`. The diagonal is about the Hessian's, given standardised inputs."""
    out = u.guess
    for unknown in few(s.unknowns):
        out[unknown] = u.descent[unknown] / (1.0 if factored else u.diagonal[unknown])
    if factored:
        solve(m.factor, s.unknowns, out)
    elif has_doubts(s.rows, s.unknowns):
        _discount_doubtful(s, out, u.diagonal, m.plain, d)
    # Moving every class alike changes no probability, and at the optimum the classes sum to zero.
    for i in few(s.size if s.scores > 1 else 0):
        mean = 0.0
        for score in few(s.scores):
            mean += out[np.uint64(score * s.size + i)]
        for score in few(s.scores):
            out[np.uint64(score * s.size + i)] -= mean / s.scores


@subroutine
def _discount_doubtful(s: Shape, guess: Floats, diagonal: Floats, plain: Floats, d: Doubts) -> None:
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
def pick_doubtful(r: ByRow, s: Shape, u: Unknowns, m: Matrices, d: Doubts, score: int) -> None:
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
def renew(r: ByRow, s: Shape, penalty: Floats, m: Matrices) -> None:
    """Factorises the Hessian, whose block for classes a and b sums `weight * p_a * ((a == b) - p_b) * z z^T`."""
    inputs = range(s.size)
    for start in range(0, s.rows, CHUNK):
        if stopped():
            return
        count, keep = min(CHUNK, s.rows - start), 1.0 if start else 0.0
        transpose(r, s, start, count)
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
def _scale_row(r: ByRow, s: Shape, row: int, column: int, factor: float) -> None:
    """It writes whole vectors, and so spoils what follows."""
    for i in range(0, s.size, LANES):
        store(r.scaled[row], column + i, factor * load(r.plain[row], i))
