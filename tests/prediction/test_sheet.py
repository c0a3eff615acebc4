import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanfit.prediction import sheet
from leanfit.prediction.sheet import as_csv, as_records
from leanfit.tasks.prediction import Labels


def read_back(columns):
    return list(csv.reader(io.StringIO(b"".join(as_csv(columns)).decode(), newline="")))


def as_cell_and_heading(text):
    (heading, _), (cell, _) = read_back({text: Labels([text], np.array([0])), "n": np.array([1])})
    assert heading == cell
    return cell


@pytest.mark.parametrize("text", ["=1+1", "+SUM(A1:A9)", "-2+3", "@SUM(1)", "\t=1", " =1", '=HYPERLINK("x","y")'])
def test_text_that_a_spreadsheet_would_run_is_marked_as_text(text):
    assert as_cell_and_heading(text) == "'" + text


@pytest.mark.parametrize(
    "text",
    ["-1", "+1.5", "-1e-05", "-", "++", "-ve", "A+", "a,b", 'say "no"', "two\nlines", "ñ°", "<script>", "[bold]"],
)
def test_numbers_and_ordinary_labels_are_left_alone(text):
    assert as_cell_and_heading(text) == text


def test_a_semicolon_cannot_start_a_new_cell():
    assert b"".join(as_csv({"name": Labels(["a;=1+1"], np.array([0]))})) == b'name\n"a;=1+1"\n'


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_numbers_read_back_exactly(values):
    assert [float(cell) for (cell,) in read_back({"x": np.array(values)})[1:]] == values


def test_pieces_join_into_one_table(monkeypatch):
    monkeypatch.setattr(sheet, "CHUNK_CELLS", 2)
    columns = {"row": np.arange(5), "label": Labels([True, "b"], np.arange(5) % 2)}
    assert read_back(columns)[3:] == [["2", "True"], ["3", "b"], ["4", "True"]]
    assert as_records(columns)[:2] == [{"row": 0, "label": True}, {"row": 1, "label": "b"}]
