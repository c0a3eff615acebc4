"""How often the default job's 90% intervals hold, over a design's box and by predicted width, and how wide they are."""

import argparse
import json
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import RandomState

import leanfit
from benchmarks.ratios import summarised
from benchmarks.yardstick.designs import Array, Design
from benchmarks.yardstick.release import run_in_release
from benchmarks.yardstick.splits import Split
from benchmarks.yardstick.suites import FRESH, SUITES, splits_of

RESULTS = Path(__file__).parent / "results" / "intervals.md"
HALVES = ("held-out", "tuning")
WIDER, WIDER_DRAWS = "composites, out to the axial points", tuple(f"draw-{at}" for at in range(1, 9))
METHOD = """The default job on the yardstick's fresh splits of quantities. A design's test rows are spread over its
factor box. A central composite design is tested again over the larger box that its axial points span, most of which is
far from any trial. Shares of test rows are means over a table's splits, and then over the tables, with the median in
brackets. Each split's rows are divided into thirds by the width of their intervals. The last column is the mean width
on the rows that are not flagged, over that of release 0.1.0. The targets are 85% in every column of coverage, and a
width of 1 at most.
"""
HEADER = "| Half | Suite | Tables | Covered | Narrow third | Middle | Wide third | 0.1.0 covered | Flagged | Width |"


def _shrunk(design: Design, random: RandomState) -> Array:
    runs = design.runs(random)
    return runs / np.abs(runs).max()


def splits(data: Path, halves: list[str]) -> Iterator[tuple[str, str, Split]]:
    for half in halves:
        for name in FRESH:
            for table in (table for table in SUITES[name].half(half) if table.is_regression):
                yield from ((half, name, split) for split in splits_of(table, SUITES[name].splits, data))
                if isinstance(table, Design) and np.abs(table.runs(RandomState(0))).max() > 1:
                    wider = replace(table, runs=partial(_shrunk, table))
                    yield from ((half, WIDER, wider.split(draw)) for draw in WIDER_DRAWS)


def predicted(split: Split) -> dict[str, list[float]] | None:
    """For each test row. None if the model has no interval."""
    table = split.table
    model = leanfit.run(split.train, target=table.target, task="regression", workers=1, groups=table.groups)
    with warnings.catch_warnings(action="ignore"):
        rows = model.predict_frame(table.features(split.test))
    if "low" not in rows:
        return None
    inside = split.test[table.target].between(rows["low"], rows["high"])
    return {"inside": list(inside), "width": list(rows["high"] - rows["low"]), "flagged": list(rows["outside"] != "")}


def figures(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[float]:
    by_width, ordinary = ours.sort_values("width", kind="stable")["inside"].to_numpy(), ~ours["flagged"]
    ratio = ours["width"][ordinary].mean() / theirs["width"][ordinary].mean()
    thirds = [third.mean() for third in np.array_split(by_width, 3)]
    return [by_width.mean(), *thirds, theirs["inside"].mean(), ours["flagged"].mean(), np.log(ratio)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder with clean/, lab/ and paper/")
    parser.add_argument("--halves", nargs="+", choices=HALVES, default=list(HALVES))
    parser.add_argument("--cache", type=Path, help="keeps 0.1.0's rows between runs on the same halves")
    parser.add_argument("--into", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    cases = list(splits(options.data, options.halves))
    if options.into:
        options.into.write_text(json.dumps([predicted(split) for *_, split in cases]))
        return
    with tempfile.TemporaryDirectory() as folder:
        if not (cache := options.cache or Path(folder) / "rows.json").exists():
            run_in_release("benchmarks.intervals", *sys.argv[1:], "--into", str(cache))
        earlier = json.loads(cache.read_text())
    records = pd.DataFrame(
        [half, suite, split.table.name, *figures(pd.DataFrame(ours), pd.DataFrame(theirs))]
        for (half, suite, split), theirs in zip(cases, earlier, strict=True)
        if theirs and (ours := predicted(split))
    )
    lines = [METHOD, HEADER, "|---" * 2 + "|--:" * 8 + "|"]
    for (half, suite), own in records.groupby([0, 1]):
        *shares, widths = own.drop(columns=[0, 1]).groupby(2).mean().to_numpy().T
        cells = [f"{each.mean():.1%} ({np.median(each):.1%})" for each in shares]
        lines.append(
            f"| {half} | {suite} | {len(widths)} | {' | '.join(cells)} | {summarised(np.exp(widths), '.2f')} |"
        )
    RESULTS.write_text(text := "\n".join(lines) + "\n")
    print(text)


if __name__ == "__main__":
    main()
