"""The health check of a command that listens on no port."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

HeartbeatFile = Annotated[
    Path | None, typer.Option(help="Touch this file every second while connected, for health checks.")
]


def file_heartbeat(path: Path | None) -> Callable[[], None]:
    """A file that cannot be touched fails the health check, and stops no work."""

    def touch() -> None:
        if path:
            with suppress(OSError):
                path.touch()

    return touch
