"""From held-out predictions to a value with an interval. docs/estimate.md gives the reasoning."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.stats.metrics import Metric
from leanfit.student import t_quantile
from leanfit.tasks.held_out import HeldOutTargets

RESAMPLES = 500
MOST_BLOCKS = 400
WIDENING = 1.25
"""Resampling held-out rows misses the variation of the training set. benchmarks/coverage.py measures the gap."""
SIGNIFICANCE = 0.05
CONFIDENT = 0.99
"""The probability that an imagined right or wrong prediction gives to its class."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """The independent pieces of some held-out rows: their units or, where those are many, bundles of units."""

    truth: HeldOutTargets
    of_slot: Ints
    seed: int
    widening: float = WIDENING

    @classmethod
    def of(cls, truth: HeldOutTargets, units: Ints, times: Ints | None, seed: int) -> "Blocks":
        """`units` and `times` are by slot. Neighbours in time are not independent, so they are bundled in runs."""
        codes = np.unique(units, return_inverse=True)[1]
        count = int(codes.max()) + 1
        if times is None:
            return cls(truth, np.random.default_rng(seed).permutation(count)[codes] % MOST_BLOCKS, seed)
        start = np.full(count, times.max())
        np.minimum.at(start, codes, times)
        runs = min(count, MOST_BLOCKS, int(3 * np.sqrt(count)))
        return cls(truth, (np.argsort(np.argsort(start, kind="stable")) * runs // count)[codes], seed)

    @cached_property
    def count(self) -> int:
        return int(self.of_slot.max()) + 1

    @cached_property
    def draws(self) -> Floats:
        """(resamples, blocks): how often each block is drawn."""
        drawn = np.random.default_rng(self.seed + 1).integers(self.count, size=(RESAMPLES, self.count))
        flat = (drawn + self.count * np.arange(RESAMPLES)[:, None]).ravel()
        return np.bincount(flat, minlength=drawn.size).reshape(drawn.shape).astype(np.float64)

    @property
    def whole_and_draws(self) -> Floats:
        """`draws`, after a row that takes each block once."""
        return np.vstack([np.ones(self.count), self.draws])

    @cached_property
    def deviations(self) -> float:
        """Half of a 95% interval, in the bootstrap's standard deviations."""
        return self.widening * self.quantile(0.975)

    def totals(self, terms: Floats) -> Floats:
        """(..., slots) -> (..., repetitions, blocks)."""
        cells, size = self.truth.repetition * self.count + self.of_slot, self.truth.repetitions * self.count
        totals = np.array([np.bincount(cells, row, size) for row in terms.reshape(-1, len(cells))], np.float64)
        return totals.reshape(*terms.shape[:-1], self.truth.repetitions, self.count)

    def quantile(self, probability: float) -> float:
        """Student's, for a mean over the blocks whose deviation comes from the bootstrap."""
        freedom = max(self.count - 1, 1)
        return float(t_quantile(freedom, probability) * np.sqrt(self.count / freedom))


def corrected_estimate(
    metric: Metric, blocks: Blocks, predictions: Floats, uncorrected: Floats | None
) -> tuple[float, float, float]:
    """As `estimate`, with an interval whose good end allows that the chosen procedure won by merit and not by luck.

    Corrected `predictions` are of the choices that other rows would make, and often worse than the one that was made.
    """
    value, low, high = estimate(metric, blocks, predictions)
    if uncorrected is None:
        return value, low, high
    _, own_low, own_high = estimate(metric, blocks, uncorrected)
    return (value, low, max(high, own_high)) if metric.higher_is_better else (value, min(low, own_low), high)


def estimate(metric: Metric, blocks: Blocks, predictions: Floats) -> tuple[float, float, float]:
    """The metric of `predictions` (slots, outputs), and the low and high ends of its 95% interval."""
    truth = blocks.truth
    if (drawn := metric.on_draws(truth, predictions, blocks.of_slot, blocks.whole_and_draws)) is not None:
        reach = blocks.deviations * float(np.nanstd(drawn))
        return float(drawn[0]), float(drawn[0]) - reach, float(drawn[0]) + reach
    totals = blocks.totals(metric.terms(truth, predictions[None])[:, 0])
    value = float(metric.combine(truth, totals.sum(axis=2)).mean())
    ends = ENDS[truth.task.bootstrap](metric, blocks, totals @ blocks.draws.T, value)
    low, high = np.clip([min(*ends, value), max(*ends, value)], *metric.bounds)
    return value, float(low), float(high)


def _logarithmic_ends(metric: Metric, blocks: Blocks, resampled: Floats, value: float) -> Floats:
    """Errors are skewed, so the interval is symmetric in the logarithm of the distance from a perfect score."""
    perfect = metric.bounds[metric.higher_is_better]
    distances = np.abs(metric.combine(blocks.truth, resampled).mean(axis=0) - perfect) + 1e-3 * abs(value - perfect)
    spread = np.log(distances).std() if value != perfect else 0.0
    return np.asarray(perfect + (value - perfect) * np.exp(np.array([-1, 1]) * min(blocks.deviations * spread, 20.0)))


def _percentile_ends(metric: Metric, blocks: Blocks, resampled: Floats, value: float) -> Floats:
    """Percentiles, with one imagined wrong row for the bad end and one right row for the good.

    That is how Clopper and Pearson's interval arises, and it keeps a run of no mistakes from looking certain.
    """
    # Without class weights, the imagined rows are called as they are meant.
    truth = replace(blocks.truth, fold_class_weights=None, model_class_weights=None)
    classes = len(truth.actual)
    balanced = (truth.actual / np.maximum(truth.actual @ truth.weights, 1e-300)[:, None]).sum(axis=0) / classes
    weights = np.random.default_rng(blocks.seed + 2).exponential(size=RESAMPLES)
    ends = []
    for called, level in ((np.roll(truth.actual, 1, axis=0), 0.975), (truth.actual, 0.025)):
        imagined = np.where(called.T, CONFIDENT, (1 - CONFIDENT) / (classes - 1))
        row = metric.terms(truth, imagined[None])[:, 0] @ balanced
        losses = metric.sign * metric.combine(truth, resampled + row[:, None, None] * weights).mean(axis=0)
        ends.append(value + (metric.sign * np.quantile(losses, level) - value) * blocks.deviations / 1.96)
    return np.array(ends)


ENDS = {"logarithmic": _logarithmic_ends, "percentile": _percentile_ends}
