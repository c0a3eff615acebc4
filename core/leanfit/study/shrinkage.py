"""Columns that won among many are fitted partly to their luck. Held-out rows show how much of their effect is real.

One factor draws a model's outputs towards the guess (van Houwelingen and le Cessie 1990). Each fold's factor comes
from the other folds, so the estimate is of the shrunk model and still honest.
"""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Floats
from leanfit.data.problem import Problem
from leanfit.models.fitted import FittedModel
from leanfit.study.plan import Plan
from leanfit.tasks.calibration import TargetCoding
from leanfit.tasks.held_out import HeldOutTargets

FACTORS = np.arange(1, 11) / 10
PRIOR = np.append(np.full(9, 0.5 / 9), 0.5)
"""A model is as likely to need no shrinking as to need some."""
WORTH_A_NOTE = 0.8


def shrunk(plan: Plan, truth: HeldOutTargets, predictions: Floats, guesses: Floats) -> tuple[Floats, float]:
    """A procedure's held-out predictions (slots, outputs), and the factor for its model of all rows.

    A model whose settings the user gave is left as it was asked for.
    """
    if not plan.strategy.chooses_on_outer or plan.spec.params:
        return predictions, 1.0
    if (surprises := truth.task.surprises(truth, predictions - guesses, FACTORS)) is None:
        return predictions, 1.0
    by_fold = np.add.reduceat(surprises, truth.starts[:-1], axis=1).reshape(len(FACTORS), truth.repetitions, -1)
    totals = by_fold.sum(axis=2, keepdims=True)
    of_fold = _expected_factor((totals - by_fold).reshape(len(FACTORS), -1))
    return guesses + of_fold[truth.fold, None] * (predictions - guesses), _expected_factor(totals.mean(axis=1)).item()


def _expected_factor(surprises: Floats) -> Floats:
    """The posterior mean, from minus each factor's log likelihood (factors, cases)."""
    odds = PRIOR[:, None] * np.exp(surprises.min(axis=0) - surprises)
    factors: Floats = (FACTORS[:, None] * odds).sum(axis=0) / odds.sum(axis=0)
    return factors


def shrunk_model(problem: Problem, model: FittedModel, factor: float) -> FittedModel:
    if factor == 1:
        return model
    return replace(model, target=TargetCoding(mean=(1 - factor) * problem.guess().item(), scale=factor))


def note_shrinkage(factor: float) -> list[str]:
    note = (
        "Held-out rows showed the fitted effects to be overstated, as is usual after a choice among many columns. "
        f"The model keeps {factor:.0%} of each."
    )
    return [note] if factor < WORTH_A_NOTE else []
