"""Dates and times of day, as seconds since 1970."""

import calendar
import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leanfit.arrays import Floats
from leanfit.names import words
from leanfit.reading.quantities import parse_duration

DAY = 86_400
SERIAL_OF_EPOCH = 25_569
"""1 January 1970, as spreadsheets count days."""
FIRST_SERIAL = 20_000
"""No smaller number is taken for a date."""
_EPOCH = datetime(1970, 1, 1)
_CLOCK = re.compile(
    r"(?:^|[ T]+)(\d{1,2})(:\d\d(?::\d\d(?:[.,]\d+)?)?|\.\d\d\.\d\d) ?([ap]m)? ?(?:z|utc|gmt|([-+]\d\d:?\d\d))?$",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?")
_DIGITS = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})")
_YEAR_MONTH = re.compile(r"((?:19|20)\d\d)[-/](\d\d)|(\d\d?)/((?:19|20)\d\d)")
_NUMBER = r"(?:[-/., ]*\d{1,4}(?!\d)(?:st|nd|rd|th)?)"
_WITH_MONTH = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?({_NUMBER})?[-/., ]*"
    rf"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:r?uary|ch|il|[ety]|ust|t?ember|ober)?({_NUMBER}{{0,2}})",
    re.IGNORECASE,
)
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


def parse_dates(cells: Sequence[Any], day_first: bool | None = None) -> tuple[Floats, bool | None, bool]:
    """Seconds for cells in row order, NaN where one is no date; whether the day is first; and whether that is a guess.

    `day_first` settles it where the cells do not.
    """
    if set(map(type, cells)) <= {str, type(None)} and all(map(PLAIN_ISO.fullmatch, filter(None, cells))):
        with contextlib.suppress(ValueError):
            return seconds_of(np.array(cells, "datetime64[us]")), None, False
    by_day = np.array([parse_date(cell) for cell in cells], np.float64)
    if not any(isinstance(cell, str) and "/" in cell[:3].replace("-", "/") for cell in cells[:100]):
        return by_day, None, False
    by_month = np.array([parse_date(cell, day_first=False) for cell in cells], np.float64)
    lead = np.isnan(by_month).sum() - np.isnan(by_day).sum()
    guess = not lead and day_first is None and not np.array_equal(by_day, by_month, equal_nan=True)
    if guess:
        lead = np.nansum(np.abs(np.diff(by_month))) - np.nansum(np.abs(np.diff(by_day)))
    day_first = bool(lead >= 0) if lead or guess else day_first
    return by_month if day_first is False else by_day, day_first, guess


def dates_from_numbers(name: str, values: Floats) -> Floats | None:
    """Seconds, if the numbers are dates: 20010630, or serial days or Unix time under a date's name."""
    first = values[0] if values[0] == values[0] else np.nanmax(values)
    if first < FIRST_SERIAL:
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
    if low >= FIRST_SERIAL and high <= 70_000:
        return np.round((values - SERIAL_OF_EPOCH) * DAY)
    return next((values / unit for unit in (1, 1000) if low >= 1e8 * unit and high <= 5e9 * unit), None)


def _from_object(cell: Any) -> float | None:
    if isinstance(cell, datetime):
        naive = cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
        return (naive - _EPOCH).total_seconds()
    if isinstance(cell, date):
        return float(calendar.timegm(cell.timetuple()))
    return parse_duration(cell) if isinstance(cell, time) else None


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
    if clock is None or (clock.start() == 0 and clock[2][0] == "." and parse_date(f"{text} 0:00") is not None):
        return _from_object(_day(text, day_first))
    day = _from_object(_day(text[: clock.start()].rstrip(","), day_first)) if clock.start() else 0.0
    hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "pm") if clock[3] else int(clock[1])
    rest = clock[2].replace(".", ":") if clock[2][0] == "." else clock[2]
    moment = datetime.fromisoformat(f"1970-01-01T{0 if hour == 24 else hour:02}{rest}{clock[4] or 'Z'}")
    return None if day is None else day + DAY * (hour == 24) + moment.timestamp()


@lru_cache(2**12)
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
    if not (named := _WITH_MONTH.fullmatch(text)):
        return None
    from dateutil.parser import parse

    numbers = re.findall(r"\d+", f"{named[1] or ''} {named[3]}")
    # 20-Feb has no year, and Feb-24 no day.
    numbers += ["2000"] if len(numbers) == 1 and named[1] and len(numbers[0]) <= 2 else []
    year, *rest = numbers if len(numbers[0]) == 4 else numbers[::-1]
    return parse(f"{' '.join(rest) or 1} {named[2]} {_year(year):04}").date() if len(rest) < 2 else None


def _year(digits: str) -> int:
    year = int(digits)
    return year if len(digits) > 2 else year + (2000 if year < 69 else 1900)
