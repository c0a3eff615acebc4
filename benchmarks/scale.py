"""What a cluster costs and gains, on real PostgreSQL, Redis and Celery: python -m benchmarks.scale [PART ...]

workers    one and two workers against one local thread, on a job of a minute
simulated  64 worker processes that sleep 10 ms a candidate, and what the coordinator spends on them
latency    the default job on a small table, locally and through the cluster
cancel     how soon a cancelled job frees 64 worker processes
bounded    what a thousand tiny jobs leave in Redis, the processes and the log of answers

Each part replaces its own section of results/scale.md.
"""

import argparse
import json
import math
import os
import re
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
from sqlalchemy import func, select

from benchmarks.cluster.rig import ROOT, Cluster, wait_until
from benchmarks.cluster.trial import timeless
from leanfit.data.dataset import read_for_job
from leanfit.evaluation.pool import ThreadPool
from leanfit.evaluation.requests import Request, Score
from leanfit.outputs import RESULT_FILE, job_files
from leanfit.spec.job import MOST_REPEATS, parse_spec
from leanfit.study.plan import plan_job
from leanfit.study.running import run_study
from leanfit_service.store.answers import KEPT_LOGS
from leanfit_service.store.tables import answers
from leanfit_worker.broker import QUEUE
from tests.problems import planted

RESULTS = Path(__file__).parent / "results" / "scale.md"
FULL_SECONDS = 60
SIMULATED_WORKERS, PROCESSES_EACH, SIMULATED_SECONDS = 8, 8, 0.01
RIDGE = {"target": "y", "strategy": "steady-state", "model": "ridge"}
ENDLESS = RIDGE | {"repeats": 10, "search": {"population": 200, "generations": 100}}
"""It outlasts a trial. With more generations, fewer of its searches would fit in memory at once."""
Row = tuple[str, str, str]
"""What was measured, its value and its target."""


@dataclass
class LocalRun:
    seconds: float = 0.0
    requests: int = 0
    candidates: int = 0
    result: Any = None


def run_here(
    table: bytes, keys: Mapping[str, Any], threads: int | None = 1, note: Callable[[Request], None] | None = None
) -> LocalRun:
    """From the file's bytes to the job's files, as the service is timed. It counts what is scored.

    `note` is shown each request.
    """
    run, began, spec = LocalRun(), time.perf_counter(), parse_spec(keys)
    plan = plan_job(read_for_job(table, spec, "table.csv"), spec)
    with ThreadPool(threads) as pool, pool.evaluator(plan.problem) as evaluator:
        submit = evaluator.submit

        def count(ticket: int, request: Request) -> None:
            run.requests += 1
            run.candidates += len(request.candidates) if isinstance(request, Score) else 0
            if note:
                note(request)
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


def synthetic(rows: int, columns: int, seed: int = 0) -> bytes:
    return planted(rows, columns, lambda x: np.tanh(x[:, :5]).sum(axis=1), seed=seed).to_csv(index=False).encode()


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
    table, keys = synthetic(60, 100), RIDGE | {"repeats": 10}
    keys["search"] = {"generations": math.ceil(100 * seconds / FULL_SECONDS)}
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
    redis = cluster.keys.info("cpu")
    coordinator = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return np.array([coordinator, redis["used_cpu_sys"] + redis["used_cpu_user"], _replies(cluster)])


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


def cancel(_: float) -> list[Row]:
    slots, rows = SIMULATED_WORKERS * PROCESSES_EACH, []
    with cluster_of(SIMULATED_WORKERS, PROCESSES_EACH, paced=True) as cluster:
        cluster.pace(SIMULATED_SECONDS)
        run_there(cluster, synthetic(60, 100), ENDLESS | {"search": {"generations": 3}})
        dataset = cluster.upload(synthetic(60, 100))
        for fit, trials in ((SIMULATED_SECONDS, 5), (1.5, 3)):
            cluster.pace(fit)
            waits = [_cancelled(cluster, dataset, slots, 2 + trial / trials) for trial in range(trials)]
            measure = f"From cancelling until the last of {slots} busy processes is free; a fit sleeps {fit:g} s"
            result = f"median {statistics.median(waits):.2f} s, longest of {trials} {max(waits):.2f} s"
            rows.append((measure, result, f"at most {2 + fit:g} s"))
    return rows


def _cancelled(cluster: Cluster, dataset: str, slots: int, after: float) -> float:
    """Seconds until the last reply, with which a process ends even a batch that it gives up."""

    def busy() -> int:
        return sum(worker["busy"] for worker in cluster.client.get("/v1/workers").json()["items"])

    job = cluster.submit(dataset, ENDLESS)
    wait_until(lambda: busy() == slots)
    time.sleep(after)
    replies, began = _replies(cluster), time.perf_counter()
    cluster.client.post(f"/v1/jobs/{job}/cancel").raise_for_status()
    last = began
    while time.perf_counter() < last + 2:  # longer than any batch here
        time.sleep(0.02)
        if (count := _replies(cluster)) > replies:
            replies, last = count, time.perf_counter()
    assert last > began, "No process was at work."
    assert (busy(), cluster.keys.llen(QUEUE)) == (0, 0)
    return last - began


def _replies(cluster: Cluster) -> int:
    return int(cluster.keys.info("commandstats")["cmdstat_rpush"]["calls"])


def bounded(seconds: float) -> list[Row]:
    """Waves of 25 jobs, each on a table of its own. The last of each wave is cancelled once it has a log."""
    tiny = RIDGE | {"outer": "none", "search": {"population": 4, "generations": 1}}
    waves, held = max(round(40 * seconds / FULL_SECONDS), 4), {}
    with cluster_of(1, paced=True) as cluster:
        cluster.pace(0.001)
        for wave in range(1, waves + 1):
            *datasets, last = (cluster.upload(synthetic(200, 20, 25 * wave + at)) for at in range(25))
            for job in [cluster.submit(dataset, tiny) for dataset in datasets]:
                assert cluster.ended(job).status == "done"
            job = cluster.submit(last, ENDLESS | {"repeats": 1, "outer": "none"})
            wait_until(lambda job=job: _from_log(cluster, func.count().filter(answers.c.job == job)))
            cluster.client.post(f"/v1/jobs/{job}/cancel").raise_for_status()
            if wave in (waves // 4, waves * 3 // 4, waves):
                time.sleep(2)
                held[25 * wave] = _held(cluster)
    after = ", ".join(f"{count:,}" for count in held)
    rows = [
        (f"{name} after {after} jobs", ", ".join(map(str, (at[name] for at in held.values()))), "bounded")
        for name in held[25 * waves]
    ]
    return [
        *rows,
        ("Those jobs", f"each on its own synthetic 200 x 20 table; {waves} were cancelled", f"{KEPT_LOGS} logs kept"),
    ]


def _held(cluster: Cluster) -> dict[str, float]:
    (worker,), (coordinator,) = cluster.workers, cluster.coordinators
    return {
        "Keys in Redis": cluster.keys.dbsize(),
        "Redis's memory, MB,": round(cluster.keys.info("memory")["used_memory"] / 1e6, 1),
        "The computing process's resident memory, MB,": _resident(worker.child()),
        "The coordinator's, MB,": _resident(coordinator.popen.pid),
        "Jobs with a log": _from_log(cluster, func.count(answers.c.job.distinct())),
        "Their logs, kB,": _from_log(cluster, func.sum(func.length(answers.c.content))) // 1000,
    }


def _resident(pid: int) -> float:
    return round(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6, 1)


def _from_log(cluster: Cluster, figure: Any) -> int:
    with cluster.database.read() as connection:
        return int(connection.scalar(select(figure).select_from(answers)))


PARTS: dict[str, Callable[[float], list[Row]]] = {
    part.__name__: part for part in (workers, simulated, latency, cancel, bounded)
}


def save(part: str, table: str) -> None:
    sections = dict(re.findall(r"## (\w+)\n\n((?:\|.*\n)+)", RESULTS.read_text())) | {part: table}
    note = f"Warm. PostgreSQL, Redis, the API, the coordinator and the workers shared {os.cpu_count()} cores.\n"
    RESULTS.write_text("\n".join([note, *(f"## {name}\n\n{sections[name]}" for name in PARTS if name in sections)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="all by default")
    parser.add_argument("--seconds", type=float, default=FULL_SECONDS, help="less for a trial, which is not saved")
    options = parser.parse_args()
    if options.parts - PARTS.keys():
        parser.error(f"choose parts from {', '.join(PARTS)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its processes are ended too
    for part in options.parts or PARTS:
        rows = [("Measure", "Result", "Target"), ("---",) * 3, *PARTS[part](options.seconds)]
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        print(table, flush=True)
        if options.seconds >= FULL_SECONDS:
            save(part, table)


if __name__ == "__main__":
    main()
