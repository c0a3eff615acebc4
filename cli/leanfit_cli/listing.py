"""What the commands for a service's jobs, data sets and models have in common."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from leanfit.errors import InputError
from leanfit_cli.terminal import print_json, say
from leanfit_service.store.records import Item, Page

Server = Annotated[
    str | None, typer.Option(metavar="URL", help="The service; by default LEANFIT_SERVER, or the one on this machine.")
]
Search = Annotated[str, typer.Option(metavar="WORDS", help="Only those that have all these words.")]
Owner = Annotated[str, typer.Option(metavar="NAME", help="Only this user's.")]
Limit = Annotated[int, typer.Option(help="How many to show.")]
Offset = Annotated[int, typer.Option(help="How many to skip.")]
OutFile = Annotated[Path | None, typer.Option(metavar="FILE", help="Where to save; by default here, under its name.")]
Replace = Annotated[bool, typer.Option("--overwrite", help="Replace a file of that name.")]


def show_page(page: Page[Item], show: Callable[[list[Item]], None], things: str, as_json: bool) -> None:
    if as_json:
        print_json(page)
        return
    if page.items:
        show(page.items)
    say(f"{len(page.items):,} of {page.total:,} {things}.")


def moment(when: datetime) -> str:
    return f"{when.astimezone():%Y-%m-%d %H:%M}"


def save_file(path: Path, content: bytes, overwrite: bool) -> None:
    try:
        with path.open("wb" if overwrite else "xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f'"{path}" exists. Give another --out, or --overwrite.') from None
    say(f"Saved as {path}.")
