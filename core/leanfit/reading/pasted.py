"""The predictions that stand to the right of trials which were pasted from `suggest`. They are not data."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from leanfit.reading.numbers import number_of
from leanfit.table import BLANK, Table

_FIRST = "_prediction"
"""The end of the first of their headings."""
_LAST = ("chance", "candidate")
_FEWEST_ROWS = 5
"""`suggest` needs so many trials, so a paste comes no sooner."""


def without_predictions(rows: Sequence[Sequence[Any]]) -> tuple[list[Sequence[Any]], list[int]]:
    """The rows, and the places of those that were cut back. A header that was pasted too becomes an empty row."""
    kept, cut, width = list(rows), [], 0
    for place, row in enumerate(rows):
        if len(row) <= width:
            continue
        if place < _FEWEST_ROWS or row[width] == "":
            width = max(width, _filled_width(row))
        elif (is_header := str(row[width]).endswith(_FIRST)) or _is_prediction(row[width:]):
            kept[place] = () if is_header else row[:width]
            cut.append(place)
        else:
            width = _filled_width(row)
    return kept, cut


def _filled_width(row: Sequence[Any]) -> int:
    return next((place for place in range(len(row), 0, -1) if row[place - 1] != ""), 0)


def _is_prediction(cells: Sequence[Any]) -> bool:
    """A number and then the ends of its interval, or a class and then chances that add up to 1.

    Some are fractions, as the pieces of numbers that were split at their decimal commas are not.
    """
    first, *others = (np.nan if (n := number_of(cell, _mark_of(cell))) is None else n for cell in cells[:30])
    if len(others) < 2 or not any(number % 1 > 0 for number in others):
        return False
    return others[0] <= first <= others[1] or any(abs(total - 1) < 1e-6 for total in accumulate(others))


def _mark_of(cell: Any) -> str:
    return "," if "," in str(cell) else "."


def prediction_columns(table: Table) -> list[str]:
    """Those that were pasted under their own headings. They stand last, and the first trials have none."""
    names = list(table.by_name)
    outcomes = {
        place: column.name.removesuffix(_FIRST)
        for place, column in enumerate(table.columns[:-2])
        if column.name.endswith(_FIRST) and (BLANK in column.levels or np.isnan(column.values).any())
    }
    starts = [place for place, name in outcomes.items() if names[place + 1].startswith((f"{name}_low", f"{name}_p_"))]
    prefixes = (*(f"{outcomes[place]}_" for place in starts), *_LAST)
    return [name for name in names[starts[0] :] if name.startswith(prefixes)] if starts else []
