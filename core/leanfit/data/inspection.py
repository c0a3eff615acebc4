"""How a table was read, for its user to check."""

from datetime import datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from leanfit.arrays import Floats
from leanfit.data.checks import ask_about_codes, missing_codes, note_thousands
from leanfit.data.roles import why_unusable
from leanfit.data.summary_rows import summary_rows
from leanfit.reading.dates import DAY
from leanfit.reading.labels import text_of
from leanfit.reading.missing import NO_CODES
from leanfit.result import Text
from leanfit.spec.reading import ReadOptions
from leanfit.table import Column, Kind, Table

_SHOWN_LEVELS = 4
_SHOWN_CHARACTERS = 30
_SHOWN_ROWS = 5
_SHOWN_COLUMNS = 200
_SHOWN_SPELLINGS = 50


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


class OddSpelling(BaseModel):
    """A cell among numbers that is none, or that may be a code. `missing` or `undetected` settles what it means."""

    model_config = ConfigDict(frozen=True)

    text: str
    count: int = Field(description="The number of such cells.")
    columns: list[str]
    read_as: Literal["unread", "low", "high", "number"] = Field(
        description="An unread cell stops a job that uses its column, and so does a number until `missing` settles it. "
        "Low and high are beyond a detection limit."
    )


class Inspection(BaseModel):
    model_config = ConfigDict(frozen=True)

    rows: int
    columns: list[ColumnSummary]
    notes: list[Text] = Field(description="What the reader guessed, and what looks wrong.")
    first_rows: list[list[str]] = Field([], description="Five rows of up to 200 columns, as read. Missing is empty.")
    sheets: list[str] = Field([], description="A workbook's sheets.")
    read_as: ReadOptions = Field(ReadOptions(), description="The reading keys as used, whether given or guessed.")
    odd_spellings: list[OddSpelling] = Field([], description="Up to 50, those that stop a job first.")


def inspect_table(table: Table) -> Inspection:
    coded = missing_codes(table.columns)
    questions = [] if NO_CODES in table.read_as.missing else ask_about_codes(coded, table)
    rows = range(min(_SHOWN_ROWS, len(table.rows)))
    return Inspection(
        rows=len(table.rows),
        columns=[_summarise(column) for column in table.columns],
        notes=[*table.notes, *note_thousands(table), *_note_summaries(table), *questions],
        first_rows=[[_as_read(column, row) for column in table.columns[:_SHOWN_COLUMNS]] for row in rows],
        sheets=list(table.sheets),
        read_as=table.read_as,
        odd_spellings=_odd_spellings(table, coded),
    )


def _note_summaries(table: Table) -> list[str]:
    rows = table.rows[summary_rows(table)]
    more = f", like {len(rows) - 1:,} more" if len(rows) > 1 else ""
    return [f"Row {rows[0]} only sums up other rows{more}. A job leaves such rows out."] if len(rows) else []


def _as_read(column: Column, row: int) -> str:
    value = float(column.values[row])
    if value != value:
        return ""
    if column.levels:
        return _shortened(str(column.levels[int(value)]))
    return _moment(value) if column.kind == "date" else f"{value:.15g}"


def _odd_spellings(table: Table, coded: dict[Column, float]) -> list[OddSpelling]:
    found: dict[tuple[str, str], dict[str, int]] = {}
    for column in table.columns:
        for odd in column.odd:
            counts = found.setdefault((odd.text, odd.read_as), {})
            counts[column.name] = counts.get(column.name, 0) + odd.cells
    for column, code in coded.items():
        found.setdefault((text_of(code), "number"), {})[column.name] = int(np.count_nonzero(column.values == code))
    ranked = sorted(found, key=lambda key: (key[1] != "unread", key[1] != "number", -sum(found[key].values())))
    return [
        OddSpelling(text=key[0], read_as=key[1], count=sum(found[key].values()), columns=list(found[key]))
        for key in ranked[:_SHOWN_SPELLINGS]
    ]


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
