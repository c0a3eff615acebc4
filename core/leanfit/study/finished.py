"""Everything that a finished job hands over."""

from dataclasses import dataclass

from leanfit.data.problem import Dataset
from leanfit.models.fitted import FittedModel
from leanfit.result import Individual, Result
from leanfit.tasks.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class FinishedJob:
    result: Result
    dataset: Dataset
    model: FittedModel
    held_out: HeldOut | None
    """None if no outer folds were run."""
    individuals: list[Individual]
