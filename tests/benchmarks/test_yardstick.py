from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression
from sklearn.metrics import brier_score_loss
from sklearn.preprocessing import PolynomialFeatures

from benchmarks.yardstick import fresh_report
from benchmarks.yardstick.comparison import pair, reported_over_true
from benchmarks.yardstick.designs import DESIGNS
from benchmarks.yardstick.records import GA_PEERS, Outcome, Record, append, load, measure, row_losses
from benchmarks.yardstick.report import render
from benchmarks.yardstick.splits import make_split
from benchmarks.yardstick.suites import SUITES
from benchmarks.yardstick.tables import TABLES, Table, divide

CLASSES = Table("synthetic", "y", "binary", 1)
NUMBERS = Table("synthetic", "y", "regression", 1)


def synthetic(rows):
    return pd.DataFrame({"x": np.arange(rows), "y": np.arange(rows) % 5 == 0}).astype(int)


def record(method, loss, table="concrete", split="100", metric="mse", **fields):
    sums = {metric: list(np.broadcast_to(loss, 10))}
    return Record(method, table, split, 1, **{"columns": 4, "cpu": 1.0, **fields}, rows=[1] * 10, sums=sums)


def report(*records):
    return render({(one.method, one.table, one.split): one for one in records}, ["tuning"])


def test_halves_share_out_every_task_evenly_and_keep_kin_together():
    tuning, held_out = divide().values()
    assert sorted(table.name for table in tuning + held_out) == sorted(table.name for table in TABLES)
    assert {table.kin for table in tuning} & {table.kin for table in held_out} == {None}
    for task in ("regression", "binary", "multiclass"):
        assert abs(sum(t.task == task for t in tuning) - sum(t.task == task for t in held_out)) <= 1


@pytest.mark.parametrize(
    ("rows", "name", "sizes"),
    [(400, "100", (100, 300)), (100, "200", (70, 30)), (2500, "50", (50, 2000)), (400, "full", (300, 100))],
)
def test_splits_have_the_stated_sizes_and_class_shares(rows, name, sizes):
    split = make_split(CLASSES, synthetic(rows), name)
    assert (len(split.train), len(split.test)) == sizes
    assert split.train.index.intersection(split.test.index).empty
    assert split.train.y.mean() == pytest.approx(0.2)


def test_a_short_table_has_no_full_split():
    assert make_split(CLASSES, synthetic(300), "full") is None


def test_groups_and_copies_stay_on_one_side_even_when_chained():
    rows = np.arange(240)
    frame = pd.DataFrame({"x": rows // 2, "batch": rows // 3, "y": rows})
    split = make_split(replace(NUMBERS, groups="batch"), frame, "100")
    assert len(split.train) == 96
    assert not set(split.train.x) & set(split.test.x)
    assert not set(split.train.batch) & set(split.test.batch)


def test_a_split_is_repeatable_and_differs_from_the_next():
    digests = [make_split(NUMBERS, synthetic(100), name).digest for name in ("100", "100", "200")]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("classes", [("a", "b"), ("a", "b", "c")])
def test_brier_matches_scikit_learn(classes):
    random = np.random.default_rng(0)
    truth = random.choice(np.array(classes, dtype=object), 40)
    probabilities = random.dirichlet(np.ones(len(classes)), 40)
    losses = row_losses(truth, Outcome(truth, 1, 0.0, probabilities=probabilities, classes=classes))
    expected = brier_score_loss(truth, probabilities, labels=classes)
    assert losses["brier"].mean() == pytest.approx(expected)
    assert losses["error"].sum() == 0


def test_results_and_failures_survive_the_cache(tmp_path):
    split = make_split(NUMBERS, synthetic(100), "50")
    scored = measure("off-by-two", split, lambda split: Outcome(split.test.y.to_numpy() + 2, 1, 0.5))
    failed = measure("broken", split, lambda split: 1 / 0)
    for each in (scored, failed):
        append(tmp_path / "cache", each)
    assert list(load(tmp_path / "cache").values()) == [scored, failed]
    assert scored.loss("mse") == 4
    assert failed.failed.startswith("ZeroDivisionError")


def test_ratios_average_shared_splits_then_give_the_mean_median_and_wins():
    peer = GA_PEERS[0]
    text = report(
        record("leanfit", 1, split="50"),
        record("leanfit", 3),
        record("leanfit", 99, split="200"),
        record(peer, 6, split="50", columns=16, cpu=20.0),
        record(peer, 10, columns=16, cpu=20.0),
        record("leanfit", 5, table="slump"),
        record(peer, 5, table="slump", cpu=5.0),
    )
    assert "3 splits of 2 tables" in text
    one_win = "0.500 (median 0.625, wins 1 of 2)"
    assert f"| {peer} | 2 | 3 | 0 | 0 | {one_win} | - | - | {one_win} | 0.100 (median 0.125, wins 2 of 2) |" in text
    assert "| 0.500, - | not all measured |" in text


def test_times_from_another_processor_are_not_compared():
    ours = [record("leanfit", 1, split=split, processor="new") for split in ("50", "100")]
    theirs = [record("lasso", 1, split="50", cpu=9.0, processor="old"), record("lasso", 1, cpu=4.0, processor="new")]
    assert pair(ours, theirs).cpu_ratio() == 0.25
    assert pair(ours, theirs[:1]).cpu_ratio() is None


def test_zero_error_rates_are_smoothed():
    ours = record("leanfit", 0, metric="error", reported={"error": 0.1})
    assert pair([ours], [record("lasso", 0.1, metric="error")]).ratio("error") == pytest.approx(1 / 3)
    assert reported_over_true([ours], "error") == pytest.approx(3)


def test_the_paired_test_matches_scipy_and_counts_a_repeated_row_once():
    ours, theirs = np.random.default_rng(0).exponential(size=(2, 10))
    pairing = pair(
        [record("leanfit", ours, split=split) for split in ("50", "100")],
        [record("lasso", theirs, split=split) for split in ("50", "100")],
    )
    assert pairing.p_worse("mse") == pytest.approx(stats.ttest_rel(ours, theirs, alternative="greater").pvalue)


@pytest.mark.parametrize(("loss", "flagged"), [(1.3, True), (1.2, False), ([11] + [1] * 9, False)])
def test_far_worse_needs_both_size_and_significance(loss, flagged):
    text = report(record("leanfit", loss), record("lasso", 1), record("forest", 5))
    assert ("| concrete (MSE) | no |" in text) == flagged


def test_the_tuning_report_shows_failures_and_nothing_held_out():
    failed = Record("leanfit", "slump", "50", 1, failed="cause")
    text = report(failed, replace(failed, table="no2"), record("leanfit", 1, "no2"), record("lasso", 1, "no2"))
    assert "leanfit failed on slump, split 50: cause" in text
    assert "no2" not in text


def test_results_from_different_rows_are_refused():
    with pytest.raises(ValueError, match="other rows"):
        pair([record("leanfit", 1)], [replace(record("lasso", 1), digest=2)])


@pytest.mark.parametrize("design", [each for each in DESIGNS if each.truth in (DESIGNS[0].truth, DESIGNS[6].truth)])
def test_a_polynomial_design_is_a_quadratic_in_its_true_columns_with_the_stated_noise(design):
    split = design.split("draw-1")
    terms = PolynomialFeatures(2).fit_transform(split.test[list(split.true_columns)])
    misses = split.test.y - LinearRegression().fit(terms, split.test.y).predict(terms)
    assert misses.std() == pytest.approx(0.15 * 8, rel=0.1)
    assert 15 <= len(split.train) <= 80


def test_idle_columns_do_not_part_copies(tmp_path):
    pd.DataFrame({"x": np.arange(200) // 2, "y": np.arange(200)}).to_csv(tmp_path / "synthetic.csv", index=False)
    table = replace(NUMBERS, idle=3)
    split = make_split(table, table.read(tmp_path), "fresh-50")
    assert split.train.shape == (50, 5)
    assert not set(split.train.x) & set(split.test.x)


def test_a_design_is_judged_by_rmse_against_the_better_textbook_model():
    name = SUITES["designs"].half("tuning")[0].name
    losses = {"leanfit": 9.0, "quadratic": 4.0, "gaussian-process": 16.0}
    records = {(method, name, "draw-1"): record(method, loss, name, "draw-1") for method, loss in losses.items()}
    assert "1.500 (median 1.500, wins 0 of 1); 0 within" in fresh_report.render(records, ["tuning"])
