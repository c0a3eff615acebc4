"""A scikit-learn estimator or pipeline as a family. One that a spec can name also travels, and can be saved."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from pydantic import JsonValue
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import ThreadpoolController

from leanfit.arrays import Arrays, Floats
from leanfit.errors import InputError, JobError
from leanfit.models.constant import FAMILY as CONSTANT
from leanfit.models.estimator import form
from leanfit.models.estimator.columns import Framing, is_pipeline, named_columns, narrow, takes_labels
from leanfit.models.estimator.parameters import confine, variants, within
from leanfit.models.estimator.tuning import among, bounding_values, ranging
from leanfit.models.family import Family, Sample
from leanfit.models.raw import RawSample
from leanfit.models.settings import Setting
from leanfit.spec.packages import listed_packages, package_of
from leanfit.stopping import interruptible
from leanfit.tasks.softmax import softmax

Varied = Mapping[str, Mapping[str, list[Any]]]
"""The keys `ranges` and `grid` of a spec's `search`."""


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted estimator. It is the one entry of the array "estimator"."""

    model: Any
    framing: Framing | None
    """None if it takes coded inputs."""

    def as_array(self) -> Any:
        return np.array([self], object)


class Estimator(Family):
    """`recipe` is the JSON from which `from_recipe` makes it again; None if it exists in this process alone."""

    foreign = ranks_inputs = True

    def __init__(self, estimator: Any, name: str | None = None, recipe: str | None = None) -> None:
        try:
            self.estimator = clone(estimator)
            classifier, regressor = is_classifier(estimator), is_regressor(estimator)
        except (TypeError, AttributeError):
            classifier = regressor = False
        if not (classifier or regressor):
            raise InputError(
                f"The model {estimator!r} is not a scikit-learn regressor or classifier. Give an instance of one.",
                "model",
            )
        self.name, self.recipe = name or f"estimator:{type(_last_step(estimator)[1]).__name__}", recipe
        self.tasks = ("classification",) if classifier else ("regression",)
        self.wants_raw, self._labelled = is_pipeline(estimator), takes_labels(estimator)
        modules = [type(each).__module__ for each in within(estimator)]
        self.packages = tuple(sorted({"sklearn", *map(package_of, modules)}))
        self._built_in: frozenset[str] = frozenset()

    def configured(self, params: Mapping[str, JsonValue], varied: Varied) -> "Estimator":
        """With a setting for each parameter that the job fixes or varies."""
        family = Estimator(self.estimator, self.name, self.recipe)
        settings: dict[str, Setting] = {name: among(name, [value]) for name, value in params.items()}
        with form.quoting(self.name):
            given = bounding_values(varied)
            if not self.recipe:
                given = {name: [value] for name, value in params.items()} | given
            grid = {name: [form.value_of(name, value) for value in values] for name, values in given.items()}
            for tried in variants(self.estimator, grid):
                if self.recipe:
                    form.check(tried)
            settings |= {name: among(name, values) for name, values in varied.get("grid", {}).items()}
            settings |= {name: ranging(self.estimator, name, ends) for name, ends in varied.get("ranges", {}).items()}
        family.settings = tuple(settings[name] for name in sorted(settings))
        if self.recipe:
            family._built_in = frozenset(params.keys() - grid.keys())
        return family

    def validate(self, settings: Floats, weights: Floats) -> None:
        self._weight_keyword(weights)

    def _weight_keyword(self, weights: Floats) -> str | None:
        """The argument of `fit` that takes these row weights; None if they are all equal."""
        if (weights == weights[0]).all():
            return None
        prefix, last = _last_step(self.estimator)
        if not has_fit_parameter(last, "sample_weight"):
            name = type(last).__name__
            raise InputError(f"{name} takes no row weights. Choose another model, or leave the weights out.", "model")
        return f"{prefix}sample_weight"

    def fit(self, sample: Sample, settings: Floats, seed: int) -> Arrays:
        keyword = self._weight_keyword(sample.weights)
        if not len(sample.x) or (sample.classes and (sample.y == sample.y[0]).all()):
            # Most estimators refuse these.
            return {**CONSTANT.fit(sample, settings, seed), "inputs": np.array([len(sample.x)])}
        keep_to_one_thread(self.packages)

        def attempt(rows: Any) -> Any:
            model = self._unfitted(settings, seed)
            if isinstance(sample, RawSample):
                narrow(model, sample.table, sample.headings)
            y = sample.y.astype(np.int64) if sample.classes else sample.y.copy()
            with interruptible():
                model.fit(rows, y, **({keyword: sample.weights.copy()} if keyword else {}))
            return model

        if isinstance(sample, RawSample):
            trained = Trained(*Framing.of(sample.x, sample.headings, self._labelled).fit(attempt, sample.x))
        else:
            trained = Trained(attempt(sample.x.T.copy()), None)
        return {"estimator": trained.as_array(), "classes": np.array([sample.classes])}

    def _unfitted(self, settings: Floats, seed: int) -> Any:
        model = clone(self.estimator)
        changes = {
            setting.name: form.value_of(setting.name, setting.decode(value))
            for setting, value in zip(self.settings, settings, strict=True)
            if setting.name not in self._built_in and not math.isnan(value)
        }
        unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        if changes := dict.fromkeys(unseeded, seed % 2**32) | changes:
            model.set_params(**changes)
        return model

    def named_columns(self) -> tuple[list[str], bool]:
        return named_columns(self.estimator)

    def takes_raw(self, arrays: Arrays) -> bool:
        return "estimator" in arrays and arrays["estimator"][0].framing is not None

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        if "estimator" not in arrays:
            return CONSTANT.predict(arrays, x)
        trained, classes = arrays["estimator"][0], int(arrays["classes"][0])
        if not x.shape[1]:
            return np.empty((0, max(classes, 1)))
        outputs = partial(_outputs, trained.model, classes)
        try:
            return trained.framing.predict(outputs, x) if trained.framing else outputs(x.T.copy())
        except Exception as error:  # a library may raise anything
            raise JobError(f'The model "{self.name}" could not predict: {type(error).__name__}: {error}') from error

    def check(self, arrays: Arrays, inputs: int, outputs: int) -> bool:
        return "estimator" not in arrays or max(int(arrays["classes"][0]), 1) == outputs

    def importance(self, arrays: Arrays) -> Floats | None:
        if "estimator" not in arrays:
            return np.zeros(arrays["inputs"][0])
        model, framing = arrays["estimator"][0].model, arrays["estimator"][0].framing
        model = getattr(model, "regressor_", model)
        last = _last_step(model)[1]
        values = getattr(last, "coef_", getattr(last, "feature_importances_", None))
        if values is None:
            return None
        sizes: Floats = np.linalg.norm(np.atleast_2d(values), axis=0)
        if last is model:
            return sizes
        try:
            names = list(getattr(model, "feature_names_in_", [f"x{column}" for column in range(model.n_features_in_)]))
            features = list(model[:-1].get_feature_names_out(names))
        except (AttributeError, ValueError):
            return None
        if not framing:
            return sizes if features == names else None
        sources = list(map(framing.source_of, features))
        if None in sources or len(sources) != len(sizes):
            return None
        return np.bincount(sources, sizes, len(framing.headings)).astype(np.float64)


def named(name: str, params: Mapping[str, JsonValue], varied: Varied) -> Estimator:
    """The family that a spec names, or an InputError if any part of it is not allowed."""
    return from_recipe(json.dumps({"model": name, "params": params, "varied": varied}, sort_keys=True))


def from_recipe(recipe: str) -> Estimator:
    return _from_recipe(recipe, listed_packages())


@lru_cache(maxsize=32)
def _from_recipe(recipe: str, _listed: tuple[str, ...]) -> Estimator:
    given = json.loads(recipe)
    estimator = form.build(given["model"], given["params"])
    with form.quoting(given["model"]):  # a pipeline checks its steps only as it is fitted
        confine(estimator)
        named_columns(estimator)
        return Estimator(estimator, given["model"], recipe).configured(given["params"], given["varied"])


def keep_to_one_thread(packages: tuple[str, ...]) -> None:
    """A pool's own limit misses the libraries that load after it starts, and OpenMP has a limit for each thread."""
    _thread_pools(packages).limit(limits=1)


@cache
def _thread_pools(_loaded: tuple[str, ...]) -> Any:
    return ThreadpoolController()


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of the arguments of its `fit`, and the step that predicts."""
    if isinstance(estimator, TransformedTargetRegressor) and estimator.regressor is not None:
        return _last_step(getattr(estimator, "regressor_", estimator.regressor))
    if not isinstance(estimator, Pipeline):
        return "", estimator
    name, step = estimator.steps[-1]
    prefix, last = _last_step(step)
    return f"{name}__{prefix}", last


def _outputs(model: Any, classes: int, rows: Any) -> Floats:
    with interruptible():
        if not classes:
            return np.asarray(model.predict(rows), np.float64).reshape(-1, 1)
        probabilities = np.zeros((len(rows), classes))
        probabilities[:, np.asarray(model.classes_, np.int64)] = _probabilities(model, rows)
    return probabilities


def _probabilities(model: Any, rows: Any) -> Floats:
    """For the classes that it has seen. Margins go through a softmax, which calibration then tunes."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(rows), np.float64)
    # One-against-one margins are of pairs, not of classes.
    pairwise = getattr(_last_step(model)[1], "decision_function_shape", None) == "ovo" and len(model.classes_) > 2
    if pairwise or not hasattr(model, "decision_function"):
        return np.asarray(model.predict(rows)[:, None] == model.classes_, np.float64)
    margins = model.decision_function(rows)
    return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)
