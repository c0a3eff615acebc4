import gzip
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import sparse

from leanfit.errors import InputError, LimitError
from leanfit.reading import limits, read_table
from leanfit.reading import parquet as parquet_reader
from leanfit.reading.arrow import arrow_cells
from leanfit.spec.job import parse_spec
from leanfit.spec.reading import ReadOptions


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "sample": [f"S{i}" for i in range(12)],
            "day": pd.date_range("2024-01-25", periods=12),
            "x": np.where(np.arange(12) == 3, np.nan, random.normal(size=12).round(9)),
            "count": random.integers(0, 5, 12),
            "grade": ["b", "a", None, "c"] * 3,
        }
    )


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def test_every_format_gives_the_same_table(frame):
    frame.to_excel(excel := io.BytesIO(), index=False, startrow=2, startcol=1)
    sources = [frame.to_csv(index=False).encode(), excel.getvalue(), frame.to_parquet(), pa.table(frame)]
    sources += [frame.convert_dtypes(), frame.astype(object), frame.astype({"grade": "category"})]
    assert [read_table(source).digest for source in sources] == [read_table(frame).digest] * len(sources)
    assert [column.kind for column in read_table(frame).columns] == ["id", "date", "number", "number", "category"]


@pytest.mark.parametrize("make", [np.array, sparse.csr_matrix, sparse.coo_array, np.ndarray.tolist, np.asfortranarray])
def test_an_array_has_numbered_columns_and_no_identifiers(make):
    array = np.arange(30.0).reshape(3, 10).T
    table = read_table(make(array))
    assert [(column.name, column.kind) for column in table.columns] == [(name, "number") for name in "123"]
    np.testing.assert_array_equal([column.values for column in table.columns], array.T)


def test_a_frame_keeps_its_empty_rows_and_is_not_shared():
    frame = pd.DataFrame({"a": [1.0, np.nan, 3.0]})
    column = read_table(frame).columns[0]
    np.testing.assert_array_equal(column.values, [1, np.nan, 3])
    assert not np.shares_memory(column.values, frame["a"].to_numpy())


@pytest.mark.parametrize("source", [np.zeros(3), np.zeros((0, 2)), np.zeros((2, 0)), np.ones((2, 2), complex), None, 3])
def test_what_is_no_table_is_refused(source):
    with pytest.raises(InputError):
        read_table(source)


@pytest.mark.parametrize("row", [{"a": 1}, [{"a": 1}], pd.Series({"a": 1})])
def test_one_row_of_named_values_is_told_how_to_become_a_table(row):
    with pytest.raises(InputError, match=r"not a (dict|1-D \w+)\. .*pandas\.DataFrame\(\[row\]\)"):
        read_table(row)


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named():
    first, second = [["a", "y"], *[[i * i, 1.5] for i in range(6)]], [["b", "z"], *[[i * i, 2.5] for i in range(6)]]
    data = workbook(About=[["Made in May"]], Empty=[], First=first, Second=second)
    assert list(read_table(data).by_name) == ["a", "y"]
    assert '"sheet"' in read_table(data).notes[0]
    assert list(read_table(data, target="z").by_name) == ["b", "z"]
    for sheet in ("Second", "4"):
        assert list(read_table(data, ReadOptions(sheet=sheet)).by_name) == ["b", "z"]
    with pytest.raises(InputError, match='Did you mean "Second"'):
        read_table(data, ReadOptions(sheet="Secnd"))
    with pytest.raises(InputError, match="not a workbook"):
        read_table(b"a\n1\n", ReadOptions(sheet="First"))


def test_a_sheet_may_mix_numbers_text_numbers_and_errors():
    table = read_table(workbook(Data=[["a", "b"], [1.234, 1], ["2,5", 4], ["#DIV/0!", 2], [" 7 ", 9]]))
    np.testing.assert_array_equal(table.column("a").values, [1.234, 2.5, np.nan, 7])


def test_an_old_binary_workbook_is_read_past_its_empty_sheet_and_title():
    days = pd.date_range("2024-01-25", periods=6)
    temperatures = [20.5, 19.5, 18.5, 17.5, None, 15.5]
    saved = pd.DataFrame({"day": days, "batch": list("AAABBB"), "temp °C": temperatures, "y": np.arange(6) ** 2 / 4})
    assert read_table(Path(__file__).with_name("synthetic.xls")).digest == read_table(saved).digest


def test_a_cell_merged_over_rows_counts_for_each():
    rows = [["temp", "y"], [180, 1.5], [None, 2.5], [None, 0.5], [220, 4.5], [None, 3.5], [None, 7.5]]
    book = openpyxl.load_workbook(io.BytesIO(workbook(Data=rows)))
    for cells in ("A2:A4", "A5:A6"):
        book["Data"].merge_cells(cells)
    book.save(stream := io.BytesIO())
    table = read_table(stream.getvalue())
    np.testing.assert_array_equal(table.column("temp").values, [180, 180, 180, 220, 220, np.nan])
    assert "merged" in table.notes[0]


ARFF = """% A comment, with 'a quote
@RELATION parts
@attribute 'wall size' numeric
@attribute level {0,1,2}
@attribute class {ok,'not, ok'}

@data
1.5,\t2,ok,
?,,0,'not, ok'
% another
{0 3.5}
"""


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_arff_rows_may_be_dense_sparse_or_have_a_comma_too_many(pack):
    size, level, label = read_table(pack(ARFF.encode())).columns
    np.testing.assert_array_equal(size.values, [1.5, np.nan, 3.5])
    assert (size.name, level.levels, level.values.tolist()) == ("wall size", (0, 2), [1, 0, 0])
    assert (label.levels, label.values.tolist()) == (("not, ok", "ok"), [1, 0, 1])


@pytest.mark.parametrize("row", ["1,2,ok,ok", "1,2", "{7 1}"])
def test_a_wrong_arff_row_is_refused_by_its_line(row):
    with pytest.raises(InputError, match="Line 12"):
        read_table((ARFF + row).encode())


def test_damaged_files_are_refused(frame):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("a.csv", "a\n1\n")
    for data in (workbook(A=[[1]])[:-40], frame.to_parquet()[:-40], archive.getvalue(), b"\xd0\xcf\x11\xe0" * 200):
        with pytest.raises(InputError, match=r"damaged|zip archive"):
            read_table(data)


def test_files_are_limited_in_size_also_once_unpacked(monkeypatch, tmp_path):
    text = b"a,b\n" + b"1,2\n" * 30_000
    (tmp_path / "large.csv").write_bytes(text)
    packed = [gzip.compress(text), workbook(A=[[1, 2]] * 2000)]
    packed.append(pd.DataFrame({"a": np.zeros(30_000)}).to_parquet(use_dictionary=False))
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    assert max(map(len, packed)) < 100_000
    for source in (text, tmp_path / "large.csv", *packed):
        with pytest.raises(LimitError, match="limit"):
            read_table(source)


def test_tables_past_the_limits_of_shape_are_refused_before_they_are_built():
    far_corner = openpyxl.Workbook()
    far_corner.active["A1"] = far_corner.active["XFD1048576"] = 1
    far_corner.save(stream := io.BytesIO())
    wide = b"1," * 65_000 + b"1\n"
    ragged = b"a," * 9_999 + b"a\n" + b"1,2\n" * 6_000
    for source in (stream.getvalue(), wide, wide.replace(b",", b" "), ragged, sparse.eye(10_000)):
        with pytest.raises(LimitError, match=r"limit of (65|50,000),000"):
            read_table(source)


def test_a_small_csv_is_read_without_heavy_imports():
    code = (
        "import sys; from leanfit.reading import read_table; read_table(b'a,b\\n1,x\\n');"
        "print({'pandas', 'pyarrow', 'scipy', 'chardet', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_rows_far_longer_than_the_table_are_refused_as_they_are_met():
    with pytest.raises(LimitError, match="70,000 columns"):
        read_table(b"a b\n" + b"1 2\n" * 120 + b"1 " * 70_000)
    with pytest.raises(InputError, match="more cells than the 2 columns"):
        read_table(b"a b\n" + b"1 2\n" * 120 + (b"1 " * 45_000 + b"\n") * 25)


WEIGHTED = """@relation r
@attribute x numeric % in mm
@attribute c {ok,'50% ok'} % the class
@data
1.5,ok % a note, with a comma
2.5,'50% ok',{2}
{0 3.5}, {0.5} % sparse
"""


def test_arff_comments_and_row_weights_are_read_as_weka_reads_them():
    table = read_table(WEIGHTED.encode())
    assert (table.column("x").values.tolist(), table.column("c").levels) == ([1.5, 2.5, 3.5], ("50% ok", "ok"))
    assert table.column(table.settle(parse_spec({"target": "c"})).weights).values.tolist() == [1, 2, 0.5]


def test_parquet_with_uuids_json_and_periods_is_read_with_or_without_pandas(tmp_path):
    months = pd.DataFrame({"month": pd.period_range("2024-01", periods=6, freq="M"), "y": np.arange(6) ** 2 / 4})
    table = pa.table(months).append_column("key", pa.array([bytes([200 + row]) * 16 for row in range(6)], pa.uuid()))
    parquet.write_table(table.append_column("about", pa.array(['{"a": 1}', "[]"] * 3, pa.json_())), tmp_path / "t")
    read = read_table(tmp_path / "t")
    assert [column.kind for column in read.columns] == ["date", "number", "id", "category"]
    assert read.columns[0].values[1] == read_table(months).columns[0].values[1] == pd.Timestamp("2024-02").timestamp()
    code = f"from leanfit.reading import read_table; print(read_table({str(tmp_path / 't')!r}).digest)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == read.digest


def test_repeated_strings_in_parquet_are_never_unpacked_past_the_limit(monkeypatch):
    def saved(column):
        parquet.write_table(pa.table({"c": column}), stream := io.BytesIO(), store_schema=False)
        return stream.getvalue()

    codes = pa.array(np.arange(20_000) % 3)
    strings = pa.DictionaryArray.from_arrays(codes, [letter * 2000 for letter in "abc"])
    lists = saved(pa.ListArray.from_arrays(np.arange(20_001), strings))
    monkeypatch.setattr(limits, "MAX_BYTES", 2**20)
    unpacked = []
    monkeypatch.setattr(parquet_reader, "arrow_cells", lambda c: unpacked.append(c.nbytes) or arrow_cells(c))
    assert read_table(saved(strings)).columns[0].values.tolist() == codes.to_pylist()
    assert unpacked[0] < 2**20
    with pytest.raises(LimitError, match="Unpacked"):
        read_table(lists)
