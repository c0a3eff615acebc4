import codecs
import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

from leanfit_api.pages import workbook
from tests.api.pages.acting import download, drop, mistakes, press, settled, text_of
from tests.browser import fits_a_phone
from tests.services import TABLE

ALLOYS = TABLE.assign(alloy=np.resize(["steel", "mäßig", "steel"], len(TABLE)))
ALLOYS["y"] += 3 * (ALLOYS["alloy"] == "steel")


def shown(response):
    """The prediction and the ends of its interval."""
    outcome = response.text.partition('id="outcome"')[2].partition("</form>")[0]
    return [float(number) for number in re.findall(r"<b>([-\d.]+)</b>", outcome)]


def starting_values(response):
    return re.findall(r'<input\s+id="value-\d+"[^>]*\svalue="([^"]*)"', response.text)


def predicted(rest, job, content):
    answer = rest.post(f"/v1/jobs/{job}/predict", files={"file": ("new.csv", content)})
    return [answer.json()["predictions"][0][key] for key in ("prediction", "low", "high")]


def test_typed_values_are_read_as_a_files_cells_are(rest, visitor, finished):
    job = finished(ALLOYS, keep=["x1", "alloy"], missing=["-200", "lost"])
    path = f"/jobs/{job}/what-if"
    cells = [(number, "steel") for number in ("1.2", "1,2", "-200", "lost", "NA", "", "12%", " 1e-1 ")]
    for number, level in [*cells, ("1", "MÄSSIG"), ("1", "brass"), ("1", "")]:
        expected = predicted(rest, job, f"x1;alloy;n\n{number};{level};1\n".encode())
        typed = visitor.post(path, data={"value-0": number, "value-1": level})
        assert shown(typed) == pytest.approx(expected, abs=0.051), (number, level)
    for nonsense in ("abc", "inf"):
        refused = visitor.post(path, data={"value-0": nonsense})
        assert (list(mistakes(refused)), shown(refused)) == (["value-0"], [])
    assert 'no column "x1"' in mistakes(visitor.post(f"{path}/file", files={"file": ("n.csv", b"a,b\n1,2\n")}))["file"]


def test_the_level_sets_the_interval_on_the_page_in_its_file_and_over_rest(rest, visitor, finished):
    job, file = finished(TABLE, keep=["x1"], max_size=1), {"file": ("new.csv", b"x1,n\n1,1\n")}
    usual, wide = (rest.post(f"/v1/jobs/{job}/predict{query}", files=file) for query in ("", "?level=0.99"))
    usual, wide = (answer.json()["predictions"][0] for answer in (usual, wide))
    assert wide["high"] - wide["low"] > 1.5 * (usual["high"] - usual["low"])
    typed = visitor.post(f"/jobs/{job}/what-if", data={"value-0": "1", "level": "99%"})
    assert "99% interval:" in typed.text
    assert shown(typed)[1:] == pytest.approx([wide["low"], wide["high"]], abs=0.051)
    sheet = visitor.post(f"/jobs/{job}/what-if/file", data={"level": "99%", "download": "csv"}, files=file)
    assert pd.read_csv(io.BytesIO(sheet.content)).high[0] == pytest.approx(wide["high"])
    assert "such as 0.95" in rest.post(f"/v1/jobs/{job}/predict?level=95", files=file).json()["detail"]


def test_it_opens_on_a_real_middling_row_and_states_the_range_that_it_flags_by(visitor, finished):
    random = np.random.default_rng(0)
    table = TABLE.assign(x1=random.uniform(20, 30, len(TABLE)).round(1), x4=np.arange(len(TABLE)) % 2)
    table.loc[0, "x1"] = 250
    path = f"/jobs/{finished(table, keep=['x1', 'x4'])}/what-if"
    opened = visitor.get(path)
    heat, switch = map(float, starting_values(opened))
    assert ((table["x1"] == heat) & (table["x4"] == switch)).any()
    assert 24 < heat < 26
    assert "outside what" not in opened.text
    known = re.search(r"The model knows ((\S+) to ([\d.]+))", opened.text)
    assert float(known[3]) < 100
    assert f"outside what the model has seen ({known[1]})" in visitor.post(path, data={"value-0": "100"}).text
    for end in (known[2], known[3]):
        assert "outside what" not in visitor.post(path, data={"value-0": end}).text


def test_it_opens_on_the_numbers_of_a_file_with_decimal_commas(rest, visitor, finished):
    table = TABLE.assign(x1=(TABLE["x1"] * 100 + 600).round(2) + 0.001)
    job = finished(table.to_csv(index=False, sep=";", decimal=",", float_format="%.3f").encode(), keep="x1", max_size=1)
    opened = visitor.get(f"/jobs/{job}/what-if")
    value = float(starting_values(opened)[0].replace(",", "."))
    row = rest.post(f"/v1/jobs/{job}/predict", json={"rows": [{"x1": value}]}).json()["predictions"][0]
    assert shown(opened)[0] == pytest.approx(row["prediction"], abs=0.051)


def test_dates_are_typed_and_flagged(visitor, finished):
    job = finished(TABLE.assign(day=pd.date_range("2024-01-01", periods=len(TABLE))), keep=["x1", "day"], time="none")
    path = f"/jobs/{job}/what-if"
    assert starting_values(visitor.get(path))[1].startswith("2024-0")
    assert "<span>2024-0" in visitor.get(f"/jobs/{job}").text
    assert "outside what" not in visitor.post(path, data={"value-1": "2024-02-01T00:00"}).text
    assert "outside what" in visitor.post(path, data={"value-1": "2030-01-01T00:00"}).text
    assert list(mistakes(visitor.post(path, data={"value-1": "abc"}))) == ["value-1"]


def test_a_predicted_class_that_is_not_the_likeliest_is_explained(rest, visitor, finished):
    table = TABLE.assign(y=np.where(TABLE["y"] > TABLE["y"].quantile(0.8), "fail", "pass"))
    job = finished(table, metric="balanced_accuracy", model="logistic", keep="x1", max_size=1)
    values = np.linspace(-2, 3, 200).tolist()
    rows = rest.post(f"/v1/jobs/{job}/predict", json={"rows": [{"x1": x} for x in values]}).json()["predictions"]
    unlikely = next(
        x for x, row in zip(values, rows, strict=True) if row["prediction"] == "fail" and row["p_fail"] < 0.5
    )
    said = [text_of(visitor.post(f"/jobs/{job}/what-if", data={"value-0": x}).text) for x in (unlikely, -2)]
    assert "“pass” is more likely, but this job aims at balanced accuracy" in said[0]
    assert "more likely" not in said[1]


def test_a_required_sensitivity_decides_on_the_page_and_over_rest(rest, visitor, finished):
    table = TABLE.assign(y=np.where(TABLE["y"] > TABLE["y"].quantile(0.7), "fail", "pass"))
    job = finished(table, sensitivity="95%", model="logistic", keep="x1", max_size=1)
    threshold = rest.get(f"/v1/jobs/{job}/result").json()["threshold"]["value"]
    values = np.linspace(-2, 3, 200).tolist()
    rows = rest.post(f"/v1/jobs/{job}/predict", json={"rows": [{"x1": x} for x in values]}).json()["predictions"]
    assert [row["prediction"] == "fail" for row in rows] == [row["p_fail"] > threshold for row in rows]
    assert any(threshold < row["p_fail"] < 0.5 for row in rows)
    upload = {"file": ("new.csv", b"x1\n0.5\n1\n")}
    for answer in (visitor.get(f"/jobs/{job}/what-if"), visitor.post(f"/jobs/{job}/what-if/file", files=upload)):
        assert f"if its probability of that is above {threshold:.3g}" in text_of(answer.text)
        assert "aims at" not in answer.text
    scored = rest.post(f"/v1/jobs/{job}/score", files={"file": ("new.csv", table.to_csv(index=False))}).json()
    assert (scored["threshold"]["value"], scored["shifts"]) == (threshold, [])


def test_the_prediction_is_always_for_the_values_in_the_fields(rest, page, finished):
    job = finished(ALLOYS, keep=["x1", "alloy"])
    page.goto(f"/jobs/{job}/what-if")
    page.get_by_label("x1").fill("1,5")
    page.get_by_label("alloy").select_option(label="(another…)")
    page.get_by_label("Another level").fill("brass")
    expect(page.locator("#outcome")).to_contain_text("brass")
    settled(page)
    answer = page.inner_text("#outcome")
    assert float(page.inner_text(".score")) == pytest.approx(predicted(rest, job, "x1,alloy\n1.5,brass")[0], abs=0.051)
    for leave, come_back in ((lambda: press(page, "Back to the report"), page.go_back), (lambda: None, page.reload)):
        leave()
        page.wait_for_load_state()
        come_back()
        expect(page.get_by_label("x1")).to_have_value("1,5")
        expect(page.get_by_label("Another level")).to_have_value("brass")
        assert page.inner_text("#outcome") == answer


def test_ids_and_accents_come_back_beside_their_own_predictions(rest, page, finished):
    job = finished(ALLOYS.assign(y=np.where(ALLOYS["y"] > 2, "mäßig", "gut")), "Prüfung 1.csv", model="logistic")
    own = [
        ["ID", "Bemerkung", "lot", "x1", "x4", "alloy"],
        ["007", "größer, 日本", "1.10", "2.5", "-1", "steel"],
        ["1234567890123456789", "1-2", "1.1", "-2.5", "1", "mäßig"],
        ["1E5", "=1+1", "", "2.5", "-1", "steel"],
    ]
    lines = io.StringIO()
    csv.writer(lines).writerows([*own[:2], [], *own[2:]])
    page.goto(f"/jobs/{job}/what-if")
    drop(page, lines.getvalue(), "new.csv")
    expect(page.locator("#predictions td:nth-last-child(6)")).to_have_text([row[0] for row in own[1:]])
    assert fits_a_phone(page)

    file = download(page, page.get_by_text("Download as CSV"))
    assert file.suggested_filename == f"y-Prüfung_1-{job[:6]}-predictions.csv"
    assert file.path().read_bytes().startswith(codecs.BOM_UTF8)
    rows = list(csv.reader(io.StringIO(file.path().read_text("utf-8-sig"))))
    assert [row[-6:] for row in rows] == [*own[:3], ["1E5", "'=1+1", *own[3][2:]]]
    assert [row[1] for row in rows] == ["prediction", "mäßig", "gut", "mäßig"]

    file = download(page, page.get_by_text("Download for Excel"))
    cells = list(openpyxl.load_workbook(io.BytesIO(file.path().read_bytes())).active)
    assert [[cell.value for cell in row[-6:-4]] for row in cells] == [row[:2] for row in own]
    assert {cell.data_type for row in cells for cell in row[-6:-4]} == {"s"}
    assert [(row[-4].value, row[-4].number_format) for row in cells[1:3]] == [(1.1, "0.00"), (1.1, "0.0")]
    assert [row[1].value for row in cells] == [row[1] for row in rows]

    page.goto(f"/jobs/{job}")
    press(page, "Download")
    file = download(page, page.get_by_role("link", name="Held-out predictions"))
    for_programs = rest.get(f"/v1/jobs/{job}/held-out").content
    assert file.path().read_bytes() == codecs.BOM_UTF8 + for_programs
    sent = {"files": {"file": ("new.csv", lines.getvalue())}, "headers": {"Accept": "text/csv"}}
    assert {for_programs[:4], rest.post(f"/v1/jobs/{job}/predict", **sent).content[:4]} == {b"row,"}


def test_a_workbook_takes_any_text_and_is_refused_past_its_limit(visitor, finished, monkeypatch):
    sent = {"files": {"file": ("new.csv", b"x1,x4,note\n1,2,a\x07b\n3,4,#REF!\n")}, "data": {"download": "xlsx"}}
    path = f"/jobs/{finished(TABLE)}/what-if/file"
    cells = list(openpyxl.load_workbook(io.BytesIO(visitor.post(path, **sent).content)).active)
    assert [(row[-1].value, row[-1].data_type) for row in cells[1:]] == [("a\ufffdb", "s"), ("#REF!", "s")]
    monkeypatch.setattr(workbook, "MOST_CELLS", 10)
    assert "as CSV" in mistakes(visitor.post(path, **sent))["file"]
