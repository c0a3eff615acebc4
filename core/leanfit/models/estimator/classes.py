"""From a dotted name to a class or a function, if it may be used. A package that is not listed is never imported."""

import importlib
import inspect
import sys
from typing import Any

import numpy as np
from sklearn import feature_selection

from leanfit.errors import InputError, listing, unknown
from leanfit.spec.packages import VARIABLE, listed_packages, package_of

_ARITHMETIC = ("log", "log1p", "log2", "log10", "exp", "expm1", "exp2", "sqrt", "square", "cbrt", "reciprocal", "abs")
_MORE = ("sin", "cos", "tanh", "sinh", "arcsinh", "mean", "median", "number", "float32", "float64", "int32", "int64")
_TESTS = ("f_regression", "r_regression", "f_classif", "chi2", "mutual_info_regression", "mutual_info_classif")
FUNCTIONS: dict[str, Any] = {
    **{f"numpy.{name}": getattr(np, name) for name in (*_ARITHMETIC, *_MORE)},
    **{f"sklearn.feature_selection.{name}": getattr(feature_selection, name) for name in _TESTS},
    **{kind.__name__: kind for kind in (bool, int, float, str, object)},
}
"""All that a parameter may call: arithmetic, tests of one column, and types of cells."""
PARTS = (
    "sklearn.gaussian_process.kernels.",
    "sklearn.model_selection._split.",
    "sklearn.compose._column_transformer.make_column_selector",
)
"""The classes that are not estimators, and that a parameter may still hold."""
_NEVER_IMPORTED = {"tests", "testing", "_testing", "conftest", "setup", "externals", "dask", "spark", "_build_utils"}
"""Modules that are scripts, copies of other packages, or clients of other clusters."""


def refusal(cause: str, key: str = "model") -> InputError:
    return InputError(cause, key)


def full_name(kind: Any) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def is_estimator(kind: Any) -> bool:
    return inspect.isclass(kind) and all(hasattr(kind, name) for name in ("fit", "get_params", "set_params"))


def is_part(kind: Any) -> bool:
    return inspect.isclass(kind) and full_name(kind).startswith(PARTS)


def listed_class(name: str, key: str = "model") -> Any:
    """A class that a listed package defines itself, and does not merely import."""
    module, _, attribute = name.rpartition(".")
    _check_module(module, name, key)
    try:
        found = vars(importlib.import_module(module))
    except Exception as error:  # a package may raise anything
        raise refusal(f'"{name:.100}" cannot be imported here: {type(error).__name__}: {error}', key) from error
    if attribute not in found:
        raise unknown("estimator", name, [f"{module}.{each}" for each in found if is_estimator(found[each])], key)
    if not inspect.isclass(kind := found[attribute]):
        raise refusal(f'"{name}" is not the class of an estimator.', key)
    _check_module(kind.__module__, name, key)
    return kind


def _check_module(module: str, name: str, key: str) -> None:
    if package_of(module) not in (listed := listed_packages()):
        allowed = f"Those of {listing(listed)} may be named" if listed else "None may be named here"
        raise refusal(f'"{name:.100}" is not an estimator of a package that {VARIABLE} lists. {allowed}.', key)
    if any(not part.isidentifier() or part.startswith("__") or part in _NEVER_IMPORTED for part in module.split(".")):
        raise refusal(f'"{name:.100}" is in a part of its package that may not be used.', key)


def public_name(kind: Any) -> str:
    """Its shortest name, which its package keeps from release to release."""
    parts, name = kind.__module__.split("."), kind.__name__
    for count in range(1, len(parts)):
        if vars(sys.modules[module := ".".join(parts[:count])]).get(name) is kind:
            return f"{module}.{name}"
    return full_name(kind)
