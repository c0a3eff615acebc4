"""How fast a published model answers one row, alone and with 50 clients at once: python -m benchmarks.serving"""

import argparse
import asyncio
import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.polling import CLIENTS, Calls, poll
from leanfit import Client
from tests.problems import planted
from tests.servers import PostgresServer
from tests.services import ServeProcess

RESULTS = Path(__file__).parent / "results" / "serving.md"
HEADER = [
    "Database",
    "Model",
    "Clients",
    "Calls a second",
    "Failures",
    "Median, ms",
    "99th percentile, ms",
    "CPU a call, ms",
]
WARM_SECONDS = 0.3


def jobs() -> dict[str, tuple[pd.DataFrame, dict]]:
    sheets = pd.read_csv(Path(__file__).parents[1] / "examples" / "sheet_forming.csv")
    wide = planted(2000, 20, lambda x: np.sin(x).sum(axis=1))
    every = {"keep": [name for name in wide if name != "y"], "outer": "none"}
    return {
        "default": (sheets, {"target": "depth", "drop": ["quality"]}),
        "two-targets": (sheets, {"target": ["depth", "quality"]}),
        "forest": (wide, {"target": "y", "model": "forest", **every}),
    }


def requests_for(name: str, table: pd.DataFrame, token: str) -> list[bytes]:
    """One for each of the first rows, with all the table's columns."""
    bodies = [json.dumps({"rows": [row]}) for row in json.loads(table.head(100).to_json(orient="records"))]
    head = f"POST /v1/models/{name}/predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
    return [
        f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode() for body in bodies
    ]


async def call_together(port: int, requests: list[bytes], clients: int, seconds: float) -> Calls:
    calls, until = Calls(), time.perf_counter() + seconds
    await asyncio.gather(*(poll(port, requests, 0.0, until, calls, seed) for seed in range(clients)))
    return calls


def cpu_seconds(admin: Client) -> float:
    families = text_string_to_metric_families(admin.send("GET", "/metrics").text)
    return next(family.samples[0].value for family in families if family.name == "process_cpu_seconds")


def measure(database: str, server: ServeProcess, names: list[str], seconds: float) -> list[list[str]]:
    rows = []
    with server, Client(server.url, server.token) as admin, Client(server.url, token := admin.add_user("line")) as user:
        for name in names:
            table, keys = jobs()[name]
            user.publish(name, user.run(table, **keys))
            requests = requests_for(name, table, token)
            asyncio.run(call_together(server.port, requests, 1, WARM_SECONDS))
            for clients in (1, CLIENTS):
                before = cpu_seconds(admin)
                calls = asyncio.run(call_together(server.port, requests, clients, seconds))
                cpu = (cpu_seconds(admin) - before) / len(calls.seconds)
                times = [f"{each * 1000:.1f}" for each in (*np.percentile(calls.seconds, [50, 99]), cpu)]
                counts = [clients, round(len(calls.seconds) / seconds), calls.failures]
                rows.append([database, name, *map(str, counts), *times])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=5, help="how long each row is measured")
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    rows = measure("SQLite", ServeProcess(), list(jobs()), arguments.seconds)
    with PostgresServer() as postgres:
        server = ServeProcess(LEANFIT_DATABASE_URL=postgres.new_database())
        rows += measure("PostgreSQL", server, ["default"], arguments.seconds)
    lines = [f"| {' | '.join(row)} |" for row in (HEADER, ["---"] * 2 + ["---:"] * (len(HEADER) - 2), *rows)]
    method = (
        f"One JSON row a call, with a user's token, to one `leanfit serve` on loopback; {arguments.seconds:g} s a row. "
        "Clients keep their connections and never pause, so with 50 the time is mostly that of queueing. "
        "`default` and `two-targets` are default jobs on the example table; `forest` uses 20 columns of 2,000 "
        "synthetic rows. CPU is that of the API's process. "
        f"The machine had {os.cpu_count()} cores, and a load of {os.getloadavg()[0]:.1f} at the end."
    )
    report = "\n".join([*lines, "", method, ""])
    print(report)
    arguments.out.write_text(report)


if __name__ == "__main__":
    main()
