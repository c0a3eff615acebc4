"""Whole jobs with a user's estimator, against the same estimator fitted by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import leanfit
from leanfit.errors import InputError, JobError

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({name: RANDOM.uniform(100, 200, 60) for name in ("force", "speed", "heat")})
X["alloy"] = RANDOM.choice(["A", "B", "C"], 60)
TABLE = X.assign(y=np.exp(X.force / 50 + (X.alloy == "B") + 0.05 * RANDOM.normal(size=60)))
BRIEF = {"strategy": "steady-state", "search": {"population": 8, "generations": 3}, "cv": "2-fold", "outer": "none"}


def run(model, table=TABLE, **keys):
    return leanfit.run(table, "y", model=model, workers=1, **BRIEF | keys)


def by_name(numbers, last):
    scale = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_pipeline(ColumnTransformer([("scale", scale, numbers), ("code", OneHotEncoder(), ["alloy"])]), last)


@pytest.mark.parametrize(
    "estimator",
    [PoissonRegressor(), GammaRegressor(), TransformedTargetRegressor(Ridge(), func=np.log, inverse_func=np.exp)],
)
def test_an_estimator_gets_the_target_in_its_own_units(estimator):
    x = StandardScaler().fit_transform(X[["force"]])
    found = run(estimator, keep="force", size=1).predict(X)
    np.testing.assert_allclose(found, clone(estimator).fit(x, TABLE.y).predict(x), rtol=1e-6)


def test_a_column_transformer_gets_raw_named_columns_and_survives_saving(tmp_path):
    table = TABLE.assign(force=X.force.mask(X.index % 20 == 0))
    model = run(by_name(["force", "speed"], GammaRegressor(alpha=0.01)), table, max_size=2, outer="2-fold")
    assert set(model.features) == {"force", "alloy"}
    assert model.spec.drop == ("heat",)
    expected = by_name(["force"], GammaRegressor(alpha=0.01)).fit(table, table.y).predict(table)
    model.save(tmp_path / "job")
    with pytest.warns(leanfit.PredictionWarning):
        found = [each.predict(table[["alloy", "force"]]) for each in (model, leanfit.load(tmp_path / "job"))]
    np.testing.assert_allclose(found, [expected, expected])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")
@pytest.mark.parametrize("blanks", [False, True])
def test_a_pipeline_that_takes_neither_text_nor_blanks_still_works(blanks):
    table = TABLE.assign(force=X.force.mask(blanks & (X.index % 20 == 0)))
    model = run(make_pipeline(StandardScaler(), Ridge()), table, keep=["force", "alloy"], size=2)
    new = pd.DataFrame({"force": [150, np.nan, 190], "alloy": ["A", "B", "B"]})

    def coded(rows):
        levels = {level: rows.alloy == level for level in "ABC"}
        return pd.DataFrame({"force": rows.force.fillna(table.force.mean()), **levels})

    expected = make_pipeline(StandardScaler(), Ridge()).fit(coded(table), table.y).predict(coded(new))
    np.testing.assert_allclose(model.predict(new), expected)


def test_the_default_strategy_takes_a_pipeline_and_never_a_logarithm_of_its_own():
    model = leanfit.run(TABLE, "y", model=by_name(["force", "speed"], Ridge()), outer="2-fold", workers=1)
    assert set(model.features) >= {"force", "alloy"}
    assert (model.model.family, model.model.log) == ("sklearn.pipeline.Pipeline", False)


def test_elimination_traces_a_pipelines_coefficients_to_the_columns():
    search = {"grid": {"logisticregression__C": [1e-6, 10]}}
    pipeline, table = by_name(["force", "speed", "heat"], LogisticRegression()), TABLE.assign(y=X.alloy == "B")
    model = run(pipeline, table, strategy="rfe-pca", search=search)
    assert ("alloy" in model.features, model.model.params["logisticregression__C"]) == (True, 10)


def test_parsimony_tunes_a_parameter_and_the_model_is_fitted_with_it():
    search = {"population": 8, "generations": 2, "ranges": {"ridge__alpha": [1, 500]}}
    pipeline = make_pipeline(StandardScaler(), Ridge(7))
    model = run(pipeline, strategy="parsimony", search=search, keep="force", size=1)
    alpha = model.model.params["ridge__alpha"]
    assert 1 < alpha < 7
    expected = pipeline.set_params(ridge__alpha=alpha).fit(X[["force"]], TABLE.y).predict(X[["force"]])
    np.testing.assert_allclose(model.predict(X), np.maximum(expected, 0))


@pytest.mark.parametrize("keys", [{}, {"strategy": "auto", "search": {}}])
def test_a_failure_quotes_the_estimator(keys):
    with pytest.raises(JobError, match=r"GammaRegressor.*ValueError: Some value\(s\) of y are out of the valid range"):
        run(GammaRegressor(), TABLE.assign(y=TABLE.y - 30), **keys)


def test_a_misspelt_column_in_a_pipeline_is_refused():
    with pytest.raises(InputError, match='Did you mean "force"'):
        run(by_name(["forse"], Ridge()))


def test_a_pipeline_with_a_function_of_the_users_runs_here_on_named_columns():
    model = run(make_pipeline(FunctionTransformer(lambda x: np.exp(x[["force"]] / 50)), Ridge()), keep="force", size=1)
    assert (model.features, model.model.family) == (["force"], "estimator:Ridge")


def test_a_saved_model_needs_its_package_to_be_listed(tmp_path, monkeypatch):
    run("lightgbm.LGBMRegressor", params={"n_estimators": 2}, size=1).save(tmp_path / "job")
    assert leanfit.load(tmp_path / "job").model.params == {"n_estimators": 2}
    monkeypatch.setenv("LEANFIT_ESTIMATORS", "sklearn")
    with pytest.raises(InputError, match=r"cannot be used here.*LEANFIT_ESTIMATORS"):
        leanfit.load(tmp_path / "job")
