"""Everything that a finished job hands over."""

from dataclasses import dataclass

from leanfit.data.problem import Dataset
from leanfit.joint_result import JointResult
from leanfit.models.fitted import FittedModel
from leanfit.result import Individual, Result
from leanfit.tasks.held_out import HeldOut

REPETITION = 2**32


@dataclass(frozen=True, eq=False)
class FinishedJob:
    result: Result
    dataset: Dataset
    model: FittedModel
    held_out: HeldOut | None
    """None if no outer folds were run."""
    individuals: list[Individual]


@dataclass(frozen=True, eq=False)
class FinishedTargets:
    result: JointResult
    jobs: dict[str, FinishedJob]
    folds: dict[str, list[int]]
    """Which of the shared folds each of a target's own is: its block, plus REPETITION for each earlier repetition."""

    @property
    def individuals(self) -> list[Individual]:
        """Target by target. Each one's repeats are numbered on from those of the target before."""
        return [
            each.model_copy(update={"repeat": each.repeat + place * self.result.spec.repeats})
            for place, job in enumerate(self.jobs.values())
            for each in job.individuals
        ]


AnyFinished = FinishedJob | FinishedTargets
