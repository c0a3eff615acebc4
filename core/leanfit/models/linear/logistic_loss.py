"""The passes over the rows that give the logistic loss's gradient, and its Hessian's product with a direction."""

from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats
from leanfit.native.compiling import subroutine
from leanfit.native.memory import few
from leanfit.native.simd import LANES, exp, fma, largest, load, maximum, spread, store, total

CHUNK = 256
"""So many rows stay in the cache together."""


class Shape(NamedTuple):
    rows: int
    size: int
    """A constant and the inputs."""
    scores: int
    unknowns: int


class ByRow(NamedTuple):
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


class Unknowns(NamedTuple):
    """Vectors of (scores, size), flat."""

    coefficients: Floats
    penalty: Floats
    diagonal: Floats
    descent: Floats
    step: Floats
    guess: Floats
    direction: Floats
    bent: Floats


@subroutine
def advance(r: ByRow, s: Shape, move: float) -> tuple[float, float]:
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
def pull_back(r: ByRow, s: Shape, start: int, out: Floats) -> None:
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
def push_forward(r: ByRow, s: Shape, start: int, direction: Floats) -> None:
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
