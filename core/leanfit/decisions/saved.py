"""A saved model as a decision sees it: its settings, its forecasts, and where the trials support it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.data.factors import Factor, resolution_of
from leanfit.decisions.axes import axis_of
from leanfit.decisions.forecasts import Bell, Forecast, Lifetime, OddsLuck, Shares
from leanfit.decisions.scales import Logarithm, OutcomeScale
from leanfit.prediction.metadata import NeededColumn
from leanfit.prediction.novelty import known_range
from leanfit.prediction.predictor import Predictor
from leanfit.result import Label, Verdict
from leanfit.student import t_quantile
from leanfit.tasks.distribution import LEVEL

LUCK = 0.5
"""The best of many predictions is taken to flatter by so many deviations of the model's own error."""
ODDS_LUCK = 0.8
SLOPE_LUCK = 1.5
"""Over the root of the rows: by how much the slope of log odds along a standardised setting is taken to flatter."""
USUAL_ROWS = 50
"""Taken for a model that does not remember how many it had."""

Settings = Mapping[str, Floats]
"""(rows,) by column."""


class Exposure(NamedTuple):
    """How far some settings rely on the model's errors being in their favour."""

    sides: tuple[bool, bool] = (False, False)
    """Whether the outcome would disappoint by being lower than predicted, and by being higher."""
    distance: Floats | float = 0.0
    """(rows,): from the typical trial, in deviations, summed over the numbers that are searched."""


NO_EXPOSURE = Exposure()


@dataclass(frozen=True, eq=False)
class SavedOutcome:
    predictor: Predictor
    verdict: Verdict | None

    @property
    def needs(self) -> list[str]:
        return [column.name for column in self.predictor.metadata.columns]

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.predictor.metadata.classes

    @property
    def factors(self) -> list[Factor]:
        """Those that it needs, within what it learnt. A model of leanfit 0.2 or earlier knows only their ranges."""
        metadata, coding = self.predictor.metadata, self.predictor.model.coding
        described = {factor.name: factor for factor in metadata.trials.factors} if metadata.trials else {}
        factors = []
        for place, column in enumerate(metadata.columns):
            factor = described.get(column.name) or self._guessed(column, place)
            if column.levels:
                factor = factor.model_copy(update={"tried": tuple(coding.known[1, coding.known[0] == place].tolist())})
            factors.append(factor)
        return factors

    def _guessed(self, column: NeededColumn, place: int) -> Factor:
        if column.levels:
            return Factor(
                name=column.name, kind="category", low=0, high=0, typical=0, resolution=1, levels=column.levels
            )
        coding = self.predictor.model.coding
        low, high = known_range(column, coding, place)
        step, own = min(resolution_of(np.array([low, high]), high - low), 1), np.searchsorted(coding.source, place)
        # Only a column that is always at one end or the other can vary as much as this.
        two_valued = coding.scale[own] ** 2 >= 0.99 * (coding.mean[own] - low) * (high - coding.mean[own])
        step = step if high - low > 1.5 * step or two_valued else step / 100
        return Factor(name=column.name, kind=column.kind, low=low, high=high, typical=(low + high) / 2, resolution=step)

    @cached_property
    def has_signal(self) -> bool:
        """Without a verdict, all that can be asked is that its predictions differ."""
        if self.verdict or not self.needs:
            return bool(self.needs) and self.verdict != "no-signal"
        random = np.random.default_rng(0)
        axes = [axis_of(factor, ()) for factor in self.factors]
        x = np.array([axis.snap(axis.draw(random, 256)) for axis in axes])
        return bool(np.ptp(self.predictor.model.predict(x).outputs, axis=0).any())

    def cells(self, settings: Settings) -> Floats:
        return np.array([settings[name] for name in self.needs])

    def forecast(self, settings: Settings, exposure: Exposure = NO_EXPOSURE) -> Forecast:
        return FORECASTS[self.predictor.model.task.view](self.predictor, self.cells(settings), exposure)

    def supported(self, settings: Settings) -> Bools:
        return self.predictor.supported(self.cells(settings))


def _quantity(predictor: Predictor, x: Floats, exposure: Exposure) -> Forecast:
    if (known := predictor.distribution(x)) is None:
        return Bell(predictor.model.predict(x).outputs[:, 0], np.zeros(x.shape[1]), 1, OutcomeScale())
    scale = (Logarithm if known.log else OutcomeScale)(known.least)
    spread = known.half_widths / t_quantile(known.freedom, (1 + LEVEL) / 2)
    below, above = (LUCK * known.deviation * np.sqrt(known.own_share) * side for side in exposure.sides)
    return Bell(scale.forth(known.centre), spread, known.freedom, scale, below, above)


def _probabilities(predictor: Predictor, x: Floats, exposure: Exposure) -> Forecast:
    """Classes say little of each slope, and a search moves every setting the way that its slope errs.

    A setting that only another outcome's model uses counts too: that its slope is 0 here is no better known.
    """
    prediction, labels = predictor.model.predict(x), predictor.metadata.classes
    point = predictor.model.task.spelt(prediction.point, labels)
    luck = OddsLuck(_odds_error(predictor), SLOPE_LUCK * exposure.distance / math.sqrt(_rows(predictor)))
    return Shares(prediction.probabilities, {"prediction": point, **prediction.columns(labels)}, luck)


def _risk(predictor: Predictor, x: Floats, exposure: Exposure) -> Forecast:
    metadata = predictor.metadata
    assert metadata.timing
    return Lifetime(predictor.model.predict(x), metadata.timing, metadata.target, OddsLuck(_odds_error(predictor)))


def _odds_error(predictor: Predictor) -> float:
    """A model of chances has no interval. Its relative error is about the root of its unknowns over its rows."""
    unknowns = len(predictor.metadata.columns) + 1
    return ODDS_LUCK * math.sqrt(unknowns / (unknowns + _rows(predictor)))


def _rows(predictor: Predictor) -> int:
    return predictor.metadata.units or USUAL_ROWS


FORECASTS: dict[str, Callable[[Predictor, Floats, Exposure], Forecast]] = {
    "quantity": _quantity,
    "probabilities": _probabilities,
    "risk": _risk,
}
"""By the task's `view`."""
