"""A text file's encoding and separator."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Sequence

from leanfit.data.reading.numbers import parse_number
from leanfit.errors import InputError

NOT_A_TABLE = "The file is not a table in text, Excel, ARFF or Parquet form. Save it as CSV."
SPACES = " "
ONE_COLUMN = "\x1f"
_SEPARATORS = "\t;|,"
_CHUNK = 2**20
_SPREADSHEET_ENCODINGS = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("cp932", "gb18030", "cp949", "cp950", "mac_roman"),
)
_QUOTED = re.compile(r'"[^"]*"')


def find_encoding(data: bytes) -> str:
    wide = b"\0" in data[:4] or data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    evidence = data[:_CHUNK] if wide else _lines_not_utf8(data)
    if not evidence:
        return "utf-8-sig"
    import chardet

    choices = None if wide else _SPREADSHEET_ENCODINGS
    guesses = chardet.detect_all(evidence, ignore_threshold=True, include_encodings=choices)
    if guesses[0]["encoding"] is None:
        raise InputError(NOT_A_TABLE)
    odds = {codecs.lookup(str(guess["encoding"])).name: guess["confidence"] for guess in guesses}
    # A degree sign or two fits any code page, and most such files are Western.
    return max(odds, key=lambda encoding: odds[encoding] * (4 if encoding == "cp1252" else 1))


def _lines_not_utf8(data: bytes) -> bytes:
    """Nothing if the data is UTF-8. Else some lines with letters past ASCII: rows of numbers tell nothing."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for start in range(0, 0 if data.isascii() else len(data), _CHUNK):
        chunk = data[start : start + _CHUNK]
        try:
            decoder.decode(chunk, final=start + _CHUNK >= len(data))
        except UnicodeDecodeError:
            lines = (line for line in data[max(start - 4, 0) : start + _CHUNK].splitlines() if not line.isascii())
            return re.sub(rb"(?<=[,;\t ])[-\d.,;\t ]+", b"", b"\n".join(lines))
    return b""


def find_separator(head: str) -> str:
    """One of tab, semicolon, bar and comma; or SPACES, or ONE_COLUMN."""
    lines = [line for line in re.split(r"[\r\n]+", _QUOTED.sub("Q", head)) if line.strip()]
    if not lines:
        return ONE_COLUMN
    body = lines[len(lines) // 2 :]
    separator = _sniff(lines, body)
    if separator == "\t" and _is_aligned(lines, body):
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


def _is_aligned(lines: Sequence[str], body: Sequence[str]) -> bool:
    """Whether tabs only help to line columns up, with runs of spaces or with more tabs."""
    uneven = len({line.rstrip().count("\t") for line in lines}) > 1
    if uneven and len({len(line.split()) for line in lines}) == 1:
        return True
    return all(re.search(r"\d {2,}[-\d]", line) for line in body)


def _is_spaced(lines: Sequence[str], body: Sequence[str]) -> bool:
    """Whether spaces part columns, not the words of a single column."""
    width, count = Counter(len(line.split()) for line in body).most_common(1)[0]
    if width == 1 or count < 0.7 * len(body):
        return False
    return width > 3 or len(lines[0].split()) > 1 or "Q" in lines[0].split()
