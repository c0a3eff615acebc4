import numpy as np
import pandas as pd
import pytest

from leanfit.data.dataset import build_dataset, read_for_job
from leanfit.data.inspection import inspect_table
from leanfit.data.summary_rows import summary_rows
from leanfit.reading import read_table
from leanfit.spec.job import parse_spec


def samples(rows=40, seed=0):
    numbers = np.random.default_rng(seed).normal([10, 200, 50], [2, 5, 9], (rows, 3)).round(2)
    return pd.DataFrame(numbers, columns=["a", "b", "y"]).assign(name=[f"S{row}" for row in range(rows)]).iloc[:, ::-1]


def with_summaries(frame, lines, size=8):
    parts = []
    for start in range(0, len(frame), size):
        block = frame[start : start + size]
        figures = [{"name": label.format(start), **block[["a", "b", "y"]].agg(how).round(2)} for label, how in lines]
        parts += [block, pd.DataFrame(figures)]
    return pd.concat([*parts, frame[:1].assign(name="last", y=51.5)]).to_csv(index=False).encode()


@pytest.mark.parametrize(
    "lines",
    [
        [("Subtotal", "sum")],
        [("Mean", "mean"), ("SD", "std"), ("n", "count")],
        [("Std. Dev.", "std"), ("Average", "mean")],
        [("Lot {} Total", "sum")],
        [("Mean of lot {}", "mean")],
        [("", "sum")],
        [("", "mean"), ("", "std")],
        [("Subtotal", "median")],
    ],
    ids=str,
)
def test_a_job_drops_the_rows_that_sum_up_others(lines):
    frame, spec = samples(), parse_spec({"target": "y"})
    table = read_for_job(with_summaries(frame, lines), spec)
    dataset = build_dataset(table, spec)
    assert dataset.problem.y.tolist() == [*frame["y"], 51.5]
    assert any(f"Dropped {5 * len(lines)} rows" in note and "row 9" in note for note in dataset.notes)
    assert any(note.startswith("Row 9 only sums up") for note in inspect_table(table).notes)


def test_a_large_tables_last_row_of_sums_needs_no_label():
    frame = samples(12_000)
    frame.loc[len(frame)] = frame[["a", "b", "y"]].sum()
    for columns in (frame, frame[["a", "b", "y"]]):
        assert np.flatnonzero(summary_rows(read_table(columns))).tolist() == [12_000]


def test_a_centre_point_or_a_row_of_flags_with_no_name_is_data():
    design = b"name,a,b,c,y\nS1,1,1,9,5\nS2,3,1,5,7\nS3,1,3,5,6\nS4,3,3,9,9\n,2,2,7,8.5\nS6,1,1,9,5.5\n"
    flags = b"name,a,b,c\nS1,0,1,0\nS2,1,0,1\n,1,1,1\nS4,0,0,1\nS5,1,0,0\n"
    assert not any(summary_rows(read_table(table)).any() for table in (design, flags))


@pytest.mark.parametrize(
    "labels",
    [
        ["poor", "average", "good", "best"],
        ["Dissolved", "Dissolved", "Total"],
        ["min", "max", "mean"],
        ["A", "B", None],
    ],
    ids=str,
)
def test_labels_that_only_sound_like_summaries_are_data(labels):
    for seed in range(50):
        frame = samples(seed=seed).assign(name=np.resize(np.array(labels, object), 40))
        assert not summary_rows(read_table(frame)).any()
        assert not summary_rows(read_table(frame[["name", "y"]])).any()
