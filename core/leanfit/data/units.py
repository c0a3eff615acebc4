"""The units that a split keeps whole: groups, and rows that are copies of each other."""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.data.roles import link_sets
from leanfit.errors import InputError
from leanfit.table import Column

FEWEST_GROUPS = 3
_PLENTY_OF_UNITS = 50
_MIXED_COLUMNS = 16


def make_units(x: Floats, y: Floats, groups: Ints | None) -> tuple[Ints, list[str]]:
    """A code for each row of `x` (columns, rows), and notes."""
    units = np.arange(len(y)) if groups is None else groups
    originals = _originals(x, y)
    copies = np.flatnonzero(originals != np.arange(len(y)))
    if not len(copies):
        return units, []
    count = int(units.max()) + 1
    joined = link_sets(count, np.stack([units[copies], units[originals[copies]]], axis=1).tolist())[units]
    left = int(joined.max()) + 1
    repeat = "1 row repeats another" if len(copies) == 1 else f"{len(copies):,} rows repeat others"
    if left < FEWEST_GROUPS or (left < _PLENTY_OF_UNITS and _crowded(x, y)):
        return units, [f"{repeat} exactly, but with so few different rows each counts as its own."]
    return joined, [f"{repeat} exactly. Copies stay on one side of every split."]


def group_codes(groups: Column) -> tuple[Ints, list[str]]:
    distinct, codes = np.unique(groups.values, return_inverse=True, equal_nan=False)
    if len(distinct) < FEWEST_GROUPS:
        raise InputError(
            f'Testing on unseen groups needs at least {FEWEST_GROUPS}, and "{groups.name}" has {len(distinct)}.',
            "groups",
        )
    blank = np.isnan(groups.values)
    if blank.any() and len(distinct) == len(codes):
        raise InputError(
            f'No two rows share a value of "{groups.name}", and {blank.sum():,} have none. '
            "If it is written only on each group's first row, fill it down.",
            "groups",
        )
    codes[blank] = np.sort(codes[blank])
    note = f'"{groups.name}" is missing in {blank.sum():,} of the rows; each of those is a group of its own.'
    return codes, [note] if blank.any() else []


def _originals(x: Floats, y: Floats) -> Ints:
    """For each row, the first row that equals it."""
    first: dict[bytes, int] = {}
    originals = np.arange(len(y))
    # Only rows that agree in a mixture of the target and a few columns need comparing in full.
    mixture = y
    with np.errstate(all="ignore"):
        for column in x[:: 1 + len(x) // _MIXED_COLUMNS]:
            mixture = np.pi * mixture + np.nan_to_num(column)
    _, codes, counts = np.unique(mixture, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(counts[codes] > 1)
    for rows in np.array_split(shared, 1 + len(shared) * len(x) // 2**22):
        # Adding zero and resetting NaN gives equal cells equal bits.
        block = np.vstack([x[:, rows], y[rows]]).T.copy() + 0.0
        block[np.isnan(block)] = np.nan
        originals[rows] = [first.setdefault(cells.tobytes(), row) for cells, row in zip(block, rows, strict=True)]
    return originals


def _crowded(x: Floats, y: Floats) -> bool:
    """Whether the columns allow so few different rows that separate cases are bound to coincide."""
    possible = len(np.unique(y))
    for column in x:
        possible *= len(np.unique(column))
        if possible > len(y):
            return False
    return True
