"""The honest part: each outer fold's models predict the rows that their search never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import Rows
from leanfit.errors import JobError
from leanfit.evaluation.design import folds_of
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.search.strategy import Context, Pick, Rung
from leanfit.stats.estimates import Blocks
from leanfit.stats.metrics import METRICS, choice_losses
from leanfit.stats.selection import Contest, choose
from leanfit.study.findings import HeldOut
from leanfit.study.plan import Plan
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


def assess(plan: Plan, whole: Searched, folds: Sequence[Searched]) -> Steps[Assessment]:
    assert plan.outer
    problem = plan.problem
    outer, truth = folds_of(problem, Rows(), plan.outer)
    times = None if problem.times is None else problem.times[outer.test_rows]
    blocks = Blocks.of(truth, problem.units[outer.test_rows], times, plan.spec.seed)
    ladders = [searched.ladder or {Rung(0, ""): searched.winner} for searched in (whole, *folds)]
    rungs = sorted(set(ladders[0]).intersection(*ladders[1:]))
    if not rungs:
        raise TimeUp
    procedures: list[Sequence[Found | None]] = [
        [_guess(fold.contexts[0]) for fold in folds],
        [_all_columns(fold) for fold in folds],
        *([ladder[rung] for ladder in ladders[1:]] for rung in rungs),
    ]
    guesses, all_columns, *predictions = yield from side_by_side([_predict(by_fold) for by_fold in procedures])
    tested = {
        rung: Tested(ladders[0][rung], held_out, np.array([ladder[rung].pick.mask for ladder in ladders[1:]]))
        for rung, held_out in zip(rungs, predictions, strict=True)
        if held_out is not None
    }
    if guesses is None or not any(each.found.pick.mask.any() for each in tested.values()):
        raise JobError("The chosen model could not be fitted in every outer fold. Try another model or other settings.")
    shipped, front = _choose(plan, blocks, tested) if whole.ladder else (tested[rungs[0]], [])
    held_out = HeldOut(outer.test_rows, truth, shipped.predictions)
    return Assessment(blocks, held_out, shipped, front, guesses, all_columns)


def _guess(context: Context) -> Found:
    return Found(Pick(context.guess(), np.nan), context)


def _all_columns(searched: Searched) -> Found | None:
    context, outcome = searched.contexts[0], searched.outcomes[0]
    if outcome.ladder:
        return outcome.all_columns and Found(outcome.all_columns, context)
    return Found(Pick(context.candidates(np.ones((1, len(context.problem.x)), bool)), np.nan), context)


def _predict(by_fold: Sequence[Found | None]) -> Steps[Floats | None]:
    """One procedure's held-out predictions (slots, outputs); None unless it has them in every fold."""
    picks = [found for found in by_fold if found]
    if len(picks) < len(by_fold):
        return None
    predictions = np.concatenate((yield from side_by_side([_held_out(found) for found in picks])))
    return predictions if np.isfinite(predictions).all() else None


def _held_out(found: Found) -> Steps[Floats]:
    if found.pick.held_out is not None:
        return found.pick.held_out
    predictions: Floats = (yield from ask(found.context.fit(found.pick))).predictions[0]
    return predictions


def _choose(plan: Plan, blocks: Blocks, tested: dict[Rung, Tested]) -> tuple[Tested, list[Tested]]:
    """What ships, and the best at each level. Their predictions are corrected for having been chosen."""
    options, levels = list(tested.values()), np.array([rung.level for rung in tested], np.float64)
    predictions = np.array([option.predictions for option in options])
    losses = blocks.totals(choice_losses(METRICS[plan.metric], blocks.truth, predictions)).sum(axis=1)
    contest = Contest(losses, levels, np.array([rung.steady for rung in tested]))

    def best_of(allowed: Bools) -> Tested:
        among = np.flatnonzero(allowed)
        choice = choose(blocks, contest.among(among))
        chosen = options[int(among[choice.chosen])]
        if not chosen.found.pick.mask.any():
            return chosen  # guessing cannot be lucky
        return Tested(chosen.found, predictions[among[choice.of_slot], np.arange(len(choice.of_slot))], chosen.choices)

    return best_of(np.ones(len(options), bool)), [best_of(levels == level) for level in np.unique(levels)]
