"""The order in which the lasso takes up inputs."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.products import dot

PENALTIES = 50
DECAY = 0.9
"""Each penalty on the path is this share of the one before."""
SWEEPS = 6
MOST_ACTIVE = 96
RIDGE = 0.02
"""A little of the elastic net, so that near-copies share their merit."""


@kernel
def lasso_merit(x: Floats, gradient: Floats) -> Floats:
    """The area under each input's coefficient path, against the penalty; outputs share one group penalty.

    `x` is (inputs, rows) with rows of length 1; `gradient` (outputs, inputs) holds their correlations with the
    targets, and is overwritten. Coordinate descent with covariance updates (Friedman et al. 2010).
    """
    outputs, inputs = gradient.shape
    gram, coefficients = np.empty((MOST_ACTIVE, inputs)), np.zeros((MOST_ACTIVE, outputs))
    active, merit, count, penalty = np.empty(MOST_ACTIVE, np.int64), np.zeros(inputs), 0, -1.0
    pull = np.empty(inputs)
    for _ in range(PENALTIES if inputs else 0):
        for i in range(inputs):
            pull[i] = np.sqrt(_squared_length(gradient[:, i], coefficients[0], 0.0))
        for place in range(count):
            pull[active[place]] = 0.0
        penalty = DECAY * (pull[_largest(pull)] if penalty < 0 else penalty)
        for _entrant in range(8):
            strongest = _largest(pull)
            if count < MOST_ACTIVE and pull[strongest] > penalty:
                for i in range(inputs):
                    gram[count, i] = dot(x[i], x[strongest])
                active[count], pull[strongest] = strongest, 0.0
                count += 1
        for _sweep in range(SWEEPS):
            for place in range(count):
                _update(gradient, gram[place], coefficients[place], active[place], penalty)
        for place in range(count):
            merit[active[place]] += penalty * np.sqrt(_squared_length(coefficients[place], coefficients[place], 0.0))
    for i in range(inputs):
        merit[i] += 1e-12 * pull[i]  # orders the inputs that never entered
    return merit


@subroutine
def _largest(values: Floats) -> int:
    """`argmax`. A kernel that calls Numba's own imports SciPy's linear algebra whenever it is loaded."""
    best = 0
    for i in range(len(values)):
        if values[i] > values[best]:
            best = i
    return best


@kernel
def _squared_length(first: Floats, second: Floats, share: float) -> float:
    total = 0.0
    for i in range(len(first)):
        total += (first[i] + share * second[i]) ** 2
    return total


@kernel
def _update(gradient: Floats, correlations: Floats, coefficients: Floats, own: int, penalty: float) -> None:
    length = np.sqrt(_squared_length(gradient[:, own], coefficients, 1.0))
    shrinkage = (1 - penalty / length) / (1 + RIDGE * penalty) if length > penalty else 0.0
    for output in range(len(coefficients)):
        step = shrinkage * (gradient[output, own] + coefficients[output]) - coefficients[output]
        if step != 0:
            coefficients[output] += step
            for i in range(len(correlations)):
                gradient[output, i] -= step * correlations[i]
