"""Cells that hold more than a number: a detection limit, a unit, or a length of time."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import time, timedelta
from typing import Any, NamedTuple

from leanfit.names import words

_LIMIT = r"(?:the )?(?:[lu]?lo[dq]|[mi]?dl|(?:detection )?(?:limit|range).*)"
_LOW = re.compile(
    rf"[<≤]=? ?[^\W\d][^>]*|(?:below|under) {_LIMIT}|b\.?d\.?l?\.?|blo?[dq]|bql|l?lo[dq]|oor ?<"
    r"|(?:not|non)[ -]?detect(?:ed|able)?|undetect(?:ed|able)",
    re.IGNORECASE,
)
_HIGH = re.compile(rf"[>≥]=? ?[^\W\d].*|(?:above|over) {_LIMIT}|alo?q|uloq|oor ?>|tntc|ovrflw", re.IGNORECASE)
_QUANTITY = re.compile(
    r"([<≤>≥]?)=?\s?([-+\N{MINUS SIGN}]?[\d.,]+(?:[eE][-+]?\d+)?%?)\s?"
    r"((?:[^\W\d_]|[°‰/\"]|'(?!\d)|%\w)(?:\S| (?=\D)){0,15})?"
)
_SIDES = {"": 0, "<": -1, "≤": -1, ">": 1, "≥": 1}
_CLOCK = re.compile(r"(?::?(\d{1,5})(?: days?,? |:(?=\d+:\d+:)))?(\d{1,5}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")
_SPANS = {"d(?:ays?)?": 86_400, "h(?:ou)?r?s?": 3600, "min(?:ute)?s?|m": 60, "s(?:ec(?:ond)?s?)?": 1}
_SPELT = re.compile("".join(rf"(?:(\d{{1,9}}(?:[.,]\d+)?) ?(?:{unit}) ?)?" for unit in _SPANS))
_HOURS = re.compile(r"h:mm(?!:)|[(\[_ ](?:h|hrs?|hours)\b", re.IGNORECASE)
_MOMENTS = {"start", "begin", "end", "finish", "stop", "clock", "day", "date", "stamp", "timestamp", "at", "uhrzeit"}
_RATIOS = {"ratio", "mix", "blend", "dilution", "titer", "titre", "split", "scale", "verhältnis"}
_LENGTHS = {"duration", "elapsed", "dauer", "runtime"}


class Quantity(NamedTuple):
    """`side` is -1 under a limit and 1 over it. `number` is still a cell; None where a limit is not stated."""

    side: int
    number: Any
    unit: str


def split_quantity(cell: Any) -> Quantity:
    if not isinstance(cell, str) or not cell.strip("0123456789.,-") or len(cell) > 64:
        return Quantity(0, cell, "")
    if found := _QUANTITY.fullmatch(cell):
        unit = found[3] or ""
        return Quantity(_SIDES[found[1]], found[2], unit.removesuffix("s") if unit[3:].isalpha() else unit)
    side = -1 if _LOW.fullmatch(cell) else 1 if _HIGH.fullmatch(cell) else 0
    return Quantity(side, None if side else cell, "")


def common_unit(cells: Sequence[Any], quantities: Sequence[Quantity]) -> str:
    """The unit of most of the distinct cells; or the commonest of a few, if a space shows that they are units."""
    units = Counter(quantity.unit for quantity in quantities if not quantity.side and quantity.number is not None)
    if {"a", "b"} <= set(map(str.lower, units)):  # 12a and 12b name repeats
        return ""
    unit, count = max(units.items(), key=lambda use: use[1], default=("", 0))
    return unit if 2 * count > units.total() or (len(units) <= 3 and " " in str(cells[-1])) else ""


def under(limit: float) -> float:
    """The usual stand-in for a value under a detection limit."""
    return limit / 2 if limit > 0 else limit


def parse_duration(cell: Any, name: str = "") -> float | None:
    """Seconds. `19:13` is minutes and seconds, unless the column's name speaks of hours."""
    if isinstance(cell, time):
        return cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
    if not isinstance(cell, str):
        return cell.total_seconds() if isinstance(cell, timedelta) else None
    if found := _CLOCK.fullmatch(cell):
        days, first, second, third, part = (float(field.replace(",", ".")) for field in found.groups("0"))
        seconds = first * 3600 + second * 60 + third + part if found[4] else first * 60 + second + part
        return days * 86_400 + seconds * (60 if not found[4] and _HOURS.search(name) else 1)
    found = _SPELT.fullmatch(cell[2:].lower() if cell.startswith("PT") else cell)
    # 6m alone may be metres or months.
    if not found or not cell.strip("0123456789., mPT"):
        return None
    return sum(float(n.replace(",", ".")) * span for n, span in zip(found.groups("0"), _SPANS.values(), strict=True))


def are_ratios(name: str, cells: Sequence[Any]) -> bool:
    """Whether distinct cells such as 1:10 are too few to be times, or are named as ratios."""
    likely = len(cells) < 8 or not _RATIOS.isdisjoint(words(name))
    return likely and all(re.fullmatch(r"\d+:\d+", str(cell)) for cell in cells)


def are_durations(name: str, cells: Sequence[Any]) -> bool:
    """Whether distinct cells are lengths of time, not times of day, ratios such as 1:10, or numbers with one unit."""
    seconds = [length for cell in cells if (length := parse_duration(cell, name)) is not None]
    if not seconds or 3 * len(seconds) < 2 * len(cells):
        return False
    if not any(isinstance(cell, time) or ":" in str(cell) for cell in cells):
        units = {split_quantity(cell).unit for cell in cells}
        return len(units) > 1 or units == {""}
    parts = set(words(name))
    if parts & _LENGTHS or any(isinstance(cell, timedelta) for cell in cells):
        return True
    if "time" not in parts and are_ratios(name, cells):
        return False
    # What a clock would show: a time of day has none past 24, and if one is at night then others are late.
    hours = [int(found[2]) for cell in cells if (found := _CLOCK.fullmatch(str(cell)))] or [0]
    if max(hours) > 24 or max(seconds) > 86_400 or (min(hours) == 0 and max(hours) < 20):
        return True
    return not (parts & _MOMENTS or parts <= {"time", "hour", "zeit", "sample", "sampling", "local", "utc"})
