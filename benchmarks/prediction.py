"""The command from start to exit: its help, a small job, and predicting few rows and a million, on synthetic tables.

python -m benchmarks.prediction [--rows 1000000]
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
from pyarrow import csv

from examples.sheet_forming import trials

RESULTS = Path(__file__).parent / "results" / "prediction.md"
LEANFIT = Path(sys.executable).with_name("leanfit")
REPEATS = 3
CAUSES = "thickness_mm,wall_angle_deg,step_down_mm,feed_mm_min,lubricant"


def measure(folder: str, *arguments: str) -> tuple[float, float]:
    """The least wall time and the least CPU time of a few runs, whose output goes to a file."""
    runs = []
    # An installed package has its bytecode compiled.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    for _ in range(REPEATS):
        with Path(folder, "output").open("wb") as output:
            began, used = time.perf_counter(), children_cpu()
            subprocess.run([LEANFIT, *arguments], cwd=folder, env=environment, stdout=output, stderr=output, check=True)
            runs.append((time.perf_counter() - began, children_cpu() - used))
    return min(wall for wall, _ in runs), min(cpu for _, cpu in runs)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def commands(rows: int) -> dict[str, list[str]]:
    depth, quality = (["run", "40.csv", "--target", target] for target in ("depth", "quality"))
    fixed = ["--strategy", "steady-state", "--keep", CAUSES, "--size", "5"]
    return {
        "`--help`": ["--help"],
        "`inspect`, 40 rows": ["inspect", "40.csv"],
        "`run`, default job, 40 rows": [*depth, "--drop", "quality", "--out", "default"],
        "`run`, ridge on five given columns": [*depth, *fixed, "--model", "ridge", "--out", "ridge"],
        "`run`, logistic on five given columns": [*quality, *fixed, "--model", "logistic", "--out", "logistic"],
        "`run`, forest on five given columns": [*depth, *fixed, "--model", "forest", "--out", "forest"],
        "`predict`, ridge, 40 rows": ["predict", "ridge", "40.csv"],
        "`predict`, forest, 40 rows": ["predict", "forest", "40.csv"],
        f"`predict`, ridge, {rows:,} rows": ["predict", "ridge", f"{rows}.csv"],
        f"`predict`, logistic, {rows:,} rows": ["predict", "logistic", f"{rows}.csv"],
        f"`predict`, forest, {rows:,} rows": ["predict", "forest", f"{rows}.csv"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    lines = ["| Command | Wall time (s) | CPU time (s) |", "|---|---:|---:|"]
    print("\n".join(lines))
    with tempfile.TemporaryDirectory() as folder:
        for count in (40, rows):
            options = csv.WriteOptions(quoting_style="none")
            csv.write_csv(pa.table(trials(count)), Path(folder, f"{count}.csv"), options)
        for title, arguments in commands(rows).items():
            wall, cpu = measure(folder, *arguments)
            lines.append(f"| {title} | {wall:.2f} | {cpu:.2f} |")
            print(lines[-1], flush=True)
    method = f"Whole processes, with kernels cached, on the 17-column sheet-forming table; best of {REPEATS}."
    RESULTS.write_text("\n".join([*lines, "", method, ""]))


if __name__ == "__main__":
    main()
