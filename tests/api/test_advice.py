"""The best settings and the next trials through REST and the client."""

import io
import json
import threading
import time

import pandas as pd
import pytest
from sqlalchemy import func, select, update

import leanfit
from leanfit.decisions import optimizing
from leanfit_service.store import advice, tables
from leanfit_worker import adviser, coordinator
from leanfit_worker.coordinator import Coordinator
from tests.api.team import done_job, joined, stranger_to
from tests.servers import wait_until
from tests.services import TABLE, TOKEN, submit, upload

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.AdviceWarning")
NAMES = list(TABLE)
GOALS = {"maximize": "y", "require": ["y>=1"], "range": {NAMES[1]: [-1, 1]}, "count": 2}
NOW = {"wait": 0}
UNTRIED = TABLE[20:].drop(columns="y")


def count_of(database):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(tables.advice))


def test_the_service_answers_as_the_library_does(api, database, monkeypatch):
    job = done_job(api, database)
    api.put("/v1/models/named", json={"job": job}).raise_for_status()
    submit(api).raise_for_status()
    monkeypatch.setattr(coordinator, "MOST_JOBS", 0)  # as if jobs had every place
    monkeypatch.setattr(Coordinator, "_start_next", lambda *_, **__: None)
    monkeypatch.setattr(Coordinator, "_share_places", lambda _: True)
    with Coordinator(database, None), leanfit.Client(str(api.base_url), TOKEN) as client:
        best = client.load(job).optimize(**GOALS)
        assert len(best) == 2
        for model in (job, "named"):
            pd.testing.assert_frame_equal(client.optimize(model, **GOALS), best)
        sheet = api.post(f"/v1/jobs/{job}/optimize", json=GOALS, headers={"Accept": "text/csv"})
        pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(sheet.content)), best, check_dtype=False, rtol=0.005)
        assert len(json.loads(sheet.headers["Leanfit-Notes"])) == len(best.attrs["notes"])

        trials = leanfit.suggest(TABLE[:20], candidates=UNTRIED, **GOALS)
        pd.testing.assert_frame_equal(client.suggest(TABLE[:20], candidates=UNTRIED, **GOALS), trials)
        dataset = upload(api, TABLE[:20].to_csv(index=False, sep=";", decimal=",").encode()).json()["id"]
        rows = GOALS | {"candidates": UNTRIED.to_dict("records")}
        answer = api.post(f"/v1/datasets/{dataset}/suggest", json=rows).json()
        assert list(UNTRIED.index[answer["candidates"]]) == list(trials.index)
        book = io.BytesIO()
        with pd.ExcelWriter(book) as writer:
            for name, sheet in {"done": TABLE[:20], "untried": UNTRIED}.items():
                sheet.to_excel(writer, sheet_name=name, index=False)
        done, untried = (client.upload(book.getvalue(), "lab.xlsx", sheet=name) for name in ("done", "untried"))
        assert list(UNTRIED.index[client.suggest(done, candidates=untried, **GOALS).index]) == list(trials.index)


def test_bad_goals_get_the_librarys_sentence(api, database):
    job, dataset = done_job(api, database), upload(api).json()["id"]
    with leanfit.Client(str(api.base_url), TOKEN) as client:
        model = client.load(job)
    contradictory = {"maximize": "y", "fix": {NAMES[1]: 5}, "range": {NAMES[1]: [0, 1]}}
    for keys in ({"maximize": "yy"}, {"maximise": "y"}, {"maximize": "y", "count": 0}, {}, contradictory):
        for path, local in (
            (f"/v1/jobs/{job}/optimize", model.optimize),
            (f"/v1/datasets/{dataset}/suggest", lambda **keys: leanfit.suggest(TABLE, **keys)),
        ):
            with pytest.raises(leanfit.InputError) as refusal:
                local(**keys)
            if (response := api.post(path, json=keys, params=NOW)).status_code == 202:
                assert keys is contradictory
                with Coordinator(database, None):
                    response = api.get(response.headers["Location"])
            found = response.status_code, response.json()["detail"], response.json()["field"]
            assert found == (422, str(refusal.value), refusal.value.field)
    for candidates, status in (([], 422), (7, 422), ([{"a": [1]}], 422), ("0" * 16, 404)):
        response = api.post(f"/v1/datasets/{dataset}/suggest", json=GOALS | {"candidates": candidates})
        assert (response.status_code, response.json()["field"]) == (status, "candidates")


def test_a_question_outlives_its_coordinators_but_does_not_kill_them_for_ever(api, database, monkeypatch):
    path = f"/v1/jobs/{done_job(api, database)}/optimize"
    first = api.post(path, json=GOALS, params=NOW)
    assert (first.status_code, first.json()["status"]) == (202, "queued")

    def crash():
        claimed = advice.claim(database, [], [])
        assert not advice.claim(database, [], [])
        with database.write() as connection:
            connection.execute(update(tables.advice).values(lease_expires=1.0))
        return claimed

    assert [bool(crash()) for _ in range(4)] == [True, True, True, False]
    assert api.get(first.headers["Location"]).json()["detail"] == advice.GAVE_UP
    assert api.post(path, json=GOALS, params=NOW).json() == first.json()

    stuck = threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(adviser.Adviser, "_work", lambda *_: stuck.wait())
        with Coordinator(database, None):
            wait_until(lambda: api.get(first.headers["Location"], params=NOW).json()["status"] == "running")
    stuck.set()
    assert api.get(first.headers["Location"], params=NOW).json()["status"] == "queued"
    crash()
    with Coordinator(database, None):
        assert len(api.get(first.headers["Location"]).json()["rows"]) == 2


def test_advice_is_bounded_for_each_user(api, database, monkeypatch):
    dataset = upload(api).json()["id"]
    api.patch(f"/v1/datasets/{dataset}", json={"shared": True})
    monkeypatch.setattr(advice, "MOST_WAITING", 2)
    monkeypatch.setattr(advice, "MOST_KEPT", 3)

    def ask(http, **keys):
        return http.post(f"/v1/datasets/{dataset}/suggest", json=GOALS | keys, params=NOW)

    asked = [ask(api, seed=seed) for seed in (1, 2, 2, 3)]
    assert [each.status_code for each in asked] == [202, 202, 202, 409]
    with stranger_to(api) as other:
        assert ask(joined(other, database, "other"), seed=1).json()["id"] != asked[0].json()["id"]
        private = upload(api, name="private.csv").json()["id"]
        assert ask(other, candidates=private).status_code == 404
    assert advice.claim(database, [], ["admin"]).owner == "other"
    for seed in (3, 4):
        advice.finish(database, advice.claim(database, [], []).id, b"{}")
        assert ask(api, seed=seed).status_code == 202
    assert api.get(asked[0].headers["Location"], params=NOW).status_code == 404
    assert count_of(database) == 3 + 1
    assert ask(api, candidates=[{"a": "x" * 2**20}]).status_code == 413
    monkeypatch.setattr("leanfit_api.advising.MOST_CELLS", 100)
    assert "420 cells" in ask(api).json()["detail"]


def test_advice_goes_with_what_it_belongs_to(api, database):
    dataset, pool = upload(api).json()["id"], upload(api, name="pool.csv").json()["id"]
    job = done_job(api, database, dataset)
    api.put("/v1/models/named", json={"job": job})
    with stranger_to(api) as other:
        joined(other, database, "other").post("/v1/models/named/optimize", json=GOALS, params=NOW)
    for path in (f"jobs/{job}/optimize", "models/named/optimize", f"datasets/{dataset}/suggest"):
        api.post(f"/v1/{path}", json=GOALS, params=NOW)
    api.post(f"/v1/datasets/{dataset}/suggest", json=GOALS | {"candidates": pool}, params=NOW)
    left = [count_of(database)]
    for path in ("users/other", f"jobs/{job}", "models/named", f"datasets/{pool}", f"datasets/{dataset}"):
        api.delete(f"/v1/{path}").raise_for_status()
        left.append(count_of(database))
    assert left == [5, 4, 3, 2, 1, 0]


def test_a_published_model_tells_other_users_nothing_of_the_columns_that_it_left_out(api, database):
    chosen = api.put("/v1/models/named", json={"job": done_job(api, database)}).json()["features"]
    left_out = [name for name in NAMES if name not in (*chosen, "y")]
    path, goal = "/v1/models/named/optimize", {"maximize": "y", "count": 1}
    with Coordinator(database, None), stranger_to(api) as other:
        own, others = api.post(path, json=goal).json(), joined(other, database, "other").post(path, json=goal).json()
        assert (own["idle"], others["idle"], others["rows"]) == (left_out, [], own["rows"])
        assert not any(f'"{name}"' in note for name in left_out for note in (*others["notes"], *others["warnings"]))
        limited = goal | {"range": {left_out[0]: [0, 1]}}
        assert [http.post(path, json=limited).status_code for http in (api, other)] == [200, 422]


def test_deleting_running_advice_stops_its_work(api, database, monkeypatch):
    path, began = f"/v1/jobs/{done_job(api, database)}/optimize", threading.Event()
    assess = optimizing._Picker._assess
    monkeypatch.setattr(optimizing, "FIRST_ROUNDS", 10**6)
    monkeypatch.setattr(optimizing._Picker, "_assess", lambda *given: began.set() or time.sleep(0.02) or assess(*given))
    with Coordinator(database, None) as running:
        asked = api.post(path, json=GOALS, params=NOW)
        wait_until(began.is_set)
        api.delete(asked.headers["Location"]).raise_for_status()
        wait_until(lambda: not running._adviser._held)
