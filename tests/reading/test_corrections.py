"""Layouts that need more than a glance, and the keys that correct a guess."""

import io

import numpy as np
import pandas as pd
import pytest

from leanfit.errors import InputError
from leanfit.reading import read_table
from leanfit.spec.messages import Remedy
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from tests.trials import quick_run

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(RANDOM.normal(size=(12, 3)).round(2), columns=["a", "b", "y"])
FRAME["site"] = ["North Bay", "Hill", "Old Mill"] * 4
CLEAN = FRAME.to_csv(index=False)
HEADER, BODY = CLEAN.split("\n", 1)


def read(text, target=None, **options):
    return read_table(text.encode() if isinstance(text, str) else text, ReadOptions(**options), target=target)


@pytest.mark.parametrize(
    "lines",
    [
        "°C,-,mm,",
        "°C,1,mm,",
        "1,(1),mm,",
        "counts,counts,counts,",
        ",a.u.,,",
        "-----,-----,-----,----",
        "c,c,c,d",
        "continuous,continuous,continuous,discrete\n,,class,",
        "<dbl>,<dbl>,<dbl>,<chr>",
    ],
)
def test_units_and_types_under_the_header_are_not_data(lines):
    table = read(f"{HEADER}\n{lines}\n{BODY}")
    assert table.digest == read(CLEAN).digest
    assert table.read_as.skip == lines.count("\n") + 1
    assert Remedy("skip") in table.notes[0].parts


def test_skip_corrects_a_miss_either_way():
    assert read(f"{HEADER}\n0,0,0,min\n9,9,9,max\n{BODY}", skip=2).digest == read(CLEAN).digest
    assert len(read(f"{HEADER}\nbroken,lost,,Dale\n{BODY}", skip=0).rows) == 13
    assert read(f"7,7\n{BODY}", header=0, skip=1).digest == read(BODY).digest
    with pytest.raises(InputError, match="no rows"):
        read(CLEAN, skip=12)


def test_a_second_header_tells_repeated_names_apart():
    rows = "".join(f"2023/8/{day},{day * 3 % 7}.5,8,{day % 4}.25,8\n" for day in range(1, 9))
    table = read(f"date,temp,temp,rain,rain\n,,quality,,quality\n{rows}")
    assert (list(table.by_name), len(table.rows)) == (["date", "temp", "temp quality", "rain", "rain quality"], 8)


def test_a_half_blank_header_is_kept():
    assert list(read(f",,,site\n{BODY}").by_name) == ["1", "2", "3", "site"]
    assert list(read(f"a,,y,\n{BODY}").by_name) == ["a", "2", "y", "4"]
    assert list(read(f"Trial 4,,,\n{BODY}").by_name) == ["1", "2", "3", "4"]


@pytest.mark.parametrize("title", ["", "Trial 4 of the second week\n\n"])
@pytest.mark.parametrize("order", [["a", "b", "y", "site"], ["site", "a", "b", "y"], ["a", "site", "b", "y"]])
def test_columns_lined_up_with_spaces_may_hold_spaces_and_blanks(order, title):
    frame = FRAME[order].rename(columns={"b": "cure time"})
    frame.loc[3, "y"] = np.nan
    assert read(title + frame.to_string(index=False, na_rep="", col_space=7)).digest == read_table(frame).digest


@pytest.mark.parametrize("padding", ["0:00:00\n", "0:00:00\t\t\n"])
def test_an_instruments_padding_does_not_hide_its_columns(padding):
    table = read("Time\tA1\tA2\n" + "".join(f"0:0{row}:00\t{row}.5\t{row % 2}\n" for row in range(5)) + padding * 40)
    assert list(table.by_name) == ["Time", "A1", "A2"]
    assert table.column("A1").values[:5].tolist() == [0.5, 1.5, 2.5, 3.5, 4.5]


@pytest.mark.parametrize(
    ("mark", "key"), [(":", ":"), ("§", "§"), (" ", "space"), ("\t", "tab"), ("\t", "\\t"), (";", "semicolon")]
)
def test_separator_names_what_parts_the_cells(mark, key):
    assert read(CLEAN.replace(",", mark), separator=key).digest == read(CLEAN).digest


def test_a_file_read_as_one_column_offers_the_separator():
    with pytest.raises(InputError) as refusal:
        read(CLEAN.replace(",", "#").replace(" ", "")).column("y")
    assert Remedy("separator") in refusal.value.args[0].parts
    assert len(read("a b\n1 2\n3 4\n", separator="none").columns) == 1


@pytest.mark.parametrize("keys", [{"separator": "ab"}, {"separator": '"'}, {"decimal": ";"}, {"skip": -1}])
def test_a_correction_that_cannot_be_is_refused_by_its_key(keys):
    with pytest.raises(InputError) as refusal:
        validated(ReadOptions, keys)
    assert refusal.value.field in keys


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_quote_that_r_escapes_loses_no_row(separator):
    parts = ['pipe 2"', 'the "long" one', "tee"] * 4
    rows = [[f'"{part.replace(chr(34), chr(92) + chr(34))}"', f"{row}.5"] for row, part in enumerate(parts)]
    part = read("".join(separator.join(row) + "\n" for row in [['"part"', '"x"'], *rows])).column("part")
    assert [part.levels[int(code)] for code in part.values] == parts


def test_a_path_may_end_in_a_backslash():
    assert read('dir,y\n"C:\\a\\",1\n"C:\\b\\",2\n').column("dir").levels == ("C:\\a\\", "C:\\b\\")


@pytest.mark.parametrize("cell", ['5" pipe', '5", wide', 'a "b" c', '5"', '"'])
@pytest.mark.parametrize("separator", ",;\t ")
def test_rs_escaped_quote_is_read_whatever_follows_it(cell, separator):
    rows = [['"part"', '"y"'], *(['"' + cell.replace('"', '\\"') + '"', str(row)] for row in range(6))]
    table = read("\n".join(map(separator.join, rows)))
    assert (table.column("part").levels, len(table.rows)) == ((cell,), 6)


def test_a_first_row_that_was_not_detected_is_no_row_of_units():
    assert len(read("name,a,y\nblank,ND,ND\nS1,1.5,2\nS2,2.5,3\nS3,4,1\n", undetected="ND").rows) == 4


def test_design_experts_headings_give_way_to_the_names_below():
    top = "Std,Run,Factor 1,Factor 2,Response 1\n,,A:Heat,B:Speed,Yield\n,,C,rpm,%\n"
    table = read(top + "2,1,80,5,41.5\n1,2,60,5,38\n4,3,80,9,47\n3,4,60,9,40\n")
    assert (list(table.by_name), len(table.rows)) == (["Std", "Run", "A:Heat", "B:Speed", "Yield"], 4)


def test_two_stray_quotes_do_not_join_rows():
    with pytest.raises(InputError, match="opens on line 3"):
        read('part,x,y\na,1,2\n"b,3,4\nc",5,6\nd,7,8\n')


def test_a_very_long_cell_is_read():
    assert len(read(f'note,y\n"{"long " * 40_000}",1\nshort,2\n').column("note").levels[0]) == 199_999


SAMPLES = FRAME.set_axis([f"S{row}" for row in range(12)]).rename_axis("name")
TURNED = SAMPLES.T.rename_axis("name")


def turned_workbook():
    TURNED.to_excel(stream := io.BytesIO(), startrow=2, startcol=1)
    return stream.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        TURNED.to_csv,
        lambda: "A title\n\n" + TURNED.to_csv(sep=";").replace(".", ",") + "end\n",
        lambda: TURNED.reset_index(),
        lambda: TURNED.astype(str).reset_index().to_parquet(),
        turned_workbook,
    ],
)
def test_a_transposed_table_is_the_same_table(source):
    assert read(source(), transpose=True).digest == read(SAMPLES.to_csv()).digest


def test_transposed_columns_of_descriptions_and_means_are_no_samples():
    numbers = TURNED.drop("site")
    wider = numbers.assign(Mean=numbers.mean(axis=1))
    wider.insert(0, "description", ["first gene", "second gene", "third gene"])
    assert read(wider.to_csv(), transpose=True).digest == read(numbers.to_csv(), transpose=True).digest
    assert len(read(numbers.to_csv(), transpose=True, skip=2).rows) == 10
    assert read(numbers.to_csv(index_label=False), transpose=True).column("a").values.tolist() == FRAME.a.tolist()


SERIES = '!Series_title\t"demo"\n\n!Sample_characteristics_ch1' + '\t"state: ill"\t"state: well"' * 6
SERIES += "\n!series_matrix_table_begin\n" + TURNED.drop("site").to_csv(sep="\t") + "!series_matrix_table_end\n"


@pytest.mark.parametrize(("text", "target"), [(SERIES, "state"), (TURNED.to_csv(), "site")])
def test_a_target_that_names_a_line_offers_to_transpose(text, target):
    with pytest.raises(InputError) as refusal:
        read(text, target).column(target)
    assert Remedy("transpose", True) in refusal.value.args[0].parts
    table = read(text, target, transpose=True)
    assert (table.column(target).kind, table.column("a").values.tolist()) == ("category", FRAME.a.tolist())


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (TURNED.to_csv(), {"transpose": True}),
        (CLEAN.replace(",", ":"), {"separator": ":"}),
        (f"{HEADER}\n0,0,0,min\n{BODY}", {"skip": 1}),
        (CLEAN.replace(",", ";").replace(".", ","), {"decimal": ","}),
    ],
)
@pytest.mark.filterwarnings("ignore::leanfit.PredictionWarning")
def test_a_model_reads_new_rows_laid_out_as_in_training_or_plainly(text, keys):
    model = quick_run(text.encode(), "y", keep=["a"], outer="none", **keys)
    expected = quick_run(FRAME, "y", keep=["a"], outer="none").predict(FRAME)
    for source in (text.encode(), CLEAN.encode(), FRAME):
        np.testing.assert_allclose(model.predict(source), expected)


def test_a_mark_in_the_title_and_in_half_the_cells_is_not_the_separator():
    table = read("# rig; 2\n" + CLEAN.replace("Hill", "x;y").replace("Old Mill", "y;z"))
    assert list(table.by_name) == list(FRAME)
