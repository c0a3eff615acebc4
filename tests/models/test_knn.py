import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from leanfit.models.neighbours.knn import FAMILY
from tests.models.samples import SCHEMES, batch_of, folds_of, sample_of, settings_of, task_of


def predictions(sample, new, **params):
    return FAMILY.predict(FAMILY.fit(sample, settings_of(FAMILY, len(new), sample.classes, **params), 0), new)


@pytest.mark.parametrize(("rows", "inputs", "k"), [(40, 3, 1), (40, 3, 7), (3000, 2, 5), (1100, 6, 200), (70, 300, 5)])
@pytest.mark.parametrize("weights", ["equal", "inverse", "linear"])
@pytest.mark.parametrize("classes", [0, 3])
def test_predictions_agree_with_scikit_learn(rows, inputs, k, weights, classes):
    sample, new = sample_of(rows, inputs, classes)._replace(weights=np.ones(rows)), sample_of(299, inputs, 0, seed=1).x
    span = np.linalg.norm(np.ptp(sample.x, axis=1))
    theirs = {"equal": "uniform", "inverse": "distance", "linear": lambda distances: 1 - distances / span}[weights]
    reference = (KNeighborsClassifier if classes else KNeighborsRegressor)(k, weights=theirs).fit(sample.x.T, sample.y)
    expected = reference.predict_proba(new.T) if classes else reference.predict(new.T)[:, None]
    np.testing.assert_allclose(predictions(sample, new, k=k, weights=weights), expected, atol=1e-10)


@pytest.mark.parametrize("k", [1, 4, 60, 5000])
def test_every_row_as_near_as_the_last_votes_with_its_weight(k):
    sample, new = sample_of(900, 2, 0), np.round(3 * sample_of(250, 2, 0, seed=1).x)
    sample.x[:] = np.round(2 * sample.x)
    distances = cdist(new.T, sample.x.T)
    votes = (distances <= np.sort(distances)[:, [min(k, 900) - 1]]) * sample.weights
    np.testing.assert_allclose(predictions(sample, new, k=k)[:, 0], votes @ sample.y / votes.sum(axis=1), atol=1e-12)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize(("rows", "inputs"), [(50, 3), (333, 2), (210, 20), (77, 130)])
def test_folds_that_share_one_tree_each_see_only_their_own_rows_and_span(scheme, rows, inputs):
    sample, folds = sample_of(rows, inputs, 0), folds_of(rows, scheme)
    batch = batch_of(FAMILY, [range(inputs)], 0, k=4, weights="linear")
    expected = []
    for fold in range(folds.total):
        train = sample.part(np.arange(inputs), folds.train(fold))
        distances = cdist(sample.x[:, folds.test(fold)].T, train.x.T)
        closeness = (1 - distances / np.linalg.norm(np.ptp(train.x, axis=1))).clip(1e-12)
        votes = (distances <= np.sort(distances)[:, [3]]) * closeness * train.weights
        expected.extend(votes @ train.y / votes.sum(axis=1))
    found = FAMILY.cross_predict(task_of(FAMILY, sample, folds), batch).predictions
    np.testing.assert_allclose(found[0, :, 0], expected, atol=1e-10)


def test_a_row_absurdly_far_away_still_gets_a_prediction():
    assert np.isfinite(predictions(sample_of(30, 2, 0), np.array([[1e300], [-np.inf]]))).all()


def test_copies_of_a_wide_row_tie():
    sample = sample_of(90, 600, 0)
    sample.x[:] = np.tile(sample.x[:, :30], 3)
    expected = np.average(sample.y.reshape(3, -1), axis=0, weights=sample.weights.reshape(3, -1))
    np.testing.assert_allclose(predictions(sample, sample.x[:, :30] + 0.01, k=1)[:, 0], expected, atol=1e-12)


def test_a_narrow_candidate_is_the_same_beside_wide_ones():
    task = task_of(FAMILY, sample_of(70, 300, 3), folds_of(70, "repeated"))
    subsets = [range(300), range(5), range(100, 240)]
    together = FAMILY.cross_predict(task, batch_of(FAMILY, subsets, 3, weights="inverse")).predictions
    for subset, found in zip(subsets, together, strict=True):
        alone = FAMILY.cross_predict(task, batch_of(FAMILY, [subset], 3, weights="inverse")).predictions[0]
        np.testing.assert_array_equal(found, alone)


@pytest.mark.parametrize("inputs", [2, 300])
def test_with_inverse_weights_a_training_row_gets_its_own_target(inputs):
    sample = sample_of(30, inputs, 0)
    np.testing.assert_allclose(predictions(sample, sample.x, weights="inverse")[:, 0], sample.y, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "value"),
    [("y", np.full(10, 3.0)), ("y", np.zeros(9)), ("x", np.zeros((3, 10))), ("outputs", [2]), ("settings", [0.0, 0.0])],
)
def test_arrays_that_would_index_out_of_bounds_fail_the_check(name, value):
    arrays = FAMILY.fit(sample_of(10, 2, 3), settings_of(FAMILY, 2, 3), 0)
    assert not FAMILY.check(arrays | {name: np.array(value)}, 2, 3)
