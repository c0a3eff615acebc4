"""An estimator's parameters as a family's settings: those that `params` fixes, and those that a search varies."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import JsonValue
from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

from leanfit.models.settings import Setting

WIDE = 50
"""A positive range whose ends differ by this factor is explored on a log scale."""


@dataclass(frozen=True)
class Among(Setting):
    """One of some JSON values, which `choices` holds as text. NaN leaves the parameter as the estimator has it."""

    def encode(self, value: JsonValue, key: str = "params") -> float:
        text = json.dumps(value, sort_keys=True)
        return float(self.choices.index(text)) if text in self.choices else math.nan

    def decode(self, value: float) -> JsonValue:
        decoded: JsonValue = None if math.isnan(value) else json.loads(self.choices[int(value)])
        return decoded


def among(name: str, values: list[Any]) -> Among:
    return Among(name, None, choices=tuple(json.dumps(value, sort_keys=True) for value in values))


def ranging(estimator: Any, name: str, ends: list[Any]) -> Setting:
    """Two words are a choice between them. Two whole numbers give whole numbers, unless the parameter is a real."""
    if any(isinstance(end, str) for end in ends):
        return among(name, ends)
    low, high = ends
    whole = isinstance(low, int) and isinstance(high, int) and not _is_real(estimator, name, low + 0.5)
    return Setting(name, None, (-math.inf, math.inf), log=0 < WIDE * low <= high, integer=whole)


def _is_real(estimator: Any, name: str, fraction: float) -> bool:
    path, _, own = name.rpartition("__")
    owner = estimator.get_params()[path] if path else estimator
    if own not in (constraints := getattr(owner, "_parameter_constraints", {})):
        return isinstance(owner.get_params(deep=False).get(own), float)
    try:
        validate_parameter_constraints(constraints, {own: fraction}, "")
    except InvalidParameterError:
        return False
    return True


def bounding_values(varied: Mapping[str, Any]) -> dict[str, list[Any]]:
    """By parameter, the values that bound what a search may give it."""
    names = dict.fromkeys(name for kind in varied.values() for name in kind)
    return {name: [value for kind in varied.values() for value in kind.get(name, ())] for name in names}
