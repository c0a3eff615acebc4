"""Everything that a finished job hands over."""

from dataclasses import dataclass

from leanfit.arrays import Floats, Ints
from leanfit.data.problem import Dataset
from leanfit.models.fitted import FittedModel
from leanfit.result import Individual, Result
from leanfit.stats.metrics import Truth


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the procedure predicted for the rows of each outer fold, without having seen them."""

    rows: Ints
    """(slots,): positions among the problem's rows."""
    truth: Truth
    """Each slot's target, weight, fold and repetition."""
    predictions: Floats
    """(slots, outputs)"""


@dataclass(frozen=True, eq=False)
class Findings:
    result: Result
    dataset: Dataset
    model: FittedModel
    held_out: HeldOut | None
    """None if no outer folds were run."""
    individuals: list[Individual]
