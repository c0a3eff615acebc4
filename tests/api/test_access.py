"""Every route and page, as a stranger, another user, the owner and an admin. A new one needs a line in ROUTES."""

import itertools
import re
from types import SimpleNamespace

import pytest
from fastapi.routing import iter_route_contexts

from leanfit.decisions.advice import Advice
from leanfit_api.app import create_app
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store.advice import claim, finish
from leanfit_service.store.sign_in import new_sign_in_code
from tests.api.team import done_job, joined, stranger_to
from tests.services import CSV, SPEC, TOKEN, serving, upload

YES = "yes"
# What a stranger gets, another user, that user once all is shared, and the owner. An admin is never refused.
OPEN = (YES, YES, YES, YES)
USERS = (401, YES, YES, YES)
READ = (401, 404, YES, YES)
CHANGE = (401, 404, 403, YES)
PRIVATE = (401, 404, 404, YES)
OWNER = (401, 403, 403, YES)
ADMINS = (401, 403, 403, 403)

FILE = {"files": {"file": ("new.csv", CSV)}}
GOALS = {"json": {"maximize": "y"}, "params": {"wait": 0}}
IN_THE_WRONG_STATE = {"status": 409}
ROUTES = {
    "GET /healthz": (OPEN, {}),
    "GET /readyz": (OPEN, {}),
    "GET /openapi.json": (USERS, {}),
    "GET /metrics": (ADMINS, {}),
    "GET /v1/workers": (USERS, {}),
    "GET /v1/me": (USERS, {}),
    "GET /v1/users": (ADMINS, {}),
    "POST /v1/users": (ADMINS, {"json": {"name": "new{number}"}}),
    "POST /v1/users/{name}/token": (OWNER, {}),
    "DELETE /v1/users/{name}/sessions": (OWNER, {}),
    "DELETE /v1/users/{name}": (ADMINS, {}),
    "POST /v1/datasets": (USERS, FILE),
    "GET /v1/datasets": (USERS, {}),
    "GET /v1/datasets/{id}": (READ, {}),
    "GET /v1/datasets/{id}/file": (READ, {}),
    "GET /v1/datasets/{id}/inspect": (READ, {}),
    "PATCH /v1/datasets/{id}": (CHANGE, {"json": {"shared": True}}),
    "DELETE /v1/datasets/{id}": (CHANGE, IN_THE_WRONG_STATE),
    "POST /v1/jobs": (READ, {"json": {"dataset": "{dataset}", "spec": SPEC}}),
    "GET /v1/jobs": (USERS, {}),
    "GET /v1/jobs/{id}": (READ, {}),
    "PATCH /v1/jobs/{id}": (CHANGE, {"json": {"name": "secret too"}}),
    "POST /v1/jobs/{id}/cancel": (CHANGE, IN_THE_WRONG_STATE),
    "POST /v1/jobs/{id}/retry": (CHANGE, IN_THE_WRONG_STATE),
    "DELETE /v1/jobs/{id}": (CHANGE, {}),
    "GET /v1/jobs/{id}/result": (READ, {}),
    "GET /v1/jobs/{id}/report": (READ, {}),
    "GET /v1/jobs/{id}/model": (READ, {}),
    "GET /v1/jobs/{id}/held-out": (READ, {}),
    "GET /v1/jobs/{id}/individuals": (READ, {}),
    "POST /v1/jobs/{id}/predict": (READ, FILE),
    "POST /v1/jobs/{id}/score": (READ, FILE),
    "POST /v1/jobs/{id}/optimize": (READ, GOALS),
    "POST /v1/models/{name}/optimize": (USERS, GOALS),
    "POST /v1/datasets/{id}/suggest": (READ, GOALS),
    "GET /v1/advice/{id}": (PRIVATE, {}),
    "DELETE /v1/advice/{id}": (PRIVATE, {}),
    "GET /v1/models": (USERS, {}),
    "PUT /v1/models/{name}": (OWNER, {"json": {"version": 1}}),
    "GET /v1/models/{name}": (USERS, {}),
    "GET /v1/models/{name}/versions": (USERS, {}),
    "GET /v1/models/{name}/model": (OWNER, {}),
    "POST /v1/models/{name}/predict": (USERS, FILE),
    "POST /v1/models/{name}/score": (USERS, FILE),
    "DELETE /v1/models/{name}": (OWNER, {}),
    "DELETE /v1/models/{name}/versions/{version}": (OWNER, IN_THE_WRONG_STATE),
    "GET /signin": (OPEN, {}),
    "POST /signin": (OPEN, {"data": {"token": "{token}"}}),
    "POST /signout": (OPEN, {}),
    "GET /static/pages.css": (OPEN, {}),
    "GET /static/pages.js": (OPEN, {}),
    "GET /static/icon.svg": (OPEN, {}),
    "GET /": (USERS, {}),
    "GET /workers": (USERS, {}),
    "GET /users": (USERS, {}),
    "POST /users": (ADMINS, {"data": {"name": "new{number}"}}),
    "POST /users/{name}/token": (OWNER, {}),
    "POST /users/{name}/signout": (OWNER, {}),
    "POST /users/{name}/delete": (ADMINS, {}),
    "POST /datasets": (USERS, FILE),
    "GET /datasets": (USERS, {}),
    "GET /datasets/{id}": (READ, {}),
    "POST /datasets/{id}": (READ, {"data": {"read": ""}}),
    "GET /datasets/{id}/file": (READ, {}),
    "POST /datasets/{id}/share": (CHANGE, {}),
    "POST /datasets/{id}/delete": (CHANGE, IN_THE_WRONG_STATE),
    "GET /jobs": (USERS, {}),
    "GET /jobs/{id}": (READ, {}),
    "GET /jobs/{id}/again": (READ, {}),
    "GET /jobs/{id}/files/{name}": (READ, {}),
    "POST /jobs/{id}/change": (CHANGE, {}),
    "POST /jobs/{id}/cancel": (CHANGE, IN_THE_WRONG_STATE),
    "POST /jobs/{id}/retry": (CHANGE, IN_THE_WRONG_STATE),
    "POST /jobs/{id}/delete": (CHANGE, {}),
    "POST /jobs/{id}/publish": (READ, {"data": {"name": "new{number}"}}),
    "GET /jobs/{id}/what-if": (READ, {}),
    "POST /jobs/{id}/what-if": (READ, {}),
    "POST /jobs/{id}/what-if/file": (READ, FILE),
    "GET /jobs/{id}/optimize": (READ, {}),
    "POST /jobs/{id}/optimize": (READ, {}),
    "GET /jobs/{id}/suggest": (READ, {}),
    "POST /jobs/{id}/suggest": (READ, {"data": {"read": ""}}),
    "GET /datasets/{id}/suggest": (READ, {}),
    "POST /datasets/{id}/suggest": (READ, {}),
    "GET /advice/{id}": (PRIVATE, {}),
    "GET /advice/{id}/sheet": (PRIVATE, {}),
    "GET /models": (USERS, {}),
    "GET /models/{name}": (USERS, {}),
    "GET /models/{name}/file": (OWNER, {}),
    "POST /models/{name}/predict": (USERS, FILE),
    "POST /models/{name}/versions/{version}": (OWNER, {}),
    "POST /models/{name}/versions/{version}/delete": (OWNER, IN_THE_WRONG_STATE),
    "POST /models/{name}/delete": (OWNER, {}),
}
ADVICE = Advice(rows=[{"y_prediction": 1.0}], settings=[], outcomes={"y": {"prediction": "y_prediction"}})
NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with (
        open_database(Settings(home=tmp_path_factory.mktemp("home"))) as database,
        serving(Service(database, TOKEN)) as api,
        stranger_to(api) as stranger,
        stranger_to(api) as other,
        stranger_to(api) as owner,
        stranger_to(api) as admin,
    ):
        joined(admin, database, "chief", admin=True)
        yield SimpleNamespace(database=database, stranger=stranger, other=other, owner=owner, admin=admin, things=None)


def things_of(team):
    """New users, of whom one has a data set, a finished job and a published model. They last until one is changed."""
    if not team.things:
        number = next(NUMBERS)
        joined(team.other, team.database, f"other{number}")
        token = joined(team.owner, team.database, f"owner{number}").headers["Authorization"].split()[1]
        dataset = upload(team.owner, name=f"secret-{number}.csv").json()["id"]
        job = done_job(team.owner, team.database, dataset)
        team.owner.patch(f"/v1/jobs/{job}", json={"name": f"secret-{number}"}).raise_for_status()
        team.owner.put(f"/v1/models/owner{number}", json={"job": job}).raise_for_status()
        advice = team.owner.post(f"/v1/jobs/{job}/optimize", **GOALS).json()["id"]
        while claimed := claim(team.database, [], []):
            finish(team.database, claimed.id, ADVICE.model_dump_json().encode())
        team.things = {
            "advice": advice,
            "name": f"owner{number}",
            "dataset": dataset,
            "job": job,
            "token": token,
            "mark": f"secret-{number}",
        }
    return team.things


def filled(value, things):
    if isinstance(value, dict):
        return {key: filled(item, things) for key, item in value.items()}
    return value.format(**things, number=next(NUMBERS)) if isinstance(value, str) else value


def ask(http, route, things):
    method, path = route.split()
    path = path.replace("datasets/{id}", "datasets/{dataset}").replace("jobs/{id}", "jobs/{job}")
    path = path.replace("files/{name}", "files/result.json").replace("{version}", "1")
    path = path.replace("advice/{id}", "advice/{advice}")
    arguments = {key: value for key, value in ROUTES[route][1].items() if key != "status"}
    return http.request(method, filled(path, things), **filled(arguments, things))


def share(team, shared):
    for path in ("/v1/datasets/{dataset}", "/v1/jobs/{job}"):
        team.admin.patch(path.format(**team.things), json={"shared": shared})


def test_every_route_of_the_application_is_in_the_table():
    routes = iter_route_contexts(create_app(Service(None, TOKEN)).routes)
    assert {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}} == set(ROUTES)


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_answers_each_as_the_table_says(team, route):
    expected, arguments = ROUTES[route]
    changes = not route.startswith("GET") and "status" not in arguments
    askers = [team.stranger, team.other, team.other, team.owner, team.admin]
    for turn, (http, wanted) in enumerate(zip(askers, [*expected, YES], strict=True)):
        things = things_of(team)
        if turn == 2:
            share(team, True)
        response = ask(http, route, things)
        if turn == 2:
            share(team, False)
        if wanted == YES:
            assert response.status_code in ([arguments["status"]] if "status" in arguments else range(200, 304)), turn
        else:
            assert response.status_code == wanted, turn
        if wanted == 404:
            none = dict.fromkeys(("job", "dataset", "advice"), "0" * 16)
            disguised = re.sub("|".join(things[key] for key in none), "0" * 16, response.text)
            assert disguised == ask(http, route, things | none).text
        elif turn < 2:
            assert [key for key in ("mark", "job", "dataset") if things[key] in response.text] == [], turn
        if changes and wanted == YES and expected not in (USERS, READ):
            team.things = None
            team.stranger.cookies.clear()
            team.admin.get("/signin", params={"code": new_sign_in_code(team.database, "chief")})
    if changes and expected == READ:  # the other user may now have a job on the data set
        team.things = None


def test_a_route_about_an_unknown_kind_of_thing_is_never_served(team, monkeypatch):
    job = things_of(team)["job"]
    monkeypatch.setattr("leanfit_api.permissions.SUBJECTS", {})
    with stranger_to(team.admin) as http:
        assert http.get(f"/v1/jobs/{job}", headers=team.admin.headers).status_code == 500
