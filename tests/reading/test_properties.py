import contextlib
import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leanfit.data.inspection import inspect_table
from leanfit.errors import InputError
from leanfit.reading import bulk, read_table, text
from leanfit.reading.numbers import parse_number, plain_numbers
from leanfit.spec.reading import ReadOptions

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
FINITE = st.floats(allow_nan=False, allow_infinity=False)
WORDS = ["red", "dark, blue", 'a "b"', "x;y", "très"]


@seeded
@given(
    st.lists(st.tuples(FINITE, st.none() | FINITE, st.sampled_from(WORDS), st.integers(-99, 99)), min_size=1),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_dialect_gives_back_the_very_numbers_and_labels(rows, marks, line_end, quoting, encoding):
    rows = [(0.25, 1.5, "red", 3), *rows]
    writer = csv.writer(stream := io.StringIO(), delimiter=marks[0], lineterminator=line_end, quoting=quoting)
    writer.writerow("abcd")
    writer.writerows([repr(c).replace(".", marks[1]) if isinstance(c, float) else c for c in row] for row in rows)
    a, b, c, d = read_table(stream.getvalue().encode(encoding)).columns
    expected = list(zip(*rows, strict=True))
    for column, place in ((a, 0), (b, 1), (d, 3)):
        np.testing.assert_array_equal(column.values, np.array(expected[place], float))
    assert [c.levels[int(code)] for code in c.values] == list(expected[2])


CENTS = st.integers(1, 10**6).map(lambda cents: cents / 100)


@seeded
@given(
    st.lists(st.tuples(CENTS, st.booleans(), CENTS, st.integers(0, 10**5), st.sampled_from(WORDS)), max_size=12),
    st.sampled_from([",.", ";,", "\t.", "\t,", "|,", ":."]),
    st.sampled_from(["", " mm", "°C"]),
    st.sampled_from(["", "Trial 4\n", "Trial 4, by Ana\n\n", "# one; two\n"]),
    st.integers(0, 2),
    st.booleans(),
)
def test_limits_units_and_durations_come_back_in_any_layout(rows, marks, unit, title, skip, transpose):
    rows = [(1.25 + row, False, 0.5 * row * row, 4000 - row, WORDS[row % 2]) for row in range(6)] + rows
    lines = [["lead", "size", "duration", "colour"], *[["0", "0", "0", "least"]] * skip]
    for lead, low, size, seconds, colour in rows:
        numbers = [f"{'<' * low}{lead}", f"{size}{unit}"]
        clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        lines.append([*(number.replace(".", marks[1]) for number in numbers), clock, colour])
    csv.writer(stream := io.StringIO(), delimiter=marks[0]).writerows(zip(*lines, strict=True) if transpose else lines)
    options = ReadOptions(skip=skip or None, transpose=transpose, separator=":" if marks[0] == ":" else None)
    lead, size, duration, colour = read_table((title + stream.getvalue()).encode(), options).columns
    assert lead.values.tolist() == [row[0] / 2 if row[1] else row[0] for row in rows]
    assert (size.values.tolist(), duration.values.tolist()) == ([row[2] for row in rows], [row[3] for row in rows])
    assert [colour.levels[int(code)] for code in colour.values] == [row[4] for row in rows]


@seeded
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_digits_give_the_number(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(written, ".") == parse_number(written, ",") == cents / 100


PIECES = [*',,,;\t "\n\n\r.-#%@{\x00é', "1", "25", "1e999", "a", "NA", "Total", "2024-01-31", "9:30", "sep=", "id"]
PIECES += ["<", ">", "LOD", "mm", "  ", "\\", "01", "1.10", "Feb", "x: "]


@settings(seeded, max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join).map(str.encode) | st.binary(max_size=60))
def test_any_bytes_give_a_table_or_an_input_error(data):
    with contextlib.suppress(InputError):
        table = read_table(data, ReadOptions(transpose=len(data) % 4 == 0))
        assert {len(column.values) for column in table.columns} == {inspect_table(table).rows}


LINES = [f"S{i},{i * 37 % 101 / 8},{'ab'[i % 2]},2024-01-{1 + i % 28:02},{i % 3}.0" for i in range(200)]
CHANGES = {
    "nothing": ("", "", True),
    "missing": ("S150,12.0", "S150,NA", True),
    "dash": ("S150,12.0", "S150,-", True),
    "stray date": ("2024-01-28", "soon", True),
    "stray": ("S150,12.0", "S150,oops", True),
    "underscore": ("S150,12.0", "S150,1_2", True),
    "spaces": ("S150,12.0,a", "S150, 12.0 , a ", True),
    "thousands": ("S150,12.0", 'S150,"1,200.5"', True),
    "empty rows": ("S150,", "\n,,,,\nS150,", True),
    "title": ("name,", "A title\n\nname,", True),
    "totals": ("END", "Total,5,,,3\n\nSource: rig 2\n", True),
    "totals without a label": ("END", f",{sum(i * 37 % 101 / 8 for i in range(200))},,,199", False),
    "crlf": ("\n", "\r\n", True),
    "cr": ("\n", "\r", True),
    "spaced": (",", " ", True),
    "short row": ("S150,12.0,a,", "S150,12.0,a\nS,1,a,", True),
    "aligned": (",", "   ", True),
    "line of spaces": ("S150,", "  \nS150,", True),
    "separator at the end": (".0\n", ".0,\n", True),
    "line break": ("S150,", '"S\n150",', False),
    "quote after a space": ("S150,12.0,a", 'S150,12.0, "a"', True),
    "second header": ("S150,", "name,x,c,day,y\nS150,", False),
}


@pytest.mark.parametrize("only", [None, ["x"]])
@pytest.mark.parametrize("change", CHANGES)
def test_the_quick_way_through_large_files_gives_the_same_table(change, only, monkeypatch):
    old, new, regular = CHANGES[change]
    content = "\n".join(["name,x,c,day,y", *LINES, "END"])
    assert old in content
    data = content.replace(old, new).replace("END", "").encode()
    plain = read_table(data, target="y", only=only)

    tables, read_bulk = [], bulk.read_bulk
    monkeypatch.setattr(text, "BULK_CELLS", 0)
    monkeypatch.setattr(bulk, "_PART_BYTES", 0)
    monkeypatch.setattr(bulk, "read_bulk", lambda *args: tables.append(read_bulk(*args)) or tables[0])
    quick = read_table(data, target="y", only=only)
    assert (tables[0] is not None) == regular
    assert (quick.digest, quick.rows.tolist(), quick.notes) == (plain.digest, plain.rows.tolist(), plain.notes)
    assert [(c.fault, c.spellings) for c in quick.columns] == [(c.fault, c.spellings) for c in plain.columns]


def test_the_quick_way_names_the_line_of_a_row_that_is_too_long(monkeypatch):
    monkeypatch.setattr(text, "BULK_CELLS", 0)
    monkeypatch.setattr(bulk, "_PART_BYTES", 0)
    content = "\n".join(["A title", "name,x,c,day,y", *LINES]).replace("S150,12.0", "S150,12,0")
    with pytest.raises(InputError, match="Line 153 has 6 cells"):
        read_table(content.encode())


@seeded
@given(st.lists(st.from_regex(r"[-+]?[0-9]{1,25}\.?[0-9]{0,25}(e-?[0-9]{1,3})?", fullmatch=True), min_size=1))
def test_a_column_of_plain_numbers_is_rounded_as_python_rounds(cells):
    assert plain_numbers(cells, ".").tolist() == list(map(float, cells))
