import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from leanfit.study.progress import Progress
from leanfit_service.store import leases
from leanfit_worker.coordinator import Coordinator
from tests.api.pages.acting import COMPILING, download, drop, press
from tests.browser import fits_a_phone
from tests.problems import planted
from tests.services import TOKEN, ended, submit

NAME, LABEL = "<script>alert(1)</script>", "<img src=x onerror=alert(1)>"
TABLE = planted(80, 4, lambda x: 2 * x[:, 0] - x[:, 2]).round(3).rename(columns={"x0": NAME})
TABLE["grade"] = np.where(TABLE["y"] > 0, LABEL, "poor")


def start(page, target, other_outcome):
    drop(page, TABLE.to_csv(index=False), "<b>trials.csv")
    expect(page.locator("h1")).to_have_text("<b>trials.csv")
    page.get_by_label("What do you want to predict?").select_option(target)
    page.get_by_role("checkbox", name=other_outcome, exact=True).check()
    page.get_by_text("More options").click()
    page.select_option("#strategy", "steady-state")
    page.fill("#model", "ridge")
    page.fill("#search", "population = 16\ngenerations = 6")
    page.get_by_label("Most columns").fill("0")
    press(page, "Start")
    expect(page.locator("#max_size")).to_be_focused()
    expect(page.locator("#max_size-mistake")).to_contain_text("greater than")
    assert fits_a_phone(page)
    page.get_by_label("Most columns").fill("2")
    page.keyboard.press("Enter")
    page.wait_for_url("**/jobs/*")
    return page.url.rpartition("/")[2]


def predicted(rest, job, value):
    return rest.post(f"/v1/jobs/{job}/predict", json={"rows": [{NAME: value, "x2": 0.5}]}).json()["predictions"][0]


def test_a_regression_goes_from_a_dropped_file_to_predictions_and_is_deleted(service, rest, page):
    job = start(page, "y", "grade")
    expect(page.locator("h1")).to_have_text("Waiting to start")
    press(page, "Cancel")
    expect(page.locator("h1")).to_have_text("The job was cancelled")
    press(page, "Resume")
    with Coordinator(service.database, service.backend):
        page.wait_for_selector("#answer", timeout=COMPILING)
    expect(page.locator(".chips li")).to_have_text([NAME, "x2"])
    assert fits_a_phone(page)

    press(page, "Download")
    result = json.loads(download(page, page.get_by_role("link", name="Result")).path().read_text())
    assert (result["spec"]["drop"], result["spec"]["max_size"]) == (["grade"], 2)
    model = download(page, page.get_by_role("link", name="Model", exact=True))
    assert model.path().read_bytes() == rest.get(f"/v1/jobs/{job}/model").content

    press(page, "What if…")
    page.get_by_label("x2").fill("0.5")
    page.get_by_label(NAME).fill("1")
    row = predicted(rest, job, 1)
    expect(page.locator("#outcome b")).to_have_text([f"{row[key]:.2f}" for key in ("prediction", "low", "high")])
    page.get_by_label(NAME).fill("50")
    expect(page.locator("#outcome")).to_contain_text(f'"{NAME}" is outside what the model has seen')
    expect(page.get_by_label(NAME)).to_be_focused()

    drop(page, f"x2,{NAME}\n0.5,1\n99,1\n", "new.csv")
    expect(page.locator("#predictions td:nth-child(5)")).to_have_text(["", "x2"])
    assert fits_a_phone(page)
    sheet = pd.read_csv(download(page, page.get_by_text("Download as CSV")).path())
    assert sheet["prediction"][0] == pytest.approx(row["prediction"])

    press(page, "Back to the report")
    for place in ("Data sets", "Jobs"):
        press(page, "Delete")
        press(page, "Delete for good")
        expect(page.locator("main")).to_contain_text("here.")
        page.get_by_role("link", name=place).click()
    assert [rest.get(f"/v1/{kind}").json()["total"] for kind in ("jobs", "datasets")] == [0, 0]


def test_a_classification_is_read_run_again_listed_and_tried(service, rest, page):
    with Coordinator(service.database, service.backend):
        first = start(page, "grade", "y")
        page.wait_for_selector("#answer", timeout=COMPILING)
        expect(page.locator(".confusion th[scope=row]")).to_have_text([LABEL, "poor"])
        press(page, "Run again with changes")
        page.get_by_label("Seed").fill("9")
        press(page, "Start")
        page.wait_for_selector("#answer", timeout=COMPILING)
    second, earlier = rest.get("/v1/jobs").json()["items"]
    assert second["spec"] == earlier["spec"] | {"seed": 9}

    for place, words in (("Workers", "Busy slots"), ("Data sets", "<b>trials.csv"), ("Jobs", "useful 2 columns")):
        page.get_by_role("link", name=place).click()
        expect(page.locator("main")).to_contain_text(words)
        assert fits_a_phone(page)

    page.get_by_role("link", name="grade").last.click()
    press(page, "What if…")
    page.get_by_label("x2").fill("0.5")
    page.get_by_label(NAME).fill("0.4")
    row = predicted(rest, first, 0.4)
    expect(page.locator("#outcome b")).to_have_text([LABEL, f"{row[f'p_{LABEL}']:.0%}", f"{row['p_poor']:.0%}"])
    assert fits_a_phone(page)


def test_progress_and_a_failure_appear_without_a_click(service, rest, page):
    page.goto(f"/jobs/{submit(rest).json()['id']}")
    lease = leases.claim(service.database)
    leases.renew(service.database, lease, Progress(0.42, 2.31, 12, 17))
    expect(page.locator("#progress")).to_contain_text("42% in 12 s, about 17 s left")
    leases.fail(service.database, lease, f"No model of {NAME} could be fitted.")
    expect(page.get_by_role("alert")).to_have_text(f"No model of {NAME} could be fitted.")
    press(page, "Retry")
    expect(page.locator("h1")).to_have_text("Waiting to start")


def test_a_job_on_a_wide_table_is_started_by_keyboard_alone(rest, page):
    content = planted(20, 600, lambda x: x[:, 0]).to_csv(index=False).encode()
    page.set_input_files("#file", {"name": "wide.csv", "mimeType": "text/csv", "buffer": content})
    page.wait_for_selector("[type=search]")
    page.wait_for_load_state()

    def tab_to(selector):
        for _ in range(10):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"{selector} is out of reach")

    tab_to("[href='#content']")
    page.keyboard.press("Enter")
    tab_to("[href='#target']")
    page.keyboard.press("Enter")
    expect(page.locator("#target")).to_be_focused()
    page.keyboard.type("y")
    tab_to("[type=search]")
    page.keyboard.type("x599")
    tab_to("[type=checkbox]")
    page.keyboard.press("Space")
    tab_to("button.primary")
    page.keyboard.press("Enter")
    page.wait_for_url("**/jobs/*")
    assert rest.get("/v1/jobs").json()["items"][0]["spec"] == {"target": "y", "drop": ["x599"]}


def test_the_rest_report_keeps_its_style_under_its_policy(service, rest, page):
    with Coordinator(service.database, service.backend):
        job = ended(rest, submit(rest).json()["id"])["id"]
    page.set_extra_http_headers({"Authorization": f"Bearer {TOKEN}"})
    assert "default-src 'none'" in page.goto(f"/v1/jobs/{job}/report").headers["content-security-policy"]
    expect(page.locator("#answer")).to_have_css("border-radius", "12px")
