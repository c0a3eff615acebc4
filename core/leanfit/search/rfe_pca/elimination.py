"""Recursive feature elimination with cross-validation, after an optional filter."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import TrainingRows
from leanfit.evaluation.requests import Fit, Fits, Rank, RankMethod
from leanfit.evaluation.training_set import folds_of
from leanfit.search.base import Context, Proposal
from leanfit.search.steps import Steps, ask, side_by_side
from leanfit.stats.metrics import METRICS


@dataclass(frozen=True, eq=False)
class Stage:
    """The survivors on all of the search's rows, with the loss of the inner folds' own survivors at that step."""

    proposal: Proposal
    allowed: bool
    """False while more columns remain than the job may choose."""


class Path:
    """The elimination on one set of rows."""

    def __init__(self, context: Context, rows: TrainingRows) -> None:
        self._context = context
        self._rows = rows
        # Shuffled, as on a wide table many columns tie at no importance.
        self._order = np.random.default_rng(context.seed).permutation(context.space.genes)
        self.fits: dict[bytes, Fits] = {}
        self._model = context.candidates(np.empty((1, 0), bool))

    def filter(self, method: RankMethod) -> Steps[None]:
        ranking = yield from ask(Rank(self._rows, method, np.ones(len(self._context.problem.x), bool)))
        self._order = self._context.space.order(ranking.merit)

    def step(self, size: int, rerank: bool) -> Steps[tuple[Bools, bool, Floats]]:
        """Keeps the best `size` columns. Returns the subset, whether it is allowed, and its held-out predictions."""
        space, limits = self._context.space, self._context.space.limits
        if len(limits.kept):
            self._order = self._order[np.argsort(~np.isin(self._order, limits.kept), kind="stable")]
        fitting = limits.sizes[self._order].cumsum().searchsorted(size, side="right")
        alive = self._order[: max(fitting, len(limits.kept), 1)]
        survivors = space.masks(alive[None])[0]
        allowed = survivors if limits.least <= size <= limits.most else None
        if size <= limits.most and (limits.budget < np.inf or space.genes < len(survivors)):
            # `budget` or `together` may rule the survivors out; the nearest allowed subset is then scored for them.
            allowed = space.leading(self._order, size)
        if rerank:
            merit = np.bincount(space.gene_of, (yield from self._fit(survivors, True)).importance[0])
            alive[:] = alive[(-merit[alive]).argsort(kind="stable")]
        mask = survivors if allowed is None else allowed
        return mask, allowed is not None, (yield from self._fit(mask, False)).predictions[0]

    def _fit(self, mask: Bools, with_importance: bool) -> Steps[Fits]:
        context, known = self._context, self.fits.get(mask.tobytes())
        if known is None or (with_importance and not known.importance.size):
            model, scored = self._model.with_masks(mask[None]), self._rows is not context.rows
            request = Fit(self._rows, model, context.seed, with_importance=with_importance, with_predictions=scored)
            known = self.fits[mask.tobytes()] = yield from ask(request)
        return known


class Elimination:
    """Each inner fold eliminates by itself, so that no step's score has seen its test rows."""

    def __init__(self, context: Context) -> None:
        self._context = context
        folds, self._truth = folds_of(context.problem, context.rows, context.split)
        scopes = [context.rows, *(context.rows.within(context.split, fold) for fold in range(folds.total))]
        self._paths = [Path(context, rows) for rows in scopes]

    @property
    def evaluations(self) -> int:
        return len(self._paths[0].fits)

    def filter(self, method: RankMethod) -> Steps[None]:
        yield from side_by_side([path.filter(method) for path in self._paths])

    def step(self, size: int, rerank: bool) -> Steps[Stage]:
        (mask, allowed, _), *folds = yield from side_by_side([path.step(size, rerank) for path in self._paths])
        predictions = np.concatenate([held_out for *_, held_out in folds])
        [loss] = METRICS[self._context.metric].losses(self._truth, predictions[None])
        return Stage(Proposal(self._context.candidates(mask[None]), float(loss)), allowed)
