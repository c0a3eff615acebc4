"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterable

import numpy as np

from leanfit.errors import InputError
from leanfit.reading.limits import check_shape
from leanfit.reading.raw_table import RawTable, ReadRequest, distinct_names

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED})|[^%])*+")
_WEIGHT = re.compile(r"(?<=[\s,}])\{([^{}]*)\}$")
_CELL = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})(?=\s*,)|[^,]*)\s*,")


def read_arff(lines: Iterable[str], line_count: int, request: ReadRequest) -> RawTable:
    content = ((number, text) for number, line in enumerate(lines, 1) if (text := _uncommented(line)))
    names: list[str] = []
    zeros: list[str] = []
    nominal: list[bool] = []
    for number, text in content:
        if text.lower().startswith("@data"):
            check_shape(line_count - number, len(names))
            break
        if attribute := _ATTRIBUTE.match(text):
            names.append(_unquoted(attribute[1]))
            nominal.append(attribute[2].startswith("{"))
            # A sparse row leaves out zeros, and the zero of a nominal attribute is its first label.
            zeros.append(_unquoted(_cells(attribute[2].strip("{}"))[0]) if nominal[-1] else "0")
            check_shape(0, len(names))
    rows, weights = [], []
    for line, text in content:
        weight = _WEIGHT.search(text) if text[-1] == "}" else None
        text = text[: weight.start()].rstrip(" \t,") or "?" if weight else text
        rows.append(_sparse(text, zeros, line) if text[0] == "{" else _dense(text, len(names), line))
        weights.append(weight[1] if weight else "1")
    if weighted := bool(set(weights) - {"1"}):
        rows = [[*row, weight] for row, weight in zip(rows, weights, strict=True)]
    names, notes = distinct_names([*names, "row weights"] if weighted else names)
    names = request.respell(names)
    columns = zip(names, zip(*rows, strict=True), strict=bool(rows))
    declared = frozenset(name for name, is_nominal in zip(names, nominal, strict=False) if is_nominal)
    cells = {name: column for name, column in columns if request.wants(name)}
    numbers, weighing = np.arange(1, len(rows) + 1), names[-1] if weighted else None
    return RawTable(names, cells, numbers, "text", tuple(notes), declared=declared, decimal=".", weights=weighing)


def _uncommented(line: str) -> str:
    before = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (before[0] if before else line).strip()


def _cells(text: str) -> list[str]:
    return _CELL.findall(text + ",") if "'" in text or '"' in text else text.split(",")


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if len(cell) > 1 and cell[0] == cell[-1] in "'\"" else cell


def _dense(text: str, width: int, line: int) -> list[str]:
    cells = _cells(text) if "," in text else re.findall(rf"{_QUOTED}|\S+", text)
    if len(cells) > width:
        # ARFF writes a missing cell as "?", so an empty one is a comma too many.
        cells = [cell for cell in cells if cell.strip()]
    if len(cells) != width:
        raise InputError(f"Line {line} has {len(cells)} cells where the file declares {width} attributes.")
    return [_unquoted(cell) for cell in cells]


def _sparse(text: str, zeros: list[str], line: int) -> list[str]:
    row = zeros.copy()
    for entry in filter(str.strip, _cells(text.strip("{}"))):
        pair = re.fullmatch(r"\s*(\d{1,9})\s+(.+)", entry)
        if pair is None or int(pair[1]) >= len(row):
            raise InputError(f'Line {line} has "{entry.strip()}" where an attribute\'s index and value belong.')
        row[int(pair[1])] = _unquoted(pair[2])
    return row
