"""A fitted model: plain arrays, and everything between a raw row and its prediction."""

from dataclasses import dataclass

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.coding import Coding, TargetCoding
from leanfit.models.calibration import Calibration
from leanfit.models.family import Family


@dataclass(frozen=True, eq=False)
class Projection:
    """The inputs `picked` as they are, followed by `loadings` (components, inputs) times all inputs."""

    picked: Ints
    loadings: Floats

    def apply(self, inputs: Floats) -> Floats:
        return np.vstack([inputs[self.picked], self.loadings @ inputs])


@dataclass(frozen=True, eq=False)
class FittedModel:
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
    """For `stats.metrics.decide`, which turns its probabilities into a class."""

    def predict(self, x: Floats) -> Floats:
        """Raw values (len(columns), rows) -> (rows, 1) in the target's units, or (rows, classes) probabilities."""
        inputs = self.coding.apply(x)
        outputs = self.family.predict(self.arrays, self.projection.apply(inputs) if self.projection else inputs)
        return self.calibration.apply(outputs) if self.calibration else self.target.restore(outputs)
