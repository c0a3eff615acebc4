"""Text for people. Names come from users' files, so nothing here is markup and no control character gets through."""

import logging
import re
import shlex
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from leanfit.spec.messages import Remedy, worded

if TYPE_CHECKING:
    from pydantic import BaseModel

WIDEST = 110
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def as_flag(remedy: Remedy) -> str:
    key, _, inner = remedy.key.partition(".")
    if inner:
        return as_flag(Remedy(key, inner if remedy.value is None else f"{inner}={remedy.value}"))
    flag = f"--{remedy.key.replace('_', '-')}"
    return flag if remedy.value is None or remedy.value is True else f"{flag} {shlex.quote(str(remedy.value))}"


def prepare_streams() -> None:
    """Pipes and files get UTF-8, whatever the system's code page. A terminal keeps its own encoding."""
    for stream in (sys.stdout, sys.stderr):
        encoding = None if stream.isatty() else "utf-8"
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()  # or it prints the codes for bold and for clearing a line


def plain(text: str) -> str:
    """The text with its remedies as flags, and its control characters written out, as in `\\x1b`."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), worded(text, as_flag))


def say(text: str = "", bullet: str = "", bold: bool = False) -> None:
    """A paragraph on stdout. It is wrapped and styled only on a terminal, so that a pipe gets whole sentences."""
    line = bullet + plain(text)
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, WIDEST)
        indent = " " * len(bullet)
        line = textwrap.fill(line, width, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        line = f"\x1b[1m{line}\x1b[0m" if bold else line
    print(line)


def tell(text: str) -> None:
    """A line on stderr, in place of the progress bar if that is showing."""
    print("\r\x1b[K" * sys.stderr.isatty() + plain(text), file=sys.stderr, flush=True)


def print_json(record: "BaseModel") -> None:
    """As UTF-8, whatever the terminal's encoding."""
    sys.stdout.buffer.write(record.model_dump_json(indent=2).encode() + b"\n")


def table(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
    """Aligned columns on stdout; those at the places `right` hold numbers. A column with no cells is left out."""
    shown = [place for place in range(len(header)) if any(row[place] for row in rows)]
    lines = [[plain(line[place]) for place in shown] for line in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = [
            gap + cell if place in right else cell + gap for place, cell, gap in zip(shown, line, gaps, strict=True)
        ]
        print("  " + "  ".join(cells).rstrip())


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(mark) else 1 + (unicodedata.east_asian_width(mark) in "WF") for mark in text)


class Messages(logging.Handler):
    """Shows the library's warnings, such as that kernels are being compiled, unless a server logs them itself."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.getLogger().handlers:
            tell(record.getMessage())
