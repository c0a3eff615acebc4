"""Time the features. It needs Linux."""

import argparse
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import leanfit
from benchmarks.allround.interfaces import command_cost
from benchmarks.allround.measuring import Cost, measure
from benchmarks.features.cases import FEATURES, PUBLISHED_SHAPE, Bench
from tests.services import ServeProcess

RESULTS = Path(__file__).parents[1] / "results" / "features.md"
HEAD = f"""# Features, by way in

Seconds on the clock, with CPU seconds in brackets, on synthetic tables.
Each way starts from a CSV file and may use every core.

- The command is one whole process. Its memory is that process's peak.
- Python is warm, and the quickest of a few runs where they are brief.
- REST is one call of `leanfit.Client` to a warm `leanfit serve` on loopback. Its CPU is the client's and the service's.
- A job ends with its files saved, the report among them. `predict`, `score` and the published model use a default job
  on {PUBLISHED_SHAPE[0]} rows. `optimize` has ten columns or more to set, and its size is that of the training table.

| Feature | Size | Command | Python | REST | Command, MB |
|---|---|--:|--:|--:|--:|"""


def _cpu_of(process: int) -> float:
    """Of it and its running children."""
    folder = Path(f"/proc/{process}")
    user, system = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
    children = (child for thread in folder.glob("task/*/children") for child in thread.read_text().split())
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + sum(_cpu_of(int(child)) for child in children)


def _served(work: Callable[[], object], service: int) -> Cost:
    """Once only, as the service keeps its advice and its parsed tables."""
    cpu, wall = time.process_time() + _cpu_of(service), time.perf_counter()
    work()
    return Cost(time.process_time() + _cpu_of(service) - cpu, time.perf_counter() - wall)


def lines_of(name: str, bench: Bench) -> Iterator[str]:
    prepare, shapes = FEATURES[name]
    prepare(bench, shapes[0][0] - 10, shapes[0][1]).rest()  # the service loads its kernels on another table
    for rows, columns in shapes:
        ways = prepare(bench, rows, columns)
        python = ways.python and measure(ways.python, by_wall=True)  # first, so that it compiles for the others
        command = command_cost(ways.command, bench.folder, LEANFIT_TOKEN=bench.server.token)
        costs = command, python, _served(ways.rest, bench.server.process.pid)
        seconds = " | ".join(f"{cost.wall:.2f} ({cost.cpu:.2f})" if cost else "" for cost in costs)
        size = f"{rows:,} x {columns:,}" if columns else f"{rows:,} jobs"
        yield f"| {name} | {size} | {seconds} | {command.megabytes:.0f} |"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only print the features that match this expression")
    pattern, lines = parser.parse_args(arguments).pattern, [HEAD]
    if not (names := [name for name in FEATURES if re.search(pattern, name)]):
        parser.error(f'no feature matches "{pattern}"')
    warnings.simplefilter("ignore")
    with ServeProcess() as server, leanfit.Client(server.url, server.token) as client:
        bench = Bench(server, client)
        for line in (line for name in names for line in lines_of(name, bench)):
            print(line, flush=True)
            lines.append(line)
    if not pattern:
        RESULTS.write_text("\n".join(lines) + "\n", "utf-8")


if __name__ == "__main__":
    main()
