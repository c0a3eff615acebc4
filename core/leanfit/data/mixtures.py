"""Columns that add up to the same total in every row, as the parts of a recipe do."""

from collections.abc import Sequence

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.result import Record
from leanfit.table import Column

ROUNDING = 0.011
"""The share by which a row may miss the total, as three parts of 0.33 do."""
CANCELLING = 0.1
"""The sum must also vary by less than this share of what the second most varied part does."""
USUAL_TOTALS = (1.0, 100.0)
FEWEST_ROWS, MOST_ROWS = 5, 500
MOST_COLUMNS = 100
"""The search takes their square, and a wider table is seldom one of recipes."""


class MixtureConstraint(Record):
    parts: tuple[str, ...]
    total: float


def find_mixtures(columns: Sequence[Column]) -> tuple[MixtureConstraint, ...]:
    """Neighbouring columns are found from five rows. Others need more complete rows than there are columns."""
    numbers = [c for c in columns if c.kind == "number" and 0 <= np.fmin.reduce(c.values) <= np.fmax.reduce(c.values)]
    if len(numbers) < 2:
        return ()
    x = np.stack([column.values[:: len(column.values) // MOST_ROWS + 1] for column in numbers])
    found: list[MixtureConstraint] = []
    free = np.ones(len(x), bool)
    for parts in (*_runs(x), *_scattered(x)):
        if free[parts].all() and (total := total_of(x[parts])):
            free[parts] = False
            found.append(MixtureConstraint(parts=[numbers[part].name for part in parts], total=total))
    return tuple(found)


def is_ingredient(name: str, columns: Sequence[Column]) -> bool:
    """Whether it is a part of a recipe.

    Two parts may be one measurement and its complement, and parts that are all 0 or 1 are the labels of a category.
    """
    mixtures = find_mixtures(columns) if len(columns) <= MOST_COLUMNS else ()
    parts = next((mixture.parts for mixture in mixtures if name in mixture.parts), ())
    return len(parts) > 2 and any(len(np.unique(c.values[c.values > 0])) > 1 for c in columns if c.name in parts)


def total_of(parts: Floats) -> float | None:
    """What `parts` (columns, rows) add up to, if that is constant though they are not. A tenth of rows may differ."""
    parts = parts[:, ~np.isnan(parts).any(axis=0)]
    if parts.shape[1] < FEWEST_ROWS or len(parts) < 2:
        return None
    sums = np.sort(parts.sum(axis=0))
    total = float(sums[len(sums) // 2])
    gap = np.sort(np.abs(sums - total))[len(sums) - 1 - len(sums) // 10]
    varied = np.sort(np.ptp(parts, axis=1))[-2]
    if not (gap <= ROUNDING * total and gap < CANCELLING * varied):
        return None
    usual = [each for each in USUAL_TOTALS if abs(total - each) <= ROUNDING * each]
    # A total of any other size is met by chance too often, unless it is met exactly.
    return usual[0] if usual else float(f"{total:.10g}") if gap <= 1e-6 * total else None


def _runs(x: Floats) -> list[Ints]:
    """Neighbours whose sum is alike in most of a few rows, the steadiest first and then the shortest."""
    some = np.nan_to_num(x[:, :: x.shape[1] // 16 + 1])
    running = np.vstack([np.zeros(some.shape[1]), some.cumsum(axis=0)])
    first, last = np.triu_indices(len(running), 2)
    sums = np.sort(running[last] - running[first], axis=1)
    spare = sums.shape[1] // 5
    spread = (sums[:, -1 - spare] - sums[:, spare]) / np.maximum(sums[:, -1 - spare], 1e-300)
    steady = np.flatnonzero(spread <= 2 * ROUNDING)
    steady = steady[np.lexsort(((last - first)[steady], spread[steady].round(6)))]
    return [np.arange(first[run], last[run]) for run in steady[: 4 * len(x)]]


def _scattered(x: Floats) -> list[Ints]:
    """The parts of a mixture have equal weights in the combination of columns that is nearest to a constant."""
    complete = x[:, ~np.isnan(x).any(axis=0)]
    if complete.shape[1] < len(x) + 3:
        return []
    sizes = np.maximum(complete.max(axis=1), 1e-150)
    shares = np.linalg.lstsq(complete.T / sizes, np.ones(complete.shape[1]))[0]
    weights, counts = shares / sizes, np.flatnonzero(shares > 0.02)
    sets = {tuple(counts[np.abs(weights[counts] - weights[one]) < 0.05 * weights[one]]) for one in counts}
    return [np.array(parts) for parts in sorted(sets) if len(parts) > 1]
