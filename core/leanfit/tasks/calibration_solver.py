"""Learns the inverse temperature and the biases of `calibration.py`, by damped Newton steps."""

import math

from leanfit.arrays import Floats, Ints
from leanfit.native.compiling import kernel, subroutine
from leanfit.native.memory import few
from leanfit.native.polling import stopped

TEMPERATURE_PRIOR, BIAS_PRIOR = 2.0, 10.0
"""The pull of the temperature towards 1, and of the biases towards 0. A bias moves decisions, so it needs more rows."""
MOST_STEPS, SAFE_STEP, SETTLED = 25, 0.25, 1e-2


@kernel
def minimise(logs: Floats, y: Ints, weights: Floats, point: Floats, system: Floats) -> None:
    """Fills `point` with the inverse temperature, and then the biases. `system` has a row and a column more."""
    size = len(point)
    for i in few(size):
        point[i] = i == 0
    for _ in few(MOST_STEPS):
        _set_up(logs, y, weights, point, system)
        longest = _solve(system, size)
        for i in few(size):
            point[i] -= system[i, size] / (1 + longest if longest > SAFE_STEP else 1.0)
        # Held-out probabilities of noise are often slightly reversed; a model is flattened, never turned round.
        point[0] = 0.0 if point[0] < 0 else point[0]
        if longest < SETTLED or stopped():
            return


@subroutine
def _set_up(logs: Floats, y: Ints, weights: Floats, point: Floats, system: Floats) -> None:
    """The upper triangle of the penalised loss's Hessian, bordered by its gradient. The last row is spare room."""
    size, chances = len(point), system[len(point)]
    for i in few(size):
        for j in few(i, size):
            system[i, j] = 0.0
        system[i, i] = BIAS_PRIOR if i else TEMPERATURE_PRIOR
        system[i, size] = system[i, i] * (point[i] - (i == 0))
    for row in few(len(y)):
        odds = mean = 0.0
        for i in few(1, size):
            chances[i] = math.exp(point[0] * logs[row, i - 1] + point[i])  # the steps are too short to overflow it
            odds, mean = odds + chances[i], mean + chances[i] * logs[row, i - 1]
        for i in few(1, size):
            own, centred = weights[row] * chances[i] / odds, logs[row, i - 1] - mean / odds
            residual, share = own - weights[row] * (y[row] == i - 1), own / odds
            system[0, size] += residual * logs[row, i - 1]
            system[i, size] += residual
            system[0, 0] += own * centred * centred
            system[0, i] += own * centred
            system[i, i] += own
            for j in few(i, size):
                system[i, j] -= share * chances[j]


@subroutine
def _solve(system: Floats, size: int) -> float:
    """Gaussian elimination turns the border into the step. Returns its longest part."""
    for pivot in few(size):
        for i in few(pivot + 1, size):
            factor = system[pivot, i] / system[pivot, pivot]
            for j in few(i, size + 1):
                system[i, j] -= factor * system[pivot, j]
    longest = 0.0
    for back in few(size):
        i = size - 1 - back
        for j in few(i + 1, size):
            system[i, size] -= system[i, j] * system[j, size]
        system[i, size] /= system[i, i]
        longest = max(longest, abs(system[i, size]))
    return longest
