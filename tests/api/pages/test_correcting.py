"""The form that starts a job keeps what its user meant, and has a control for each guess of the reader."""

import html
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from leanfit_service.store import datasets
from tests.api.pages.acting import drop, mistakes, press, settled, signed_in_page, text_of
from tests.browser import PHONE, fits_a_phone
from tests.services import CSV, TABLE, submit, upload

SECOND = TABLE.head(40).rename(columns={"x0": "Springback"})


def workbook():
    packed = io.BytesIO()
    with pd.ExcelWriter(packed) as book:
        TABLE.to_excel(book, sheet_name="Pilot", index=False)
        SECOND.to_excel(book, sheet_name="Plant", index=False)
    return packed.getvalue()


def specs(rest):
    return [job["spec"] for job in rest.get("/v1/jobs").json()["items"]]


def form_for(rest, content, name="lab.xlsx", **fields):
    return f"/datasets/{upload(rest, content, name, **fields).json()['id']}"


def choose_the_second_sheet(page, rest):
    page.goto(form_for(rest, workbook()))
    expect(page.locator("#sheet option")).to_have_text(["Pilot (automatic)", "Pilot", "Plant"])
    page.select_option("#sheet", "Plant")
    if not page.evaluate("matchMedia('(scripting: enabled)').matches"):
        press(page, "Read again")
    page.get_by_role("checkbox", name="Springback").check()
    page.select_option("#target", "y")


@pytest.mark.parametrize("script", [True, False])
def test_a_typo_loses_no_input_and_the_corrected_reading_is_kept_and_listed(browser, service, rest, script):
    with signed_in_page(browser, str(rest.base_url), service.database, java_script_enabled=script) as page:
        choose_the_second_sheet(page, rest)
        page.get_by_text("Read the file differently").click()
        page.fill("#categorical", "x33")
        press(page, "Start")
        expect(page.locator("#categorical-mistake")).to_contain_text('Did you mean "x3"')
        expect(page.locator("#shape")).to_contain_text("40 rows")
        page.fill("#categorical", "x3")
        press(page, "Start")
        page.wait_for_url("**/jobs/*")
        assert specs(rest) == [{"sheet": "Plant", "categorical": ["x3"], "target": "y", "drop": ["Springback"]}]

        page.get_by_role("link", name="Data sets").click()
        expect(page.locator("tbody tr")).to_contain_text(re.compile(r"Sheet: Plant.*x3\s+40", re.DOTALL))
        page.get_by_role("link", name="lab.xlsx").click()
        expect(page.locator("#sheet")).to_have_value("Plant")
        page.select_option("#target", "y")
        press(page, "Start")
        page.wait_for_url("**/jobs/*")
    assert [spec["sheet"] for spec in specs(rest)] == ["Plant", "Plant"]


@pytest.mark.parametrize("slip", [{"header": "x"}, {"header": "900"}, {"skip": "-1", "categorical": "nothing"}])
def test_a_slip_in_one_reading_option_leaves_the_others_in_force(rest, visitor, slip):
    form = {"sheet": "Plant", "target": "y", "drop": "Springback", "start": "", **slip}
    response = visitor.post(form_for(rest, workbook()), data=form)
    assert mistakes(response).keys() == slip.keys()
    assert "40 rows" in response.text
    assert 'value="Springback" checked' in response.text
    assert specs(rest) == []


def test_a_tick_and_a_target_outlive_a_reading_that_lacks_their_columns(rest, visitor):
    path = form_for(rest, workbook())
    response = visitor.post(path, data={"sheet": "Pilot", "target": "Springback", "drop": "Gone", "read": ""})
    assert 'value="Springback" selected' in response.text
    assert 'value="Gone" checked' in response.text
    assert list(mistakes(visitor.post(path, data={"target": "y", "drop": "Gone", "start": ""}))) == ["drop"]


def test_a_correction_can_clear_an_option_of_the_upload_and_changes_nothing_for_programs(rest, visitor):
    path = form_for(rest, workbook(), sheet="Plant")
    visitor.post(path, data={"sheet": "", "target": "x0", "start": ""})
    submit(rest, path.rpartition("/")[2])
    assert [spec["sheet"] for spec in specs(rest)] == ["Plant", None]
    assert "60 rows" in visitor.get(path).text


def test_enter_reads_again_or_starts_one_job_and_back_brings_the_form_as_it_was(rest, page):
    choose_the_second_sheet(page, rest)
    page.press("#sheet", "Enter")
    page.fill("#header", "1")
    for _ in range(2):
        page.press("#header", "Enter")
        settled(page)
    assert specs(rest) == []

    page.get_by_text("More options").click()
    page.fill("#costs", "x1\t10,5")
    page.evaluate("() => { const start = document.querySelector('[name=start]'); start.click(); start.click(); }")
    page.wait_for_url("**/jobs/*")
    assert [spec["costs"] for spec in specs(rest)] == [{"x1": 10.5}]

    page.go_back()
    expect(page.locator("#costs")).to_have_value("x1\t10,5")
    expect(page.locator("#costs")).to_be_visible()
    expect(page.locator("#target")).to_have_value("y")
    expect(page.get_by_role("checkbox", name="Springback")).to_be_checked()
    page.fill("#seed", "3")
    press(page, "Start")
    page.wait_for_url("**/jobs/*")
    second, first = specs(rest)
    assert second == first | {"seed": 3}


def test_without_the_script_enter_starts_one_job_and_only_on_the_reading_that_was_shown(rest, visitor):
    def enter(shown):
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', shown.text))
        return visitor.post(shown.url, data={**hidden, "sheet": "Plant", "target": "y", "enter": ""})

    second_sheet = enter(visitor.get(form_for(rest, workbook())))
    assert ("40 rows" in second_sheet.text, specs(rest)) == (True, [])
    assert enter(second_sheet).url == enter(second_sheet).url
    assert len(specs(rest)) == 1


def test_every_odd_spelling_is_shown_at_once_and_settled_with_a_control(rest, page):
    table = TABLE.astype(object)
    table.loc[1, "x0"], table.loc[2, ["x1", "x2"]], table.loc[3, "x3"] = "broken", "lost, sorry", "weak"
    page.goto(form_for(rest, table.to_csv(index=False).encode(), "odd.csv"))
    expect(page.locator("#spellings tbody th")).to_have_text(["broken", "lost, sorry", "weak"])
    assert not re.search(r'--\w|[Pp]ass "|\w="', page.inner_text("main"))
    page.get_by_label("What weak means").select_option(label="under the detection limit")
    expect(page.locator("#undetected")).to_have_value("weak")
    press(page, "All that are not settled mean no value")
    expect(page.locator("#missing")).to_have_value("broken\nlost, sorry")
    page.get_by_label("What broken means").select_option(label="automatic")
    press(page, "Leave out: x0")
    expect(page.get_by_role("checkbox", name="x0")).to_be_checked()
    for name, line in (("x0", "line-through"), ("x1", "none")):
        expect(page.locator("#columns label", has_text=name)).to_have_css("text-decoration-line", line)
    page.select_option("#target", "y")
    press(page, "Start")
    page.wait_for_url("**/jobs/*")
    assert specs(rest) == [{"missing": ["lost, sorry"], "undetected": ["weak"], "target": "y", "drop": ["x0"]}]


def test_the_first_rows_follow_each_control_and_can_be_read_on_a_phone(page):
    rows = "".join(f"{row % 3};{row}.535;1{row}.250\n" for row in range(1, 13))
    drop(page, f"stage;mass;y\n{rows}", "one.csv", "two.csv")
    expect(page.locator("#file-mistake")).to_contain_text("one at a time")
    drop(page, f"stage;mass;y\n{rows}", "one.csv")
    names, first = page.locator("#first-rows th"), page.locator("#first-rows tbody tr").first.locator("td")
    expect(names).to_have_text(["stage", "mass", "y"])
    expect(page.locator("#sheet")).to_have_count(0)
    settled(page)
    for decimal, cells in ((",", ["1", "1535", "11250"]), (".", ["1", "1.535", "11.25"])):
        page.select_option("#decimal", decimal)
        expect(first).to_have_text(cells)
    page.fill("#skip", "1")
    page.press("#skip", "Enter")
    expect(first).to_have_text(["2", "2.535", "12.25"])
    expect(page.locator("#skip")).to_be_focused()
    for kind, named in (("category", "stage"), ("automatic", "")):
        page.get_by_label("Kind of stage").select_option(label=kind)
        expect(page.locator("#categorical")).to_have_value(named)

    assert fits_a_phone(page)
    page.set_viewport_size(PHONE)
    expect(page.locator("#columns").get_by_text("2.535 to 12.535")).to_be_visible()
    expect(first.nth(1)).to_be_visible()
    page.select_option("#separator", "none")
    expect(names).to_have_text(["stage;mass;y"])


def test_samples_in_columns_are_turned_by_a_control(rest, visitor):
    path = form_for(rest, TABLE.T.rename(columns="S{}".format).to_csv().encode(), "turned.csv")
    assert "60 rows" in visitor.post(path, data={"transpose": "yes", "read": ""}).text
    visitor.post(path, data={"target": "y"})
    assert specs(rest)[0]["transpose"] is True


def test_a_remedy_for_a_refused_job_is_a_button_that_starts_nothing(rest, visitor):
    table = TABLE.assign(y=TABLE["y"].mask(TABLE.index < 6, -9999))
    path = form_for(rest, table.to_csv(index=False).encode(), "coded.csv")
    refused = visitor.post(path, data={"target": "y", "missing": "", "start": ""})
    change = re.search(r'id="missing-mistake".*?name="change" value="([^"]+)"', refused.text, re.DOTALL)[1]
    assert ">\n-9999</textarea>" in visitor.post(path, data={"target": "y", "change": html.unescape(change)}).text
    assert specs(rest) == []
    assert "damaged" in text_of(visitor.post(path, data={"change": json.dumps([1])}).text)


def test_a_code_in_a_feature_is_unsettled_until_its_list_says_what_it_is(rest, visitor):
    table = TABLE.assign(flow=np.where(TABLE.index < 6, 9999, np.arange(len(TABLE)) % 7))
    path = form_for(rest, table.to_csv(index=False).encode(), "coded.csv")
    refused = visitor.post(path, data={"target": "y", "missing": "", "start": ""})
    assert '"flow"' in mistakes(refused)["missing"]
    assert "not settled" in refused.text
    change = html.unescape(re.search(r'<option value="([^"]+)">a real value', refused.text)[1])
    assert "not settled" not in visitor.post(path, data={"target": "y", "change": change}).text
    visitor.post(path, data={"target": "y", "missing": "none", "start": ""})
    assert specs(rest)[0]["missing"] == ["none"]


def test_a_data_set_of_an_earlier_release_shows_its_first_rows(service, rest, visitor):
    stored = datasets.get_dataset(service.database, upload(rest).json()["id"])
    old = {key: datasets.read_inspection(service.database, stored.id)[key] for key in ("rows", "columns", "notes")}
    datasets.add_dataset(service.database, CSV, stored.name, stored.options, old)
    assert f"<td>{TABLE['x0'][0]}</td>" in visitor.get(f"/datasets/{stored.id}").text
    now_refused = datasets.add_dataset(service.database, b"a,b\n", "old.csv", stored.options, old)
    form = visitor.get(f"/datasets/{now_refused.id}").text
    assert ("has no rows" in form, 'id="separator"' in form) == (True, True)


def test_what_is_entered_while_the_file_is_read_again_is_kept(rest, page):
    page.goto(form_for(rest, workbook()))
    held = []
    page.route("**/datasets/*", lambda route: held.append(route), times=1)
    with page.expect_request("**/datasets/*"):
        page.select_option("#sheet", "Plant")
    page.get_by_role("checkbox", name="x2").check()
    held[0].continue_()
    expect(page.locator("#shape")).to_contain_text("40 rows")
    expect(page.get_by_role("checkbox", name="x2")).to_be_checked()
