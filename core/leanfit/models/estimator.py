"""Any scikit-learn estimator or pipeline as a family. Its fits are Python objects, so they never leave the process."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from leanfit.arrays import Arrays, Floats
from leanfit.errors import InputError
from leanfit.models.constant import FAMILY as CONSTANT
from leanfit.models.family import Family, Sample
from leanfit.stopping import interruptible
from leanfit.tasks.softmax import softmax


class Estimator(Family):
    foreign = ranks_inputs = True

    def __init__(self, estimator: Any) -> None:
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
        self.name = f"estimator:{type(_last_step(estimator)[1]).__name__}"
        self.tasks = ("classification",) if classifier else ("regression",)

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
        model = clone(self.estimator)
        unseeded = [key for key, value in model.get_params().items() if key.endswith("random_state") and value is None]
        model.set_params(**dict.fromkeys(unseeded, seed % 2**32))
        y = sample.y.astype(np.int64) if sample.classes else sample.y.copy()
        with interruptible():
            model.fit(sample.x.T.copy(), y, **({keyword: sample.weights.copy()} if keyword else {}))
        held = np.empty(1, object)
        held[0] = model
        return {"estimator": held, "classes": np.array([sample.classes])}

    def predict(self, arrays: Arrays, x: Floats) -> Floats:
        if "estimator" not in arrays:
            return CONSTANT.predict(arrays, x)
        model, classes, rows = arrays["estimator"][0], arrays["classes"][0], x.T.copy()
        with interruptible():
            if not classes:
                return np.asarray(model.predict(rows), np.float64).reshape(-1, 1)
            probabilities = np.zeros((len(rows), classes))
            probabilities[:, model.classes_] = _probabilities(model, rows)
        return probabilities

    def importance(self, arrays: Arrays) -> Floats | None:
        if "estimator" not in arrays:
            return np.zeros(arrays["inputs"][0])
        model = arrays["estimator"][0]
        last = _last_step(model)[1]
        values = getattr(last, "coef_", getattr(last, "feature_importances_", None))
        if values is None or (last is not model and not _keeps_columns(model)):
            return None
        sizes: Floats = np.linalg.norm(np.atleast_2d(values), axis=0)
        return sizes


def _last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of its parameters, and the step that predicts."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _keeps_columns(pipeline: Any) -> bool:
    """Whether the last step sees one column for each input, in order."""
    names = [f"x{column}" for column in range(pipeline.n_features_in_)]
    try:
        return list(pipeline[:-1].get_feature_names_out(names)) == names
    except AttributeError:
        return False


def _probabilities(model: Any, rows: Floats) -> Floats:
    """For the classes that it has seen. Margins go through a softmax, which calibration then tunes."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(rows), np.float64)
    # One-against-one margins are of pairs, not of classes.
    pairwise = getattr(_last_step(model)[1], "decision_function_shape", None) == "ovo" and len(model.classes_) > 2
    if pairwise or not hasattr(model, "decision_function"):
        return np.asarray(model.predict(rows)[:, None] == model.classes_, np.float64)
    margins = model.decision_function(rows)
    return softmax(np.column_stack([-margins, margins]) if margins.ndim == 1 else margins)
