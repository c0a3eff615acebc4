"""Find the few columns that predict a target, fit the model, and say honestly how well it will do on new data.

Each name is imported when it is first used, so that `import leanfit` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

from leanfit.release import VERSION

if TYPE_CHECKING:
    from leanfit.comparison.result import Comparison as Comparison
    from leanfit.comparison.running import compare as compare
    from leanfit.errors import InputError as InputError
    from leanfit.errors import JobError as JobError
    from leanfit.errors import LeanfitError as LeanfitError
    from leanfit.errors import LimitError as LimitError
    from leanfit.estimators import LeanClassifier as LeanClassifier
    from leanfit.estimators import LeanRegressor as LeanRegressor
    from leanfit.interface.deciding import AdviceWarning as AdviceWarning
    from leanfit.interface.deciding import suggest as suggest
    from leanfit.interface.remote import Client as Client
    from leanfit.interface.running import LeanModel as LeanModel
    from leanfit.interface.running import PredictionWarning as PredictionWarning
    from leanfit.interface.running import load as load
    from leanfit.interface.running import run as run
    from leanfit.result import Result as Result
    from leanfit.spec.job import JobSpec as JobSpec

_HOMES = {
    "AdviceWarning": "interface.deciding",
    "Client": "interface.remote",
    "Comparison": "comparison.result",
    "InputError": "errors",
    "JobError": "errors",
    "JobSpec": "spec.job",
    "LeanClassifier": "estimators",
    "LeanModel": "interface.running",
    "LeanRegressor": "estimators",
    "LeanfitError": "errors",
    "LimitError": "errors",
    "PredictionWarning": "interface.running",
    "Result": "result",
    "compare": "comparison.running",
    "load": "interface.running",
    "run": "interface.running",
    "suggest": "interface.deciding",
}

__version__ = VERSION
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'leanfit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"leanfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
