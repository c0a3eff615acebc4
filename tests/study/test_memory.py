"""A job's memory follows its table, and not its spec or the levels of its categories."""

import gc
import weakref
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from leanfit.data.folds import TrainingRows
from leanfit.errors import InputError, LimitError
from leanfit.evaluation import training_set
from leanfit.evaluation.answering import answer
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.codec import encode
from leanfit.evaluation.pool import ThreadPool
from leanfit.evaluation.requests import Candidates, Fit, Rank, Score, join, part_of
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.search.steady_state import SteadyState
from leanfit.spec.messages import Remedy
from leanfit.spec.schemes import Split
from leanfit.study.running import run_study
from tests.problems import QUICK, finished_job, plan_of, planted, result_of, timeless


def categories(rows, columns, levels):
    """The target follows c0 and the number x."""
    random = np.random.default_rng(0)
    codes, x = random.integers(levels, size=(rows, columns)), random.normal(size=rows)
    frame = pd.DataFrame(np.char.add("L", codes.astype(str)), columns=[f"c{i}" for i in range(columns)])
    return frame.assign(x=x, y=3.0 * (codes[:, 0] % 2) + x + 0.2 * random.normal(size=rows))


def narrow_memory(monkeypatch):
    """Makes a small table count as wide."""
    monkeypatch.setattr("leanfit.evaluation.width.HELD_CELLS", 1000)
    monkeypatch.setattr("leanfit.evaluation.width.OPTIONAL_CELLS", 6000)
    monkeypatch.setattr("leanfit.evaluation.ranking.HELD_CELLS", 2400)
    monkeypatch.setattr("leanfit.evaluation.training_set.BLOCK_CELLS", 2000)


def test_a_compact_design_gives_the_answers_of_a_whole_one_however_a_request_is_split(monkeypatch):
    problem = plan_of(categories(120, 12, 6)).problem
    masks = (np.random.default_rng(1).random((5, 13)) < 0.3) | np.eye(5, 13, dtype=bool)
    ridges, rows = Candidates(load_family("ridge"), masks, np.ones((5, 1))), TrainingRows().within(Split(4), 1)
    score, fit = Score(rows, ridges, Split(5), "mse", 0), Fit(rows, ridges, 0, fold=(Split(3), 1))
    ranks = [Rank(rows, method, masks[0] | masks[1]) for method in ("variance", "correlation")]

    def answers():
        CACHE.forget(problem.digest)
        merits = [answer(problem, rank).merit for rank in ranks]
        return answer(problem, score).fold_loss, answer(problem, fit).predictions, *merits

    whole = answers()
    narrow_memory(monkeypatch)
    for compact, expected in zip(answers(), whole, strict=True):
        np.testing.assert_allclose(compact, expected, rtol=1e-9)
    assert training_set.training_set_of(problem, rows).sample.x.size == 0
    parts = [answer(problem, part_of(score, *ends)) for ends in ((0, 2), (2, 5))]
    assert encode(join(parts)) == encode(answer(problem, score))
    CACHE.forget(problem.digest)


def test_the_default_job_finds_its_columns_among_wide_categories_and_never_codes_them_all(monkeypatch):
    narrow_memory(monkeypatch)
    coded, widths = training_set.TrainingSet.coded, []
    monkeypatch.setattr(
        training_set.TrainingSet, "coded", lambda self, inputs: widths.append(inputs.sum()) or coded(self, inputs)
    )
    frame = categories(120, 40, 6)
    result = result_of(frame.assign(twin="T" + frame.c0), max_size=3)
    assert sorted(result.features) in (["c0", "x"], ["twin", "x"])
    assert {each.name for column in result.columns for each in column.stand_ins} == {"c0", "twin"} - {*result.features}
    assert result.baselines.all_features is None
    assert "no comparison with a model on all columns" in " ".join(result.notes)
    assert max(widths) <= 6000 // 120


@pytest.mark.parametrize("keys", [QUICK, {"max_size": 2}], ids=["steady-state", "auto"])
def test_searches_that_take_turns_for_want_of_memory_give_the_same_result(monkeypatch, keys):
    frame, keys = planted(30, 6, lambda x: x[:, 0] - x[:, 1]), keys | {"repeats": 3, "outer": "3-fold"}
    at_once = result_of(frame, **keys)
    monkeypatch.setattr("leanfit.study.memory.SEARCHES_BYTES", 1)
    assert timeless(result_of(frame, **keys)) == timeless(at_once)


def test_an_outer_fold_lets_go_of_its_population_when_its_search_ends(monkeypatch):
    search, populations, alive = SteadyState.search, [], []

    def watched(self, context):
        gc.collect(0)
        alive.append(sum(population() is not None for population in populations))
        outcome = yield from search(self, context)
        populations.append(weakref.ref(outcome.population[0].masks))
        return outcome

    monkeypatch.setattr(SteadyState, "search", watched)
    monkeypatch.setattr("leanfit.study.memory.SEARCHES_BYTES", 1)
    finished_job(planted(30, 6, lambda x: x[:, 0]), **QUICK, repeats=2)
    assert len(alive) == 12
    assert max(alive) == 2  # those on all rows


def test_under_a_time_limit_searches_take_turns_and_each_gets_a_share(monkeypatch):
    now, search, lengths, under_way = [0.0], SteadyState.search, [], [0]

    def timed(self, context):
        def report(share, best):
            now[0] += 1.0  # a generation takes a second
            context.report(share, best)

        under_way.append(under_way[-1] + 1)
        outcome = yield from search(self, replace(context, report=report))
        under_way.append(under_way[-1] - 1)
        lengths.append(len(outcome.history))
        return outcome

    monkeypatch.setattr(SteadyState, "search", timed)
    monkeypatch.setattr("leanfit.study.progress.time", type("Clock", (), {"monotonic": lambda: now[0]}))
    monkeypatch.setattr("leanfit.study.progress.compile_clock", type("Idle", (), {"seconds": 0.0}))
    keys = QUICK | {"search": {"population": 4, "generations": 500}, "time_limit": 350}
    plan, seen = plan_of(planted(30, 6, lambda x: x[:, 0]), **keys), []
    with ThreadPool(1) as pool, pool.evaluator(plan.problem) as evaluator:
        plan = replace(plan, memory=replace(plan.memory, searches=2))
        result = run_study(plan, evaluator, watch=seen.append).result
    assert max(under_way) == 2
    assert len(lengths) == 6
    assert min(lengths) >= 15  # of 280 s, in quarters between two lanes that need not keep step
    assert 280 <= result.seconds <= 290
    assert "time limit" in " ".join(result.notes)
    assert [each.fraction for each in seen] == sorted(each.fraction for each in seen)


@pytest.mark.parametrize(
    ("keys", "field", "purpose"),
    [
        ({"search": {"population": 2000, "generations": 5000}}, "search.population", "one search"),
        ({"strategy": "parsimony", "search": {"population": 2000}, "repeats": 100}, "repeats", "final populations"),
    ],
)
def test_a_spec_past_the_memory_limit_is_refused_by_the_key_at_fault(monkeypatch, keys, field, purpose):
    frame = planted(50, 2000, lambda x: x[:, 0])
    with pytest.raises(LimitError, match=f"mostly for .*{purpose}, and the limit is 4 GB") as refusal:
        plan_of(frame, **keys)
    assert refusal.value.field == field
    monkeypatch.setenv("LEANFIT_MEMORY_GB", "1000")
    assert plan_of(frame, **keys).memory.searches >= 1
    monkeypatch.setenv("LEANFIT_MEMORY_GB", "plenty")
    with pytest.raises(InputError, match="LEANFIT_MEMORY_GB must be a number"):
        plan_of(frame)


def test_the_size_that_a_refusal_offers_is_accepted(monkeypatch):
    narrow_memory(monkeypatch)
    monkeypatch.setenv("LEANFIT_MEMORY_GB", "0.004")
    frame = categories(600, 30, 20)
    with pytest.raises(LimitError, match="levels of its categories") as refusal:
        plan_of(frame, max_size=30)
    [remedy] = [part for part in refusal.value.args[0].parts if isinstance(part, Remedy)]
    assert plan_of(frame, **{remedy.key: remedy.value}).memory.bytes <= 0.004 * 2**30


def test_a_job_with_no_size_is_held_to_the_columns_that_fit_unless_those_are_few(monkeypatch):
    narrow_memory(monkeypatch)
    frame, one_column = categories(2000, 30, 60), 3 * 8 * 2000 * 60 / 2**30
    monkeypatch.setenv("LEANFIT_MEMORY_GB", str(10.9 * one_column))  # the rest of the job needs less than one
    plan = plan_of(frame)
    assert plan.spec.max_size == plan.space.limits.most == 10
    assert "at most 10 columns" in " ".join(plan.dataset.notes)
    assert plan_of(frame, max_size=9).memory.max_size is None
    with pytest.raises(LimitError, match=r"the most levels\. With"):
        plan_of(frame, keep=["c0..c11"])
    monkeypatch.setenv("LEANFIT_MEMORY_GB", str(4.9 * one_column))
    with pytest.raises(LimitError, match="max_size=4"):
        plan_of(frame)


@pytest.mark.parametrize("model", ["forest", "extra-trees"])
@pytest.mark.parametrize("min_leaf", [1, 10])
@pytest.mark.parametrize("classes", [0, 5])
def test_a_forest_is_about_as_large_as_planned(model, min_leaf, classes):
    frame = planted(1000, 2, lambda x: x[:, 0])
    frame = frame.assign(y=pd.qcut(frame.y, classes, labels=list("abcde")).astype(str)) if classes else frame
    plan = plan_of(frame, **QUICK | {"model": model})
    settings = encode_settings(plan.family.settings, {"trees": 10, "min_leaf": min_leaf})
    fit = Fit(TrainingRows(), Candidates(plan.family, np.ones((1, 2), bool), settings[None]), 0, with_models=True)
    held = sum(array.nbytes for array in answer(plan.problem, fit).models[0].arrays.values())
    planned = plan.family.model_bytes(settings, 1000, max(classes, 1))
    assert held < 2.5 * planned
    assert min_leaf > 1 or held > 0.8 * planned  # a random cut that leaves too few rows ends its branch early


def test_a_forest_that_would_fill_the_memory_is_refused():
    frame, keys = planted(6000, 2, lambda x: x[:, 0]), QUICK | {"model": "extra-trees"}
    with pytest.raises(LimitError, match="the fitted model"):
        plan_of(frame, **keys, params={"trees": 10_000})
    assert plan_of(frame, **keys, params={"trees": 10_000, "min_leaf": 5}).memory.bytes < 4 * 2**30


def test_held_out_predictions_of_many_classes_count_towards_the_limit():
    frame = planted(8000, 8, lambda x: x[:, 0]).assign(y=[f"class {row % 100}" for row in range(8000)])
    with pytest.raises(LimitError, match="held-out predictions"):
        plan_of(frame, outer="50x5")
