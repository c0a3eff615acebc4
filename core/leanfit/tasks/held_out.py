"""Rows that a model was not fitted to: what they really are, and what it predicted for them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Floats, Ints
from leanfit.tasks.prediction import Prediction

if TYPE_CHECKING:
    from leanfit.tasks.base import Task


@dataclass(frozen=True, eq=False)
class HeldOutTargets:
    """The held-out rows of some folds, fold after fold. Each appearance of a row is a *slot*."""

    task: "Task"
    y: Floats
    weights: Floats
    starts: Ints
    """(folds + 1,): the first slot of each fold."""
    repetitions: int = 1
    fold_class_weights: Floats | None = None
    """(folds, classes), each from that fold's training rows."""
    model_class_weights: Floats | None = None
    """(classes,), where one model predicts all the rows."""

    @cached_property
    def class_weights(self) -> Floats | None:
        """(slots, classes), or (classes,) if they are the same for all."""
        return self.model_class_weights if self.fold_class_weights is None else self.fold_class_weights[self.fold]

    @cached_property
    def variance(self) -> float:
        mean = np.average(self.y, weights=self.weights)
        return float(np.average((self.y - mean) ** 2, weights=self.weights)) or 1.0

    @cached_property
    def actual(self) -> NDArray[Any]:
        """(outputs, slots): what a perfect model would predict."""
        return np.ascontiguousarray(self.task.ideal(self.y).T)

    @cached_property
    def fold(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def repetition(self) -> Ints:
        return self.fold // ((len(self.starts) - 1) // self.repetitions)


@dataclass(frozen=True, eq=False)
class Forecasts:
    """What was `said` of each slot and what was `seen`: a quantity or, if `chances`, an event's chance and 0 or 1."""

    said: Floats
    seen: Floats
    weights: Floats
    chances: bool


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What the procedure predicted for the rows of each outer fold, without having seen them."""

    rows: Ints
    """(slots,): positions among the problem's rows."""
    truth: HeldOutTargets
    predictions: Floats
    """(slots, outputs)"""

    @property
    def prediction(self) -> Prediction:
        return self.truth.task.prediction(self.predictions, self.truth.class_weights)
