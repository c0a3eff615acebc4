"""The honest part: each outer fold's models predict the rows that their search never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import Rows
from leanfit.errors import JobError
from leanfit.evaluation.design import folds_of
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.search.strategy import BASELINE, Pick, Rung
from leanfit.stats.estimates import Blocks
from leanfit.stats.metrics import METRICS, choice_losses
from leanfit.stats.selection import Contest, choose
from leanfit.study.findings import HeldOut
from leanfit.study.plan import Plan
from leanfit.study.scope import in_longer_runs, recent_guesses
from leanfit.study.searches import Found, Searched


@dataclass(frozen=True, eq=False)
class Tested:
    """A model of all rows, and the held-out predictions (slots, outputs) of the procedure that gave it."""

    found: Found
    predictions: Floats
    choices: Bools
    """(outer folds, columns): what that procedure chose in each fold."""


@dataclass(frozen=True, eq=False)
class Assessment:
    blocks: Blocks
    held_out: HeldOut
    shipped: Tested
    front: list[Tested]
    """Leanest first; empty unless the strategy has a ladder."""
    guesses: Floats
    all_columns: Floats | None
    """From the ladder, or else from `with_all_columns`."""
    recent_guess: bool = False
    """Whether `guesses` follow the last rows before each fold in time."""


def assess(plan: Plan, whole: Searched, folds: Sequence[Searched]) -> Steps[Assessment]:
    assert plan.outer
    problem = plan.problem
    outer, truth = folds_of(problem, Rows(), plan.outer)
    times = None if problem.times is None else problem.times[outer.test_rows]
    blocks = Blocks.of(truth, problem.units[outer.test_rows], times, plan.spec.seed)
    ladders = [searched.ladder or {Rung(0, "winner"): searched.winner} for searched in (whole, *folds)]
    rungs = sorted(set(ladders[0]).intersection(*ladders[1:]))
    procedures = [[Found(Pick(fold.contexts[0].guess(), np.nan), fold.contexts[0]) for fold in folds]]
    procedures += [[ladder[rung] for ladder in ladders[1:]] for rung in rungs]
    guesses, *predictions = yield from side_by_side([_predict(by_fold) for by_fold in procedures])
    tested = {
        rung: Tested(ladders[0][rung], held_out, np.array([found.pick.mask for found in by_fold]))
        for rung, by_fold, held_out in zip(rungs, procedures[1:], predictions, strict=True)
        if held_out is not None
    }
    if len(tested) < len(rungs):  # what fails on some columns may fail on those that all rows chose
        fitted = yield from side_by_side([_predict([each.found]) for each in tested.values()])
        tested = {rung: each for (rung, each), own in zip(tested.items(), fitted, strict=True) if own is not None}
    offered = {rung: each for rung, each in tested.items() if rung.level != BASELINE}
    if guesses is None or not any(each.found.pick.mask.any() for each in offered.values()):
        found = next(found for found in ladders[0].values() if found.pick.mask.any())
        yield from ask(found.context.fit(found.pick, with_models=True))  # if this fails too, it gives the cause
        raise JobError("The chosen model could not be fitted in every outer fold. Try another model or other settings.")
    shipped, front = _choose(plan, blocks, offered), []
    if whole.ladder:
        front = [_choose(plan, blocks, _at(offered, level)) for level in sorted({rung.level for rung in offered})]
    full = [point for point in front if point.choices.all()]
    if baselines := _at(tested, BASELINE):
        full.append(_choose(plan, blocks, baselines))
    held_out = HeldOut(outer.test_rows, truth, shipped.predictions)
    recent = recent_guesses(problem, outer, truth, guesses)
    blocks = blocks if times is None else in_longer_runs(blocks, times, shipped.predictions)
    guesses, all_columns = guesses if recent is None else recent, full[0].predictions if full else None
    return Assessment(blocks, held_out, shipped, front, guesses, all_columns, recent is not None)


def with_all_columns(assessment: Assessment, folds: Sequence[Searched]) -> Steps[Assessment]:
    """With the job's model on every column, if there is time: on a wide table it can cost more than the search."""
    contexts = [fold.contexts[0] for fold in folds]
    every = Pick(contexts[0].candidates(np.ones((1, len(contexts[0].problem.x)), bool)), np.nan)
    try:
        [predictions] = yield from side_by_side([_predict([Found(every, each) for each in contexts])], timed=True)
    except TimeUp:
        return assessment
    return replace(assessment, all_columns=predictions)


def _at(tested: dict[Rung, Tested], level: float) -> dict[Rung, Tested]:
    return {rung: each for rung, each in tested.items() if rung.level == level}


def _predict(by_fold: Sequence[Found]) -> Steps[Floats | None]:
    """One procedure's held-out predictions (slots, outputs); None if it failed in any fold."""
    predictions = np.concatenate((yield from side_by_side([_held_out(found) for found in by_fold])))
    return predictions if np.isfinite(predictions).all() else None


def _held_out(found: Found) -> Steps[Floats]:
    if found.pick.held_out is not None:
        return found.pick.held_out
    predictions: Floats = (yield from ask(found.context.fit(found.pick))).predictions[0]
    return predictions


def _choose(plan: Plan, blocks: Blocks, tested: dict[Rung, Tested]) -> Tested:
    """The procedure that the rule picks, with predictions that are corrected for its having been picked."""
    options = list(tested.values())
    if len(options) == 1:
        return options[0]
    predictions = np.array([option.predictions for option in options])
    losses = blocks.totals(choice_losses(METRICS[plan.metric], blocks.truth, predictions)).sum(axis=1)
    levels = np.array([0.0 if rung.level == BASELINE else rung.level for rung in tested], np.float64)
    choice = choose(blocks, Contest(losses, levels, np.array([rung.steady for rung in tested])))
    chosen = options[choice.chosen]
    if not chosen.found.pick.mask.any():
        return chosen  # guessing cannot be lucky
    return Tested(chosen.found, predictions[choice.of_slot, np.arange(len(choice.of_slot))], chosen.choices)
