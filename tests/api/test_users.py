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
    ana, ben = join("ana"), join("ben")
    assert ana.headers["Authorization"].split()[1] not in str(stored(database, tables.users))
    link = f"/signin?code={new_sign_in_code(database, 'ana')}"
    token = users.replace_token(database, "ana")
    assert [ana.get(path).status_code for path in ("/v1/me", "/jobs", link)] == [401, 401, 401]
    assert [ben.get(path).status_code for path in ("/v1/me", "/jobs")] == [200, 200]
    assert ana.post("/signin", data={"token": token + "x"}).status_code == 401
    ana.post("/signin", data={"token": token})
    assert ">ana</a>" in ana.get("/jobs").text
    users.end_sessions(database, "ana")
    assert ana.get("/jobs").status_code == 401
    assert ana.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).json() == {"name": "ana", "admin": False}


def test_the_same_bytes_and_key_of_two_users_are_kept_apart(database, join):
    ana, ben = join("ana"), join("ben")
    hers, his = (upload(http).json()["id"] for http in (ana, ben))
    assert (hers != his, upload(ana).json()["id"], len(stored(database, tables.chunks))) == (True, hers, 1)
    once = {"Idempotency-Key": "one"}
    jobs = [submit(http, dataset, once).json()["id"] for http, dataset in ((ana, hers), (ben, his), (ana, hers))]
    assert jobs[0] == jobs[2] != jobs[1]
    ana.post(f"/datasets/{hers}", data={"read": "", "missing": "gap"})
    assert ["gap" in http.get("/datasets").text for http in (ana, ben)] == [True, False]
    for query in ("", "?q=planted", "?status=queued"):
        assert [job["id"] for job in ben.get(f"/v1/jobs{query}").json()["items"]] == [jobs[1]]
    for query in ("owner=ana", "q=ana", f"dataset={hers}", f"q={jobs[0]}"):
        assert ben.get(f"/v1/jobs?{query}").json()["total"] == 0
    assert "0 running, 1 queued" in ben.get("/workers").text
    assert ben.get(f"/jobs?dataset={hers}").status_code == 404
    assert ben.get(f"/v1/datasets/{his}/file").content == CSV


def test_another_users_job_neither_blocks_nor_is_harmed_by_deleting_a_shared_data_set(api, database, join):
    ana, ben = join("ana"), join("ben")
    dataset = upload(ana).json()["id"]
    ana.patch(f"/v1/datasets/{dataset}", json={"shared": True})
    ben.post(f"/datasets/{dataset}", data={"read": "", "missing": "gap"})
    assert "gap" not in ana.get("/datasets").text
    his, hers = (done_job(http, database, dataset) for http in (ben, ana))
    in_use = ana.post(f"/datasets/{dataset}/delete").text
    assert ("its 1 job<" in in_use, hers in in_use, his in in_use) == (True, True, False)

    ana.delete(f"/v1/jobs/{hers}")
    assert ana.delete(f"/v1/datasets/{dataset}").status_code == 204
    assert [http.get("/v1/datasets").json()["total"] for http in (ana, ben, api)] == [0, 0, 1]
    assert ben.get(f"/jobs/{his}/what-if").status_code == 200
    ben.delete(f"/v1/jobs/{his}")
    assert stored(database, tables.datasets) == stored(database, tables.chunks) == []


def test_a_shared_job_gives_away_no_row_of_its_private_table(database, join):
    ana, ben = join("ana"), join("ben")
    job = done_job(ana, database)
    ana.patch(f"/v1/jobs/{job}", json={"shared": True})
    hers, his = (
        re.findall(r'name="value-\d"[^>]*value="([^"]*)"', http.get(f"/jobs/{job}/what-if").text) for http in (ana, ben)
    )
    assert (len(hers), all(hers), his) == (2, True, ["", ""])
    assert ben.get(f"/jobs/{job}/again").status_code == 404
    assert "Delete" not in ben.get(f"/jobs/{job}").text


def test_a_removed_users_work_is_handed_over_and_a_namesake_inherits_nothing(api, database, join):
    ana, ben = join("ana"), join("ben")
    job = submit(ana, headers={"Idempotency-Key": "one"}).json()["id"]
    finish_queued(database)
    ana.put("/v1/models/depth", json={"job": job})
    assert api.delete("/v1/users/ana?heir=nobody").status_code == 404
    handover = api.delete("/v1/users/ana?heir=ben").json()
    assert (handover["heir"], {kind: count for kind, count in handover["counts"].items() if count}) == (
        "ben",
        {"jobs": 1, "datasets": 1, "models": 1},
    )
    assert [ana.get(path).status_code for path in ("/v1/jobs", "/jobs")] == [401, 401]
    assert ben.get(f"/v1/jobs/{job}").json()["owner"] == ben.get("/v1/models/depth").json()["owner"] == "ben"
    namesake = join("ana")
    assert namesake.get("/v1/jobs").json()["total"] == 0
    assert submit(namesake, headers={"Idempotency-Key": "one"}).json()["id"] != job
    assert ben.get("/v1/datasets").json()["total"] == 1


def test_names_that_would_mislead_are_refused_and_the_first_admin_stays(database):
    users.add_user(database, "Zoë.b@lab")
    for name in ("", "ADMIN", "zoë.b@lab", "a b", "a/b", "..", "-a", "a\n", "a" * 65):
        with pytest.raises(InputError):
            users.add_user(database, name)
    for change in (users.remove_user, users.replace_token):
        with pytest.raises(InputError, match="service's own"):
            change(database, "admin")
    assert [user.name for user in users.list_users(database)] == ["admin", "Zoë.b@lab"]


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
