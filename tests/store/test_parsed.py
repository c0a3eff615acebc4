import dataclasses

import numpy as np
import pytest

from leanfit.data.dataset import read_for_job
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column, Table
from leanfit_service.store import datasets, jobs, parsed, table_codec
from leanfit_service.store.table_codec import decode_table, encode_table

ROWS = (
    f"{10**20 + row};{row},5;{'<0,5' if row % 7 == 0 else row};2024-03-{row + 1:02};{('mäßig', 'NA', 'EU')[row % 3]};"
    f"{'n.x.' if row == 4 else row * row};{row} mm;{('01', '02')[row % 2]}\n"
    for row in range(24)
)
CONTENT = ("id;dose;lead;day;region;odd;width;y\n" + "".join(ROWS)).encode()


def spelt_out(value):
    """With every type, and the parts of every message."""
    if dataclasses.is_dataclass(value):
        return type(value), [spelt_out(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, np.ndarray):
        return value.dtype, value.tobytes()
    if isinstance(value, Message):
        return Message, spelt_out(value.parts)
    return type(value), list(map(spelt_out, value)) if isinstance(value, tuple) else value


@pytest.mark.parametrize("target", ["y", "region"])
def test_a_kept_table_is_the_parsed_one_in_every_field(database, monkeypatch, target):
    monkeypatch.setattr(table_codec, "PIECE_BYTES", 500)
    dataset = datasets.add_dataset(database, CONTENT, "t.csv", ReadOptions(), {"rows": 24, "columns": []}).id
    spec = JobSpec(target=target)
    for _ in range(2):
        parsed.keep_table(database, dataset, spec, parsed.table_for(database, dataset, spec))
        monkeypatch.setattr(parsed, "read_for_job", None)
    job = jobs.add_job(database, dataset, spec)
    parsed.prune_tables(database)
    kept = parsed.table_for(database, dataset, spec)
    assert spelt_out(kept) == spelt_out(read_for_job(CONTENT, spec))
    assert isinstance(kept.column("odd").fault, Message)
    jobs.cancel_job(database, job.id)
    parsed.prune_tables(database)
    monkeypatch.setattr(parsed, "read_for_job", lambda *_: "parsed anew")
    assert parsed.table_for(database, dataset, spec) == "parsed anew"


def test_labels_of_every_type_come_back_as_they_were():
    levels = (True, 1, 1.5, 10**30, "1", "\udcff")
    table = Table((Column("a", "category", np.arange(6.0), levels),), np.arange(1, 7))
    assert spelt_out(decode_table(list(encode_table(table)))) == spelt_out(table)
