"""What in a table may fool its user: codes for missing, misread cells, imputed ones."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.errors import listing
from leanfit.reading.footer import TOTAL
from leanfit.reading.labels import text_of
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column, Table

_NINES = re.compile(r"-9+(?:\.9+)?|99+(?:\.9+)?|-?(?:777+|888+|99+[78])")
_MOST_ROW_LABELS = 10_000
_ROUNDING = 0.02


def missing_code(values: Floats) -> float | None:
    """A value such as -200 or 9999 that repeats far outside the others, where it must mean "not measured"."""
    for code in (float(np.fmin.reduce(values)), float(np.fmax.reduce(values))):
        nines = bool(_NINES.fullmatch(text_of(code)))
        if not (nines or code == -1 or (code and code % 100 == 0)):
            continue
        others = np.unique(values[(values != code) & ~np.isnan(values)])
        if np.count_nonzero(values == code) < (2 if nines else 3) or len(others) < (2 if abs(code) >= 99 else 5):
            continue
        gap = np.abs(others - code).min()
        if nines:
            low, high = np.quantile(others, [0.05, 0.95], method="nearest")
            far = gap > high - low
        else:
            # 1, 10, 100, 1000 is a scale.
            far = gap > (1 if code < 0 else 3) * np.ptp(others) and (code < 0 or len(others) >= 10)
        if far or (code <= -99 and others[0] >= 0 and len(others) >= 10):
            return code
    return None


def may_hold_codes(x: Floats) -> Bools:
    """Which columns of `x` (columns, rows) repeat their lowest or highest value, as one with a missing code does."""
    low, high = (x == end.reduce(x, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
    repeated: Bools = (np.count_nonzero(low, axis=1) > 1) | (np.count_nonzero(high, axis=1) > 1)
    return repeated


def note_missing_codes(columns: Iterable[Column]) -> list[str]:
    coded: dict[float, list[str]] = {}
    for column in columns:
        if column.kind == "number" and (code := missing_code(column.values)) is not None:
            coded.setdefault(code, []).append(column.name)
    return [
        Message(
            f"{text_of(code)} repeats far outside the other values of {listing(names, 5)}. "
            "If it means that there is no value, use ",
            Remedy("missing", text_of(code)),
            ".",
        )
        for code, names in list(coded.items())[:3]
    ]


def note_misreadings(table: Table, used: Bools | bool = True) -> list[str]:
    """What the reader may have taken too literally, in the rows that are `used`."""
    return [*_note_summary_rows(table, used), *_note_thousands(table)]


def _note_thousands(table: Table) -> list[str]:
    names = [column.name for column in table.columns if column.kind == "number" and _lost_thousands(column.values)]
    if not names:
        return []
    return [
        Message(
            f"In {listing(names, 5)}, large whole numbers stand beside small ones with three decimals. "
            f"If 1{table.read_as.decimal}234 there means 1234, use ",
            Remedy("decimal", "." if table.read_as.decimal == "," else ","),
            ".",
        )
    ]


def _lost_thousands(values: Floats) -> bool:
    """Whether 955 and 1046 may have been read as 955 and 1.046."""
    if not 100 <= np.fmax.reduce(values) < 1000:
        return False
    fractions = values[values % 1 > 0]
    if len(fractions) < 2 or fractions.min() < 1 or fractions.max() >= 100:
        return False
    return np.array_equal(fractions.round(3), fractions) and not np.array_equal(fractions.round(2), fractions)


def _labelled_as_summaries(table: Table) -> tuple[Column, Bools] | None:
    """The column that calls some rows subtotals or means, and those rows."""
    for column in [column for column in table.columns[:3] if len(column.levels) <= _MOST_ROW_LABELS]:
        # "average" may be a grade, beside "good" and "poor".
        codes = [
            code
            for code, label in enumerate(map(str, column.levels))
            if TOTAL.fullmatch(label) and not (column.kind == "category" and label.casefold() == "average")
        ]
        if 0 < 3 * np.count_nonzero(rows := np.isin(column.values, codes)) < len(rows):
            return column, rows
    return None


def summary_rows(table: Table, target: Column) -> Bools:
    """Rows with a label such as "Subtotal", whose target is the sum or the mean of the block of rows above."""
    found = np.zeros(len(table.rows), np.bool_)
    if target.levels or not (labelled := _labelled_as_summaries(table)):
        return found
    start, block = 0, np.empty(0)
    for row in np.flatnonzero(labelled[1]).tolist():
        block = target.values[start:row] if row > start else block
        start, terms = row + 1, block[~np.isnan(block)]
        if len(terms) > 1:
            found[row] = np.isclose([terms.sum(), terms.mean()], target.values[row], _ROUNDING, 0).any()
    return found


def _note_summary_rows(table: Table, used: Bools | bool) -> list[str]:
    if not (labelled := _labelled_as_summaries(table)) or not len(places := np.flatnonzero(labelled[1] & used)):
        return []
    column, more = labelled[0], f", like {len(places) - 1:,} more" if len(places) > 1 else ""
    row, label = table.rows[places[0]], column.levels[int(column.values[places[0]])]
    return [f'Row {row} has "{label}" in "{column.name}"{more}. Delete rows that only sum up others.']


def note_imputed(x: Floats, columns: Sequence[Column]) -> list[str]:
    missing = np.isnan(x).sum(axis=1)
    if not missing.any():
        return []
    names = [columns[index].name for index in np.argsort(-missing, kind="stable") if missing[index]]
    cells = "1 missing cell is" if missing.sum() == 1 else f"{missing.sum():,} missing cells are"
    return [f"{cells} imputed from the training rows, in {listing(names, 5)}."]
