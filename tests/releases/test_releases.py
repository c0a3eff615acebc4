"""What earlier releases stored must still open. `make.py` wrote these folders."""

import gzip
import json
from contextlib import contextmanager
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, select

import leanfit_migrations
from leanfit.outputs import FILES, RESULT_FILE, open_files, read_predictor
from leanfit.spec.job import parse_spec
from leanfit_api.service import Service
from leanfit_service.store import jobs, sign_in, users
from leanfit_service.store.database import Database
from leanfit_service.store.records import ADMIN
from leanfit_worker.backend import open_backend
from leanfit_worker.coordinator import Coordinator
from tests.servers import wait_until
from tests.services import TOKEN, serving, upload

FOLDERS = sorted(path.parent for path in Path(__file__).parent.glob("*/table.csv"))
MODELS = [model for folder in FOLDERS for model in sorted(folder.glob("*.leanfit"))]


def assert_holds(now, then, where):
    """A later release may add keys."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value, f"{where}: {key}")
    elif isinstance(then, list):
        for item, value in zip(now, then, strict=True):
            assert_holds(item, value, where)
    else:
        assert now == (pytest.approx(then, rel=1e-5, abs=1e-7) if isinstance(then, float) else then), where


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_predicts_as_it_did(model):
    expected = json.loads((model.parent / "predictions.json").read_text())[model.name]
    records = read_predictor(model).predict(model.parent / "table.csv").records()
    assert_holds(records[: len(expected)], expected, model.name)


def copy_at_its_revision(stored, database):
    """Give an empty database of either kind the schema and the rows that a stored one has."""
    schema, config = MetaData(), Config()
    config.set_main_option("script_location", str(Path(leanfit_migrations.__file__).parent))
    with stored.read() as source, database.write() as target:
        config.attributes["connection"] = target
        command.upgrade(config, source.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
        schema.reflect(target)
        for table in schema.sorted_tables:
            rows = source.execute(select(table)).mappings()
            if table.name != "alembic_version" and (rows := [dict(row) for row in rows]):
                target.execute(table.delete())  # a migration makes the first user
                target.execute(table.insert(), [{k: v for k, v in row.items() if k != "number"} for row in rows])


@pytest.fixture(params=FOLDERS, ids=lambda path: path.name)
def folder(request):
    return request.param


@contextmanager
def opened(path, database_url, tmp_path):
    (tmp_path / "stored.db").write_bytes(gzip.decompress(path.read_bytes()))
    with Database(f"sqlite:///{tmp_path}/stored.db") as stored, Database(database_url) as other:
        database = stored if other.is_sqlite else other
        if database is other:
            copy_at_its_revision(stored, other)
        leanfit_migrations.migrate(database)
        yield database


@pytest.fixture
def upgraded(folder, database_url, tmp_path):
    with opened(folder / "leanfit.db.gz", database_url, tmp_path) as database:
        yield database


def test_an_upgrade_loses_no_queued_running_or_finished_job(upgraded):
    listed = jobs.list_jobs(upgraded, ADMIN).items
    assert [job.status for job in listed] == ["queued", "running", "done"]
    old, _ = open_files({name: jobs.read_file(upgraded, listed[2].id, name) for name in FILES})
    assert jobs.list_individuals(upgraded, listed[2].id).items[0].features == old.features

    with open_backend(None) as backend, Coordinator(upgraded, backend):
        wait_until(lambda: all(job.finished for job in jobs.list_jobs(upgraded, ADMIN).items), 300)
    afresh, resumed = (json.loads(jobs.read_file(upgraded, job.id, RESULT_FILE)) for job in listed[:2])
    assert afresh | {"seconds": 0} == resumed | {"seconds": 0}
    assert resumed["features"] == old.features


def test_a_stored_data_set_is_inspected_in_full_and_keeps_its_id_when_it_is_sent_again(folder, upgraded):
    content = (folder / "table.csv").read_bytes()
    with serving(Service(upgraded, TOKEN)) as client:
        [stored] = client.get("/v1/datasets").json()["items"]
        inspection = client.get(f"/v1/datasets/{stored['id']}/inspect").json()
        assert upload(client, content, stored["name"]).json() == stored
        assert upload(client, content, stored["name"], skip="1").json()["id"] != stored["id"]
        fresh = upload(client, content, "copy.csv").json()["id"]
        assert inspection == client.get(f"/v1/datasets/{fresh}/inspect").json()


def test_what_was_stored_is_the_admins_and_no_other_users(upgraded):
    with serving(Service(upgraded, TOKEN)) as client:
        other = {"Authorization": f"Bearer {users.add_user(upgraded, 'lab')}"}
        for kind, count in (("jobs", 3), ("datasets", 1)):
            items = client.get(f"/v1/{kind}").json()["items"]
            assert [(item["owner"], item["shared"]) for item in items] == [("admin", False)] * count
            assert client.get(f"/v1/{kind}", headers=other).json()["total"] == 0
            assert client.get(f"/v1/{kind}/{items[0]['id']}", headers=other).status_code == 404
        [done] = client.get("/v1/jobs?status=done").json()["items"]
        client.put("/v1/models/old", json={"job": done["id"]}).raise_for_status()
        table = {"file": ("table.csv", client.get(f"/v1/datasets/{done['dataset']}/file").content)}
        by_job = client.post(f"/v1/jobs/{done['id']}/predict", files=table).json()["predictions"]
        assert client.post("/v1/models/old/predict", files=table, headers=other).json()["predictions"] == by_job


def test_a_stored_idempotency_key_and_session_stay_the_admins(database_url, tmp_path):
    (tmp_path / "stored.db").write_bytes(gzip.decompress((FOLDERS[1] / "leanfit.db.gz").read_bytes()))
    with Database(f"sqlite:///{tmp_path}/stored.db") as stored, Database(database_url) as database:
        copy_at_its_revision(stored, database)
        with database.write() as connection:
            connection.exec_driver_sql("UPDATE jobs SET idempotency_key = 'key' WHERE status = 'queued'")
            connection.exec_driver_sql(f"INSERT INTO sessions VALUES ('{sign_in.digest_of('secret')}', 1e12)")
        leanfit_migrations.migrate(database)
        [queued] = jobs.list_jobs(database, ADMIN, status="queued").items
        assert jobs.add_job(database, queued.dataset, parse_spec(queued.spec), "key").id == queued.id
        assert sign_in.user_of_session(database, "secret") == ADMIN


@pytest.mark.parametrize("folder", FOLDERS[2:], ids=lambda path: path.name)
def test_a_teams_users_are_told_what_they_were_and_their_queued_advice_is_answered(folder, database_url, tmp_path):
    team = json.loads(gzip.decompress((folder / "team.json.gz").read_bytes()))
    signed = {name: {"Authorization": f"Bearer {token}"} for name, token in team["tokens"].items()}
    with opened(folder / "team.db.gz", database_url, tmp_path) as database, serving(Service(database, TOKEN)) as client:
        for name, method, path, body, status, then in team["told"]:
            reply = client.request(method, f"/v1/{path}", json=body, headers=signed[name])
            assert_holds(
                [reply.status_code, reply.json() if reply.is_success else None], [status, then], f"{name}: {path}"
            )
        with Coordinator(database, None):
            for name, advice in team["queued"].items():
                assert client.get(f"/v1/advice/{advice}?wait=60", headers=signed[name]).json()["rows"]
