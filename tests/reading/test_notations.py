"""Cells that are more than plain numbers or labels, in a training file and then in new rows."""

import datetime
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from leanfit.errors import InputError
from leanfit.prediction.metadata import NeededColumn
from leanfit.reading import read_table
from leanfit.reading.text import BULK_CELLS
from leanfit.spec.messages import Remedy
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column

NAN = np.nan


def file(cells, name="c", marks=",."):
    rows = [f'"{cell}"{marks[0]}{row * 7 % 5}{marks[1]}5\n' for row, cell in enumerate(cells)]
    return f'"{name}"{marks[0]}x\n{"".join(rows)}'.encode()


def read(cells, name="c", marks=",.", target=None, **options):
    return read_table(file(cells, name, marks), ReadOptions(**options), target=target).columns[0]


def read_new(trained, source, **options):
    """As a model does, by way of its file."""
    kept = NeededColumn.model_validate_json(next(NeededColumn.of_each([trained])).model_dump_json())
    source = source.encode() if isinstance(source, str) else source
    return read_table(source, ReadOptions(**options), like=[kept.template]).column(trained.name)


def labels(column):
    return [None if np.isnan(code) else str(column.levels[int(code)]) for code in column.values]


def assert_values(column, expected):
    assert (column.kind, column.fault) == ("number", None)
    np.testing.assert_allclose(column.values, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[(low, 0.25) for low in ("<0.5", "< 0.5", "≤0.5", "<=0.5", "<0,5", "<5e-1", "<0.5 mg/L")],
        *[(low, 0.6) for low in ("<LOD", "< loq", "<DL (1)", "BDL", "BLQ", "not detected", "below LOD", "OOR <")],
        *[(high, 100) for high in (">100", "> 100", "≥100")],
        *[(high, 9.5) for high in (">ULOQ", "TNTC", "above range")],
        ("<-2", -2),
    ],
)
def test_a_cell_beyond_a_detection_limit_is_a_low_or_high_value(cell, value):
    assert_values(read([cell, 1.2, 4, cell, 9.5, 3]), [value, 1.2, 4, value, 9.5, 3])


def test_limits_in_many_columns_share_a_note_and_may_fill_most_rows():
    table = read_table(b"a,b,y\n" + b"<LOD,<1,3\n" * 20 + b"4.5,2.5,1\n")
    assert [column.values[0] for column in table.columns] == [2.25, 0.5, 3]
    [note] = table.notes
    assert '"a", "b"' in note


def test_new_rows_get_the_low_and_high_values_of_training():
    assert_values(read_new(read(["<LOD", 2, 8]), "c\n<LOD\n100\n<3\n>ULOQ\n0.1\n"), [1, 100, 1.5, 8, 0.1])
    assert_values(read_new(read([2, 4, 8]), pd.DataFrame({"c": ["<LOD"]})), [1])
    assert_values(read_new(read([">ULOQ", 900, *np.arange(2, 8, 0.25)]), "c\n>ULOQ\n"), [900])


@pytest.mark.parametrize("mark", ["*", "•"])
def test_minitabs_and_jmps_marks_are_missing_among_numbers(mark):
    column = read([1.5, mark, 2.5])
    assert_values(column, [1.5, NAN, 2.5])
    assert not column.fault


def test_an_apostrophe_between_digits_marks_thousands_and_is_no_unit():
    assert_values(read(["1'200.5", "980", "12'000"]), [1200.5, 980, 12000])


@pytest.mark.parametrize("cells", [["<18", "18-30", ">30"], ["<=50K", ">50K"], ["1", "2", "3", ">3"]])
def test_ranges_are_labels(cells):
    assert labels(read(cells * 6)) == cells * 6


def test_not_determined_or_not_detected_is_a_question_with_both_answers():
    cells = [2, "n.d.", 4.5, 8, 3]
    assert {Remedy("missing", "n.d."), Remedy("undetected", "n.d.")} < set(read(cells).fault.parts)
    assert_values(read(cells, undetected="N.D."), [2, 1, 4.5, 8, 3])
    assert_values(read(cells, missing="n.d."), [2, NAN, 4.5, 8, 3])
    assert_values(read([2, -1, 4.5], undetected="-1"), [2, 1, 4.5])


@pytest.mark.parametrize("marks", [";,", ",."])
@pytest.mark.parametrize("code", ["<0,5", "0,5 ca.", "5,999", "no, 5"])
def test_a_missing_code_with_a_comma_erases_only_itself(code, marks):
    table = read_table(file([5, code, 0, 999, 5], marks=marks), ReadOptions(missing=code))
    assert_values(table.columns[0], [5, NAN, 0, 999, 5])
    assert_values(read_new(table.columns[0], "c,x\n5,1.5\n0,2.5\n", missing=table.read_as.missing), [5, 0])


def test_a_list_of_missing_codes_is_still_a_list():
    assert_values(read([5, "<0,5", "n.d.", -1, 7], marks=";,", missing="<0,5,n.d.,-1"), [5, NAN, NAN, NAN, 7])
    assert_values(read([5, 99, 999, 7], missing="99,999"), [5, NAN, NAN, 7])


@pytest.mark.parametrize(
    "unit", ["y", " mm", "°C", " °C", "V", " mg/L", " m2", " mL/100g", " %RH", "x", " µm", " years"]
)
def test_one_unit_on_every_cell_is_left_off(unit):
    numbers = [41, 4.5, -2, 1200, 7, 41]
    trained = read([f"{number}{unit}" for number in numbers])
    assert_values(trained, numbers)
    assert_values(read_new(trained, f"c,x\n3{unit},1\n5,1\n"), [3, 5])
    with pytest.raises(InputError, match='row 1 has "3 kg"'):
        read_new(trained, "c,x\n3 kg,1\n")


def test_mixed_units_are_a_fault_and_wells_are_not_numbers():
    assert 'numbers in kg, but row 21 has "500 g"' in read([*(f"{i * 1.5} kg" for i in range(20)), "500 g"]).fault
    assert read([f"{column}{row}" for column in range(1, 5) for row in "ABCDEF"]).kind == "id"
    assert read(["5 mg", "10 mg", "20 mg", "control"] * 6).kind == "category"


@pytest.mark.parametrize(
    ("name", "cells", "seconds"),
    [
        ("cure time", ["19:13", "43:07", "08:49"], [1153, 2587, 529]),
        ("lap", ["59:30.5", "1:02:03", "0:00:10"], [3570.5, 3723, 10]),
        ("dwell time (h)", ["1:30", "12:00", "2:15"], [5400, 43200, 8100]),
        ("Time", ["0:00:00", "0:04:00", "1:08:00"], [0, 240, 4080]),
        ("run", ["1m 5s", "2m 0s", "10m 30s"], [65, 120, 630]),
        ("hold", ["30 min", "1 h 15 min", "2h"], [1800, 4500, 7200]),
        ("soak", [":1:02:00:00", ":0:00:30:00", ":3:00:00:00"], [93600, 1800, 259200]),
        ("cycle", ["PT1H2M", "PT45S", "PT3M5S"], [3720, 45, 185]),
        ("age", ["1 days 02:00:00", "0 days 00:30:00", "3 days 00:00:00"], [93600, 1800, 259200]),
    ],
)
def test_lengths_of_time_are_seconds(name, cells, seconds):
    trained = read(cells, name)
    assert_values(trained, seconds)
    assert_values(read_new(trained, file([cells[2], 90], name)), [seconds[2], 90])


def test_a_workbooks_durations_are_seconds_and_times_of_day_are_not():
    book = openpyxl.Workbook()
    book.active.append(["cure time", "soak", "start time"])
    for minutes in (19, 43, 8):
        book.active.append([datetime.time(0, minutes, 7), datetime.timedelta(hours=minutes), datetime.time(9, minutes)])
    book.save(stream := io.BytesIO())
    cure, soak, start = read_table(stream.getvalue()).columns
    assert_values(cure, [1147, 2587, 487])
    assert_values(read_new(soak, "soak\n30:00:00\n"), [108000])
    assert start.kind == "date"


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("lot", ["1.1", "1.10", "1.2", "1.20"]),
        ("tool", ["1.1", "1.10", "1.2"]),
        ("cavity", ["01", "1", "2"]),
        ("heaters", ["1", "2", "1,2", "2,3"]),
        ("heaters", ["1,2", "1,2,3", "3"]),
        ("mix", ["50:50", "70:30", "60:40"]),
        ("split ratio", [f"1:{parts}" for parts in range(10, 60, 5)]),
        ("steel", ["304L", "316L", "904L"]),
        ("batch", [str(2024010100000000000 + last) for last in range(5)]),
    ],
)
def test_codes_that_look_like_numbers_stay_apart(name, cells):
    for options in ({}, {"categorical": name}):
        trained = read(cells * 5, name, **options)
        assert labels(trained) == cells * 5
        assert labels(read_new(trained, file(cells[1:2], name))) == cells[1:2]


@pytest.mark.parametrize("rows", [300, BULK_CELLS // 2])
@pytest.mark.parametrize(
    ("name", "cells", "twin"),
    [("tool", ["1.1", "1.2"], "1.10"), ("lot", [f"1.{part}" for part in range(1, 60, 2)], "1.30"), ("lot", "12", "01")],
)
def test_a_codes_twin_may_come_late_in_a_file_of_any_size(name, cells, twin, rows):
    written = [*np.resize(list(cells), rows).tolist(), twin, twin]
    assert labels(read(written, name)) == written


def test_measurements_with_more_or_fewer_zeros_are_numbers():
    assert_values(read(["0.5", "0.50", "1.0", "1"] * 5, "dose"), [0.5, 0.5, 1, 1] * 5)
    assert_values(read(["1.1", "1.10"] * 5, "lot", numeric="lot"), [1.1] * 10)
    assert_values(read(["1", "1,5", "2"] * 5, marks=";,"), [1, 1.5, 2] * 5)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64"])
def test_long_whole_numbers_stay_apart_in_frames_and_parquet(dtype):
    frame = pd.DataFrame({"batch": pd.array([2024010100000000000 + row % 3 for row in range(12)], dtype)})
    frame.loc[0] = None if dtype == "Int64" else frame.loc[0]
    assert [len(read_table(source).columns[0].levels) for source in (frame, frame.to_parquet())] == [3, 3]


@pytest.mark.parametrize("tick", ["x", "✓", "yes", "TRUE", "1"])
def test_a_tick_or_nothing_is_two_levels(tick):
    trained = read(["", tick, tick, ""] * 3)
    assert (trained.kind, trained.values.tolist()) == ("category", [0, 1, 1, 0] * 3)
    assert read_new(trained, file(["", ""])).values.tolist() == [0, 0]
    assert read_new(trained, file([tick.lower()])).values.tolist() == [1]


@pytest.mark.parametrize("trained", [("False", "True"), ("no", "yes"), ("0", "1")])
@pytest.mark.parametrize("given", [(0, 1), (False, True), ("FALSE", "TRUE"), ("No", "Yes"), (0.0, 1.0)])
def test_yes_and_no_are_the_same_levels_however_they_are_said(trained, given):
    assert labels(read_new(read(trained * 3, categorical="c"), pd.DataFrame({"c": given}))) == list(trained)


@pytest.mark.parametrize("name", ["Thickness Mm", "thickness (mm)", "Thickness..mm.", "ThicknessMM", "thickness-mm"])
def test_a_name_may_join_its_words_another_way(name):
    assert_values(read_new(read([1.5, 2], "thickness_mm"), file([3], name)), [3])


@pytest.mark.parametrize(("trained", "given"), [("CD4+", "CD4-"), ("w1.5", "w15"), ("x1_2", "x12")])
def test_a_name_that_means_something_else_is_not_matched(trained, given):
    with pytest.raises(InputError, match="No column"):
        read_new(read([1.5, 2], trained), f"{given},x\n1.5,2\n".replace("x\n", "other\n"))


def test_the_training_files_decimal_mark_settles_new_rows_unless_they_show_another():
    small, large = read(["2,034", "1,5"], marks=";,"), read(["2.034", "950"], marks=";,")
    assert_values(read_new(small, "c\n1,250\n2,125\n"), [1.25, 2.125])
    assert_values(read_new(small, pd.DataFrame({"c": ["1,250"]})), [1.25])
    assert_values(read_new(small, "c\n1.250\n"), [1.25])
    assert_values(read_new(small, "c;x\n1.250;0,5\n"), [1250])
    assert_values(read_new(large, "c\n1.250\n"), [1250])
    assert_values(read_new(large, "c,x\n1.250,0.5\n"), [1.25])
    assert_values(read_new(read(["2,034", "950"]), "c\n1,250\n"), [1250])


def test_decimal_corrects_a_column_with_the_other_mark_and_the_model_remembers():
    data = file(["1.535", "1.152"], marks=";,")
    assert Remedy("decimal", ".") in read_table(data).notes[0].parts
    density, other = read_table(data, ReadOptions(decimal=".")).columns
    assert_values(density, [1.535, 1.152])
    assert_values(other, [0.5, 2.5])
    assert_values(read_new(density, data), [1.535, 1.152])


def test_new_dates_are_read_in_the_training_files_order():
    trained = read(["01/20/2024", "02/03/2024"])
    assert read_new(trained, "c\n02/03/2024\n").values[0] == trained.values[1]


@pytest.mark.parametrize(
    "header",
    [
        "Run,Block,run.no.in.std.order,run.no.std.rp",
        "StdOrder,RunOrder,CenterPt,Blocks",
        "Std,Run,Block,Space Type",
        "Std Order,run_order,PtType,Whole Plots",
    ],
)
def test_a_designs_bookkeeping_is_no_input(header):
    rows = "".join(f"{row % 4 + 1},{row * 3 % 8 + 1},{row % 2},{row // 4 + 1},{row % 3 - 1}\n" for row in range(8))
    assert [column.kind for column in read_table(f"{header},A\n{rows}".encode()).columns] == ["id"] * 4 + ["number"]


def test_bookkeeping_names_alone_may_be_measurements():
    assert read([3, 1, 1, 2, 3], "Blocks").kind == read([0.5, 0.25, 2], "Std").kind == "number"
    assert read(["+-", "--", "00"] * 4, "Pattern").kind == "id"
    assert read_table(b"Pattern,Block,y\n+-,1,2.5\n-+,1,3\n++,2,1\n").column("Block").kind == "id"
    assert read(["zigzag", "spiral"] * 4, "Pattern").kind == "category"


def test_a_remark_that_some_rows_share_is_no_tick():
    assert read(["", "redone", "", "redone"], "Remarks").levels == ("redone",)


@pytest.mark.parametrize(
    ("cells", "values"), [(["4 mm", "<LOD", "6 mm"], [4, 2, 6]), (["0:01:30", "0:02:00"], [90, 120])]
)
def test_a_target_that_is_read_again_for_a_score_may_have_any_notation(cells, values):
    assert_values(read_table(file(cells), like=[Column("c", "number", np.empty(0))]).columns[0], values)
