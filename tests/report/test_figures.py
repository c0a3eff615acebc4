import numpy as np
import pytest
from sklearn import calibration, metrics

from leanfit.report import choice
from leanfit.report.effects import effects
from leanfit.report.figures import box
from leanfit.report.held_out import MOST_CORNERS, MOST_POINTS, calibration_curve, held_out_figures, roc_curve
from leanfit.report.searching import mean_history, repeat_figures
from leanfit.result import Generation, Run
from tests.problems import QUICK, finished_job, planted


def scored(rows, digits=9):
    random = np.random.default_rng(0)
    given = random.uniform(size=rows).round(digits)
    return random.uniform(size=rows) < given, given, random.uniform(0.5, 2, rows)


@pytest.mark.parametrize("digits", [1, 9])
def test_the_roc_curve_is_scikit_learns_with_weights_and_ties(digits):
    member, scores, weights = scored(40, digits)
    expected = metrics.roc_curve(member, scores, sample_weight=weights, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_curve(member, scores, weights), expected)


def test_a_long_roc_curve_is_thinned_and_keeps_its_area():
    member, scores, weights = scored(50_000)
    false, true = roc_curve(member, scores, weights)
    assert len(false) <= 2 * MOST_CORNERS + 2
    assert metrics.auc(false, true) == pytest.approx(metrics.roc_auc_score(member, scores, sample_weight=weights), 1e-3)


def test_the_calibration_curve_is_scikit_learns():
    happened, given, _ = scored(500)
    seen, said = calibration.calibration_curve(happened, given, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(calibration_curve(happened, given, np.ones(500), 10), [said, seen])


def test_the_confusion_matrix_agrees_with_the_estimate_when_decisions_lean_to_a_rare_class():
    table = planted(150, 3, lambda x: x[:, 0], noise=1)
    table["y"] = np.where(table["y"] > 1.5, "rare", "usual")
    finished = finished_job(table, metric="balanced_accuracy", **QUICK)
    confusion = held_out_figures(finished)[0]
    counts = np.array(confusion.counts)
    assert dict(zip(confusion.labels, counts.sum(axis=1), strict=True)) == table["y"].value_counts().to_dict()
    assert (counts.diagonal() / counts.sum(axis=1)).mean() == pytest.approx(finished.result.estimate.value)


def test_many_classes_are_gathered_and_no_row_is_lost():
    table = planted(300, 2, lambda x: x[:, 0])
    table["y"] = [f"class {rank // 15}" for rank in table["y"].argsort().argsort()]
    confusion, roc, _ = held_out_figures(finished_job(table, **QUICK))
    assert (len(confusion.labels), confusion.labels[-1], np.sum(confusion.counts)) == (13, "All others", 300)
    assert len(roc.series) == 1 + 6


def test_a_long_table_is_sampled_and_its_worst_row_is_still_named():
    table = planted(2000, 2, lambda x: x[:, 0])
    table.loc[1233, "y"] += 5
    scatter, residuals = held_out_figures(finished_job(table, **QUICK))
    cloud = scatter.series[-1]
    rows = [int(tip.split()[1].rstrip(":")) for tip in cloud.tips]
    assert len(set(rows)) == MOST_POINTS
    np.testing.assert_array_equal(cloud.x, table["y"][np.array(rows) - 1])
    assert "800 of 2,000" in scatter.caption
    assert "rows 1234," in residuals.caption


def test_effects_follow_the_planted_slope_and_levels_with_the_most_important_first():
    table = planted(200, 1, lambda x: -x[:, 0], noise=0.05).assign(alloy=["A", "B"] * 100)
    table["y"] += 5 * (table["alloy"] == "B")
    levels, slope = effects(finished_job(table, **QUICK))
    assert [row.label for row in levels.rows] == ["A", "B"]
    assert levels.rows[1].marks[0].start - levels.rows[0].marks[0].start == pytest.approx(5, abs=0.1)
    assert np.polyfit(slope.series[0].x, slope.series[0].y, 1)[0] == pytest.approx(-1, abs=0.05)


def test_an_effect_shows_the_peak_between_a_designs_levels_and_nothing_between_two_values():
    table = planted(60, 1, lambda x: 0 * x[:, 0], noise=0.05).assign(x0=[160, 180, 200] * 20, male=[0, 1] * 30)
    table["y"] += 0.5 * table.male - ((table.x0 - 190) / 20) ** 2
    curve, pair = effects(finished_job(table, **QUICK | {"model": "quadratic"}))
    assert curve.series[0].x[np.argmax(curve.series[0].y)] == pytest.approx(190)
    assert [row.label for row in pair.rows] == ["0", "1"]


def test_a_rare_outcomes_chances_fill_their_figures_at_the_tables_own_level():
    random = np.random.default_rng(0)
    table = planted(900, 2, lambda x: x[:, 0]).assign(site=["A", "B"] * 450)
    table["y"] = np.where(random.uniform(size=900) < 0.05 * np.exp(0.4 * table.x0), "case", "control")
    finished = finished_job(table, keep=["x0", "site"], **QUICK | {"model": "logistic"})
    [sites] = [figure for figure in effects(finished) if figure.title == "site"]
    assert np.mean([row.marks[0].start for row in sites.rows]) == pytest.approx(np.mean(table.y == "case"), abs=0.01)
    assert all(row.value.endswith("%") for row in sites.rows)
    plot = held_out_figures(finished)[-1]
    assert max(*plot.series[-1].x, *plot.series[-1].y) <= max(plot.x.ticks) == max(plot.y.ticks) <= 0.2
    assert max(sites.x.ticks) <= 0.2


def test_a_kept_column_is_not_shown_as_the_choice_of_the_folds():
    result = finished_job(planted(60, 3, lambda x: x[:, 0]), keep=["x2"], **QUICK).result
    assert {"x0", "x2"}.intersection(row.label for row in choice.frequencies(result).rows) == {"x0"}


def test_a_front_of_search_scores_is_labelled_so_and_goes_by_cost_where_there_are_costs():
    result = finished_job(planted(60, 4, lambda x: x[:, 0] + x[:, 1]), costs={"x0": 7}, max_size=2, **QUICK).result
    front = choice.front(result)
    assert front.legend[0].label.startswith("Search score")
    assert "band" not in [series.shape for series in front.series]
    assert (front.x.title, front.legend[-1].label, front.legend[-1].x) == ("Cost of the columns", "Chosen", [8])


def test_repeats_get_box_plots_and_a_histogram_of_sizes():
    result = finished_job(planted(40, 8, lambda x: x[:, 0]), repeats=4, outer="none", **QUICK).result
    boxes, sizes = repeat_figures(result)
    whisker = boxes.rows[1].marks[0]
    scores = [run.whole_table_score for run in result.runs]
    assert (boxes.rows[1].label, whisker.start, whisker.end) == ("Whole table", min(scores), max(scores))
    assert sum(row.marks[0].end for row in sizes.rows) == 4


def test_a_box_has_the_range_the_quartiles_and_the_median():
    assert [(mark.start, mark.end) for mark in box([9, 1, 3, 2, 4])] == [(1, 9), (2, 4), (3, 0)]


def test_a_repeat_that_stopped_early_keeps_its_last_score_in_the_mean():
    def run(*scores):
        history = [Generation(best=score, mean=0, size=1, complexity=0) for score in scores]
        return Run(history_metric="rmse", features=[], search_score=0, whole_table_score=0, history=history)

    assert mean_history([run(4, 2), run(6, 4, 0)])[0].tolist() == [5, 3, 1]
