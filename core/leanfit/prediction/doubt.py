"""What makes one row's prediction less sure than another's, and the interval that allows for it."""

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.coding import NUMBER, Coding
from leanfit.data.problem import Problem
from leanfit.models.fitted import FittedModel
from leanfit.prediction.combinations import CHUNK_CELLS, Region
from leanfit.tasks.held_out import HeldOut
from leanfit.tasks.intervals import Doubts, Interval, Placing, allow_for_blanks, allow_for_distance, interval_score

FENCE_SPAN = 8
"""About how many deviations a column's fences span."""
MOST_BEYOND = 1e6
MOST_RELATED = 0.1
"""With a larger share of related rows, one left out alone says too little of a new one."""


def unknown_cells(coding: Coding, x: Floats) -> Bools:
    """(columns, rows): the cells that are blank or an unknown level, of which the model knows nothing."""
    unknown = np.isnan(x)
    for column in np.unique(coding.known[0]).tolist():
        unknown[column] = ~np.isin(x[column], coding.known[1, coding.known[0] == column])
    return unknown


def fence_steps(coding: Coding) -> Floats:
    """(inputs,): the distance past a fence that counts for as much as a blank. Infinite for a level or a constant."""
    span = (coding.high - coding.low) / FENCE_SPAN
    steps = np.where(np.isnan(coding.origin), np.minimum(coding.scale, span), span)
    return np.where((coding.level == NUMBER) & (span > 0), steps, np.inf)


def new_doubts(model: FittedModel, region: Region | None, own: bool, x: Floats) -> Doubts:
    """Of raw values (columns, rows). Without a region, as in a model from before 0.3, blanks are the only doubt."""
    coding, unknown, zeros = model.coding, unknown_cells(model.coding, x), np.zeros(x.shape[1])
    if region is None:
        return Doubts(zeros, zeros, unknown.astype(np.float64))
    inputs, cells = coding.apply(x), x[coding.source]
    # The average in place of a blank is no value of the row's, so it must not make the combination look odd.
    apart = np.maximum(np.einsum("ij,ij->j", inputs, inputs) / len(x), 1.0)
    remoteness = np.where(unknown.any(axis=0), apart, region.form().distances(inputs) / region.typical)
    # The prediction stops at a fence, and the truth goes on.
    beyond = np.abs(cells - cells.clip(coding.low[:, None], coding.high[:, None])) / fence_steps(coding)[:, None]
    ignorance = unknown + np.nan_to_num(beyond[coding.source.searchsorted(np.arange(len(x)))]).clip(max=MOST_BEYOND)
    ratios = _variance_ratios(model, x) if own else None
    return Doubts(remoteness, zeros if ratios is None else ratios, ignorance)


def interval_of(
    model: FittedModel, problem: Problem, held_out: HeldOut, x: Floats, remoteness: Floats
) -> Interval | None:
    """Given the training cells (columns, rows), and each row's remoteness when it is left out.

    A logarithm that the search chose may suit the model and not its errors: a few small values then stretch every
    upper end. So unless the user asked for it, the interval takes the scale that does better on the held-out rows.
    """
    scales = dict.fromkeys((model.target.log, problem.log))
    learnt = (problem.task.learn_interval(held_out, log, problem.units, problem.times) for log in scales)
    even = [each.model_copy(update={"from_zero": bool(problem.y.min() >= 0)}) for each in learnt if each]
    if not even or not len(x):
        return next(iter(even), None)
    placing = _placing(model, problem, x, remoteness)
    grown = (allow_for_distance(each, held_out, placing, problem.units, problem.times) for each in even)
    best = min(grown, key=lambda each: interval_score(each, held_out, placing))
    return allow_for_blanks(best, held_out, model.predict, x)


def _placing(model: FittedModel, problem: Problem, x: Floats, remoteness: Floats) -> Placing:
    rows = np.ascontiguousarray(x.T).view(f"V{8 * len(x)}").ravel()
    _, settings, counts = np.unique(rows, return_inverse=True, return_counts=True)
    return Placing(remoteness, _own_doubts(model, problem, x), counts[settings])


def _own_doubts(model: FittedModel, problem: Problem, x: Floats) -> Floats | None:
    """(rows,): the family's variance over its noise at each training row, had the row been left out.

    None if it has none. So too if the model has a formula: a spreadsheet must give the same interval, and there the
    distance from the training rows says as much.
    """
    related = problem.times is not None or problem.units.max() + 1 < (1 - MOST_RELATED) * len(problem.y)
    has_formula = model.family.linear(model.arrays) or model.family.rules(model.arrays)
    if related or has_formula or (ratios := _variance_ratios(model, x)) is None:
        return None
    left_out: Floats = ratios / np.maximum(1 - ratios * problem.weights, 1e-6)
    return left_out


def _variance_ratios(model: FittedModel, x: Floats) -> Floats | None:
    ratios, step = np.empty(x.shape[1]), CHUNK_CELLS // len(model.coding.source) + 1
    for first in range(0, len(ratios), step):
        variance = model.family.variance(model.arrays, model.inputs(x[:, first : first + step]))
        if variance is None:
            return None
        ratios[first : first + step] = variance.model / max(variance.noise, 1e-12)
    return ratios
