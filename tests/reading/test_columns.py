from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from leanfit.errors import InputError
from leanfit.reading import read_table
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column

RANDOM = np.random.default_rng(0)
NONE = np.empty(0)


def read(cells, name="c", target=None, like=(), **options):
    text = f"{name};x\n" + "".join(f"{cell};{row * 7 % 5}.5\n" for row, cell in enumerate(cells))
    return read_table(text.encode(), ReadOptions(**options), target=target, like=like).columns[0]


def labels(column):
    return [None if np.isnan(code) else column.levels[int(code)] for code in column.values]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", range(1, 31), "id"),
        ("Unnamed: 0", sorted(RANDOM.choice(99, 30, replace=False)), "id"),
        ("PatientID", RANDOM.choice(10**6, 30, replace=False), "id"),
        ("sample no", RANDOM.choice(500, 30, replace=False), "id"),
        ("c", [f"A-{i * 7}" for i in range(30)], "id"),
        ("c", [f"{i // 3}_{i % 3}" for i in range(30)], "id"),
        ("machine_id", [1, 2, 3] * 10, "category"),
        ("price", RANDOM.choice(10**6, 30, replace=False), "number"),
        ("octane number", RANDOM.choice(120, 30, replace=False), "number"),
        ("NO", RANDOM.choice(500, 30, replace=False), "number"),
        ("c", sorted(RANDOM.choice(500, 30, replace=False)), "number"),
        ("c", range(10, 310, 10), "number"),
        ("c", range(1990, 2020), "number"),
        ("dose", range(1, 31), "number"),
        ("feed (mm/s)", range(1, 31), "number"),
        ("c", [f"cracked near the weld, part {i}" for i in range(30)], "text"),
        ("c", ["looks fine to me", "", "", "", "", "redo this one", "", "", "second try here"], "text"),
        ("c", [f"level {i % 12}" for i in range(30)], "category"),
        ("c", ["2", "3", "4", "5more"] * 8, "category"),
        ("c", ["1:10", "1:20", "1:50"] * 8, "category"),
        ("c", ["2024-01-01", "2024-01-02"] * 15, "date"),
        ("c", ["18.00.00", "19.00.00", "09.00.00"] * 8, "date"),
        ("c", ["", "NA"] * 5, "empty"),
    ],
)
def test_each_column_gets_its_kind(name, cells, kind):
    assert read(cells, name).kind == kind


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y", "%a, %d %b %Y", "%Y%m%d"],
)
@pytest.mark.parametrize("first", [3, 20])
def test_dates_are_read_in_any_usual_form(form, first):
    days = [datetime(2024, 2, first + i, tzinfo=UTC) for i in range(6)]
    assert read(day.strftime(form) for day in days).values.tolist() == [day.timestamp() for day in days]


@pytest.mark.parametrize(
    "cell", ["2024-02-20 15:30", "2024-02-20T16:30:00+01:00", "2/20/2024 3:30 PM", "20.02.2024 15:30:00"]
)
def test_times_of_day_count(cell):
    assert read([cell] * 2).values[0] == datetime(2024, 2, 20, 15, 30, tzinfo=UTC).timestamp()


def test_serial_days_are_dates_only_under_a_dates_name():
    assert read([45292, 45293], "Date").values[0] == datetime(2024, 1, 1, tzinfo=UTC).timestamp()
    assert read([45292, 45293], "salary").kind == "number"


@pytest.mark.parametrize("cell", ["", " ", "NA", "n/a", "NaN", "?", "-", ".", "null", "None", "#N/A", "#DIV/0!"])
def test_the_usual_spellings_of_missing_are_missing_among_numbers(cell):
    np.testing.assert_array_equal(read([1.5, cell, 4]).values, [1.5, np.nan, 4])


def test_missing_names_words_and_numbers_however_they_are_written():
    column = read([1.5, "-200.0", "N.D.", 4, 999], missing=("-200,999", "n.d."))
    np.testing.assert_array_equal(column.values, [1.5, np.nan, np.nan, 4, np.nan])


@pytest.mark.parametrize("stray", ["broken", "n.d.", "about 3", "inf"])
@pytest.mark.parametrize("numbers", [[1.5, 2.25, 7, 9.5, 3], [0, 1] * 5])
def test_a_stray_word_among_numbers_is_a_fault_that_names_the_cell(stray, numbers):
    column = read([*numbers[:2], stray, *numbers[2:]])
    assert column.kind == "number"
    assert f'row 3 has "{stray}"' in column.fault
    assert "missing=" in column.fault


def test_occasional_remarks_are_no_input_unless_asked_for():
    cells = ["", "", "cracked", "", "", "new roll", "", "cracked", "", ""]
    assert read(cells, "Comments").kind == "text"
    assert read(cells, "Additive").kind == read(cells, "Comments", categorical=["Comments"]).kind == "category"
    assert read(cells, "Comments", target="Comments").kind == read(["woody", "citrus"] * 5, "Note").kind == "category"


def test_categorical_overrides_the_guess():
    assert read([10, 2, "2.0", 2, 10], categorical=("c",)).levels == (2, 10)
    with pytest.raises(InputError, match='No column "d"'):
        read([1], categorical=("d",))


def test_spellings_of_one_label_are_joined_but_genotypes_are_not():
    assert labels(read(["good ", "Good", "GOOD", "Good", "bad", "bad"])) == ["Good"] * 4 + ["bad"] * 2
    assert read(["AA", "Aa", "aa"] * 3).levels == ("AA", "Aa", "aa")


def test_what_looks_missing_can_be_a_label():
    assert labels(read(["None", "mild", "NA", "mild"] * 2))[:3] == ["None", "mild", None]
    assert labels(read(["NA", "EU", "AS"] * 3))[0] == "NA"
    assert labels(read(["+", "-"] * 3))[1] == "-"
    assert labels(read(["NA", "low", "high"] * 3, target="c"))[0] == "NA"
    assert labels(read(["NA", "low", "high"] * 3, target="c", missing=("NA",)))[0] is None
    assert labels(read(["NA", "yes", "no"] * 3, target="c"))[0] is None
    assert labels(read(["NA", *["low", "high"] * 9], target="c"))[0] is None


def test_like_matches_training_levels_and_appends_new_ones():
    known = Column("c", "category", NONE, (1, 10, "NA", "low"))
    column = read(["LOW ", "10.0", "new", "NA", "", "1"], like=[known])
    assert column.levels == (1, 10, "NA", "low", "new")
    np.testing.assert_array_equal(column.values, [3, 1, 4, 2, np.nan, 0])
    assert read_table(pd.DataFrame({"c": [10]}), like=[known]).columns[0].values.tolist() == [1]


@pytest.mark.parametrize("cells", [["oops"], ["oops", 2, 3]])
def test_like_refuses_a_word_in_a_number_column(cells):
    with pytest.raises(InputError, match='row 1 has "oops"'):
        read(cells, like=[Column("c", "number", NONE)])


def test_like_keeps_numbers_that_would_pass_for_identifiers_or_be_empty():
    known = [Column("id", "number", NONE)]
    assert read(range(1, 20), "id", like=known).kind == read([""], "id", like=known).kind == "number"


def test_like_text_gives_cells_as_they_are_written():
    cells = ["007", "1.50", "NA", "b", "B"]
    assert labels(read(cells, like=[Column("c", "text", NONE)])) == cells


def test_a_new_file_need_not_be_laid_out_as_the_training_file_was():
    options = ReadOptions(sheet="Runs", header=3, categorical=("gone",))
    table = read_table(b"other,DEPTH\n5,1.5\n", options, like=[Column("Depth", "number", NONE)], only=["Depth"])
    assert [(column.name, column.values.tolist()) for column in table.columns] == [("Depth", [1.5])]


def test_only_keeps_a_row_that_is_blank_in_the_columns_asked_for():
    assert read_table(b"a,b\n1,2\n,3\n4,5\n", only=["a"]).rows.tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "names"), [("0,1\n5,6\n", ["0", "1"]), ("1,3\n5,6\n", ["1", "3"]), ("5,6\n", ["1", "2"])]
)
def test_a_new_file_with_numbers_for_names_may_or_may_not_have_a_header(text, names):
    table = read_table(text.encode(), like=[Column(name, "number", NONE) for name in names])
    assert [table.column(name).values.tolist() for name in names] == [[5], [6]]


def test_a_new_file_of_one_column_is_not_split_at_its_spaces():
    known = Column("steel grade", "category", NONE, ("S 235", "S 355"))
    assert read_table(b"steel grade\nS 355\nS 235\n", like=[known]).columns[0].values.tolist() == [1, 0]


def test_numbers_with_an_uncertainty_are_a_fault_not_free_text():
    assert 'an uncertainty, such as "0.5 ± 0.2"' in read([f"{row}.5 ± 0.2" for row in range(20)]).fault


@pytest.mark.parametrize("cells", [[1.5, -200, 3, float("nan")], [1.5, "2.5", None, -200], [1, 2**70, 0, -200.0]])
def test_numbers_held_as_objects_are_read_as_the_same_cells_in_a_file_are(cells):
    known = read([1.5, 2.5, 4])
    frame, options = pd.DataFrame({"c": cells}, dtype=object), ReadOptions(missing=("-200",))
    expected = read(["" if pd.isna(cell) else cell for cell in cells], like=[known], missing=("-200",))
    np.testing.assert_array_equal(read_table(frame, options, like=[known]).columns[0].values, expected.values)
