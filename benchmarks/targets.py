"""Several targets in one job, on synthetic tables: the time beside one target, the accuracy beside a job for each, and
whether the estimates stay honest when the targets share their noise."""

import argparse
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import leanfit
from benchmarks.default_job import command
from benchmarks.ratios import summarised
from leanfit.arrays import Floats

RESULTS = Path(__file__).parent / "results" / "targets.md"
TARGETS = [f"y{number}" for number in range(5)]
FRESH = 2000
Outcome = Callable[[Floats], Floats]
"""Of the columns (columns, rows), in an order of the target's own."""
KINDS: dict[str, Outcome] = {
    "three columns, linear": lambda x: x[0] + 0.8 * x[1] - 0.6 * x[2],
    "curved, with a product": lambda x: x[0] * x[1] + np.sin(2 * x[2]) + 0.5 * x[3] ** 2,
    "twelve fading columns": lambda x: 0.85 ** np.arange(12) @ x[:12],
}
SHAPES = ((40, 14), (150, 30), (100, 300), (1000, 40))


def table_of(kind: str, rows: int, columns: int, seed: int, likeness: float = 0.3) -> pd.DataFrame:
    """`rows` and then FRESH more. Neighbouring columns correlate by `likeness`, and the targets draw on the same 14."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(columns, rows + FRESH))
    for column in range(1, columns):
        x[column] = likeness * x[column - 1] + np.sqrt(1 - likeness**2) * x[column]
    table = pd.DataFrame(x.T).add_prefix("x")
    for target in TARGETS:
        signal = KINDS[kind](x[random.permutation(14)])
        table[target] = signal / signal.std() + 0.4 * random.normal(size=rows + FRESH)
    return table


def _run(table: pd.DataFrame, targets: list[str], **keys: Any) -> tuple[leanfit.LeanModel, float]:
    began = time.process_time()
    model = leanfit.run(
        table[[name for name in table if name in targets or name not in TARGETS]], targets, workers=1, **keys
    )
    return model, time.process_time() - began


def _error(model: leanfit.LeanModel, fresh: pd.DataFrame) -> float:
    return float(np.sqrt(np.mean((model.predict(fresh) - fresh[model.target]) ** 2)))


def beside_single_jobs(shapes: int, seeds: int) -> list[str]:
    _run(table_of(next(iter(KINDS)), 40, 14, 0)[:40], TARGETS)
    header = (
        "| Outcomes | Rows x columns | Warm CPU of five over one | Error over a job each | Columns | With a job each |"
    )
    lines, times, errors = [header, "|---|---|--:|--:|--:|--:|"], [], []
    for rows, columns in SHAPES[:shapes]:
        for kind in KINDS:
            sizes = []
            for seed in range(seeds):
                table = table_of(kind, rows, columns, seed, likeness=(0.3, 0.9)[seed % 2])
                joint, seconds = _run(table[:rows], TARGETS)
                alone = [_run(table[:rows], [target]) for target in TARGETS]
                times.append(seconds / statistics.mean(each for _, each in alone))
                errors += [_error(joint.targets[m.target], table[rows:]) / _error(m, table[rows:]) for m, _ in alone]
                sizes.append((len(joint.features), len({name for model, _ in alone for name in model.features})))
            ratios = (statistics.geometric_mean(each) for each in (times[-seeds:], errors[-5 * seeds :]))
            figures = "{:.2f} | {:.3f} | {:.1f} | {:.1f}".format(*ratios, *np.mean(sizes, axis=0))
            lines.append(f"| {kind} | {rows} x {columns} | {figures} |")
    warm = f"median {statistics.median(times):.2f}, at most 3 in {sum(each <= 3 for each in times)} of {len(times)}"
    return [*lines, "", f"- Warm CPU of five over one: {warm}.", f"- Error on fresh rows: {summarised(errors)}.", ""]


def whole_commands(shapes: int) -> list[str]:
    lines = ["| Rows x columns | One target, CPU s | Five | Ratio | Ratio of wall times |", "|---|--:|--:|--:|--:|"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for rows, columns in SHAPES[:shapes]:
            table_of(next(iter(KINDS)), rows, columns, 0)[:rows].to_csv(path, index=False)
            single = ("--target", TARGETS[0], "--drop", ",".join(TARGETS[1:]))
            runs = [
                [command(path, *flags)[:2] for flags in (single, ("--target", ",".join(TARGETS)))] for _ in range(3)
            ]
            (wall, cpu), (walls, cpus) = np.median(runs, axis=0)
            lines.append(f"| {rows} x {columns} | {cpu:.2f} | {cpus:.2f} | {cpus / cpu:.2f} | {walls / wall:.2f} |")
    return [*lines, ""]


def honesty(tables: int) -> list[str]:
    """A choice made for one target on all rows would flatter the others, as their noise is nearly the same."""
    header = "| 40 x 60, three targets | Estimates | Called useful | Estimate over fresh error | Interval holds it |"
    lines = [header, "|---|--:|--:|--:|--:|"]
    together, apart = [TARGETS[:3]], [[target] for target in TARGETS[:3]]
    cases: list[tuple[str, float, int | None, list[list[str]]]] = [
        ("noise, a job each", 0.0, None, apart),
        ("noise", 0.0, None, together),
        ("noise, `max_size` 2", 0.0, 2, together),
        ("one column each, a job each", 0.8, None, apart),
        ("one column each, `max_size` 3", 0.8, 3, together),
    ]
    for name, signal, most, jobs in cases:
        useful, ratios, held = [], [], []
        for seed in range(tables):
            random = np.random.default_rng(seed)
            table = pd.DataFrame(random.normal(size=(40 + FRESH, 60))).add_prefix("x")
            noise = random.normal(size=(len(table), 1)) + 0.2 * random.normal(size=(len(table), 3))
            table[TARGETS[:3]] = signal * table.iloc[:, :3].to_numpy() + noise
            for model in (each for job in jobs for each in _run(table[:40], job, max_size=most)[0].targets.values()):
                error, estimate = _error(model, table[40:]), model.estimate
                useful.append(model.verdict == "useful")
                ratios.append(estimate.value / error)
                held.append(estimate.low <= error <= estimate.high)
        ratio = f"{statistics.geometric_mean(ratios):.3f} (median {statistics.median(ratios):.3f})"
        lines.append(f"| {name} | {len(ratios)} | {sum(useful)} | {ratio} | {np.mean(held):.0%} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", type=int, default=len(SHAPES), help="how many of the shapes, smallest first")
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--noise-tables", type=int, default=20)
    parser.add_argument("--results", type=Path, default=RESULTS)
    given = parser.parse_args()
    warnings.simplefilter("ignore", leanfit.PredictionWarning)
    lines = ["# Several targets\n", "The whole command, with its start-up; the median of three runs.\n"]
    lines += whole_commands(given.shapes)
    lines += ["From Python, on one thread, beside a job for each target.\n"]
    lines += beside_single_jobs(given.shapes, given.seeds)
    lines += ["Targets whose noise correlates by 0.96. The interval is the estimate's 95% one.\n"]
    lines += honesty(given.noise_tables)
    given.results.write_text("\n".join(lines) + "\n")
    print("\n".join(lines))


if __name__ == "__main__":
    main()
