"""The steady-state genetic algorithm of Villar et al. (2012), with the paper's variants and defaults."""

from typing import Literal

import numpy as np
from pydantic import JsonValue

from leanfit.data.problem import Dataset
from leanfit.errors import InputError
from leanfit.search.base import Context, Proposal, SearchResult, Strategy
from leanfit.search.genetic.evolution import EvolutionSettings, evolve
from leanfit.search.scoring import Scorer
from leanfit.search.steps import Steps
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy

PAPER_SIZE = 5
PAPER_FITNESSES = ("mse", "nmse", "error", "accuracy", "tpr_fpr")
# Section 2.1: cubic kernels. Section 4.2: six neurons, except in DFDP, where the network follows equation 1.
PAPER_PARAMS: dict[str, dict[str, JsonValue]] = {"svm": {"kernel": "poly"}}
FIXED_PARAMS: dict[str, dict[str, JsonValue]] = {"network": {"hidden": 6}}


class Settings(EvolutionSettings):
    variant: Literal["orig", "dfs", "dfdp"] | None = None
    representation: Literal["indexes", "mask"] | None = None
    final_model: Literal["refit", "best-fold"] = "refit"


class SteadyState(Strategy):
    settings = Settings

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        task, given = dataset.problem.task, Settings.model_validate(spec.search)
        variant = given.variant or ("orig" if spec.size else "dfdp")
        size = spec.size or spec.max_size
        if not size:
            sizes = np.bincount(dataset.together)
            forced = int(sizes[np.unique(dataset.together[dataset.keep])].sum())
            size = max(PAPER_SIZE, int(sizes.max()) + forced if len(sizes) < sizes.sum() else forced + 1)
        spec = spec.filled(size=min(size, len(dataset.columns))) if variant == "orig" else spec.filled(max_size=size)
        spec = spec.filled(model=task.nonlinear_family, cv="10-fold", metric=task.error_metric)
        representation = given.representation or ("indexes" if variant == "orig" else "mask")
        if representation == "indexes" and not spec.size:
            raise InputError(
                Message("A string of indexes has a fixed length; give ", Remedy("size"), "."), "search.representation"
            )
        fixed = {} if variant == "dfdp" else FIXED_PARAMS.get(str(spec.model), {})
        search = {"variant": variant, "representation": representation, "elite": given.survivors}
        params = PAPER_PARAMS.get(str(spec.model), {}) | fixed | spec.params
        return spec.model_copy(update={"search": spec.search | search, "params": params})

    def search(self, context: Context) -> Steps[SearchResult]:
        settings, space = Settings.model_validate(context.spec.search), context.space
        scorer = Scorer(context, fold_mean=context.metric in PAPER_FITNESSES)
        model = context.candidates(np.empty((1, 0), bool))
        start = space.random(settings.population, np.random.default_rng(context.seed))
        last, losses = yield from evolve(context, settings, scorer, start, model, settings.representation == "indexes")
        population = model.with_masks(space.masks(last))
        best = Proposal(population[:1], float(losses[0]))
        shipped = scorer.best_fold(best) if settings.final_model == "best-fold" else best
        return scorer.result(shipped, (population, losses))

    def describe(self, spec: JobSpec) -> str:
        return "a steady-state genetic algorithm (Villar et al. 2012)"


STRATEGY = SteadyState()
