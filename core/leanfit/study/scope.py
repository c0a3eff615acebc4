"""What related rows change once the outer folds have predicted: the guess to beat, the doubt, and the other reading."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.folds import Folds
from leanfit.data.problem import Problem
from leanfit.data.related.scores import group_means, likeness, renumbered
from leanfit.result import Estimate, Scope
from leanfit.spec.job import NONE
from leanfit.stats.estimates import Blocks, estimate
from leanfit.stats.metrics import METRICS, squared_errors
from leanfit.study.plan import Plan
from leanfit.tasks.held_out import HeldOut, HeldOutTargets

FEWEST_RUNS = 5
LITTLE_CORRELATION = 0.15


def recent_guesses(problem: Problem, outer: Folds, truth: HeldOutTargets, averages: Floats) -> Floats | None:
    """For each fold in time, a level or a line through the last training rows; None unless that beats `averages`.

    It sees no row that the model does not. Its half-life is chosen on the held-out rows, which favours the guess.
    """
    if problem.times is None:
        return None
    task, places = problem.task, np.searchsorted(np.sort(problem.times), problem.times, side="right")
    half_lives = 2.0 ** np.arange(-1, np.log2(len(problem.y)) - 1)
    by_fold = []
    for train in map(outer.train, range(outer.total)):
        weights = 0.5 ** ((places[train].max() - places[train]) / half_lives[:, None]) * problem.weights[train]
        weights /= weights.sum(axis=1, keepdims=True)
        y, centre = task.ideal(problem.y[train]).astype(np.float64), weights @ places[train][:, None]
        offsets = places[train] - centre
        slope = (weights * offsets) @ y / ((weights * offsets**2).sum(axis=1, keepdims=True) + 1)
        by_fold.append((weights @ y, slope, slope * centre))
    options = (
        (1 - task.hedge) * guesses + task.hedge * averages
        for level, slope, start in (each[:, truth.fold] for each in np.transpose(by_fold, (2, 1, 0, 3)))
        for guesses in (task.outputs_for(level), task.admissible(level + slope * places[outer.test_rows, None] - start))
    )

    def error(guesses: Floats) -> float:
        return float(squared_errors(truth, guesses[None])[0] @ truth.weights)

    best: Floats = min(options, key=error)
    return best if error(best) < error(averages) else None


def in_longer_runs(blocks: Blocks, times: Ints, predictions: Floats) -> Blocks:
    """Runs in time, joined until neighbouring ones no longer err alike: errors that linger are fewer errors.

    The next window's error then also varies as one fold's does, and not as their mean, so the interval is widened.
    """
    errors, runs = _errors(blocks.truth, predictions).T, blocks.count
    errors /= np.abs(errors).max() or 1.0
    lingering = max(_persistence(errors[:, np.argsort(times, kind="stable")]), 0.0)
    widening = blocks.widening * float(np.sqrt(1 + min(len(blocks.truth.starts) - 1, FEWEST_RUNS) * lingering))
    while True:
        of_slot = blocks.of_slot * runs // blocks.count
        if runs <= FEWEST_RUNS or _persistence(group_means(errors, of_slot)) <= LITTLE_CORRELATION:
            return replace(blocks, of_slot=of_slot, widening=widening)
        runs = max(runs * 2 // 3, FEWEST_RUNS)


def _persistence(errors: Floats) -> float:
    """The correlation about zero of each error (outputs, steps) with the next."""
    return float((errors[:, 1:] * errors[:, :-1]).sum() / ((errors**2).sum() or 1.0))


def scope_of(plan: Plan, blocks: Blocks, held_out: HeldOut, recent_guess: bool) -> Scope:
    problem, related = plan.problem, plan.dataset.related
    on = related.grouping.on if related.grouping else None
    if plan.spec.groups not in (None, NONE):
        on = f'rows from a new "{plan.spec.groups}"'
    if problem.times is not None:
        on = f"{on}, later in time" if on and plan.spec.groups != plan.spec.time else "later rows"
    scope = Scope(on=on or "new rows", recent_guess=recent_guess)
    errors = _errors(held_out.truth, held_out.predictions)
    if related.grouping:
        units = renumbered(problem.units[held_out.rows] * held_out.truth.repetitions + held_out.truth.repetition)
        shifts, other_on = _errors_of_kin(errors, units), related.grouping.other_on
    elif related.drift:
        shifts, other_on = _errors_around(errors, related.drift.times[held_out.rows]), "rows between those of the table"
    else:
        return scope
    predictions = problem.task.admissible(problem.task.expected(held_out.predictions) + shifts)
    value, low, high = estimate(METRICS[plan.metric], blocks, predictions)
    method = "the held-out predictions, each corrected by the errors on the rows related to it"
    other = Estimate(value=value, low=low, high=high, method=method)
    return scope.model_copy(update={"other": other, "other_on": other_on})


def _errors(truth: HeldOutTargets, predictions: Floats) -> Floats:
    errors: Floats = truth.task.ideal(truth.y) - truth.task.expected(predictions)
    return errors


def _errors_of_kin(errors: Floats, units: Ints) -> Floats:
    """For each slot, the best linear prediction of its error from those of the other rows of its unit."""
    others = (np.bincount(units)[units] - 1)[:, None]
    totals = group_means(errors.T, units).T[units] * (others + 1) - errors
    shared = float(np.clip(likeness(errors.T / (np.abs(errors).max() or 1.0), units)[1].mean(), 0.0, 0.999))
    shifts: Floats = totals * shared / (1 + (others - 1) * shared)
    return shifts


def _errors_around(errors: Floats, times: Ints) -> Floats:
    """For each slot, the mean error of the rows just before and just after it, shrunk by least squares."""
    order = np.argsort(times, kind="stable")
    padded = np.pad(errors[order], ((1, 1), (0, 0)), mode="reflect")
    around = np.empty_like(errors)
    around[order] = (padded[:-2] + padded[2:]) / 2
    return around * float(np.clip((around * errors).sum() / ((around**2).sum() or 1.0), 0.0, 1.0))
