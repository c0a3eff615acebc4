import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OutputCodeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from leanfit.errors import InputError
from leanfit.models.estimator import Estimator
from tests.models.samples import sample_of
from tests.problems import planted, result_of


def fitted(estimator, sample, seed=0):
    family = Estimator(estimator)
    arrays = family.fit(sample, np.empty(0), seed)
    return family.predict(arrays, sample.x), family.importance(arrays)


def test_name_and_task_come_from_the_last_step():
    family = Estimator(make_pipeline(StandardScaler(), SVC()))
    assert (family.name, family.tasks) == ("estimator:SVC", ("classification",))


@pytest.mark.parametrize("model", [PCA(), SVR, "svr"])
def test_what_cannot_predict_is_refused(model):
    with pytest.raises(InputError, match="not a scikit-learn regressor or classifier"):
        Estimator(model)


def test_weights_reach_the_last_step_and_the_original_stays_unfitted():
    sample, pipeline = sample_of(40, 3, 0), make_pipeline(StandardScaler(), Ridge())
    found, importance = fitted(pipeline, sample)
    assert not hasattr(pipeline[-1], "coef_")
    pipeline.fit(sample.x.T, sample.y, ridge__sample_weight=sample.weights)
    np.testing.assert_allclose(found[:, 0], pipeline.predict(sample.x.T))
    np.testing.assert_allclose(importance, np.abs(pipeline[-1].coef_))


def test_an_estimator_without_weights_takes_only_equal_ones():
    sample = sample_of(20, 2, 0)
    assert fitted(KNeighborsRegressor(), sample._replace(weights=np.ones(20)))[0].shape == (20, 1)
    with pytest.raises(InputError, match="KNeighborsRegressor takes no row weights"):
        fitted(KNeighborsRegressor(), sample)


def test_only_an_unseeded_estimator_follows_the_seed():
    sample = sample_of(30, 3, 0)
    free, fixed = (make_pipeline(ExtraTreesRegressor(2, max_depth=2, random_state=state)) for state in (None, 1))
    np.testing.assert_array_equal(fitted(free, sample, 1)[0], fitted(fixed, sample, 2)[0])
    assert not np.array_equal(fitted(free, sample, 1)[0], fitted(free, sample, 2)[0])


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), SVC(), SVC(decision_function_shape="ovo"), OutputCodeClassifier(SVC(), code_size=4)],
)
@pytest.mark.parametrize("seen", [2, 3])
def test_any_classifier_gives_probabilities_and_none_to_an_absent_class(model, seen):
    sample = sample_of(60, 2, seen)
    sample = sample._replace(y=sample.y + 1, classes=seen + 1, weights=np.ones(60))
    found = fitted(model, sample)[0]
    np.testing.assert_allclose(found.sum(axis=1), 1)
    assert not found[:, 0].any()
    assert (found.argmax(axis=1) == sample.y).mean() > 0.8


def test_rows_of_one_class_give_that_class():
    found, importance = fitted(SVC(), sample_of(10, 2, 2)._replace(y=np.ones(10)))
    assert (found == [0, 1]).all()
    assert list(importance) == [0, 0]


@pytest.mark.parametrize("model", [SVR(), make_pipeline(PCA(), Ridge())])
def test_there_is_no_importance_without_a_coefficient_for_each_input(model):
    assert fitted(model, sample_of(20, 3, 0))[1] is None


def test_a_search_finds_the_planted_column():
    keys = {"strategy": "steady-state", "search": {"population": 6, "generations": 3}, "cv": "2-fold", "outer": "none"}
    assert "x1" in result_of(planted(40, 4, lambda x: x[:, 1]), family=Estimator(SVR()), **keys).features


def test_an_estimator_that_overwrites_its_arguments_leaves_the_sample_alone():
    class Careless(Ridge):
        def fit(self, x, y, sample_weight):
            super().fit(x, y, sample_weight)
            x[:] = y[:] = sample_weight[:] = 0.0
            return self

    sample = sample_of(20, 2, 0)
    fitted(Careless(), sample)
    np.testing.assert_equal(sample, sample_of(20, 2, 0))


@pytest.mark.parametrize(("estimator", "family"), [(Ridge(), "ridge"), (LogisticRegression(tol=1e-8), "logistic")])
def test_an_estimator_eliminates_the_columns_that_the_same_built_in_family_does(estimator, family):
    frame = planted(80, 6, lambda x: 3 * x[:, 0] + 2 * x[:, 1])
    frame = frame.assign(y=frame.y > 0) if family == "logistic" else frame
    keys = {"strategy": "rfe-pca", "search": {"components": 0, "tuning": "none"}, "outer": "none", "cv": "3-fold"}
    found, expected = result_of(frame, family=Estimator(estimator), **keys), result_of(frame, model=family, **keys)
    assert found.features == expected.features
    assert {"x0", "x1"} <= set(found.features)
