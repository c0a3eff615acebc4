"""How a blend tests its members: on folds of its own training rows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from leanfit.arrays import Arrays, Floats, Ints
from leanfit.data.folds import Folds
from leanfit.models.family import Batch, CrossValidation, Family, Sample
from leanfit.stopping import check

TALL = 400
"""From this many rows, one or two folds tell enough."""
FOLDS = 5
"""The fewest. Fewer rows get more, until each row is left out alone."""
MOST_ROWS = 10_000
"""A member is tested by a fit to at most so many."""


@dataclass(frozen=True, eq=False)
class Holdout:
    sample: Sample
    seed: int
    units: Ints | None
    """(rows,): rows that share one are held out together. None if they are all independent."""

    @property
    def tall(self) -> bool:
        return len(self.sample.y) >= TALL

    @cached_property
    def ideal(self) -> Floats:
        """(rows, outputs): what a perfect model would predict."""
        y, classes = self.sample.y[:, None], self.sample.classes
        return np.asarray(y == np.arange(classes), np.float64) if classes else y

    @cached_property
    def folds(self) -> Folds:
        """Rows are dealt in the target's order, and units from the largest down, so that the folds are alike."""
        y = self.sample.y
        units = np.arange(len(y)) if self.units is None else np.unique(self.units, return_inverse=True)[1]
        key = y if self.units is None else -np.bincount(units)
        # One fold fewer than rows spares a tiny table the compiling of kernels for leave-one-out.
        blocks = max(min(max(FOLDS, TALL // len(y)), len(key), len(y) - 1), 1)
        block_of = (np.lexsort((np.random.default_rng(self.seed).random(len(key)), key)).argsort() % blocks)[units]
        order = block_of.argsort(kind="stable")
        return Folds(block_of[None], blocks, False, order, block_of[order].searchsorted(np.arange(blocks + 1)))

    def errors(self, held_out: Floats) -> Floats:
        """The mean squared error of each of some predictions (..., rows, outputs); infinite if one has failed."""
        errors: Floats = np.square(held_out - self.ideal).sum(axis=-1) @ self.sample.weights / len(self.ideal)
        return np.where(np.isnan(errors), np.inf, errors)

    def at_most(self, rows: int) -> "Holdout":
        if len(self.sample.y) <= rows:
            return self
        some = self._some(np.arange(len(self.sample.y)), rows)
        return Holdout(self._part(some), self.seed, None if self.units is None else self.units[some])

    def cross_predict(self, family: Family, grid: Floats) -> Floats:
        """(points, rows, outputs): from every fold, by the family's own kernel."""
        sample, folds, inputs = self.sample, self.folds, len(self.sample.x)
        batch = Batch(np.arange(len(grid) + 1) * inputs, np.tile(np.arange(inputs), len(grid)), grid)
        crossed = family.cross_predict(CrossValidation(sample, folds, self.seed, family.prepare(sample, folds)), batch)
        check()
        return crossed.predictions.take(folds.test_rows.argsort(), axis=1)

    def refit(self, family: Family, fit: Callable[[Sample], Arrays]) -> Floats:
        """(rows, outputs): by fitting again without each fold. NaN for the rows that are not `tested`."""
        held_out = np.full(self.ideal.shape, np.nan)
        for fold in range(self._tested_folds):
            arrays, test = fit(self._part(self._some(self.folds.train(fold), MOST_ROWS))), self.folds.test(fold)
            held_out[test] = family.predict(arrays, self.sample.x.take(test, axis=1))
        return held_out

    @cached_property
    def tested(self) -> Ints:
        """The rows on which members are compared."""
        return self.folds.test_rows[: self.folds.test_starts[self._tested_folds]]

    @property
    def _tested_folds(self) -> int:
        return min(1 + int(self.folds.test_starts[1] < TALL / 2), self.folds.blocks) if self.tall else self.folds.blocks

    def _some(self, rows: Ints, most: int) -> Ints:
        """Evenly along the target's order, so that each class keeps its share."""
        if len(rows) <= most:
            return rows
        return rows[self.sample.y[rows].argsort(kind="stable")[(2 * np.arange(most) + 1) * len(rows) // (2 * most)]]

    def _part(self, rows: Ints) -> Sample:
        x, y, weights, classes = self.sample
        return Sample(x.take(rows, axis=1), y[rows], weights[rows], classes)
