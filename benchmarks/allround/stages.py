"""What comes before and after a search: reading, planning, coding, predicting and the report."""

import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from sklearn.pipeline import make_pipeline

from benchmarks.allround import peers
from benchmarks.allround.measuring import Cell, Figures, Target, measure
from benchmarks.allround.tables import CAUSES, ROWS, TARGET, Shape, csv_of, frame_of
from leanfit.data.coding import learn_coding
from leanfit.interface.running import plan_for, run_plan, study
from leanfit.prediction.metadata import metadata_of
from leanfit.reading import read_table
from leanfit.report.page import render_report
from tests.browser import chromium

TRAINING_ROWS = 500
METHODS = {
    "Reading": """Wall time for a CSV file, beside `pandas.read_csv` told the separator, the decimal mark and the dates.
leanfit finds those itself, and each column's kind. Both may use every core. Under 400,000 cells or 150 rows leanfit
splits lines in Python, as importing Arrow would cost a command more than it saves.""",
    "Preparing": """Planning turns a DataFrame into a checked job. Coding imputes, codes and scales the columns, beside
a `ColumnTransformer`; leanfit also sorts each column to find its fences.""",
    "Predicting": f"""From a DataFrame, with a model of {CAUSES} columns and {TRAINING_ROWS} training rows, beside a
scikit-learn pipeline. leanfit also flags rows unlike its training rows.""",
    "Report": "Rendering a finished job's report. It is then opened in a new tab of headless Chromium (median of 3).",
}
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def given_columns(model: str) -> dict[str, object]:
    """The keys of a job that has only the causes to choose."""
    keys = {"target": TARGET, "strategy": "steady-state", "model": model, "params": peers.PARAMS.get(model, {})}
    return keys | {"keep": [f"x0..x{CAUSES - 1}"], "size": CAUSES, "cv": "2-fold", "search": {"generations": 0}}


def reading(marks: str, shape: Shape) -> Figures:
    options = {"sep": marks[0], "decimal": marks[1], "parse_dates": ["taken"] if shape.kind == "mixed" else False}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        size = path.write_bytes(csv_of(shape).translate(bytes.maketrans(b",.", marks.encode())))
        ours, peer = measure(partial(read_table, path)), measure(partial(pd.read_csv, path, **options))
    return Figures(ours, peer, f"{size / 1e6:.3g} MB; {peer.cpu / ours.cpu:.2f}x in CPU time")


def planning(shape: Shape) -> Figures:
    return Figures(measure(partial(plan_for, frame_of(shape), {"target": TARGET})))


def coding(shape: Shape) -> Figures:
    problem, frame = plan_for(frame_of(shape), {"target": TARGET}).problem, frame_of(shape).drop(columns=TARGET)
    ours = measure(lambda: learn_coding(problem.x, problem.categorical).apply(problem.x))
    return Figures(ours, measure(lambda: peers.coder().fit_transform(frame)))


def predicting(family: str, shape: Shape) -> Figures:
    train = frame_of(replace(shape, rows=TRAINING_ROWS))
    model, new = run_plan(plan_for(train, given_columns(family)), 1), frame_of(shape)
    peer = make_pipeline(peers.coder(), peers.estimator_of(family, shape.classes, TRAINING_ROWS, CAUSES))
    peer.fit(train[model.features], train[TARGET])
    return Figures(measure(lambda: model.predict(new)), measure(lambda: peer.predict(new)))


def report(shape: Shape) -> Figures:
    finished = study(plan_for(frame_of(shape), given_columns("ridge")), 1)
    render, openings = partial(render_report, finished, metadata_of(finished).interval), []
    cost = measure(render)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        size = (file := Path(folder, "report.html")).write_bytes(render().encode())
        for _ in range(3):
            with browser.new_page() as page:
                page.goto(file.as_uri())
                openings.append(page.evaluate(PAINTED))
    return Figures(cost, None, f"{size / 1000:.0f} kB; opens in {statistics.median(openings):.2f} s")


def cells() -> Iterator[Cell]:
    tall, wide = [Shape(rows, 100) for rows in ROWS], [Shape(50, 5000), Shape(500, 5000)]
    target = Target("Reading 100 MB takes at most 1.5 times as long as in pandas", 1 / 1.5)
    for shape in [*tall, *wide, Shape(50, 49_999)]:
        yield Cell("Reading", "commas", shape, partial(reading, ",."), by_wall=True)
    for subject, marks, shape in (
        ("commas", ",.", Shape(290_000, 40)),
        ("semicolons", ";,", Shape(290_000, 40)),
        ("commas", ",.", Shape(340_000, 40, 0, "mixed")),
    ):
        yield Cell("Reading", subject, shape, partial(reading, marks), target, by_wall=True)
    kinds = [Shape(rows, columns, 3, "categorical") for rows, columns in ((50, 100), (50, 5000), (5000, 100))]
    for shape in [*tall, *wide, *kinds, Shape(50_000, 100, 3, "categorical"), Shape(50_000, 100, 0, "incomplete")]:
        yield Cell("Preparing", "planning", shape, planning)
        yield Cell("Preparing", "coding", shape, coding)
    for family in peers.ESTIMATORS:
        classes, kind = (3, "categorical") if family in ("logistic", "extra-trees") else (0, "incomplete")
        for rows in (50, 50_000):
            yield Cell("Predicting", family, Shape(rows, 10, classes, kind), partial(predicting, family))
    for shape in (Shape(50, 10), Shape(50, 5000), Shape(100_000, 10), Shape(100_000, 10, 10)):
        yield Cell("Report", "report", shape, report)
