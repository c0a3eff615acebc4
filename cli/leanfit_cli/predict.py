"""`leanfit predict`: a saved model's predictions for new rows, as CSV."""

import codecs
import os
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanfit.spec.messages import Message
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.terminal import plain, tell

if TYPE_CHECKING:
    from leanfit.prediction.joint import AnyPredictor

Saved = Annotated[Path, typer.Argument(metavar="DIR", help="A job's folder, or its model file.")]
Model = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL", help="A job's folder or model file. With --server, a published name or a job's id."
    ),
]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Ask this leanfit service.")]
Horizon = Annotated[float | None, typer.Option(metavar="TIME", help="The time by which to give the event's chance.")]
reading_flags = spec_flags(ReadOptions, without=("categorical", "numeric"))


@reading_flags
def command(
    saved: Model,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="New rows. Only the chosen columns are needed.")],
    keys: dict[str, Any],
    carry: Annotated[list[str] | None, typer.Option(metavar="COL", help="Columns to copy into the output.")] = None,
    horizon: Horizon = None,
    level: Annotated[float | None, typer.Option(help="Of the intervals, such as 0.95.", show_default="0.9")] = None,
    server: Server = None,
) -> None:
    """Write CSV to stdout: row, prediction, an interval or each class's probability, and the columns in which
    the row is outside what the model has seen.

    DATA is read as the training file was, unless a flag such as --sheet or --decimal says otherwise. --missing
    and --undetected add to its spellings.
    """
    if server:
        _predict_there(server, str(saved), data, keys, carry=carry, horizon=horizon, level=level)
        return

    from leanfit.prediction.joint import at_level, needed_columns
    from leanfit.report.summary import interval_sentence

    predictor = at_level(open_predictor(saved, keys, horizon), level)
    predictions = predictor.predict(data, carry=carry or ())
    several = len(predictor.targets) > 1
    words = [
        *needed_columns(predictor),
        *(label for each in predictor.targets.values() for label in each.metadata.classes),
    ]
    words += predictor.targets if several else ()
    words += [word for name, labels in predictions.carried for word in (name, *labels.levels)]
    write_csv(predictions.csv(), all(str(word).isascii() for word in words))
    for note in predictions.notes:
        tell(Message("Note: ", note))
    for target, each in predictor.targets.items():
        if sentence := interval_sentence(each.model.task, each.metadata.interval, level=each.level):
            tell(Message(f'For "{target}": ' * several, sentence))


def _predict_there(server: str, model: str, data: Path, reading: dict[str, Any], **query: Any) -> None:
    from leanfit_service.client import Client

    with Client(server) as client:
        content, notes = client.predict_csv(model, data, reading, **query)
    write_csv([content], content.isascii())
    for note in notes:
        tell(Message("Note: ", note))


def write_csv(pieces: Iterable[bytes], is_ascii: bool) -> None:
    # Excel needs the mark in a file. A program at the end of a pipe may not expect it.
    if not is_ascii and _starts_a_file():
        sys.stdout.buffer.write(codecs.BOM_UTF8)
    for piece in pieces:
        if sys.stdout.isatty():
            print("\n".join(map(plain, piece.decode().split("\n"))), end="")
        else:
            sys.stdout.buffer.write(piece)
    sys.stdout.flush()


def _starts_a_file() -> bool:
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_size


def open_predictor(saved: Path, reading: dict[str, Any], horizon: float | None = None) -> "AnyPredictor":
    from leanfit.outputs import read_predictor
    from leanfit.prediction.horizon import at_horizon

    return at_horizon(read_predictor(saved).reading_with(validated(ReadOptions, reading)), horizon)
