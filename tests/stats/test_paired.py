import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import f1_score

from leanfit.stats.metrics import METRICS
from leanfit.stats.paired import FoldScores, fold_scores, holm, paired_p
from leanfit.tasks.held_out import HeldOutTargets
from tests.problems import task_of


def truth_of(y, folds, repetitions=1, classes=0):
    starts = np.linspace(0, len(y), folds * repetitions + 1).astype(int)
    return HeldOutTargets(task_of(classes, int(classes == 2)), y.astype(float), np.ones(len(y)), starts, repetitions)


def test_for_a_mean_it_is_the_paired_t_test_with_nadeau_and_bengios_variance():
    y, first, second = np.random.default_rng(0).normal(size=(3, 100))
    truth, second = truth_of(y, 5, 2), 2 * second
    plain = stats.ttest_rel(*(((guess - y) ** 2).reshape(10, 10).mean(axis=1) for guess in (first, second)))
    corrected = plain.statistic * np.sqrt((1 / 10) / (1 / 10 + 10 / 40))
    scores = [fold_scores(METRICS["mse"], truth, guess[:, None]) for guess in (first, second)]
    assert paired_p(*scores) == pytest.approx(2 * stats.t.sf(abs(corrected), 9))


def test_folds_of_one_row_have_a_part_in_f1():
    y, called = np.random.default_rng(0).integers(2, size=(2, 20))
    scores = fold_scores(METRICS["f1"], truth_of(y, 20, classes=2), np.eye(2)[called])
    without = np.array([f1_score(np.delete(y, row), np.delete(called, row)) for row in range(20)])
    assert scores.value == pytest.approx(f1_score(y, called))
    assert scores.folds[0] == pytest.approx(20 * scores.value - 19 * without)


@pytest.mark.parametrize("metric", ["rmse", "r2", "accuracy", "roc_auc", "mcc"])
def test_equally_good_procedures_are_seldom_told_apart_and_unequal_ones_mostly_are(metric):
    random, classes, chances = np.random.default_rng(0), 2 * ("classification" in METRICS[metric].tasks), []
    for _ in range(150):
        y = random.permutation(np.arange(200) % 2)
        guesses = y + random.normal(size=(3, 200)) * [[0.3], [0.3], [2]]
        outputs = np.stack([1 - guesses, guesses], axis=2) if classes else guesses[..., None]
        one, same, worse = (fold_scores(METRICS[metric], truth_of(y, 5, classes=classes), each) for each in outputs)
        chances.append([paired_p(one, same), paired_p(one, worse)])
    false, found = (np.array(chances) < 0.05).mean(axis=0)
    assert false <= 0.05
    assert found > 0.9


def test_no_spread_among_few_folds_is_not_certainty():
    none, one = FoldScores(0.0, np.zeros((1, 3))), FoldScores(0.1, np.full((1, 3), 0.1))
    assert paired_p(none, none) == 1
    assert paired_p(none, one) == stats.binomtest(3, 3).pvalue


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(0, 0.1), max_size=8), st.floats(0.01, 0.3))
def test_holms_values_reject_what_his_procedure_rejects(chances, level):
    rejected = []
    for at in np.argsort(chances):
        if chances[at] * (len(chances) - len(rejected)) > level:
            break
        rejected.append(at)
    assert set(np.flatnonzero(holm(np.array(chances)) <= level)) == set(rejected)
