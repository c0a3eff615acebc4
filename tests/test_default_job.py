"""Awkward tables, from end to end under the default settings."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import leanfit
from tests.problems import planted


def test_a_class_of_one_row_beside_two_of_75_runs_and_is_named():
    frame = planted(151, 3, lambda x: x[:, 0]).sort_values("y").assign(y=["low"] * 75 + ["high"] * 75 + ["odd"])
    model = leanfit.run(frame, "y", workers=1)
    assert any('"odd" (1 row)' in note for note in model.notes)
    assert "x0" in model.features
    assert model.verdict == "useful"
    np.testing.assert_allclose(model.predict_proba(frame).sum(axis=1), 1)


def test_the_auc_of_three_classes_is_scikit_learns_one_against_rest():
    frame, fresh = (planted(60, 3, lambda x: x[:, 0], noise=0.7, seed=seed) for seed in (0, 1))
    frame, fresh = (each.assign(y=pd.qcut(each.y, [0, 0.2, 0.5, 1], list("abc"))) for each in (frame, fresh))
    model = leanfit.run(frame, "y", metric="roc_auc", workers=1)
    expected = roc_auc_score(fresh.y.astype(str), model.predictor.predict(fresh).whole.outputs, multi_class="ovr")
    assert model.score(fresh).estimate.value == pytest.approx(expected)


def test_units_do_not_change_the_choice_even_beside_identical_columns():
    frame = planted(50, 5, lambda x: x[:, 0] - x[:, 1]).assign(twin=lambda frame: frame.x4)
    other_units = frame.assign(x0=frame.x0 * 1e9 + 1e12, x1=frame.x1 * 1e-9)
    plain, scaled = (leanfit.run(each, "y", workers=1) for each in (frame, other_units))
    assert plain.features == scaled.features == ["x0", "x1"]
    assert scaled.failures == 0
    np.testing.assert_allclose(scaled.predict(other_units), plain.predict(frame), atol=1e-6)


def test_a_twin_of_a_cause_is_its_stand_in():
    frame = planted(50, 4, lambda x: x[:, 0] - x[:, 1]).assign(twin=lambda frame: frame.x0)
    model = leanfit.run(frame, "y", workers=1)
    assert model.failures == 0
    assert sorted(model.features) in (["x0", "x1"], ["twin", "x1"])
    assert {"x0", "twin"} & {other.name for column in model.columns for other in column.stand_ins}


def test_one_usable_column_is_chosen():
    assert leanfit.run(planted(30, 1, lambda x: x[:, 0]).assign(same=1), "y", workers=1).features == ["x0"]
