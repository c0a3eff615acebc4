"""Rows under a table that are not data: totals, averages and footnotes."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from leanfit.reading.labels import text_of
from leanfit.reading.numbers import is_missing, parse_number

MOST_ROWS_SUMMED = 10_000
SUM_TOLERANCE = 1e-4
_TAIL_ROWS = 30
_FEWEST_ROWS = 3
TOTAL = re.compile(
    r"(?:grand |overall |sub-? ?)?(?:totals?|totale|sum|summe|gesamt|means?|averages?|avg|mittelwert|moyenne)"
    r"(?: values?| ?\(.*\))?\W*",
    re.IGNORECASE,
)
STATISTIC = re.compile(
    r"\W*(?:median|min|max|minimum|maximum|range|iqr|count|n|r?sd|s\.d|s\.?e\.?m?|std|var|variance|cv|lo[dq]"
    r"|st[a-z]*\.? ?(?:dev|err)[a-z.]*)\W*",
    re.IGNORECASE,
)
_REMARK = re.compile(r"[#*]\W*\w|```|\w+: |\(\d+ rows?|\S+ \S+ \S+ \S")


def tail_length(width: int) -> int:
    """How many of its last rows are enough to find a table's footer."""
    return min(_TAIL_ROWS, 6 + 10_000 // width)


def footer_length(first: Sequence[Sequence[Any]], last: Sequence[Sequence[Any]], width: int) -> int:
    """How many of the `last` rows of a table are no data, given its `first` rows too. None is blank."""
    top = [text_of(cell) for cell in first[0]]
    end = len(last)
    while end > 1 and _is_remark(list(_texts(last[end - 1])), top, width):
        end -= 1
    labels = [next(filter(None, _texts(row))) for row in last]
    uses = Counter(labels)
    early = {text_of(cell).strip() for row in first[: max(1, len(first) - _TAIL_ROWS)] for cell in row[:5]}
    start = end
    while start > _FEWEST_ROWS and uses[label := labels[start - 1]] == 1 and label not in early:
        if not (TOTAL.fullmatch(label) or STATISTIC.fullmatch(label)):
            break
        start -= 1
    # "Max" alone may be somebody's name.
    return len(last) - (start if end - start > 1 or any(map(TOTAL.fullmatch, labels[start:end])) else end)


def _texts(row: Sequence[Any]) -> Iterator[str]:
    return (text_of(cell).strip() for cell in row)


def _is_remark(row: list[str], top: list[str], width: int) -> bool:
    filled = [cell for cell in row if cell]
    if len(row) < width and _REMARK.match(" ".join(filled)) and row[0] and parse_number(row[0]) is None:
        return len(filled) == 1 or not _REMARK.match(" ".join(top[: len(row)]))
    if len(filled) > 1 or width == 1 or not _REMARK.match(filled[0]):
        return False
    place = row.index(filled[0])
    return place >= len(top) or not _REMARK.match(top[place])


def ends_in_sums(rows: Sequence[Sequence[Any]], decimal: str) -> bool:
    """Whether the last row, though it has no label, holds nothing but the sums of the rows above."""
    sums = 0
    for place, cell in enumerate(map(text_of, rows[-1])):
        if is_missing(cell):
            continue
        total = parse_number(cell, decimal)
        if total is None:
            return False
        terms = [parse_number(text_of(row[place]), decimal) or 0.0 for row in rows[:-1]]
        if not math.isclose(total, sum(terms), rel_tol=SUM_TOLERANCE):
            return False
        sums += sum(map(bool, terms)) > _FEWEST_ROWS
    return sums > 1
