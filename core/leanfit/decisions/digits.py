"""Predictions with the digits that a person needs.

`reading/pasted.py` must still know them when they are pasted under a table. So an interval keeps a fraction, and
the chances of the classes add up to 1.
"""

import math
from collections.abc import Mapping
from typing import Any

from leanfit.report.labels import power_within

CHANCE_PARTS = 1000
PLAIN_DIGITS = 5
"""For a number with no interval to go by."""
_MOST_EXTRA = 6


def rounded_outcome(cells: Mapping[str, Any]) -> dict[str, Any]:
    """One outcome's cells in one row, by their part."""
    if "low" in cells:
        return _with_interval(cells)
    if "prediction" in cells and len(cells) > 2:
        return {**cells, **_adding_up({part: cell for part, cell in cells.items() if part != "prediction"})}
    return {
        part: float(f"{cell:.{PLAIN_DIGITS}g}") if isinstance(cell, float) else cell for part, cell in cells.items()
    }


def rounded_chance(chance: float) -> float:
    """Downwards, so that it never reads as more than it is."""
    return math.floor(CHANCE_PARTS * chance) / CHANCE_PARTS


def _with_interval(cells: Mapping[str, Any]) -> dict[str, Any]:
    if not all(cell is not None and math.isfinite(cell) for cell in cells.values()):
        return dict(cells)
    error = (cells["high"] - cells["low"]) / 2
    places = {part: max(-power_within(cell, error or abs(cell)), 1) if cell else 1 for part, cell in cells.items()}
    for extra in range(_MOST_EXTRA):
        shown = {part: round(cell, places[part] + extra) for part, cell in cells.items()}
        if shown["low"] % 1 or shown["high"] % 1:
            break
    return shown


def _adding_up(chances: Mapping[str, float]) -> dict[str, float]:
    """The likeliest class gets what the others leave, and is certain only if it was."""
    first, second, *_ = sorted(chances, key=lambda part: -chances[part])
    counts = {part: round(CHANCE_PARTS * chance) for part, chance in chances.items()} | {first: 0}
    counts[second] = max(counts[second], int(chances[second] > 0))
    counts[first] = CHANCE_PARTS - sum(counts.values())
    return {part: count / CHANCE_PARTS for part, count in counts.items()}
