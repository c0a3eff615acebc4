import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score

from leanfit.errors import JobError
from leanfit.evaluation.answering import answer
from leanfit.models.estimator import Estimator
from leanfit.search.steady_state import SteadyState
from leanfit.study.progress import CLOCK_KEY
from tests.problems import QUICK, finished_job, planted, result_of, timeless

STRATEGIES = {
    "auto": {},
    "steady-state": QUICK,
    "parsimony": QUICK | {"strategy": "parsimony"},
    "rfe-pca": {"strategy": "rfe-pca", "model": "ridge"},
}
every_strategy = pytest.mark.parametrize("keys", STRATEGIES.values(), ids=STRATEGIES)


def linear(x):
    return 2 * x[:, 3] - 1.5 * x[:, 5]


def labelled(frame):
    return frame.assign(y=np.where(frame.y > 0, "GOOD", "BAD"))


class Log(dict):
    recall, record = dict.get, dict.__setitem__


@every_strategy
def test_one_and_four_workers_give_one_result_and_its_spec_gives_it_again(keys):
    frame = planted(40, 8, linear)
    alone = result_of(frame, workers=1, **keys)
    assert timeless(alone) == timeless(result_of(frame, workers=4, **keys))
    assert timeless(alone) == timeless(result_of(frame, **alone.spec.model_dump(mode="json")))


@every_strategy
def test_a_job_resumed_from_half_of_its_log_gives_the_same_result(keys):
    frame, log = labelled(planted(40, 8, linear)), Log()
    whole = result_of(frame, log=log, **keys)
    half = Log(list(log.items())[: len(log) // 2])
    assert timeless(result_of(frame, log=half, **keys)) == timeless(whole)
    assert half | {CLOCK_KEY: b""} == log | {CLOCK_KEY: b""}


@every_strategy
def test_a_held_out_rows_prediction_owes_nothing_to_its_own_fold(keys):
    """With one size and one model there is no choice on the outer folds, so the whole path is tested."""
    keys = keys | {"model": "ridge", "size": 1}
    frame = planted(40, 8, lambda x: 10 * x[:, 3])
    before = finished_job(frame, **keys).held_out
    first, *others = before.rows[before.truth.fold == 0]
    frame.loc[[first, *others], "y"] += np.arange(1 + len(others))
    frame.iloc[others, :-1] *= 1.5
    after = finished_job(frame, **keys).held_out
    assert after.rows[0] == first
    assert after.predictions[0] == before.predictions[0]
    assert after.predictions[-1] != before.predictions[-1]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("classes", [False, True])
def test_pure_noise_fools_the_search_but_is_not_called_useful(seed, classes):
    frame = planted(44, 100, lambda x: 0, noise=1.0, seed=seed)
    result = result_of(labelled(frame) if classes else frame, strategy="steady-state", model="ridge")
    assert result.search_score < 0.75 * result.baselines.constant.value
    assert result.estimate.value > 1.3 * result.search_score
    assert result.verdict != "useful"


def test_the_estimate_is_the_error_of_the_held_out_predictions_and_near_the_truth():
    frame = planted(200, 10, linear, noise=0.5)
    finished = finished_job(frame, metric="rmse", max_size=2, **QUICK)
    result, held_out = finished.result, finished.held_out
    residuals = held_out.predictions[:, 0] - frame.y.to_numpy()[held_out.rows]
    assert result.estimate.value == pytest.approx(np.sqrt(np.mean(residuals**2)))
    assert 0.4 < result.estimate.low < 0.5 < result.estimate.high < 0.65
    assert result.baselines.constant.value == pytest.approx(frame.y.std(), rel=0.05)
    assert result.baselines.all_features.value == pytest.approx(0.5, rel=0.15)
    assert (result.verdict, result.stability.index) == ("useful", 1.0)
    assert result.stability.frequency == {"x3": 1.0, "x5": 1.0}


def test_without_outer_folds_nothing_honest_is_claimed():
    for keys in STRATEGIES.values():
        result = result_of(planted(40, 8, linear), outer="none", **keys)
        assert (result.estimate, result.verdict, result.stability, result.scores) == (None, None, None, {})
        assert all(point.low is None for point in result.front)


def test_a_column_is_described_by_its_worth_its_stand_ins_and_its_effect():
    frame = planted(150, 8, linear, noise=0.1)
    frame["twin"] = frame.x3 + 0.1 * frame.x0
    first, second = result_of(frame, size=2, drop="x0", **QUICK).columns
    assert (first.name, [other.name for other in first.stand_ins], second.stand_ins) == ("x3", ["twin"], [])
    assert first.importance == pytest.approx(4 * frame.x3.var(), rel=0.1)
    assert second.importance == pytest.approx(2.25 * frame.x5.var(), rel=0.1)
    assert np.polyfit(second.effect.values, second.effect.curves["y"], 1)[0] == pytest.approx(-1.5, rel=0.05)


def test_a_second_outcome_that_gives_most_of_the_gain_is_questioned():
    frame = planted(80, 8, linear, noise=3.0)
    frame["final weight"] = frame.y + frame.x0
    result = result_of(frame, drop="x0", **QUICK)
    assert result.notes[0] == result.warnings[0]
    assert result.warnings[0].endswith('Is it known before the outcome? If not, run again with drop="final weight"')
    assert not result_of(planted(80, 8, linear), **QUICK).warnings


def test_a_logarithm_is_undone_without_bias():
    frame = planted(600, 4, lambda x: x[:, 0], noise=0.8).assign(y=lambda frame: np.exp(frame.y))
    predictions = finished_job(frame, transform="log", **QUICK).held_out.predictions
    assert predictions.mean() == pytest.approx(frame.y.mean(), rel=0.05)  # exp alone would give 0.73 of it


class Fussy(RegressorMixin, BaseEstimator):
    def __init__(self, most=0, seconds=0.0):
        self.most, self.seconds = most, seconds

    def fit(self, x, y):
        time.sleep(self.seconds)
        if x.shape[1] > self.most:
            raise ArithmeticError("too wide for me")
        self.model_ = Ridge().fit(x, y)
        return self

    def predict(self, x):
        return self.model_.predict(x)


FEW = {"strategy": "steady-state", "cv": "2-fold", "outer": "2-fold", "search": {"population": 10, "generations": 2}}


def test_candidates_that_fail_rank_last_and_are_counted():
    result = result_of(planted(30, 6, linear), family=Estimator(Fussy(most=2)), **FEW)
    assert len(result.features) <= 2
    assert 0 < result.failures < result.evaluations
    assert f"{result.failures} of the candidates could not be fitted" in result.notes[-1]
    assert result.baselines.all_features is None


@pytest.mark.parametrize("keys", [FEW, {"max_size": 1}, {"strategy": "rfe-pca", "search": {"eliminate": False}}])
def test_if_every_candidate_fails_the_job_fails_with_the_cause(keys):
    with pytest.raises(JobError, match="ArithmeticError: too wide for me"):
        result_of(planted(30, 6, linear), family=Estimator(Fussy()), **keys)


def test_a_time_limit_returns_the_best_so_far_with_its_estimate():
    keys = QUICK | {"search": {"population": 500, "generations": 5000}, "time_limit": 2}
    result = result_of(planted(30, 8, linear), **keys)
    assert {"x3", "x5"} <= set(result.features)
    assert len(result.runs[0].history) < 5000
    assert result.verdict == "useful"
    assert any("time limit" in note for note in result.notes)


class SlowOnAll(Fussy):
    def fit(self, x, y):
        if x.shape[1] == self.most:
            self.released.wait(60)
        return super().fit(x, y)


def test_a_slow_model_of_all_columns_is_given_up_at_the_time_limit_and_the_result_stays():
    frame, keys = planted(30, 8, linear), FEW | {"max_size": 2}
    whole, SlowOnAll.released = result_of(frame, family=Estimator(Fussy(8)), **keys), threading.Event()
    try:
        result = result_of(frame, family=Estimator(SlowOnAll(8)), time_limit=3, **keys)
    finally:
        SlowOnAll.released.set()
    assert whole.baselines.all_features
    assert (result.baselines.all_features, result.baselines.constant) == (None, whole.baselines.constant)
    assert "no time to compare with a model of all" in result.notes[-1]


def test_a_time_limit_too_short_for_one_generation_says_so():
    with pytest.raises(JobError, match="Nothing finished within the time limit"):
        result_of(planted(30, 6, linear), family=Estimator(Fussy(9, seconds=0.2)), time_limit=0.3, **FEW)


def test_a_time_limit_also_returns_the_best_folds_model():
    search = {"population": 500, "generations": 5000, "final_model": "best-fold"}
    result = result_of(planted(30, 8, linear), **(QUICK | {"search": search, "time_limit": 1.5, "outer": "none"}))
    assert {"x3", "x5"} <= set(result.features)
    assert any("time limit" in note for note in result.notes)


def test_autos_repeats_each_report_their_own_search():
    result = result_of(planted(30, 8, linear), model="ridge", size=2, repeats=3)
    assert len({run.search_score for run in result.runs}) == 3
    assert result.search_score in {run.search_score for run in result.runs}


def test_many_searches_take_turns_and_give_the_result_of_running_all_at_once(monkeypatch):
    frame, keys = planted(20, 8, linear), QUICK | {"outer": "loo", "search": {"population": 4, "generations": 1}}
    at_once, search, under_way = result_of(frame, **keys), SteadyState.search, [0]

    def counted(self, context):
        under_way.append(under_way[-1] + 1)
        outcome = yield from search(self, context)
        under_way.append(under_way[-1] - 1)
        return outcome

    monkeypatch.setattr(SteadyState, "search", counted)
    monkeypatch.setattr("leanfit.study.searches.MOST_AT_ONCE", 4)
    assert timeless(result_of(frame, **keys)) == timeless(at_once)
    assert max(under_way) == 4


def test_a_note_says_when_time_and_groups_leave_few_rows_to_test_on():
    frame = planted(60, 8, linear).assign(day=np.arange(60.0), lot=[f"lot {row % 3}" for row in range(60)])
    frame.loc[[10, 20, 30, 40, 55], "lot"] = list("pqrst")
    assert "Only 4 of the 60 rows" in " ".join(result_of(frame, time="day", groups="lot", **QUICK).notes)
    assert "Only" not in " ".join(result_of(frame, time="day", groups="none", **QUICK).notes)


@every_strategy
def test_three_seasons_are_enough_for_folds_in_time(keys):
    frame = planted(39, 8, linear).assign(season=np.arange(39) // 13)
    finished = finished_job(frame, time="season", **(keys | {"model": "ridge"}))
    assert finished.held_out.rows.tolist() == list(range(26, 39))
    assert {"x3", "x5"} <= set(finished.result.features)


def test_the_units_of_a_target_do_not_change_the_fit_of_its_logarithm():
    frame = planted(30, 8, linear).assign(y=lambda frame: np.exp(frame.y / 3))
    plain, huge = (result_of(frame.assign(y=frame.y * unit), transform="log", **QUICK) for unit in (1, 1e50))
    assert huge.scores["r2"].value == pytest.approx(plain.scores["r2"].value)


def test_a_held_out_rows_class_is_decided_by_the_shares_of_its_training_rows():
    frame = planted(60, 4, lambda x: x[:, 0], noise=1.0).assign(day=np.arange(60.0))
    frame["y"] = frame.y > np.where(frame.day < 20, 1.0, -0.5)  # a rare class becomes common
    finished = finished_job(frame, time="day", outer="2-fold", metric="balanced_accuracy", **QUICK)
    shares = np.repeat([frame.y[:20].mean(), frame.y[:40].mean()], 20)
    called = finished.held_out.predictions[:, 1] > shares
    assert finished.result.estimate.value == pytest.approx(balanced_accuracy_score(frame.y[20:], called))


def test_progress_and_times_carry_on_when_a_job_is_resumed(monkeypatch):
    now, log, seen = [0.0], Log(), []

    def answered_in_a_second(problem, request):
        now[0] += 1.0
        return answer(problem, request)

    def stop_halfway(progress):
        seen.append(progress)
        if progress.fraction > 0.5:
            raise KeyboardInterrupt

    monkeypatch.setattr("leanfit.study.progress.time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr("leanfit.evaluation.pool.answer", answered_in_a_second)
    frame, keys = planted(40, 30, linear), QUICK | {"search": {"population": 4, "generations": 60}}
    with pytest.raises(KeyboardInterrupt):
        result_of(frame, log=log, watch=stop_halfway, **keys)
    stopped, first, seen = seen[-1], now[0], []
    now[0] += 10_000
    result = result_of(frame, log=log, watch=seen.append, **keys)
    assert seen[0].fraction == pytest.approx(stopped.fraction, abs=0.05)
    assert seen[0].seconds_left == pytest.approx(stopped.seconds_left, rel=0.25)
    assert result.seconds == pytest.approx(now[0] - 10_000, abs=0.1 * first)
