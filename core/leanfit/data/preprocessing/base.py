"""What a preprocessing step is, before and after it has seen the training rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from leanfit.arrays import Bools, Floats, Ints
from leanfit.data.coding import Coding


@dataclass(frozen=True, eq=False)
class FittedStep(ABC):
    """Its fields are arrays, which a model file holds as `name/field`."""

    name: ClassVar[str]

    @abstractmethod
    def apply(self, inputs: Floats) -> Floats:
        """(inputs, rows) -> (outputs, rows)"""

    @abstractmethod
    def restricted(self, outputs: Ints) -> tuple[Self, Ints]:
        """The step that gives only these outputs, and the inputs that it takes. Both ascend, by whole columns."""

    @abstractmethod
    def weights_on_inputs(self, weights: Floats) -> Floats:
        """For a formula: the same weighted sum, of its inputs. A step that is not linear raises an InputError."""


@dataclass(frozen=True)
class PreprocessingStep(ABC):
    """Its fields are plain settings, as it is part of a request and of a cache's key."""

    notes: ClassVar[tuple[str, ...]] = ()
    """For the user of a model that has it."""
    of_chosen: ClassVar[bool] = False
    """Whether it is learnt for each candidate, after the other steps, on that candidate's inputs alone.

    Its `coding` is then of those inputs, with the columns numbered as in the problem.
    """

    @abstractmethod
    def fit(self, inputs: Floats, coding: Coding) -> FittedStep:
        """Learn from `inputs` (inputs, rows). The outputs are those inputs in their places, changed or not.

        The last step of a list may add more after them, which every candidate gets besides its own columns.
        """

    def fit_and_apply(self, inputs: Floats, coding: Coding) -> tuple[FittedStep, Floats]:
        """`fit`, and the outputs for these rows. A step that meets those while it learns may save the work."""
        fitted = self.fit(inputs, coding)
        return fitted, fitted.apply(inputs)

    def needed(self, masks: Bools) -> Bools:
        """(candidates, columns): those that must be measured to give the columns in `masks`."""
        return masks

    def result_keys(self, inputs: Floats, coding: Coding, categorical: Bools) -> dict[str, Any]:
        """What it adds to the Result, from the inputs of all rows."""
        return {}
