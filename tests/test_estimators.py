import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from leanfit import InputError, JobSpec, LeanClassifier, LeanRegressor
from tests.trials import CAUSES, QUICK, forming, quick_run

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")

FRAME = forming(60)
X, DEPTH = FRAME[["clamp_bar", *CAUSES, "lubricant"]], FRAME.depth
TINY = {**QUICK, "search": {"population": 8, "generations": 2}, "workers": 1}


def regressor(**keys):
    return LeanRegressor(**{**QUICK, "workers": 1, "size": 3, **keys})


def folds_of(estimator):
    """The rows of each outer fold."""
    held_out = estimator.result_._origin.held_out
    return {frozenset(rows.tolist()) for rows in np.split(held_out.rows, held_out.truth.starts[1:-1])}


@pytest.mark.parametrize("estimator", [LeanRegressor(**TINY), LeanClassifier(**TINY)], ids=["regressor", "classifier"])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks_pass(estimator):
    checks = estimator_checks.check_estimator(estimator, on_fail=None)
    # scikit-learn runs its array API check only if an environment variable was set before SciPy was imported.
    unpassed = {check["check_name"]: check["exception"] for check in checks if check["status"] != "passed"}
    assert len(checks) > 50
    assert unpassed.keys() <= {"check_array_api_input"}, unpassed


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_scikit_learns_checks_of_names_and_output_pass(check):
    check("LeanRegressor", LeanRegressor(**TINY))


def test_every_spec_key_that_applies_is_a_parameter():
    parameters = {*LeanRegressor().get_params(), *LeanClassifier().get_params()}
    for_files = {"sheet", "header", "encoding", "separator", "skip", "transpose"}
    for_y = {"target", "task", "per_target", "event", "horizon"}
    assert set(JobSpec.model_fields) - parameters == {"weights", "transform", *for_y, *for_files}
    assert parameters - set(JobSpec.model_fields) == {"target_transform", "workers"}


def test_it_gives_what_run_gives():
    fitted = regressor(target_transform="log").fit(X, DEPTH, sample_weight=FRAME.stages)
    job = quick_run(X, DEPTH, size=3, transform="log", weights=FRAME.stages)
    assert fitted.result_.estimate == job.estimate
    np.testing.assert_array_equal(fitted.predict(X), job.predict(X))


def test_names_go_in_and_out_and_columns_are_matched_by_name():
    fitted = regressor().fit(X, DEPTH)
    assert list(fitted.get_feature_names_out()) == CAUSES
    assert list(fitted.get_support(indices=True)) == [1, 2, 3]
    for other in (X[X.columns[::-1]], X[CAUSES]):
        np.testing.assert_array_equal(fitted.predict(other), fitted.predict(X))
        np.testing.assert_array_equal(fitted.transform(other), X[CAUSES].to_numpy())
    pd.testing.assert_frame_equal(fitted.set_output(transform="pandas").transform(X[X.columns[::-1]]), X[CAUSES])
    with pytest.raises(InputError, match="thickness_mm"):
        fitted.transform(X.drop(columns="thickness_mm"))


def test_arrays_and_frames_can_stand_for_each_other_with_a_warning():
    expected = regressor().fit(X, DEPTH).predict(X)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(regressor().fit(X, DEPTH).predict(X.to_numpy()), expected)
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(regressor().fit(X.to_numpy(), DEPTH).predict(X), expected)
    numbered = pd.DataFrame(X.to_numpy())
    np.testing.assert_allclose(regressor().fit(numbered, DEPTH).predict(numbered), expected)


def test_classes_are_in_numpys_order_with_probabilities_to_match():
    y = FRAME.quality.map({"BAD": "apt to tear", "GOOD": "Sound"})
    fitted = LeanClassifier(**QUICK, workers=1).fit(X, y)
    assert list(fitted.classes_) == list(np.unique(y)) != fitted.result_.classes
    np.testing.assert_array_equal(fitted.classes_[fitted.predict_proba(X).argmax(axis=1)], fitted.predict(X))
    chosen = X[fitted.result_.features]
    peer = make_pipeline(StandardScaler(), RidgeClassifier()).fit(chosen, y)
    assert fitted.score(X, y) >= peer.score(chosen, y) >= 0.85


def test_rows_with_a_missing_target_are_dropped():
    y = (FRAME.quality == "BAD").astype(float).where(FRAME.index > 2)
    fitted = LeanClassifier(**TINY).fit(X, y)
    assert (fitted.result_.rows, list(fitted.classes_)) == (57, [0.0, 1.0])


def test_it_selects_in_a_pipeline_and_is_tuned_by_a_grid_search():
    pipeline = make_pipeline(regressor(drop="lubricant"), LinearRegression())
    search = GridSearchCV(pipeline, {"leanregressor__size": np.array([1, 3])}, cv=2, error_score="raise").fit(X, DEPTH)
    assert search.best_params_ == {"leanregressor__size": 3}
    assert search.best_score_ > 0.9


def test_the_settings_of_the_users_estimator_can_be_reached():
    estimator = regressor(model=Ridge(), keep=CAUSES, outer="none", cv=2).set_params(model__alpha=1e9)
    np.testing.assert_allclose(estimator.fit(X, DEPTH).predict(X), DEPTH.mean(), rtol=1e-5)


def test_a_one_shot_iterator_survives_clone_pickle_and_refitting():
    estimator = regressor(cv=KFold(4).split(X))
    copies = [clone(estimator), pickle.loads(pickle.dumps(estimator)), estimator.fit(X, DEPTH)]
    copies += [clone(estimator), pickle.loads(pickle.dumps(estimator)), regressor().set_params(cv=KFold(4).split(X))]
    assert len({copy.fit(X, DEPTH).result_.search_score for copy in copies}) == 1


def test_the_search_and_the_estimate_use_exactly_the_given_folds():
    splitter = KFold(4, shuffle=True, random_state=3)
    fitted = regressor(cv=splitter, metric="mse", params={"alpha": 1e-9}).fit(X[CAUSES], DEPTH)
    theirs = cross_val_predict(make_pipeline(StandardScaler(), LinearRegression()), X[CAUSES], DEPTH, cv=splitter)
    assert fitted.result_.search_score == pytest.approx(np.mean((theirs - DEPTH) ** 2))
    assert folds_of(fitted) == {frozenset(test.tolist()) for _, test in splitter.split(X)}


@pytest.mark.parametrize("cv", [None, GroupKFold(3), KFold(4), ShuffleSplit(3, random_state=0)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_no_group_is_split_whatever_the_splitter(cv):
    groups = np.arange(60) % 12
    folds = folds_of(regressor(cv=cv).fit(X, DEPTH, groups=groups))
    assert sum(len(set(groups[list(rows)])) for rows in folds) == 12


def test_a_splitter_in_time_trains_only_on_the_past():
    fitted = regressor(cv=TimeSeriesSplit(3)).fit(X, DEPTH)
    assert "forward" in fitted.result_.estimate.method
    assert min(map(min, folds_of(fitted))) > 0


def test_repeated_splits_keep_their_shape_with_a_note():
    result = regressor(cv=RepeatedKFold(n_splits=3, n_repeats=2, random_state=0)).fit(X, DEPTH).result_
    assert result.spec.cv == "2x3"
    assert any("stands for them" in note for note in result.notes)


@pytest.mark.parametrize("cv", [[], [([0, 1], [99])], [(range(60), [])]])
def test_splits_that_do_not_fit_the_table_are_refused(cv):
    with pytest.raises(InputError, match='"cv"'):
        regressor(cv=cv).fit(X, DEPTH)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("names", [[900, 902, 904], [0.5, 1.5, 2.5], [0, 1, 2], ["a", 7, "b"]])
def test_columns_named_by_numbers_are_matched_by_name(names):
    frame = FRAME[CAUSES].set_axis(names, axis="columns")
    fitted = regressor(size=2).fit(frame, DEPTH)
    reordered = frame[names[::-1]]
    np.testing.assert_array_equal(fitted.predict(reordered), fitted.predict(frame))
    np.testing.assert_array_equal(fitted.predict(frame.to_numpy()), fitted.predict(frame))
    np.testing.assert_array_equal(fitted.transform(reordered), fitted.transform(frame))


@pytest.mark.parametrize("table", [X, pd.DataFrame(FRAME[CAUSES].to_numpy())])
def test_the_same_index_labels_in_another_order_stop_the_job(table):
    shuffled = DEPTH.sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="different orders"):
        regressor().fit(table, shuffled)
    with pytest.raises(InputError, match="different orders"):
        quick_run(table, DEPTH, weights=shuffled.abs())
