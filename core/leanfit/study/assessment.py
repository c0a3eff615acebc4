"""The honest part: each outer fold's models predict the rows that their search never saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import Rows
from leanfit.errors import JobError
from leanfit.evaluation.design import folds_of
from leanfit.evaluation.requests import Candidates
from leanfit.models.constant import FAMILY as CONSTANT
from leanfit.search.steps import Steps, TimeUp, ask, side_by_side
from leanfit.search.strategy import Context, Pick, Rung
from leanfit.stats.estimates import Blocks
from leanfit.stats.metrics import METRICS, choice_losses
from leanfit.stats.selection import choose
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
    picks = [
        [_guess(fold.contexts[0]), _all_columns(fold), *(ladder[rung] for rung in rungs)]
        for fold, ladder in zip(folds, ladders[1:], strict=True)
    ]
    by_fold = yield from side_by_side([_predict(fold_picks) for fold_picks in picks])
    guesses, all_columns, *predictions = np.concatenate(by_fold, axis=1)
    tested = {
        rung: Tested(ladders[0][rung], held_out, np.array([ladder[rung].pick.mask for ladder in ladders[1:]]))
        for rung, held_out in zip(rungs, predictions, strict=True)
        if np.isfinite(held_out).all()
    }
    if not tested:
        raise JobError("The chosen model could not be fitted in every outer fold. Try another model or other settings.")
    shipped, front = _choose(plan, blocks, tested) if whole.ladder else (tested[rungs[0]], [])
    held_out = HeldOut(outer.test_rows, truth, shipped.predictions)
    return Assessment(
        blocks, held_out, shipped, front, guesses, all_columns if np.isfinite(all_columns).all() else None
    )


def guess(context: Context) -> Candidates:
    return Candidates(CONSTANT, np.zeros((1, len(context.problem.x)), bool), np.empty((1, 0)))


def _guess(context: Context) -> Found:
    return Found(Pick(guess(context), np.nan), context)


def _all_columns(searched: Searched) -> Found:
    context = searched.contexts[0]
    default = Pick(context.candidates(np.ones((1, len(context.problem.x)), bool)), np.nan)
    return Found(searched.outcomes[0].all_columns or default, context)


def _predict(picks: Sequence[Found]) -> Steps[Floats]:
    """(picks, held-out rows, outputs). Procedures often agree, and a model is then fitted once."""
    keys = [(found.context.seed, found.pick.fold, found.pick.candidate.key()) for found in picks]
    distinct = dict(zip(keys, picks, strict=True))
    fits = yield from side_by_side([ask(found.fit()) for found in distinct.values()])
    predictions = dict(zip(distinct, fits, strict=True))
    return np.concatenate([predictions[key].predictions for key in keys])


def _choose(plan: Plan, blocks: Blocks, tested: dict[Rung, Tested]) -> tuple[Tested, list[Tested]]:
    """What ships, and the best at each level. Their predictions are corrected for having been chosen."""
    options, levels = list(tested.values()), np.array([rung.level for rung in tested], np.float64)
    predictions = np.array([option.predictions for option in options])
    losses = blocks.totals(choice_losses(METRICS[plan.metric], blocks.truth, predictions)).sum(axis=1)

    def best_of(allowed: Bools) -> Tested:
        among = np.flatnonzero(allowed)
        choice = choose(blocks, losses[among], levels[among])
        chosen = options[int(among[choice.chosen])]
        if not chosen.found.pick.mask.any():
            return chosen  # guessing cannot be lucky
        return Tested(chosen.found, predictions[among[choice.of_slot], np.arange(len(choice.of_slot))], chosen.choices)

    return best_of(np.ones(len(options), bool)), [best_of(levels == level) for level in np.unique(levels)]
