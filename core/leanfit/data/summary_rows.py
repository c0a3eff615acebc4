"""Rows between the others that only sum them up: subtotals, and the mean and spread of replicates."""

import re

import numpy as np

from leanfit.arrays import Bools, Ints
from leanfit.reading.footer import MOST_ROWS_SUMMED, STATISTIC, TOTAL
from leanfit.table import Column, Table

_LABEL_COLUMNS = 3
_NUMBER_COLUMNS = 20
_MOST_LABELS = 10_000
_ROUNDING = 0.02
_UNLABELLED_ROUNDING = 0.002
# Excel's own subtotals are called "North Total".
_NAMED_TOTAL = re.compile(rf"(?:.{{1,60}}\W)?(?:{TOTAL.pattern}|ergebnis)(?:\W.{{1,60}})?", re.IGNORECASE)


def summary_rows(table: Table) -> Bools:
    """A label is not enough where labels repeat: `Total` may stand beside `Dissolved`, and `average` beside `poor`."""
    found = np.zeros(len(table.rows), np.bool_)
    for column in table.columns[:_LABEL_COLUMNS]:
        if (totals := _labelled(column, _NAMED_TOTAL)).any():
            named = totals | _labelled(column, STATISTIC)
            agree, differ = _compare(table, named, _ROUNDING)
            if 2 * np.count_nonzero(totals & (agree > differ)) > totals.sum():
                found |= named
            elif column.kind != "category":
                found |= _labelled(column, TOTAL)
    return found | _unlabelled(table) if table.columns else found


def _labelled(column: Column, label: re.Pattern[str]) -> Bools:
    levels = column.levels if len(column.levels) <= _MOST_LABELS else ()
    return np.isin(column.values, [code for code, level in enumerate(levels) if label.fullmatch(str(level))])


def _unlabelled(table: Table) -> Bools:
    """Runs of rows with no first cell. Every number must agree, as a design's centre point is its factors' mean."""
    blank = np.isnan(table.columns[0].values)
    blank[-1] |= len(blank) > MOST_ROWS_SUMMED  # the reader has looked at a smaller table's last row
    if not blank.any():
        return blank
    runs = np.cumsum(np.diff(blank, prepend=False) & blank) * blank
    agree, differ = _compare(table, blank, _UNLABELLED_ROUNDING)
    sums = np.unique(runs[(agree > 1) & (differ == 0)])
    found: Bools = np.isin(runs, sums) & (2 * len(sums) > runs.max())
    return found


def _compare(table: Table, asked: Bools, rounding: float) -> Ints:
    """(2, rows): how many cells of each `asked` row are the sum or mean of the block above, and how many are not.

    A column that is constant in the block shows nothing, and neither does a sum of one term.
    """
    counts = np.zeros((2, len(asked)), np.int64)
    data = np.flatnonzero(~asked)
    starts = np.flatnonzero(np.diff(data, prepend=-2) > 1)
    rows = np.flatnonzero(asked & (np.cumsum(~asked) > 0))
    blocks = np.searchsorted(data[starts], rows) - 1
    for column in [column for column in table.columns if column.kind == "number" and len(rows)][-_NUMBER_COLUMNS:]:
        cells, values = column.values[rows], column.values[data]
        low, high = (end.reduceat(values, starts)[blocks] for end in (np.fmin, np.fmax))
        with np.errstate(all="ignore"):
            total = np.add.reduceat(np.nan_to_num(values), starts)[blocks]
            mean = total / np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)[blocks]
            is_mean = abs(cells - mean) <= rounding * np.minimum(abs(mean), 5 * (high - low))
            fits = is_mean | ((abs(cells - total) <= rounding * abs(total)) & (total != low) & (total != high))
        counts[:, rows] += np.array([fits, ~fits]) & (low < high) & ~np.isnan(cells)
    return counts
