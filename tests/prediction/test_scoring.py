import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from leanfit import InputError
from tests.trials import CAUSES, forming, quick_run, run_on

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")


@pytest.fixture(scope="module")
def depth():
    return run_on(forming(), "depth", CAUSES, metric="rmse")


@pytest.fixture(scope="module")
def quality():
    return run_on(forming(80), "quality", CAUSES[:2], metric="balanced_accuracy")


def test_regression_scores_equal_scikit_learns(depth):
    fresh = forming(200, seed=1)
    validation, predicted = depth.score(fresh), depth.predict(fresh)
    assert validation.estimate.value == pytest.approx(metrics.root_mean_squared_error(fresh.depth, predicted))
    assert validation.scores["r2"].value == pytest.approx(metrics.r2_score(fresh.depth, predicted))
    guesses = np.full(200, forming().depth.mean())
    assert validation.constant.value == pytest.approx(metrics.root_mean_squared_error(fresh.depth, guesses))
    assert validation.estimate.low < validation.estimate.value < validation.estimate.high
    assert validation.verdict == "useful"


def test_class_scores_are_those_of_the_predictions_whatever_the_new_shares(quality):
    fresh = forming(400, seed=1).query("quality == 'BAD' or trial % 5 == 0")
    scores, predicted, bad = quality.score(fresh).scores, quality.predict(fresh), fresh.quality == "BAD"
    assert scores["balanced_accuracy"].value == pytest.approx(metrics.balanced_accuracy_score(fresh.quality, predicted))
    assert scores["sensitivity"].value == pytest.approx(metrics.recall_score(bad, predicted == "BAD"))
    assert scores["roc_auc"].value == pytest.approx(metrics.roc_auc_score(bad, quality.predict_proba(fresh)[:, 0]))


def test_a_shuffled_target_is_not_called_useful(depth):
    fresh = forming(200, seed=1)
    assert depth.score(fresh.assign(depth=fresh.depth.to_numpy()[::-1])).verdict == "no-signal"


def test_rows_without_a_target_are_left_out_with_a_note(depth):
    fresh = forming(30, seed=1)
    validation = depth.score(fresh.assign(depth=fresh.depth.where(fresh.index >= 4)))
    assert validation.rows == 26
    assert validation.estimate == depth.score(fresh[4:]).estimate
    assert any("Left out 4 rows" in note for note in validation.notes)


def test_a_class_that_the_model_never_saw_counts_as_a_mistake(quality):
    fresh = forming(50, seed=1)
    fresh.loc[:9, "quality"] = "TORN"
    validation = quality.score(fresh)
    assert validation.scores["accuracy"].value == pytest.approx((quality.predict(fresh) == fresh.quality).mean())
    assert any('"TORN"' in note for note in validation.notes)


def test_metrics_that_need_both_classes_are_left_out_with_one(quality):
    scores = quality.score(forming(50, seed=1).query("quality == 'GOOD'")).scores
    assert "accuracy" in scores
    assert not {"roc_auc", "sensitivity"} & scores.keys()


def test_a_target_whose_square_overflows_is_refused(depth):
    with pytest.raises(InputError, match=r"holds 1e\+308"):
        depth.score(forming(3).assign(depth=[1.0, 1e308, 2.0]))


def test_cells_near_the_largest_float_give_finite_scores(depth):
    fresh = forming(30, seed=1)
    fresh.loc[:1, "thickness_mm"] = [1.7e308, -1.7e308]
    scores = depth.score(fresh).scores.values()
    assert np.isfinite([(score.value, score.low, score.high) for score in scores]).all()


def test_one_row_can_be_scored(depth):
    row = forming(1, seed=1)
    assert depth.score(row).estimate.value == pytest.approx(abs(depth.predict(row)[0] - row.depth[0]))


def test_the_jobs_weights_count_where_the_table_has_them():
    columns = [*CAUSES, "depth", "stages"]
    model, fresh = quick_run(forming()[columns], "depth", weights="stages", metric="mae"), forming(60, seed=1)
    expected = metrics.mean_absolute_error(fresh.depth, model.predict(fresh), sample_weight=fresh.stages)
    assert model.score(fresh).estimate.value == pytest.approx(expected)
    assert model.score(fresh.drop(columns="stages")).estimate.value != pytest.approx(expected)


@pytest.mark.parametrize("spoil", [lambda frame: frame.drop(columns="depth"), lambda frame: frame.assign(depth=None)])
def test_a_table_without_true_values_is_refused(depth, spoil):
    with pytest.raises(InputError, match="needs the true values"):
        depth.score(spoil(forming()))


def test_the_training_rows_are_known_again_also_above_new_ones_but_not_when_run_again(depth, quality):
    old, fresh = forming(), forming(10, seed=1)
    assert depth.score(old).warnings[0].startswith("These are the rows that the model was fitted to")
    assert depth.score(pd.concat([old, fresh])).warnings[0].startswith("The first 40 of these are")
    assert "flatters" in quality.score(forming(80)).warnings[0]
    assert depth.score(fresh).warnings == depth.score(old.assign(depth=old.depth + 0.1)).warnings == []
