"""A text file's encoding and separator."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Sequence

from leanfit.data.reading.numbers import parse_number
from leanfit.errors import InputError

SPACES = " "
ONE_COLUMN = "\x1f"
_SEPARATORS = "\t;|,"
_CHUNK = 2**20
# What spreadsheets save in. Of those that fit a file equally well, the first is taken.
_ENCODINGS = (
    *("cp1252", "cp1250", "cp1251", "cp1254", "cp1253", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac_roman", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
)
_QUOTED = re.compile(r'"[^"]*"')


def find_encoding(data: bytes) -> str:
    wide = b"\0" in data[:4] or data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    if not wide and (data.isascii() or _is_utf8(data)):
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    # In a table of numbers, the few lines with letters past ASCII are all the evidence there is.
    sample = data[:_CHUNK] if wide else _foreign_cells(data)
    matches = from_bytes(sample, cp_isolation=list(_ENCODINGS), threshold=1.0)
    best = matches.best()
    if best is None:
        raise InputError("The file is not text, Excel, ARFF or Parquet. Save it as CSV in UTF-8.")
    equals = [name for match in matches if match.chaos <= best.chaos for name in match.could_be_from_charset]
    return "cp1252" if "cp1252" in equals else best.encoding


def _is_utf8(data: bytes) -> bool:
    try:
        chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
        all(codecs.iterdecode(chunks, "utf-8"))
    except UnicodeDecodeError:
        return False
    return True


def _foreign_cells(data: bytes) -> bytes:
    chunks = (data[start : start + _CHUNK] for start in range(0, len(data), _CHUNK))
    cells = re.split(rb'[\r\n,;\t"]', next(chunk for chunk in chunks if not chunk.isascii()))
    return b" ".join(dict.fromkeys(cell for cell in cells[:-1] or cells if not cell.isascii())) or cells[-1]


def find_separator(head: str) -> str:
    """One of tab, semicolon, bar and comma; or SPACES, or ONE_COLUMN."""
    lines = [line for line in re.split(r"[\r\n]+", _QUOTED.sub("Q", head)) if line.strip()]
    if not lines:
        return ONE_COLUMN
    body = lines[len(lines) // 2 :]
    separator = _sniff(lines, body)
    if separator == "\t" and all(re.search(r"\d {2,}[-\d]", line) for line in body):
        return SPACES
    if separator == "," and "," not in lines[0] and len(lines) > 1:
        marked = [cell for line in lines[1:] for cell in line.split() if "," in cell]
        if all(parse_number(cell, ",") is not None for cell in marked):
            separator = None
    return separator or (SPACES if _is_spaced(lines, body) else ONE_COLUMN)


def _sniff(lines: Sequence[str], body: Sequence[str]) -> str | None:
    """Titles and ragged rows leave the sniffer with no answer, so it gets a narrower sample each time."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    typical = sorted(body, key=lambda line: sum(map(line.count, _SEPARATORS)))[len(body) // 2]
    for sample in (lines, body, [typical]):
        try:
            marks = (re.sub(f"[^{_SEPARATORS}]+", "", line) or "x" for line in sample)
            return sniffer.sniff("\n".join(marks), _SEPARATORS).delimiter
        except csv.Error:
            continue
    return None


def _is_spaced(lines: Sequence[str], body: Sequence[str]) -> bool:
    """Whether spaces part columns, not the words of a single column."""
    width, count = Counter(len(line.split()) for line in body).most_common(1)[0]
    if width == 1 or count < 0.7 * len(body):
        return False
    return width > 3 or len(lines[0].split()) > 1 or "Q" in lines[0].split()
