import io
import json
import re
import zipfile

import numpy as np
import pytest
import skops.io
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from sklearn.svm import SVC

from leanfit.errors import InputError
from leanfit.models.estimator import Trained
from leanfit.models.estimator.saving import dump, load

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.digitize(X[:, 0], [-0.5, 0.5])
LIGHT = {"n_estimators": 2, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
MODELS = {
    "forest": lambda: RandomForestRegressor(2),
    "stages": lambda: GradientBoostingClassifier(n_estimators=2),
    "histograms": lambda: HistGradientBoostingRegressor(max_iter=2),
    "svm": SVC,
    "neighbours": KNeighborsClassifier,
    "splines": lambda: make_pipeline(SplineTransformer(), PoissonRegressor()),
    "light": lambda: LGBMRegressor(**LIGHT),
    "light classes": lambda: LGBMClassifier(**LIGHT),
}


def written(model):
    """By skops alone, as anyone could write it."""
    return skops.io.dumps([model, None])


def with_schema(content, change):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(packed, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, change(source.read(name).decode()) if name == "schema.json" else source.read(name))
    return packed.getvalue()


@pytest.mark.parametrize("kind", MODELS)
def test_a_fit_comes_back_and_predicts_the_same(kind):
    model = MODELS[kind]().fit(X, Y)
    np.testing.assert_array_equal(load(dump(Trained(model, None))).model.predict(X), model.predict(X))


def set_node(field, value):
    return lambda model: getattr(model.estimators_[0].tree_, field).__setitem__(0, value)


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("forest", set_node("children_left", 10**6)),
        ("forest", set_node("children_right", 0)),
        ("forest", set_node("feature", 3)),
        ("forest", lambda model: setattr(model.estimators_[0], "n_features_in_", 1)),
        ("forest", lambda model: setattr(model, "_validate_X_predict", np.abs)),
        ("forest", lambda model: setattr(model, "estimators_", [model.estimators_[0].tree_])),
        ("stages", lambda model: setattr(model, "estimators_", np.tile(model.estimators_, 2))),
        ("histograms", lambda model: model._predictors[0][0].nodes["left"].__setitem__(0, 10**6)),
        ("histograms", lambda model: model._predictors[0][0].nodes["is_categorical"].__setitem__(0, 1)),
        ("svm", lambda model: setattr(model, "_dual_coef_", model._dual_coef_[:, :2].copy())),
        ("svm", lambda model: setattr(model, "_intercept_", model._intercept_[:1])),
        ("neighbours", lambda model: model._y.__setitem__(0, 10**6)),
    ],
)
def test_arrays_that_would_send_compiled_code_astray_are_refused(kind, spoil):
    spoil(model := MODELS[kind]().fit(X, Y))
    with pytest.raises(ValueError, match="unsound"):
        load(written(model))


def test_a_tree_of_neighbours_is_built_again_and_not_trusted():
    model = KNeighborsClassifier().fit(X, Y)
    expected = model.predict(X)
    np.asarray(model._tree.idx_array)[:] = 10**6
    np.testing.assert_array_equal(load(written(model)).model.predict(X), expected)


@pytest.mark.parametrize("key", ["left_child", "right_child", "split_feature", "num_leaves", "num_tree_per_iteration"])
def test_lightgbms_text_is_checked_before_its_compiled_code_reads_it(key):
    content = written(MODELS["light"]().fit(X, Y))
    with pytest.raises(ValueError, match="unsound"):
        load(with_schema(content, lambda schema: re.sub(rf"{key}=-?\d+", f"{key}=999", schema, count=1)))


@pytest.mark.parametrize("function", [np.load, json.loads, print])
def test_no_other_function_is_trusted(function):
    model = make_pipeline(FunctionTransformer(function), Ridge())
    with pytest.raises(ValueError, match="it holds"):
        load(written(model))
    with pytest.raises(InputError, match="cannot be saved"):
        dump(Trained(model, None))


@pytest.mark.parametrize(
    ("loader", "module", "name", "cause"),
    [
        ("ObjectNode", "this", "Zen", "LEANFIT_ESTIMATORS"),
        ("ObjectNode", "lightgbm.basic", "Dataset", "it holds"),
        ("ConstructorFromReduceNode", "lightgbm.basic", "Booster", "it holds"),
        ("DictNode", "sklearn.linear_model._ridge", "Ridge", "it holds"),
    ],
)
def test_a_type_is_trusted_only_from_a_listed_package_and_in_its_own_role(loader, module, name, cause):
    def change(text):
        schema = json.loads(text)
        schema["content"][0] |= {"__loader__": loader, "__module__": module, "__class__": name}
        return json.dumps(schema)

    with pytest.raises(ValueError, match=cause):
        load(with_schema(written(Ridge()), change))
