"""The commands and the Python client, against one service."""

import io
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import leanfit as library
from leanfit_api.service import Service
from leanfit_cli.main import run_command
from leanfit_migrations import open_database
from leanfit_service.client import connection
from leanfit_service.settings import Settings
from leanfit_service.store import users
from leanfit_worker.backend import open_backend
from leanfit_worker.coordinator import Coordinator
from tests.api.team import done_job
from tests.services import CSV, SPEC, TABLE, TOKEN, client_of, serving


@pytest.fixture
def service(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LEANFIT_HOME", str(tmp_path / "home"))
    (tmp_path / "planted.csv").write_bytes(CSV)
    with open_database(Settings()) as database, serving(Service(database, TOKEN)) as api:
        monkeypatch.setenv("LEANFIT_SERVER", url := str(api.base_url))
        monkeypatch.setenv("LEANFIT_TOKEN", token := users.add_user(database, "lab"))
        with client_of(url, token) as lab:
            yield SimpleNamespace(database=database, url=url, lab=lab)


@pytest.fixture
def leanfit(capfd):
    def call(*arguments, status=0):
        ended = run_command([str(argument) for argument in arguments])
        output = capfd.readouterr()
        assert ended == status, output.err
        return output

    return call


def test_a_user_is_added_with_a_token_on_stdout_and_a_link_to_the_public_address(service, leanfit, monkeypatch):
    monkeypatch.setenv("LEANFIT_PUBLIC_URL", "https://leanfit.example.com/")
    added = leanfit("users", "add", "line", "--admin")
    assert "Sign in, once: https://leanfit.example.com/signin?code=" in added.err
    with library.Client(service.url, added.out.strip()) as line:
        assert dict(line.me()) == {"name": "line", "admin": True}
        assert leanfit("users", "token", "line").out != added.out
        with pytest.raises(library.InputError, match="token is missing or wrong"):
            line.me()
    assert "already" in leanfit("users", "add", "line", status=2).err
    done_job(service.lab, service.database)
    assert "belongs to admin (jobs: 1, data sets: 1, models: 0" in leanfit("users", "remove", "lab").out
    assert leanfit("users", "list").out.split() == ["name", "role", "admin", "admin", "line", "admin"]
    monkeypatch.setenv("LEANFIT_PUBLIC_URL", "leanfit.example.com")
    assert "LEANFIT_PUBLIC_URL must" in leanfit("users", "list", status=2).err


def test_a_published_model_predicts_through_the_command_as_its_file_does(service, leanfit, tmp_path):
    job = done_job(service.lab, service.database)
    leanfit("jobs", "rename", job, "March trials")
    assert [
        json.loads(leanfit("jobs", "list", "--search", words, "--json").out)["total"] for words in ("march", "april")
    ] == [1, 0]
    leanfit("models", "publish", "depth", job)
    leanfit("models", "download", "depth")
    assert "exists" in leanfit("models", "download", "depth", status=2).err
    TABLE.mul(10).assign(lot="ä").to_csv("far.csv", index=False, sep=";", decimal=",")
    here = leanfit("predict", "depth.leanfit", "far.csv", "--carry", "lot")
    for model in ("depth", job):
        there = leanfit("predict", model, "far.csv", "--carry", "lot", "--server", service.url)
        assert (there.out, "Note: " in there.err, there.err in here.err) == (here.out, True, True)
    assert "no published model" in leanfit("predict", "dept", "far.csv", "--server", service.url, status=2).err
    assert job in leanfit("models", "show", "depth").out
    assert "depth" in leanfit("models", "list").out
    [dataset] = json.loads(leanfit("datasets", "list", "--json").out)["items"]
    leanfit("datasets", "download", dataset["id"], "--out", "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == CSV


def test_the_commands_give_the_same_advice_with_a_server_as_without(service, leanfit):
    leanfit("models", "publish", "depth", done_job(service.lab, service.database))
    leanfit("models", "download", "depth")
    TABLE[:20].to_csv("done.csv", index=False, sep=";", decimal=",")
    TABLE[20:].drop(columns="y").to_csv("untried.csv", index=False)
    goals, there = ("--maximize", "y", "--count", 2), ("--server", service.url)
    with Coordinator(service.database, None):
        best = leanfit("optimize", "depth", *goals, *there)
        assert (best, "--range" in best.err) == (leanfit("optimize", "depth.leanfit", *goals), True)
        for more in (["--bare"], ["--candidates", "untried.csv"]):
            command = "suggest", "done.csv", *goals, *more
            assert leanfit(*command, *there) == leanfit(*command)


@pytest.mark.parametrize("source", ["frame", "array", "path"])
def test_a_job_from_python_has_the_result_and_the_predictions_that_it_has_locally(service, source):
    frame = TABLE.assign(lot=pd.Categorical([3, 1, 2] * 20), noted=[1.5, "n/a", 2] * 20).set_axis(range(5, 65))
    data = {"frame": frame, "array": TABLE.drop(columns="y").to_numpy(), "path": "planted.csv"}[source]
    keys = SPEC | ({"target": TABLE.y.to_numpy()} if source == "array" else {})
    with open_backend(None) as backend, Coordinator(service.database, backend):
        there = library.run(data, server=service.url, name="From Python", **keys)
    here = library.run(data, workers=1, **keys)
    assert there.result.model_dump(exclude={"seconds"}) == here.result.model_dump(exclude={"seconds"})
    np.testing.assert_array_equal(there.predict(data), here.predict(data))
    with library.Client() as client:
        assert [job.id for job in client.jobs("python")] == [there.job_id]
        client.publish("depth", there)
        pd.testing.assert_frame_equal(client.predict("depth", data), here.predict_frame(data), check_dtype=False)


def test_a_clients_lists_are_whole_and_its_calls_reach_their_routes(service, monkeypatch):
    monkeypatch.setattr(connection, "LONGEST_PAGE", 2)
    with library.Client(service.url, TOKEN) as client:
        dataset = client.upload(TABLE, "planted")
        queued = [client.submit(dataset, "y", name=f"job {number}") for number in range(5)]
        assert [job.id for job in client.jobs()] == [job.id for job in reversed(queued)]
        assert [job.name for job in client.jobs(limit=3)] == ["job 4", "job 3", "job 2"]
        assert client.share(client.rename(queued[0], "first")).shared
        assert client.share_dataset(dataset).shared
        pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(client.download_dataset(dataset))), TABLE)
        with pytest.raises(library.JobError, match="cancelled"):
            client.load(client.cancel(queued[0]))
        assert client.retry(queued[0]).status == "queued"
        with pytest.raises(library.InputError, match="no job"):
            client.job("../users")
        client.add_user("line")
        client.end_sessions("line")
        assert client.remove_user("line").heir == "admin"
        assert [user.name for user in client.users()] == ["admin", "lab"]


def test_a_local_job_imports_nothing_of_the_service():
    imports = "import sys, leanfit, leanfit_cli.run, leanfit_cli.predict; leanfit.run"
    code = f"{imports}; print({{'httpx', 'leanfit_service'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_users_token_in_the_environment_never_becomes_the_services_own(service, leanfit, monkeypatch):
    monkeypatch.setattr("leanfit_cli.serve.start_logging", lambda: None)
    monkeypatch.setattr("leanfit_api.server.serve", lambda *_: None)
    for command in (["serve", "--port", "0", "--no-coordinator"], ["token"]):
        refused = leanfit(*command, status=2)
        assert (refused.out, 'the token of the user "lab"' in refused.err) == ("", True)


@pytest.mark.parametrize(("command", "as_usual"), [("serve", True), ("coordinator", True), ("run", False)])
def test_only_a_command_that_soon_ends_puts_off_collecting_its_garbage(command, as_usual):
    watch = "usual = gc.get_threshold(); main.run_command = lambda _: print(gc.get_threshold() == usual)"
    code = f"import gc; from leanfit_cli import main; {watch}; main.main()"
    assert subprocess.check_output([sys.executable, "-c", code, command], text=True) == f"{as_usual}\n"
