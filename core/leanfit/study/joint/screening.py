"""What quick models say of the columns, for one target on one search's rows."""

from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.folds import TrainingRows, locate
from leanfit.evaluation.requests import Candidates, Fit, Rank, RankMethod, Score
from leanfit.evaluation.width import affordable_columns
from leanfit.models.constant import FAMILY as CONSTANT
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.spec.schemes import Split
from leanfit.study.plan import Plan

MOST_ROWS = 3000
QUICK_MODELS = (("ridge", 1.0, MOST_ROWS), ("kernel-ridge", 0.15, 200))
"""A family, its alpha, and the most rows that it is given."""
SCREENED = 64
"""Trees see only this many columns."""


class Screening:
    """Sets of columns are tuples of places in the target's own problem. A loss is a share of the guess's."""

    def __init__(self, plan: Plan, rows: TrainingRows) -> None:
        self.plan, self._rows = plan, rows
        self.training = locate(plan.problem, rows.at_most(MOST_ROWS))[0]
        self.order: list[int] = list(range(len(plan.problem.x)))
        """The columns, most promising first."""
        self.pair: tuple[int, ...] = ()
        """The two that interact most, which may be worthless one by one."""
        self.losses: dict[tuple[int, ...], float] = {(): 1.0}
        self._guess: Floats | None = None

    def rank(self) -> Steps[None]:
        """Takes the columns in turn from the lasso's order, the trees' and the correlations'."""
        problem, rows = self.plan.problem, self._rows.at_most(MOST_ROWS)
        every = np.ones(len(problem.x), bool)
        methods: tuple[RankMethod, ...] = ("lasso", "correlation", "interaction")
        rankings = yield from side_by_side([ask(Rank(rows, method, every)) for method in methods])
        lasso, correlation, interaction = (_places(ranking.merit) for ranking in rankings)
        screened = _places(-np.minimum(2 * lasso, correlation)) < min(SCREENED, affordable_columns(problem, MOST_ROWS))
        params = {"trees": 30, "max_features": 0.6, "min_leaf": max(2, len(self.training) // 100)}
        trees = _candidates("extra-trees", params, screened[None])
        fits = yield from ask(Fit(rows, trees, self.plan.spec.seed, with_importance=True, with_predictions=False))
        by_trees = np.where(screened, _places(fits.importance[0]), np.inf)
        self.order = np.argsort(
            np.min([lasso, by_trees + 0.3, 1.5 * correlation + 0.6], axis=0), kind="stable"
        ).tolist()
        self.pair = tuple(np.flatnonzero(interaction < 2).tolist())

    def score(self, subsets: list[tuple[int, ...]]) -> Steps[None]:
        """Puts in `losses` that of the better quick model."""
        problem, seed = self.plan.problem, self.plan.spec.seed
        if not (new := [subset for subset in dict.fromkeys(subsets) if subset not in self.losses]):
            return
        masks = np.zeros((len(new), len(problem.x)), bool)
        for mask, subset in zip(masks, new, strict=True):
            mask[list(subset)] = True
        split, metric = Split(5, 1, seed + 1), problem.task.smooth_metric
        requests = [
            Score(self._rows.at_most(rows), _candidates(family, {"alpha": alpha}, masks), split, metric, seed)
            for family, alpha, rows in QUICK_MODELS
        ]
        if self._guess is None:
            guess = Candidates(CONSTANT, np.zeros_like(masks[:1]), np.empty((1, 0)))
            guesses = [replace(each, candidates=guess) for each in requests]
            self._guess = np.array([each.loss for each in (yield from side_by_side(list(map(ask, guesses))))])
        scores = yield from side_by_side([ask(request) for request in requests])
        with np.errstate(all="ignore"):
            shares = np.nan_to_num(np.array([each.loss for each in scores]) / self._guess, nan=np.inf, posinf=np.inf)
        self.losses.update(zip(new, shares.min(axis=0).tolist(), strict=True))


def _places(merit: Floats) -> Ints:
    """0 for the best column, 1 for the next."""
    return np.argsort(np.argsort(-merit, kind="stable"))


def _candidates(name: str, params: dict[str, float], masks: Bools) -> Candidates:
    family = load_family(name)
    return Candidates(family, masks, np.tile(encode_settings(family.settings, params), (len(masks), 1)))
