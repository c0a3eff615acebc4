import numpy as np
import pytest

from leanfit.errors import InputError
from tests.problems import QUICK, plan_of, planted, result_of


def table(rows=30):
    return planted(rows, 6, lambda x: x[:, 0]).assign(day=np.arange(rows) * 1.5)


@pytest.mark.parametrize(
    ("keys", "field", "words"),
    [
        ({"max_sise": 3}, "max_sise", 'Did you mean "max_size"'),
        ({"strategy": "steady"}, "strategy", 'Did you mean "steady-state"'),
        ({"model": "rige"}, "model", 'Did you mean "ridge"'),
        ({"model": "logistic"}, "model", "cannot do regression"),
        ({"search": {"populaton": 5}}, "search.populaton", 'Did you mean "search.population"'),
        ({"search": {"population": 10**6}}, "search.population", "less than or equal to 2000"),
        ({"params": {"alfa": 1}}, "params.alfa", 'Did you mean "alpha"'),
        ({"params": {"alpha": -1}}, "params.alpha", "cannot be -1"),
        ({"params": {"alpha": "big"}}, "params.alpha", "should be a number"),
        ({"metric": "f1"}, "metric", "not for regression"),
        ({"cv": "1-fold"}, "cv", "at least 2 folds"),
        ({"cv": "none"}, "cv", "10-fold, 5x2 or loo"),
        ({"outer": "31-fold"}, "outer", "needs 31 rows, and the table has 30"),
        ({"outer": "100x5", "repeats": 100}, "outer", "the limit is 5,000"),
        ({"time": "day", "cv": "5x2"}, "cv", "later rows"),
        ({"size": 9}, "size", "only 7 columns"),
        ({"size": 4, "max_size": 2}, "size", "more than"),
        ({"max_size": 1, "keep": ["x0", "x1"]}, "keep", "needs 2 columns"),
        ({"budget": 0.5}, "budget", "cheapest allowed choice costs 1"),
        ({"time_limit": float("nan")}, "time_limit", "cannot be nan"),
    ],
)
def test_an_impossible_spec_is_refused_by_its_key(keys, field, words):
    with pytest.raises(InputError, match=words) as refusal:
        plan_of(table(), **(QUICK | keys))
    assert refusal.value.field == field


def test_ten_folds_run_on_19_rows_and_are_refused_on_8():
    assert result_of(table(19), cv="10-fold", **QUICK).estimate.value > 0
    with pytest.raises(InputError, match="10-fold needs 10 rows, and the table has 8"):
        plan_of(table(8), cv="10-fold", **QUICK)


def test_default_folds_are_cut_to_what_the_table_allows():
    assert result_of(table(8), **QUICK).spec.cv == "8-fold"


@pytest.mark.parametrize("metric", ["roc_auc", "tpr_fpr"])
def test_metrics_that_need_both_classes_refuse_leave_one_out(metric):
    with pytest.raises(InputError, match="undefined"):
        plan_of(table().assign(y=["a", "b"] * 15), metric=metric, cv="loo", **QUICK)


def test_default_folds_leave_room_for_both_classes_where_the_metric_needs_them():
    frame = planted(12, 6, lambda x: x[:, 4], noise=0.0).assign(y=lambda frame: frame.y > frame.y.median())
    frame["x4"] += 5 * frame.y
    result = result_of(frame, metric="roc_auc", size=1, **QUICK)
    assert (result.stability.frequency, result.estimate.value) == ({"x4": 1.0}, 1.0)
    lots = frame.sort_values("y").assign(lot=list("pqr") * 4)  # each holds both classes
    assert plan_of(lots, metric="roc_auc", groups="lot", **QUICK).spec.outer == "3-fold"


def test_folds_that_never_hold_both_classes_are_refused_where_the_metric_needs_them():
    frame = table(12).assign(y=["a", "b"] * 6)
    with pytest.raises(InputError, match='undefined with "cv" 10-fold'):  # an outer fold leaves 9 rows
        plan_of(frame, metric="roc_auc", cv="10-fold", **QUICK)
    with pytest.raises(InputError, match='undefined with "outer" 6-fold'):
        plan_of(frame.assign(lot=list("pqrstu") * 2), metric="roc_auc", groups="lot", outer="6-fold", **QUICK)


def test_repetitions_that_would_fill_the_memory_are_refused():
    with pytest.raises(InputError, match="Use fewer repetitions") as refusal:
        plan_of(table(5000), cv="2500x2", **QUICK)
    assert refusal.value.field == "cv"


@pytest.mark.parametrize(
    ("cases", "keys", "expected"),
    [
        (24, {}, "accuracy"),
        (10, {}, "roc_auc"),
        (10, {"metric": "accuracy"}, "accuracy"),
        (10, {"outer": "loo"}, "brier"),
        (10, {"cv": "loo"}, "brier"),
        (2, {}, "brier"),
    ],
)
def test_the_default_metric_suits_the_classes_and_the_folds(cases, keys, expected):
    frame = planted(60, 3, lambda x: x[:, 0])
    assert plan_of(frame.assign(y=frame.y.rank() <= cases), **keys).metric == expected
