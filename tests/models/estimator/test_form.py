import json
import sys

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from leanfit.errors import InputError
from leanfit.models.estimator import named
from leanfit.models.estimator.form import build, form_of
from tests.models.samples import sample_of

RIDGE, LIGHT = {"model": "sklearn.linear_model.Ridge"}, {"model": "lightgbm.LGBMRegressor"}
PIPELINE, GRID = "sklearn.pipeline.Pipeline", "sklearn.model_selection.GridSearchCV"


def after(name, **params):
    return {"steps": [["first", {"model": name, "params": params}], ["last", RIDGE]]}


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(MinMaxScaler((-1, 1)), SelectKBest(f_regression, k=2), Ridge(np.float64(3))),
        make_pipeline(make_column_transformer((MinMaxScaler(), make_column_selector("1|2"))), Ridge()),
        TransformedTargetRegressor(Ridge(), func=np.arcsinh, inverse_func=np.sinh),
        GaussianProcessRegressor(2.0 * RBF(3.0) + WhiteKernel(), optimizer=None),
        GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=KFold(2)),
        RandomForestClassifier(3, class_weight={0: 1, 1: 9}, random_state=1, n_jobs=2),
        LGBMRegressor(n_estimators=3, min_child_samples=3, feature_fraction=0.5, verbose=-1),
    ],
)
def test_an_estimator_that_has_been_through_json_predicts_as_before(estimator):
    sample = sample_of(40, 3, 2)
    x = pd.DataFrame(sample.x.T, columns=["x0", "x1", "x2"])
    again = build(*json.loads(json.dumps(form_of(estimator))))
    np.testing.assert_array_equal(again.fit(x, sample.y).predict(x), clone(estimator).fit(x, sample.y).predict(x))


def test_the_form_has_the_public_name_and_no_defaults():
    assert form_of(Ridge(alpha=2)) == ("sklearn.linear_model.Ridge", {"alpha": 2})


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (make_pipeline(FunctionTransformer(lambda x: x), Ridge()), "cannot be written as JSON"),
        (make_pipeline(Ridge(), memory="cache"), "memory"),
        (type("Own", (Ridge,), {})(), "LEANFIT_ESTIMATORS"),
    ],
)
def test_an_estimator_without_a_form_says_why(estimator, cause):
    with pytest.raises(InputError, match=cause):
        form_of(estimator)


@pytest.mark.parametrize(
    ("name", "params", "cause"),
    [
        ("subprocess.Popen", {}, "LEANFIT_ESTIMATORS"),
        ("sklearnex.Thing", {}, "LEANFIT_ESTIMATORS"),
        ("sklearn.pipeline.defaultdict", {}, "LEANFIT_ESTIMATORS"),
        ("sklearn.base.np.ndarray", {}, "cannot be imported"),
        ("sklearn.datasets.fetch_openml", {}, "not the class of an estimator"),
        ("lightgbm.Booster", {}, "not the class of an estimator"),
        ("lightgbm.DaskLGBMRegressor", {}, "may not be used"),
        ("sklearn.conftest.Thing", {}, "may not be used"),
        ("sklearn.decomposition.PCA", {}, "not a scikit-learn regressor"),
        ("sklearn.linear_model.Rigde", {}, 'Did you mean "sklearn.linear_model.Ridge"'),
        (RIDGE["model"], {"alpah": 1}, 'Did you mean "alpha"'),
        (RIDGE["model"], {"alpha": -1}, "The 'alpha' parameter of Ridge"),
        ("sklearn.ensemble.RandomForestRegressor", {"n_jobs": -1}, "one thread"),
        (PIPELINE, {"steps": [["last", RIDGE]], "memory": "cache"}, "memory"),
        (PIPELINE, {"steps": []}, "not a scikit-learn regressor|refuses its parameters"),
        (PIPELINE, {"steps": [1, ["last", RIDGE]]}, "refuses its parameters"),
        (PIPELINE, after("sklearn.compose.ColumnTransformer", transformers=[1]), "refuses its parameters"),
        (PIPELINE, after("pathlib.Path"), "LEANFIT_ESTIMATORS"),
        (PIPELINE, after("sklearn.feature_extraction.text.CountVectorizer", input="filename"), "input"),
        (PIPELINE, after("sklearn.preprocessing.FunctionTransformer", func={"function": "numpy.load"}), "not call"),
        (PIPELINE, after("sklearn.preprocessing.FunctionTransformer", func="numpy.load"), "'func' parameter"),
        (PIPELINE, {"steps": [["last", LIGHT]], "last__model_out": "file"}, "model_out"),
        (GRID, {"estimator": LIGHT, "param_grid": {"forced_splits": ["file"]}}, "forced_splits"),
        *((LIGHT["model"], {key: "1"}, key) for key in ("fs", "machines", "nodes", "mlist", "nthread", "config")),
        (LIGHT["model"], {"metric": "l2 output_model=file"}, "metric"),
    ],
)
def test_what_could_lead_to_code_a_file_or_the_network_is_refused(name, params, cause):
    with pytest.raises(InputError, match=cause):
        named(name, params, {})


@pytest.mark.parametrize("varied", [{"ranges": {"num_threads": [1, 8]}}, {"grid": {"forced_splits": ["file"]}}])
def test_a_search_may_not_vary_what_params_may_not_hold(varied):
    with pytest.raises(InputError, match="may not be given"):
        named(LIGHT["model"], {}, varied)


def test_a_parameter_is_judged_on_the_estimator_that_a_grid_swaps_in():
    voting = {"model": "sklearn.ensemble.VotingRegressor", "params": {"estimators": [["memory", RIDGE]]}}
    outer = {"model": "sklearn.compose.TransformedTargetRegressor", "params": {"regressor": voting}}
    pipeline = {"model": PIPELINE, "params": {"steps": [["last", RIDGE]]}}
    grid = {"regressor": [pipeline], "regressor__memory": ["cache"]}
    inner = {"model": GRID, "params": {"estimator": outer, "param_grid": {"regressor__memory": ["cache"]}}}
    for name, params, varied in (
        (GRID, {"estimator": outer, "param_grid": grid}, {}),
        (outer["model"], outer["params"], {"grid": grid}),
        (GRID, {"estimator": inner, "param_grid": {"estimator__regressor": [pipeline]}}, {}),
    ):
        with pytest.raises(InputError, match='Pipeline may not be given "memory"'):
            named(name, params, varied)


def test_a_grid_may_tune_the_estimator_that_it_swaps_in():
    grid = {"last": [{"model": "sklearn.svm.SVR"}], "last__C": [1, 10]}
    search = build(GRID, {"estimator": {"model": PIPELINE, "params": {"steps": [["last", RIDGE]]}}, "param_grid": grid})
    assert search.param_grid["last"][0].C == 1


def test_a_package_is_imported_only_once_it_is_listed(tmp_path, monkeypatch):
    (tmp_path / "house_models.py").write_text("from sklearn.linear_model import Ridge\nclass House(Ridge): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="LEANFIT_ESTIMATORS"):
        named("house_models.House", {}, {})
    assert "house_models" not in sys.modules
    monkeypatch.setenv("LEANFIT_ESTIMATORS", "scikit-learn, house_models")
    assert named("house_models.House", {}, {}).packages == ("house_models", "sklearn")
    monkeypatch.setenv("LEANFIT_ESTIMATORS", "none")
    with pytest.raises(InputError, match="None may be named"):
        named("house_models.House", {}, {})


def test_a_range_gives_whole_numbers_only_where_the_parameter_needs_them():
    ranges = {"max_depth": [1, 5], "ccp_alpha": [0, 1], "max_features": [1, 3], "min_impurity_decrease": [1e-4, 0.1]}
    settings = named("sklearn.tree.DecisionTreeRegressor", {}, {"ranges": ranges}).settings
    assert [each.name for each in settings if each.integer] == ["max_depth", "max_features"]
    assert [each.name for each in settings if each.log] == ["min_impurity_decrease"]
