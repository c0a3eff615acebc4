"""Numbers and names as they stand on an axis, in a tooltip or in a table."""

import math

from leanfit.report.summary import number


def sentence_case(name: str) -> str:
    return name[:1].upper() + name[1:]


def percent(share: float) -> str:
    """Rounding never makes the likely look certain."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def to_within(value: float, error: float | None) -> str:
    """With the digits that an error of this size can change: 1,013.25 where the error is 0.3."""
    if not error or not value or not math.isfinite(value):
        return number(value)
    return to_power(value, power_within(value, error), abs(value))


def power_within(value: float, error: float) -> int:
    """The power of ten of the last such digit, of three to nine. Neither number may be 0."""
    first = math.floor(math.log10(abs(value)))
    return max(min(math.floor(math.log10(error)) - 1, first - 2), first - 8)


def to_power(value: float, power: int, largest: float) -> str:
    """With the digits down to 10 ** `power`, written as suits numbers as great as `largest`."""
    if value == 0:
        return "0"
    if 1e-4 <= largest < 1e7:
        return f"{value:,.{max(-power, 0)}f}"
    digits, exponent = f"{value:.{max(math.floor(math.log10(largest)) - power, 0)}e}".split("e")
    return f"{digits}e{int(exponent)}"
