import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.feature_selection import RFE, RFECV, SelectKBest, chi2
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from leanfit.data.folds import TrainingRows, make_folds
from leanfit.errors import InputError
from leanfit.evaluation.answering import answer
from leanfit.evaluation.codec import encode
from leanfit.evaluation.requests import Score
from leanfit.search.base import BEST, Context
from leanfit.search.steps import Branches, TimeUp
from leanfit.spec.schemes import Split
from tests.problems import finished_job, plan_of, planted, result_of, timeless

BARE = {"components": 0, "tuning": "none"}
SMALL = {"strategy": "rfe-pca", "params": {"trees": 15}, "outer": "none"}


def signal(x):
    return 3 * x[:, 0] + 2 * x[:, 1] + 1.5 * x[:, 2]


def cancer():
    return load_breast_cancer(as_frame=True).frame.rename(columns={"target": "y"})


def search(frame, answers=np.inf, **keys):
    """One search on all rows, with time for that many answers. Returns its result and its requests."""
    plan, asked = plan_of(frame, **{"strategy": "rfe-pca", **keys}), []

    def drive(steps):
        reply, resume = None, steps.send
        while True:
            try:
                request = resume(reply)
            except StopIteration as end:
                return end.value
            try:
                if request is None:
                    reply = None
                elif isinstance(request, Branches):
                    reply = [drive(branch) for branch in request.steps]
                elif len(asked) >= answers:
                    raise TimeUp
                else:
                    asked.append(request)
                    reply = answer(plan.problem, request)
            except TimeUp as error:
                reply, resume = error, steps.throw
            else:
                resume = steps.send

    context = Context(plan.problem, plan.spec, plan.family, plan.space, TrainingRows(), Split(5), 0, lambda *_: None)
    return drive(plan.strategy.search(context)), asked


def test_the_elimination_is_scikit_learns():
    frame = planted(60, 9, signal, noise=2)
    result, _ = search(frame, model="ridge", params={"alpha": 1e-9}, metric="mse", search=BARE)
    x, folds = frame.drop(columns="y").to_numpy(), make_folds(plan_of(frame).problem, np.arange(60), Split(5))
    model = make_pipeline(StandardScaler(), LinearRegression())
    how = {"importance_getter": "named_steps.linearregression.coef_"}
    splits = [(folds.train(fold), folds.test(fold)) for fold in range(5)]
    peer = RFECV(model, cv=splits, scoring="neg_mean_squared_error", **how).fit(x, frame.y)
    assert [step.size for step in result.history] == list(range(9, 0, -1))
    assert [step.best for step in result.history] == pytest.approx(-peer.cv_results_["mean_test_score"][::-1])
    assert result.proposals[BEST].mask.tolist() == peer.support_.tolist()
    assert result.front[4].mask.tolist() == RFE(model, n_features_to_select=5, **how).fit(x, frame.y).support_.tolist()


def test_ties_go_to_the_fewest_columns():
    frame = planted(60, 6, lambda x: x[:, 4] > 0, noise=0).assign(x4=lambda frame: frame.x4 + 9 * frame.y)
    result, _ = search(frame, search={"components": 0})
    assert np.flatnonzero(result.proposals[BEST].mask).tolist() == [4]


def test_the_whole_pipeline_on_the_papers_table():
    frame = cancer()
    finished = finished_job(frame, **SMALL | {"outer": "3-fold"}, search={"one_by_one": 1, "step": 0.4})
    result = finished.result
    assert result.estimate.value > 0.93
    assert result.components.kmo == pytest.approx(0.832, abs=5e-4)
    assert result.components.bartlett_p < 1e-9
    assert sum(result.components.explained_variance[:2]) == pytest.approx(0.998, abs=5e-4)
    assert result.components.count in (1, 2)
    assert len(finished.model.columns) == 30
    assert any("every column must still be measured" in note for note in result.notes)


def test_the_chi_square_filter_keeps_what_scikit_learn_keeps():
    frame = cancer()
    result = result_of(frame, **SMALL, search=BARE | {"filter": "chi2", "filter_share": 0.2, "eliminate": False})
    assert result.features == list(SelectKBest(chi2, k=6).fit(frame.drop(columns="y"), frame.y).get_feature_names_out())


def test_elimination_starts_from_what_the_variance_filter_leaves():
    frame = planted(60, 8, signal) * [1, 9, 9, 1, 9, 1, 9, 1, 1]
    result, _ = search(frame, **SMALL, search=BARE | {"filter": "variance"})
    assert np.flatnonzero(result.front[-1].mask).tolist() == [1, 2, 4, 6]


def test_with_every_stage_off_it_is_the_model_on_all_columns():
    result = result_of(planted(40, 5, signal), **SMALL, search=BARE | {"eliminate": False})
    assert (len(result.features), result.components, result.evaluations) == (5, None, 1)


def test_a_wide_table_loses_a_share_a_step_and_keeps_the_planted_columns():
    frame = planted(100, 500, signal)
    result = result_of(frame, strategy="rfe-pca", model="extra-trees", max_size=5, outer="none")
    sizes = [step.size for step in result.runs[0].history]
    assert sizes[:3] == [500, 400, 320]
    assert sizes[-50:] == list(range(50, 0, -1))
    assert {"x0", "x1", "x2"} <= set(result.features)
    assert max(point.size for point in result.front) == 5
    assert result.components is None


@pytest.mark.parametrize("stages", [{}, {"filter": "variance", "eliminate": False}, {"one_by_one": 1, "step": 0.7}])
@pytest.mark.parametrize(
    ("keys", "holds"),
    [
        ({"size": 6}, lambda chosen: len(chosen) == 6),
        ({"keep": ["x7", "x6"], "max_size": 3}, lambda chosen: {6, 7} <= chosen and len(chosen) <= 3),
        ({"together": ["x0", "x4", "x5"], "max_size": 4}, lambda chosen: len(chosen & {0, 4, 5}) in (0, 3)),
        ({"together": ["x0", "x4", "x5"], "size": 2}, lambda chosen: len(chosen - {0, 4, 5}) == len(chosen) == 2),
        ({"costs": {"x0": 9}, "budget": 2}, lambda chosen: 0 not in chosen and len(chosen) <= 2),
    ],
)
def test_whatever_it_puts_forward_is_allowed(keys, holds, stages):
    result, _ = search(planted(50, 8, signal), **SMALL, **keys, search=stages)
    assert all(
        holds(set(np.flatnonzero(proposal.mask).tolist())) for proposal in [result.proposals[BEST], *result.front]
    )
    assert not result.proposals[BEST].candidate.preprocessing


def test_the_grid_picks_the_best_of_all_its_points():
    frame = planted(80, 6, signal)
    result, asked = search(frame, search={"grid": {"trees": [1, 30], "min_leaf": [1, 30]}})
    points = [request for request in asked if isinstance(request, Score)]
    assert len({encode(request.candidates) for request in points}) == 3 * 2 * 4
    assert result.proposals[BEST].loss == min(answer(plan_of(frame).problem, request).loss[0] for request in points)
    assert result.proposals[BEST].candidate.settings[0, [0, 2]].tolist() == [30, 1]


def test_halving_gives_a_third_of_the_points_three_times_the_rows():
    halving = {"tuning": "halving", "grid": {"trees": [1, 10, 20], "min_leaf": [1, 100]}, "components": 0}
    result, asked = search(planted(300, 4, signal), **SMALL, search=halving)
    rounds = [request.rows.most for request in asked if isinstance(request, Score)]
    assert rounds == [33] * 18 + [100] * 6 + [None] * 2
    assert result.proposals[BEST].candidate.settings[0, 2] == 1


@pytest.mark.parametrize("answers", [12, 30, 70])
def test_when_time_is_up_it_returns_an_allowed_subset(answers):
    result, asked = search(planted(60, 10, signal), answers, **SMALL, max_size=3, time_limit=60)
    assert len(asked) == answers
    assert result.proposals[BEST].mask[0]
    assert result.proposals[BEST].mask.sum() <= 3


def test_with_no_time_for_a_step_it_has_nothing():
    with pytest.raises(TimeUp):
        search(planted(60, 10, signal), 3, **SMALL)


def test_workers_do_not_change_the_result():
    frame = planted(40, 5, signal).assign(kind=list("abcd") * 10)
    first, second = (result_of(frame, workers=workers, **SMALL | {"outer": "2-fold"}) for workers in (1, 3))
    assert timeless(first) == timeless(second)
    assert first.components.kmo is not None


@pytest.mark.parametrize(
    ("keys", "field", "words"),
    [
        ({"budget": 2, "search": {"components": 1}}, "search.components", "every column"),
        ({"model": "knn"}, "model", "cannot rank"),
        ({"max_size": 2, "search": {"eliminate": False}}, "search.eliminate", '{"eliminate": True}'),
        ({"search": {"filter": "chi2"}}, "search.filter", '"x0" has lower'),
        ({"task": "regression", "search": {"filter": "chi2"}}, "search.filter", "needs classes"),
        ({"search": {"grid": {"tree": [5]}}}, "search.grid.tree", 'Did you mean "trees"'),
        ({"search": {"grid": {"trees": [0]}}}, "search.grid.trees", '^"search.grid.trees" cannot be 0'),
        ({"search": {"grid": {"trees": []}}}, "search.grid", "at least one"),
        ({"search": {"grid": {"trees": [1] * 40, "min_leaf": [1] * 40}}}, "search.grid", "combinations"),
    ],
)
def test_what_cannot_run_is_refused_with_its_key(keys, field, words):
    with pytest.raises(InputError, match=words) as refusal:
        plan_of(planted(40, 4, lambda x: signal(x) > 0, noise=0), strategy="rfe-pca", **keys)
    assert refusal.value.field == field
