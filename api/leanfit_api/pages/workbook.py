"""Predictions and advice as Excel workbooks. From a CSV file, Excel would make 7 of the ID 007 and a date of 1-2."""

import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from leanfit.errors import LimitError
from leanfit.prediction.joint import AnyPredictions
from leanfit.reading.numbers import decimal_mark, parse_number
from leanfit.tasks.prediction import Labels

MOST_CELLS = 2_000_000
"""It keeps a table within Excel's rows too."""
_EXCELS_COLUMNS = 16_384
_PLAIN = re.compile(r"-?(?:0|[1-9]\d{0,14})(?:[.,]\d{1,30})?", re.ASCII)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

Cell = tuple[Any, str | None]
"""A value, and its number format if it needs one."""


def as_workbook(predictions: AnyPredictions) -> bytes:
    rows, width = len(predictions.rows), len(next(predictions.pieces()))
    if rows * width > MOST_CELLS or width > _EXCELS_COLUMNS:
        raise LimitError(f"{rows:,} rows of {width:,} columns are too many for a workbook. Download them as CSV.")
    sheet = predictions.columns()
    columns = [_cells(cells, place >= width - len(predictions.carried)) for place, cells in enumerate(sheet.values())]
    return workbook_of({"Predictions": chain([[(name, None) for name in sheet]], zip(*columns, strict=True))})


def workbook_of(sheets: Mapping[str, Iterable[Sequence[Cell]]]) -> bytes:
    """Each sheet's lines, of which the first is its header."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def written(page: Any, value: Any, number_format: str | None) -> Any:
        if isinstance(value, str):
            cell = WriteOnlyCell(page, _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", value))
            cell.data_type = "s"  # never a formula
            return cell if value else None
        cell = WriteOnlyCell(page, value)
        cell.number_format = number_format or "General"
        return cell

    book = Workbook(write_only=True)
    for title, lines in sheets.items():
        page = book.create_sheet(title)
        page.freeze_panes = "A2"
        for line in lines:
            page.append([written(page, *cell) for cell in line])
    packed = io.BytesIO()
    book.save(packed)
    return packed.getvalue()


def _cells(column: Any, carried: bool) -> list[Cell]:
    if not isinstance(column, Labels):
        return [(value, None) for value in column.tolist()]
    levels = (carried and _as_numbers(column.levels)) or [(level, None) for level in column.levels]
    return [levels[code] for code in column.codes.tolist()]


def _as_numbers(texts: Sequence[Any]) -> list[Cell] | None:
    """A file's column becomes numbers only if Excel can show every cell with the digits that it had."""
    if not all(_PLAIN.fullmatch(text) for text in texts if text):
        return None
    decimal = decimal_mark(texts) or "."
    if any(".,".strip(decimal) in text for text in texts):
        return None
    formats = (f"0.{'0' * len(text.partition(decimal)[2])}".rstrip(".") for text in texts)
    return [(text and parse_number(text, decimal), shown) for text, shown in zip(texts, formats, strict=True)]
