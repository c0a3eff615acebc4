"""What every install must do: a job under `leanfit serve`, through Redis and a worker, and locally, with one result."""

import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

from benchmarks.cluster.trial import timeless
from tests.installs.environments import call
from tests.servers import RedisServer, free_port, wait_until
from tests.services import CSV, SPEC, TABLE, TOKEN, client_of, upload

PATIENCE = 900
"""Seconds, for a job whose kernels must be compiled."""
LIBRARY = """
import leanfit, pandas
table = pandas.read_csv("planted.csv")
assert len(leanfit.load("out").predict_frame(table)) == len(table)
lean = leanfit.LeanRegressor(strategy="steady-state", model="ridge", max_size=2).fit(table.drop(columns="y"), table.y)
print(*sorted(lean.get_feature_names_out()))
"""


def tour(install, folder, spec=SPEC):
    """The service goes first, so that it is what meets an empty cache of kernels. The local job stays in `out`."""
    (folder / "planted.csv").write_bytes(CSV)
    (folder / "spec.json").write_text(json.dumps(spec))
    with service(install, folder, "alone") as client:
        served = result_from(client, spec)
    with (
        RedisServer() as redis,
        running(install, folder, "is connected", "worker", "--concurrency", "2", LEANFIT_BROKER_URL=redis.url),
        service(install, folder, "cluster", LEANFIT_BROKER_URL=redis.url) as client,
    ):
        assert [worker["slots"] for worker in client.get("/v1/workers").json()["items"]] == [2]
        distributed = result_from(client, spec)

    def leanfit(*arguments):
        return call(*install.leanfit, *arguments, cwd=folder, env=install.environment)

    local = json.loads(leanfit("run", "planted.csv", "--target", "y", "--spec", "spec.json", "--out", "out", "--json"))
    assert sorted(local["features"]) == ["x1", "x4"]
    assert timeless(served) == timeless(local)
    assert timeless(distributed) == timeless(local)

    TABLE.to_parquet(folder / "planted.parquet")
    TABLE.to_excel(folder / "planted.xlsx", index=False)
    predictions = {leanfit("predict", "out", f"planted.{kind}") for kind in ("csv", "parquet", "xlsx")}
    assert [len(sheet.splitlines()) for sheet in predictions] == [1 + len(TABLE)]
    assert call(*install.python, "-c", LIBRARY, cwd=folder, env=install.environment).split() == [b"x1", b"x4"]


def result_from(client, spec):
    def get(path):
        return client.get(path).raise_for_status()

    dataset = upload(client).raise_for_status().json()["id"]
    job = client.post("/v1/jobs", json={"dataset": dataset, "spec": spec}).raise_for_status().json()["id"]
    wait_until(lambda: get(f"/v1/jobs/{job}").json()["finished"], PATIENCE, pause=0.2)
    assert get(f"/v1/jobs/{job}").json()["status"] == "done", get(f"/v1/jobs/{job}").text
    for path in ("/readyz", "/metrics", "/openapi.json", "/", f"/datasets/{dataset}", f"/jobs/{job}"):
        get(path)
    client.post(f"/v1/jobs/{job}/predict", files={"file": ("planted.csv", CSV)}).raise_for_status()
    return get(f"/v1/jobs/{job}/result").json()


@contextmanager
def service(install, folder, home, **settings):
    port, settings = free_port(), settings | {"LEANFIT_HOME": home, "LEANFIT_TOKEN": TOKEN}
    with (
        running(install, folder, "Sign in", "serve", "--port", str(port), **settings) as invitation,
        client_of(f"http://127.0.0.1:{port}", TOKEN) as client,
    ):
        client.get(invitation.split()[-1])
        yield client


@contextmanager
def running(install, folder, ready, *arguments, **settings):
    """Runs a command, and gives its first line that holds `ready`. Its output is passed on."""
    said = []

    def relay():
        for line in process.stdout:
            print(f"  {arguments[0]}: {line.decode(errors='replace').rstrip()}", flush=True)
            if ready.encode() in line:
                said.append(line.decode())

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command, environment = [*install.leanfit, *arguments], install.environment | settings
    process = subprocess.Popen(command, cwd=folder, env=environment, process_group=0, **pipes)
    threading.Thread(target=relay, daemon=True).start()
    try:
        wait_until(lambda: said or process.poll() is not None, PATIENCE)
        assert said, f"leanfit {arguments[0]} ended with status {process.returncode}."
        yield said[0]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
