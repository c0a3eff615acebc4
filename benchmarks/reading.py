"""The reader against `pandas.read_csv` given the right options, on synthetic files.

python -m benchmarks.reading [--megabytes 100]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from leanfit.data.reading import read_table

RESULTS = Path(__file__).parent / "results" / "reading.md"
REPEATS = 3


def numbers(rows: int, columns: int = 40) -> dict[str, Any]:
    values = np.random.default_rng(0).normal(size=(columns, rows)).round(5)
    return {f"x{place}": column for place, column in enumerate(values)}


def mixed(rows: int) -> dict[str, Any]:
    """Numbers with gaps, categories, and an identifier and a timestamp that differ in every row."""
    random = np.random.default_rng(1)
    table = {name: pa.array(column, mask=random.random(rows) < 0.05) for name, column in numbers(rows, 30).items()}
    for place in range(5):
        table[f"grade{place}"] = random.choice(["low", "medium", "high"], rows)
    table["sample"] = np.char.add("S", np.arange(rows).astype(str))
    table["taken"] = np.datetime64("2020-01-01T00:00:00") + 60 * np.arange(rows)
    return table


def as_csv(table: dict[str, Any]) -> bytes:
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.table(table), sink, csv.WriteOptions(quoting_style="none", batch_size=2**14))
    return bytes(sink.getvalue())


def sized(make: Callable[[int], dict[str, Any]], megabytes: float) -> bytes:
    return as_csv(make(int(megabytes * 1e6 / len(as_csv(make(1000))) * 1000)))


def best_seconds(read: Callable[[], object]) -> tuple[float, float]:
    """The least wall time and the least CPU time of a few runs."""
    runs = []
    for _ in range(REPEATS):
        wall, cpu = time.perf_counter(), time.process_time()
        read()
        runs.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in runs), min(cpu for _, cpu in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    size = parser.parse_args().megabytes
    european = bytes.maketrans(b",.", b";,")
    files: list[tuple[str, Callable[[], bytes], dict[str, Any]]] = [
        ("Numbers", lambda: sized(numbers, size), {}),
        ("Semicolons, decimal commas", lambda: sized(numbers, size).translate(european), {"sep": ";", "decimal": ","}),
        ("Gaps, categories, IDs, timestamps", lambda: sized(mixed, size), {"parse_dates": ["taken"]}),
        ("71 rows, 4,089 columns", lambda: as_csv(numbers(71, 4089)), {}),
        ("100 rows, 50,000 columns", lambda: as_csv(numbers(100, 50_000)), {}),
    ]
    lines = [
        "| Synthetic file | MB | leanfit, s | pandas, s | Ratio | Ratio of CPU time |",
        "|---|---:|---:|---:|---:|---:|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for title, make, options in files:
            megabytes = path.write_bytes(make()) / 1e6
            ours, ours_cpu = best_seconds(partial(read_table, path))
            theirs, theirs_cpu = best_seconds(partial(pd.read_csv, path, **options))
            ratios = f"{ours / theirs:.2f} | {ours_cpu / theirs_cpu:.2f}"
            lines.append(f"| {title} | {megabytes:.0f} | {ours:.2f} | {theirs:.2f} | {ratios} |")
    report = "\n".join([*lines, "", f"Best of {REPEATS} runs in one process; pandas {pd.__version__}.", ""])
    print(report)
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(report)


if __name__ == "__main__":
    main()
