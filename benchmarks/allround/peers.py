"""scikit-learn at its fastest: bare fits to coded inputs with its checks off, and its own leave-one-out shortcuts."""

from itertools import product
from typing import Any

import numpy as np
import sklearn
from scipy.optimize import minimize
from sklearn import cross_decomposition, ensemble, linear_model, neighbors, neural_network, svm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler

from benchmarks.allround.measuring import Cost, measure_each
from benchmarks.candidates import MLP, PEER_TREES, TREES
from leanfit.data.problem import Problem
from leanfit.evaluation.requests import Score
from leanfit.evaluation.training_set import folds_of, training_set_of
from leanfit.spec.schemes import LEAVE_ONE_OUT

GAMMA, CENTRES, COMPONENTS = 0.2, 1000, 3
STEPS, PROCESS_ROWS = 8, 160
"""Both Gaussian processes take so many steps. With more rows, leanfit's learns on a part, so the work is not equal."""
BOOSTING = {"max_iter": 150, "learning_rate": 0.08, "min_samples_leaf": 10, "max_features": 0.5}
PARAMS: dict[str, dict[str, Any]] = {
    "kernel-ridge": {"gamma": GAMMA, "centres": CENTRES},
    "gaussian-process": {"steps": STEPS},
    "quadratic": {"penalty": 0},
    "pls": {"components": COMPONENTS},
    "svm": {"kernel": "rbf", "gamma": GAMMA},
    "network": {"hidden": MLP["hidden_layer_sizes"]},
    "forest": TREES,
    "extra-trees": TREES,
}
ESTIMATORS: dict[str, tuple[Any, Any, dict[str, Any]]] = {
    "ridge": (linear_model.Ridge, linear_model.RidgeClassifier, {}),
    "logistic": (None, linear_model.LogisticRegression, {}),
    "quadratic": (lambda: make_pipeline(PolynomialFeatures(), linear_model.LinearRegression()), None, {}),
    "pls": (*[cross_decomposition.PLSRegression] * 2, {"n_components": COMPONENTS, "scale": False}),
    "kernel-ridge": (KernelRidge, KernelRidge, {"kernel": "rbf", "gamma": GAMMA}),
    "gaussian-process": (GaussianProcessRegressor, GaussianProcessClassifier, {}),
    "svm": (svm.SVR, svm.SVC, {"gamma": GAMMA}),
    "knn": (neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier, {}),
    "network": (neural_network.MLPRegressor, neural_network.MLPClassifier, MLP),
    "forest": (ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, PEER_TREES),
    "extra-trees": (ensemble.ExtraTreesRegressor, ensemble.ExtraTreesClassifier, PEER_TREES),
    "boosting": (ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier, BOOSTING),
}
"""The regressor, the classifier, and the settings that match leanfit's `PARAMS`."""


def serves(family: str, rows: int) -> bool:
    return family in ESTIMATORS and (family != "gaussian-process" or rows <= PROCESS_ROWS)


def _few_steps(loss: Any, start: Any, bounds: Any) -> tuple[Any, float]:
    found = minimize(loss, start, method="L-BFGS-B", jac=True, options={"maxiter": STEPS})
    return found.x, found.fun


def _process(classes: int, inputs: int) -> Any:
    scales = np.full(inputs, 3 * inputs**0.5)
    kernel = 2.0 * kernels.Matern(scales, nu=2.5) + 0.1 * kernels.DotProduct(1.0, "fixed")
    kernel = kernel if classes else kernel + kernels.WhiteKernel(0.2)
    return ESTIMATORS["gaussian-process"][bool(classes)](kernel, optimizer=_few_steps, copy_X_train=False)


def estimator_of(family: str, classes: int, rows: int, inputs: int) -> Any:
    if family == "gaussian-process":
        return _process(classes, inputs)
    if family == "kernel-ridge" and rows > 2 * CENTRES:
        return make_pipeline(Nystroem(gamma=GAMMA, n_components=CENTRES), linear_model.Ridge(copy_X=False))
    return ESTIMATORS[family][bool(classes)](**ESTIMATORS[family][2])


def coder() -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")
    return make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False, handle_unknown="ignore"))


def score(problem: Problem, request: Score) -> tuple[Cost, dict[tuple[int, int], float]]:
    """The cost of one of the request's candidates, and the loss of each (candidate, fold) that there was time for."""
    training, folds = training_set_of(problem, request.rows), folds_of(problem, request.rows, request.split)[0]
    family, batch, y = request.candidates.family.name, training.batch(request.candidates), training.sample.y
    subsets = np.split(batch.inputs, batch.starts[1:-1])
    sides = [(folds.train(fold), folds.test(fold)) for fold in range(folds.total)]
    by_indicators = problem.task.classes and family in ("kernel-ridge", "pls")
    goal = np.eye(problem.task.classes)[y.astype(int)] if by_indicators else y
    shortcut = request.split.folds == LEAVE_ONE_OUT and family in ("ridge", "knn")
    pieces, predictions = list(product(range(len(subsets)), range(1 if shortcut else folds.total))), {}

    def work(count: int) -> None:
        for candidate, fold in pieces[:count]:
            x, (train, test) = training.sample.x[subsets[candidate]].T, sides[fold]
            model = estimator_of(family, problem.task.classes, len(train), x.shape[1])
            if not shortcut:
                predictions[candidate, fold] = model.fit(x[train], goal[train]).predict(x[test])
            elif family == "knn":
                model.fit(x, y).predict(None)
            else:
                (linear_model.RidgeClassifierCV if problem.task.classes else linear_model.RidgeCV)([1.0]).fit(x, y)

    def loss(predicted: Any, test: Any) -> float:
        if not problem.task.classes:
            return float(np.mean((training.target.restore(predicted) - problem.y[training.train[test]]) ** 2))
        return float(np.mean((predicted.argmax(axis=1) if predicted.ndim > 1 else predicted) != y[test]))

    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        cost = measure_each(work, len(pieces)).times(len(pieces) / len(subsets))
    return cost, {piece: loss(predicted, sides[piece[1]][1]) for piece, predicted in predictions.items()}
