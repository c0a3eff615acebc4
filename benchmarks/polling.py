"""How fast a status call is while 200 jobs are queued and 50 clients poll: python -m benchmarks.polling"""

import argparse
import asyncio
import random
import time
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from leanfit_service.client.connection import POLL_SECONDS
from leanfit_worker.coordinator import MOST_JOBS
from tests.servers import PostgresServer, wait_until
from tests.services import ServeProcess, client_of, submit, upload

RESULTS = Path(__file__).parent / "results" / "polling.md"
JOBS, CLIENTS = 200, 50
TIMEOUT_SECONDS = 10
LONG_JOB = {"search": {"population": 100, "generations": 5000}, "repeats": 20, "max_size": 4}
HEADER = ["Database", "Jobs running", "Pause", "Calls a second", "Failures", "Median, ms", "99th percentile, ms"]


@dataclass
class Calls:
    seconds: list[float] = field(default_factory=list)
    failures: int = 0


async def poll(port: int, requests: list[bytes], pause: float, until: float, calls: Calls, seed: int) -> None:
    """One client on one connection. It speaks bare HTTP, as a client library would use more CPU than the service."""
    chance = random.Random(seed)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.sleep(pause * chance.random())
    while (began := time.perf_counter()) < until:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                writer.write(chance.choice(requests))
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(head.lower().split(b"content-length:")[1].split()[0]))
        except (OSError, EOFError):
            calls.failures += 1
            break
        calls.seconds.append(time.perf_counter() - began)
        calls.failures += not head.startswith(b"HTTP/1.1 200")
        await asyncio.sleep(pause)
    writer.close()


async def poll_together(port: int, requests: list[bytes], pause: float, seconds: float) -> Calls:
    calls, until = Calls(), time.perf_counter() + seconds
    await asyncio.gather(*(poll(port, requests, pause, until, calls, seed) for seed in range(CLIENTS)))
    return calls


def measure(database: str, server: ServeProcess, runs_jobs: bool, seconds: float) -> list[list[str]]:
    with server, client_of(server.url, server.token) as client:
        dataset = upload(client).json()["id"]
        seeds = range(JOBS + (MOST_JOBS + 1) * runs_jobs)
        ids = [submit(client, dataset, seed=seed, **LONG_JOB).raise_for_status().json()["id"] for seed in seeds]
        if runs_jobs:
            wait_until(lambda: client.get(f"/v1/jobs/{ids[0]}").json()["progress"]["best_score"] is not None)
        head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n\r\n"
        requests = [f"GET /v1/jobs/{job_id} {head}".encode() for job_id in ids]
        rows = []
        for pause in (POLL_SECONDS, 0.0):
            calls = asyncio.run(poll_together(server.port, requests, pause, seconds))
            running = client.get("/v1/jobs?status=running&limit=1").json()["total"]
            median, slow = np.percentile(calls.seconds, [50, 99]) * 1000
            figures = [running, f"{pause:g} s", round(len(calls.seconds) / seconds), calls.failures]
            rows.append([database, *map(str, figures), f"{median:.1f}", f"{slow:.1f}"])
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="how long each row is measured")
    seconds = parser.parse_args().seconds
    rows = measure("SQLite", ServeProcess("--no-coordinator"), False, seconds)
    with PostgresServer() as postgres:
        server = ServeProcess("--no-coordinator", LEANFIT_DATABASE_URL=postgres.new_database())
        rows += measure("PostgreSQL", server, False, seconds)
    rows += measure("SQLite", ServeProcess(), True, seconds)
    lines = [f"| {' | '.join(row)} |" for row in (HEADER, ["---"] + ["---:"] * (len(HEADER) - 1), *rows)]
    method = (
        f"{JOBS} jobs queued and {CLIENTS} clients on loopback, {seconds:g} s a row, on the service's own machine. "
        f"Each client pauses after every answer; `leanfit jobs watch` pauses {POLL_SECONDS:g} s."
    )
    report = "\n".join([*lines, "", method, ""])
    print(report)
    RESULTS.write_text(report)


if __name__ == "__main__":
    main()
