"""The settings of `auto`'s models for a given set of columns, chosen on inner folds."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Bools, Floats
from leanfit.evaluation.requests import Candidates, Score
from leanfit.models.family import Family, Mixture
from leanfit.models.settings import Setting, encode_settings
from leanfit.search.base import Context, Proposal
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.search.trials import race
from leanfit.tasks.calibration import TargetCoding
from leanfit.tasks.held_out import HeldOutTargets

MANY_COEFFICIENTS = 100
"""Columns times classes, where those are more than two. Tuning is then most of a job, so it gets three folds."""
WEIGHED_FROM = 400
"""From this many rows, a mixture's weights can be told apart, and boosting is worth a place in it."""
MOST_WEIGHING_ROWS = 10_000
STEPS = 8
"""Weights are multiples of one over this."""
PULL = 4.0
"""How many rows' worth of error it takes to move the weights all the way from equal."""


class Tuner:
    """Tunes on one search's rows. `context.metric` is smooth."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.evaluations = self.failures = 0

    def tune(self, family: Family, mask: Bools, params: dict[str, JsonValue]) -> Steps[Proposal]:
        """`params` are held fixed."""
        if isinstance(family, Mixture):
            return (yield from self._mix(family, mask, params))
        context, size = self._context, int(np.count_nonzero(mask))
        given = encode_settings(family.settings, params)[None]
        factors = _factors(family.settings, frozenset(params))
        settings = family.resolve(given, np.array([size]), context.problem.task.classes) * factors
        candidates = Candidates(family, mask[None].repeat(len(settings), axis=0), settings)
        if len(settings) == 1 and context.spec.repeats == 1:
            return Proposal(candidates, np.nan)
        rows = context.rows.at_most(family.tuning_rows)
        split, classes = context.split, context.problem.task.classes
        if classes > 2 and size * classes > MANY_COEFFICIENTS and split.folds > 3:
            split = replace(split, folds=3)
        losses = (yield from ask(Score(rows, candidates, split, context.metric, context.seed))).loss
        self.evaluations += len(losses)
        self.failures += int(np.isinf(losses).sum())
        best = int(losses.argmin())
        return Proposal(candidates[best : best + 1], float(losses[best]))

    def _mix(self, family: Mixture, mask: Bools, params: dict[str, JsonValue]) -> Steps[Proposal]:
        problem = self._context.problem
        proposals = yield from side_by_side(
            [self.tune(each, mask, {}) for each in family.tuned_alone(problem.task.classes)]
        )
        own = family.adopt([proposal.candidate.settings[0] for proposal in proposals], problem.task.classes)
        weighed = len(problem.y) >= WEIGHED_FROM and not params.keys() & set(family.members)
        if weighed:
            own |= yield from self._weigh(family, mask, own | params)
        candidate = _candidates(family, mask, [own | params])
        return Proposal(candidate, min(proposal.loss for proposal in proposals), calibrated=weighed and not problem.log)

    def _weigh(self, family: Mixture, mask: Bools, params: dict[str, JsonValue]) -> Steps[dict[str, JsonValue]]:
        """The members' weights and the sharpness of their mean, from each member's held-out predictions."""
        context = self._context
        members = family.worth_weighing(len(context.problem.y))
        nobody: dict[str, JsonValue] = dict.fromkeys(family.members, 0)
        alone = _candidates(family, mask, [params | nobody | {name: 1} for name in members])
        rows = context.rows.at_most(MOST_WEIGHING_ROWS)
        hopeful, truth, predictions = yield from race(context.problem, rows, alone, context.seed)
        weights, sharpness = _best_mixture(truth, predictions)
        shares = {members[at]: weight for at, weight in zip(hopeful.tolist(), weights.tolist(), strict=True)}
        return nobody | shares | {"sharpness": sharpness}


@cache
def _factors(settings: tuple[Setting, ...], fixed: frozenset[str]) -> Floats:
    """(points, settings): the grid, as multiples of the defaults."""
    grids = [each.grid if each.grid and each.name not in fixed else (1.0,) for each in reversed(settings)]
    return np.array([point[::-1] for point in itertools.product(*grids)], np.float64)


def _candidates(family: Family, mask: Bools, params: list[dict[str, JsonValue]]) -> Candidates:
    settings = np.array([encode_settings(family.settings, each) for each in params])
    return Candidates(family, mask[None].repeat(len(params), axis=0), settings)


def _best_mixture(truth: HeldOutTargets, predictions: Floats) -> tuple[Floats, float]:
    """Of all weights on a grid, those with the least squared error, after a pull towards equal ones."""
    members = len(predictions)
    misses = (predictions - truth.actual.T) * np.sqrt(truth.weights)[:, None]
    products = np.einsum("asc,bsc->ab", misses, misses)
    grid = (
        np.array([each for each in itertools.product(range(STEPS + 1), repeat=members) if sum(each) == STEPS]) / STEPS
    )
    errors = np.einsum("ga,ab,gb->g", grid, products, grid)
    weights = grid[(errors + PULL * errors.min() / len(truth.y) * (grid**2).sum(axis=1)).argmin()]
    calibration = truth.task.calibrate(TargetCoding(), truth, np.tensordot(weights, predictions, 1))[1]
    return weights, min(calibration.inverse_temperature, 100.0) if calibration else 1.0
