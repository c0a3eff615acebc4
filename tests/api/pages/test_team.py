import io
import re

import pandas as pd

from leanfit_api.service import Service
from tests.api.pages.acting import text_of
from tests.api.team import done_job, joined
from tests.services import CSV, TABLE, TOKEN, serving, upload

MARKUP = '<b>"March"</b>'


def test_a_job_is_named_on_the_form_and_then_renamed_and_shared(rest, visitor):
    form = {"target": "y", "name": MARKUP, "start": ""}
    path = f"/datasets/{upload(rest).json()['id']}"
    assert "&lt;b&gt;" in visitor.post(path, data=form | {"seed": "x"}).text
    page = visitor.post(path, data=form)
    [job] = rest.get("/v1/jobs").json()["items"]
    assert (job["name"], MARKUP in page.text, MARKUP in text_of(visitor.get("/jobs?q=march").text)) == (
        MARKUP,
        False,
        True,
    )
    visitor.post(f"/jobs/{job['id']}/change", data={"name": "April", "shared": "on"})
    assert [rest.get(f"/v1/jobs/{job['id']}").json()[key] for key in ("name", "shared")] == ["April", True]


def test_a_model_is_published_moved_back_and_asked_about_a_file(service, rest, visitor):
    for sign in (1, -1):
        job = done_job(rest, service.database, sign=sign)
        page = visitor.post(f"/jobs/{job}/publish", data={"name": " größe "})
        visitor.post(f"/jobs/{job}/delete")
    [back] = re.findall(r'action="([^"]+)"><button>Use this version', page.text)
    assert "gone" in visitor.post(back).text
    predicted = pd.read_csv(io.BytesIO(visitor.post("/models/größe/predict", files={"file": ("new.csv", CSV)}).content))
    assert predicted["prediction"].corr(TABLE.y) > 0.9


def test_an_admin_adds_a_user_whose_link_has_the_public_address(service):
    public = "https://leanfit.example.com"
    with serving(Service(service.database, TOKEN, public_url=public)) as http:
        joined(http, service.database, "admin")
        page = http.post("/users", data={"name": "lab"}, headers={"Origin": public}).text
        token, link = (re.search(f'id="{key}">(.*?)<', page)[1] for key in ("token", "link"))
        assert http.get("/v1/me", headers={"Authorization": f"Bearer {token}"}).json() == {
            "name": "lab",
            "admin": False,
        }
        assert "already" in http.post("/users", data={"name": "Lab"}).text
        http.get(link.removeprefix(public))
        assert ("Your account" in (own := http.get("/users").text), "Add a user" in own) == (True, False)
        assert 'id="token"' in http.post("/users/lab/token").text
        assert http.get("/users").status_code == 200
