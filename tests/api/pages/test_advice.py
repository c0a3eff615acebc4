"""From goals in a form to the best settings, the operating window and the next trials."""

import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

import leanfit
from leanfit.errors import InputError
from leanfit_api.pages.goal_form import GoalForm, Line
from leanfit_worker.coordinator import Coordinator
from tests.api.pages.acting import download, mistakes, press, settled, text_of
from tests.api.team import done_job
from tests.browser import fits_a_phone
from tests.services import TOKEN, upload

pytestmark = pytest.mark.filterwarnings("ignore::leanfit.AdviceWarning")
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.uniform(0, 1, (60, 3)).round(2), columns=["speed", "feed, mm", "room"])
TABLE.insert(0, "tool", RANDOM.choice(["=1+1", "<i>b", "é"], 60))
TABLE["depth"] = (10 * TABLE.speed + 5 * TABLE["feed, mm"] + 3 * (TABLE.tool == "=1+1")).round(2)
TABLE["depth"] += RANDOM.normal(0, 0.3, 60).round(2)
TABLE["<b>quality"] = np.where(TABLE.speed + RANDOM.normal(0, 0.1, 60) < 0.6, "GOOD", "BAD")
QUICK = {"strategy": "auto", "model": "ridge", "search": {"generations": 0}, "outer": "3-fold", "max_size": 3}
SAVED = TABLE.to_csv(index=False, sep=";", decimal=",").encode()


def field(page, label):
    return page.get_by_label(label, exact=True)


def cells(page, heading):
    return page.locator(".advice tr").filter(has=page.locator("th", has_text=heading)).first.locator("td")


def test_an_engineer_goes_from_a_job_to_a_setting_and_its_window(page, service, rest, finished):
    job = finished(SAVED, target=["depth", "<b>quality"], **QUICK)
    page.goto(f"/jobs/{job}")
    press(page, "Best settings")
    field(page, "depth goal").select_option("maximise")
    field(page, "<b>quality must be GOOD").check()
    field(page, "feed, mm is").select_option("in a range")
    field(page, "feed, mm from").fill("0,2")
    field(page, "feed, mm to").fill("0,7")
    field(page, "speed in steps of").fill("-1")
    press(page, "Find the best settings")
    expect(page.locator(".goal", has=page.locator(".mistake"))).to_contain_text('"speed=-1" in "step"')
    expect(field(page, "feed, mm to")).to_have_value("0,7")
    field(page, "speed in steps of").fill("0.05")
    press(page, "Find the best settings")
    expect(page.locator("h1")).to_have_text("Waiting to start")

    goals = {"maximize": "depth", "require": "<b>quality=GOOD", "range": {"feed, mm": (0.2, 0.7)}, "step": "speed=0.05"}
    with leanfit.Client(str(rest.base_url), TOKEN) as client:
        best = client.load(job).optimize(**goals)
    with Coordinator(service.database, service.backend):
        expect(cells(page, "speed")).to_have_text([f"{value:g}" for value in best.speed])
        expect(cells(page, "every requirement")).to_have_text([f"{int(100 * chance)}%" for chance in best.chance])
        expect(page.locator("#window")).to_contain_text(re.compile(r"runs from .* to 9\d%"))
        expect(page.locator("#window .level", has_text="50%")).to_be_visible()
        assert fits_a_phone(page)
        page.go_back()
        settled(page)
        expect(field(page, "feed, mm from")).to_have_value("0,2")
        expect(field(page, "<b>quality must be GOOD")).to_be_checked()
        page.go_forward()

        page.select_option("[name=up]", "tool")
        press(page, "Show the map")
        expect(page.locator("#window th[scope=row]")).to_have_count(3)
        first = page.locator("#window td.green").all_text_contents()[0]
        assert int(first.rstrip("%")) > 90  # the lowest speed is safe
        assert fits_a_phone(page)
        field(page, "What if, from setting 1").click()
        expect(field(page, "feed, mm")).to_have_value("0,7")
        expect(page.get_by_text("a typical row")).to_have_count(0)
        assert float(page.locator(".score b").first.inner_text()) == pytest.approx(best.depth_prediction[0], abs=0.05)

        page.go_back()
        settled(page)
        field(page, "<b>quality goal").select_option("make GOOD likely")
        field(page, "<b>quality must be GOOD").uncheck()
        press(page, "Find the best settings")
        expect(page.locator("#trade-off .y-title")).to_have_text("Chance that <b>quality is GOOD, %")
        assert page.locator("#trade-off .area circle").count() == cells(page, "speed").count() > 2
        press(page, "Next trials for these goals")
        expect(page.locator("h1")).to_have_text("Next trials")
        expect(field(page, "feed, mm to")).to_have_value("0,7")


def test_the_next_trials_come_from_a_file_of_candidates_as_a_sheet(page, service, rest):
    dataset = upload(rest, TABLE[:20].to_csv(index=False, sep=";", decimal=",").encode()).json()["id"]
    untried = TABLE[20:].iloc[:, :4]
    page.goto(f"/datasets/{dataset}/suggest")
    field(page, "Add an outcome").select_option("depth")
    expect(field(page, "<b>quality is")).to_have_value("out")
    field(page, "depth goal").select_option("maximise")
    field(page, "tool is").select_option("fixed")
    field(page, "tool at").select_option("=1+1")
    page.set_input_files(
        "#file", {"name": "pool.csv", "mimeType": "text/csv", "buffer": untried.to_csv(index=False).encode()}
    )
    expect(page.locator("#candidates :checked")).to_have_text("the 40 rows of pool.csv")
    assert fits_a_phone(page)
    with Coordinator(service.database, service.backend):
        press(page, "Suggest trials")
        expect(cells(page, "tool")).to_have_text(["=1+1"] * 4)
    expected = leanfit.suggest(TABLE[:20], maximize="depth", fix={"tool": "=1+1"}, candidates=untried)

    book = openpyxl.load_workbook(download(page, page.get_by_text("Download for Excel")).path().open("rb"))
    header, *rows = book["Next trials"].rows
    assert [cell.value for cell in header] == list(expected)
    assert [row[1].value for row in rows] == list(expected.speed)
    assert {(row[0].value, row[0].data_type, row[4].value) for row in rows} == {("=1+1", "s", None)}
    content = download(page, page.get_by_text("Download as CSV")).path().read_bytes()
    sheet = pd.read_csv(io.BytesIO(content), sep=";", decimal=",")
    assert (content[:3], list(sheet.speed), sheet.tool[0]) == (b"\xef\xbb\xbf", list(expected.speed), "'=1+1")

    page.go_back()
    expect(page.locator("#candidates :checked")).to_have_text("the 40 rows of pool.csv")
    field(page, "Remove depth").click()
    expect(page.locator(".goal")).to_have_count(0)


def test_a_late_refusal_is_shown_in_its_row_without_the_script(visitor, service, rest, monkeypatch):
    monkeypatch.setattr("leanfit_api.pages.advice.WAIT_SECONDS", 0)
    job = done_job(rest, service.database)
    assert mistakes(visitor.post(f"/jobs/{job}/optimize")) == {"outcomes": "Give an outcome a goal or a requirement."}
    key = Line("y").key
    waiting = visitor.post(f"/jobs/{job}/suggest", data={f"{key}-least": "1", f"{key}-most": "1"})
    assert "Waiting to start" in text_of(waiting.text)
    with Coordinator(service.database, service.backend):
        assert rest.get(f"/v1{waiting.url.path}").status_code == 422
    page = visitor.get(waiting.url)
    assert "asks a quantity for one exact value" in mistakes(page)[key]
    assert re.search(f'name="{key}-most" value="1"', page.text)


def test_the_form_stands_for_the_keys_that_its_words_say():
    grade, depth, tool, feed = Line("grade", ("A", "B, rough", "C")), Line("depth"), Line("tool", ("x", "y")), Line("f")
    lines = {"grade": grade, "depth": depth, "tool": tool, "feed": feed}

    def keys(*fields, trials=False):
        named = [(f"{lines[name].key}-{part}", value) for name, part, value in fields]
        found = GoalForm([*named, ("chance", "80%")]).keys([grade, depth], [tool, feed], trials)
        return {key: value for key, value in found.items() if value}

    aim = ("depth", "goal", "aim"), ("depth", "aim", "4,5")
    ticks = ("grade", "be", "A"), ("grade", "be", "B, rough"), ("tool", "use", "range"), ("tool", "among", "y")
    unseen = ("feed", "use", "fix"), ("feed", "at", "60%"), ("feed", "step", "2"), ("feed", "from", "x")
    assert keys(*aim, *ticks, *unseen) == {
        "aim": ["depth=4.5"],
        "require": ["grade!=C"],
        "range": ["tool=y"],
        "fix": ["f=0.6"],
        "chance": 0.8,
    }
    assert keys(("feed", "use", "out"), trials=True) == {"target": ["grade", "depth"], "keep": ["tool"], "drop": ["f"]}
    for fields, sentence in (
        (aim[:1], "Give the value to aim at"),
        ([("depth", "least", "1,500")], "could be"),
        ([("depth", "least", "2"), ("depth", "most", "1")], "is above the high end"),
        ([("depth", "most", "deep")], "is not a number"),
    ):
        with pytest.raises(InputError, match=sentence) as refusal:
            keys(*fields)
        assert refusal.value.field == depth.key


def test_candidates_are_read_as_their_user_corrected_them(visitor, service, rest):
    trials, book = upload(rest, SAVED).json()["id"], io.BytesIO()
    with pd.ExcelWriter(book) as writer:
        for name, speed in {"old": 0.111, "new": 0.777}.items():
            TABLE.iloc[:9, :4].assign(speed=speed).to_excel(writer, sheet_name=name, index=False)
    pool = upload(rest, book.getvalue(), name="pool.xlsx").json()["id"]
    form = {"chosen": "yes", "outcome": "depth", f"{Line('depth').key}-goal": "maximize", "candidates": pool}

    def speeds():
        asked = visitor.post(f"/datasets/{trials}/suggest", data=form)
        return {row["speed"] for row in rest.get(f"/v1{asked.url.path}").json()["rows"]}

    with Coordinator(service.database, service.backend):
        assert speeds() == {0.111}
        visitor.post(f"/datasets/{pool}", data={"sheet": "new", "read": "yes"})
        assert speeds() == {0.777}


def test_a_class_that_is_called_free_stays_required_for_the_next_trials():
    form = GoalForm([("cracks-be", "free"), ("feed-use", "free"), ("tool-use", "fix"), ("count", "9")])
    assert form.for_trials().fields == [("cracks-be", "free"), ("tool-use", "fix")]
