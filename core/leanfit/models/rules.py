"""A model as nested conditions with polynomial leaves, in the coded inputs: what a formula is printed from."""

from dataclasses import dataclass

from leanfit.arrays import Floats

LEAST_SHARE = 1e-6
"""With a tree for each class, the outputs are clipped to between this and 1, and then divided by their sum."""


@dataclass(frozen=True, eq=False)
class Leaf:
    """Predicts `intercept + slopes @ inputs`, plus each of the `products`: two inputs, and their weight."""

    intercept: float
    slopes: Floats
    products: tuple[tuple[int, int, float], ...] = ()

    def restored(self, scale: float, shift: float) -> "Leaf":
        """The one that predicts `scale` times as much, plus `shift`."""
        products = tuple((one, other, weight * scale) for one, other, weight in self.products)
        return Leaf(self.intercept * scale + shift, self.slopes * scale, products)


@dataclass(frozen=True, eq=False)
class Branch:
    """Takes `low` where input number `input` is at most `threshold`, and else `high`."""

    input: int
    threshold: float
    low: "Branch | Leaf"
    high: "Branch | Leaf"
