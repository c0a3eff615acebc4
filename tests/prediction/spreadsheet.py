"""Enough of a spreadsheet to work out one row of formulas. An empty cell is None."""

import math
import re
import statistics

_TOKEN = re.compile(r'"(?:[^"]|"")*"|[A-Z]+2:[A-Z]+2|[A-Z]+2\b|[A-Z]+|[\d.]+(?:e[-+]\d+)?|<=|<>|.', re.DOTALL)
_OPERATORS = {"^": "**", "=": "==", "<>": "!=", "TRUE": "True", "FALSE": "False"}


class Text(str):
    """Spreadsheets compare text without regard to case."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return self.casefold() == str(other).casefold()


class Blank(float):
    """An empty cell, or text: not a number, though arithmetic in a branch that is not taken must not fail."""


def _trim(value):
    if isinstance(value, Blank):
        return Text(" ".join(value.text.split()))
    return Text(f"{value:g}")


FUNCTIONS = {
    "IF": lambda test, yes, no: yes if test else no,
    "AND": lambda *tests: all(tests),
    "ISNUMBER": lambda value: not isinstance(value, Blank),
    "MEDIAN": lambda *values: statistics.median(values),
    "STDEVP": statistics.pstdev,
    "TRIM": _trim,
    "EXACT": lambda one, other: str(one) == str(other),
    "ABS": abs,
    "EXP": math.exp,
    "SQRT": math.sqrt,
    "LN": math.log,
    "NA": lambda: math.nan,
    "OR": lambda *tests: any(tests),
    "ISTEXT": lambda value: isinstance(value, Blank) and bool(value.text),
    "LEFT": lambda value: _trim(value)[:1],
    "MIN": min,
    "MAX": max,
    "MATCH": lambda value, span, _: span.index(value) + 1,
    "CHOOSE": lambda place, *options: options[place - 1],
}


def work_out(cells, entries):
    """The value of each formula by its heading, given the entries by theirs."""
    values, results = {}, {}
    for cell in cells:
        if cell.formula is None:
            values[cell.address] = _entered(entries[cell.heading])
        else:
            code = "".join(_translated(token, values) for token in _TOKEN.findall(cell.formula.removeprefix("=")))
            values[cell.address] = results[cell.heading] = eval(code, FUNCTIONS | values)
    return results


def _entered(value):
    if isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        return value
    blank = Blank(0)
    blank.text = "" if value is None or value != value else str(value)
    return blank


def _translated(token, values):
    if token.startswith('"'):
        return repr(token[1:-1].replace('""', '"'))
    if ":" in token:
        addresses, (first, last) = list(values), token.split(":")
        return f"[{','.join(addresses[addresses.index(first) : addresses.index(last) + 1])}]"
    return _OPERATORS.get(token, token)
