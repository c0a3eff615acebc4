"""A job with several targets, through REST and the pages."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import leanfit
from tests.api.pages.acting import text_of
from tests.services import upload

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(40, 4)).round(3), columns=["speed", "feed", "angle", "room"])
TABLE["depth, mm"] = (3 * TABLE.speed + 0.1 * RANDOM.normal(size=40)).round(3)
TABLE["<b>quality"] = np.where(TABLE.feed > 0, "GOOD", "BAD")
TARGETS = ["depth, mm", "<b>quality"]
QUICK = {
    "strategy": "auto",
    "model": "ridge",
    "search": {"generations": 0},
    "outer": "3-fold",
    "cv": "3-fold",
    "max_size": 2,
}


def test_the_service_gives_what_python_gives(rest, visitor, finished):
    job = finished(TABLE, target="depth, mm,<b>quality", **QUICK)
    local, result = leanfit.run(TABLE, TARGETS, **QUICK), rest.get(f"/v1/jobs/{job}/result").json()
    assert rest.get(f"/v1/jobs/{job}").json()["spec"]["target"] == result["spec"]["target"] == TARGETS
    assert result["features"] == ["speed", "feed"]
    assert [each["estimate"] for each in result["targets"].values()] == [
        each.estimate.model_dump() for each in local.targets.values()
    ]
    rows = {"rows": TABLE.to_dict("records")}
    predictions = rest.post(f"/v1/jobs/{job}/predict", json=rows).json()["predictions"]
    assert predictions == local.predict_frame(TABLE).to_dict("records")
    assert list(rest.post(f"/v1/jobs/{job}/score", json=rows).json()["targets"]) == TARGETS

    for path in ("/jobs", f"/jobs/{job}", f"/jobs/{job}/what-if", f"/jobs/{job}/again"):
        page = visitor.get(path).text
        assert "&lt;b&gt;quality" in page
        assert "<b>quality" not in page
        assert len(ids := re.findall(r'\sid="([^"]+)"', page)) == len(set(ids))
    assert "2 columns (depth, mm: useful; &lt;b&gt;quality: useful)" in visitor.get("/jobs").text
    visitor.post(f"/jobs/{job}/publish", data={"name": "both"})
    assert rest.get("/v1/models/both").json()["summary"] == "2 columns (depth, mm: useful; <b>quality: useful)"
    assert "a typical row" in visitor.get(f"/jobs/{job}/what-if").text
    assert re.search(r'name="also" value="&lt;b&gt;quality"[^>]* checked', page)

    typed = visitor.post(f"/jobs/{job}/what-if", data={"value-0": "1", "value-1": "-1"})
    depth, quality = re.findall(r'class="score name"><b>([^<]+)</b>', typed.text)
    assert (float(depth), quality) == (pytest.approx(3, abs=0.2), "BAD")
    file = {"file": ("new.csv", TABLE[:3].to_csv(index=False))}
    assert "depth, mm_low" in text_of(visitor.post(f"/jobs/{job}/what-if/file", files=file).text)
    book = pd.read_excel(
        io.BytesIO(visitor.post(f"/jobs/{job}/what-if/file", files=file, data={"download": "xlsx"}).content),
        engine="openpyxl",
    )
    assert book["<b>quality_prediction"].tolist() == TABLE["<b>quality"][:3].tolist()


def test_the_form_starts_a_job_for_every_ticked_target(rest, visitor):
    dataset = upload(rest, TABLE.to_csv(index=False).encode(), "trials.csv").json()["id"]
    form = {"target": TARGETS[0], "also": TARGETS, "drop": ["room", TARGETS[1]], "start": ""}
    visitor.post(f"/datasets/{dataset}", data=form | {"per_target": "<b>quality.metric = brier"})
    [job] = rest.get("/v1/jobs").json()["items"]
    assert job["spec"] == {"target": TARGETS, "drop": ["room"], "per_target": {"<b>quality.metric": "brier"}}
