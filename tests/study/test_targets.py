"""Several targets in one job: what they share, and what must not pass between them."""

from collections import Counter
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.data.folds import TrainingRows, locate
from leanfit.errors import InputError
from leanfit.evaluation import answering, training_set
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.pool import ThreadPool
from leanfit.interface.running import plan_for, study
from leanfit.prediction.held_out import joint_held_out_sheet
from leanfit.prediction.sheet import as_arrays
from leanfit.study.joint import running

QUICK = {"model": "ridge", "outer": "3-fold", "search": {"generations": 0, "population": 6}, "workers": 1}


def inputs(rows=60, columns=8, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.normal(size=(rows, columns)), columns=list("abcdefghijklmnop"[:columns])), random


def two_outcomes(rows=60, seed=0):
    table, random = inputs(rows, seed=seed)
    table["strong"] = table.a + table.b + table.c + 0.1 * random.normal(size=rows)
    table["weak"] = table.d + random.normal(size=rows)
    return table


def mixed(rows=60):
    table = two_outcomes(rows).drop(columns="weak")
    return table.assign(quality=np.where(table.a + table.d > 0, "GOOD", "BAD"))


def planned(table, target, **keys):
    return plan_for(table, {"target": target, **keys})


def outer_rows(plan):
    """For each shared fold, each target's training rows and test rows, by their numbers in the table."""
    folds = {}
    for own, scopes in zip(plan.plans, plan.scopes, strict=True):
        for place, scope in enumerate(scopes[1:]):
            train, test = locate(own.problem, TrainingRows().within(own.outer, place))
            folds.setdefault(scope, []).append((set(own.dataset.rows[train]), set(own.dataset.rows[test])))
    return folds


def test_each_target_finds_its_own_columns_and_no_other_target():
    table = two_outcomes().assign(twin=lambda t: t.strong * 2 + 1)
    model = leanfit.run(table, ["strong", "weak", "twin"], **QUICK)
    assert {name: each.features for name, each in model.targets.items()} == {
        "strong": ["a", "b", "c"],
        "weak": ["d"],
        "twin": ["a", "b", "c"],
    }
    assert model.features == ["a", "b", "c", "d"]
    assert {each.usable_columns for each in model.targets.values()} == {8}


@pytest.mark.parametrize(
    "keys", [{}, {"outer": "2x4"}, {"outer": "loo", "metric": "brier"}, {"groups": "lot"}, {"time": "day"}]
)
def test_a_row_that_one_target_is_tested_on_trains_no_target_in_that_fold(keys):
    table = mixed().assign(lot=np.arange(60) // 4, day=np.arange(60))
    table.loc[table.index % 3 == 0, "strong"] = np.nan
    table.loc[:24, "quality"] = None
    plan = planned(table, ["strong", "quality"], drop=[c for c in ("lot", "day") if c not in keys.values()], **keys)
    assert [len(each.problem.y) for each in plan.plans] == [40, 35]
    assert any(len(fold) == 2 for fold in outer_rows(plan).values())
    for fold in outer_rows(plan).values():
        trained, tested = (set().union(*side) for side in zip(*fold, strict=True))
        assert not trained & tested
        if "groups" in keys:
            assert not {(row - 1) // 4 for row in trained} & {(row - 1) // 4 for row in tested}
        if "time" in keys:
            assert max(trained) < min(tested)


def test_the_outcomes_of_a_folds_test_rows_do_not_change_what_it_is_offered(monkeypatch):
    table, random = inputs(45)
    table[["y", "z"]] = random.normal(size=(45, 1)) + 0.3 * random.normal(size=(45, 2))
    keys = {"max_size": 2, "outer": "3-fold", "groups": "none", "time": "none"}

    def offers(table):
        seen = []
        monkeypatch.setattr(running._JointStudy, "_study", lambda self, plan, *_: seen.append(plan.offers))
        monkeypatch.setattr(running._JointStudy, "_describe", lambda *_: None)
        study(planned(table, "y,z", **keys), 1)
        return [[(offer.gene_of < offer.genes).tolist() for offer in each] for each in seen]

    tested = [row - 1 for row in outer_rows(planned(table, "y,z", **keys))[0][0][1]]
    changed = table.copy()
    changed.loc[tested, ["y", "z"]] = 10 * table.loc[tested, ["g", "h"]].to_numpy()
    for before, after in zip(offers(table), offers(changed), strict=True):
        assert before[1] == after[1]
        assert before[0] != after[0]


def test_targets_that_share_their_noise_are_not_called_useful():
    ratios = []
    for seed in range(4):
        table, random = inputs(40, 16, seed)
        table[["x", "y", "z"]] = random.normal(size=(40, 1)) + 0.1 * random.normal(size=(40, 3))
        for each in leanfit.run(table, "x,y,z", max_size=2, **QUICK).targets.values():
            assert each.verdict != "useful"
            ratios.append(each.estimate.value / each.baselines.constant.value)
    assert np.mean(ratios) > 0.99


def test_one_of_two_like_columns_serves_both_targets():
    table, random = inputs(80)
    hidden = random.normal(size=80)
    table["a"], table["b"] = hidden + 0.1 * random.normal(size=(2, 80))
    table["y"], table["z"] = (table[name] + 0.6 * random.normal(size=80) for name in "ab")
    assert [leanfit.run(table.drop(columns=other), name, **QUICK).features for name, other in ("yz", "zy")] == [
        ["a"],
        ["b"],
    ]
    assert leanfit.run(table, ["y", "z"], **QUICK).features in (["a"], ["b"])


def test_a_dear_column_that_one_target_needs_is_free_for_the_other():
    table, random = inputs(80)
    table["b"] = table.a + 0.8 * random.normal(size=80)
    table["y"], table["z"] = (table.a + noise * random.normal(size=80) for noise in (0.05, 0.5))
    model = leanfit.run(table, ["y", "z"], costs={"a": 10}, budget=10, **QUICK)
    assert (model.features, model.cost, model.targets["z"].features) == (["a"], 10, ["a"])


@pytest.mark.parametrize("limit", [{"max_size": 3}, {"budget": 6, "costs": {"a..weak": 2}}])
def test_a_limit_holds_for_all_together_and_starves_none_in_either_order(limit):
    first, second = (leanfit.run(two_outcomes(90), order, **limit, **QUICK) for order in ("strong,weak", "weak,strong"))
    assert len(first.features) == 3
    assert first.targets["weak"].features == ["d"]
    for name, each in first.targets.items():
        assert (each.features, each.estimate) == (second.targets[name].features, second.targets[name].estimate)


@pytest.mark.parametrize(
    ("strategy", "search"),
    [
        ("steady-state", {"population": 8, "generations": 3}),
        ("parsimony", {"population": 8, "generations": 3}),
        ("rfe-pca", {"tuning": "none"}),
    ],
)
@pytest.mark.parametrize("limit", [{"max_size": 3}, {"size": 3}, {"budget": 3}])
def test_every_strategy_keeps_to_the_shared_limit(strategy, search, limit):
    model = leanfit.run(two_outcomes(90), "strong,weak", **QUICK | {"strategy": strategy, "search": search}, **limit)
    assert len(model.features) <= 3
    assert "d" in model.targets["weak"].features
    assert "size" not in limit or {len(each.features) for each in model.targets.values()} == {3}


def test_a_target_of_noise_takes_no_column_from_one_that_needs_it():
    shares = []
    for seed in range(4):
        table = two_outcomes(seed=seed).assign(weak=np.random.default_rng(seed + 10).normal(size=60))
        strong = leanfit.run(table, "weak,strong", max_size=3, **QUICK).targets["strong"]
        assert strong.features == ["a", "b", "c"]
        shares += [strong.stability.frequency[name] for name in "abc"]
    assert np.mean(shares) > 0.95, "noise passes for a signal in one fold of twelve at most"


def test_targets_with_the_same_rows_hold_one_copy_of_the_table():
    first, second = planned(two_outcomes().to_numpy(), ["9", "10"]).plans
    assert first.problem.x is second.problem.x


def test_sharing_and_searching_code_and_rank_each_targets_rows_once_and_leave_nothing_cached():
    used = CACHE.used
    with (
        mock.patch.object(training_set, "_training_set", wraps=training_set._training_set) as coded,
        mock.patch.object(answering, "rank", wraps=answering.rank) as ranked,
    ):
        leanfit.run(two_outcomes(), "strong,weak", max_size=3, preprocess="none", **QUICK)
    targets, sets_of_rows, methods = 2, 1 + 3, 3
    assert ranked.call_count == targets * sets_of_rows * methods
    assert max(Counter(call.args for call in coded.call_args_list).values()) <= 2  # two threads may meet
    assert CACHE.used <= used


def test_a_task_holds_only_for_the_targets_that_can_have_it():
    table = two_outcomes().assign(grade=np.arange(60) * 7 % 3)
    plans = planned(table, "strong,grade", task="classification").plans
    assert [plan.spec.task for plan in plans] == ["regression", "classification"]


def test_kept_columns_and_sets_count_towards_the_limit():
    model = leanfit.run(two_outcomes(90), "strong,weak", keep="h", together=["d", "e"], max_size=4, **QUICK)
    assert model.targets["weak"].features == ["d", "e", "h"]
    assert len(model.features) == 4


def test_rows_that_are_related_for_one_target_stay_together_for_all():
    table, random = inputs(96)
    table["patient"] = [f"P{number}" for number in np.arange(96) // 4]
    table["y"] = np.repeat(random.normal(size=24), 4) + 0.1 * random.normal(size=96)
    table["z"] = np.where(np.arange(96) % 4, np.nan, table.a)
    plan = planned(table, "y,z")
    assert [each.spec.groups for each in plan.plans] == ["patient", "patient"]
    for (trained, _), (_, tested) in outer_rows(plan).values():
        assert not {(row - 1) // 4 for row in trained} & {(row - 1) // 4 for row in tested}


def test_drift_in_one_target_puts_all_in_order_of_time():
    table, random = inputs(150)
    table["y"] = np.cumsum(random.normal(size=150))
    table["b"] = np.cumsum(random.normal(size=150))
    table["z"] = table.a + random.normal(size=150)
    table.loc[::10, "y"] = np.nan
    assert planned(table.drop(columns="y"), "z").problem.times is None
    for fold in outer_rows(planned(table, "y,z")).values():
        assert max(max(trained) for trained, _ in fold) < min(min(tested) for _, tested in fold)


def test_a_key_holds_for_the_targets_that_it_suits():
    strong, quality = planned(mixed(), "strong,quality", metric="mae", positive="GOOD", model="logistic").plans
    assert (strong.metric, strong.spec.model, quality.spec.positive, quality.spec.model) == (
        "mae",
        None,
        "GOOD",
        "logistic",
    )
    assert '"metric" does not suit "quality", which has its default.' in quality.dataset.notes


@pytest.mark.parametrize("own", [{"quality.metric": "brier"}, {"Quality": {"metric": "brier"}}])
def test_a_key_can_be_given_to_one_target(own):
    assert [plan.metric for plan in planned(mixed(), "strong,quality", per_target=own).plans] == ["rmse", "brier"]


@pytest.mark.parametrize(
    ("target", "keys", "message"),
    [
        ("strong,qualty", {}, 'No column "qualty". Did you mean "quality"'),
        (["strong", "qualty"], {}, 'No column "qualty". Did you mean "quality"'),
        ("strong,quality", {"positive": "FINE"}, '"positive" suits none of the targets.*No class "FINE"'),
        ("strong,quality", {"per_target": {"quality.metric": "mae"}}, 'For "quality": The metric "mae" is not for'),
        ("strong,quality", {"per_target": {"qualty.metric": "mae"}}, 'No target "qualty"'),
        ("strong,quality", {"per_target": {"quality.seed": 1}}, "takes a target and one of its keys"),
        ("strong,quality", {"keep": "quality"}, '"quality" is an outcome, so it cannot be in "keep"'),
        ("strong,quality", {"groups": "quality"}, "cannot be both an outcome and the groups"),
        ("strong,quality", {"event": "a"}, 'Say which target "event" is for'),
    ],
)
def test_a_mistake_is_named(target, keys, message):
    with pytest.raises(InputError, match=message):
        planned(mixed(), target, **keys)


def test_one_targets_event_is_no_input_for_another():
    table, random = inputs()
    table = table.assign(days=random.exponential(size=60), died=random.integers(2, size=60), y=table.a)
    days, y = planned(table, "days,y", per_target={"days.event": "died"}).plans
    assert (days.spec.task, y.spec.task) == ("survival", "regression")
    assert [column.name for column in y.dataset.columns] == list("abcdefgh")


def test_an_event_may_serve_two_times_and_be_a_target_too():
    table, random = inputs()
    table = table.assign(days=random.exponential(size=60), km=random.exponential(size=60), died=np.arange(60) % 2)
    plans = planned(table, "days,km,died", per_target={"days.event": "died", "km.event": "died"}).plans
    assert [plan.spec.task for plan in plans] == ["survival", "survival", "classification"]
    assert [[column.name for column in plan.dataset.columns] for plan in plans] == [list("abcdefgh")] * 3


def test_a_name_with_a_comma_is_one_column():
    table = two_outcomes().rename(columns={"strong": "a,b", "weak": "depth, mm"})
    assert planned(table, "a,b").spec.target == "a,b"
    assert planned(table, ["depth, mm"]).spec.target == "depth, mm"
    assert [plan.spec.target for plan in planned(table, ["a", "b"]).plans] == ["a", "b"]
    assert [plan.spec.target for plan in planned(table, "depth, mm,a,b").plans] == ["depth, mm", "a,b"]


def test_held_out_rows_show_each_outcome_in_the_shared_fold():
    table = two_outcomes()
    table.loc[:9, "weak"] = np.nan
    plan = planned(table, "strong,weak", **{key: value for key, value in QUICK.items() if key != "workers"})
    sheet = as_arrays(joint_held_out_sheet(study(plan, 1)))
    assert sheet["row"].tolist() == list(range(1, 61))
    assert sheet["strong_actual"].tolist() == table.strong.tolist()
    assert sheet["weak_actual"].tolist() == [""] * 10 + table.weak[10:].tolist()
    for fold, sides in outer_rows(plan).items():
        assert set(sheet["row"][sheet["fold"] == fold + 1]) == sides[0][1]


class Log(dict):
    recall, record = dict.get, dict.__setitem__


def test_a_stopped_job_goes_on_from_its_log_to_the_same_result(monkeypatch):
    plan = planned(two_outcomes(), "strong,weak", max_size=3, model="ridge", outer="3-fold")
    whole, log, shown = study(plan, 1, everything := Log()), Log(), []
    monkeypatch.setattr("leanfit.study.progress.WATCH_SECONDS", 0.0)

    def stop(progress):
        shown.append(progress.fraction)
        if progress.fraction > 0.7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(plan, 1, log, stop)
    assert shown == sorted(shown)
    assert len(everything) / 2 < len(log) < len(everything)
    with ThreadPool(1) as pool:
        resumed = running.run_job(plan, pool.evaluator, log)
    for name, each in whole.result.targets.items():
        assert each.model_dump(exclude={"seconds"}) == resumed.result.targets[name].model_dump(exclude={"seconds"})


def test_a_time_limit_is_shared_and_the_size_still_holds(monkeypatch):
    limits, run_study = [], running.run_study
    monkeypatch.setattr(running, "SHARING", 1e-12)
    monkeypatch.setattr(running, "run_study", lambda p, *rest: limits.append(p.spec.time_limit) or run_study(p, *rest))
    model = leanfit.run(two_outcomes(90), "strong,weak", max_size=2, time_limit=1000, **QUICK)
    assert 250 <= limits[0] <= 500 < limits[1] <= 1000
    assert running.CUT_SHORT in model.notes
    assert len(model.features) == 2
    assert model.targets["weak"].features == ["d"]
    assert model.targets["weak"].spec.time_limit == 1000
