"""Synthetic experiments with a known truth: factorials, response-surface designs and smooth functions.

Each split draws its own coefficients, settings and noise. The test rows are spread over the whole factor box.
"""

import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import RandomState
from numpy.typing import NDArray

from benchmarks.yardstick.splits import BLOCKS, Split
from benchmarks.yardstick.tables import Table

Array = NDArray[np.float64]
TEST_ROWS = 1000
NOISE = 0.15
"""The noise's standard deviation, as a share of the truth's over the box."""


def factorial(factors: int, generators: tuple[str, ...] = (), centres: int = 0) -> Array:
    """Two levels. Each generator, such as "012", adds a factor that is the product of those."""
    corners = np.array(list(itertools.product((-1.0, 1.0), repeat=factors)))
    added = [corners[:, [int(at) for at in generator]].prod(axis=1) for generator in generators]
    runs = np.column_stack([corners, *added])
    return np.vstack([runs, np.zeros((centres, runs.shape[1]))])


def central_composite(cube: Array, axial: float, centres: int) -> Array:
    factors = cube.shape[1]
    return np.vstack([cube, axial * np.eye(factors), -axial * np.eye(factors), np.zeros((centres, factors))])


def box_behnken(factors: int, centres: int) -> Array:
    pairs = itertools.combinations(np.eye(factors), 2)
    return np.vstack([*(factorial(2) @ np.array(pair) for pair in pairs), np.zeros((centres, factors))])


def latin_hypercube(rows: int, factors: int, random: RandomState) -> Array:
    strata = np.array([random.permutation(rows) for _ in range(factors)]).T
    return 2 * (strata + random.uniform(size=strata.shape)) / rows - 1


def polynomial(x: Array, random: RandomState, squares: bool) -> Array:
    """Every main effect, and each second-order term with a chance of a half."""
    terms = itertools.combinations_with_replacement if squares else itertools.combinations
    products = np.array([a * b for a, b in terms(x, 2)])
    sizes = [random.uniform(0.5, 1.5, count) * random.choice((-1, 1), count) for count in (len(x), len(products))]
    return sizes[0] @ x + (sizes[1] * (random.uniform(size=len(products)) < 0.5)) @ products


def kinetics(x: Array, _: RandomState) -> Array:
    """The intermediate of two first-order reactions, by temperature and time."""
    first, second, time = np.exp(0.9 * x[0]), 0.2 * np.exp(1.4 * x[0]), 2.2 + 2 * x[1]
    return first / (second - first) * (np.exp(-first * time) - np.exp(-second * time))


def saturation(x: Array, _: RandomState) -> Array:
    """An enzyme's rate, by substrate, inhibitor and pH."""
    return (1.1 + x[0]) / (1.1 + x[0] + 0.4 * (2 + x[1])) * np.exp(-1.2 * (x[2] - 0.2) ** 2)


def peak(x: Array, random: RandomState) -> Array:
    return np.exp(-(((x - random.uniform(-0.4, 0.4, (len(x), 1))) ** 2).sum(axis=0)))


def power_law(x: Array, random: RandomState) -> Array:
    return np.exp(random.uniform(0.5, 1.5, len(x)) * random.choice((-1, 1), len(x)) @ np.log(3 + x))


def friedman(x: Array, _: RandomState) -> Array:
    """Friedman (1991), the first function."""
    u = (x + 1) / 2
    return 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]


def ridge(x: Array, random: RandomState) -> Array:
    return np.tanh(random.uniform(0.6, 1.4, len(x)) @ x)


@dataclass(frozen=True, kw_only=True)
class Design(Table):
    """`runs` gives the coded settings (rows, factors). `truth` takes the `active` ones, as (factors, rows)."""

    runs: Callable[[RandomState], Array]
    truth: Callable[[Array, RandomState], Array]
    active: int

    def split(self, name: str) -> Split:
        random = RandomState(zlib.crc32(f"{self.name}/{name}".encode()))
        runs = random.permutation(self.runs(random))
        x = np.vstack([runs, random.uniform(-1, 1, (TEST_ROWS, self.width))])
        active = np.sort(random.permutation(self.width)[: self.active])
        truth = self.truth(x.T[active], random)
        y = (truth - truth[len(runs) :].mean()) / truth[len(runs) :].std() + NOISE * random.normal(size=len(x))
        units = random.uniform(20, 200, self.width).round()
        frame = pd.DataFrame((units * (1 + x / 4)).round(3), columns=list("ABCDEFGHJKLM"[: self.width]))
        frame[self.target] = (60 + 8 * y).round(3)
        train, test = frame[: len(runs)], frame[len(runs) :]
        return Split(self, name, train, test, np.arange(TEST_ROWS) % BLOCKS, tuple(frame.columns[active]))


def _planned(name: str, runs: Array, truth: Callable[[Array, RandomState], Array], active: int) -> Design:
    return Design(
        f"{name}{len(runs)}", "y", "regression", runs.shape[1], runs=lambda _: runs, truth=truth, active=active
    )


def _smooth(truth: Callable[[Array, RandomState], Array], rows: int, active: int, factors: int) -> Design:
    runs = partial(latin_hypercube, rows, factors)
    return Design(f"{truth.__name__}{rows}", "y", "regression", factors, runs=runs, truth=truth, active=active)


_TWISTED, _CURVED = partial(polynomial, squares=False), partial(polynomial, squares=True)
DESIGNS = (
    _planned("factorial", factorial(4), _TWISTED, 3),
    _planned("factorial", factorial(4, centres=4), _TWISTED, 4),
    _planned("factorial", factorial(5), _TWISTED, 3),
    _planned("fraction", factorial(4, ("0123",)), _TWISTED, 3),
    _planned("fraction", factorial(5, ("01234",)), _TWISTED, 4),
    _planned("fraction", factorial(6, ("0123", "0145")), _TWISTED, 4),
    _planned("composite", central_composite(factorial(3), 1.0, 3), _CURVED, 3),
    _planned("composite", central_composite(factorial(3), 1.682, 6), _CURVED, 2),
    _planned("composite", central_composite(factorial(4), 2.0, 6), _CURVED, 3),
    _planned("composite", central_composite(factorial(4, ("0123",)), 2.0, 6), _CURVED, 4),
    _planned("behnken", box_behnken(3, 3), _CURVED, 3),
    _planned("behnken", box_behnken(4, 3), _CURVED, 3),
    _planned("behnken", box_behnken(4, 5), saturation, 3),
    _planned("behnken", box_behnken(5, 6), _CURVED, 4),
    _smooth(kinetics, 15, 2, 3),
    _smooth(kinetics, 40, 2, 8),
    _smooth(saturation, 30, 3, 5),
    _smooth(saturation, 60, 3, 10),
    _smooth(peak, 25, 2, 4),
    _smooth(peak, 50, 3, 7),
    _smooth(power_law, 20, 3, 4),
    _smooth(power_law, 40, 4, 9),
    _smooth(friedman, 60, 5, 6),
    _smooth(friedman, 80, 5, 10),
    _smooth(ridge, 30, 3, 6),
    _smooth(ridge, 70, 4, 12),
)
