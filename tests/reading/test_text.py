import gzip

import numpy as np
import pytest

from leanfit.errors import InputError
from leanfit.reading import read_table
from leanfit.spec.reading import ReadOptions

NAMES = ["part", "temp", "mass", "grade", "y"]
TEMP = [13.59, -2.5, 3.79, 8.0, -11.25, 20.1, 7.75, 0.5]
MASS = [2409.4, 623.7, 1589.0, 785.5, 1200.25, 950.0, 3001.5, 512.5]
GRADE = ["low", "very high", "low", "mid", "mid", "low", "very high", "mid"]
Y = [0.49, 0.78, 0.69, 0.34, 0.11, 0.92, 0.27, 0.55]
ROWS = [[f"P{i}", *map(str, row)] for i, row in enumerate(zip(TEMP, MASS, GRADE, Y, strict=True))]
HEADER, BODY = ",".join(NAMES) + "\n", "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def read(text, **options):
    return read_table(text if isinstance(text, bytes) else text.encode(), ReadOptions(**options))


def values(table):
    return {column.name: column.values.tolist() for column in table.columns}


def test_a_clean_file_gives_its_names_kinds_and_values():
    table = read(CLEAN)
    assert [(c.name, c.kind) for c in table.columns] == list(
        zip(NAMES, ["id", "number", "number", "category", "number"], strict=True)
    )
    assert values(table)["temp"] == TEMP
    grade = table.column("grade")
    assert grade.levels == ("low", "mid", "very high")
    assert [grade.levels[int(code)] for code in grade.values] == GRADE
    assert table.notes == ()


SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "end-of-file mark": CLEAN + "\x1a",
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without bom": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(GERMAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "quoted decimal commas": '"' + GERMAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "spaces": CLEAN.replace("very high", '"very high"').replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace("very high", '"very high"').replace(";", " "),
    "aligned with tabs": CLEAN.replace("very high", '"very high"').replace("low,", "low\t\t").replace(",", "\t"),
    "commented header": "# " + CLEAN.replace("very high", '"very high"').replace(",", " "),
    "single quotes": "".join("'" + line.replace(",", "','") + "'\n" for line in CLEAN.splitlines()),
    "single quotes and spaces": CLEAN.replace("very high", "'very high'").replace("part,", "'part',").replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "sep line": "sep=;\n" + GERMAN,
    "title": "Trial 4, second week\n\n" + CLEAN,
    "title with commas over semicolons": "Trial 4, week 2, by Ana\n" + GERMAN,
    "padded title": "Trial 4,,,,\n,,,,\n" + CLEAN,
    "details": "Operator,Ana\nSamples,8\nDate,2024-01-05,Room,B\n\n" + CLEAN,
    "comments": "# Exported: 2024-01-05\n# Source: rig 2\n" + CLEAN,
    "group row": "Details,,Values,,\n" + CLEAN,
    "merged header": "part,Process,,grade,y\n,temp,mass,,\n" + BODY,
    "units": HEADER + ",°C,g,,mm\n" + BODY,
    "units of dashes": HEADER + ",-,-,,-\n" + BODY,
    "empty rows": CLEAN.replace("P3", "\n,,,,\n  \nP3") + ",,,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after data only": HEADER + BODY.replace("\n", ",\n"),
    "pasted twice": CLEAN.replace("P4", HEADER + "P4"),
    "totals": CLEAN + "Total,38.98,11071.85,,4.15\n",
    "statistics": CLEAN + "\nMean,4.9,1384,,0.5\nSD,9.5,890,,0.3\n",
    "more statistics": CLEAN + "Mean (n=8),4.9,1384,,0.5\nStd. Error,3.4,315,,0.1\n%RSD,194,64,,60\n",
    "extremes": CLEAN + "Min,-11.25,512.5,,0.11\nMax,20.1,3001.5,,0.92\n",
    "average": CLEAN + ",,,,\nAverage value,4.9,1384,,0.5\n",
    "unlabelled sums": CLEAN + f",{sum(TEMP):.2f},{sum(MASS):.2f},,{sum(Y):.2f}\n",
    "footnote": CLEAN + "\nSource: rig 2,,,,\n",
    "code fence": "```csv\n" + CLEAN + "```\n",
    "thousands": CLEAN.replace("2409.4", '"2,409.4"').replace("1589.0", '"1,589"'),
    "thousands points": GERMAN.replace("2409,4", "2.409,4").replace("1589,0", "1.589"),
    "thousands spaces": GERMAN.replace("2409,4", "2\u202f409,4"),
    "other minus signs": CLEAN.replace("-2.5", "\N{MINUS SIGN}2.5").replace("-11.25", "(11.25)"),
    "percent and money": CLEAN.replace("0.49", "49%").replace("623.7", "$623.70"),
    "one typed comma": CLEAN.replace("3.79", '"3,79"'),
    "case of labels": CLEAN.replace("2409.4,low", "2409.4,LOW "),
}


@pytest.mark.parametrize("form", SAME)
def test_a_file_saved_another_way_gives_the_same_table(form):
    assert read(SAME[form]).digest == read(CLEAN).digest


@pytest.mark.parametrize("form", ["title", "units", "totals", "footnote", "unlabelled sums"])
def test_lines_that_are_skipped_get_a_note(form):
    assert any("line" in note.lower() for note in read(SAME[form]).notes)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["Temperature (°C)", "Größe", "ñ°", "mg/m³", "naïve"])
def test_western_names_need_no_option(encoding, name):
    table = read(f"{name},y\n1.5,2\n3.5,7\n".encode(encoding))
    assert table.columns[0].name == name
    assert any("cp1252" in note and '"encoding"' in note for note in table.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1250", "długość szerokość"),
        ("cp1251", "температура"),
        ("cp932", "サンプル温度"),
        ("gbk", "样品温度压力"),
        ("mac_roman", "Größe"),
    ],
)
def test_another_code_page_is_named_and_spoils_neither_numbers_nor_unicode(encoding, name):
    text = CLEAN.replace("temp", name)
    assert read(text.encode(encoding), encoding=encoding).columns[1].name == name
    assert read(text, encoding=encoding).columns[1].name == name
    assert read(text.encode(encoding)).columns[1].values.tolist() == TEMP


def test_a_letter_past_ascii_is_found_at_the_end_of_a_long_file():
    assert read(("c,y\n" + "aaaaaaaaaa,1\n" * 20_000 + "é,2\n").encode("cp1252")).column("c").levels[1] == "é"


@pytest.mark.parametrize("encoding", ["klingon", "utf-16", "utf-32"])
def test_an_encoding_that_is_unknown_or_cannot_be_the_files_is_refused(encoding):
    with pytest.raises(InputError, match=encoding):
        read("é,y\n1,2\n".encode("cp1252"), encoding=encoding)


def test_rows_keep_their_numbers_past_an_empty_row():
    assert read("a,b\n\n1,2\n,\n3,4\nNA,NA\n").rows.tolist() == [1, 3, 4]


def test_a_file_without_header_numbers_its_columns_and_keeps_its_first_row():
    table = read(BODY)
    assert list(table.by_name) == ["1", "2", "3", "4", "5"]
    assert values(table)["2"] == TEMP
    assert "header=1" in table.notes[0]


@pytest.mark.parametrize("header", ["900,902,904,906", "0,1,2,3", "2001,2002,2003,yield"])
def test_a_header_of_numbers_is_a_header(header):
    rows = np.random.default_rng(0).random((8, 4)).round(3)
    table = read(header + "\n" + "\n".join(",".join(map(str, row)) for row in rows))
    assert list(table.by_name) == header.split(",")
    assert len(table.rows) == 8


def test_header_overrides_the_guess():
    assert values(read("7,3\n1,2\n4,5\n", header=1)) == {"7": [1, 4], "3": [2, 5]}
    assert len(read("a,b\nc,d\ne,f\n", header=0).rows) == 3
    assert values(read("x,y\n\na,b\n1,2\n", header=3)) == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match="Line 40"):
        read(CLEAN, header=40)


@pytest.mark.parametrize(
    "text", ['"a","b"\n"r 1",1.5,2\n"r 2",3.5,4\n', '"a" "b"\n"1" 1.5 2\n"2" 3.5 4\n', ",a,b\nx,1.5,2\ny,3.5,4\n"]
)
def test_row_names_do_not_shift_the_columns(text):
    table = read(text)
    assert (values(table)["a"], values(table)["b"]) == ([1.5, 3.5], [2, 4])
    assert table.columns[0].name == "row names"


def test_repeated_names_are_told_apart_by_their_group_or_a_number():
    assert list(read("before,,after,\nw,h,w,h\n1,5,3,4\n2,1,7,2\n").by_name) == [
        "before w",
        "before h",
        "after w",
        "after h",
    ]
    assert list(read("w,w,w (2)\n1,5,3\n").by_name) == ["w", "w (3)", "w (2)"]


@pytest.mark.parametrize("text", ["depth\n1,5\n2,25\n", "depth\n1.5\n2.25\n", "weld depth\n1,5\n2,25"])
def test_a_single_column_is_not_split(text):
    assert list(values(read(text)).values()) == [[1.5, 2.25]]


def test_a_tab_before_a_quoted_name_does_not_hide_aligned_columns():
    table = read('18.0   8   3504.\t"ford pinto"\n15.0   6   ?    \t"fiat 128"\n')
    assert values(table)["2"] == [8, 6]
    assert table.column("4").levels == ("fiat 128", "ford pinto")


def test_odd_names_stay_as_they_are():
    names = ["<script>", "=1+1", "a,b", "ñ°", "[bold]"]
    assert list(read(",".join(f'"{name}"' for name in names) + "\n1,5,3,4,2\n").by_name) == names


def test_a_first_row_of_readings_under_the_limit_is_not_taken_for_units():
    assert len(read("s,b,c\nA,ND,<1\nB,5,6\nC,8,9\nD,1,1\n").rows) == 4


def test_a_short_row_is_padded_with_a_note():
    table = read(CLEAN.replace(",mid,0.34", ""))
    assert np.isnan(table.column("y").values).tolist() == [row == 3 for row in range(8)]
    assert "Line 5 ends early" in table.notes[0]


def test_an_ambiguous_number_gets_a_note():
    table = read('a,b\n"1,234",1\n987,2\n')
    assert values(table)["a"] == [1234, 987]
    assert '"1,234" is read as 1234' in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("3.79", "3,79"), "Line 4 has 6 cells"),
        ("a,b\n7,5,2\n3,25,4\n", "Line 2 has 3 cells"),
        (CLEAN.replace("P2", '"P2'), "opens on line 4"),
        ("a b c\n1 2 3\n4 5\n6 7 8\n9 1 2\n3 4 5\n7 7 1\n", "Line 3 has 2 cells"),
        ("", "empty"),
        (" \n,,\n", "empty"),
        (HEADER, "no rows"),
        ('[{"a": 1}]', "not a table"),
        ("<!DOCTYPE html><p>", "not a table"),
        (bytes(range(256)) * 4, "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], "gzip"),
    ],
)
def test_a_file_that_cannot_be_read_safely_is_refused_with_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_path_that_is_no_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


def test_single_quotes_enclose_a_separator_and_apostrophes_stay():
    assert read("c,y\n'a, b',1\n'd',2\n").column("c").levels == ("a, b", "d")
    assert read("c,d,y\nd'Or,5',1\nO'Neil,6',2\n").column("d").levels == ("5'", "6'")
    assert read("c,y\n't Hooft,1\nO'Neil,2\n").column("c").levels == ("'t Hooft", "O'Neil")


def test_a_last_row_named_max_is_data():
    assert len(read(CLEAN.replace("P7", "Max")).rows) == 8


def test_a_percent_sign_on_only_some_numbers_gets_a_note():
    assert "% sign" in read("a,b\n5%,1\n10,4\n15%,2\n").notes[0]
    assert read("a,b\n5%,1\n0.1,4\n15%,2\n").notes == ()
