"""Ratios over tables. One or two tables can decide a mean, so it never stands without the median and the wins."""

from collections.abc import Iterable
from statistics import geometric_mean, median


def summarised(ratios: Iterable[float], form: str = ".3f", higher_wins: bool = False) -> str:
    """The geometric mean, the median, and how many ratios are on the winning side of 1."""
    values = list(ratios)
    if not values:
        return "-"
    wins = sum(value > 1 if higher_wins else value < 1 for value in values)
    return f"{geometric_mean(values):{form}} (median {median(values):{form}}, wins {wins} of {len(values)})"
