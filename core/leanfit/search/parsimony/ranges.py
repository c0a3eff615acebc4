"""The ranges in which a search tunes a family's settings."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Floats
from leanfit.errors import InputError, unknown
from leanfit.models.family import Family
from leanfit.models.settings import Setting, encode_settings


@dataclass(frozen=True)
class Range:
    index: int
    """Of the setting, among its family's."""
    low: float
    high: float
    log: bool
    whole: bool

    def values(self, places: Floats) -> Floats:
        """The values at `places` from 0 to 1. A whole number owns the stretch up to the next."""
        top = self.high + self.whole
        values = self.low * (top / self.low) ** places if self.log else self.low + (top - self.low) * places
        return np.minimum(np.floor(values) if self.whole else values, self.high)


@dataclass(frozen=True, eq=False)
class Ranges:
    fixed: Floats
    """(settings,): the job's `params`, and the defaults."""
    tuned: tuple[Range, ...]

    def settings(self, places: Floats) -> Floats:
        """(candidates, tuned settings) -> (candidates, settings)."""
        settings = self.fixed[None].repeat(len(places), axis=0)
        for span, own in zip(self.tuned, places.T, strict=True):
            settings[:, span.index] = span.values(own)
        return settings


def ranges_of(
    family: Family, params: Mapping[str, JsonValue], given: Mapping[str, tuple[float | str, float | str]]
) -> Ranges:
    """The `given` ranges, and the family's own for each other setting that `params` does not fix."""
    names = [setting.name for setting in family.settings]
    for name in given:
        field = f"search.ranges.{name}"
        if name not in names:
            raise unknown("model setting", name, names, field)
        if name in params:
            raise InputError(f'"{name}" has both a range and a value in "params". Give one of them.', field)
    tuned = []
    for index, setting in enumerate(family.settings):
        ends = _encoded(setting, given[setting.name]) if setting.name in given else setting.tuned
        if ends and setting.name not in params:
            tuned.append(Range(index, *ends, setting.log and ends[0] > 0, setting.integer or bool(setting.choices)))
    return Ranges(encode_settings(family.settings, params), tuple(tuned))


def _encoded(setting: Setting, ends: tuple[float | str, float | str]) -> tuple[float, float]:
    field = f"search.ranges.{setting.name}"
    low, high = (setting.encode(end, "search.ranges") for end in ends)
    if low > high:
        raise InputError(f'"{field}" runs from {ends[0]!r} down to {ends[1]!r}. Swap the two ends.', field)
    return low, high
