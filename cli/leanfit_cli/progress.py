"""The progress bar, on stderr."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from leanfit_cli.terminal import tell

if TYPE_CHECKING:
    from leanfit.study.progress import Progress
    from leanfit_service.store.records import JobProgress

CELLS = 30
LINE_SECONDS = 5.0
"""Where stderr is no terminal, the first line comes after this long, and each later one after half as long again."""


@contextmanager
def progress_bar() -> Iterator[Callable[["Progress | JobProgress"], None]]:
    """Yields the function that draws it, for a job here or on a service."""
    began, live = time.monotonic(), sys.stderr.isatty()
    due, drawn = LINE_SECONDS, ""

    def show(now: "Progress | JobProgress") -> None:
        nonlocal due, drawn
        seconds, filled = time.monotonic() - began, round(now.fraction * CELLS)
        left = "" if now.seconds_left is None else f", about {_duration(now.seconds_left)} left"
        line = f"[{'#' * filled:-<{CELLS}}] {now.fraction:4.0%}  {_duration(now.seconds)}{left}"
        if live and line != drawn:
            drawn = line
            print(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
        elif not live and seconds >= due:
            due = max(1.5 * seconds, seconds + LINE_SECONDS)
            tell(line)

    try:
        yield show
    finally:
        if drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
