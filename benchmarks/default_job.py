"""The whole default command, from start to exit: beside the GA peers' cached searches, and on wide and tall tables."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.ratios import summarised
from benchmarks.yardstick.records import GA_PEERS, PEER_RESULTS, load, processor
from benchmarks.yardstick.splits import make_split
from benchmarks.yardstick.tables import divide

RESULTS = Path(__file__).parent / "results" / "default_job.md"
LEANFIT = Path(sys.executable).with_name("leanfit")
SPLIT = "100"


def command(table: Path, *flags: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of one run."""
    # An installed package has its bytecode compiled.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        began, quiet = time.perf_counter(), subprocess.DEVNULL
        arguments = [LEANFIT, "run", table, "--out", folder, *flags]
        process = subprocess.Popen(arguments, env=environment, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{arguments} failed")
        return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def beside_peers(data: Path, folder: Path) -> list[str]:
    peers, ratios, warmed = load(PEER_RESULTS), [], set()
    lines = ["| Table | Rows x columns | leanfit, s | Faster GA peer, s | Times as fast |", "|---|---|--:|--:|--:|"]
    for table in divide()["held-out"]:
        cached = filter(None, (peers.get((peer, table.name, SPLIT)) for peer in GA_PEERS))
        if not (searches := [each for each in cached if each.processor == processor()]):
            continue
        train = make_split(table, table.read(data), SPLIT).train
        train.to_csv(folder / "train.csv", index=False)
        flags = ["--target", table.target, "--workers", "1", *(["--groups", table.groups] if table.groups else [])]
        if table.task not in warmed:
            warmed.add(table.task)
            command(folder / "train.csv", *flags)
        ours, theirs = command(folder / "train.csv", *flags)[1], min(each.cpu for each in searches if not each.failed)
        ratios.append(theirs / ours)
        lines.append(f"| {table.name} | {len(train)} x {table.width} | {ours:.2f} | {theirs:.1f} | {ratios[-1]:.1f} |")
    summary = f"Geometric mean {summarised(ratios, '.1f', higher_wins=True)}; least {min(ratios):.1f}."
    return ["CPU time, on one thread.\n", *lines, f"\n{summary}\n"]


def tall_table(path: Path, rows: int = 100_000, columns: int = 100) -> None:
    """Synthetic: Friedman's first function, of five columns, with noise of deviation 1."""
    random = np.random.default_rng(0)
    x = random.random((columns, rows)).round(5)
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + random.normal(size=rows)
    csv.write_csv(pa.Table.from_pandas(pd.DataFrame(x.T).add_prefix("x").assign(y=y)), path)


def large(data: Path, folder: Path) -> list[str]:
    tall_table(folder / "small.csv", 2500, 6)
    command(folder / "small.csv", "--target", "y")
    tall_table(folder / "tall.csv")
    jobs = {
        "riboflavin, 71 x 4,089": (data / "clean/riboflavin.csv", "log_production_rate"),
        "ailerons, 13,750 x 41": (data / "clean/ailerons.csv", "goal"),
        "synthetic, 100,000 x 101": (folder / "tall.csv", "y"),
    }
    lines = ["On two threads.\n", "| Table | Wall, s | CPU, s | Peak MB |", "|---|--:|--:|--:|"]
    for name, (path, target) in jobs.items():
        wall, cpu, memory = command(path, "--target", target, "--workers", "2")
        lines.append(f"| {name} | {wall:.1f} | {cpu:.1f} | {memory:.0f} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        text = "\n".join([*beside_peers(data, Path(folder)), *large(data, Path(folder))]) + "\n"
    RESULTS.write_text(text)
    print(text)


if __name__ == "__main__":
    main()
