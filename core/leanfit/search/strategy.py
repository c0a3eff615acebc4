"""What a strategy is. Each is an entry point in the group `leanfit.strategies`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Self, cast

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from leanfit.arrays import Bools, Floats
from leanfit.data.folds import Rows
from leanfit.data.problem import Dataset, Problem
from leanfit.errors import InputError
from leanfit.evaluation.requests import Candidates, Fit
from leanfit.models.constant import FAMILY as CONSTANT
from leanfit.models.family import Family
from leanfit.models.settings import encode_settings
from leanfit.result import Components, Generation
from leanfit.search.space import SubsetSpace
from leanfit.search.steps import Steps
from leanfit.spec.job import MOST_POPULATION, JobSpec, MetricName
from leanfit.spec.registry import STRATEGIES
from leanfit.spec.schemes import Split

CALIBRATION_FOLDS = 3
BASELINE = math.inf
"""The level of a ladder's models on all columns, which are compared with and never chosen."""


class SearchSettings(BaseModel):
    """The base of a strategy's `search` keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ElitistSettings(SearchSettings):
    """Of a genetic algorithm whose best individuals live on."""

    ELITE_ONE_IN: ClassVar[int]
    population: int = Field(50, ge=2, le=MOST_POPULATION)
    elite: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _room_for_children(self) -> Self:
        if self.survivors >= self.population:
            raise InputError('"search.elite" must be smaller than "search.population".', "search.elite")
        return self

    @property
    def survivors(self) -> int:
        return self.elite or max(self.population // self.ELITE_ONE_IN, 1)


@dataclass(frozen=True, eq=False)
class Context:
    """One search: a repeat on all rows, or on an outer fold's training rows."""

    problem: Problem
    """For its shape. A search learns about the values only through requests on `rows`."""
    spec: JobSpec
    """Completed: no key that the strategy needs is None."""
    family: Family
    space: SubsetSpace
    rows: Rows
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

    def fit(self, pick: "Pick", with_models: bool = False) -> Fit:
        """The request that fits a pick as it would ship. Calibration gets folds that the search has not seen."""
        calibration = None if pick.calibrated else Split(CALIBRATION_FOLDS, 1, self.seed + 1)
        fold = None if pick.fold is None else (self.split, pick.fold)
        return Fit(self.rows, pick.candidate, self.seed, calibration, fold, with_models=with_models)

    def guess(self) -> Candidates:
        """The model with no column."""
        return Candidates(CONSTANT, np.zeros((1, len(self.problem.x)), bool), np.empty((1, 0)))


@dataclass(frozen=True, eq=False)
class Pick:
    """One model that a search puts forward, with its loss inside that search."""

    candidate: Candidates
    loss: float
    fold: int | None = None
    """The inner fold whose model ships, in place of a refit on all of the search's rows."""
    calibrated: bool = False
    """Whether the search has already calibrated it."""
    held_out: Floats | None = None
    """The predictions that `Context.fit` gives, if the search has already asked for them."""

    @property
    def mask(self) -> Bools:
        mask: Bools = self.candidate.masks[0]
        return mask


@dataclass(frozen=True, order=True)
class Rung:
    """The place of a pick in a strategy's fixed list: the same level and procedure in every outer fold."""

    level: float
    """The most columns that the pick may have or, where columns have costs, the most that it may cost."""
    procedure: str
    steady: bool = False
    """Whether the procedure is seldom far from the best, and so is its level's reference."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one search found."""

    winner: Pick
    front: list[Pick]
    """The best of each size that it tried."""
    history: list[Generation]
    evaluations: int
    failures: int = 0
    population: tuple[Candidates, Floats] | None = None
    """The last generation, best first, and its losses."""
    ladder: dict[Rung, Pick] = field(default_factory=dict)
    """If given, the outer folds choose among these, and `winner` only describes the search."""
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
    """The picks that the outer folds test."""


class Strategy(ABC):
    settings: type[SearchSettings]
    chooses_on_outer = False
    """Whether its outcomes have a ladder. Outer folds then run even with `outer: none`."""
    shapes_tails = False
    """Whether long-tailed numbers may become logarithms. A paper's method takes them as the paper did."""

    @abstractmethod
    def complete(self, spec: JobSpec, dataset: Dataset) -> JobSpec:
        """The spec with this strategy's `model`, `cv` and other defaults. `search` is already validated and full."""

    def check(self, spec: JobSpec, dataset: Dataset, family: Family) -> None:  # noqa: B027
        """Raise an InputError if the strategy cannot run this completed spec."""

    def workload(self, spec: JobSpec, problem: Problem, space: SubsetSpace) -> Workload:
        """Unless this is overridden, that of one run with the `population` and `generations` of `search`, if any."""
        population, generations = (cast(int, spec.search.get(key, 0)) for key in ("population", "generations"))
        return Workload(space.limits.most, population, generations + 1)

    @abstractmethod
    def search(self, context: Context) -> Steps[Outcome]:
        """One search. On TimeUp it returns the best so far, or lets TimeUp through if it has nothing."""

    def components(self, problem: Problem, winner: Pick) -> Components | None:
        """What the result says about principal components, if the strategy uses them."""
        return None


def load_strategy(name: str) -> Strategy:
    return STRATEGIES.load(name, Strategy)  # type: ignore[type-abstract]
