"""A table in memory reaches a service as the very table that a local job reads."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from leanfit.data.dataset import read_for_job
from leanfit.errors import InputError
from leanfit.interface.keywords import job_inputs
from leanfit.interface.sending import job_to_send

ROWS = 24
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 3))
Y = X[:, 0] + RANDOM.normal(size=ROWS)


def cycled(*cells):
    return [cells[row % len(cells)] for row in range(ROWS)]


FRAME = pd.DataFrame(
    {
        "y": Y,
        "single": X[:, 1].astype(np.float32),
        "count": pd.array(cycled(3, None, 1, 7), "Int64"),
        "huge": cycled(2**60 + 1, 2**60 + 3),
        "word": cycled("zinc", "iron", None, "größe"),
        "mixed": cycled(1.5, "<0.1", 3, None, "n/a", 2.25),
        "text numbers": cycled("1,5", "2,25", "007"),
        "grade": pd.Categorical(cycled("low", "high", None), ["low", "unused", "high"], ordered=True),
        "line": pd.Categorical(cycled(30, 10, 20)),
        "band": pd.cut(X[:, 2], 3),
        "flag": cycled(True, False),
        "maybe": cycled(True, None, False),
        "moment": pd.date_range("2024-03-30", periods=ROWS, freq="7h", tz="Europe/Paris"),
        "day": cycled(datetime.date(2024, 1, 2), None, datetime.date(2023, 5, 6)),
        "month": pd.period_range("2020-01", periods=ROWS, freq="M"),
        "wait": pd.to_timedelta(np.arange(ROWS) % 5, "min"),
        "price": cycled(Decimal("1.10"), Decimal("22.5")),
        "lists": cycled([1], [2, 3]),
        "nothing": cycled(None),
        "endless": cycled(1.0, np.inf, 2.0),
        7: X[:, 2],
    }
).set_axis(range(100, 100 + ROWS))
PLAIN = pd.DataFrame(X, columns=["a", "b", "c"])
CASES = {
    "every kind of column": (FRAME, {"target": "y"}),
    "names twice": (PLAIN.assign(y=Y).set_axis(["a", "a", "", "y"], axis=1), {"target": "y"}),
    "an array and a vector": (X, {"target": Y}),
    "an array of objects": (FRAME[["single", "word", "mixed"]].to_numpy(), {"target": cycled("good", "bad")}),
    "an array's own column": (X, {"target": "3"}),
    "a sparse matrix": (sparse.csr_array(X.round()), {"target": cycled(0, 1)}),
    "vectors": (PLAIN, {"target": cycled(True, False), "groups": cycled("p", "q", "r"), "time": FRAME.moment.array}),
    "a namesake": (PLAIN, {"target": Y, "weights": pd.Series(cycled(1, 2), name="a")}),
    "two targets": (PLAIN, {"target": pd.DataFrame({"p": Y, "q": cycled("x", "y")})}),
    "transposed": (PLAIN.assign(y=Y).T, {"target": "y", "transpose": True}),
    "a transposed array": (X.T, {"target": "1", "transpose": True}),
    "Arrow": (pa.table({"a": X[:, 0], "word": cycled("u", "v"), "y": Y}), {"target": "y"}),
}


def facts(table):
    columns = [
        (
            each.name,
            each.kind,
            np.nan_to_num(each.values, nan=-9).tolist(),
            each.levels,
            each.spellings,
            each.numbered and each.name in table.numbers,
            each.fault,
        )
        for each in table.columns
    ]
    return columns, table.notes, table.numbers, table.rows.tolist()


@pytest.mark.parametrize("case", CASES)
def test_the_file_that_is_sent_reads_as_the_table_in_memory(case):
    data, keys = CASES[case]
    table, spec, _ = job_inputs(data, keys)
    content, _, sent = job_to_send(data, keys)
    assert (facts(read_for_job(content, sent)), sent) == (facts(table), spec)


def test_a_vector_beside_a_file_is_refused_rather_than_lost(tmp_path):
    PLAIN.to_csv(tmp_path / "plain.csv", index=False)
    with pytest.raises(InputError, match=r"cannot be sent.*Pass a DataFrame"):
        job_to_send(tmp_path / "plain.csv", {"target": Y})
