"""Numbers and pairs as people type or paste them into a field."""

import re
from typing import Any

from leanfit.errors import InputError
from leanfit.reading.numbers import decimal_mark, parse_number
from leanfit.spec.validation import json_or_text

_MARKED_COST = re.compile(r"(.+)[=\t;](.+)")
_BARE_COST = re.compile(r"(.+?)[,: ]+([^\w\s,:]? ?\d+(?:[.,]\d{3})*(?:[.,]\d+)?(?: ?[^\w\s])?)")
_LONGEST_LINE = 1000


def typed_number(text: str, key: str, decimal: str | None = None) -> float | str:
    """With either decimal mark. What is no number stays text, for the spec to refuse."""
    number = parse_number(text, decimal or ".")
    if decimal is None and "," in text and number != (other := parse_number(text, ",")):
        raise InputError(f'"{text}" could be {number:g} or {other:g}. Write one of those.', key)
    return text if number is None else number


def typed_settings(lines: list[str], key: str) -> dict[str, Any]:
    """A line is name = value, and the value is JSON or a word."""
    settings = {}
    for line in lines:
        holds_json = re.match(r'[^=]*=\s*[\[{"]', line)
        name, equals, value = (part.strip() for part in (line.partition if holds_json else line.rpartition)("="))
        if not equals:
            raise _no_pair(line, key)
        settings[name] = typed_number(value, key) if re.fullmatch(r"-?\d+,\d+", value) else json_or_text(value)
    return settings


def typed_costs(lines: list[str], key: str) -> dict[str, float | str]:
    """A name and a number a line, or two columns or two rows of a spreadsheet, which may have a heading."""
    cells = [line.split("\t") for line in lines]
    if len(cells) == 2 and len(cells[0]) == len(cells[1]) > 2:
        lines = list(map("\t".join, zip(*cells, strict=True)))
    pairs = list(map(_name_and_cost, lines))
    if len(lines) > 1 and "=" not in lines[0] and re.search("[\t;,]", lines[0]) and not re.search(r"\d", lines[0]):
        lines, pairs = lines[1:], pairs[1:]
    decimal = decimal_mark(pair[1] for pair in pairs if pair)
    costs = {}
    for line, pair in zip(lines, pairs, strict=True):
        if pair is None:
            raise _no_pair(line, key)
        costs[pair[0]] = typed_number(pair[1], key, decimal)
    return costs


def _name_and_cost(line: str) -> tuple[str, str] | None:
    found = len(line) <= _LONGEST_LINE and (_MARKED_COST.fullmatch(line) or _BARE_COST.fullmatch(line))
    return (found[1].strip(), found[2].strip()) if found else None


def _no_pair(line: str, key: str) -> InputError:
    return InputError(f'Write "{line:.60}" as name = value.', key)
