"""`leanfit predict`: a saved model's predictions for new rows, as CSV."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanfit.spec.messages import Message
from leanfit.spec.reading import ReadOptions
from leanfit.spec.validation import validated
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.terminal import plain, tell

if TYPE_CHECKING:
    from leanfit.prediction.predictor import Predictor

Saved = Annotated[Path, typer.Argument(metavar="DIR", help="A job's folder, or its model file.")]
reading_flags = spec_flags(ReadOptions, without=("categorical", "numeric"))


@reading_flags
def command(
    saved: Saved,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="New rows. Only the chosen columns are needed.")],
    keys: dict[str, Any],
    carry: Annotated[list[str] | None, typer.Option(metavar="COL", help="Columns to copy into the output.")] = None,
) -> None:
    """Write CSV to stdout: row, prediction, a 90% interval or each class's probability, and the columns in which
    the row is outside what the model has seen.

    DATA is read as the training file was, unless --sheet, --header or --encoding say otherwise. --missing adds
    to its codes.
    """
    from leanfit.report.summary import interval_sentence

    predictor = open_predictor(saved, keys)
    predictions = predictor.predict(data, carry=carry or ())
    for piece in predictions.csv():
        if sys.stdout.isatty():
            print("\n".join(map(plain, piece.decode().split("\n"))), end="")
        else:
            sys.stdout.buffer.write(piece)
    sys.stdout.flush()
    for note in predictions.notes:
        tell(Message("Note: ", note))
    if not predictor.card.classes:
        tell(interval_sentence(predictor.card.interval))


def open_predictor(saved: Path, reading: dict[str, Any]) -> "Predictor":
    from leanfit.outputs import read_predictor

    return read_predictor(saved).reading_with(validated(ReadOptions, reading))
