"""`optimize` and `suggest` from Python."""

import warnings
from collections.abc import Mapping
from typing import Any

import pandas as pd

from leanfit.decisions.advice import Advice
from leanfit.decisions.optimizing import optimize
from leanfit.decisions.question import verdicts_of
from leanfit.interface.keywords import plain
from leanfit.joint_result import AnyResult
from leanfit.prediction.joint import AnyPredictor
from leanfit.reading import read_table
from leanfit.spec.goals import OptimizeSpec, SuggestSpec
from leanfit.spec.validation import Keys, validated


class AdviceWarning(UserWarning):
    """The advice is less sure than its figures suggest, or is not all that was asked for."""


def suggest(data: Any, *, candidates: Any = None, **goals: Any) -> pd.DataFrame:
    """The trials to run next, best first, in the columns of `data`. `attrs["notes"]` says what was assumed.

    `data` and `candidates` are paths or DataFrames, and the result keeps the candidates' index. The keywords are
    maximize, minimize, aim, require, fix, range, step, mixture, count, seed, target, drop, keep and the reading keys.
    """
    from leanfit.decisions import suggesting  # `optimize` does without the Gaussian process

    spec = spec_of(SuggestSpec, goals)
    advice = suggesting.suggest(read_table(data, spec.reading), spec, candidates)
    index = candidates.index[advice.candidates or []] if isinstance(candidates, pd.DataFrame) else advice.candidates
    return as_frame(advice, index)


def best_settings(predictor: AnyPredictor, result: AnyResult, goals: Mapping[str, Any]) -> pd.DataFrame:
    """`LeanModel.optimize`."""
    return as_frame(optimize(predictor.targets, spec_of(OptimizeSpec, goals), verdicts_of(result)), depth=4)


def spec_of(model: type[Keys], keywords: Mapping[str, Any]) -> Keys:
    return validated(model, plain({key: value for key, value in keywords.items() if value is not None}))


def as_frame(advice: Advice, index: Any = None, depth: int = 3) -> pd.DataFrame:
    """A blank is NaN, so that the rows can be joined to a table without changing its columns' types."""
    for warning in advice.warnings:
        warnings.warn(warning, AdviceWarning, stacklevel=depth)
    rows = [{name: float("nan") if cell is None else cell for name, cell in row.items()} for row in advice.rows]
    frame = pd.DataFrame(rows, index=index)
    frame.attrs["notes"] = list(map(str, [*advice.warnings, *advice.notes]))
    return frame
