"""How a table was read, for its user to check."""

from datetime import datetime, timedelta

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from leanfit.arrays import Floats
from leanfit.data.reading.dates import DAY
from leanfit.data.roles import why_unusable
from leanfit.data.suspicions import note_misreadings, note_missing_codes
from leanfit.data.table import Column, Kind, Table
from leanfit.result import Text

_SHOWN_LEVELS = 4
_SHOWN_CHARACTERS = 30


class ColumnSummary(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    kind: Kind
    missing: int = Field(description="The number of cells with no value.")
    distinct: int = Field(description="The number of different values.")
    mean: float | None = None
    min: float | None = None
    max: float | None = None
    summary: str = Field(description="The range or the commonest labels, in words.")
    left_out: str | None = Field(None, description="Why a job would not use the column as a feature.")
    problem: Text | None = Field(None, description="What stops a job that uses the column, and the way out.")


class Inspection(BaseModel):
    model_config = ConfigDict(frozen=True)

    rows: int
    columns: list[ColumnSummary]
    notes: list[Text] = Field(description="What the reader guessed, and what looks wrong.")


def inspect_table(table: Table) -> Inspection:
    return Inspection(
        rows=len(table.rows),
        columns=[_summarise(column) for column in table.columns],
        notes=[*table.notes, *note_misreadings(table), *note_missing_codes(table.columns)],
    )


def _summarise(column: Column) -> ColumnSummary:
    present = column.values[~np.isnan(column.values)]
    distinct = np.unique(present)
    mean = low = high = None
    if not len(present):
        summary = "no values"
    elif column.levels:
        summary = _commonest(column, present)
    elif column.kind == "date":
        summary = " to ".join(_moment(seconds) for seconds in distinct[[0, -1]].tolist())
    elif column.kind == "id":
        summary = f"{distinct[0]:.0f} to {distinct[-1]:.0f}"
    else:
        low, high = distinct[[0, -1]].tolist()
        mean = float(present.mean() if max(-low, high) < 1e290 else np.sum(present / len(present)))
        summary = f"{low:g} to {high:g}, mean {mean:g}"
    return ColumnSummary(
        name=column.name,
        kind=column.kind,
        missing=len(column.values) - len(present),
        distinct=len(distinct),
        mean=mean,
        min=low,
        max=high,
        summary=summary,
        left_out=why_unusable(column),
        problem=column.fault,
    )


def _commonest(column: Column, codes: Floats) -> str:
    counts = np.bincount(codes.astype(np.int64))
    shown = np.argsort(-counts, kind="stable")[: _SHOWN_LEVELS if column.kind == "category" else 1]
    labels = [_shortened(str(column.levels[code])) for code in shown]
    if column.kind != "category":
        return f"{len(counts):,} different, such as {labels[0]}"
    rest = f" and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else ""
    return ", ".join(f"{label} ({counts[code]:,})" for label, code in zip(labels, shown, strict=True)) + rest


def _shortened(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= _SHOWN_CHARACTERS else f"{line[: _SHOWN_CHARACTERS - 3]}..."


def _moment(seconds: float) -> str:
    start = datetime(1970, 1, 1)
    within = min(max(seconds, (datetime.min - start).days * DAY), (datetime.max - start).days * DAY)
    moment = start + timedelta(seconds=round(within))
    return str(moment.time()) if 0 <= seconds < DAY else str(moment).removesuffix(" 00:00:00")
