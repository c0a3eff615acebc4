"""A text file's encoding and separator."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Sequence

from leanfit.errors import InputError
from leanfit.spec.reading import SEPARATORS

NOT_A_TABLE = "The file is not a table in text, Excel, ARFF or Parquet form. Save it as CSV."
SPACES, ONE_COLUMN = SEPARATORS["space"], SEPARATORS["none"]
_SEPARATORS = "\t;|,"
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_MOST_EXAMINED = 2**27
"""chardet copies the bytes that it examines."""
_DECIMAL = re.compile(r"(?<![^\s;|])[^\w\s;|,]{0,2}\d[\d.]*,\d+(?:[eE][-+]?\d+)?[%€]?(?![^\s;|])")
_REST_OF_CELL = re.compile(rb'(?:[^"\\]|\\.)*+"(?![^\s;|,])')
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
    return "'" if "'" in head and '"' not in head and _SINGLE_QUOTED.search(head) else '"'


def plain_quotes(data: bytes) -> bytes:
    """R writes a quote inside a cell as \\", where spreadsheets double it. A path may end in a backslash."""
    first = re.search(rb'\\(?<!\\\\)"', data) if b"\\" in data else None
    if not first or not _REST_OF_CELL.match(data, first.end()):
        return data
    return re.sub(rb'(\\\\)|\\"', lambda found: found[1] or b'""', data)


def find_separator(head: str, quote: str) -> str:
    """One of tab, semicolon, bar and comma; or SPACES, or ONE_COLUMN."""
    unquoted = re.sub(f"{quote}[^{quote}]*{quote}", "Q", head)
    lines = [line for line in unquoted.replace("\r", "\n").split("\n") if line.strip()]
    # Instruments pad a table with lines of one cell.
    end = next((end for end in range(len(lines), 0, -1) if re.search(r"[\t;|,]|\S +\S", lines[end - 1])), 0)
    lines = lines[:end] if end > 2 and re.search(r"[\t;|,] *[-\d]", lines[end - 1]) else lines or [""]
    body = lines[len(lines) // 2 :]
    # Commas part nothing if the first line has none, and all are decimal ones.
    alone = "," not in lines[0] and all("," not in _DECIMAL.sub("", line) for line in lines if "," in line)
    bare = (line.replace(",", "") if alone else line for line in lines)
    shapes = ["".join(mark * line.count(mark) for mark in _SEPARATORS) for line in bare]
    typical = sorted(shapes[len(lines) // 2 :], key=len)[len(body) // 2]
    if not typical:
        width, count = Counter(len(line.split()) for line in body).most_common(1)[0]
        several = width > 3 or len(lines[0].split()) > 1 or "Q" in lines[0].split()
        return SPACES if width > 1 and count >= 0.7 * len(body) and several else ONE_COLUMN
    # The sniffer wants nearly all lines to agree. With the typical one repeated, it takes the mark that differs least.
    others = [shape or "x" for shape in shapes if shape != typical]
    others = others[:5] + others[5:][-4:]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    sample = "\n".join([typical, *others, *[typical] * (25 * len(others))])
    separator = sniffer.sniff(sample, "".join(set(typical))).delimiter if typical.strip(typical[0]) else typical[0]
    return SPACES if separator == "\t" and _tabs_only_align(lines, body) else separator


def _tabs_only_align(lines: Sequence[str], body: Sequence[str]) -> bool:
    uneven = len({line.rstrip().count("\t") for line in lines} - {0}) > 1
    if uneven and len({len(line.split()) for line in lines}) == 1:
        return True
    return all(re.search(r"\d {2,}[-\d]", line) for line in body)
