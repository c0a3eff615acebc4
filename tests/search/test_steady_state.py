import itertools

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from leanfit.data.folds import TrainingRows, make_folds
from leanfit.errors import InputError
from leanfit.evaluation.requests import Scores
from leanfit.search.base import BEST, Context
from leanfit.spec.schemes import Split
from tests.problems import QUICK, finished_job, plan_of, planted, result_of

STEADY = {"strategy": "steady-state", "outer": "none"}


def linear(x):
    return 2 * x[:, 3] - 1.5 * x[:, 5] + x[:, 7]


def context_of(plan, seed=0):
    split = Split.parse(plan.spec.cv, seed)
    return Context(plan.problem, plan.spec, plan.family, plan.space, TrainingRows(), split, seed, lambda *_: None)


def search_with(fitness, plan):
    """Runs the search on a fake fitness, and returns its result and every mask that it asked about."""
    steps, asked, answer = plan.strategy.search(context_of(plan)), [], None
    try:
        while True:
            if (request := steps.send(answer)) is None:
                continue
            masks = request.candidates.masks
            asked.extend(masks)
            loss = fitness(masks).astype(float)
            answer = Scores(loss, loss[:, None], np.zeros(len(masks)))
    except StopIteration as stop:
        return stop.value, np.array(asked)


@pytest.mark.parametrize(
    ("keys", "sizes"),
    [
        ({}, {1, 2, 3, 4, 5}),
        ({"size": 5}, {5}),
        ({"size": 5, "search": {"representation": "mask"}}, {5}),
    ],
)
def test_among_500_columns_every_candidate_is_valid_and_new_and_the_planted_ones_win(keys, sizes):
    plan = plan_of(planted(30, 500, linear), model="ridge", **STEADY, **keys)
    result, asked = search_with(lambda masks: -masks[:, [17, 250, 499]].sum(axis=1), plan)
    assert set(asked.sum(axis=1)) == sizes
    assert len(np.unique(asked, axis=0)) == len(asked) == result.evaluations
    assert result.proposals[BEST].mask[[17, 250, 499]].all()
    best = [generation.best for generation in result.history]
    assert len(best) == 101
    assert best == sorted(best, reverse=True)


def ridge_errors(frame, columns, folds):
    x, y = StandardScaler().fit_transform(frame.drop(columns="y"))[:, columns], frame.y.to_numpy()
    models = [Ridge().fit(x[folds.train(f)], y[folds.train(f)]) for f in range(folds.total)]
    errors = [np.mean((model.predict(x[folds.test(f)]) - y[folds.test(f)]) ** 2) for f, model in enumerate(models)]
    return errors, [model.predict(x) for model in models]


def folds_of_the_search(plan):
    seed = int(np.random.SeedSequence([0, 0, 0]).generate_state(1)[0]) >> 2
    return make_folds(plan.problem, np.arange(len(plan.problem.y)), Split.parse(plan.spec.cv, seed))


@pytest.mark.parametrize("cv", ["10-fold", "5x2", "loo"])
def test_on_a_small_table_it_matches_exhaustive_search(cv):
    frame, keys = planted(16, 6, lambda x: x[:, 1] - x[:, 4], noise=1.0), {"model": "ridge", "cv": cv, "max_size": 2}
    folds = folds_of_the_search(plan_of(frame, **STEADY, **keys))
    subsets = [list(subset) for size in (1, 2) for subset in itertools.combinations(range(6), size)]
    error, best = min((np.mean(ridge_errors(frame, subset, folds)[0]), subset) for subset in subsets)
    result = result_of(frame, **STEADY, **keys)
    assert result.features == [f"x{column}" for column in best]
    assert result.search_score == pytest.approx(error)


def test_the_best_folds_model_ships_when_asked_for():
    frame, keys = planted(40, 8, linear), {"model": "ridge", "size": 3, "search": {"final_model": "best-fold"}}
    errors, predictions = ridge_errors(frame, [3, 5, 7], folds_of_the_search(plan_of(frame, **STEADY, **keys)))
    model = finished_job(frame, **STEADY, **keys).model
    shipped = model.predict(frame[["x3", "x5", "x7"]].to_numpy().T).point
    assert shipped == pytest.approx(predictions[np.argmin(errors)])


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_it_finds_an_interaction_that_no_single_column_reveals(task):
    frame = planted(90, 12, lambda x: x[:, 2] * x[:, 9], noise=0.05)
    if task == "classification":
        frame["y"] = np.where(frame.y > 0, "GOOD", "BAD")
    result = result_of(frame, max_size=2, cv="5-fold", search={"population": 30, "generations": 8}, **STEADY)
    assert result.model.family == ("network" if task == "regression" else "svm")
    assert result.features == ["x2", "x9"]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({}, ("dfdp", "mask", None, 5, {})),
        ({"search": {"variant": "dfs"}}, ("dfs", "mask", None, 5, {"hidden": 6})),
        ({"search": {"variant": "orig"}}, ("orig", "indexes", 5, None, {"hidden": 6})),
        ({"size": 3, "params": {"hidden": 2}}, ("orig", "indexes", 3, None, {"hidden": 2})),
    ],
)
def test_the_variants_are_the_papers(keys, expected):
    spec = plan_of(planted(30, 8, linear), **STEADY, **keys).spec
    assert (spec.search["variant"], spec.search["representation"], spec.size, spec.max_size, spec.params) == expected
    paper = {"population": 50, "generations": 100, "crossover": 0.75, "mutation": 0.25, "elite": 5}
    assert spec.search.items() >= paper.items()
    assert (spec.cv, spec.metric) == ("10-fold", "mse")


def test_one_usable_column_is_chosen():
    assert result_of(planted(20, 1, lambda x: x[:, 0]), **QUICK).features == ["x0"]


def test_repeats_give_their_statistics_and_the_best_one_ships():
    result = result_of(planted(30, 20, linear, noise=2.0), repeats=4, outer="none", **QUICK)
    scores = [run.search_score for run in result.runs]
    assert len(set(scores)) == 4
    assert result.features == result.runs[np.argmin(scores)].features
    statistics = result.run_statistics
    assert (statistics.mean, statistics.deviation) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    assert sum(statistics.sizes.values()) == 4


def test_an_elite_as_large_as_the_population_is_refused():
    with pytest.raises(InputError, match="elite"):
        plan_of(planted(30, 8, linear), search={"population": 5, "elite": 5}, **STEADY)
