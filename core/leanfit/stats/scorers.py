"""A scikit-learn scorer as a metric, under the name `scorer:NAME`. As in scikit-learn, higher is always better.

One of scikit-learn's own is found by its name anywhere. Any other lives in the process that was given it, and its name
ends in a token, so that a saved model is never scored by a namesake.
"""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from leanfit.arrays import Floats, Ints
from leanfit.errors import InputError, unknown
from leanfit.spec.job import OWN_MARK, SCORER
from leanfit.stats.metrics import Metric, mean
from leanfit.tasks.held_out import HeldOutTargets
from leanfit.tasks.prediction import decide

MOST_RESAMPLES = 200
_OWN: dict[str, "Scorer"] = {}


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Stands for a fitted model. A row of its `x` is that row's prediction."""

    def predict(self, x: Floats) -> Floats:
        return x[:, 0]


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A row of its `x` is the probabilities, and then the place of the class that was decided on."""

    classes_: Any

    def predict(self, x: Floats) -> Any:
        return self.classes_[x[:, -1].astype(np.int64)]

    def predict_proba(self, x: Floats) -> Floats:
        return x[:, :-1]


@dataclass(frozen=True)
class Scorer(Metric):
    """It has no terms that add over rows, so it is called afresh for each fold and each resample."""

    function: Any = None
    labels: tuple[Any, ...] = ()
    """Of each class code. Without them the classes are numbered, with 1 for the positive one of two."""

    def on_rows(self, truth: HeldOutTargets, predictions: Floats) -> Callable[[Ints], float]:
        """What scores any slots of these predictions (slots, outputs). NaN where it fails, as on one class."""
        call = self._caller(truth, predictions)

        def score(slots: Ints) -> float:
            try:
                return call(slots)
            except Exception:  # a scorer may raise anything
                return np.nan

        return score

    def _caller(self, truth: HeldOutTargets, predictions: Floats) -> Callable[[Ints], float]:
        model, x, y = _Regressor(), predictions, truth.y
        if predictions.shape[1] > 1:  # probabilities
            codes = np.arange(truth.task.outputs)
            labels = np.array(self.labels or ((codes == truth.task.positive) * 1 if len(codes) == 2 else codes))
            model, order = _Classifier(), np.argsort(labels)
            model.classes_, y = labels[order], labels[y.astype(np.int64)]
            x = np.column_stack([predictions[:, order], np.argsort(order)[decide(predictions, truth.class_weights)]])
        weighted = np.ptp(truth.weights) > 0

        def call(slots: Ints) -> float:
            weights = {"sample_weight": truth.weights[slots]} if weighted else {}
            return float(self.function(model, x[slots], y[slots], **weights))

        return call

    def try_on(self, truth: HeldOutTargets, predictions: Floats) -> None:
        try:
            self._caller(truth, predictions)(np.arange(len(truth.y)))
        except Exception as error:  # a scorer may raise anything
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"The scorer {self.label} cannot score this job: {cause}", "metric") from error

    def evaluate(self, truth: HeldOutTargets, predictions: Floats) -> tuple[Floats, Floats]:
        folds, repetitions = np.split(np.arange(len(truth.y)), truth.starts[1:-1]), _repetitions(truth)
        scores = [self.on_rows(truth, each) for each in predictions]
        pooled = np.array([np.mean(list(map(score, repetitions))) for score in scores])
        by_fold = np.array([[score(slots) if len(slots) > 1 else np.nan for slots in folds] for score in scores])
        return pooled, np.where(np.isnan(by_fold), pooled[:, None], by_fold)

    def pseudo_values(self, truth: HeldOutTargets, predictions: Floats) -> Floats:
        return self.evaluate(truth, predictions)[1]

    def on_draws(self, truth: HeldOutTargets, predictions: Floats, of_slot: Ints, draws: Floats) -> Floats:
        score, repetitions = self.on_rows(truth, predictions), _repetitions(truth)
        counts = draws[:MOST_RESAMPLES].astype(np.int64)
        return np.array([np.mean([score(at.repeat(drawn[of_slot[at]])) for at in repetitions]) for drawn in counts])


def _repetitions(truth: HeldOutTargets) -> list[Ints]:
    return [np.flatnonzero(truth.repetition == each) for each in range(truth.repetitions)]


def _no_terms(truth: HeldOutTargets, predictions: Floats) -> Floats:
    raise NotImplementedError


def _metric(name: str, function: Any) -> Scorer:
    """Without its function it can still be named in a report, but serves no task."""
    label = name.removeprefix(SCORER).partition(OWN_MARK)[0]
    tasks: Any = ("regression", "classification") if function else ()
    return Scorer(label, _no_terms, mean, tasks, higher_is_better=True, bounds=(-np.inf, np.inf), function=function)


def scorer_named(name: str) -> Scorer:
    if OWN_MARK in name:
        return _OWN.get(name) or _metric(name, None)
    if (own := name.removeprefix(SCORER)) not in _standard().values():
        raise unknown("scorer", own, get_scorer_names(), "metric")
    return _metric(name, get_scorer(own))


@cache
def _standard() -> dict[str, str]:
    """scikit-learn's names, by the way in which each scorer prints itself."""
    return {f"{get_scorer(name)!r} {get_scorer(name)._score_func.__module__}": name for name in get_scorer_names()}


def name_of(function: Any) -> str:
    """The name by which a spec holds this scorer."""
    inner = getattr(function, "_score_func", function)
    if standard := _standard().get(f"{function!r} {getattr(inner, '__module__', '')}"):
        return SCORER + standard
    if inner is function and getattr(function, "__module__", "").startswith("sklearn.metrics."):
        raise InputError(
            f"{function.__name__} is a metric function. Give make_scorer of it, or a metric's name.", "metric"
        )
    sign = "neg_" if getattr(function, "_sign", 1) < 0 else ""
    return _kept(_metric(sign + getattr(inner, "__name__", type(inner).__name__), function))


def with_labels(name: str, labels: Sequence[Any]) -> str:
    """A user's own scorer may name a class, so it sees the labels as they are spelt."""
    return _kept(replace(_OWN[name], labels=tuple(labels))) if name in _OWN and labels else name


def _kept(metric: Scorer) -> str:
    same = (name for name, other in list(_OWN.items()) if other == metric)
    name = next(same, f"{SCORER}{metric.label}{OWN_MARK}{secrets.token_hex(4)}")
    _OWN[name] = metric
    return name
