import json

import numpy as np
import pytest

import leanfit
from leanfit.outputs import REPORT_FILE, job_files
from leanfit.prediction.predictor import Predictor
from leanfit.report.methods import methods_paragraph
from leanfit.report.summary import score_text
from tests.browser import DESKTOP, fits_a_phone
from tests.problems import QUICK, finished_job, planted

HOSTILE = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "</title></svg></main>{{ 7 * 7 }}" + "w" * 90]


def report_of(finished):
    return job_files(finished)[REPORT_FILE].decode()


def test_the_first_screen_has_the_columns_the_error_in_the_targets_units_the_baselines_and_the_warning(show):
    table = planted(60, 5, lambda x: x[:, 2])
    finished = finished_job(table, **QUICK)
    result, answer = finished.result, show(report_of(finished)).locator("#answer")
    box, text = answer.bounding_box(), answer.inner_text()
    assert box["y"] + box["height"] < DESKTOP["height"]
    assert sorted(answer.locator(".chips li").all_inner_texts()) == result.features
    for estimate in (result.estimate, result.scores["rmse"], result.baselines.constant, result.baselines.all_features):
        assert score_text("rmse", estimate.value) in text
    assert '"x2" alone gives most' in text
    assert "ridge" in text
    reach = Predictor.of(finished).metadata.interval.half_width
    assert answer.locator(".score b").first.inner_text() == f"±{reach:.3f}"


def test_a_dot_is_drawn_where_its_axis_says(show):
    page = show(report_of(finished_job(planted(40, 2, lambda x: 3 * x[:, 0]), **QUICK)))
    figure = page.locator("figure", has_text="Predicted against actual")
    centres = """all => all.map(each => {
        const box = each.getBoundingClientRect();
        return [each.textContent, box.x + box.width / 2, box.y + box.height / 2];
    })"""
    dots = figure.locator("circle").evaluate_all(centres)
    for ticks, word, direction in ((".ruler text", 3, 1), (".area text", 5, 2)):
        labels = figure.locator(ticks).evaluate_all(centres)
        place = np.polyfit([float(label[0]) for label in labels], [label[direction] for label in labels], 1)
        values = [float(dot[0].split()[word].rstrip(",")) for dot in dots]
        np.testing.assert_allclose([dot[direction] for dot in dots], np.polyval(place, values), atol=2)
    assert len(dots) == 40


@pytest.mark.parametrize("classes", [False, True])
def test_names_and_labels_stay_text_and_fit_a_phone(show, classes):
    table = planted(90, 2, lambda x: x[:, 0] + x[:, 1]).assign(level=HOSTILE * 30)
    if classes:
        table["y"] = np.array(HOSTILE)[np.digitize(table["y"], [-0.6, 0.6])]
    table.columns = [*HOSTILE[:2], "<b>y</b>", HOSTILE[2]]
    page = show(report_of(leanfit.run(table, "<b>y</b>", size=3, **QUICK)._origin))
    assert sorted(page.locator("#effects h3").all_inner_texts()) == sorted(HOSTILE)
    assert sorted(page.locator("#effects .rows > span").all_inner_texts()) == sorted(HOSTILE)
    assert page.title() == "Predicting <b>y</b> · leanfit"
    assert page.locator("script, img, h1 b").count() == 0
    assert fits_a_phone(page)


def test_long_labels_push_no_class_out_of_the_confusion_matrix(show):
    table = planted(60, 2, lambda x: x[:, 0])
    labels = np.array(["Austenitic (nonmagnetic)", "Martensitic (ferromagnetic)", "Duplex (intermediate)"])
    table["y"] = labels[np.digitize(table["y"], [-0.4, 0.4])]
    matrix = show(report_of(finished_job(table, **QUICK))).locator(".confusion .scroll")
    assert matrix.evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.mark.parametrize(
    ("rows", "columns", "slope", "keys", "expected"),
    [
        (8, 1, 1, {}, "too few rows"),
        (44, 100, 0, {}, "No column was shown to predict y"),
        (30, 4000, 1, {}, "4,000 candidate"),
        (40, 3, 1, {"outer": "none"}, "Performance on new data was not estimated"),
        (40, 3, 1, {"outer": "loo", "metric": "r2"}, "nested leave-one-out"),
        (40, 80, 1, {"size": 70}, "and 54 more"),
    ],
)
def test_unusual_jobs_get_a_sound_report(show, rows, columns, slope, keys, expected):
    html = report_of(finished_job(planted(rows, columns, lambda x: slope * x[:, 0]), **QUICK, **keys))
    page = show(html)
    assert expected in page.inner_text("main")
    assert not any(word in html for word in ("nan", "inf%", "None"))
    assert fits_a_phone(page)


def test_the_default_strategy_gets_an_honest_front_with_a_band_that_starts_at_guessing(show):
    finished = finished_job(planted(50, 4, lambda x: x[:, 0] + x[:, 1]))
    front = show(report_of(finished)).locator("figure", has_text="What more columns gain")
    tips = front.locator(".area title").all_text_contents()
    assert tips[0] == f"{score_text('rmse', finished.result.baselines.constant.value)} with no column"
    assert tips[-1].endswith('with "x0", "x1"')
    assert front.locator(".area .band").count() == 1
    assert "optimistic" not in front.inner_text()


def test_the_spec_in_the_report_runs_the_same_job(show):
    table = planted(40, 6, lambda x: x[:, 0] - x[:, 3])
    finished = finished_job(table, seed=5, drop="x1", **QUICK)
    page = show(report_of(finished))
    again = leanfit.run(table, **json.loads(page.inner_text("#methods pre")))
    assert (again.features, again.estimate) == (finished.result.features, finished.result.estimate)
    assert again.provenance.table_hash in page.inner_text("#methods")


def test_a_notebook_shows_the_report_of_a_new_and_of_a_loaded_result_without_taking_its_style(show, tmp_path):
    model = leanfit.run(planted(40, 3, lambda x: x[:, 0]), "y", size=1, **QUICK)
    model.save(tmp_path / "out")
    assert leanfit.load(tmp_path / "out")._repr_html_() == model._repr_html_()
    page = show(f'<meta charset="utf-8"><h1>Notebook</h1>{model._repr_html_()}')
    inner, size = page.frame_locator("iframe").locator("h1"), "heading => getComputedStyle(heading).fontSize"
    assert inner.inner_text() == "Predicting y with 1 of 3 columns"
    assert (inner.evaluate(size), page.locator("h1").evaluate(size)) == ("28px", "32px")


def test_the_methods_paragraph_states_the_design():
    table = planted(60, 3, lambda x: x[:, 0]).assign(batch=np.arange(60) % 12)
    text = methods_paragraph(finished_job(table, groups="batch", repeats=2, size=1, cv="5x2", seed=3, **QUICK).result)
    for fact in ("seed 3", "60 observations", "5x2 cross", "exactly 1 ", "repeated 2 times", "same batch", "(x0)"):
        assert fact in text


def test_the_methods_paragraph_has_the_strategys_own_words_and_no_weights_that_are_none():
    result = finished_job(planted(30, 3, lambda x: x[:, 0]), weights="none", **QUICK).result
    text = methods_paragraph(result)
    assert "selected by a steady-state genetic algorithm (Villar et al. 2012);" in text
    assert "weighted" not in text
