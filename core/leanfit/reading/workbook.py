"""Excel workbooks, old and new."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from leanfit.errors import InputError, listing, unknown
from leanfit.names import find_name
from leanfit.reading.labels import text_of
from leanfit.reading.layout import HEAD_ROWS, find_layout
from leanfit.reading.limits import check_bytes, check_shape
from leanfit.reading.pasted import without_predictions
from leanfit.reading.raw_table import RawTable, ReadRequest
from leanfit.reading.rows import SourceRows, file_decimal, is_blank, raw_from_rows
from leanfit.reading.transposed import raw_from_columns
from leanfit.spec.messages import Message, Remedy

_FILLED_CELL = re.compile(rb'c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)><(?!/)')
_CHUNK = 2**22

Merged = list[tuple[tuple[int, int], tuple[int, int]]]
"""The first and the last (row, column) of each merged cell, from 0."""


def read_workbook(data: bytes, request: ReadRequest) -> RawTable:
    try:
        if data.startswith(b"PK"):
            _check_archive(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        name, notes = _choose_sheet(book, sheets, request)
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
        raise InputError(f"The file is damaged or is no Excel workbook ({error}). Save it again.") from None
    if request.options.transpose:
        raw = raw_from_columns(rows, "sheet", request)
    else:
        lines, above = range(1, len(rows) + 1), (request.options.header or 0) + (request.options.skip or 0)
        head = without_predictions(rows[: 2 * HEAD_ROWS + above])[0]
        layout = find_layout([list(map(text_of, row)) for row in head], lines, request)
        notes += _fill_down(rows, sheet.merged_cell_ranges, layout.start)
        raw = raw_from_rows(SourceRows(rows, lines, "sheet"), layout, request, file_decimal(rows[layout.start :]))
    names = tuple(each.name for each in sheets)
    return replace(raw, notes=(*notes, *raw.notes), keys={**raw.keys, "sheet": name}, sheets=names)


def _check_archive(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        check_bytes(sum(member.file_size for member in members), "Unpacked, the workbook")
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("The file is a zip archive but no .xlsx workbook. Unpack it, or save it as .xlsx.")
        for member in members:
            with archive.open(member) as stream:
                _check_extent(stream)


def _check_extent(stream: IO[bytes]) -> None:
    """A sheet is loaded as a full rectangle, so one cell in a far corner would take all memory."""
    height = width = 0
    rest = b""
    while chunk := stream.read(_CHUNK):
        if cells := _FILLED_CELL.findall(rest + chunk):
            columns, rows = map(set, zip(*cells, strict=True))
            letters = max(columns, key=lambda column: (len(column), column))
            width = max(width, sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])))
            height = max(height, *map(int, rows))
            check_shape(height, width)
        rest = chunk[-200:]


def _choose_sheet(book: CalamineWorkbook, sheets: list[Any], request: ReadRequest) -> tuple[str, list[str]]:
    """The sheet asked for; or the first that has the expected columns, or that is a table."""
    names = [sheet.name for sheet in sheets]
    if (asked := request.options.sheet) is not None:
        name = find_name(asked, names) or {str(place): name for place, name in enumerate(names, 1)}.get(asked)
        if name is not None:
            return name, []
        if not request.like:
            raise unknown("sheet", asked, names, "sheet")
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    merits = {name: merit for name in visible or names if (merit := _merit(book, name, request))}
    if not merits:
        raise InputError("The workbook is empty.")
    name = max(merits, key=merits.__getitem__)
    note = Message(f'Sheet "{name}" is read, of {listing(merits)}. Use ', Remedy("sheet"), " for another.")
    return name, [note] if len(merits) > 1 else []


def _merit(book: CalamineWorkbook, name: str, request: ReadRequest) -> tuple[bool, bool] | None:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    head = [row for row in sheet.to_python(nrows=HEAD_ROWS) if not is_blank(row)]
    if not head:
        return None
    numeric = sum(any(isinstance(cell, int | float) for cell in row) for row in head)
    cells = {cell for row in head[:20] for cell in row if isinstance(cell, str)}
    expected = request.is_met_by(cells)
    return numeric >= 5 and len(head[0]) > 1, expected


def _fill_down(rows: list[list[Any]], merged: Merged, start: int) -> list[str]:
    """A cell merged over rows of data, such as a batch's, is stored in the first of them only. Returns a note."""
    filled = False
    for (top, place), (bottom, _) in merged:
        if start <= top < len(rows) and place < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                if not is_blank(row):
                    row[place], filled = rows[top][place], True
    return ["A cell that is merged over several rows counts for each of them."] if filled else []
