import numpy as np
import pytest

from leanfit_api import service as service_module
from leanfit_api.model_cache import OVERHEAD_BYTES, ModelCache
from leanfit_api.service import Service
from tests.api.team import done_job, joined, stranger_to
from tests.services import TABLE, TOKEN, serving, submit

TOP = TABLE.nlargest(1, "y")


def answer(api, name="depth"):
    """The version, and the sign that it predicts for the row with the highest target."""
    response = api.post(f"/v1/models/{name}/predict", json={"rows": TOP.to_dict("records")}).raise_for_status()
    return int(response.headers["Leanfit-Model-Version"]), np.sign(response.json()["predictions"][0]["prediction"])


def test_a_name_moves_on_and_back_in_every_process_and_outlives_its_jobs(api, database):
    first, second = done_job(api, database), done_job(api, database, sign=-1)
    with serving(Service(database, TOKEN)) as replica:

        def moved(**pointer):
            api.put("/v1/models/depth", json=pointer).raise_for_status()
            return answer(replica)

        assert [moved(job=first), moved(job=second), moved(job=second)] == [(1, 1), (2, -1), (2, -1)]
        for job in (first, second):
            api.delete(f"/v1/jobs/{job}").raise_for_status()
        assert replica.post(f"/v1/jobs/{first}/predict", json={"rows": [{"a": 1}]}).status_code == 404
        assert [moved(job=first), moved(version=2), moved(version=1), answer(api)] == [(1, 1), (2, -1), (1, 1), (1, 1)]
        assert [api.delete(f"/v1/models/depth/versions/{n}").status_code for n in (1, 2, 2)] == [409, 204, 404]
        assert api.put("/v1/models/depth", json={"version": 2}).status_code == 404
        assert answer(api) == (1, 1)
        assert moved(job=done_job(api, database, sign=-1)) == (3, -1)

        api.delete("/v1/models/depth").raise_for_status()
        assert replica.post("/v1/models/depth/predict", json={"rows": [{"a": 1}]}).status_code == 404
        assert moved(job=done_job(api, database, sign=-1)) == (1, -1)


def test_only_a_finished_job_that_the_user_can_read_is_published_under_a_plain_name(api, database):
    job = done_job(api, database)
    queued = submit(api).json()["id"]
    with stranger_to(api) as other:
        assert joined(other, database, "lab").put("/v1/models/mine", json={"job": job}).status_code == 404
    for name, body, status in (
        ("a", {"job": queued}, 409),
        ("a", {}, 422),
        ("a", {"job": job, "version": 1}, 422),
        ("a", {"version": 1}, 404),
        ("a b", {"job": job}, 422),
        (job, {"job": job}, 422),
    ):
        assert api.put(f"/v1/models/{name}", json=body).status_code == status, (name, body)
    assert api.get("/v1/models").json()["total"] == 0


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_model_is_loaded_once_for_its_job_its_name_and_what_if(api, database, monkeypatch):
    loads, load = [], service_module.load_model
    monkeypatch.setattr(service_module, "load_model", lambda content: loads.append(1) or load(content))
    job = done_job(joined(api, database, "admin"), database)
    api.put("/v1/models/größe", json={"job": job})
    assert answer(api, "größe") == answer(api, "größe")
    api.post(f"/v1/jobs/{job}/predict", json={"rows": TOP.to_dict("records")}).raise_for_status()
    api.get(f"/jobs/{job}/what-if").raise_for_status()
    assert len(loads) == 1


def test_the_cache_drops_the_least_recently_used_to_stay_within_its_bytes():
    cache, loads = ModelCache(3 * OVERHEAD_BYTES + 300), []
    for key in "abcadab" + "XXa":
        size = 10**9 if key == "X" else 100
        assert cache.get(key, lambda key=key, size=size: (loads.append(key) or key, size)) == key
    assert "".join(loads) == "abcdb" + "Xa"
