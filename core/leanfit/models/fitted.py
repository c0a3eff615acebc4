"""A fitted model: plain arrays, and everything between a raw row and its prediction."""

from dataclasses import dataclass

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.coding import Coding
from leanfit.data.preprocessing.base import FittedStep
from leanfit.models.family import Family
from leanfit.tasks.base import Task
from leanfit.tasks.calibration import Calibration, TargetCoding
from leanfit.tasks.prediction import Prediction


@dataclass(frozen=True, eq=False)
class FittedModel:
    task: Task
    family: Family
    settings: Floats
    arrays: Arrays
    columns: Ints
    """The problem's columns that it needs: the chosen ones, and any more that its preprocessing takes."""
    coding: Coding
    target: TargetCoding
    preprocessing: tuple[FittedStep, ...] = ()
    calibration: Calibration | None = None
    class_weights: Floats | None = None

    def inputs(self, x: Floats) -> Floats:
        """Raw values (len(columns), rows) -> the family's (inputs, rows)."""
        if self.family.takes_raw(self.arrays):
            return x
        inputs = self.coding.apply(x)
        for step in self.preprocessing:
            inputs = step.apply(inputs)
        return inputs

    def predict(self, x: Floats) -> Prediction:
        """From raw values (len(columns), rows)."""
        outputs = self.family.predict(self.arrays, self.inputs(x))
        outputs = self.calibration.apply(outputs) if self.calibration else self.target.restore(outputs)
        return self.task.prediction(outputs, self.class_weights)
