"""A model as nested conditions with linear leaves, in the coded inputs: what a formula is printed from."""

from dataclasses import dataclass

from leanfit.arrays import Floats

LEAST_SHARE = 1e-6
"""With a tree for each class, the outputs are clipped to between this and 1, and then divided by their sum."""


@dataclass(frozen=True, eq=False)
class Leaf:
    """Predicts `intercept + slopes @ inputs`."""

    intercept: float
    slopes: Floats


@dataclass(frozen=True, eq=False)
class Branch:
    """Takes `low` where input number `input` is at most `threshold`, and else `high`."""

    input: int
    threshold: float
    low: "Branch | Leaf"
    high: "Branch | Leaf"
