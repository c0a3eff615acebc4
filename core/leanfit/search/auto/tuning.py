"""The settings of `auto`'s models for a given set of columns, chosen on inner folds."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Bools, Floats
from leanfit.evaluation.requests import Candidates, Score
from leanfit.models import blend
from leanfit.models.calibration import learn_calibration
from leanfit.models.family import Family, load_family
from leanfit.models.linear.base import Linear
from leanfit.models.settings import Setting, decode_settings, encode_settings
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.search.strategy import Context, Pick
from leanfit.search.trials import race
from leanfit.stats.metrics import Truth

TUNING_ROWS = 300
LINEAR_ROWS = 3000
MANY_COEFFICIENTS = 100
"""Columns times classes, where those are more than two. Tuning is then most of a job, so it gets three folds."""
WEIGHED_FROM = 400
"""From this many rows, a blend's weights can be told apart, and boosting is worth a place in it."""
MOST_TREE_ROWS = 5000
"""Above this, extra trees cost far more than boosting, in time and in the model's size, and add little."""
MOST_WEIGHING_ROWS = 10_000
STEPS = 8
"""Weights are multiples of one over this."""
PULL = 4.0
"""How many rows' worth of error it takes to move the weights all the way from equal."""


class Tuner:
    """Tunes on one search's rows. `context.metric` is smooth."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._members = load_family("logistic" if context.problem.classes else "ridge"), load_family("kernel-ridge")
        self.evaluations = 0

    def tune(self, family: Family, mask: Bools, params: dict[str, JsonValue]) -> Steps[Pick]:
        """`params` are held fixed."""
        if family is blend.FAMILY:
            return (yield from self._blend(mask, params))
        context, size = self._context, int(np.count_nonzero(mask))
        given = encode_settings(family.settings, params)[None]
        factors = _factors(family.settings, frozenset(params))
        settings = family.resolve(given, np.array([size]), context.problem.classes) * factors
        candidates = Candidates(family, mask[None].repeat(len(settings), axis=0), settings)
        if len(settings) == 1 and context.spec.repeats == 1:
            return Pick(candidates, np.nan)
        rows = context.rows.at_most(LINEAR_ROWS if isinstance(family, Linear) else TUNING_ROWS)
        split, classes = context.split, context.problem.classes
        if classes > 2 and size * classes > MANY_COEFFICIENTS and split.folds > 3:
            split = replace(split, folds=3)
        losses = (yield from ask(Score(rows, candidates, split, context.metric, context.seed))).loss
        self.evaluations += len(losses)
        best = int(losses.argmin())
        return Pick(candidates[best : best + 1], float(losses[best]))

    def _blend(self, mask: Bools, params: dict[str, JsonValue]) -> Steps[Pick]:
        problem, members = self._context.problem, self._members
        linear, kernel = yield from side_by_side([self.tune(member, mask, {}) for member in members])
        strength, tuned = (
            linear.candidate.settings[0, 0],
            decode_settings(members[1].settings, kernel.candidate.settings[0]),
        )
        own = {
            "penalty": 1 / strength if problem.classes else strength,
            "alpha": tuned["alpha"],
            "gamma": tuned["gamma"],
        }
        weighed = len(problem.y) >= WEIGHED_FROM and not params.keys() & set(blend.MEMBERS)
        if weighed:
            own |= yield from self._weigh(mask, own | params)
        return Pick(
            _blends(mask, [own | params]), min(linear.loss, kernel.loss), calibrated=weighed and not problem.log
        )

    def _weigh(self, mask: Bools, params: dict[str, JsonValue]) -> Steps[dict[str, JsonValue]]:
        """The members' weights and the sharpness of their mean, from each member's held-out predictions."""
        context = self._context
        members = [name for name in blend.MEMBERS if name != "trees" or len(context.problem.y) <= MOST_TREE_ROWS]
        nobody: dict[str, JsonValue] = dict.fromkeys(blend.MEMBERS, 0)
        alone = _blends(mask, [params | nobody | {name: 1} for name in members])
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


def _blends(mask: Bools, params: list[dict[str, JsonValue]]) -> Candidates:
    settings = np.array([encode_settings(blend.FAMILY.settings, each) for each in params])
    return Candidates(blend.FAMILY, mask[None].repeat(len(params), axis=0), settings)


def _best_mixture(truth: Truth, predictions: Floats) -> tuple[Floats, float]:
    """Of all weights on a grid, those with the least squared error, after a pull towards equal ones."""
    members = len(predictions)
    misses = (predictions - (truth.actual.T if truth.classes else truth.y[:, None])) * np.sqrt(truth.weights)[:, None]
    products = np.einsum("asc,bsc->ab", misses, misses)
    grid = (
        np.array([each for each in itertools.product(range(STEPS + 1), repeat=members) if sum(each) == STEPS]) / STEPS
    )
    errors = np.einsum("ga,ab,gb->g", grid, products, grid)
    weights = grid[(errors + PULL * errors.min() / len(truth.y) * (grid**2).sum(axis=1)).argmin()]
    if not truth.classes:
        return weights, 1.0
    mean = np.tensordot(weights, predictions, 1)
    return weights, min(learn_calibration(mean, truth.y, truth.weights).sharpness, 100.0)
