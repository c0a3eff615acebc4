import json
import os
import re
import signal
import socket
import stat
import subprocess
from types import SimpleNamespace

import httpx
import pytest

from leanfit.errors import InputError
from leanfit_cli.main import run_command
from leanfit_migrations import open_database
from leanfit_service.client import Client
from leanfit_service.client import connection as client_module
from leanfit_service.settings import Settings
from leanfit_service.store import jobs, sign_in
from leanfit_service.store.records import Job
from tests.servers import wait_until
from tests.services import CSV, ServeProcess, client_of, submit

FLAGS = ["--target", "y", "--strategy", "steady-state", "--model", "ridge", "--set", "search.generations=4"]
ENDLESS = {"search": {"population": 200, "generations": 5000}, "repeats": 100, "max_size": None}


@pytest.fixture(scope="module")
def server():
    with ServeProcess() as server:
        yield server


@pytest.fixture
def leanfit(capfd):
    def call(*arguments):
        status = run_command([str(argument) for argument in arguments])
        output = capfd.readouterr()
        return SimpleNamespace(status=status, out=output.out, err=output.err)

    return call


@pytest.fixture
def beside(server, monkeypatch, tmp_path):
    """A user on the service's machine, with a table in the working folder."""
    monkeypatch.setenv("LEANFIT_HOME", str(server.home))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.csv").write_bytes(CSV)
    return server


def test_serve_alone_runs_a_job_to_the_result_that_it_has_locally(beside, leanfit, tmp_path):
    there = leanfit("run", "planted.csv", *FLAGS, "--json", "--out", "there", "--server", beside.url)
    here = leanfit("run", "planted.csv", *FLAGS, "--json", "--out", "here")
    assert there.status == 0, there.err
    assert json.loads(there.out) | {"seconds": 0} == json.loads(here.out) | {"seconds": 0}
    job_id = re.search(r"job (\w+)", there.err)[1]

    assert re.search(rf"{job_id} +done +100% .* planted.csv +y", leanfit("jobs", "list").out)
    assert json.loads(leanfit("jobs", "show", job_id, "--json").out)["status"] == "done"
    assert "x4" in leanfit("jobs", "show", job_id).out
    assert "x4" in leanfit("jobs", "watch", job_id).out
    assert leanfit("jobs", "download", job_id, "--out", "again").status == 0
    files = [{path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("there", "again")]
    assert files[0] == files[1]
    assert files[0].keys() == {path.name for path in (tmp_path / "here").iterdir()}
    assert [leanfit("jobs", "delete", job_id).status for _ in range(2)] == [0, 2]

    log = (beside.folder / "log").read_text()
    assert (job_id in log, beside.token in log) == (True, False)
    assert stat.S_IMODE((beside.home / "token").stat().st_mode) == 0o600


def test_a_running_job_is_handed_back_on_sigterm_and_can_be_cancelled_and_retried(beside, leanfit):
    with client_of(beside.url, beside.token) as client:
        job_id = submit(client, **ENDLESS).json()["id"]
        wait_until(lambda: client.get(f"/v1/jobs/{job_id}").json()["status"] == "running")
    token = beside.token
    beside.stop()
    assert beside.process.returncode == 0
    with open_database(Settings()) as database:
        assert jobs.get_job(database, job_id).status == "queued"
    beside.start()
    assert beside.token == token
    said = [leanfit("jobs", action, job_id).out for action in ("cancel", "retry", "cancel")]
    assert said == ["The job is cancelled.\n", "The job is queued.\n", "The job is cancelled.\n"]
    watched = leanfit("jobs", "watch", job_id)
    assert (watched.status, "was cancelled" in watched.err) == (1, True)


def test_the_coordinator_is_started_again_when_it_dies_and_never_outlives_the_service(beside):
    def coordinators():
        return subprocess.run(["pgrep", "-P", str(beside.process.pid)], capture_output=True).stdout.split()

    with client_of(beside.url, beside.token) as client:
        assert client.get("/v1/workers").json()["items"][0]["slots"] >= 1
        (first,) = coordinators()
        os.kill(int(first), signal.SIGKILL)
        job_id = submit(client, **ENDLESS).json()["id"]
        wait_until(lambda: client.get(f"/v1/jobs/{job_id}").json()["status"] == "running")
    beside.process.kill()
    with open_database(Settings()) as database:
        wait_until(lambda: jobs.get_job(database, job_id).status == "queued")
        jobs.cancel_job(database, job_id)
    beside.restart()


def test_token_prints_the_token_and_a_link_that_works_once(beside, leanfit):
    printed = leanfit("token")
    assert printed.out == f"{beside.token}\n"
    code = re.search(rf"{beside.url}/signin\?code=(\S+)", printed.err)[1]
    with open_database(Settings()) as database:
        assert [sign_in.redeem(database, code) for _ in range(2)] == ["admin", None]


def test_bad_input_is_one_sentence_and_status_2(beside, leanfit, monkeypatch):
    def refusal(*arguments):
        answer = leanfit(*arguments)
        assert (answer.status, answer.err.count("\n")) == (2, 1), answer.err
        return answer.err

    assert 'No column "z"' in refusal("run", "planted.csv", "--target", "z", "--server", beside.url)
    assert "no file" in refusal("run", "absent.csv", "--target", "y", "--server", beside.url)
    assert "must look like" in refusal("jobs", "list", "--server", "localhost:1")
    assert "no job" in refusal("jobs", "delete", "../datasets/1")
    monkeypatch.setattr("leanfit_cli.serve.start_logging", lambda: None)
    assert "already in use" in refusal("serve", "--port", beside.port)
    monkeypatch.setenv("LEANFIT_TOKEN", "wrong")
    assert "token is missing or wrong" in refusal("jobs", "list")


def test_a_service_that_is_not_running_is_status_1(beside, leanfit):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        answer = leanfit("jobs", "list", "--server", f"http://127.0.0.1:{silent.getsockname()[1]}")
    assert (answer.status, "Is `leanfit serve` running?" in answer.err) == (1, True)


def test_the_token_on_disk_is_offered_only_to_this_machine(beside, leanfit, monkeypatch):
    for address in ("https://example.invalid", "http://127.0.0.1.example.invalid", "http://localhost@example.invalid"):
        with pytest.raises(InputError):
            Client(address)  # making a client connects to nothing
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name, value in (("http_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}"), ("no_proxy", "")):
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(client_module, "_TIMEOUT", 30)
        assert leanfit("jobs", "list").status == 0


def test_a_client_waits_for_a_service_that_is_restarting(monkeypatch):
    page = {"items": [], "total": 7, "limit": 1, "offset": 0}
    answers = iter([200, httpx.ConnectError("refused"), 503, 200])

    def answer(*_):
        if isinstance(status := next(answers), Exception):
            raise status
        return httpx.Response(status, json=page)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", answer)
    with Client("http://127.0.0.1:1", "token") as client:
        assert [client.page(Job, "/v1/jobs").total for _ in range(2)] == [7, 7]


def test_migrate_makes_the_tables(database_url, leanfit, monkeypatch):
    monkeypatch.setenv("LEANFIT_DATABASE_URL", database_url)
    assert ["up to date" in leanfit("migrate").out for _ in range(2)] == [True, True]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_after_a_second_service_on_the_folder_has_ended_commands_find_the_first(beside, leanfit, ending):
    with ServeProcess("--no-coordinator", LEANFIT_HOME=str(beside.home)) as second:
        assert second.url in leanfit("token").err
        second.stop_signal = ending
    assert beside.url in leanfit("token").err
    assert leanfit("jobs", "list").status == 0
