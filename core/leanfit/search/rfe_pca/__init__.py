"""Zhang et al., Figure 2: filter, eliminate recursively, join principal components, and tune on a grid."""

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, JsonValue

from leanfit.arrays import Floats
from leanfit.data.preprocessing.components import PrincipalComponents
from leanfit.data.problem import Dataset, Problem
from leanfit.errors import InputError, JobError, LimitError
from leanfit.evaluation.requests import Candidates
from leanfit.models.family import Family
from leanfit.models.settings import encode_settings
from leanfit.result import Generation
from leanfit.search.base import BEST, Context, Proposal, SearchResult, SearchSettings, Strategy, Workload, family_for
from leanfit.search.rfe_pca.elimination import Elimination, Stage
from leanfit.search.rfe_pca.grid import GridSearch
from leanfit.search.space import ROUNDING, SubsetSpace
from leanfit.search.steps import Steps, TimeUp, ask
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.stats.metrics import METRICS

PAPER_COMPONENTS = 2
FOREST_GRID: dict[str, list[JsonValue]] = {"trees": [15, 50, 100], "max_features": [None, 0.15, 0.5]}
TUNED_COUNTS = 3
"""The grid tries the counts of columns that scored best in the elimination, this many of them."""
MOST_SETTINGS = 1000


class Settings(SearchSettings):
    filter: Literal["none", "variance", "chi2"] = "none"
    filter_share: float = Field(0.5, gt=0, le=1)
    eliminate: bool = True
    step: float = Field(0.2, ge=0, lt=1)
    one_by_one: int = Field(50, ge=1)
    components: int | None = Field(None, ge=0, le=50)
    tuning: Literal["grid", "halving", "none"] = "grid"
    grid: dict[str, list[JsonValue]] | None = None


class RfePca(Strategy):
    settings = Settings
    has_generations = False

    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        search = spec.search
        if search["components"] is None:
            # Components need every column, which is not what someone who limits or prices the columns is after.
            sparing = spec.size or spec.max_size or spec.costs or spec.budget is not None
            sparing = sparing or bool(dataset.problem.headings)  # nor could a pipeline have its columns by name
            search = search | {"components": 0 if sparing else min(PAPER_COMPONENTS, len(dataset.columns) - 1)}
        return spec.filled(model=family_for(dataset.problem.task, "forest"), cv="5-fold").model_copy(
            update={"search": search}
        )

    def check(self, spec: JobSpec, dataset: Dataset, family: Family) -> None:
        settings, problem = Settings.model_validate(spec.search), dataset.problem
        affords_all = spec.budget is None or dataset.costs.sum() <= spec.budget * ROUNDING
        if settings.components and not affords_all:
            cause = 'Components need every column, and "budget" does not pay for all.'
            raise InputError(Message(f"{cause} Use ", Remedy("search.components", 0), "."), "search.components")
        if settings.eliminate and not family.ranks_inputs:
            cause = f'The model "{family.name}" cannot rank columns.'
            remedies = Remedy("model", "forest"), " or ", Remedy("search.eliminate", False)
            raise InputError(Message(f"{cause} Use ", *remedies, "."), "model")
        takes_all = affords_all and (spec.size or spec.max_size or len(problem.x)) >= len(problem.x)
        if not (settings.eliminate or settings.filter != "none" or takes_all):
            remedies = Remedy("search.filter", "variance"), " or ", Remedy("search.eliminate", True)
            raise InputError(Message("Nothing is left to choose the columns. Use ", *remedies, "."), "search.eliminate")
        unfit = settings.filter not in ("none", *problem.task.filters)
        if unfit or (settings.filter == "chi2" and (problem.x < 0).any()):
            negative = dataset.names(np.fmin.reduce(problem.x, axis=1) < 0)
            cause = "classes" if unfit else f'values of 0 or more, and "{negative[0]}" has lower ones'
            remedy = Remedy("search.filter", "variance")
            raise InputError(Message(f'The filter "chi2" needs {cause}. Use ', remedy, "."), "search.filter")
        _tried_settings(settings, spec, family)

    def workload(self, spec: JobSpec, problem: Problem, space: SubsetSpace) -> Workload:
        return Workload(columns=None)

    def search(self, context: Context) -> Steps[SearchResult]:
        settings, elimination = Settings.model_validate(context.spec.search), Elimination(context)
        stages = yield from _eliminate(context, settings, elimination)
        front: dict[int, Proposal] = {}  # best first; of two equal ones, the smaller first
        for proposal in sorted((stage.proposal for stage in stages if stage.allowed), key=lambda p: (p.loss, _size(p))):
            if proposal.loss < np.inf:
                front.setdefault(_size(proposal), proposal)
        if not front:
            yield from ask(context.fit(stages[-1].proposal, with_models=True))  # if this fails too, it gives the cause
            raise JobError(f'The model "{context.family.name}" gave no finite predictions. Try other settings.')
        ranked = list(front.values())
        grid, winner = GridSearch(context, _points(context, settings, ranked)), ranked[0]
        if settings.components or settings.tuning != "none":
            with suppress(TimeUp):
                tuned = yield from grid.best(halving=settings.tuning == "halving")
                winner = tuned if tuned.loss < np.inf else winner
        sign, front[_size(winner)] = METRICS[context.metric].sign, winner
        context.report(1.0, sign * winner.loss)
        scored = sorted((stage.proposal for stage in stages if stage.proposal.loss < np.inf), key=_size, reverse=True)
        history = [Generation(best=sign * p.loss, mean=sign * p.loss, size=_size(p), complexity=0) for p in scored]
        evaluations, failures = elimination.evaluations + grid.evaluations, len(stages) - len(scored) + grid.failures
        return SearchResult({BEST: winner}, history, evaluations, failures, [front[size] for size in sorted(front)])

    def describe(self, spec: JobSpec) -> str:
        joined = " with principal components" if spec.search["components"] else ""
        return f"recursive feature elimination{joined} (Zhang et al.)"


def _size(proposal: Proposal) -> int:
    return int(proposal.mask.sum())


def _sizes(context: Context, settings: Settings) -> list[int]:
    """How many columns remain at each step. The steps never jump over the most that may be chosen."""
    limits = context.space.limits
    columns = int(limits.sizes.sum())
    fewest = max(int(limits.sizes[limits.fallback].sum()), limits.least)
    sizes = [columns if settings.filter == "none" else max(math.ceil(settings.filter_share * columns), fewest)]
    if not settings.eliminate:
        return [min(sizes[0], limits.most)]
    while (size := sizes[-1]) > fewest:
        stops = (stop for stop in (settings.one_by_one, limits.most, fewest) if stop < size)
        dropped = max(int(settings.step * size), 1) if size > settings.one_by_one else 1
        sizes.append(max(size - dropped, *stops))
    return sizes


def _eliminate(context: Context, settings: Settings, elimination: Elimination) -> Steps[list[Stage]]:
    """The steps, or as many as there is time for."""
    sizes, most, stages = _sizes(context, settings), context.space.limits.most, []
    share = 0.9 if settings.tuning == "none" else 0.6
    try:
        if settings.filter != "none":
            yield from elimination.filter(settings.filter)
        for done, size in enumerate(sizes, 1):
            stages.append((yield from elimination.step(size, rerank=done < len(sizes))))
            if done == 1 and context.spec.time_limit and sizes[1:2] > [most]:
                # An allowed subset from the first ranking, in case time runs out before the steps get down to one.
                stages.append((yield from elimination.step(most, rerank=False)))
            best = min((stage.proposal.loss for stage in stages if stage.allowed), default=np.inf)
            context.report(share * done / len(sizes), METRICS[context.metric].sign * best if best < np.inf else None)
    except TimeUp:
        if not any(stage.allowed for stage in stages):
            raise
    return stages


def _tried_settings(settings: Settings, spec: JobSpec, family: Family) -> list[Floats]:
    """The grid's combinations of the model's settings. By default, those of a forest that `params` leaves open."""
    grid = settings.grid
    if grid is None:
        names = {setting.name for setting in family.settings}
        grid = {key: values for key, values in FOREST_GRID.items() if key not in spec.params}
        grid = grid if names >= FOREST_GRID.keys() else {}
    if not all(grid.values()):
        raise InputError('Each setting in "search.grid" needs at least one value.', "search.grid")
    if math.prod(map(len, grid.values())) > MOST_SETTINGS:
        raise LimitError(f'"search.grid" has more than {MOST_SETTINGS:,} combinations. Try fewer.', "search.grid")
    combinations = (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))
    return [encode_settings(family.settings, spec.params | combination, "search.grid") for combination in combinations]


def _points(context: Context, settings: Settings, ranked: Sequence[Proposal]) -> list[Candidates]:
    """The grid, fewest columns and components first. Without tuning, it only joins the components to the best."""
    most = settings.components or 0
    if settings.tuning == "none":
        return [replace(ranked[0].candidate, preprocessing=_joining(most))]
    return [
        Candidates(context.family, proposal.candidate.masks, tried[None], _joining(components))
        for proposal in sorted(ranked[:TUNED_COUNTS], key=_size)
        for components in range(min(most, 1), most + 1)
        for tried in _tried_settings(settings, context.spec, context.family)
    ]


def _joining(components: int) -> tuple[PrincipalComponents, ...]:
    return (PrincipalComponents(components),) if components else ()


STRATEGY = RfePca()
