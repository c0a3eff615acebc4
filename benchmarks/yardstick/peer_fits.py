"""Each peer at its defaults, on data clipped, imputed, coded and standardised from the training rows.

Imports only in the peers' environment.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from hybparsimony import HYBparsimony
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.cross_decomposition import PLSRegression
from sklearn.feature_selection import RFECV
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn_genetic import GAFeatureSelectionCV
from sklearn_genetic.callbacks.base import BaseCallback

from benchmarks.yardstick.records import Outcome
from benchmarks.yardstick.splits import Split
from leanfit.data.fences import fences

Array = NDArray[Any]

GA_CPU_CAP = 180.0
RFECV_SINGLE_STEPS = 500
MOST_SCALES = 20
MOST_SQUARED = 130
MOST_COMPONENTS = 20


@dataclass(frozen=True)
class Fit:
    """`model` takes the columns in `inputs`. `used` is those it depends on, if they are fewer."""

    model: Any
    inputs: Array | slice = field(default_factory=lambda: slice(None))
    used: Array | None = None
    reported: dict[str, float] = field(default_factory=dict)
    capped: bool = False


class _CpuCap(BaseCallback):  # type: ignore[misc]
    def __init__(self) -> None:
        self.deadline = time.process_time() + GA_CPU_CAP

    def on_step(self, record: Any = None, logbook: Any = None, estimator: Any = None) -> bool:
        return time.process_time() > self.deadline


def _named_score(score: float, regression: bool) -> dict[str, float]:
    """scikit-learn's default score is R2 or accuracy."""
    return {"r2": score} if regression else {"error": 1 - score}


def _genetic_opt(x: Array, y: Array, regression: bool) -> Fit:
    cap = _CpuCap()
    search = GAFeatureSelectionCV(SVR() if regression else SVC(), verbose=False, random_state=0)
    search.fit(x, y, callbacks=cap)
    reported = _named_score(search._hof[0].fitness.values[0], regression)
    if regression:
        # A mean of the folds' R2 cannot be turned into an MSE, so the winner is rescored on the same folds.
        scores = cross_val_score(SVR(), x[:, search.support_], y, cv=search.cv, scoring="neg_mean_squared_error")
        reported["mse"] = -scores.mean()
    return Fit(search.best_estimator_, search.support_, reported=reported, capped=cap.on_step())


def _hybparsimony(x: Array, y: Array, regression: bool) -> Fit:
    search = HYBparsimony(n_jobs=1)
    # Its time limit reads the wall clock, which on a busy machine would cut the search short.
    with patch("hybparsimony.hybparsimony.time", SimpleNamespace(time=time.process_time)):
        search.fit(x, y, time_limit=GA_CPU_CAP / 60)
    metric = "mse" if regression else "log_loss" if y.max() == 1 else "f1_macro"
    capped = len(search.bestSolList) < search.maxiter
    chosen = np.asarray(search.selected_features, dtype=int)
    return Fit(search.best_model, chosen, reported={metric: abs(search.best_score)}, capped=capped)


def _rfecv(x: Array, y: Array, regression: bool) -> Fit:
    # It has no time limit, so the widest tables lose 1% of their columns a step instead of one.
    capped = x.shape[1] > RFECV_SINGLE_STEPS
    search = RFECV(Ridge() if regression else LogisticRegression(), step=0.01 if capped else 1).fit(x, y)
    reported = _named_score(search.cv_results_["mean_test_score"].max(), regression)
    return Fit(search.estimator_, search.support_, reported=reported, capped=capped)


def _lasso(x: Array, y: Array, regression: bool) -> Fit:
    if regression:
        model = LassoCV().fit(x, y)
        return Fit(model, used=model.coef_ != 0, reported={"mse": model.mse_path_.mean(axis=1).min()})
    solver = "liblinear" if y.max() == 1 else "saga"
    model = LogisticRegressionCV(l1_ratios=(1,), solver=solver, scoring="neg_log_loss", random_state=0)
    return Fit(model.fit(x, y), used=(model.coef_ != 0).any(axis=0))


def _forest(x: Array, y: Array, regression: bool) -> Fit:
    kind = ensemble.RandomForestRegressor if regression else ensemble.RandomForestClassifier
    return Fit(kind(random_state=0).fit(x, y))


def _boosting(x: Array, y: Array, regression: bool) -> Fit:
    kind = ensemble.HistGradientBoostingRegressor if regression else ensemble.HistGradientBoostingClassifier
    return Fit(kind(random_state=0).fit(x, y))


def _gaussian_process(x: Array, y: Array, regression: bool) -> Fit:
    inputs = x.shape[1]
    scales = np.full(inputs, np.sqrt(inputs)) if inputs <= MOST_SCALES else np.sqrt(inputs)
    kernel = ConstantKernel() * Matern(scales, (1e-2, 1e3), nu=2.5) + WhiteKernel(0.1, (1e-6, 10))
    return Fit(GaussianProcessRegressor(kernel, n_restarts_optimizer=2, random_state=0).fit(x, y))


def _quadratic(x: Array, y: Array, regression: bool) -> Fit:
    degree = 2 if x.shape[1] <= MOST_SQUARED else 1
    terms = PolynomialFeatures(degree, include_bias=False)
    return Fit(make_pipeline(terms, RidgeCV(np.logspace(-4, 4, 17))).fit(x, y))


def _pls(x: Array, y: Array, regression: bool) -> Fit:
    components = {"n_components": range(1, min(MOST_COMPONENTS, x.shape[1], len(y) // 2) + 1)}
    return Fit(GridSearchCV(PLSRegression(), components, scoring="neg_mean_squared_error", cv=10).fit(x, y))


PEERS: dict[str, Callable[[Array, Array, bool], Fit]] = {
    "sklearn-genetic-opt": _genetic_opt,
    "hybparsimony": _hybparsimony,
    "rfecv": _rfecv,
    "lasso": _lasso,
    "forest": _forest,
    "boosting": _boosting,
    "gaussian-process": _gaussian_process,
    "quadratic": _quadratic,
    "pls": _pls,
}


def _encode(train: pd.DataFrame, test: pd.DataFrame) -> tuple[Array, Array, Array]:
    """The training and test matrices, and the source column of each of their columns."""
    numeric = list(train.select_dtypes("number"))
    trains, tests, sources = [], [], []
    if numeric:
        numbers = make_pipeline(SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler())
        x, x_test = train[numeric].to_numpy(float), test[numeric].to_numpy(float)
        low, high = fences(x.T)
        trains.append(numbers.fit_transform(x.clip(low, high)))
        tests.append(numbers.transform(x_test.clip(low, high)))
    for name in train.columns.difference(numeric):
        coder = OneHotEncoder(drop="if_binary", handle_unknown="ignore", sparse_output=False)
        trains.append(coder.fit_transform(train[[name]]))
        tests.append(coder.transform(test[[name]]))
        sources += [name] * trains[-1].shape[1]
    return np.hstack(trains), np.hstack(tests), np.array(numeric + sources)


def fit_peer(peer: str, split: Split) -> Outcome:
    """Only the search is timed. A numeric target is standardised too: SVR's defaults assume that."""
    table = split.table
    given = list(split.true_columns or table.features(split.train))
    x, x_test, sources = _encode(split.train[given], split.test[given])
    target = split.train[table.target].to_numpy()
    if table.is_regression:
        y = (target - target.mean()) / target.std()
    else:
        classes, y = np.unique(target, return_inverse=True)
    start = time.process_time()
    fit = PEERS[peer](x, y, table.is_regression)
    cpu = time.process_time() - start
    columns = len(set(sources[fit.inputs if fit.used is None else fit.used]))
    x, x_test = x[:, fit.inputs], x_test[:, fit.inputs]
    outcome = Outcome(fit.model.predict(x_test), columns, cpu, fit.reported, capped=fit.capped)
    if table.is_regression:
        reported = {name: value * (target.var() if name == "mse" else 1) for name, value in fit.reported.items()}
        return replace(outcome, predictions=outcome.predictions * target.std() + target.mean(), reported=reported)
    model = SVC(probability=True, random_state=0).fit(x, y) if isinstance(fit.model, SVC) else fit.model
    return replace(
        outcome,
        predictions=classes[outcome.predictions],
        probabilities=model.predict_proba(x_test),
        classes=tuple(classes),
    )
