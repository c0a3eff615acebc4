"""The faults. Each strikes a running job, shows that it did, and leaves the rig as it found it."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from benchmarks.cluster.network import link
from benchmarks.cluster.paced import POISON
from benchmarks.cluster.rig import Cluster, Embedded, Process, wait_until
from benchmarks.cluster.trial import Trial, spec_of
from leanfit_worker.broker import QUEUE, Broker
from leanfit_worker.dispatcher import NO_WORKER
from tests.servers import find_program


def worker_killed(trial: Trial[Cluster]) -> None:
    worker = _paused_at_work(trial.rig, random.choice(trial.rig.workers))
    worker.kill()  # its child dies with it, still paused, so it cannot answer at the last moment
    trial.struck()
    trial.back()
    worker.start()
    _wait_until_resent(trial)
    worker.wait_ready()


def worker_process_killed(trial: Trial[Cluster]) -> None:
    """As the system does when memory runs out: only the process that computes, whether it is busy or idle."""
    for worker in trial.rig.workers:
        os.kill(worker.child(), signal.SIGKILL)
    trial.struck()
    trial.back()


def all_workers_killed(trial: Trial[Cluster]) -> None:
    for worker in trial.rig.workers:
        worker.kill()
    trial.struck()
    wait_until(lambda: trial.rig.job(trial.job).detail == NO_WORKER)
    _start(trial.rig.workers)
    trial.back()


def coordinator_killed(trial: Trial[Cluster]) -> None:
    holder = _holder(trial)
    holder.kill()
    trial.struck()
    trial.back()
    _start([holder])
    _wait_until_resumed_from_log(trial)


def coordinator_paused(trial: Trial[Cluster]) -> None:
    holder = _holder(trial)
    holder.pause()
    trial.struck()
    trial.back()
    _wait_until_resumed_from_log(trial)
    holder.resume()
    wait_until(lambda: f"job {trial.job}: stopped" in holder.log)


def coordinator_terminated(trial: Trial[Cluster]) -> None:
    holder = _holder(trial)
    trial.struck()
    assert holder.terminate() == 0
    assert f"job {trial.job}: handed back" in holder.log
    trial.back()
    _start([holder])
    _wait_until_resumed_from_log(trial)


def api_killed(trial: Trial[Cluster] | Trial[Embedded]) -> None:
    """In an embedded service, its coordinator dies with it, as in a power cut."""
    trial.rig.api.close()
    trial.struck()
    trial.rig.api.start()
    trial.rig.wait_for_api()
    trial.back()


def redis_wiped(trial: Trial[Cluster]) -> None:
    trial.rig.redis.stop()
    trial.struck()
    time.sleep(random.uniform(0, 3))
    trial.rig.redis.start()
    trial.back()
    for worker in trial.rig.workers:
        wait_until(lambda worker=worker: trial.rig.is_working(worker))


def postgres_restarted(trial: Trial[Cluster]) -> None:
    trial.rig.postgres.stop()
    wait_until(lambda: trial.rig.coordinators_said(f"job {trial.job}: The database cannot be used"))
    time.sleep(random.uniform(0, 2))
    trial.rig.postgres.start()
    trial.back()
    trial.struck()


def worker_cut_off(trial: Trial[Cluster]) -> None:
    """The last worker must be in the namespace behind `link`. The others are paused, so that it must do the work."""
    *others, remote = trial.rig.workers
    _paused_at_work(trial.rig, remote)
    link("down")
    remote.resume()
    trial.struck()
    for other in others:
        other.pause()
    wait_until(lambda: trial.rig.job(trial.job).detail == NO_WORKER)
    time.sleep(random.uniform(0, 8))
    link("up")
    trial.back()
    trial.wait_for_progress()
    for other in others:
        other.resume()


def late_answers(trial: Trial[Cluster]) -> None:
    worker = _paused_at_work(trial.rig, random.choice(trial.rig.workers))
    trial.struck()
    trial.back()
    _wait_until_resent(trial)
    worker.resume()
    wait_until(lambda: trial.rig.is_working(worker))


def duplicate_answers(trial: Trial[Cluster]) -> None:
    """For a while, whatever is seen in the queue is queued once more."""
    broker, copied = Broker(trial.rig.redis.url), set()

    def copy() -> int:
        for queue in trial.rig.keys.keys(f"{QUEUE}*"):
            for batch, message in broker.queued(queue).items():
                if batch not in copied:
                    trial.rig.keys.lpush(queue, message)
                    copied.add(batch)
        return len(copied)

    trial.back()
    wait_until(lambda: copy() >= 5)
    trial.struck()
    broker.close()


def poison_request(trial: Trial[Cluster]) -> None:
    poisoned = trial.rig.submit(trial.dataset, spec_of(trial.seed) | {"metric": POISON})
    wait_until(lambda: trial.rig.coordinators_said(f"job {poisoned}: a worker's process died"))
    trial.struck()
    job = trial.rig.ended(poisoned)
    trial.back()  # until now, it killed each process that came back
    assert job.status == "failed"
    assert "died" in str(job.error)


def disk_full(trial: Trial[Cluster] | Trial[Embedded]) -> None:
    """`rig.disk` must be a small file system of its own."""
    rig, sqlite, full = trial.rig, trial.rig.database.is_sqlite, "(disk is full|No space left)"
    with rig.database.read() as connection:  # or it writes on in the room that its files have
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)" if sqlite else "VACUUM FULL answers, chunks")
    ballast = rig.disk / "ballast"
    with ballast.open("wb") as file:

        def refused() -> bool:
            if free := shutil.disk_usage(rig.disk).free:
                with suppress(OSError):  # the database took some of it first
                    os.posix_fallocate(file.fileno(), ballast.stat().st_size, free)
            return any(re.search(f"job {trial.job}: .*{full}", process.log) for process in rig.processes)

        wait_until(refused)
    trial.struck()
    datasets = rig.client.get("/v1/datasets").json()["total"]
    table = b"a,b\n" + b"".join(b"%d,%d\n" % (row, row % 7) for row in range(20_000))
    refusal = rig.client.post("/v1/datasets", files={"file": ("more.csv", table)})
    assert refusal.status_code in (503, 507), refusal.text
    assert re.search(full, refusal.json()["detail"]), refusal.text
    ballast.unlink()
    trial.back()
    assert rig.client.get("/v1/datasets").json()["total"] == datasets
    if sqlite:
        with rig.database.read() as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
    else:
        check = [find_program("pg_amcheck"), "--install-missing", "--heapallindexed", "--schema", "public"]
        subprocess.run([*check, rig.environment["LEANFIT_DATABASE_URL"]], check=True)


def _start(processes: Sequence[Process]) -> None:
    for process in processes:
        process.start()
    for process in processes:
        process.wait_ready()


def _paused_at_work(cluster: Cluster, worker: Process) -> Process:
    def caught() -> bool:
        worker.pause()
        time.sleep(0.02)  # for an answer that is on its way
        if not (working := cluster.is_working(worker)):
            worker.resume()
        return working

    wait_until(caught)
    return worker


def _holder(trial: Trial[Cluster]) -> Process:
    return next(process for process in trial.rig.coordinators if f"job {trial.job}: running" in process.log)


def _wait_until_resent(trial: Trial[Cluster]) -> None:
    lost = f"job {trial.job}: batch"
    wait_until(lambda: trial.rig.coordinators_said(lost) or trial.rig.job(trial.job).finished)
    assert trial.rig.coordinators_said(lost), "No batch was lost."


def _wait_until_resumed_from_log(trial: Trial[Cluster]) -> None:
    resumed = re.compile(f"job {trial.job}: running, with [1-9]")
    wait_until(lambda: any(resumed.search(process.log) for process in trial.rig.coordinators))
