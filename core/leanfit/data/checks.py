"""What in a table may fool its user: codes for missing, misread cells, imputed ones."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.errors import listing
from leanfit.reading.labels import text_of
from leanfit.reading.missing import NO_CODES
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column, Table

_NINES = re.compile(r"-9+(?:\.9+)?|99+(?:\.9+)?|-?(?:777+|888+|99+[78])")
_MOST_CODES = 3
_REAL = Remedy("missing", NO_CODES)
_SURE_CODE = -99
"""A code this low is no measurement. Only the user knows whether 999 or -1 is one."""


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


def missing_codes(columns: Iterable[Column]) -> dict[Column, float]:
    return {c: code for c in columns if c.kind == "number" and (code := missing_code(c.values)) is not None}


def blank_sure_codes(columns: Sequence[Column], dropped: Set[str]) -> tuple[list[Column], list[str]]:
    """The columns, with a code such as -999 as missing where it repeats far outside the rest; and notes."""
    low = (column for column in columns if column.name not in dropped and np.fmin.reduce(column.values) <= _SURE_CODE)
    coded = {column: code for column, code in missing_codes(low).items() if code <= _SURE_CODE}
    blanked = {
        column: replace(
            column,
            values=np.where(column.values == code, np.nan, column.values),
            notation=replace(column.notation, code=code),
        )
        for column, code in coded.items()
    }
    notes: list[str] = [
        Message(_far_outside(code, coded), ", and is taken as missing there. Use ", _REAL, " if it is real.")
        for code in dict.fromkeys(coded.values())
    ]
    return [blanked.get(column, column) for column in columns], notes


def _far_outside(code: float, coded: Mapping[Column, float]) -> str:
    names = [column.name for column in coded if coded[column] == code]
    return f"{text_of(code)} repeats far outside the other values of {listing(names, 5)}"


def ask_about_codes(coded: Mapping[Column, float], table: Table) -> list[Message]:
    """A question for each of the first few codes."""
    questions = []
    for code in list(dict.fromkeys(coded.values()))[:_MOST_CODES]:
        others = [c.name for c in table.columns if c.kind == "number" and _is_ordinary(code, c)]
        caution = f" (that also empties it in {listing(others, 5)}: to keep those, edit the file)" if others else ""
        blank = Message("Use ", Remedy("missing", text_of(code)), f" if that means no value{caution}")
        questions.append(Message(_far_outside(code, coded), ". ", blank, ", or ", _REAL, " if it is real."))
    return questions


def _is_ordinary(code: float, column: Column) -> bool:
    """Whether the column has the code as a value like its others."""
    values = column.values
    if not (holds := values == code).any() or np.isnan(others := values[~holds]).all():
        return False
    low, high = np.nanmin(others), np.nanmax(others)
    return bool(2 * low - high <= code <= 2 * high - low) and missing_code(values) != code


def note_thousands(table: Table) -> list[str]:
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


def note_imputed(x: Floats, columns: Sequence[Column]) -> list[str]:
    missing = np.isnan(x).sum(axis=1)
    if not missing.any():
        return []
    names = [columns[index].name for index in np.argsort(-missing, kind="stable") if missing[index]]
    cells = "1 missing cell is" if missing.sum() == 1 else f"{missing.sum():,} missing cells are"
    return [f"{cells} imputed from the training rows, in {listing(names, 5)}."]
