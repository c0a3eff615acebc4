"""Where the training rows lie, as an ellipsoid in the coded inputs, and how far from them a new row is.

It finds rows whose values are each ordinary but never occur together: a large mass with a small volume, or a spectrum
whose peaks have moved. It holds no training row.
"""

from abc import abstractmethod
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.coding import NUMBER, Coding
from leanfit.result import Record

MOST_INPUTS = 48
"""With more, only the main directions are kept."""
LEAST_ROWS, MOST_ROWS = 10, 5000
SLACK = 0.01
"""Added to each standardised input's variance, so that an exact tie among them, as in a mixture, allows rounding."""
LEAST_SHARE = 0.15
"""A rarer level is taken to have this share of the rows: it is poorly known, but it is no extrapolation."""
LEAST_SMOOTH, LEAST_REST = 6, 1e-6
"""So many inputs may be as alike as a spectrum's, which SLACK would blur. This variance then takes its place."""
MOST_AXES, MOST_AXIS_CELLS, MOST_AXIS_ROWS, FOLDS = 20, 2**15, 250, 5
MARGINS, TAIL = (1.15, 1.5), 1.5
"""A row is new from between these multiples of the farthest training row's distance; TAIL sets where."""
BLAMED = 0.7
"""An input is named if it is at least this share as far from what the others imply as the farthest one."""
CHUNK_CELLS = 2**20

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Form(NamedTuple):
    """An offset o from the centre has the squared distance `rest * (o @ o) + weights @ (axes @ o) ** 2`."""

    centre: Floats
    axes: Floats
    weights: Floats
    rest: float

    def distances(self, inputs: Floats) -> Floats:
        offsets = inputs - self.centre[:, None]
        squares = self.rest * np.einsum("ij,ij->j", offsets, offsets) + self.weights @ (self.axes @ offsets) ** 2
        distances: Floats = np.maximum(squares, 0.0)
        return distances

    def surprises(self, inputs: Floats) -> Floats:
        """(inputs, rows): how far each is from what the others imply, in its deviations given them."""
        offsets, weighted = inputs - self.centre[:, None], self.axes.T * self.weights
        precisions = self.rest + (weighted * self.axes.T).sum(axis=1, keepdims=True)
        surprises: Floats = np.abs(self.rest * offsets + weighted @ (self.axes @ offsets)) / np.sqrt(precisions)
        return surprises


class Region(Record):
    """Distances are Mahalanobis's, squared."""

    centre: tuple[float, ...]
    limit: float
    typical: Positive = 1.0
    """The median distance of a training row that is left out."""
    with_levels: bool = False
    """Whether it spans all the coded inputs, or the numbers alone."""

    @abstractmethod
    def form(self) -> Form: ...

    def beyond(self, coding: Coding, x: Floats) -> Bools:
        """(columns, rows), as `x` is: in each row that lies outside, the columns that put it there."""
        used = np.full(len(x), True) if self.with_levels else _numbers(coding, len(x))
        own, form, flags = coding.select(used), self.form(), np.zeros(x.shape, bool)
        inputs = own.apply(x[used])
        outside = np.flatnonzero(form.distances(inputs) > self.limit)
        surprises = form.surprises(inputs[:, outside])
        blamed, rows = np.nonzero(surprises >= BLAMED * surprises.max(axis=0))
        flags[np.flatnonzero(used)[own.source[blamed]], outside[rows]] = True
        return flags


class Combinations(Region):
    precision: tuple[tuple[float, ...], ...]

    def form(self) -> Form:
        weights, axes = np.linalg.eigh(np.array(self.precision))
        return Form(np.array(self.centre), axes.T, weights, 0.0)


class Subspace(Region):
    """Principal axes with their variances, and one variance in all other directions (Tipping and Bishop 1999)."""

    axes: tuple[tuple[float, ...], ...]
    variances: tuple[Positive, ...]
    rest: Positive

    def form(self) -> Form:
        axes = np.linalg.qr(np.array(self.axes).T)[0].T  # rounding has spoilt their right angles
        return Form(np.array(self.centre), axes, 1 / np.array(self.variances) - 1 / self.rest, 1 / self.rest)


def learn_region(coding: Coding, x: Floats, units: Ints) -> tuple[Combinations | Subspace, Floats]:
    """Around the training cells (columns, rows), with each row's distance when it had no part in that."""
    order = np.random.default_rng(0).permutation(x.shape[1])
    some = order[: min(MOST_ROWS, max(4 * CHUNK_CELLS // len(coding.source), LEAST_ROWS))]
    inputs = coding.apply(x[:, some])
    if len(inputs) > MOST_INPUTS or _is_smooth(inputs):
        some, inputs = some[:MOST_AXIS_ROWS], inputs[:, :MOST_AXIS_ROWS]
        region, left_out = _subspace(inputs, units[some])
    else:
        region, left_out = _ellipsoid(inputs)
    distances, form, step = np.empty(len(order)), region.form(), CHUNK_CELLS // len(inputs) + 1
    distances[some] = left_out
    for first in range(len(some), len(order), step):
        distances[order[first : first + step]] = form.distances(coding.apply(x[:, order[first : first + step]]))
    # The further the farthest row is beyond most, the further the next may be. A design has no such tail.
    typical, upper, farthest = np.maximum(np.quantile(distances, [0.5, 0.75, 1]), 1.0)
    margin = np.clip(1 + TAIL * (1 - np.sqrt(upper / farthest)), *MARGINS)
    return region.model_copy(update={"limit": _single(margin**2 * farthest), "typical": _single(typical)}), distances


def learn_combinations(coding: Coding, x: Floats, units: Ints) -> Combinations | Subspace | None:
    """Of the numbers alone, in rows that have them all. None if `learn_region` gives the same, or they are too few.

    A rare level or a blank puts a training row far out, and a limit that takes it in would miss odd numbers.
    """
    numbers = _numbers(coding, len(x))
    complete = ~np.isnan(x[numbers]).any(axis=0)
    if numbers.sum() < 2 or complete.sum() < LEAST_ROWS or (numbers.all() and complete.all()):
        return None
    region = learn_region(coding.select(numbers), x[np.ix_(numbers, complete)], units[complete])[0]
    return region.model_copy(update={"with_levels": False})


def _ellipsoid(inputs: Floats) -> tuple[Combinations | Subspace, Floats]:
    centre, rows = inputs.mean(axis=1), inputs.shape[1]
    offsets = inputs - centre[:, None]
    least, most = inputs.min(axis=1), inputs.max(axis=1)
    two_valued = ((inputs.T == least) | (inputs.T == most) | (inputs.T == 0)).all(axis=0)  # 0 is a blank
    wanted = two_valued * LEAST_SHARE * (1 - LEAST_SHARE) * (most - least) ** 2
    slack = SLACK + np.maximum(wanted - inputs.var(axis=1), 0.0)
    precision = np.linalg.inv(offsets @ offsets.T / rows + np.diag(slack))
    distances = (precision @ offsets * offsets).sum(axis=0)
    # A row pulls the ellipsoid towards itself, so each is measured as if left out (Sherman and Morrison's formula).
    left_out = (rows / (rows - 1)) ** 2 * distances / np.maximum(1 - distances / (rows - 1), 1e-12)
    return Combinations(centre=_single(centre), precision=_single(precision), limit=0, with_levels=True), left_out


def _is_smooth(inputs: Floats) -> bool:
    """Whether SLACK would swamp the variance in half of the directions."""
    if len(inputs) < LEAST_SMOOTH:
        return False
    variances = np.linalg.eigvalsh(np.cov(inputs))[-min(inputs.shape[1] - 1, len(inputs)) :]
    return bool(np.median(variances) < SLACK)


def _subspace(inputs: Floats, units: Ints) -> tuple[Combinations | Subspace, Floats]:
    kinds, folds = np.unique(units, return_inverse=True)
    folds = (folds if len(kinds) >= FOLDS else np.arange(len(units))) % FOLDS
    count = max(min(MOST_AXES, MOST_AXIS_CELLS // len(inputs), len(inputs) // 2, len(units) // 4), 1)
    left_out = np.empty(len(units))
    for fold in np.unique(folds):
        left_out[folds == fold] = _axes(inputs[:, folds != fold], count).form().distances(inputs[:, folds == fold])
    return _axes(inputs, count), left_out


def _axes(inputs: Floats, count: int) -> Subspace:
    centre = inputs.mean(axis=1)
    axes, sizes, _ = np.linalg.svd(inputs - centre[:, None], full_matrices=False)
    variances, axes = sizes**2 / inputs.shape[1], axes.T[:count]
    rest = variances[count:].sum() / (len(inputs) - count) + LEAST_REST
    axes *= np.sign(axes @ np.linspace(1, 2, len(inputs)) + 1e-9)[:, None]  # a library may give either sign
    shape = {"centre": centre, "axes": axes, "variances": variances[:count] + rest, "rest": rest}
    return Subspace(**{key: _single(each) for key, each in shape.items()}, limit=0, with_levels=True)


def _single(values: Floats | float) -> Any:
    """Single precision, so that the model's bytes do not depend on how many threads multiplied the matrices."""
    return np.asarray(values, np.float32).tolist()


def _numbers(coding: Coding, columns: int) -> Bools:
    return np.isin(np.arange(columns), coding.source[coding.level == NUMBER])
