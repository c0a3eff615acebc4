import json

from leanfit.data.inspection import inspect_table
from leanfit.reading import read_table

FILE = b"""id,day,x,grade,same,blank,mass
1,2024-01-01,1.5,low,7,,10.5
2,2024-01-02,NA,high,7,,11
3,2024-01-03,2.5,low,7,,broken
4,2024-01-04,4,low,7,,12
5,2024-01-05,8,high,7,,13.5
"""


def test_inspection_gives_each_columns_kind_summary_and_fate():
    inspection = json.loads(inspect_table(read_table(FILE)).model_dump_json())
    assert inspection["rows"] == 5
    assert [[c[key] for key in ("name", "kind", "missing", "mean", "left_out")] for c in inspection["columns"]] == [
        ["id", "id", 0, None, "an identifier or row number"],
        ["day", "date", 0, None, "dates or times"],
        ["x", "number", 1, 4.0, None],
        ["grade", "category", 0, None, None],
        ["same", "number", 0, 7.0, "constant"],
        ["blank", "empty", 5, None, "empty"],
        ["mass", "number", 1, 11.75, None],
    ]
    summaries = [column["summary"] for column in inspection["columns"]]
    assert summaries[1:4] == ["2024-01-01 to 2024-01-05", "1.5 to 8, mean 4", "low (3), high (2)"]
    assert 'row 3 has "broken"' in inspection["columns"][-1]["problem"]


def test_a_label_that_is_cut_short_says_so():
    [column, _] = inspect_table(
        read_table(b"steel,y\n" + b"cold rolled and then annealed twice,1\nraw,2\n" * 3)
    ).columns
    assert column.summary == "cold rolled and then anneal... (3), raw (3)"


def test_inspection_shows_the_first_rows_each_guess_and_every_odd_spelling():
    rows = [["n.d.", "<0,5", "-999"], ["kaputt", "n.d.", "-999"], *([f"{row},5"] * 3 for row in range(1, 20))]
    inspection = inspect_table(read_table("\n".join(["Title", "a;b;c", "g;g;mm", *map(";".join, rows)]).encode()))
    assert inspection.first_rows[0] == ["", "0.25", "-999"]
    assert inspection.first_rows[4] == ["3.5"] * 3
    assert inspection.read_as.model_dump(exclude_defaults=True) == {
        "header": 2,
        "skip": 1,
        "separator": ";",
        "decimal": ",",
    }
    assert [(odd.text, odd.count, odd.columns, odd.read_as) for odd in inspection.odd_spellings] == [
        ("n.d.", 2, ["a", "b"], "unread"),
        ("kaputt", 1, ["a"], "unread"),
        ("-999", 2, ["c"], "number"),
        ("<0,5", 1, ["b"], "low"),
    ]
