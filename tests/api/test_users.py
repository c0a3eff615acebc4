import re
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from leanfit.errors import InputError
from leanfit_service.store import tables, users
from leanfit_service.store.sign_in import new_sign_in_code
from tests.api.team import done_job, finish_queued, joined, stranger_to
from tests.services import CSV, submit, upload


@pytest.fixture
def join(api, database):
    with ExitStack() as stack:
        yield lambda name: joined(stack.enter_context(stranger_to(api)), database, name)


def stored(database, table):
    with database.read() as connection:
        return connection.execute(select(table)).all()


def test_no_token_is_stored_and_a_new_one_ends_the_old_with_its_sessions_and_links(database, join):
    lab, line = join("lab"), join("line")
    assert lab.headers["Authorization"].split()[1] not in str(stored(database, tables.users))
    link = f"/signin?code={new_sign_in_code(database, 'lab')}"
    token = users.replace_token(database, "lab")
    assert [lab.get(path).status_code for path in ("/v1/me", "/jobs", link)] == [401, 401, 401]
    assert [line.get(path).status_code for path in ("/v1/me", "/jobs")] == [200, 200]
    assert lab.post("/signin", data={"token": token + "x"}).status_code == 401
    lab.post("/signin", data={"token": token})
    assert ">lab</a>" in lab.get("/jobs").text
    users.end_sessions(database, "lab")
    assert lab.get("/jobs").status_code == 401
    assert lab.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).json() == {"name": "lab", "admin": False}


def test_the_same_bytes_and_key_of_two_users_are_kept_apart(database, join):
    lab, line = join("lab"), join("line")
    labs, lines = (upload(http).json()["id"] for http in (lab, line))
    assert (labs != lines, upload(lab).json()["id"], len(stored(database, tables.chunks))) == (True, labs, 1)
    once = {"Idempotency-Key": "one"}
    jobs = [submit(http, dataset, once).json()["id"] for http, dataset in ((lab, labs), (line, lines), (lab, labs))]
    assert jobs[0] == jobs[2] != jobs[1]
    lab.post(f"/datasets/{labs}", data={"read": "", "missing": "gap"})
    assert ["gap" in http.get("/datasets").text for http in (lab, line)] == [True, False]
    for query in ("", "?q=planted", "?status=queued"):
        assert [job["id"] for job in line.get(f"/v1/jobs{query}").json()["items"]] == [jobs[1]]
    for query in ("owner=lab", "q=lab", f"dataset={labs}", f"q={jobs[0]}"):
        assert line.get(f"/v1/jobs?{query}").json()["total"] == 0
    assert "0 running, 1 queued" in line.get("/workers").text
    assert line.get(f"/jobs?dataset={labs}").status_code == 404
    assert line.get(f"/v1/datasets/{lines}/file").content == CSV


def test_another_users_job_neither_blocks_nor_is_harmed_by_deleting_a_shared_data_set(api, database, join):
    lab, line = join("lab"), join("line")
    dataset = upload(lab).json()["id"]
    lab.patch(f"/v1/datasets/{dataset}", json={"shared": True})
    line.post(f"/datasets/{dataset}", data={"read": "", "missing": "gap"})
    assert "gap" not in lab.get("/datasets").text
    lines, labs = (done_job(http, database, dataset) for http in (line, lab))
    in_use = lab.post(f"/datasets/{dataset}/delete").text
    assert ("its 1 job<" in in_use, labs in in_use, lines in in_use) == (True, True, False)

    lab.delete(f"/v1/jobs/{labs}")
    assert lab.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert [http.get("/v1/datasets").json()["total"] for http in (lab, line, api)] == [0, 0, 1]
    assert line.get(f"/jobs/{lines}/what-if").status_code == 200
    line.delete(f"/v1/jobs/{lines}")
    assert stored(database, tables.datasets) == stored(database, tables.chunks) == []


def test_a_shared_job_gives_away_no_row_of_its_private_table(database, join):
    lab, line = join("lab"), join("line")
    job = done_job(lab, database)
    lab.patch(f"/v1/jobs/{job}", json={"shared": True})
    labs, lines = (
        re.findall(r'name="value-\d"[^>]*value="([^"]*)"', http.get(f"/jobs/{job}/what-if").text)
        for http in (lab, line)
    )
    assert (len(labs), all(labs), lines) == (2, True, ["", ""])
    assert line.get(f"/jobs/{job}/again").status_code == 404
    assert "Delete" not in line.get(f"/jobs/{job}").text


def test_a_removed_users_work_is_handed_over_and_a_namesake_inherits_nothing(api, database, join):
    lab, line = join("lab"), join("line")
    job = submit(lab, headers={"Idempotency-Key": "one"}).json()["id"]
    finish_queued(database)
    lab.put("/v1/models/depth", json={"job": job})
    assert api.delete("/v1/users/lab?heir=nobody").status_code == 404
    handover = api.delete("/v1/users/lab?heir=line").json()
    assert (handover["heir"], {kind: count for kind, count in handover["counts"].items() if count}) == (
        "line",
        {"jobs": 1, "datasets": 1, "models": 1},
    )
    assert [lab.get(path).status_code for path in ("/v1/jobs", "/jobs")] == [401, 401]
    assert line.get(f"/v1/jobs/{job}").json()["owner"] == line.get("/v1/models/depth").json()["owner"] == "line"
    namesake = join("lab")
    assert namesake.get("/v1/jobs").json()["total"] == 0
    assert submit(namesake, headers={"Idempotency-Key": "one"}).json()["id"] != job
    assert line.get("/v1/datasets").json()["total"] == 1


def test_names_that_would_mislead_are_refused_and_the_first_admin_stays(database):
    users.add_user(database, "Prüf.b@lab")
    for name in ("", "ADMIN", "prüf.b@lab", "a b", "a/b", "..", "-a", "a\n", "a" * 65):
        with pytest.raises(InputError):
            users.add_user(database, name)
    for change in (users.remove_user, users.replace_token):
        with pytest.raises(InputError, match="service's own"):
            change(database, "admin")
    assert [user.name for user in users.list_users(database)] == ["admin", "Prüf.b@lab"]


def test_jobs_are_named_renamed_and_found(shared_api):
    api, dataset = shared_api, upload(shared_api).json()["id"]
    body = {"dataset": dataset, "spec": {"target": "y", "seed": 7}, "name": " Größe,\n<b>March</b> "}
    job = api.post("/v1/jobs", json=body).json()
    submit(api, dataset, seed=77)

    def found(words):
        return [each["id"] for each in api.get("/v1/jobs", params={"q": words}).json()["items"]]

    assert job["name"] == "Größe, <b>March</b>"
    assert found("march größe") == found("seed: 7") == [job["id"]]
    assert api.patch(f"/v1/jobs/{job['id']}", json={"shared": True}).json()["name"] == job["name"]
    assert api.patch(f"/v1/jobs/{job['id']}", json={"name": "x" * 101}).json()["field"] == "name"
    assert api.patch(f"/v1/jobs/{job['id']}", json={"name": None}).json()["name"] is None
    assert found("march") == []
