"""Greedy jobs and replies under a cap on memory: python -m benchmarks.memory [WORDS of the cases to run]

It needs Linux and prlimit. Each case has its own `leanfit serve`, whose processes may each map only so much.
"""

import argparse
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd

from tests.problems import QUICK, planted
from tests.services import LEANFIT, ServeProcess, client_of, ended, upload

RESULTS = Path(__file__).parent / "results" / "memory.md"
HEADER = ["Case", "Cap, GB", "Outcome", "Peak of the API, MB", "Of the coordinator, MB", "Both still up"]
WATCHED_SECONDS = 30
"""A job that would take days is watched for so long."""
CROWD = {"search": {"population": 2000}, "repeats": 100, "outer": "50-fold"}


@cache
def categories(rows: int, columns: int) -> bytes:
    """Each column has 64 levels, and the target follows c0 and c1."""
    random = np.random.default_rng(0)
    codes = random.integers(64, size=(rows, columns))
    frame = pd.DataFrame(np.char.add("L", codes.astype(str)), columns=[f"c{i}" for i in range(columns)])
    return _csv(frame.assign(y=codes[:, 0] % 2 + codes[:, 1] / 32 + 0.2 * random.normal(size=rows)))


@cache
def numbers() -> bytes:
    return _csv(planted(50, 2000, lambda x: x[:, 0] - x[:, 1]))


@cache
def classes(rows: int) -> bytes:
    random = np.random.default_rng(0)
    centres, codes = random.normal(size=(200, 8)), np.arange(rows) % 200
    frame = pd.DataFrame(centres[codes] + 0.1 * random.normal(size=(rows, 8)), columns=list("abcdefgh"))
    return _csv(frame.assign(y=np.char.add("kind ", codes.astype(str))))


def _csv(frame: pd.DataFrame) -> bytes:
    return str(frame.round(4).to_csv(index=False)).encode()


@dataclass(frozen=True)
class Rig:
    server: ServeProcess
    client: httpx.Client
    capped: list[str]
    """What goes before a command."""

    def submit(self, table: bytes, keys: dict[str, Any]) -> httpx.Response:
        dataset = upload(self.client, table).raise_for_status().json()["id"]
        return self.client.post("/v1/jobs", json={"dataset": dataset, "spec": {"target": "y", **keys}})

    def model_of_200_classes(self) -> str:
        keys = QUICK | {"outer": "none", "cv": "3-fold", "search": {"population": 4, "generations": 1}}
        return str(ended(self.client, self.submit(classes(1200), keys).raise_for_status().json()["id"])["id"])


def job(table: Callable[[], bytes], keys: dict[str, Any], seconds: float, rig: Rig) -> str:
    if (reply := rig.submit(table(), keys)).is_error:
        return f"{reply.status_code}: {reply.json()['detail'].split('. ')[0]}"
    path, deadline = reply.headers["Location"], time.monotonic() + seconds
    while not (state := rig.client.get(path).json())["finished"] and time.monotonic() < deadline:
        time.sleep(0.5)
    if state["status"] == "done":
        return f"done; it chose {', '.join(rig.client.get(f'{path}/result').json()['features'])}"
    return str(state["error"] or f"{state['status']} after {seconds:g} s")


def reply(route: str, accept: str, rig: Rig, rows: int = 120_000) -> str:
    path, files = f"/v1/jobs/{rig.model_of_200_classes()}/{route}", {"file": ("new.csv", classes(rows))}
    return _received(rig, path, files=files, headers={"Accept": accept})


def page(fields: dict[str, str], rig: Rig) -> str:
    path, files = f"/jobs/{rig.model_of_200_classes()}/what-if/file", {"file": ("new.csv", classes(120_000))}
    rig.client.get((rig.server.folder / "log").read_text().partition("Sign in, once: ")[2].split()[0])
    return _received(rig, path, files=files, data=fields, headers={"Origin": rig.server.url})


def _received(rig: Rig, path: str, **request: Any) -> str:
    with rig.client.stream("POST", path, **request) as answer:
        size = sum(map(len, answer.iter_bytes()))
    amount = f"{size / 2**20:,.0f} MB" if size > 2**20 else f"{size / 2**10:,.1f} kB"
    return f"{answer.status_code}, {amount} of {answer.headers['Content-Type'].partition(';')[0]}"


def command(rig: Rig) -> str:
    model, table = rig.server.folder / "model.leanfit", rig.server.folder / "new.csv"
    model.write_bytes(rig.client.get(f"/v1/jobs/{rig.model_of_200_classes()}/model").content)
    table.write_bytes(classes(120_000))
    process = subprocess.Popen([*rig.capped, *LEANFIT, "predict", str(model), str(table)], stdout=subprocess.PIPE)
    with process:
        rows, peak = -1, 0
        for _ in process.stdout or ():
            rows += 1
            peak = max(peak, _peak(process.pid)) if rows % 10_000 == 9_000 else peak
    return f"status {process.returncode}, {rows:,} rows, in {peak} MB"


WIDE = partial(categories, 1000, 2000)
CASES: dict[str, tuple[int, Callable[[Rig], str]]] = {
    "1,000 rows, 2,000 columns of 64 levels": (2, partial(job, WIDE, {}, 1800)),
    "The same, a very short `steady-state` with `ridge`": (2, partial(job, WIDE, QUICK, 1800)),
    "3,000 rows, 2,000 such columns, `rfe-pca`": (
        2,
        partial(job, partial(categories, 3000, 2000), {"strategy": "rfe-pca"}, WATCHED_SECONDS),
    ),
    "200,000 rows, 20 such columns": (6, partial(job, partial(categories, 200_000, 20), {}, WATCHED_SECONDS)),
    "50 x 2,000; population 2,000, 100 repeats, 50 folds": (2, partial(job, numbers, CROWD, WATCHED_SECONDS)),
    "The same, with a `time_limit`": (2, partial(job, numbers, CROWD | {"time_limit": 3600}, WATCHED_SECONDS)),
    "The same, `parsimony`": (2, partial(job, numbers, CROWD | {"strategy": "parsimony"}, WATCHED_SECONDS)),
    "Training on 120,000 rows of 200 classes": (3, partial(job, partial(classes, 120_000), {}, WATCHED_SECONDS)),
    "Predicting them, as JSON": (2, partial(reply, "predict", "application/json")),
    "Predicting them, as CSV": (2, partial(reply, "predict", "text/csv")),
    "Predicting them on the page": (2, partial(page, {})),
    "Downloading them from the page": (2, partial(page, {"download": "csv"})),
    "Asking for a workbook, which is refused": (2, partial(page, {"download": "xlsx"})),
    "Predicting them with the command": (2, command),
    "Scoring them": (2, partial(reply, "score", "application/json")),
    "Scoring 25,000 of them, the most allowed": (2, partial(reply, "score", "application/json", rows=25_000)),
}


def _peak(pid: int) -> int:
    """The most resident megabytes so far."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) // 1024 if found else 0


def measure(name: str) -> list[str]:
    gigabytes, run = CASES[name]
    server, capped = ServeProcess(), ["prlimit", f"--as={gigabytes * 2**30}"]
    server.command = [*capped, *server.command]
    with server, client_of(server.url, server.token) as client:
        outcome, api = run(Rig(server, client, capped)), server.process.pid
        children = " ".join(path.read_text() for path in Path(f"/proc/{api}/task").glob("*/children")).split()
        peaks = _peak(api), max(map(_peak, map(int, children)), default=0)
        alive = client.get("/readyz").is_success and "Starting it again" not in (server.folder / "log").read_text()
    return [name, str(gigabytes), outcome, *(f"{peak:,}" for peak in peaks), "yes" if alive else "no"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="?", default="", help="Run only the cases that match, and write no page.")
    words = parser.parse_args().words
    rows = [HEADER, ["---", "--:", "---", "--:", "--:", "---"]]
    for name in filter(re.compile(words).search, CASES):
        rows.append(measure(name))
        print(" | ".join(rows[-1]), flush=True)
    if not words:
        RESULTS.write_text(
            f"# Memory under a cap\n\n`python -m benchmarks.memory`, on {os.cpu_count()} cores. The tables are "
            "synthetic. The cap is on each process's address space,\nand the peaks are of resident memory. A job that "
            f"would take days is watched for {WATCHED_SECONDS} s.\n\n"
            + "".join(f"| {' | '.join(row)} |\n" for row in rows)
        )


if __name__ == "__main__":
    main()
