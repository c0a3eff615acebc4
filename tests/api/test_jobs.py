from json import dumps

import pytest

from leanfit.study.progress import Progress
from leanfit_service.store import leases
from tests.services import CSV, SPEC, TABLE, submit, upload


def assert_problem(response, status, words="", field=None):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    problem = response.json()
    assert (problem["type"], problem["status"], problem.get("field")) == ("about:blank", status, field)
    assert words in problem["detail"]


def test_a_job_is_queued_followed_cancelled_retried_and_deleted(api, database):
    uploaded = upload(api)
    dataset = uploaded.json()
    assert (uploaded.status_code, dataset["rows"], dataset["columns"], dataset["size"]) == (201, 60, 7, len(CSV))
    accepted = submit(api, dataset["id"])
    path = accepted.headers["location"]
    assert (accepted.status_code, accepted.json()["status"], accepted.json()["spec"]) == (202, "queued", SPEC)

    leases.renew(database, leases.claim(database), Progress(0.25, 1.5, 2.0, 6.0), "No worker is connected.")
    job = api.get(path).json()
    assert (job["status"], job["detail"], job["error"]) == ("running", "No worker is connected.", None)
    assert job["progress"] == {"fraction": 0.25, "best_score": 1.5, "seconds": 2.0, "seconds_left": 6.0}
    for part in ("result", "report", "model", "held-out", "individuals"):
        assert_problem(api.get(f"{path}/{part}"), 409, "running")
    assert_problem(api.post(f"{path}/retry"), 409)
    assert_problem(api.delete(path), 409, "Cancel it first")
    assert_problem(api.delete(uploaded.headers["location"]), 409, "in use")

    assert [api.post(f"{path}/cancel").json()["status"] for _ in range(2)] == ["cancelled"] * 2
    assert api.post(f"{path}/retry").json()["status"] == "queued"
    leases.fail(database, leases.claim(database), "It broke.")
    assert api.get(path).json()["error"] == "It broke."
    assert_problem(api.post(f"{path}/cancel"), 409, "failed")
    for gone, field in ((path, None), (uploaded.headers["location"], "dataset")):
        assert api.delete(gone).status_code == 204
        assert_problem(api.get(gone), 404, field=field)
        assert_problem(api.delete(gone), 404, field=field)


def test_lists_are_paged_newest_first_and_filtered(api):
    other = upload(api, name="other.csv").json()["id"]
    ids = [submit(api, seed=seed).json()["id"] for seed in range(4)] + [submit(api, other).json()["id"]]
    api.post(f"/v1/jobs/{ids[1]}/cancel")

    def listed(path="/v1/jobs", **query):
        page = api.get(path, params=query).json()
        return [item["id"] for item in page["items"]], page["total"]

    assert listed() == (ids[::-1], 5)
    assert listed(limit=2, offset=1) == ([ids[3], ids[2]], 5)
    assert listed(offset=5) == ([], 5)
    assert listed(status="cancelled") == ([ids[1]], 1)
    assert listed(dataset=other) == ([ids[4]], 1)
    assert listed("/v1/datasets", offset=1) == ([other], 2)
    assert_problem(api.get("/v1/jobs?limit=0"), 422, field="limit")


def test_a_repeated_key_gives_the_first_job_and_is_refused_for_another_request(api):
    key = {"Idempotency-Key": "once"}
    first, again = submit(api, headers=key), submit(api, headers=key)
    assert (again.status_code, again.json()["id"]) == (202, first.json()["id"])
    assert_problem(submit(api, headers=key, seed=1), 409, "Idempotency-Key")
    assert api.get("/v1/jobs").json()["total"] == 1


def test_the_reading_options_of_an_upload_reach_its_inspection_and_its_jobs(shared_api):
    content = TABLE.assign(x0=[-200, -300, *range(58)], x2=[1, 2, 3] * 20).to_csv(index=False).encode()
    dataset = upload(shared_api, content, missing=["-200", "-300"], categorical="x2", sheet="").json()["id"]

    def read(**query):
        columns = shared_api.get(f"/v1/datasets/{dataset}/inspect", params=query).json()["columns"]
        return columns[0]["missing"], columns[2]["kind"]

    assert (read(), read(missing="-200")) == ((2, "category"), (1, "category"))
    spec = submit(shared_api, dataset, missing=["-300"]).json()["spec"]
    assert (spec["missing"], spec["categorical"]) == (["-300"], ["x2"])


@pytest.mark.parametrize(
    ("keys", "field", "words"),
    [
        ({"target": "Y2"}, "target", 'Did you mean "y"'),
        ({"max_sise": 2}, "max_sise", 'Did you mean "max_size"'),
        ({"repeats": 0}, "repeats", "cannot be 0"),
        ({"search": {"populaton": 9}}, "search.populaton", "search.population"),
        ({"model": "os.system"}, "model", "is not an estimator of a package"),
        ({"model": "rigde"}, "model", "No model"),
        ({"cv": "100-fold"}, "cv", "fewer folds"),
        ({"metric": "accuracy"}, "metric", "not for regression"),
        ({"outer": "50x10", "repeats": 100}, "outer", "limit"),
    ],
)
def test_an_impossible_spec_is_refused_with_its_field_and_queues_nothing(shared_api, keys, field, words):
    before = shared_api.get("/v1/jobs").json()["total"]
    assert_problem(submit(shared_api, **keys), 422, words, field)
    assert shared_api.get("/v1/jobs").json()["total"] == before


def test_a_table_that_cannot_be_learnt_from_is_refused(shared_api):
    constant = upload(shared_api, TABLE.assign(y=1).to_csv(index=False).encode()).json()["id"]
    assert_problem(submit(shared_api, constant), 422, '"y"', "target")
    assert_problem(submit(shared_api, "nothing"), 404, "nothing", "dataset")
    for empty in (b"", b"a,b\n"):
        assert_problem(upload(shared_api, empty), 422)


def test_a_malformed_request_gets_a_problem_document(shared_api):
    json, dataset = {"Content-Type": "application/json"}, upload(shared_api).json()["id"]
    assert_problem(shared_api.post("/v1/jobs", content="{", headers=json), 422, "JSON object")
    assert_problem(shared_api.post("/v1/jobs", data={"dataset": "x"}), 422, "application/json")
    assert_problem(shared_api.post("/v1/jobs", json={"spec": SPEC}), 422, 'needs "dataset"', "dataset")
    assert_problem(shared_api.post("/v1/jobs", json={"dataset": dataset, "spec": {}}), 422, 'needs "target"', "target")
    lone_surrogate = dumps({"dataset": dataset, "spec": {"\ud800": 1}})
    assert_problem(shared_api.post("/v1/jobs", content=lone_surrogate, headers=json), 422, field="\ud800")
    assert_problem(shared_api.post("/v1/datasets", content=CSV), 422, "multipart", "file")
    assert_problem(shared_api.post("/v1/datasets", content=CSV, headers={"Content-Type": "multipart/form-data"}), 400)
    assert_problem(upload(shared_api, heder="1"), 422, '"header"', "heder")
    assert_problem(shared_api.get("/v1/nothing"), 404)
    assert_problem(shared_api.put("/v1/jobs"), 405)


def test_reading_keys_correct_an_upload_and_its_jobs_inherit_them(api):
    turned = b"name:unit:A:B:C:D:E:F\nx:g:1.535:1.152:n.d.:1.287:1.481:1.794\ny:g:3:1:0:2:4:9\n"
    keys = {"separator": ":", "transpose": "true", "skip": "1", "decimal": ",", "undetected": "n.d."}
    uploaded = upload(api, turned, **keys)
    inspect = f"{uploaded.headers['location']}/inspect"
    assert [row[1] for row in api.get(inspect).json()["first_rows"][:3]] == ["1535", "1152", "576"]
    assert api.get(inspect, params={"decimal": "."}).json()["first_rows"][0] == ["A", "1.535", "3"]
    job = api.post("/v1/jobs", json={"dataset": uploaded.json()["id"], "spec": {"target": "y"}})
    assert (job.status_code, job.json()["spec"]["transpose"]) == (202, True)


def test_a_query_can_undo_an_uploads_transpose(shared_api):
    dataset = upload(shared_api, b"gene,S1,S2,S3\np,1.5,2,9\nq,4,3.5,1\n", transpose="true").json()["id"]
    path = f"/v1/datasets/{dataset}/inspect"
    assert [shared_api.get(path, params=query).json()["rows"] for query in ({}, {"transpose": False})] == [3, 2]
