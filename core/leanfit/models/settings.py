"""A family's settings. Inside a search each is a float, so that a population's settings are one array."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import JsonValue

from leanfit.arrays import Floats
from leanfit.errors import InputError, listing, unknown


@dataclass(frozen=True)
class Setting:
    """One key of `params`. A choice is held as its index, and None, "the family decides", as NaN."""

    name: str
    default: float | str | None
    limits: tuple[float, float] = (0.0, math.inf)
    """The values that a user may give, both ends included."""
    tuned: tuple[float, float] | None = None
    """The range that a tuning strategy explores (for a choice, of indexes); None if it leaves the setting alone."""
    log: bool = False
    """Whether that range is explored on a log scale."""
    grid: tuple[float, ...] = ()
    """The multiples of the default that a grid search tries. Of several settings, the first varies fastest."""
    integer: bool = False
    choices: tuple[str, ...] = ()

    def encode(self, value: JsonValue, key: str = "params") -> float:
        """`key` is where the spec holds the value, for an error to name."""
        field = f"{key}.{self.name}"
        if value is None:
            return math.nan if self.default is None else self.encode(self.default)
        if self.choices:
            if value not in self.choices:
                raise InputError(f'"{field}" cannot be {value!r}: choose from {listing(self.choices)}.', field)
            return float(self.choices.index(str(value)))
        low, high = self.limits
        if not isinstance(value, int | float) or not low <= value <= min(high, 1e300) or (self.integer and value % 1):
            kind = "a whole number" if self.integer else "a number"
            span = f"of {low:g} or more" if high == math.inf else f"from {low:g} to {high:g}"
            raise InputError(f'"{field}" cannot be {value!r:.60}: it should be {kind} {span}.', field)
        return float(value)

    def decode(self, value: float) -> JsonValue:
        if math.isnan(value):
            return None
        if self.choices:
            return self.choices[int(value)]
        return int(value) if self.integer else float(value)


def encode_settings(settings: Sequence[Setting], params: Mapping[str, JsonValue], key: str = "params") -> Floats:
    """(settings,): the given `params`, and the defaults of the others."""
    names = [setting.name for setting in settings]
    for name in params:
        if name not in names:
            raise unknown("model setting", name, names, f"{key}.{name}")
    return np.array([setting.encode(params.get(setting.name), key) for setting in settings], np.float64)


def decode_settings(settings: Sequence[Setting], values: Floats) -> dict[str, JsonValue]:
    return {setting.name: setting.decode(value) for setting, value in zip(settings, values, strict=True)}


@cache
def grid_factors(settings: tuple[Setting, ...], fixed: frozenset[str]) -> Floats:
    """(points, settings): the grid, as multiples of the defaults."""
    grids = [each.grid if each.grid and each.name not in fixed else (1.0,) for each in reversed(settings)]
    return np.array([point[::-1] for point in itertools.product(*grids)], np.float64)
