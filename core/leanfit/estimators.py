"""leanfit as scikit-learn estimators, each both a model and a selector of columns."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from leanfit.arrays import Bools, Floats
from leanfit.errors import InputError, listing
from leanfit.interface.keywords import check_row_order
from leanfit.interface.running import LeanModel, plan_for, run_plan
from leanfit.interface.splitters import plan_with_folds
from leanfit.names import find_name
from leanfit.reading.frames import frame_names


@dataclass(repr=False, eq=False, kw_only=True)
class _Lean(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are the keys of a JobSpec, and None leaves a key at the spec's default."""

    strategy: str | None = None
    model: Any = None
    search: Any = None
    params: Any = None
    cv: Any = None
    outer: str | None = None
    metric: str | None = None
    size: int | None = None
    max_size: int | None = None
    repeats: int | None = None
    seed: int | None = None
    preprocess: Any = None
    drop: Any = None
    keep: Any = None
    together: Any = None
    groups: str | None = None
    time: str | None = None
    costs: Any = None
    budget: float | None = None
    time_limit: float | None = None
    missing: Any = None
    undetected: Any = None
    categorical: Any = None
    numeric: Any = None
    decimal: str | None = None
    workers: int | None = None

    _task: ClassVar[str]

    def __setattr__(self, name: str, value: Any) -> None:
        # An iterator of folds can be neither copied nor pickled, and would serve only the first fit.
        super().__setattr__(name, list(value) if name == "cv" and isinstance(value, Iterator) else value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the job. `groups` gives each row's batch or subject, whose rows are never split apart."""
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.", "target")
        for key, vector in {"target": y, "weights": sample_weight, "groups": groups}.items():
            check_row_order(X, key, vector)
        table, target = self._table(_with_text_names(X), reset=True), self._target(y)
        keys = self.get_params(deep=False) | {"target": target, "task": self._task, "weights": _vector(sample_weight)}
        keys["transform"] = keys.pop("target_transform", None)
        keys["groups"] = self.groups if groups is None else _vector(groups)
        workers = keys.pop("workers")
        if self.cv is None or np.isscalar(self.cv):
            plan = plan_for(table, keys)
        else:
            members = table[self.groups] if groups is None and self.groups in getattr(table, "columns", ()) else groups
            splits = check_cv(self.cv, target, classifier=is_classifier(self)).split(table, target, members)
            plan = plan_with_folds(table, keys, list(splits))
        self.result_: LeanModel = run_plan(plan, workers)
        names = getattr(self, "feature_names_in_", np.arange(1, self.n_features_in_ + 1).astype(str))
        self.support_: Bools = np.isin(names, self.result_.features)
        return self

    def transform(self, X: Any) -> Any:
        """The chosen columns of X, in the order that they had in `fit`."""
        X = self._as_in_fit(X)
        if not self._by_name(X):
            return super().transform(X)
        names = list(self.get_feature_names_out())
        X = X.rename(columns={find_name(name, X.columns): name for name in names if name not in X.columns})
        if absent := [name for name in names if name not in X.columns]:
            raise InputError(f"The table has no column {listing(absent)}.")
        return X[names] if self._wants_frames() else np.asarray(X[names])

    def _wants_frames(self) -> bool:
        chosen = getattr(self, "_sklearn_output_config", {}).get("transform", get_config()["transform_output"])
        return bool(chosen != "default")

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def _as_in_fit(self, X: Any) -> Any:
        """X with names as `fit` knew them. Where those were pandas' own 0, 1, 2, they are the columns' places."""
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_"):
            return _with_text_names(X)
        places = list(range(self.n_features_in_))
        return (
            X[places]
            if isinstance(X, pd.DataFrame) and set(X.columns.map(str)) == set(map(str, places)) and not _is_named(X)
            else X
        )

    def _by_name(self, X: Any) -> bool:
        return hasattr(self, "feature_names_in_") and _is_named(X)

    def _new_rows(self, X: Any) -> Any:
        X = self._as_in_fit(X)
        if self._by_name(X):
            return X
        table = self._table(X, reset=False)
        if not hasattr(self, "feature_names_in_") or _is_named(table):
            return np.asarray(table) if _is_named(table) else table
        return pd.DataFrame(table.toarray() if hasattr(table, "toarray") else table, columns=self.feature_names_in_)

    def _table(self, X: Any, reset: bool) -> Any:
        """A frame with names as it is, so that its columns keep their kinds; anything else as an array."""
        if _is_named(X):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        cells = np.array(X, object) if isinstance(X, list) else X
        array = validate_data(self, cells, reset=reset, dtype=None, accept_sparse="csr", ensure_all_finite=False)
        if array.dtype == object and not all(isinstance(cell, Hashable) for cell in array.flat):
            raise TypeError("Each cell of the X argument must be a string or a number.")
        return array

    def _target(self, y: Any) -> Any:
        return y if isinstance(y, pd.Series) else column_or_1d(y, warn=True)


@dataclass(repr=False, eq=False, kw_only=True)
class LeanRegressor(RegressorMixin, _Lean):  # type: ignore[misc]
    """Chooses the few columns that predict a quantity, and fits the model.

    The parameters are those of `leanfit.run`, with `target_transform` for the spec's `transform`. `cv` may also be
    a scikit-learn splitter or a sequence of splits. After `fit`, `result_` holds all that `leanfit.run` returns.
    """

    target_transform: str | None = None

    _task = "regression"

    def predict(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        return np.asarray(self.result_.predict(rows))


@dataclass(repr=False, eq=False, kw_only=True)
class LeanClassifier(ClassifierMixin, _Lean):  # type: ignore[misc]
    """Chooses the few columns that predict a class, and fits the model.

    The parameters are those of `leanfit.run`. `cv` may also be a scikit-learn splitter or a sequence of splits.
    After `fit`, `result_` holds all that `leanfit.run` returns.
    """

    positive: Any = None
    sensitivity: float | None = None
    specificity: float | None = None

    _task = "classification"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Run the job. `groups` gives each row's batch or subject, whose rows are never split apart."""
        super().fit(X, y, sample_weight, groups)
        labels = np.array(self.result_.classes, np.asarray(y).dtype)
        self._order = np.argsort(labels)
        self.classes_ = labels[self._order]
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        rows = self._new_rows(X)
        return np.asarray(self.result_.predict(rows), self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes), in the order of `classes_`."""
        rows = self._new_rows(X)
        return self.result_.predict_proba(rows)[:, self._order]

    def _target(self, y: Any) -> Any:
        target = super()._target(y)
        values = np.asarray(target)
        if values.dtype.kind == "f":
            check_classification_targets(values[np.isfinite(values)])
        return target


def _with_text_names(X: Any) -> Any:
    """Wavelengths and years are names too, though scikit-learn takes only strings for names."""
    if not isinstance(X, pd.DataFrame) or _is_named(X) or X.columns.equals(pd.RangeIndex(X.shape[1])):
        return X
    return X.set_axis(frame_names(X), axis="columns")


def _is_named(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _vector(values: Any) -> Any:
    return values if values is None or isinstance(values, str | pd.Series) else np.asarray(values)
