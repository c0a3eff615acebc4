import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import leanfit
from leanfit.comparison import running
from leanfit.comparison.result import Comparison
from leanfit.comparison.running import compare
from leanfit.errors import InputError
from tests.problems import planted

QUICK = {"strategy": "steady-state", "model": "ridge", "search": {"population": 12, "generations": 4}}
FRAME = planted(80, 5, lambda x: 2 * x[:, 0] + 2 * x[:, 1])
CLASSES = FRAME.assign(y=np.array(["a,b", '"=1', "c\nd"])[np.searchsorted([-1, 2.5], FRAME.y)])


def timeless(comparison):
    return comparison.model_dump(exclude={"entries": {"__all__": {"seconds"}}})


@pytest.fixture
def studied(monkeypatch):
    """The specs of the jobs that are really run."""
    specs, study = [], running.study
    monkeypatch.setattr(running, "study", lambda plan, *rest: specs.append(plan.spec) or study(plan, *rest))
    return specs


def test_the_winners_are_the_best_and_those_that_cannot_be_told_from_it():
    comparison = compare(FRAME, "y", vary={"max_size": np.arange(1, 4)}, **QUICK)
    assert [entry.values for entry in comparison.winners] == [{"max_size": 2}, {"max_size": 3}]
    assert [(test.first, test.second) for test in comparison.tests] == [(0, 1), (0, 2), (1, 2)]
    assert min(test.adjusted_p for test in comparison.tests) == 3 * min(test.p for test in comparison.tests)


def test_an_entry_is_the_job_that_run_gives():
    entry = compare(FRAME, "y", vary={"search.generations": [0, 1], "size": [1, 3]}, repeats=3, **QUICK).entries[1]
    keys = QUICK | {"search": {"population": 12, "generations": 0}, "outer": "10-fold"}
    alone = leanfit.run(FRAME, "y", size=3, repeats=3, **keys)
    scores = [run.search_score for run in alone.runs]
    assert (entry.features, entry.estimate, entry.mean_size) == (alone.features, alone.estimate, 3)
    assert [entry.runs.mean, entry.runs.median] == pytest.approx([np.mean(scores), np.median(scores)])


def test_jobs_with_different_metrics_are_judged_by_the_firsts():
    comparison = compare(CLASSES, "y", vary={"metric": ["accuracy", "balanced_accuracy"], "size": [1, 2]}, **QUICK)
    values = [entry.estimate.value for entry in comparison.entries]
    assert (comparison.metric, comparison.entries[3].metric) == ("accuracy", "balanced_accuracy")
    assert comparison.best == np.argmax(values)
    for test in comparison.tests:
        assert test.difference == pytest.approx(values[test.first] - values[test.second])


def test_mappings_are_merged_and_none_is_the_default(studied):
    vary = {"search": [{"mutation": 0.5}, {"population": None}], "max_size": [None]}
    compare(FRAME, "y", vary=vary, max_size=2, outer="none", **QUICK)
    assert [(spec.search["population"], spec.search["mutation"]) for spec in studied] == [(12, 0.5), (50, 0.25)]
    assert studied[0].max_size == 5


def test_without_outer_folds_nothing_is_tested(tmp_path):
    comparison = compare(FRAME, "y", vary={"size": [1, 2]}, outer="none", out=tmp_path, **QUICK)
    assert (comparison.best, comparison.tests, comparison.winners) == (None, [], [])
    assert comparison.entries[0].runs.mean > comparison.entries[1].runs.mean


@pytest.mark.parametrize(
    ("frame", "keys"),
    [
        (FRAME.assign(w=np.arange(80) % 3 + 1.0), {"weights": "w", "outer": "2x3"}),
        (FRAME.assign(t=np.arange(80)[::-1]), {"time": "t"}),
        (CLASSES, {"metric": "log_loss"}),
    ],
)
def test_saved_files_give_the_same_comparison(frame, keys, tmp_path):
    saved = compare(frame, "y", vary={"size": [1, 2]}, out=tmp_path, **keys, **QUICK)
    assert timeless(saved) == timeless(compare(frame, "y", vary={"size": [1, 2]}, **keys, **QUICK))
    assert Comparison.model_validate_json((tmp_path / "comparison.json").read_bytes()) == saved
    assert "size=2" in (tmp_path / "report.html").read_text()
    assert leanfit.load(tmp_path / saved.entries[1].folder).features == saved.entries[1].features


def test_finished_jobs_are_kept_for_a_wider_comparison_but_not_for_another_table(studied, tmp_path):
    for frame, sizes in ((FRAME, [1, 2]), (FRAME, [3, 2, 1]), (FRAME[1:], [1, 2])):
        compare(frame, "y", vary={"size": sizes}, out=tmp_path, **QUICK)
    assert [spec.size for spec in studied] == [1, 2, 3, 1, 2]


def test_a_folds_score_is_that_of_its_held_out_rows(tmp_path):
    model = leanfit.run(FRAME, "y", outer="2x4", **QUICK)
    model.save(tmp_path)
    held_out = pd.read_csv(tmp_path / "held_out.csv")
    errors = (held_out.actual - held_out.predicted).abs().groupby([held_out.repetition, held_out.fold]).mean()
    assert np.array(model.fold_scores["mae"]) == pytest.approx(errors.unstack().to_numpy())


@pytest.mark.parametrize("name", ["comparison.json", "report.html"])
def test_a_users_file_is_not_replaced(name, studied, tmp_path):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        compare(FRAME, "y", vary={"size": [1, 2]}, out=tmp_path, **QUICK)
    assert not studied


def test_columns_may_be_varied_unless_that_changes_the_folds():
    assert compare(FRAME, "y", vary={"drop": [["x0"], ["x4"]]}, **QUICK).best == 1
    twins = FRAME.iloc[np.arange(80) // 2].assign(x4=FRAME.x4.to_numpy())
    with pytest.raises(InputError, match="cannot be paired"):
        compare(twins, "y", vary={"drop": [["x0"], ["x4"]]}, groups="none", **QUICK)


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"size": [1, 99]}, 'With size=99: "size" is 99'),
        ({"model": ["ridge", "forst"]}, 'Did you mean "forest"'),
        ({"search.population": [12, 1]}, "search.population"),
        ({"modle": ["ridge", "forest"]}, 'Did you mean "model"'),
        ({"seed": [0, 1]}, "repeats"),
        ({"outer": ["3-fold", "5-fold"]}, "cannot be varied"),
        ({"size.most": [1, 2]}, "is no key"),
        ({"size": [1, 1]}, "each once"),
        ({"size": [1]}, "nothing to compare"),
        ({"size": range(1, 300)}, "the limit is 200"),
        ({"model": "ridge"}, "lists of plain values"),
        ({"model": [Ridge(), Ridge(2)]}, "lists of plain values"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_work(vary, words, studied):
    with pytest.raises(InputError, match=words):
        compare(FRAME, "y", vary=vary, **QUICK)
    assert not studied
