import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.interface.running import plan_for


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture
def replicates(random):
    cells = np.repeat(random.normal(size=(40, 11)), 3, axis=0) + 0.05 * random.normal(size=(120, 11))
    return pd.DataFrame(cells, columns=[*"abcdefghij", "y"]).sample(frac=1, random_state=0)


@pytest.fixture
def walks(random):
    return pd.DataFrame(random.normal(size=(150, 7)).cumsum(axis=0), columns=[*"abcdef", "y"])


def test_replicates_with_random_outcomes_are_not_useful_and_the_other_reading_is_shown(replicates):
    model = leanfit.run(replicates, target="y", workers=1)
    assert model.verdict != "useful"
    assert model.estimate.value > 0.9 * replicates.y.std()
    # The mean of two other repeats, each with a deviation of 0.05, misses a third by 0.05 * sqrt(1.5).
    assert model.scope.other.value == pytest.approx(0.061, rel=0.5)
    assert "On new specimens" in repr(model)
    assert model.scope.other_on in repr(model)
    assert leanfit.run(replicates, workers=1, **model.spec.model_dump()).estimate == model.estimate


def test_replicates_with_random_classes_are_not_useful(replicates):
    model = leanfit.run(replicates.assign(y=replicates.y.groupby(replicates.index // 3).transform("mean") > 0), "y")
    assert model.verdict != "useful"
    assert model.scores["accuracy"].value < 0.75 < 0.95 < model.scope.other.value


def test_random_walks_are_not_useful_against_a_guess_that_follows_the_last_rows(walks):
    model = leanfit.run(walks, target="y", workers=1)
    assert (model.scope.on, model.scope.recent_guess) == ("later rows", True)
    assert model.verdict != "useful"
    y = walks.y.to_numpy()
    last, mean = (
        np.sqrt(np.mean([(y[start : start + 20] - guess(y[:start])) ** 2 for start in range(50, 150, 20)]))
        for guess in (lambda past: past[-1], np.mean)
    )
    assert 0.7 * last < model.baselines.constant.value < min(1.05 * last, mean)


def test_inputs_that_only_tell_the_time_do_not_beat_a_guess_that_follows_the_trend(random):
    cells = np.linspace(0, 4, 120)[:, None] + 0.3 * random.normal(size=(120, 9))
    model = leanfit.run(pd.DataFrame(cells, columns=[*"abcdefgh", "y"]), target="y", workers=1)
    assert (model.scope.on, model.scope.recent_guess) == ("later rows", True)
    assert model.verdict != "useful"
    assert model.baselines.constant.value == pytest.approx(0.3, rel=0.2)  # the noise about the line


def test_a_real_effect_among_drifting_columns_is_useful(walks, random):
    walks["a"] = random.normal(size=150)
    model = leanfit.run(walks.assign(y=3 * walks.a + 0.1 * walks.y), target="y", workers=1)
    assert (model.scope.on, model.verdict) == ("later rows", "useful")


def test_independent_rows_have_one_reading(replicates):
    scope = leanfit.run(replicates[replicates.index % 3 == 0], target="y", workers=1).scope
    assert (scope.on, scope.other, scope.recent_guess) == ("new rows", None, False)


def test_schemes_give_way_to_related_rows_that_the_user_did_not_name(walks, replicates):
    plan = plan_for(walks, {"target": "y", "cv": "5x2", "outer": "loo"})
    assert (plan.spec.cv, plan.spec.outer) == ("2-fold", "10-fold")
    assert sum("stands for it" in note for note in plan.dataset.notes) == 2
    assert plan_for(replicates, {"target": "y", "outer": "100-fold"}).spec.outer == "40-fold"
