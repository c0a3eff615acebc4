"""The page of results: each section's cells, then growth, then the targets."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from benchmarks.allround.measuring import BRIEF, LONG, Cell, Cost, Figures, in_proportion

Measured = tuple[Cell, Figures]
ALLOWANCE, NOTICEABLE_MB, WORST = 1.5, 5.0, 3
METHOD = f"""# All-round speed

`python -m benchmarks.allround` times seeded synthetic tables; no default was tuned to them. Times are CPU time on one
thread unless a section says otherwise, with kernels compiled. Each is the least of two or more runs, or one run if that
takes over {LONG} s. A batch is cut to what fits in {BRIEF} s. MB is the peak memory that the work adds to the process.
Speed is the peer's time over leanfit's."""
GROWTH = f"""Each series' step in rows, and its step in columns, that grows most beyond the algorithm's need, as
factors for ten times the size. A candidate needs time in proportion to the rows; times their logarithm in trees and
`knn`; their square in `svm`; their cube in `kernel-ridge` up to its centres; and none for further columns. Other work
needs rows times columns. Memory needs that, or the time's factor if it is larger. A step may take {ALLOWANCE} times its
need, as a larger table leaves the processor's caches. Memory under {NOTICEABLE_MB:g} MB counts as that much."""


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{figure(seconds * scale)} {unit}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def speed(cell: Cell, figures: Figures) -> float | None:
    return figures.peer and cell.seconds(figures.peer) / cell.seconds(figures.ours)


def row_of(cell: Cell, figures: Figures) -> list[str]:
    def sides(cost: Cost | None) -> list[str]:
        return [duration(cell.seconds(cost)), f"{cost.megabytes:.0f}" if cost.megabytes is not None else ""]

    peer = [*sides(figures.peer), f"{figure(speed(cell, figures))}x"] if figures.peer else [""] * 3
    size = f"{cell.shape.rows:,} x {cell.shape.columns:,}"
    return [cell.subject, cell.shape.title, size, *sides(figures.ours), *peer, figures.note]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without its empty columns."""
    columns = [(title, "---", *cells) for title, *cells in zip(header, *rows, strict=True) if any(cells)]
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def _growth(small: Measured, large: Measured) -> tuple[float, list[str]]:
    """A step's allowed growth over its measured growth, and its row."""
    (cell, before), (larger, after) = small, large
    size, need = (
        in_proportion(larger.shape) / in_proportion(cell.shape),
        cell.need(larger.shape) / cell.need(cell.shape),
    )
    time = after.ours.cpu / before.ours.cpu
    memory = max(after.ours.megabytes, NOTICEABLE_MB) / max(before.ours.megabytes, NOTICEABLE_MB)
    time, need, memory = (factor ** (1 / math.log10(size)) for factor in (time, need, memory))
    margin = ALLOWANCE * min(need / time, max(need, 10) / memory)
    step = " to ".join(f"{each.shape.rows:,} x {each.shape.columns:,}" for each in (cell, larger))
    return margin, [cell.series, step, *(f"{figure(factor)}x" for factor in (time, need, memory))]


def growths(measured: Sequence[Measured]) -> Iterator[tuple[float, list[str]]]:
    series = defaultdict(list)
    for cell, figures in sorted(measured, key=lambda each: in_proportion(each[0].shape)):
        if cell.need:
            series[cell.series, "rows", cell.shape.columns].append((cell, figures))
            series[cell.series, "columns", cell.shape.rows].append((cell, figures))
    for steps in series.values():
        if len(steps) > 1:
            yield min(_growth(*step) for step in pairwise(steps))


def verdicts(measured: Sequence[Measured], default_job: str) -> list[list[str]]:
    """A row for each target, the furthest from being met first. A margin of 1 or more meets it."""
    margins: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for cell, figures in measured:
        if cell.target:
            ratio, seconds = speed(cell, figures), cell.seconds(figures.ours)
            margin = ratio / cell.target.limit if ratio else cell.target.limit / seconds
            found = f"{figure(ratio)}x" if ratio else duration(seconds)
            margins[cell.target.title].append((margin, f"{found} ({cell.name.partition(': ')[2]})"))
    for margin, row in growths(measured):
        margins["Time and memory grow no faster than the algorithm needs"].append((margin, f"{row[0]}, {row[1]}"))
    if least := re.search(r"least (\d+\.?\d*)", default_job):
        title = "The default job is 10x faster than the faster GA peer"
        margins[title].append((float(least[1]) / 10, "See [default_job.md](default_job.md)"))
    rows = []
    for title, cells in sorted(margins.items(), key=lambda each: min(each[1])):
        missed = [text for margin, text in sorted(cells) if margin < 1]
        verdict = f"**Missed** in {len(missed)} of {len(cells)}" if missed else "Met"
        rows.append([title, verdict, "; ".join(missed[:WORST] or [min(cells)[1]])])
    return rows


def render(measured: Sequence[Measured], methods: Mapping[str, str], default_job: str) -> str:
    header, parts = ["What", "Table", "Rows x columns", "leanfit", "MB", "Peer", "MB", "Speed", "Note"], [METHOD]
    for section, method in methods.items():
        if rows := [row_of(*each) for each in measured if each[0].section == section]:
            parts += [f"## {section}", method, _table(header, rows)]
    steps = [[*row, "met" if margin >= 1 else "**missed**"] for margin, row in sorted(growths(measured))]
    parts += ["## Growth", GROWTH, _table(["Series", "Step", "Time", "Need", "Memory", "Verdict"], steps)]
    parts += ["## Targets", _table(["Target", "Verdict", "Worst cells"], verdicts(measured, default_job))]
    return "\n\n".join(parts) + "\n"
