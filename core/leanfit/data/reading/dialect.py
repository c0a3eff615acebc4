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
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_MOST_EXAMINED = 2**27
"""chardet copies the bytes that it examines."""
_SINGLE_QUOTED = re.compile(r"(?:^|[\t;|,] ?)'[^'\r\n]+'(?:[\t;|,\r\n]|$)|^'[^'\r\n]+' ", re.MULTILINE)


def find_encoding(data: bytes, code_page: str) -> str:
    """A form of Unicode, or else the code page: a header's few letters cannot tell one code page from another."""
    if data.isascii() and b"\0" not in data[:4]:  # nothing to decode, and chardet takes longer than most files do
        return "utf-8"
    import chardet

    try:
        found = chardet.detect(
            data, max_bytes=_MOST_EXAMINED, include_encodings=(*_UNICODE, code_page), no_match_encoding=code_page
        )
    except ValueError:
        raise InputError(f'There is no encoding "{code_page}". Give one such as cp1251 or cp932.', "encoding") from None
    if found["encoding"] is None:
        raise InputError(NOT_A_TABLE)
    return codecs.lookup(found["encoding"]).name


def find_quote(head: str) -> str:
    """Single quotes count where they enclose whole cells, so that `5'` and `'t Hooft` keep theirs."""
    return "'" if '"' not in head and _SINGLE_QUOTED.search(head) else '"'


def find_separator(head: str, quote: str) -> str:
    """One of tab, semicolon, bar and comma; or SPACES, or ONE_COLUMN."""
    unquoted = re.sub(f"{quote}[^{quote}]*{quote}", "Q", head)
    lines = [line for line in unquoted.replace("\r", "\n").split("\n") if line.strip()]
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
    whole = "".join(lines)
    present = [mark for mark in _SEPARATORS if mark in whole]
    if len(present) == 1 and len({line.count(present[0]) for line in lines}) == 1:
        return present[0]  # as the sniffer would find, far more slowly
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
