import msgpack
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.feature_selection import chi2, r_regression
from sklearn.linear_model import Ridge, lars_path
from sklearn.preprocessing import StandardScaler

from leanfit.data.folds import TrainingRows, locate
from leanfit.data.preprocessing.components import PrincipalComponents
from leanfit.evaluation.answering import answer
from leanfit.evaluation.cache import Cache
from leanfit.evaluation.codec import decode, encode
from leanfit.evaluation.requests import Candidates, Fit, Rank, Score, join, part_of
from leanfit.models.family import load_family
from leanfit.spec.schemes import Split
from tests.problems import problem_of

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(size=(60, 8)) * np.arange(1, 9)
Y = 8 * X[:, 0] + X[:, 3] - 0.3 * X[:, 6] + 0.2 * RANDOM.normal(size=60)
MASKS = (RANDOM.random((7, 8)) < 0.4) | np.eye(7, 8, dtype=bool)
FOLD = TrainingRows().within(Split(4), 2)
EVERY_COLUMN = np.ones(8, bool)


def ridges(masks, steps=()):
    return Candidates(load_family("ridge"), masks, np.ones((len(masks), 1)), steps)


@pytest.mark.parametrize(
    "whole",
    [Score(FOLD, ridges(MASKS), Split(5, 2), "mae", 0), Fit(FOLD, ridges(MASKS), 0, with_models=True)],
    ids=["score", "fit"],
)
def test_splitting_a_request_and_sending_it_as_bytes_changes_no_bit(whole):
    problem = problem_of(X, Y)
    sent = [decode(encode(part_of(whole, *ends))) for ends in ((0, 1), (1, 5), (5, 7))]
    received = [decode(encode(answer(decode(encode(problem)), part))) for part in sent]
    assert encode(join(received)) == encode(answer(problem, whole))


def test_components_are_learnt_on_the_training_rows_and_joined_to_the_columns():
    problem = problem_of(X, Y)
    train, test = locate(problem, FOLD)
    inputs = np.hstack([X[:, MASKS[0]], PCA(2).fit(X[train]).transform(X)])
    inputs = StandardScaler().fit(inputs[train]).transform(inputs)
    predictions = answer(problem, Fit(FOLD, ridges(MASKS[:1], (PrincipalComponents(2),)), 0)).predictions
    assert predictions[0, :, 0] == pytest.approx(Ridge().fit(inputs[train], Y[train]).predict(inputs[test]))


def test_filters_equal_scikit_learns():
    labels = Y > np.median(Y)

    def merit(method, problem):
        return answer(problem, Rank(TrainingRows(), method, EVERY_COLUMN)).merit

    assert merit("variance", problem_of(X, Y)) == pytest.approx(X.var(axis=0))
    assert merit("correlation", problem_of(X, Y)) == pytest.approx(np.abs(r_regression(X, Y)))
    assert merit("chi2", problem_of(X, labels, classes=2)) == pytest.approx(chi2(X, labels)[0])


def test_the_lasso_ranks_columns_as_least_angle_regression_takes_them_up():
    merit = answer(problem_of(X, Y), Rank(TrainingRows(), "lasso", EVERY_COLUMN)).merit
    expected = lars_path(StandardScaler().fit_transform(X), Y - Y.mean(), method="lasso")[1]
    assert np.argsort(-merit)[:3].tolist() == expected[:3] == [0, 3, 6]


@pytest.mark.parametrize(
    "message",
    [
        {b"os.system": ["true"]},
        {b"family": "os.system"},
        {b"array": ["|O", [1], b"12345678"]},
        {b"array": ["<f8", [2], b"12345678"]},
        msgpack.ExtType(3, b"true"),
    ],
)
def test_a_message_cannot_name_code_or_hold_objects(message):
    with pytest.raises(ValueError, match=r"os\.system|numbers|too small|max_ext_len"):
        decode(msgpack.packb(message))


def test_the_cache_drops_the_least_recently_used_and_forgets_a_problem():
    cache, made = Cache(25_000), []
    for key in "abacab":
        cache.get("problem", key, lambda key=key: made.append(key) or np.zeros(1250))
    assert made == list("abcb")
    cache.forget("problem")
    assert cache.used == 0
