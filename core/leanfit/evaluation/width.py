"""How many inputs a table's categories make, and how many of them are held at once."""

import numpy as np

from leanfit.arrays import Ints
from leanfit.data.coding import most_levels
from leanfit.data.problem import Problem

BLOCK_CELLS = 2**19
"""The inputs of a wide table are coded in blocks of about this many cells."""
HELD_CELLS = 2**23
"""So many are always held whole, and so are twice the table's own cells."""
OPTIONAL_CELLS = 2**25
"""The most for a fit that the job can do without, such as the baseline on all columns."""


def is_wide(inputs: int, columns: int, rows: int) -> bool:
    return inputs * rows > HELD_CELLS and inputs > 2 * columns


def widest_inputs(problem: Problem) -> Ints:
    """(columns,): the most inputs that any one column makes, any two, and so on."""
    widths = np.ones(len(problem.x), np.int64)
    for column in np.flatnonzero(problem.categorical):
        levels = int(np.fmax.reduce(problem.x[column], initial=0)) + 1
        widths[column] = 1 if levels == 2 else min(levels, most_levels(len(problem.y)))
    return np.sort(widths)[::-1].cumsum()


def affordable_columns(problem: Problem, rows: int | None = None) -> int:
    """How many columns an optional fit on at most so many rows may have, whichever they are."""
    inputs, (columns, all_rows) = widest_inputs(problem), problem.x.shape
    rows = min(rows or all_rows, all_rows)
    if not is_wide(int(inputs[-1]), columns, rows):
        return int(columns)
    return max(int(inputs.searchsorted(OPTIONAL_CELLS // rows, side="right")), 1)


def affords_baseline(problem: Problem) -> bool:
    return affordable_columns(problem) == len(problem.x)
