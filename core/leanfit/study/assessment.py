"""The honest part: each outer fold's models predict the rows that their search never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import TrainingRows
from leanfit.errors import JobError
from leanfit.evaluation.training_set import folds_of
from leanfit.result import Threshold
from leanfit.search.base import ALL_COLUMNS, Proposal, ProposalKey
from leanfit.search.steps import Steps, TimeUp, side_by_side
from leanfit.stats.estimates import Blocks
from leanfit.stats.metrics import METRICS, choice_losses
from leanfit.stats.selection import select
from leanfit.study.plan import Plan
from leanfit.study.scope import in_longer_runs, recent_guesses
from leanfit.study.searches import Finalist, Repeats
from leanfit.study.shrinkage import shrunk
from leanfit.tasks.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class CrossValidated:
    """A model of all rows, and the held-out predictions (slots, outputs) of the procedure that gave it."""

    finalist: Finalist
    predictions: Floats
    choices: Bools
    """(outer folds, columns): what that procedure chose in each fold."""
    uncorrected: Floats | None = None
    """The procedure's own predictions, if `predictions` are corrected for its having been chosen."""
    shrinkage: float = 1.0
    """The factor for the model's effects. `predictions` are shrunk already."""


@dataclass(frozen=True, eq=False)
class Assessment:
    blocks: Blocks
    held_out: HeldOut
    shipped: CrossValidated
    front: list[CrossValidated]
    """The choice under each limit that the proposals have, leanest first."""
    corrected: bool
    """Whether `shipped` was chosen among several on these folds."""
    guesses: Floats
    all_columns: Floats | None
    """From the proposals, or else from `with_baseline`."""
    recent_guess: bool = False
    """Whether `guesses` follow the last rows before each fold in time."""
    kept_alone: Floats | None = None
    """From `with_kept_alone`."""
    threshold: Threshold | None = None
    threshold_widening: float = 1.0
    repeats_widening: float = 1.0
    """These three are from `with_threshold`."""


def assess(plan: Plan, whole: Repeats, folds: Sequence[Repeats]) -> Steps[Assessment]:
    assert plan.outer
    problem = plan.problem
    outer, truth = folds_of(problem, TrainingRows(), plan.outer)
    times = None if problem.times is None else problem.times[outer.test_rows]
    blocks = Blocks.of(truth, problem.units[outer.test_rows], times, plan.spec.seed)
    keys = [key for key in whole.finalists if all(key in fold.finalists for fold in folds)]
    keys.sort(key=lambda key: (key.limit or 0, key.procedure))
    procedures = [[Finalist(Proposal(fold.contexts[0].guess(), np.nan), fold.contexts[0]) for fold in folds]]
    procedures += [[fold.finalists[key] for fold in folds] for key in keys]
    guesses, *predictions = yield from side_by_side([predict_folds(by_fold) for by_fold in procedures])
    tested = {
        key: CrossValidated(whole.finalists[key], held_out, np.array([each.proposal.mask for each in by_fold]))
        for key, by_fold, held_out in zip(keys, procedures[1:], predictions, strict=True)
        if held_out is not None
    }
    if len(tested) < len(keys):  # what fails on some columns may fail on those that all rows chose
        fitted = yield from side_by_side([predict_folds([each.finalist]) for each in tested.values()])
        tested = {key: each for (key, each), own in zip(tested.items(), fitted, strict=True) if own is not None}
    if guesses is not None:
        for key, each in tested.items():
            drawn_in, factor = shrunk(plan, truth, each.predictions, guesses)
            tested[key] = replace(each, predictions=drawn_in, shrinkage=factor if each.choices.any() else 1.0)
    offered = {key: each for key, each in tested.items() if key.limit != ALL_COLUMNS}
    if guesses is None or not any(each.finalist.proposal.mask.any() for each in offered.values()):
        first = next(each for each in whole.finalists.values() if each.proposal.mask.any())
        yield from first.fit(with_models=True)  # if this fails too, it gives the cause
        raise JobError("The chosen model could not be fitted in every outer fold. Try another model or other settings.")
    shipped = _choose(plan, blocks, offered, whole)
    limits = sorted({key.limit for key in offered if key.limit is not None})
    front = [_choose(plan, blocks, _at(offered, limit), whole) for limit in limits]
    if front and all(point.finalist.proposal is not shipped.finalist.proposal for point in front):
        front.append(shipped)  # some fold's sizes ended below its own
    full = [point for point in front if point.choices.all()]
    if baselines := _at(tested, ALL_COLUMNS):
        full.append(_choose(plan, blocks, baselines, whole))
    held_out = HeldOut(outer.test_rows, truth, shipped.predictions)
    recent = recent_guesses(problem, outer, truth, guesses)
    blocks = blocks if times is None else in_longer_runs(blocks, times, shipped.predictions)
    guesses, all_columns = guesses if recent is None else recent, full[0].predictions if full else None
    return Assessment(blocks, held_out, shipped, front, len(offered) > 1, guesses, all_columns, recent is not None)


def with_baseline(plan: Plan, assessment: Assessment, folds: Sequence[Repeats]) -> Steps[Assessment]:
    """With the strategy's model on every column, if there is time: on a wide table it can cost more than the search."""
    contexts = [fold.contexts[0] for fold in folds]
    if assessment.all_columns is not None or not (baseline := plan.strategy.baseline(contexts[0])):
        return assessment
    try:
        by_fold = [Finalist(baseline, each) for each in contexts]
        [predictions] = yield from side_by_side([predict_folds(by_fold)], timed=True)
    except TimeUp:
        return assessment
    return replace(assessment, all_columns=predictions)


def _at(tested: dict[ProposalKey, CrossValidated], limit: float) -> dict[ProposalKey, CrossValidated]:
    return {key: each for key, each in tested.items() if key.limit == limit}


def predict_folds(by_fold: Sequence[Finalist]) -> Steps[Floats | None]:
    """One procedure's held-out predictions (slots, outputs); None if it failed in any fold."""
    predictions = np.concatenate((yield from side_by_side([_held_out(finalist) for finalist in by_fold])))
    return predictions if np.isfinite(predictions).all() else None


def _held_out(finalist: Finalist) -> Steps[Floats]:
    if finalist.proposal.held_out is not None:
        return finalist.proposal.held_out
    predictions: Floats = (yield from finalist.fit()).predictions[0]
    return predictions


def _choose(plan: Plan, blocks: Blocks, tested: dict[ProposalKey, CrossValidated], whole: Repeats) -> CrossValidated:
    """The procedure that the strategy's rule chooses, with predictions that are corrected for that choice."""
    options = list(tested.values())
    if len(options) == 1:
        return options[0]
    predictions = np.array([option.predictions for option in options])
    losses = blocks.totals(choice_losses(METRICS[plan.metric], blocks.truth, predictions)).sum(axis=1)
    keys = [_placed(key, whole) for key in tested]
    best, of_slot = select(blocks, partial(plan.strategy.choose, keys, losses, task=blocks.truth.task))
    chosen = options[best]
    if not chosen.finalist.proposal.mask.any():
        return chosen  # guessing cannot be lucky
    return replace(chosen, predictions=predictions[of_slot, np.arange(len(of_slot))], uncorrected=chosen.predictions)


def _placed(key: ProposalKey, whole: Repeats) -> ProposalKey:
    """A key without a limit gets the least one under which the search on all rows proposed the same model."""
    own = whole.finalists[key].proposal
    limits = [other.limit for each in whole.results for other, alike in each.proposals.items() if alike is own]
    return key if key.limit is not None else replace(key, limit=min(filter(None, limits), default=None))
