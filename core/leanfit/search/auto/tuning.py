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
        """Some members are tuned alone. With enough rows, all are then weighed by their held-out predictions."""
        problem = self._context.problem
        proposals = yield from side_by_side(
            [self.tune(each, mask, {}) for each in family.tuned_alone(problem.task.classes)]
        )
        own = family.adopt([proposal.candidate.settings[0] for proposal in proposals], problem.task.classes)
        weighed = family.worth_weighing(len(problem.y), params) if len(problem.y) >= WEIGHED_FROM else []
        if weighed:
            alone = _candidates(family, mask, [own | family.weighted({name: 1}) | params for name in weighed])
            rows = self._context.rows.at_most(MOST_WEIGHING_ROWS)
            hopeful, truth, predictions = yield from race(problem, rows, alone, self._context.seed)
            weights, inverse_temperature = _best_mixture(truth, predictions)
            shares = {weighed[at]: weight for at, weight in zip(hopeful, weights.tolist(), strict=True)}
            own |= family.weighted(shares, inverse_temperature)
        candidate, loss = _candidates(family, mask, [own | params]), min(proposal.loss for proposal in proposals)
        return Proposal(candidate, loss, calibrated=bool(weighed) and not problem.log)


@cache
def _factors(settings: tuple[Setting, ...], fixed: frozenset[str]) -> Floats:
    """(points, settings): the grid, as multiples of the defaults."""
    grids = [each.grid if each.grid and each.name not in fixed else (1.0,) for each in reversed(settings)]
    return np.array([point[::-1] for point in itertools.product(*grids)], np.float64)


def _candidates(family: Family, mask: Bools, params: list[dict[str, JsonValue]]) -> Candidates:
    settings = np.array([encode_settings(family.settings, each) for each in params])
    return Candidates(family, mask[None].repeat(len(params), axis=0), settings)


def _best_mixture(truth: HeldOutTargets, predictions: Floats) -> tuple[Floats, float]:
    """The weights with the least squared error, after a pull towards equal ones, and their inverse temperature."""
    members = len(predictions)
    misses = (predictions - truth.actual.T) * np.sqrt(truth.weights)[:, None]
    products = np.einsum("asc,bsc->ab", misses, misses)
    counts = [each for each in itertools.product(range(STEPS + 1), repeat=members) if sum(each) == STEPS]
    grid = np.array(counts) / STEPS
    errors = np.einsum("ga,ab,gb->g", grid, products, grid)
    weights = grid[(errors + PULL * errors.min() / len(truth.y) * (grid**2).sum(axis=1)).argmin()]
    calibration = truth.task.calibrate(TargetCoding(), truth, np.tensordot(weights, predictions, 1))[1]
    return weights, calibration.inverse_temperature if calibration else 1.0
