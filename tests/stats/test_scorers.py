import numpy as np
import pytest
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error, recall_score

import leanfit
from leanfit.errors import InputError
from leanfit.stats import scorers
from tests.problems import QUICK, planted

TABLE = planted(50, 4, lambda x: 2 * x[:, 1])
CLASSES = TABLE.assign(y=np.where(TABLE.y + TABLE.x0 > 0.5, "bad", "good"))
BRIEF = QUICK | {"search": {"population": 6, "generations": 2}, "cv": "2-fold", "outer": "2-fold", "workers": 1}


def test_a_scorer_of_scikit_learns_agrees_with_the_built_in_metric_and_is_known_by_name():
    model = leanfit.run(TABLE, "y", metric=get_scorer("neg_mean_absolute_error"), **BRIEF)
    own, built_in = model.estimate, model.scores["mae"]
    assert (model.metric, "x1" in model.features) == ("scorer:neg_mean_absolute_error", True)
    assert own.value == pytest.approx(-built_in.value)
    assert own.high - own.low == pytest.approx(built_in.high - built_in.low, rel=0.25)


def test_a_users_scorer_sees_the_labels_and_its_model_can_be_used_without_it(tmp_path, monkeypatch):
    scorer = make_scorer(recall_score, pos_label="bad")
    model = leanfit.run(CLASSES, "y", metric=scorer, **BRIEF | {"model": "logistic"})
    expected = recall_score(CLASSES.y, model.predict(CLASSES), pos_label="bad")
    assert model.score(CLASSES).estimate.value == pytest.approx(expected)
    model.save(tmp_path / "job")
    monkeypatch.setattr(scorers, "_OWN", {})
    loaded = leanfit.load(tmp_path / "job")
    assert "recall_score" in repr(loaded)
    assert loaded.score(CLASSES).metric in loaded.scores.keys() - {loaded.metric}


def test_the_default_strategy_reports_a_scorer_of_probabilities():
    model = leanfit.run(CLASSES, "y", metric="scorer:neg_log_loss", keep="x0", outer="2-fold", workers=1)
    assert model.estimate.value == pytest.approx(-model.scores["log_loss"].value)


@pytest.mark.parametrize(
    ("metric", "cause"), [(get_scorer("accuracy"), "cannot score this job"), (mean_absolute_error, "make_scorer")]
)
def test_a_scorer_that_cannot_work_is_refused_before_the_search(metric, cause):
    with pytest.raises(InputError, match=cause):
        leanfit.run(TABLE, "y", metric=metric, **BRIEF)
