"""Jobs and predictions through the command and REST, by the clock on the wall."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.allround.measuring import LONG, Cell, Cost, Figures, Target, measure
from benchmarks.allround.stages import TRAINING_ROWS, given_columns
from benchmarks.allround.tables import TARGET, Shape, csv_of, frame_of
from benchmarks.default_job import LEANFIT
from leanfit.interface.running import plan_for, run_plan
from tests.services import ServeProcess, client_of, ended, upload

METHODS = {
    "Command": "Wall time and whole peak memory of the process, from start to exit. Jobs get every core.",
    "REST": """Wall time at a client of a warm `leanfit serve` on loopback. A job runs from the upload to the fetched
result, and parses its file three times: to inspect the upload, to check the spec, and in the coordinator. Memory is the
service's, and is not taken.""",
}
# A process inherits the peak memory of the one that starts it, so a small one stands between.
STOPWATCH = """import os, subprocess, sys, time
began, child = time.perf_counter(), subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, used = os.wait4(child.pid, 0)
print([used.ru_utime + used.ru_stime, time.perf_counter() - began, used.ru_maxrss * 1024 / 1e6])
sys.exit(bool(status))"""
SMALL = Shape(50, 10)


def command_cost(arguments: str, folder: str | Path, **variables: str) -> Cost:
    """Of one `leanfit` process, started in that folder."""
    # An installed package has its bytecode compiled.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    line = [sys.executable, "-c", STOPWATCH, LEANFIT, *arguments.split()]
    done = subprocess.run(line, cwd=folder, env=environment | variables, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*json.loads(done.stdout))


def command(arguments: str, family: str | None, shape: Shape) -> Figures:
    costs: list[Cost] = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "table.csv").write_bytes(csv_of(shape))
        if family:
            train = frame_of(replace(shape, rows=TRAINING_ROWS))
            run_plan(plan_for(train, given_columns(family) | {"params": {}}), 1).save(Path(folder, "model"))
        while len(costs) < (2 if costs and costs[0].cpu > LONG else 3):
            costs.append(command_cost(arguments, folder))
    return Figures(min(costs, key=lambda cost: cost.wall))


def rest(spec: dict[str, object], predict: bool, shape: Shape) -> Figures:
    table = csv_of(shape)
    with ServeProcess() as server, client_of(server.url, server.token) as client:

        def job(content: bytes) -> str:
            body = {"dataset": upload(client, content).json()["id"], "spec": spec}
            route = client.post("/v1/jobs", json=body).raise_for_status().json()["id"]
            ended(client, route)
            client.get(f"/v1/jobs/{route}/result").raise_for_status()
            return f"/v1/jobs/{route}/predict"

        post = partial(client.post, job(csv_of(SMALL)), files={"file": table}, headers={"Accept": "text/csv"})
        cost = measure((lambda: post().raise_for_status()) if predict else partial(job, table), by_wall=True)
    return Figures(replace(cost, megabytes=None))


def cells() -> Iterator[Cell]:
    cell = partial(Cell, need=None, by_wall=True)
    target = Target("`leanfit --help` answers in 0.3 s", 0.3)
    yield cell("Command", "--help", SMALL, partial(command, "--help", None), target)
    yield cell("Command", "inspect", SMALL, partial(command, "inspect table.csv", None))
    run = f"run table.csv --target {TARGET}"
    for shape in (SMALL, Shape(50, 5000, 2)):
        yield cell("Command", "run", shape, partial(command, run, None))
    ridge = f"{run} --strategy steady-state --model ridge --keep x0..x4 --size 5"
    for shape in (SMALL, Shape(50_000, 100)):
        yield cell("Command", "run, ridge on given columns", shape, partial(command, ridge, None))
    target = Target("`leanfit predict` on a few rows takes under 1 s", 1.0)
    for family, rows in (("ridge", 50), ("forest", 50), ("blend", 50), ("ridge", 10**6), ("forest", 500_000)):
        predict = partial(command, "predict model table.csv", family)
        yield cell("Command", f"predict, {family}", Shape(rows, 10), predict, target if rows == 50 else None)
    yield cell("REST", "job", SMALL, partial(rest, {"target": TARGET}, False))
    yield cell("REST", "job, ridge on given columns", Shape(50_000, 100), partial(rest, given_columns("ridge"), False))
    for shape in (SMALL, Shape(50_000, 10)):
        yield cell("REST", "predict, ridge", shape, partial(rest, given_columns("ridge"), True))
