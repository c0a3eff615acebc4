"""What `ridge` and `logistic` share: scores that are linear in the inputs, and a softmax of them for classes."""

import numpy as np

from leanfit.arrays import Arrays, Floats
from leanfit.models.family import Family
from leanfit.tasks.softmax import softmax


class Linear(Family):
    """Its arrays are `coefficients` (inputs, outputs) and `intercept` (outputs,)."""

    ranks_inputs = True
    tuning_rows = 3000

    def linear(self, arrays: Arrays) -> tuple[Floats, Floats]:
        return arrays["coefficients"], arrays["intercept"]

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        coefficients, intercept = self.linear(arrays)
        return softmax(x.T @ coefficients + intercept)

    def complexity(self, arrays: Arrays) -> float:
        return float(np.square(arrays["coefficients"]).sum())

    def importance(self, arrays: Arrays) -> Floats:
        sizes: Floats = np.linalg.norm(arrays["coefficients"], axis=1)
        return sizes

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        shapes = {name: array.shape for name, array in arrays.items()}
        return shapes == {"coefficients": (inputs, outputs), "intercept": (outputs,)}
