"""Dates and times of day, as seconds since 1970."""

import calendar
import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Floats
from leanfit.data.names import words

DAY = 86_400
SERIAL_OF_EPOCH = 25_569
"""1 January 1970, as spreadsheets count days."""
_EPOCH = datetime(1970, 1, 1)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, month in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (month, month[:3], month[:4])
}
_CLOCK = re.compile(
    r"(?:^|[ T]+)(\d{1,2})(?::(\d\d)(?::(\d\d(?:[.,]\d+)?))?|\.(\d\d)\.(\d\d))"
    r" ?([ap]m)? ?(?:z|utc|gmt|([-+])(\d\d):?(\d\d))?$",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
_DIGITS = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})")
_YEAR_MONTH = re.compile(r"((?:19|20)\d\d)[-/](\d\d)|(\d\d?)/((?:19|20)\d\d)")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", re.IGNORECASE)
_PIECE = re.compile(r"(\d+)(?:st|nd|rd|th)?|([^\W\d]+)")
_LONGEST = 48


def parse_date(cell: Any, day_first: bool = True) -> float | None:
    """The moment that a cell names, or None. A time of day counts from midnight."""
    try:
        return _from_text(cell, day_first) if isinstance(cell, str) else _from_object(cell)
    except (ValueError, OverflowError):
        return None


def seconds_of(moments: NDArray[Any]) -> Floats:
    seconds: Floats = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return seconds


def is_date(cell: Any) -> bool:
    return parse_date(cell) is not None or parse_date(cell, day_first=False) is not None


def parse_dates(cells: Sequence[Any]) -> tuple[Floats, str | None]:
    """Seconds for cells in row order, NaN where one is no date; and the order, if that was a guess."""
    if set(map(type, cells)) <= {str, type(None)} and all(map(PLAIN_ISO.fullmatch, filter(None, cells))):
        with contextlib.suppress(ValueError):
            return seconds_of(np.array(cells, "datetime64[us]")), None
    by_day = np.array([parse_date(cell) for cell in cells], np.float64)
    if not any(isinstance(cell, str) and "/" in cell[:3].replace("-", "/") for cell in cells[:100]):
        return by_day, None
    by_month = np.array([parse_date(cell, day_first=False) for cell in cells], np.float64)
    failed = [np.isnan(by_day).sum(), np.isnan(by_month).sum()]
    if failed[0] != failed[1] or np.array_equal(by_day, by_month, equal_nan=True):
        return (by_day if failed[0] <= failed[1] else by_month), None
    travel = [np.nansum(np.abs(np.diff(seconds))) for seconds in (by_day, by_month)]
    return (by_day, "day first") if travel[0] <= travel[1] else (by_month, "month first")


def dates_from_numbers(name: str, values: Floats) -> Floats | None:
    """Seconds, if the numbers are dates: 20010630, or serial days or Unix time under a date's name."""
    first = values[0] if values[0] == values[0] else np.nanmax(values)
    if first < 20_000:
        return None
    low, high = np.nanmin(values), np.nanmax(values)
    if low >= 19_000_101 and high <= 21_001_231 and not np.nanmax(values % 1):
        distinct, codes = np.unique(values, return_inverse=True)
        days = [parse_date(f"{day // 10_000:.0f}-{day // 100 % 100:.0f}-{day % 100:.0f}") for day in distinct]
        seconds = np.array(days, np.float64)[codes]
        if np.array_equal(np.isnan(seconds), np.isnan(values)):
            return seconds
    if not {"date", "datetime", "timestamp", "datum", "fecha"}.intersection(words(name)):
        return None
    if low >= 20_000 and high <= 70_000:
        return np.round((values - SERIAL_OF_EPOCH) * DAY)
    return next((values / unit for unit in (1, 1000) if low >= 1e8 * unit and high <= 5e9 * unit), None)


def _from_object(cell: Any) -> float | None:
    if isinstance(cell, datetime):
        naive = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        return (naive - _EPOCH).total_seconds()
    if isinstance(cell, date):
        return float(calendar.timegm(cell.timetuple()))
    if isinstance(cell, time):
        return cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
    return None


def _from_text(text: str, day_first: bool) -> float | None:
    if len(text) > _LONGEST or not _DIGIT.search(text):
        return None
    if _ISO.match(text):
        try:
            return _from_object(datetime.fromisoformat(text))
        except ValueError:
            pass
    # 18.00.00 is a time and 18.01.24 a date.
    clock = _CLOCK.search(text)
    if clock is None or (clock.start() == 0 and clock[4] and parse_date(f"{text} 0:00") is not None):
        return _from_object(_day(text, day_first))
    day = _from_object(_day(text[: clock.start()].rstrip(","), day_first)) if clock.start() else 0.0
    return None if day is None else day + _seconds(clock)


def _seconds(clock: re.Match[str]) -> float:
    hour, minute = int(clock[1]), int(clock[2] or clock[4])
    second = float((clock[3] or clock[5] or "0").replace(",", "."))
    if hour > 24 or minute > 59 or second > 60:
        raise ValueError(clock[0])
    if clock[6]:
        hour = hour % 12 + 12 * (clock[6].lower() == "pm")
    offset = int(clock[7] + "1") * (int(clock[8]) * 3600 + int(clock[9]) * 60) if clock[7] else 0
    return hour * 3600 + minute * 60 + second - offset


def _day(text: str, day_first: bool) -> date | None:
    if digits := _DIGITS.fullmatch(text):
        first, gap, second, third = digits.groups()
        if len(first) == 4:
            return date(int(first), int(second), int(third))
        # 1.2.10 is a version.
        if len(third) not in (2, 4) or (gap == "." and len(text) < 8):
            return None
        day, month = (first, second) if day_first else (second, first)
        return date(_year(third), int(month), int(day))
    if short := _YEAR_MONTH.fullmatch(text):
        return date(int(short[1] or short[4]), int(short[2] or short[3]), 1)
    pieces = _PIECE.findall(_WEEKDAY.sub("", text).lower())
    numbers, names = [number for number, _ in pieces if number], [name for _, name in pieces if name]
    if len(names) != 1 or names[0] not in _MONTHS or len(numbers) not in (1, 2):
        return None
    if len(numbers) == 1 and pieces[0][0] and len(numbers[0]) <= 2:
        return date(2000, _MONTHS[names[0]], int(numbers[0]))
    year, *rest = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return date(_year(year), _MONTHS[names[0]], int(rest[0]) if rest else 1)


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < 69 else 1900)
