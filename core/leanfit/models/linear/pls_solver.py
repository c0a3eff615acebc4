"""Partial least squares for one target at a time (PLS1), with every score made orthogonal to all before it.

The inputs are never deflated or copied. A row that is held out has the weight 0 and is carried along, so one pass
gives its residual after each number of components.
"""

import math
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, Sample
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import few, workspace
from leanfit.native.polling import stopped
from leanfit.native.products import axpy, dot

MOST_TRIED = 20
BLOCKS = 10
"""A fit tries each number of components on this many blocks: runs of rows, as replicates are often adjacent."""
NEAR = 1.02
"""The fewest components are taken whose squared error is within this factor of the least."""
EXHAUSTED = 1e-22
"""With less than this share of the first squared covariance left, a further component would fit rounding."""


class Room(NamedTuple):
    """The kernel's working arrays. It leaves those of the last output that it fitted."""

    scores: Floats
    """(components, rows), each with a weighted sum of squares of 1, or all 0."""
    directions: Floats
    """(components, inputs): a score is the centred inputs times its direction."""
    slopes: Floats
    """(components,): of the target on each score."""
    residuals: Floats
    """(components + 1, rows): after each number of components."""
    errors: Floats
    """(components + 1,): the held-out sum of squares after each."""
    vectors: Floats
    """(4, rows): the weights of a fold, of a fit and of its test rows, and one to spare."""

    @classmethod
    def of(cls, components: int, inputs: int, rows: int) -> "Room":
        scores, residuals = workspace(components, rows), workspace(components + 1, rows)
        directions, errors = workspace(components, inputs), np.zeros(components + 1)
        return cls(scores, directions, np.zeros(components), residuals, errors, workspace(4, rows))


@kernel
def predict_by_fold(
    sample: Sample, targets: Floats, folds: Folds, batch: Batch, room: Room, scores: Floats, complexity: Floats
) -> None:
    """A candidate's settings are its components, or 0, and whether each fold then chooses them for itself."""
    rows, total = len(sample.y), len(folds.test_starts) - 1
    weights, tested = room.vectors[0, :rows], room.vectors[2, :rows]
    for candidate in range(len(complexity)):
        inputs = batch.inputs[batch.starts[candidate] : batch.starts[candidate + 1]]
        given, nested = int(batch.settings[candidate, 0]), batch.settings[candidate, 1] > 0
        count = most = min(given or MOST_TRIED, len(inputs), len(room.slopes))
        if not (given or nested):
            room.errors[:] = 0.0
            for fold in range(total):
                _weigh(weights, sample, folds, fold)
                tested[:] = 0.0
                for slot in few(folds.test_starts[fold], folds.test_starts[fold + 1]):
                    tested[folds.test_rows[slot]] = sample.weights[folds.test_rows[slot]]
                _add_errors(sample.x, inputs, targets, weights, most, room)
            count = _fewest(room.errors, most)
        for fold in range(total):
            _weigh(weights, sample, folds, fold)
            if nested and not given:
                count = best_count(sample.x, inputs, targets, weights, most, room)
            complexity[candidate] += count / total
            for output in few(len(targets)):
                if not extract(sample.x, inputs, targets[output], weights, count, room):
                    return
                for slot in few(folds.test_starts[fold], folds.test_starts[fold + 1]):
                    row = folds.test_rows[slot]
                    scores[candidate, slot, output] = targets[output, row] - room.residuals[count, row]


@subroutine
def _weigh(weights: Floats, sample: Sample, folds: Folds, fold: int) -> None:
    block_of, block = folds.block_of[fold // folds.blocks], fold % folds.blocks
    for row in range(len(weights)):
        trains = block_of[row] < block if folds.forward else block_of[row] != block
        weights[row] = sample.weights[row] if trains else 0.0


@kernel
def best_count(x: Floats, inputs: Ints, targets: Floats, weights: Floats, most: int, room: Room) -> int:
    """How many components, up to `most`, predict best when the rows that have a weight are cross-validated."""
    own, tested, count = room.vectors[1, : len(weights)], room.vectors[2], 0
    for weight in weights:
        count += weight > 0
    blocks = min(BLOCKS, count)
    room.errors[:] = 0.0
    for block in few(blocks if count > 1 else 0):
        place = 0
        for row in few(len(weights)):
            held_out = block * count <= place * blocks < (block + 1) * count
            own[row], tested[row] = 0.0 if held_out else weights[row], weights[row] if held_out else 0.0
            place += weights[row] > 0
        _add_errors(x, inputs, targets, own, most, room)
    return _fewest(room.errors, most)


@kernel
def _add_errors(x: Floats, inputs: Ints, targets: Floats, weights: Floats, most: int, room: Room) -> None:
    spare = room.vectors[3, : len(weights)]
    for output in few(len(targets)):
        extract(x, inputs, targets[output], weights, most, room)
        for count in few(1, most + 1):
            _product(spare, room.vectors[2], room.residuals[count])
            room.errors[count] += dot(spare, room.residuals[count])


@subroutine
def _fewest(errors: Floats, most: int) -> int:
    least, count = math.inf, 1
    for at in few(1, most + 1):
        least = min(least, errors[at])
    while count < most and errors[count] > NEAR * least + 1e-20:
        count += 1
    return count


@subroutine
def _product(out: Floats, one: Floats, other: Floats) -> None:
    for row in range(np.uint64(len(out))):
        out[row] = one[row] * other[row]


@subroutine
def _shift_and_scale(out: Floats, values: Floats, shift: float, scale: float) -> None:
    for row in range(np.uint64(len(out))):
        out[row] = (values[row] - shift) * scale


@kernel
def extract(x: Floats, inputs: Ints, y: Floats, weights: Floats, count: int, room: Room) -> bool:
    """Fills the room with `count` components. False if it was stopped."""
    rows, size, total, first = len(y), len(inputs), 0.0, 0.0
    weighted = room.vectors[3, :rows]
    for weight in weights:
        total += weight
    _shift_and_scale(room.residuals[0, :rows], y, dot(weights, y) / total, 1.0)
    for at in few(count):
        if at % 4 == 0 and stopped():
            return False
        score, direction, left = room.scores[at, :rows], room.directions[at, :size], room.residuals[at + 1, :rows]
        _shift_and_scale(left, room.residuals[at], 0.0, 1.0)
        _product(weighted, weights, left)
        score[:] = 0.0
        for i in few(size):
            direction[i] = dot(weighted, x[inputs[i]])
            axpy(score, direction[i], x[inputs[i]])
        covariance = dot(direction, direction)
        first = first if at else covariance + 1e-2 * total**2
        _shift_and_scale(score, score, dot(weights, score) / total, 1.0)
        _product(weighted, weights, score)
        for earlier in few(at):
            share = dot(weighted, room.scores[earlier])
            axpy(score, -share, room.scores[earlier])
            axpy(direction, -share, room.directions[earlier])
        _product(weighted, weights, score)
        squares = dot(weighted, score)
        scale = 1.0 / math.sqrt(squares) if covariance > EXHAUSTED * first and squares > 0 else 0.0
        room.slopes[at] = dot(weighted, left) * scale
        _shift_and_scale(score, score, 0.0, scale)
        _shift_and_scale(direction, direction, 0.0, scale)
        axpy(left, -room.slopes[at], score)
    return True
