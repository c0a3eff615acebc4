import itertools

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.errors import InputError
from leanfit.prediction.model_file import dump_model, load_model
from tests.prediction.test_formula import assert_spreadsheet_agrees
from tests.problems import finished_job, plan_of, planted, result_of


def linear(x):
    return 2 * x[:, 3] - 1.5 * x[:, 5] + x[:, 7]


@pytest.fixture(scope="module")
def frame():
    return planted(70, 12, linear, seed=1)


@pytest.fixture(scope="module")
def result(frame):
    return result_of(frame)


def test_the_default_finds_the_planted_columns_and_the_noise_level(result):
    assert (result.spec.strategy, result.features, result.verdict) == ("auto", ["x3", "x5", "x7"], "useful")
    assert result.estimate.low < 0.3 < result.estimate.high
    assert [point.size for point in result.front] == [0, 1, 2, 3, 4, 5, 6, 8, 12]
    assert result.front[0].score == result.baselines.constant.value
    assert result.front[1].score == pytest.approx(np.sqrt(1.5**2 + 1 + 0.3**2), rel=0.2)


@pytest.mark.parametrize("place", [2, 5])
def test_size_reproduces_a_point_of_the_front(frame, result, place):
    point = result.front[place]
    again = result_of(frame, size=point.size)
    assert (again.features, again.model.family) == (point.features, point.family)
    assert (again.estimate.value, again.estimate.low) == (point.score, point.low)


def test_max_size_cuts_the_front_and_adds_its_own_level(frame, result):
    cut = result_of(frame, max_size=7)
    assert cut.front[:7] == result.front[:7]
    assert [point.size for point in cut.front[7:]] == [7]


def test_among_500_columns_the_planted_ones_are_found():
    assert result_of(planted(60, 500, linear), max_size=5).features == ["x3", "x5", "x7"]


@pytest.mark.parametrize("classes", [False, True])
def test_an_interaction_that_no_single_column_reveals_is_found(classes):
    frame = planted(150, 300, lambda x: x[:, 2] * x[:, 9], noise=0.05)
    assert result_of(frame.assign(y=frame.y > 0) if classes else frame, max_size=4).features == ["x2", "x9"]


def test_noise_gets_the_constant_model_unless_columns_are_demanded():
    noise = planted(60, 10, lambda x: 0, noise=1.0, seed=1)
    result = result_of(noise)
    assert (result.features, result.model.family, result.verdict) == ([], "constant", "no-signal")
    assert result.estimate.value == result.baselines.constant.value
    assert "x4" in result_of(noise, keep="x4", max_size=2).features
    assert len(result_of(noise, size=2).features) == 2


def test_a_weak_but_real_signal_on_19_rows_gets_its_model_and_is_called_unclear():
    results = [result_of(planted(19, 3, lambda x: x[:, 0], noise=1.2, seed=seed)) for seed in range(8)]
    assert sum("x0" in result.features for result in results) >= 6
    assert sum(result.verdict == "unclear" for result in results) >= 4


def test_model_and_params_restrict_it(frame):
    result = result_of(frame, model="knn", params={"weights": "inverse"}, max_size=3)
    assert {point.family for point in result.front[1:]} == {"knn"}
    assert result.model.params["weights"] == "inverse"
    with pytest.raises(InputError, match="belong to one model"):
        plan_of(frame, params={"alpha": 1})


def test_with_costs_the_front_is_over_cost_and_a_budget_reproduces_a_point(frame):
    frame = frame.assign(cheap=frame.x3 + 0.02 * frame.x0).drop(columns=["x0", "x1", "x2", "x4", "x6"])
    keys = {"costs": {"x3": 20, "x5": 2}, "model": "ridge"}
    result = result_of(frame, **keys)
    assert (result.features, result.cost) == (["x5", "x7", "cheap"], 4)
    costs = [point.cost for point in result.front]
    assert costs == sorted(costs)
    point = next(point for point in result.front if point.cost == 3)
    assert result_of(frame, budget=3, **keys).features == point.features == ["x5", "cheap"]


def test_columns_that_go_together_are_chosen_all_or_none(frame):
    result = result_of(frame, together=[["x0", "x3"]], model="ridge")
    assert result.features == ["x0", "x3", "x5", "x7"]
    assert all(("x0" in point.features) == ("x3" in point.features) for point in result.front)


def test_sets_whose_total_is_between_two_levels_are_found():
    frame = planted(40, 20, lambda x: x[:, 8] + x[:, 17], noise=0.1)
    result = result_of(frame, together=[[f"x{i}..x{i + 4}"] for i in range(0, 20, 5)], model="ridge")
    assert result.features == [f"x{i}" for i in (*range(5, 10), *range(15, 20))]


@pytest.mark.parametrize("free", ["x0", "x0..x11"])
def test_free_columns_are_not_confused_with_guessing(frame, free):
    result = result_of(frame, costs={free: 0}, model="ridge")
    assert {"x3", "x5", "x7"} <= set(result.features)
    assert len(result.features) <= 4
    assert (result.front[0].size, result.front[1].size, result.front[1].cost) == (0, 1, 0)


def test_progress_shows_a_best_score_in_the_jobs_metric(frame):
    seen = []
    result_of(frame.assign(y=frame.y > 0), watch=seen.append)
    scores = [progress.best_score for progress in seen if progress.best_score is not None]
    assert scores == sorted(scores)
    assert 0.8 < scores[-1] <= 1


def test_one_row_far_outside_does_not_wreck_the_choice(frame):
    wild = frame.copy()
    wild.loc[0, "x3"] = 1e4
    assert set(result_of(wild).features) >= {"x3", "x5", "x7"}


@pytest.mark.parametrize("rows", [300, 900], ids=["equal weights", "learnt weights"])
def test_probabilities_of_three_classes_are_calibrated(rows):
    def odds(x):
        return np.exp(np.array([1.5 * x[0], -x[1], 0 * x[0]]).T)

    random = np.random.default_rng(0)
    frame, new = planted(rows, 3, lambda x: 0), random.normal(size=(3, 2000))
    cumulative = odds(frame.to_numpy().T).cumsum(axis=1)
    frame["y"] = np.array(list("abc"))[(random.random((rows, 1)) * cumulative[:, -1:] > cumulative).sum(axis=1)]
    model = finished_job(frame, size=2, model="blend").model
    true = odds(new) / odds(new).sum(axis=1, keepdims=True)
    given = model.predict(new[model.columns]).outputs
    assert np.abs(given - true).mean() < 0.08
    assert given.max(axis=1).mean() == pytest.approx(true.max(axis=1).mean(), abs=0.05)


def test_balanced_accuracy_calls_the_rare_class():
    frame = planted(200, 3, lambda x: x[:, 0], noise=1.0).assign(y=lambda frame: frame.y > 1.9)
    plain, balanced = (result_of(frame, size=1, metric=metric).scores for metric in ("accuracy", "balanced_accuracy"))
    assert plain["sensitivity"].value < 0.45 < 0.65 < balanced["sensitivity"].value


def test_an_exact_law_gets_its_one_column_and_no_other():
    frame = planted(60, 8, lambda x: x[:, 0])
    assert result_of(frame.assign(y=2 * frame.iloc[:, 0]), metric="r2").features == [frame.columns[0]]


def test_the_sizes_end_once_they_no_longer_pay():
    assert result_of(planted(80, 40, lambda x: 3 * x[:, 0])).front[-1].size < 24


def design(runs, law, noise):
    frame = pd.DataFrame(np.array(runs, float), columns=list("abcd"))
    return frame.assign(y=law(frame) + noise * np.random.default_rng(0).normal(size=len(frame)))


def test_a_factorial_gives_its_interactions_and_an_estimate_near_its_noise():
    corners = list(itertools.product((-1, 1), repeat=4))
    frame = design(corners, lambda f: 70 + 10 * f.a + 5 * f.c + 7 * f.d - 9 * f.a * f.c + 8 * f.a * f.d, 2.0)
    result = result_of(frame)
    assert (result.features, result.model.family, result.spec.outer) == (["a", "c", "d"], "quadratic", "16-fold")
    assert 1.2 < result.estimate.value < 4


def test_a_central_composite_design_gives_its_surface():
    def law(f):
        return 3 * f.a - 2 * f.b + 2 * f.a * f.b - 2.5 * f.a**2 - 1.5 * f.d**2

    runs = [*itertools.product((-1, 1), repeat=4), *(2 * np.eye(4)), *(-2 * np.eye(4)), *np.zeros((6, 4))]
    model, new = (
        leanfit.run(design(runs, law, 0.5), "y"),
        design(np.random.default_rng(1).uniform(-1, 1, (200, 4)), law, 0),
    )
    assert model.features == ["a", "b", "d"]
    assert np.std(model.predict(new) - new.y) < 0.3


@pytest.fixture(scope="module")
def growth():
    frame = planted(80, 5, lambda x: 3 + x[:, 0] - 0.7 * x[:, 1], noise=0.1)
    return frame.assign(y=np.exp(frame.y))


def test_a_product_of_effects_gets_the_logarithm_and_a_formula_that_cannot_blow_up(growth):
    model = leanfit.run(growth, "y")
    assert (model.features, model.result.model.log) == (["x0", "x1"], True)
    assert model.formula().equation[0].startswith("ln(y) = ")
    new = pd.DataFrame({"x0": [0.5, 4.0], "x1": [-0.5, -4.0]})
    with pytest.warns(leanfit.PredictionWarning):
        assert model.predict(new) == pytest.approx([np.exp(3.85), 3 * growth.y.max()], rel=0.05)
    assert_spreadsheet_agrees(load_model(dump_model(model.predictor)), new)


def test_the_logarithm_is_left_alone_where_it_does_not_pay_or_is_not_wanted(growth, frame):
    assert not result_of(growth, preprocess="none", max_size=2).model.log
    assert not result_of(frame.assign(y=frame.y - frame.y.min() + 1), max_size=3).model.log


def test_a_rare_class_inside_a_window_of_two_columns_is_found():
    frame = planted(150, 8, lambda x: x[:, 2] ** 2 + x[:, 6] ** 2, noise=0.0)
    assert result_of(frame.assign(y=frame.y < 0.5)).features == ["x2", "x6"]
