"""`auto`'s model for a given set of columns."""

from dataclasses import dataclass, replace

import numpy as np

from leanfit.arrays import Bools
from leanfit.data.folds import TrainingRows
from leanfit.evaluation.requests import Candidates, Score
from leanfit.models.family import Family, Mixture, settings_grid
from leanfit.search.base import Context, Proposal
from leanfit.search.steps import Steps, ask


@dataclass(frozen=True, eq=False)
class Tuned:
    proposal: Proposal
    """Its loss is that of its own held-out rows, in the search's metric."""
    shown: float
    """The same in the metric that progress shows; NaN in an outer fold."""


class Tuner:
    """Tunes on one search's rows. `context.metric` is smooth, and `shown` is the job's own."""

    def __init__(self, context: Context, family: Family, shown: str) -> None:
        self._context, self._family = context, family
        self._metrics = (context.metric,) if context.rows.path else (context.metric, shown)
        self._known: dict[tuple[bytes, bool], Tuned] = {}
        self.evaluations = self.failures = 0

    def tune(self, mask: Bools, log: bool) -> Steps[Tuned]:
        """An outer fold's model also predicts at once: that is most of the work, and a time limit must bound it."""
        if (key := (mask.tobytes(), log)) not in self._known:
            self._known[key] = yield from self._tuned(self._context.rows, mask, log, predicts=True)
        return self._known[key]

    def loss(self, mask: Bools, log: bool) -> Steps[float]:
        """Of that model, on a sample if the rows are many."""
        most = self._family.tuning_rows
        few = len(self._context.problem.y) <= most
        steps = self.tune(mask, log) if few else self._tuned(self._context.rows.at_most(most), mask, log, False)
        return (yield from steps).proposal.loss

    def untuned(self, mask: Bools, log: bool) -> Proposal:
        return Proposal(self._grid(mask, log)[:1], np.nan)

    def _grid(self, mask: Bools, log: bool) -> Candidates:
        family, context = self._family, self._context
        settings = settings_grid(family, context.spec.params, int(mask.sum()), context.problem.task.classes)
        return Candidates(family, mask[None].repeat(len(settings), axis=0), settings, log=log)

    def _tuned(self, rows: TrainingRows, mask: Bools, log: bool, predicts: bool) -> Steps[Tuned]:
        context, grid = self._context, self._grid(mask, log)
        predicts = predicts and bool(rows.path)
        self.evaluations += len(grid)
        if isinstance(self._family, Mixture):
            request = replace(context.fit(Proposal(grid, np.nan)), rows=rows, with_predictions=predicts)
            fits = yield from ask(replace(request, metrics=self._metrics, simplest=not context.spec.model))
            [best], [losses] = fits.learnt, fits.losses
            self.failures += int(np.isinf(losses[0]))
        else:
            score = Score(rows.at_most(self._family.tuning_rows), grid, context.split, context.metric, context.seed)
            tried = (yield from ask(score)).loss
            best, losses = grid[[int(tried.argmin())]], np.full(len(self._metrics), tried.min())
            self.failures += int(np.isinf(tried).sum())
            if self._metrics[-1] != context.metric:
                losses[1:] = (yield from ask(replace(score, candidates=best, metric=self._metrics[-1]))).loss
            if predicts:
                fits = yield from ask(context.fit(Proposal(best, np.nan)))
                self.failures += int(losses[0] < np.inf and not np.isfinite(fits.predictions).all())
        proposal = Proposal(best, float(losses[0]), held_out=fits.predictions[0] if predicts else None)
        return Tuned(proposal, np.nan if rows.path else float(losses[-1]))
