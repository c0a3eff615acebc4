"""A fitted model: plain arrays, and everything between a raw row and its prediction."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.coding import Coding
from leanfit.models.family import Family
from leanfit.tasks.base import Task
from leanfit.tasks.calibration import Calibration, TargetCoding
from leanfit.tasks.prediction import Prediction


@dataclass(frozen=True, eq=False)
class Projection:
    """The inputs `picked` as they are, followed by `loadings` (components, inputs) times all inputs."""

    picked: Ints
    loadings: Floats

    def apply(self, inputs: Floats) -> Floats:
        return np.vstack([inputs[self.picked], self.loadings @ inputs])


@dataclass(frozen=True, eq=False)
class FittedModel:
    task: Task
    family: Family
    settings: Floats
    arrays: Arrays
    columns: Ints
    """The problem's columns that it needs: the chosen ones or, with a projection, all."""
    coding: Coding
    target: TargetCoding
    projection: Projection | None = None
    calibration: Calibration | None = None
    class_weights: Floats | None = None

    def predict(self, x: Floats) -> Prediction:
        """From raw values (len(columns), rows)."""
        inputs = self.coding.apply(x)
        outputs = self.family.predict(self.arrays, self.projection.apply(inputs) if self.projection else inputs)
        outputs = self.calibration.apply(outputs) if self.calibration else self.target.restore(outputs)
        return self.task.prediction(outputs, self.class_weights)
