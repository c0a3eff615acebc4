"""What a cluster costs and gains, on real PostgreSQL, Redis and Celery: python -m benchmarks.scale [PART ...]

workers    one and two workers against one local thread, on a job of a minute
simulated  64 worker processes that sleep 10 ms a candidate, and what the coordinator spends on them
latency    the default job on a small table, locally and through the cluster
"""

import argparse
import json
import math
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cluster.rig import ROOT, Cluster
from benchmarks.cluster.trial import timeless
from leanfit.data.dataset import read_for_job
from leanfit.evaluation.pool import ThreadPool
from leanfit.evaluation.requests import Request, Score
from leanfit.outputs import RESULT_FILE, job_files
from leanfit.spec.job import MOST_REPEATS, parse_spec
from leanfit.study.plan import plan_job
from leanfit.study.running import run_study
from tests.problems import planted

RESULTS = Path(__file__).parent / "results"
SIMULATED_WORKERS, PROCESSES_EACH, SIMULATED_SECONDS = 8, 8, 0.01
Row = tuple[str, str, str]
"""What was measured, its value and its target."""


@dataclass
class LocalRun:
    seconds: float = 0.0
    requests: int = 0
    candidates: int = 0
    result: Any = None


def run_here(table: bytes, keys: Mapping[str, Any], threads: int | None = 1) -> LocalRun:
    """From the file's bytes to the job's files, as the service is timed. It counts what is scored."""
    run, began, spec = LocalRun(), time.perf_counter(), parse_spec(keys)
    plan = plan_job(read_for_job(table, spec, "table.csv"), spec)
    with ThreadPool(threads) as pool, pool.evaluator(plan.problem) as evaluator:
        submit = evaluator.submit

        def count(ticket: int, request: Request) -> None:
            run.requests += 1
            run.candidates += len(request.candidates) if isinstance(request, Score) else 0
            submit(ticket, request)

        evaluator.submit = count
        files = job_files(run_study(plan, evaluator))
    run.seconds, run.result = time.perf_counter() - began, timeless(json.loads(files[RESULT_FILE]))
    return run


def run_there(cluster: Cluster, table: bytes, keys: Mapping[str, Any], same_as: LocalRun | None = None) -> float:
    """Seconds from the upload until the result has been fetched."""
    began = time.perf_counter()
    job = cluster.submit(cluster.upload(table), keys)
    while not cluster.job(job).finished:
        time.sleep(0.1)
    result, seconds = cluster.result(job), time.perf_counter() - began
    assert same_as is None or timeless(result) == same_as.result, "The result is not that of the local run."
    return seconds


@contextmanager
def cluster_of(workers: int, slots: int = 1, paced: bool = False) -> Iterator[Cluster]:
    with ExitStack() as stack:
        cluster = Cluster(stack, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        cluster.add_coordinator()
        for _ in range(workers):
            cluster.add_worker(slots, paced)
        cluster.wait_ready()
        yield cluster


def synthetic(rows: int, columns: int) -> bytes:
    return planted(rows, columns, lambda x: np.tanh(x[:, :5]).sum(axis=1)).to_csv(index=False).encode()


def workers(seconds: float) -> list[Row]:
    table, keys = synthetic(160, 100), {"target": "y", "strategy": "steady-state", "model": "svm", "max_size": 10}
    keys |= {"params": {"kernel": "rbf"}}
    brief = keys | {"search": {"generations": 2}}
    run_here(table, brief)
    one_search = run_here(table, keys | {"outer": "none"}).seconds
    # Five outer folds, each on four fifths of the rows, cost at least as much as three more searches.
    keys["repeats"] = min(math.ceil(seconds / (4 * one_search)), MOST_REPEATS)
    local = run_here(table, keys)
    with cluster_of(2) as cluster:
        run_there(cluster, table, brief)
        two = run_there(cluster, table, keys, local)
        cluster.workers[1].terminate()
        one = run_there(cluster, table, keys, local)
    job = f"svm, synthetic 160 x 100, `repeats` {keys['repeats']}"
    cost = local.seconds / local.candidates * 1e6
    return [
        (f"One local thread ({job})", f"{local.seconds:.1f} s, {cost:.0f} µs a candidate", "60 s and 200 µs or more"),
        ("One Celery worker", f"{one:.1f} s, {one / local.seconds - 1:+.1%}", "at most +10%"),
        ("Two Celery workers", f"{two:.1f} s, {one / two:.2f}x one worker, {local.seconds / two:.2f}x local", "1.8x"),
    ]


def simulated(seconds: float) -> list[Row]:
    table, keys = synthetic(60, 100), {"target": "y", "strategy": "steady-state", "model": "ridge", "repeats": 10}
    keys["search"] = {"generations": math.ceil(100 * seconds / 60)}
    local, slots = run_here(table, keys), SIMULATED_WORKERS * PROCESSES_EACH
    with cluster_of(SIMULATED_WORKERS, PROCESSES_EACH, paced=True) as cluster:
        cluster.pace(SIMULATED_SECONDS)
        run_there(cluster, table, keys | {"search": {"generations": 3}})
        before = _spent(cluster)
        elapsed = run_there(cluster, table, keys, local)
        coordinator, redis, batches = _spent(cluster) - before
    work = local.candidates * SIMULATED_SECONDS
    per_request, per_batch = coordinator / local.requests, redis / batches
    setting = f"{SIMULATED_WORKERS} Celery workers of {PROCESSES_EACH} processes sleep 10 ms a candidate, `repeats` 10"
    return [
        (f"Simulated: {setting}", f"{work:.0f} s of work in {elapsed:.1f} s: {work / slots / elapsed:.1%}", "85%"),
        ("Coordinator's CPU a request, search and log included", f"{per_request * 1e3:.2f} ms", ""),
        (
            "Candidates a request; batches a request",
            f"{local.candidates / local.requests:.0f}; {batches / local.requests:.2f}",
            "",
        ),
        ("Redis's CPU a batch", f"{per_batch * 1e3:.2f} ms", ""),
        ("Derived: processes at 10 ms a candidate that fill one coordinator's core", f"{work / coordinator:,.0f}", ""),
        ("Derived: those that fill Redis's core", f"{work / redis:,.0f}", ""),
        (
            "Derived: those that this job's 60 searches have candidates for",
            f"{60 * local.candidates / local.requests:,.0f}",
            "",
        ),
        (
            "Derived: the cheapest candidate at which one coordinator feeds 1,000",
            f"{1e6 * coordinator / local.candidates:.0f} ms",
            "",
        ),
    ]


def _spent(cluster: Cluster) -> np.ndarray:
    """So far: the coordinator's CPU seconds, Redis's, and the batches that workers have replied to."""
    fields = Path(f"/proc/{cluster.coordinators[0].popen.pid}/stat").read_text().rpartition(")")[2].split()
    redis = cluster.keys.info("everything")
    coordinator = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return np.array([coordinator, redis["used_cpu_sys"] + redis["used_cpu_user"], redis["cmdstat_rpush"]["calls"]])


def latency(_: float) -> list[Row]:
    table, keys = (ROOT / "examples/sheet_forming.csv").read_bytes(), {"target": "depth", "drop": ["quality"]}
    first = run_here(table, keys, threads=2)
    local = statistics.median(run_here(table, keys, threads=2).seconds for _ in range(3))
    with cluster_of(2) as cluster:
        run_there(cluster, table, keys, first)
        remote = statistics.median(run_there(cluster, table, keys, first) for _ in range(3))
    return [
        ("The default job on `sheet_forming.csv`, two local threads", f"{local:.2f} s", ""),
        ("The same through the API and two workers", f"{remote:.2f} s, {remote - local:+.2f} s", "at most +2 s"),
    ]


PARTS: dict[str, Callable[[float], list[Row]]] = {"workers": workers, "simulated": simulated, "latency": latency}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all by default; only then is the table saved")
    parser.add_argument("--seconds", type=float, default=60, help="the length of the local job; less for a trial run")
    options = parser.parse_args()
    if options.parts - PARTS.keys():
        parser.error(f"choose parts from {', '.join(PARTS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes are ended too
    lines = ["| Measure | Result | Target |", "|---|---|---|"]
    print(*lines, sep="\n")
    for part in options.parts or PARTS:
        for row in PARTS[part](options.seconds):
            lines.append(f"| {' | '.join(row)} |")
            print(lines[-1], flush=True)
    note = f"Warm. PostgreSQL, Redis, the API, the coordinator and the workers shared {os.cpu_count()} cores."
    if not options.parts:
        (RESULTS / "scale.md").write_text("\n".join([*lines, "", note, ""]))


if __name__ == "__main__":
    main()
