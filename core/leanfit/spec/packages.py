"""The packages whose estimators a spec or a model file may name. Nothing here imports one."""

import os
import re
from functools import cache
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec

VARIABLE = "LEANFIT_ESTIMATORS"
KNOWN = ("sklearn", "lightgbm", "xgboost", "catboost")
"""Those whose parameters and fitted objects leanfit checks one by one. They are listed by default."""


def is_dotted(model: str) -> bool:
    """Whether `model` names an estimator's class, and not a family."""
    return "." in model


def package_of(name: str) -> str:
    return name.partition(".")[0]


def listed_packages() -> tuple[str, ...]:
    given = os.environ.get(VARIABLE, "").replace("scikit-learn", "sklearn")
    return tuple(name for name in re.findall(r"[^\s,]+", given) or KNOWN if name != "none")


@cache
def with_version(package: str) -> str | None:
    """Such as "sklearn 1.7.2"; None if it is not installed."""
    if not package.isidentifier() or find_spec(package) is None:
        return None
    return " ".join([package, *map(version, sorted(set(_distributions().get(package, ()))))])


_distributions = cache(packages_distributions)
