"""Checks of a fitted estimator from a file. scikit-learn's compiled code indexes with its arrays unchecked."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.interpolate import BSpline
from scipy.sparse import issparse
from sklearn.cluster._kmeans import _BaseKMeans
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.metrics import DistanceMetric
from sklearn.neighbors import BallTree, KDTree
from sklearn.neighbors._base import NeighborsBase
from sklearn.svm._base import BaseLibSVM
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import Tree

from leanfit.models.estimator.classes import is_estimator
from leanfit.models.estimator.parameters import check_parameters

TWISTER_WORDS = 624


def require(sound: Any, what: str) -> None:
    if not np.all(sound):
        raise ValueError(f"unsound {what}")


def require_tree(left: Any, right: Any, features: Any, is_split: Any, width: int) -> None:
    """Children come after their parent, so every path ends in a leaf."""
    nodes = np.flatnonzero(is_split)
    require(len(is_split) and len(left) == len(right) == len(features) == len(is_split), "tree")
    for children in (left[nodes], right[nodes]):
        require((nodes < children) & (children < len(is_split)), "children")
    require((features[nodes] >= 0) & (features[nodes] < width), "features")


def check_fitted(model: Any) -> None:
    """Raises if any part is unsound. The trees of neighbours are not checked but built again."""
    inner_first = list(_parts(model))[::-1]
    for part in sorted(inner_first, key=_has_trial):
        require(not isinstance(part, Tree | KDTree | BallTree | DistanceMetric), "place for a compiled part")
        own = getattr(part, "__dict__", {})
        require(not any(callable(getattr(type(part), name, None)) for name in own), "method")
        if is_estimator(type(part)):
            check_parameters(part)
        for kind, mark, check in _CHECKS:
            if isinstance(part, kind) and (not mark or mark in own):
                check(part)
        if issparse(part):
            part.check_format(full_check=True)


def _has_trial(part: Any) -> bool:
    """Whether its check runs other parts, which must be checked first."""
    return isinstance(part, BaseGradientBoosting | BaseHistGradientBoosting)


def _parts(model: Any) -> Iterator[Any]:
    """Every object in it, but for the compiled trees that their owners' checks see to."""
    waiting, seen = [model], set()
    while waiting:
        if isinstance(part := waiting.pop(), str | int | float | type | None) or id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, np.ndarray):
            waiting += list(part.ravel()) if part.dtype == object else []
        elif isinstance(part, dict | list | tuple | set):
            waiting += part.values() if isinstance(part, dict) else part
        else:
            yield part
            owned = (
                "tree_" if isinstance(part, BaseDecisionTree) else "_tree" if isinstance(part, NeighborsBase) else ""
            )
            waiting += [value for name, value in getattr(part, "__dict__", {}).items() if not owned or name != owned]


def _decision_tree(model: Any) -> None:
    require(isinstance(tree := model.tree_, Tree) and tree.n_features == model.n_features_in_, "tree")
    require(0 < tree.node_count == tree.capacity and tree.n_outputs > 0 and tree.max_n_classes > 0, "tree")
    require_tree(tree.children_left, tree.children_right, tree.feature, tree.children_left != -1, tree.n_features)


def _gradient_boosting(model: Any) -> None:
    stages = model.estimators_
    require(stages.ndim == 2 and all(isinstance(each, BaseDecisionTree) for each in stages.ravel()), "stages")
    require([each.tree_.n_features == model.n_features_in_ for each in stages.ravel()], "stages")
    require(model._raw_predict_init(np.zeros((2, model.n_features_in_))).shape == (2, stages.shape[1]), "stages")


def _histogram_boosting(model: Any) -> None:
    width, mapper = model.n_features_in_, model._bin_mapper
    require(not getattr(model, "_in_fit", False), "state")
    require(model._preprocess_X(_zeros_for(model), reset=False).shape[1] == width, "width")
    require(len(mapper.is_categorical_) == width, "categories")
    for place in np.flatnonzero(mapper.is_categorical_):
        require((mapper.bin_thresholds_[place] >= 0) & (mapper.bin_thresholds_[place] < 256), "categories")
    for predictor in (each for stage in model._predictors for each in stage):
        nodes = predictor.nodes
        require_tree(nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0, width)
        splits, bitsets = (
            nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] != 0)],
            predictor.raw_left_cat_bitsets,
        )
        require(bitsets.shape[1:] == (8,) and (splits["bitset_idx"] < len(bitsets)).all(), "categories")
        require(mapper.is_categorical_[splits["feature_idx"]], "categories")


def _zeros_for(model: Any) -> Any:
    zeros, names = np.zeros((1, model.n_features_in_)), getattr(model, "feature_names_in_", None)
    return zeros if names is None else pd.DataFrame(zeros, columns=names)


def _libsvm(model: Any) -> None:
    count, classes = model.support_vectors_.shape[0], len(model._n_support)
    pairs = classes * (classes - 1) // 2
    require(model.kernel != "precomputed" and classes >= 2 and model._impl == type(model)._impl, "kernel")
    require(model.support_vectors_.shape == (count, model.n_features_in_) and model.support_.shape == (count,), "rows")
    require(model._dual_coef_.shape == (classes - 1, count) and model._intercept_.shape == (pairs,), "coefficients")
    require(issparse(model.support_vectors_) == issparse(model._dual_coef_) == bool(model._sparse), "layout")
    if model._impl in ("c_svc", "nu_svc"):
        require((model._n_support >= 0).all() and model._n_support.sum() == count, "rows")
        require(classes == len(model.classes_), "classes")
    else:
        require(classes == 2, "classes")
    require(model._probA.shape == model._probB.shape and model._probA.shape in ((0,), (pairs,)), "probabilities")


def _neighbours(model: Any) -> None:
    rows = model._fit_X.shape[0]
    require(model._fit_X.shape == (model.n_samples_fit_, model.n_features_in_), "rows")
    require(len(getattr(model, "_y", range(rows))) == rows, "rows")
    if hasattr(model, "classes_"):
        require(model._y.ndim == 1 and ((model._y >= 0) & (model._y < len(model.classes_))).all(), "classes")
    kind = {"kd_tree": KDTree, "ball_tree": BallTree}.get(model._fit_method)
    model._tree = kind and kind(
        model._fit_X, model.leaf_size, model.effective_metric_, **model.effective_metric_params_
    )


def _means(model: Any) -> None:
    require(len(model.cluster_centers_) and model.cluster_centers_.shape[1:] == (model.n_features_in_,), "centres")
    model._n_threads = 1


_CHECKS: tuple[tuple[Any, str, Callable[[Any], object]], ...] = (
    (BaseDecisionTree, "tree_", _decision_tree),
    (BaseGradientBoosting, "estimators_", _gradient_boosting),
    (BaseHistGradientBoosting, "_predictors", _histogram_boosting),
    (BaseLibSVM, "support_vectors_", _libsvm),
    (NeighborsBase, "_fit_method", _neighbours),
    (_BaseKMeans, "cluster_centers_", _means),
    (BSpline, "", lambda spline: BSpline(spline.t, spline.c, spline.k)),
    (np.random.RandomState, "", lambda state: require(0 <= state.get_state()[2] <= TWISTER_WORDS, "generator")),
)
"""Each kind of part, the attribute that a fitted one has, and its check."""
