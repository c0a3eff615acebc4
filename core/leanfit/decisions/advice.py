"""The answer of `optimize` or `suggest`, as plain data."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from leanfit.arrays import Floats
from leanfit.decisions.digits import rounded_chance, rounded_outcome
from leanfit.decisions.entries import Limit
from leanfit.decisions.forecasts import Forecast
from leanfit.prediction.joint import heading
from leanfit.prediction.sheet import as_records, csv_cell
from leanfit.reading.labels import text_of
from leanfit.reading.raw_table import distinct_names
from leanfit.result import Label, Record, Text
from leanfit.tasks.prediction import Sheet

CHANCE, CANDIDATE = "chance", "candidate"
Row = dict[str, Label | None]


class Advice(Record):
    rows: list[Row]
    """Best first, all with the same columns. None is a cell that is left blank."""
    settings: list[str]
    """The columns that are to be set."""
    outcomes: dict[str, dict[str, str]]
    """For each outcome, its columns by their part: `prediction`, then `low` and `high`, or `p_` and each class."""
    chance: str | None = None
    """The column of the chance of meeting every requirement, if there is any."""
    idle: list[str] = Field(default_factory=list)
    """Columns that the model does not need for these goals."""
    candidates: list[int] | None = None
    """Each row's place among the candidates, from 0."""
    warnings: list[Text] = Field(default_factory=list)
    """To be read before the advice is followed."""
    notes: list[Text] = Field(default_factory=list)
    separator: str = ","
    decimal: str = "."
    """As the table of trials has them."""

    def rounded_rows(self) -> list[Row]:
        """For a sheet. The settings stay as they were judged."""
        rows = [dict(row) for row in self.rows]
        for row in rows:
            for names in self.outcomes.values():
                shown = rounded_outcome({part: row[name] for part, name in names.items()})
                row |= {names[part]: cell for part, cell in shown.items()}
            if self.chance and isinstance(chance := row[self.chance], float):
                row[self.chance] = rounded_chance(chance)
        return rows

    def csv(self, bare: bool = False) -> bytes:
        """UTF-8, which a spreadsheet opens without running any of it. If `bare`, with no header and no predictions."""
        names, first = list(self.rows[0]), next(name for parts in self.outcomes.values() for name in parts.values())
        names = names[: names.index(first)] if bare else names
        lines: list[Sequence[Label | None]] = [names] * (not bare)
        lines += [[row[name] for name in names] for row in self.rounded_rows()]
        return b"".join(self.separator.encode().join(map(self._cell, line)) + b"\n" for line in lines)

    def _cell(self, value: Label | None) -> bytes:
        if isinstance(value, str):
            return csv_cell(value, self.separator)
        text = text_of(value).replace(".", self.decimal)
        return (f'"{text}"' if self.separator in text or (not text and self.separator == " ") else text).encode()


def chance_of(forecasts: Mapping[str, Forecast], required: Mapping[str, Limit], count: int) -> Floats:
    """(count,): of meeting every requirement, if the outcomes' errors are unrelated."""
    return math.prod((forecasts[name].chance(limit) for name, limit in required.items()), start=np.ones(count))


def advice_of(
    lead: Sequence[Row], settings: Sequence[str], forecasts: Mapping[str, Forecast], chances: Floats | None, more: Sheet
) -> Advice:
    """The cells in `lead`, then each outcome's columns, the chance and `more`. A name that is taken gets a number."""
    sheets = {outcome: forecast.columns() for outcome, forecast in forecasts.items()}
    wanted = [(heading(outcome, part), cells) for outcome, sheet in sheets.items() for part, cells in sheet.items()]
    wanted += [*([] if chances is None else [(CHANCE, chances)]), *more.items()]
    names = distinct_names([*lead[0], *(name for name, _ in wanted)])[0][len(lead[0]) :]
    records = as_records(dict(zip(names, (cells for _, cells in wanted), strict=True)))
    given = iter(names)
    outcomes = {outcome: {part: next(given) for part in sheet} for outcome, sheet in sheets.items()}
    rows = [own | record for own, record in zip(lead, records, strict=True)]
    return Advice(rows=rows, settings=settings, outcomes=outcomes, chance=None if chances is None else next(given))


def percent(chance: float) -> str:
    """Rounded down, so that it never reads as more than it is."""
    return "under 1%" if chance < 0.01 else f"{math.floor(100 * chance + 1e-9)}%"
