"""The whole default command, from start to exit: beside the peers' cached runs, on wide and tall tables, and cold."""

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

from benchmarks.peers import peer_python
from benchmarks.ratios import summarised
from benchmarks.yardstick.records import AUTOGLUON, GA_PEERS, PEER_RESULTS, load, processor
from benchmarks.yardstick.splits import make_split
from benchmarks.yardstick.tables import TABLES, divide

RESULTS = Path(__file__).parent / "results" / "default_job.md"
LEANFIT = Path(sys.executable).with_name("leanfit")
SPLIT = "100"
SAMPLES_A_SECOND = 200


def command(table: Path, *flags: str, **variables: str) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes of one run."""
    # An installed package has its bytecode compiled.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        began, quiet = time.perf_counter(), subprocess.DEVNULL
        arguments = [LEANFIT, "run", table, "--out", folder, *flags]
        process = subprocess.Popen(arguments, env=environment | variables, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{arguments} failed")
        return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def beside_peers(data: Path, folder: Path) -> list[str]:
    """AutoGluon's time is from another split of the same size."""
    peers = {key: run.cpu for key, run in load(PEER_RESULTS).items() if run.processor == processor()}
    over_ga, over_autogluon, warmed = [], [], set()
    header = "| Table | Rows x columns | leanfit, s | Faster GA peer, s | Times as fast | AutoGluon, s |"
    lines = [header, "|---|---|--:|--:|--:|--:|"]
    for table in divide()["held-out"]:
        searches = [peers[key] for peer in GA_PEERS if (key := (peer, table.name, SPLIT)) in peers]
        if not (searches and (autogluon := peers.get((AUTOGLUON, table.name, f"fresh-{SPLIT}")))):
            continue
        train = make_split(table, table.read(data), SPLIT).train
        train.to_csv(folder / "train.csv", index=False)
        flags = ["--target", table.target, "--workers", "1", *(["--groups", table.groups] if table.groups else [])]
        if table.task not in warmed:
            warmed.add(table.task)
            command(folder / "train.csv", *flags)
        ours, theirs = command(folder / "train.csv", *flags)[1], min(searches)
        over_ga.append(theirs / ours)
        over_autogluon.append(autogluon / ours)
        figures = f"{ours:.2f} | {theirs:.1f} | {over_ga[-1]:.1f} | {autogluon:.1f}"
        lines.append(f"| {table.name} | {len(train)} x {table.width} | {figures} |")
    summaries = [
        f"- Times as fast as {name}: {summarised(ratios, '.1f', higher_wins=True)}; least {min(ratios):.1f}."
        for name, ratios in (("the faster GA peer", over_ga), ("AutoGluon", over_autogluon))
    ]
    return ["CPU time, on one thread. leanfit's includes start-up; a peer's does not.\n", *lines, "", *summaries, ""]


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


def cold(data: Path, folder: Path) -> list[str]:
    lines = ["\nThe first job of an install, with no kernel compiled, on two cores.\n", "| Table | Wall, s | CPU, s |"]
    lines.append("|---|--:|--:|")
    for name in ("bodyfat", "tecator_fat", "heart_cleveland", "wine"):
        table = next(table for table in TABLES if table.name == name)
        path, cache = data / f"{table.path}.csv", str(folder / f"cache-{name}")
        wall, cpu, _ = command(path, "--target", table.target, NUMBA_CACHE_DIR=cache)
        lines.append(f"| {name}, {table.task} | {wall:.1f} | {cpu:.1f} |")
    return lines


def gil_share(table: Path, flags: list[str], folder: Path) -> tuple[float, float]:
    """CPU seconds, and the share of them in which py-spy finds the lock held. Start-up counts."""
    cpu, samples = command(table, *flags)[1], folder / "samples.txt"
    options = ["--gil", "--nonblocking", "--format", "raw", "--rate", str(SAMPLES_A_SECOND), "--output", samples]
    job = [sys.executable, LEANFIT, "run", table, "--out", folder / "spied", "--overwrite", *flags]
    subprocess.run([peer_python("profiler").with_name("py-spy"), "record", *options, "--", *job], capture_output=True)
    held = sum(int(line.rpartition(" ")[2]) for line in samples.read_text().splitlines())
    return cpu, held / SAMPLES_A_SECOND / cpu


def long_jobs(data: Path, folder: Path) -> list[str]:
    jobs = {
        "ailerons, 13,750 x 41": ("ailerons", ["--target", "goal"]),
        "steel_plates_faults, 1,941 x 28": ("steel_plates_faults", ["--target", "fault"]),
        "bodyfat, 252 x 15, `outer` 20x5": ("bodyfat", ["--target", "bodyfat", "--outer", "20x5"]),
    }
    lines = ["\nLong jobs on two threads.\n", "| Table | CPU, s | Holding Python's global lock |", "|---|--:|--:|"]
    for name, (stem, flags) in jobs.items():
        cpu, share = gil_share(data / f"clean/{stem}.csv", [*flags, "--workers", "2"], folder)
        lines.append(f"| {name} | {cpu:.1f} | {share:.0%} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        parts = [part(data, Path(folder)) for part in (beside_peers, large, cold, long_jobs)]
    text = "".join(f"{line}\n" for lines in parts for line in lines)
    RESULTS.write_text(text)
    print(text)


if __name__ == "__main__":
    main()
