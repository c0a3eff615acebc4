"""Strikes a running service with faults at random: python -m benchmarks.soak [--faults 200] [--only NAME ...]

It needs Linux and root, as it runs inside network namespaces and on tmpfs disks that it makes for itself. Each trial is
appended to `--record`, and a run that was stopped goes on from there.
"""

import argparse
import json
import os
import random
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.cluster import faults, network
from benchmarks.cluster.rig import Cluster, Embedded, Rig
from benchmarks.cluster.trial import MIX, Trial

RESULTS = Path(__file__).parent / "results"
RESUME_SECONDS = 10
FAULTS: dict[str, tuple[type[Rig], Any]] = {
    "worker-killed": (Cluster, faults.worker_killed),
    "worker-process-killed": (Cluster, faults.worker_process_killed),
    "all-workers-killed": (Cluster, faults.all_workers_killed),
    "coordinator-killed": (Cluster, faults.coordinator_killed),
    "coordinator-paused": (Cluster, faults.coordinator_paused),
    "coordinator-terminated": (Cluster, faults.coordinator_terminated),
    "api-killed": (Cluster, faults.api_killed),
    "embedded-killed": (Embedded, faults.api_killed),
    "redis-wiped": (Cluster, faults.redis_wiped),
    "postgres-restarted": (Cluster, faults.postgres_restarted),
    "worker-cut-off": (Cluster, faults.worker_cut_off),
    "late-answers": (Cluster, faults.late_answers),
    "duplicate-answers": (Cluster, faults.duplicate_answers),
    "poison-request": (Cluster, faults.poison_request),
    "sqlite-disk-full": (Embedded, faults.disk_full),
    "postgres-disk-full": (Cluster, faults.disk_full),
}


def schedule(kinds: list[str], count: int) -> list[str]:
    """Each kind about equally often, in a random order that is the same in every run."""
    return random.Random(0).sample((kinds * count)[:count], count)


@contextmanager
def small_disk(size: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="leanfit-disk-") as disk:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", disk], check=True)
        try:
            yield Path(disk)
        finally:
            subprocess.run(["umount", "--lazy", disk], check=True)


@contextmanager
def rigs(folder: Path, worker_namespace: str) -> Iterator[dict[type[Rig], Rig]]:
    with ExitStack() as stack:
        network.link("up")
        embedded = Embedded(stack, folder / "embedded", stack.enter_context(small_disk("24m")))
        disk = stack.enter_context(small_disk("400m"))
        cluster = Cluster(stack, folder / "cluster", "--bind", "127.0.0.1", network.SERVICE_ADDRESS, disk=disk)
        for _ in range(2):
            cluster.add_coordinator()
        cluster.add_worker()
        cluster.add_worker(within=network.within(worker_namespace), host=network.SERVICE_ADDRESS)
        for rig in (embedded, cluster):
            rig.wait_ready()
        yield {Embedded: embedded, Cluster: cluster}


def strike(services: dict[type[Rig], Rig], kind: str, number: int) -> dict[str, Any]:
    rig_type, fault = FAULTS[kind]
    rig, record = services[rig_type], {"number": number, "kind": kind, "load": round(os.getloadavg()[0], 1)}
    try:
        trial = Trial(rig, seed=number % len(MIX))
        stall = trial.run(fault)
        rig.client.delete(f"/v1/jobs/{trial.job}").raise_for_status()
        assert all(process.popen.poll() is None for process in rig.processes), "A process ended by itself."
    except Exception:
        return record | {"error": traceback.format_exc(), "logs": str(rig.folder)}
    return record | {"stall": round(stall, 2), "keys": rig.keys.dbsize() if isinstance(rig, Cluster) else 0}


def soak(kinds: list[str], record: Path, worker_namespace: str) -> None:
    """After a trial that fails, the service is built anew, and the old one's logs are kept."""
    while (done := len(read(record))) < len(kinds):
        folder = Path(tempfile.mkdtemp(prefix="leanfit-soak-"))
        with rigs(folder, worker_namespace) as services:
            for number in range(done, len(kinds)):
                trial = strike(services, kinds[number], number)
                with record.open("a") as file:
                    print(json.dumps(trial), file=file)
                print(trial, file=sys.stderr, flush=True)
                if "error" in trial:
                    break
        if all(map(passed, read(record)[done:])):
            shutil.rmtree(folder)


def read(record: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []


def passed(trial: dict[str, Any]) -> bool:
    return "stall" in trial and trial["stall"] <= RESUME_SECONDS


def report(trials: list[dict[str, Any]]) -> str:
    lines = [
        f"| Fault | Trials | Same result | Resumed within {RESUME_SECONDS} s | Median stall, s | Longest, s |",
        "|---|---:|---:|---:|---:|---:|",
    ]
    for kind in (*FAULTS, "all"):
        if of_kind := [trial for trial in trials if kind in (trial["kind"], "all")]:
            stalls = [trial["stall"] for trial in of_kind if "stall" in trial]
            times = f"{statistics.median(stalls):.1f} | {max(stalls):.1f}" if stalls else " | "
            lines.append(f"| {kind} | {len(of_kind)} | {len(stalls)} | {sum(map(passed, of_kind))} | {times} |")
    load = statistics.median(trial["load"] for trial in trials)
    keys = max(trial.get("keys", 0) for trial in trials)
    note = (
        "A stall is the longest time without a report of progress (there are two a second), from when the parts "
        f"were back until the job was done. Redis never held more than {keys} keys after a job. "
        f"The median load average was {load:.1f}, on {os.cpu_count()} cores."
    )
    return "\n".join([*lines, "", note, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--record", type=Path, default=Path(tempfile.gettempdir(), "leanfit-soak.jsonl"))
    parser.add_argument("--worker-namespace", help=argparse.SUPPRESS)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    if options.worker_namespace:
        soak(schedule(options.only, options.faults), options.record, options.worker_namespace)
        return 0
    with network.namespaces() as (service, worker):
        again = [sys.executable, "-m", "benchmarks.soak", *sys.argv[1:], "--worker-namespace", worker]
        with subprocess.Popen([*network.within(service), *again]) as inner:
            try:
                if inner.wait():
                    return 1
            finally:
                inner.terminate()
    trials = read(options.record)
    print(report(trials))
    (RESULTS / "soak.md").write_text(report(trials))
    return 0 if all(map(passed, trials)) else 1


if __name__ == "__main__":
    sys.exit(main())
