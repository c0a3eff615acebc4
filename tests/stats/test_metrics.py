import numpy as np
import pytest
from sklearn import metrics as sk

from leanfit.stats.metrics import METRICS
from leanfit.tasks.held_out import HeldOutTargets
from tests.problems import task_of

REGRESSION = {
    "rmse": sk.root_mean_squared_error,
    "mse": sk.mean_squared_error,
    "mae": sk.mean_absolute_error,
    "mape": sk.mean_absolute_percentage_error,
    "r2": sk.r2_score,
    "nmse": lambda *a, **k: 1 - sk.r2_score(*a, **k),
}


def of_labels(score, **fixed):
    return lambda y, p, **k: score(y, p.argmax(axis=1), **fixed, **k)


def classification(classes):
    def of_probabilities(score, **fixed):
        return lambda y, p, **k: score(y, p[:, 1] if classes == 2 else p, **fixed, **k)

    both = {
        "accuracy": of_labels(sk.accuracy_score),
        "error": of_labels(sk.zero_one_loss),
        "balanced_accuracy": of_labels(sk.balanced_accuracy_score),
        "f1": of_labels(sk.f1_score, average="binary" if classes == 2 else "macro"),
        "mcc": of_labels(sk.matthews_corrcoef),
        "roc_auc": of_probabilities(sk.roc_auc_score, multi_class="ovr"),
        "log_loss": of_probabilities(sk.log_loss),
        "brier": of_probabilities(sk.brier_score_loss),
    }
    two = {"sensitivity": of_labels(sk.recall_score), "specificity": of_labels(sk.recall_score, pos_label=0)}
    two |= {"ppv": of_labels(sk.precision_score), "npv": of_labels(sk.precision_score, pos_label=0)}
    two |= {"average_precision": of_probabilities(sk.average_precision_score)}
    return both | two if classes == 2 else both


CASES = [(0, *case) for case in REGRESSION.items()] + [(k, *case) for k in (2, 3) for case in classification(k).items()]


def draw(classes, rows=60, candidates=3):
    random = np.random.default_rng(1)
    weights = random.uniform(0.5, 2, rows)
    if not classes:
        return random.normal(size=rows), random.normal(size=(candidates, rows, 1)), weights
    votes = random.integers(1, 5, size=(candidates, rows, classes))  # few values, so many ties
    return np.arange(rows) % classes * 1.0, votes / votes.sum(axis=2, keepdims=True), weights


def truth_of(y, classes, starts=None, weights=None, repetitions=1):
    weights = np.ones(len(y)) if weights is None else weights
    return HeldOutTargets(task_of(classes), np.array(y, float), weights, np.array(starts or [0, len(y)]), repetitions)


@pytest.mark.parametrize(("classes", "name", "expected"), CASES, ids=[f"{name}-{k}" for k, name, _ in CASES])
def test_a_metric_equals_scikit_learns(classes, name, expected):
    y, predictions, weights = draw(classes)
    values, _ = METRICS[name].evaluate(truth_of(y, classes, weights=weights), predictions)
    assert values == pytest.approx([expected(y, each, sample_weight=weights) for each in predictions])


@pytest.mark.parametrize(("classes", "name"), [case[:2] for case in CASES])
def test_a_candidates_value_does_not_depend_on_its_batch(classes, name):
    y, predictions, weights = draw(classes, rows=240, candidates=9)
    truth = truth_of(y, classes, list(range(0, 241, 10)), weights, repetitions=2)
    together = METRICS[name].evaluate(truth, predictions)
    for candidate in range(9):
        alone = METRICS[name].evaluate(truth, predictions[[candidate]])
        assert alone[0][0] == together[0][candidate]
        assert np.array_equal(alone[1][0], together[1][candidate])


def test_folds_are_pooled_and_repetitions_averaged():
    truth = truth_of([0, 0, 0, 0], 0, [0, 1, 2, 3, 4], repetitions=2)
    value, by_fold = METRICS["rmse"].evaluate(truth, np.array([[[1.0], [7.0], [2.0], [2.0]]]))
    assert value[0] == pytest.approx((5 + 2) / 2)
    assert by_fold.tolist() == [[1, 7, 2, 2]]


def test_auc_averages_the_folds_that_hold_both_classes():
    y, predictions, _ = draw(2)
    y[10:25] = 0
    expected = [sk.roc_auc_score(y[rows], predictions[0, rows, 1]) for rows in (slice(10), slice(25, 60))]
    value, _ = METRICS["roc_auc"].evaluate(truth_of(y, 2, [0, 10, 25, 60]), predictions)
    assert value[0] == pytest.approx(np.mean(expected))


def test_tpr_over_fpr_is_finite_without_false_positives_and_ranks_by_tpr():
    called = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0]])
    values, _ = METRICS["tpr_fpr"].evaluate(truth_of([1, 1, 0, 0], 2), np.eye(2)[called])
    assert values == pytest.approx([0, 3, 6, 2])
