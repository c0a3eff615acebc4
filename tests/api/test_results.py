import io
import json
import threading
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from leanfit.errors import InputError
from leanfit.models.fitted import FittedModel
from leanfit.prediction.model_file import load_model
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import advice, parsed, users
from leanfit_worker.adviser import work_out
from leanfit_worker.backend import open_backend
from leanfit_worker.coordinator import Coordinator
from tests.api.team import done_job
from tests.api.test_access import ROUTES
from tests.problems import planted, result_of
from tests.servers import wait_until
from tests.services import SPEC, TABLE, TOKEN, client_of, ended, serving, submit, upload

NEW = planted(30, 6, lambda x: 2 * x[:, 1] - x[:, 4], seed=1).round(4)
FILE = {"file": ("new.csv", NEW.to_csv(index=False).encode())}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def kept(request, tmp_path_factory):
    url = request.getfixturevalue("postgres_server").new_database() if request.param == "postgresql" else None
    with open_database(Settings(home=tmp_path_factory.mktemp("home"), database_url=url)) as database:
        yield database


@pytest.fixture(scope="module")
def done(kept):
    """A client, and a job that a real coordinator has finished."""
    with serving(Service(kept, TOKEN)) as client:
        with open_backend(None) as backend, Coordinator(kept, backend):
            job = ended(client, submit(client).json()["id"])
        assert (job["status"], job["progress"]["fraction"]) == ("done", 1.0), job
        yield client, job


def test_the_result_is_that_of_the_same_job_run_here(done):
    client, job = done
    result = client.get(f"/v1/jobs/{job['id']}/result").json()
    here = result_of(TABLE, **SPEC)
    assert sorted(result["features"]) == ["x1", "x4"]
    assert (result["estimate"]["value"], result["search_score"]) == (here.estimate.value, here.search_score)


def test_the_files_and_the_population_can_be_fetched(done):
    client, job = done
    path = f"/v1/jobs/{job['id']}"
    report = client.get(f"{path}/report")
    assert (report.headers["content-type"], "x4" in report.text) == ("text/html; charset=utf-8", True)
    assert "default-src 'none'" in report.headers["content-security-policy"]
    held_out = pd.read_csv(io.BytesIO(client.get(f"{path}/held-out").content))
    assert np.array_equal(held_out.actual, TABLE.y[held_out.row - 1])
    assert held_out.row.nunique() == len(TABLE)
    everyone, page = (
        client.get(f"{path}/individuals", params=query).json() for query in ({}, {"offset": 2, "limit": 3})
    )
    assert (page["items"], page["total"]) == (everyone["items"][2:5], len(everyone["items"]))
    assert sorted(everyone["items"][0]["features"]) == ["x1", "x4"]


def test_a_file_and_json_rows_are_predicted_as_the_downloaded_model_does(done):
    client, job = done
    path = f"/v1/jobs/{job['id']}"
    expected = load_model(client.get(f"{path}/model").content).predict(NEW).records()
    assert client.post(f"{path}/predict", files=FILE).json()["predictions"] == expected
    assert client.post(f"{path}/predict", json={"rows": NEW.to_dict("records")}).json()["predictions"] == expected
    as_csv = client.post(f"{path}/predict?carry=y", files=FILE, headers={"Accept": "text/csv"})
    sheet = pd.read_csv(io.BytesIO(as_csv.content))
    rmse = np.sqrt(np.mean((sheet.prediction - sheet.y) ** 2))
    assert rmse < 0.5
    assert client.post(f"{path}/score", files=FILE).json()["scores"]["rmse"]["value"] == pytest.approx(rmse)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"rows": [{"x1": 1}]}, 'no column "x4"'),
        ({"rows": [{"x1": "deep", "x4": 1}]}, "deep"),
        ({"rows": [{"x1": [1]}]}, '"rows"'),
        ({"rows": []}, '"rows"'),
        ([], "JSON object"),
    ],
)
def test_rows_that_cannot_be_predicted_are_refused(done, body, words):
    client, job = done
    response = client.post(f"/v1/jobs/{job['id']}/predict", json=body)
    assert (response.status_code, words in response.json()["detail"]) == (422, True), response.text


CELLS = st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.text(max_size=3)


@settings(max_examples=40)
@given(st.lists(st.fixed_dictionaries({"x1": CELLS, "x4": CELLS, "y": CELLS}), min_size=1, max_size=3))
def test_no_cell_breaks_predict_or_score(done, rows):
    client, job = done
    for route in ("predict", "score"):
        response = client.post(f"/v1/jobs/{job['id']}/{route}", content=json.dumps({"rows": rows}))
        assert response.status_code in (200, 422), response.text


def test_the_openapi_document_has_examples_and_names_no_other_host(done):
    response = done[0].get("/openapi.json")
    assert "://" not in response.text.replace("https://json-schema.org", "")
    assert response.json()["components"]["schemas"]["Submission"]["properties"]["spec"]["examples"]
    assert [done[0].get(path).status_code for path in ("/docs", "/redoc")] == [404, 404]


def test_schemathesis_finds_no_server_error(done, kept):
    """As a user, whose every request is checked against the store, and as the admin where only an admin may ask."""
    admin = done[0]
    schema = schemathesis.openapi.from_dict(admin.get("/openapi.json").json())
    operations = [operation.ok() for operation in schema.get_all_operations()]
    assert {operation.label for operation in operations} == {
        route for route in ROUTES if route.split()[1].startswith(("/v1", "/metrics", "/healthz", "/readyz"))
    }
    users.add_user(kept, "spare")
    with client_of(admin.base_url, users.add_user(kept, "fuzzer")) as user:
        job = user.get(f"/v1/jobs/{done_job(user, kept)}").json()
        user.put("/v1/models/fuzzed", json={"job": job["id"]}).raise_for_status()
        asked = user.post(f"/v1/jobs/{job['id']}/optimize?wait=0", json={"maximize": "y"}).json()["id"]
        real = {"jobs": job["id"], "datasets": job["dataset"], "models": "fuzzed", "advice": asked, "users": "spare"}
        for operation in operations:
            cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in GenerationMode])
            client = admin if operation.path.startswith(("/v1/users", "/metrics")) else user
            _fuzz(client, kept, real, cases, 30 if operation.label == "POST /v1/jobs" else 8)


def _fuzz(client, database, real, cases, count):
    @settings(max_examples=count, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(cases, st.booleans())
    def send(case, on_real_ids):
        # Made-up ids would stop every request at 404.
        if on_real_ids and case.method != "DELETE":
            if case.path_parameters:
                case.path_parameters = dict.fromkeys(case.path_parameters, real[case.path.split("/")[2]])
            elif isinstance(case.body, dict) and isinstance(case.body.get("spec"), dict):
                case.body |= {"dataset": real["datasets"], "spec": case.body["spec"] | {"target": "y"}}
        asks = case.path.endswith(("/optimize", "/suggest"))
        if asks and on_real_ids and isinstance(case.body, dict):
            case.body = case.body | {"maximize": "y"}
        if asks or "/advice/" in case.path:
            case.query = {"wait": 0}
        response = case.call(base_url=str(client.base_url), headers={"Authorization": client.headers["Authorization"]})
        case.validate_response(response, checks=[schemathesis.checks.not_a_server_error])
        if asks and response.status_code == 202:
            with suppress(InputError):  # with a coordinator, any other would be a 500
                work_out(database, advice.get_advice(database, response.json()["id"]).inquiry)
            if response.json()["id"] != real["advice"]:
                advice.delete_advice(database, response.json()["id"])

    send()


@pytest.mark.parametrize("accept", ["text/csv", "application/json"])
def test_predictions_are_sent_as_they_are_made_and_the_pieces_join(done, monkeypatch, accept):
    client, job = done
    path, headers = f"/v1/jobs/{job['id']}/predict?carry=y", {"Accept": accept}
    whole = client.post(path, files=FILE, headers=headers).content
    predict, heard, sizes = FittedModel.predict, threading.Event(), []

    def held_back(self, x):
        if x.shape[1] > 1:  # loading a model tries it on one row
            assert not sizes or heard.wait(10)
            sizes.append(x.shape[1])
        return predict(self, x)

    monkeypatch.setattr(FittedModel, "predict", held_back)
    monkeypatch.setattr("leanfit.prediction.predictor.MOST_CHUNK_ROWS", 8)
    monkeypatch.setattr("leanfit.prediction.sheet.CHUNK_CELLS", 20)
    received = b""
    with client.stream("POST", path, files=FILE, headers=headers) as reply:
        for piece in reply.iter_bytes():
            received += piece
            if len(received) > 200:
                heard.set()
    assert sizes == [8, 8, 8, 6]
    read = pd.read_csv if accept == "text/csv" else lambda body: pd.DataFrame(json.load(body)["predictions"])
    pd.testing.assert_frame_equal(read(io.BytesIO(received)), read(io.BytesIO(whole)))


@pytest.fixture
def working(tmp_path):
    with (
        open_database(Settings(home=tmp_path)) as database,
        open_backend(None) as backend,
        Coordinator(database, backend),
        serving(Service(database, TOKEN)) as client,
    ):
        yield client


def test_a_score_of_too_many_probabilities_is_refused_while_they_can_still_be_streamed(working, monkeypatch):
    client, content = (
        working,
        TABLE.assign(y=pd.qcut(TABLE.y, 3, ["low", "middle", "high"])).to_csv(index=False).encode(),
    )
    job = ended(client, submit(client, upload(client, content).json()["id"]).json()["id"])

    def post(route, rows=None):
        first = b"\n".join(content.splitlines()[: rows and rows + 1])
        return client.post(f"/v1/jobs/{job['id']}/{route}", files={"file": ("new.csv", first)})

    monkeypatch.setattr("leanfit_api.service.MOST_PROBABILITIES", 150)
    assert post("score", 50).status_code == 200
    assert (post("score").status_code, "at most 50 rows" in post("score").json()["detail"]) == (413, True)
    assert len(post("predict").json()["predictions"]) == 60


def test_a_job_parses_its_file_once_and_the_table_is_not_kept_afterwards(tmp_path, monkeypatch):
    parses, read = [], parsed.read_for_job
    monkeypatch.setattr(parsed, "read_for_job", lambda *given: parses.append(given[1].target) or read(*given))
    with open_database(Settings(home=tmp_path)) as database, serving(Service(database, TOKEN)) as client:
        ids = [submit(client, **keys).json()["id"] for keys in ({}, {"seed": 1}, {"target": "x1"})]
        with open_backend(None) as backend, Coordinator(database, backend):
            assert [ended(client, job)["status"] for job in ids] == ["done"] * 3
            with database.read() as connection:
                wait_until(lambda: not connection.exec_driver_sql("SELECT count(*) FROM parsed").scalar(), 10)
    assert parses == ["y", "x1"]
