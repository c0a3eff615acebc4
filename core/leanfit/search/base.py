"""What a strategy is. Each is an entry point in the group `leanfit.strategies`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from pydantic import BaseModel, ConfigDict

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.folds import TrainingRows
from leanfit.data.problem import Dataset, Problem
from leanfit.evaluation.requests import Candidates, Fit
from leanfit.models.family import Family, load_family
from leanfit.models.settings import encode_settings
from leanfit.result import Generation
from leanfit.search.space import SubsetSpace
from leanfit.search.steps import Steps
from leanfit.spec.job import JobSpec, MetricName
from leanfit.spec.registry import STRATEGIES
from leanfit.spec.schemes import Split
from leanfit.tasks.base import Task

CALIBRATION_FOLDS = 3


class SearchSettings(BaseModel):
    """The base of a strategy's `search` keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass(frozen=True, eq=False)
class Context:
    """One search: a repeat on all rows, or on an outer fold's training rows."""

    problem: Problem
    """For its shape. A search learns about the values only through requests on `rows`."""
    spec: JobSpec
    """Completed: no key that the strategy needs is None."""
    family: Family
    space: SubsetSpace
    rows: TrainingRows
    split: Split
    """The inner folds."""
    seed: int
    report: Callable[[float, float | None], None]
    """Takes the share of the search that is done, and the best score so far in the job's metric."""

    @property
    def metric(self) -> str:
        assert self.spec.metric
        return self.spec.metric

    def candidates(self, masks: Bools) -> Candidates:
        """These column masks with the job's family and `params`."""
        settings = encode_settings(self.family.settings, self.spec.params)
        return Candidates(self.family, masks, np.tile(settings, (len(masks), 1)))

    def fit(self, proposal: "Proposal", with_models: bool = False) -> Fit:
        """The request that fits a proposal as it would ship. Calibration gets folds that the search has not seen."""
        calibration = Split(CALIBRATION_FOLDS, 1, self.seed + 1)
        fold = None if proposal.fold is None else (self.split, proposal.fold)
        return Fit(self.rows, proposal.candidate, self.seed, calibration, fold, with_models=with_models)

    def guess(self) -> Candidates:
        """The model with no column."""
        family = load_family(self.problem.task.guess_family)
        return Candidates(family, np.zeros((1, len(self.problem.x)), bool), encode_settings(family.settings, {})[None])


@dataclass(frozen=True, eq=False)
class Proposal:
    """One model that a search puts forward, with its loss inside that search."""

    candidate: Candidates
    loss: float
    fold: int | None = None
    """The inner fold whose model ships, in place of a refit on all of the search's rows."""
    held_out: Floats | None = None
    """The predictions that `Context.fit` gives, if the search has already asked for them."""

    @property
    def mask(self) -> Bools:
        mask: Bools = self.candidate.masks[0]
        return mask


@dataclass(frozen=True)
class ProposalKey:
    """Names the same proposal in every repeat and outer fold, so that the way of making it can be cross-validated."""

    procedure: str
    limit: float | None = None
    """The most columns that it may have or, with costs, the most that it may cost: its point of the front.

    None for a proposal that has no point, or whose point differs from fold to fold.
    """


BEST = ProposalKey("best")
"""For a search that proposes one model."""
ALL_COLUMNS = math.inf
"""The limit of proposals that are only compared with, and never chosen."""


@dataclass(frozen=True, eq=False)
class SearchResult:
    proposals: dict[ProposalKey, Proposal]
    history: list[Generation]
    evaluations: int
    failures: int = 0
    front: Sequence[Proposal] = ()
    """The best of each size by search score, for a search whose proposals have no limits."""
    population: tuple[Candidates, Floats] | None = None
    """The last generation, best first, and its losses."""
    metric: MetricName | None = None
    """Of `history` and `population`, if it is not the job's."""


@dataclass(frozen=True)
class Workload:
    """The most that one search asks for, from which its memory is planned."""

    columns: int | None
    """Of one candidate; None if it fits all of them, whatever `max_size` says."""
    population: int = 0
    generations: int = 0
    """Those that are scored, in all of its runs."""
    proposals: int = 1
    """How many the outer folds test."""


class Strategy(ABC):
    settings: type[SearchSettings]
    chooses_on_outer = False
    """Whether the outer folds choose among several proposals. They then run even with `outer: none`."""
    shapes_tails = False
    """Whether long-tailed numbers may become logarithms. A paper's method takes them as the paper did."""
    scores_on_folds = True
    """Whether it compares subsets on the inner folds."""
    has_generations = True
    """Whether the report plots its history."""
    history_caveat = ""
    """If the history is not that of the search for the final model: what it is, for the plot's caption."""

    @abstractmethod
    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        """The spec with this strategy's `model`, `cv` and other defaults. `search` is already validated and full."""

    def outer_folds(self, dataset: Dataset) -> int:
        """How many there are by default, if the table allows."""
        return 5 if len(dataset.rows) <= 20_000 else 3

    def check(self, spec: JobSpec, dataset: Dataset, family: Family) -> None:  # noqa: B027
        """Raise an InputError if the strategy cannot run this completed spec."""

    def workload(self, spec: JobSpec, problem: Problem, space: SubsetSpace) -> Workload:
        """Unless this is overridden, that of one run with the `population` and `generations` of `search`, if any."""
        population, generations = (cast(int, spec.search.get(key, 0)) for key in ("population", "generations"))
        return Workload(space.limits.most, population, generations + 1)

    @abstractmethod
    def search(self, context: Context) -> Steps[SearchResult]:
        """One search. On TimeUp it returns the best so far, or lets TimeUp through if it has nothing."""

    def choose(self, keys: Sequence[ProposalKey], losses: Floats, shares: Floats, task: Task) -> Ints:
        """The rule: which of `keys` wins in each resample of the held-out rows. By default, the lowest loss.

        `losses` is (keys, blocks of rows), and `shares` (resamples, blocks) is each block's share of each resample.
        """
        chosen: Ints = (losses @ shares.T).argmin(axis=0)
        return chosen

    def search_loss(self, context: Context, proposal: Proposal) -> Steps[float]:
        """The loss, in the job's metric, that the result gives as a proposal's search score."""
        yield from ()
        return proposal.loss

    def baseline(self, context: Context) -> Proposal | None:
        """The model on every column, to compare with; None if the search proposes its own under ALL_COLUMNS."""
        return Proposal(context.candidates(np.ones((1, len(context.problem.x)), bool)), np.nan)

    def describe(self, spec: JobSpec) -> str:
        """For the report's methods: the words that follow "Variables were selected by"."""
        return f'the strategy "{spec.strategy}"'


def load_strategy(name: str) -> Strategy:
    return STRATEGIES.load(name, Strategy)  # type: ignore[type-abstract]


def family_for(task: Task, preferred: str) -> str:
    """A strategy's default model: its own, if that serves the task."""
    return preferred if task.name in load_family(preferred).tasks else task.nonlinear_family
