"""Forests: the mean of many trees."""

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.models.family import Family, Sample
from leanfit.models.settings import Setting
from leanfit.models.trees.grower import grow
from leanfit.models.trees.nodes import sum_of_trees, well_formed
from leanfit.models.trees.splits import Growth

NODE_BYTES = 16
IN_BOOTSTRAP = 0.632
"""The share of the rows that a bootstrap sample holds."""
ROWS_OF_A_CLASS_LEAF = 3
"""Roughly, as a node of one class is split no further."""


class Forest(Family):
    """The random forest (Breiman 2001): each tree sees a bootstrap sample and takes the best cuts."""

    name = "forest"
    settings = (
        Setting("trees", 100, (1, 10_000), integer=True),
        Setting("max_features", None, (0.0, 1.0), tuned=(0.1, 1.0)),
        Setting("min_leaf", 1, (1, 1e9), tuned=(1, 20), log=True, integer=True),
    )
    ranks_inputs = True
    random_cuts = False

    def model_bytes(self, settings: Floats, rows: int, outputs: int) -> int:
        trees, _, min_leaf = settings
        distinct = rows * (1.0 if self.random_cuts else IN_BOOTSTRAP)
        leaves = distinct / max(min_leaf, ROWS_OF_A_CLASS_LEAF if outputs > 1 else 1)
        return int(trees * leaves * (2 * NODE_BYTES + 8 * outputs))

    def resolve(self, settings: Floats, sizes: Ints, classes: int) -> Floats:
        """A node tries the square root of the number of inputs for classes, and all of them for regression."""
        return np.where(np.isnan(settings), 1 / np.sqrt(np.maximum(sizes, 1))[:, None] if classes else 1.0, settings)

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        trees, share, min_leaf = settings
        tried = max(int(share * len(sample.x) + 1e-9), 1)
        return grow(sample, Growth(int(trees), tried, int(min_leaf), self.random_cuts, not self.random_cuts), seed)

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        return sum_of_trees(arrays, x, arrays["values"].shape[1]) / len(arrays["roots"])

    def complexity(self, arrays: Arrays) -> float:
        """Leaves a tree."""
        return len(arrays["values"]) / len(arrays["roots"])

    def importance(self, arrays: Arrays) -> Floats:
        """Each input's share of the fall in impurity."""
        return arrays["importance"]

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        return well_formed(arrays, inputs) and arrays["values"].shape[1] == outputs


class ExtraTrees(Forest):
    """Extremely randomised trees (Geurts et al. 2006): each sees every row and cuts at random places."""

    name = "extra-trees"
    random_cuts = True


FOREST, EXTRA_TREES = Forest(), ExtraTrees()
