"""Gradient boosting (Friedman 2001) with Newton steps, on histograms of the inputs."""

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.models.constant import FAMILY as CONSTANT
from leanfit.models.family import Family, Sample
from leanfit.models.settings import Setting
from leanfit.models.trees.boosting_solver import Boost, boost
from leanfit.models.trees.nodes import sum_of_trees, well_formed
from leanfit.tasks.softmax import softmax

TALL = 10_000
"""Above this many rows, a tenth is held back to say when to stop."""


class Boosting(Family):
    """`start` is the first guess: the target's mean, or a logit for each class. With two, trees move the second."""

    name = "boosting"
    settings = (
        Setting("trees", 150, (1, 10_000), integer=True),
        Setting("rate", 0.08, (1e-4, 1.0), tuned=(0.02, 0.3), log=True),
        Setting("leaves", 31, (2, 256), tuned=(4, 64), log=True, integer=True),
        Setting("min_leaf", 10, (1, 1e9), tuned=(2, 50), log=True, integer=True),
        Setting("max_features", 0.5, (0.0, 1.0)),
    )
    ranks_inputs = True

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        rounds, rate, leaves, min_leaf, share = settings
        guess = CONSTANT.fit(sample, settings, seed)["value"]
        start = np.log(guess + 1e-9) if sample.classes else guess
        plan = Boost(int(rounds), float(rate), int(leaves), int(min_leaf), float(share), seed % 2**32)
        return boost(sample, _held_back(sample, seed), start, plan) | {"start": start}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        outputs = len(arrays["start"])
        totals: Floats = np.tile(arrays["start"], (x.shape[1], 1))
        fixed = int(outputs == 2)
        totals[:, fixed:] += sum_of_trees(arrays, x, outputs - fixed)
        return softmax(totals)

    def complexity(self, arrays: Arrays) -> float:
        """Leaves in all."""
        return len(arrays["values"])

    def importance(self, arrays: Arrays) -> Floats:
        """Each input's share of the fall in loss."""
        return arrays["importance"]

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        start = arrays.get("start", np.empty(0))
        guesses = start.shape == (outputs,) and start.dtype == np.float64
        return guesses and well_formed(arrays, inputs) and arrays["values"].shape[1] == 1


def _held_back(sample: Sample, seed: int) -> Ints:
    """Every tenth row, in a random order within each class."""
    if len(sample.y) <= TALL:
        return np.empty(0, np.int64)
    order = np.random.default_rng(seed).permutation(len(sample.y))
    if sample.classes:
        order = order[np.argsort(sample.y[order], kind="stable")]
    return np.sort(order[9::10])


FAMILY = Boosting()
