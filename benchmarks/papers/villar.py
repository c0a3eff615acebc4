"""Villar et al. (2012): Tables 2 and 3, Table 4's design on a synthetic table, and error against TPR/FPR as fitness.

python -m benchmarks.papers.villar --data DIR
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import leanfit
from benchmarks.papers.page import Arguments, interval, markdown, parse_arguments, publish
from examples.sheet_forming import trials
from leanfit.comparison.result import Entry

RUNS, OUTER, FRESH_ROWS = 10, "5-fold", 2000
SCHEMES = ("10-fold", "5x2", "loo")
TABLES = {
    "fires": ("forestfires_x3y4", "area", 3),
    "cancer": ("wpbc_recurrent", "time", 5),
    "crime": ("crime_state36", "ViolentCrimesPerPop", 5),
}
"""The file, its target, and ORIG's number of columns."""
PUBLISHED = {
    "fires": {"10-fold": 0.6160, "5x2": 0.5157, "loo": 0.5162, "dfs": 0.6001, "dfdp": 0.5823},
    "cancer": {"10-fold": 0.6990, "5x2": 0.4884, "loo": 0.6326, "dfs": 0.7084, "dfdp": 0.6911},
    "crime": {"10-fold": 0.5855, "5x2": 0.4282, "loo": 0.5092, "dfs": 0.5830, "dfdp": 0.5645},
    "sheet": {"orig 10-fold": 0.4514, "orig 5x2": 0.3513, "orig loo": 0.3067, "dfdp 5x2": 0.4208},
}
"""Mean MSE of a standardised target."""
FIGURES = ("Search: mean", "Median", "Deviation", "Whole table", "Columns", "Honest estimate", "Winner")


@dataclass(frozen=True)
class Row:
    """One combination: its job of ten runs, and its job of one run within outer folds."""

    runs: Entry
    honest: Entry
    model: leanfit.LeanModel

    @property
    def name(self) -> str:
        return " ".join(map(str, self.runs.values.values()))

    def figures(self) -> list[str]:
        runs = self.runs.runs
        scores = (runs.mean, runs.median, runs.deviation, np.mean(self.runs.whole_table_scores))
        return [
            *(f"{score:.3f}" for score in scores),
            f"{self.runs.mean_size:.1f}",
            interval(self.honest.estimate),
            "yes" if self.honest.winner else "no",
        ]


def experiment(arguments: Arguments, name: str, data: Any, target: str, **keys: Any) -> list[Row]:
    keys = {"strategy": "steady-state", "groups": "none", "time": "none", "workers": arguments.workers} | keys
    out = arguments.out / name
    runs = leanfit.compare(data, target, repeats=RUNS, outer="none", out=out / "runs", **keys)
    honest = leanfit.compare(data, target, outer=OUTER, out=out / "honest", **keys)
    return [
        Row(*pair, leanfit.load(out / "honest" / pair[1].folder))
        for pair in zip(runs.entries, honest.entries, strict=True)
    ]


def public_rows(arguments: Arguments, key: str, values: tuple[str, ...]) -> Iterator[list[str]]:
    for name, (file, target, size) in TABLES.items():
        data, limit = arguments.data / "paper" / f"{file}.csv", {"size": size} if key == "cv" else {"max_size": 5}
        for row in experiment(arguments, f"{name}-{key}", data, target, vary={key: values}, metric="nmse", **limit):
            yield [name, row.name, f"{PUBLISHED[name][row.name]:.3f}", *row.figures()]


def sheet_rows(arguments: Arguments, rows: int, target: str, **keys: Any) -> Iterator[tuple[Row, list[str]]]:
    """The table is synthetic, so the one run's model can also be scored on rows that are really new."""
    unused = ["trial", *({"depth", "quality"} - {target})]
    data, fresh = (pd.DataFrame(trials(*draw)).drop(columns=unused) for draw in ((rows, 0), (FRESH_ROWS, 1)))
    for row in experiment(arguments, f"sheet-{target}-{rows}", data, target, max_size=3, **keys):
        scores = row.model.score(fresh).scores
        yield row, [*row.figures(), f"{scores['nmse' if target == 'depth' else 'error'].value:.2f}"]


def table_4(arguments: Arguments) -> str:
    vary, published = {"search.variant": ["orig", "dfdp"], "cv": SCHEMES}, PUBLISHED["sheet"]
    rows = [
        [row.name, f"{published[row.name]:.3f}" if row.name in published else "", *figures]
        for row, figures in sheet_rows(arguments, 19, "depth", vary=vary, metric="nmse")
    ]
    return markdown(["Method", "Paper, on its own table", *FIGURES, "New rows"], rows)


def fitnesses(arguments: Arguments) -> str:
    keys = {"vary": {"metric": ["error", "tpr_fpr"]}, "cv": "5x2", "positive": "BAD"}
    rows = [
        [str(count), f"`{row.name}`", *figures]
        for count in (19, 40)
        for row, figures in sheet_rows(arguments, count, "quality", **keys)
    ]
    return markdown(["Rows", "Fitness", *FIGURES, "New rows"], rows)


def main() -> None:
    arguments = parse_arguments("villar", __doc__)
    sections = {
        "villar-4": table_4(arguments),
        "villar-fitness": fitnesses(arguments),
        "villar-2": markdown(["Table", "Folds", "Paper", *FIGURES], public_rows(arguments, "cv", SCHEMES)),
        "villar-3": markdown(
            ["Table", "Variant", "Paper", *FIGURES], public_rows(arguments, "search.variant", ("dfs", "dfdp"))
        ),
        "villar-reductions": f"The search is as large as the paper's. Each line of a table is of {RUNS} runs, "
        f"and of one more within {OUTER} outer folds.",
    }
    publish(arguments.page, sections)


if __name__ == "__main__":
    main()
