"""Numbers and missing cells, as people and spreadsheets write them."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import FailFast, TypeAdapter

from leanfit.arrays import Floats

_SPREADSHEET_ERRORS = ("#N/A", "#NV", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
# Missing in any column. Case matters: "Na" is sodium and "Nan" a name.
NO_LABEL = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "NaT", "<NA>", "NULL"}
    | {"null", "Null", "\\N", ".", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", *_SPREADSHEET_ERRORS}
)
# Missing among numbers, in any case. Among labels, "none" is an answer. Minitab writes *, and JMP •.
NO_NUMBER = frozenset({cell.casefold() for cell in NO_LABEL} | {"none", "missing", "nil", "-nan", "*", "•"})
COMMON_MISSING = NO_LABEL | {"None"}

_CURRENCY = "$€£¥₹"
_PLAIN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_FORMS = {
    mark: re.compile(
        rf"(?P<whole>\d*|[1-9]\d{{0,2}}(?P<gap>[{other} '\u2019])(?:\d{{2,3}}(?P=gap))*\d{{3}})"
        rf"(?:[{mark}](?P<part>\d*))?(?:[eE](?P<power>[-+]?\d{{1,4}}))?"
    )
    for mark, other in (".,", ",.")
}
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?[{_CURRENCY}]? ?(?P<inner>-)?(?P<digits>[\d.,][\d.,' \u2019eE+-]*?)"
    rf" ?(?P<unit>[%{_CURRENCY}])?(?P<after>-)?(?(open)\))"
)
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
_LONGEST = 64
_CLEAR_LEAD = 5
_EITHER_MARK = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_RAISED_DIGIT = re.compile("[\u00b2\u00b3\u00b9\u2070-\u209f\u2460-\u24ff]")
_as_floats = TypeAdapter(Annotated[list[float], FailFast()]).validator.validate_python
"""Gives the same bits as `float`, in a quarter of the time."""


def is_missing(cell: str) -> bool:
    return cell.strip().casefold() in NO_NUMBER


def is_filled(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and is_missing(cell))


def number_of(cell: Any, decimal: str = ".") -> float | None:
    if isinstance(cell, str):
        return parse_number(cell, decimal)
    return float(cell) if isinstance(cell, int | float) and abs(cell) <= sys.float_info.max else None


def parse_number(text: str, decimal: str = ".") -> float | None:
    """The finite number in `text`, or None. `decimal` settles only what `1,234` and `1.234` mean."""
    if decimal == "." and _PLAIN.fullmatch(text):
        return _finite(text)
    if not text.isascii() and not _RAISED_DIGIT.search(text):
        text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    dressed = _DRESSED.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    if dressed is None:
        return None
    form = _FORMS[decimal].fullmatch(dressed["digits"])
    form = form or _FORMS["," if decimal == "." else "."].fullmatch(dressed["digits"])
    if form is None or not (form["whole"] or form["part"]):
        return None
    minus = dressed["open"] or dressed["sign"] == "-" or dressed["inner"] or dressed["after"]
    whole = form["whole"].replace(form["gap"], "") if form["gap"] else form["whole"]
    # Shifting the exponent gives the very bits that a spreadsheet holds for a percentage.
    power = int(form["power"] or 0) - (2 if dressed["unit"] == "%" else 0)
    return _finite(f"{'-' if minus else ''}{whole}.{form['part'] or 0}e{power}")


def _finite(text: str) -> float | None:
    value = float(text)
    return value if math.isfinite(value) else None


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The mark that most of the cells prove to be the decimal one, or None if none proves it."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        if isinstance(cell, str) and ("," in cell or "." in cell) and not _EITHER_MARK.fullmatch(cell):
            value = parse_number(cell)
            if value is not None and value == parse_number(cell, ","):
                last = max(".,", key=cell.rfind)
                votes[last if cell.count(last) == 1 else ".,".replace(last, "")] += 1
                if abs(votes["."] - votes[","]) > _CLEAR_LEAD:
                    break
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def plain_numbers(cells: Sequence[str], decimal: str) -> Floats | None:
    """A column of bare numbers and missing cells, in one step; None if it holds anything else."""
    joined = "\n".join(cells)
    # 1_2 would be read as twelve.
    if "_" in joined or (decimal == "," and "." in joined):
        return None
    if decimal == ",":
        parts = joined.replace(",", ".").split("\n")
        if len(parts) != len(cells):
            return None
        cells = parts
    try:
        return np.fromiter(_as_floats(cells), np.float64, len(cells))
    except ValueError:
        try:
            return np.fromiter(_as_floats(["nan" if cell in COMMON_MISSING else cell for cell in cells]), np.float64)
        except ValueError:
            return None
