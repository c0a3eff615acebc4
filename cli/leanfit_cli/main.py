"""The `leanfit` command. Only the module of the command that is called is imported."""

import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from leanfit.errors import InputError, LeanfitError
from leanfit.release import VERSION
from leanfit.spec.messages import Message, message_of
from leanfit_cli.terminal import Messages, prepare_streams, tell

COMMANDS = {
    "run": ("run", "Find the columns that predict a target, and fit the model."),
    "inspect": ("inspection", "Show how a file is read."),
    "predict": ("predict", "Predict new rows with a saved model."),
    "score": ("score", "Measure a saved model on a separate table."),
    "optimize": ("optimize", "Find the best settings, by a saved model."),
    "suggest": ("suggest", "Pick the trials to run next, from the table so far."),
    "compare": ("compare", "Run a job under several settings, and test which differ."),
    "formula": ("formula", "Print a saved model as a formula for a spreadsheet."),
    "serve": ("serve", "Start the service: REST interface and web pages."),
    "coordinator": ("coordinator", "Run a service's jobs, apart from its API."),
    "worker": ("worker", "Lend this machine's cores to a service."),
    "token": ("token", "Print the service's token, and a link to sign in with."),
    "users": ("users", "Add, list or remove a service's users, or give one a new token."),
    "jobs": ("jobs", "Find, follow, cancel, rename, share, download or delete a service's jobs."),
    "datasets": ("datasets", "Find, share, download or delete a service's data sets."),
    "models": ("models", "Publish a job's model under a name, move that name, or list the names."),
    "migrate": ("migrate", "Create or upgrade the service's database."),
}
"""Each command's module, which has a function or a Typer named `command`, and its line in the help."""
SERVICES = {"serve", "coordinator", "worker"}
"""They stay, so their garbage must be collected as it comes: each SQL statement that is built leaves a cycle."""

BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
BAD_INPUT, FAILED, INTERRUPTED = 2, 1, 130


def main() -> None:
    for variable in BLAS_THREADS:
        os.environ.setdefault(variable, "1")  # jobs bring their own threads, and idle BLAS threads spin
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "64MiB")  # or Arrow maps 1 GB, which `ulimit -v` counts
    if SERVICES.isdisjoint(sys.argv[1:2]):
        # Importing makes some hundred thousand objects that never die, and each collection would walk them all.
        gc.set_threshold(200_000)
    prepare_streams()
    status = run_command(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def run_command(arguments: Sequence[str]) -> int:
    """The exit status. Whatever goes wrong is one sentence on stderr, unless LEANFIT_DEBUG asks for the traceback."""
    logger, messages = logging.getLogger("leanfit"), Messages()
    logger.addHandler(messages)
    try:
        app = build_app(arguments[0] if arguments else "")
        return app(list(arguments) or ["--help"], prog_name="leanfit", standalone_mode=False) or 0
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except Exception as error:
        if os.environ.get("LEANFIT_DEBUG"):
            raise
        sentence, status = _explain(error)
        tell(Message("Error: ", sentence))
        return status
    finally:
        logger.removeHandler(messages)


def build_app(called: str) -> typer.Typer:
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_leanfit)
    for name, (module, line) in COMMANDS.items():
        command = importlib.import_module(f"leanfit_cli.{module}").command if name == called else _listed
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=line)
        else:
            app.command(name, short_help=line)(command)
    return app


def _explain(error: Exception) -> tuple[str, int]:
    if isinstance(error, LeanfitError):
        return message_of(error), BAD_INPUT if isinstance(error, InputError) else FAILED
    if isinstance(error, typer.TyperException):
        return f"{error.format_message()} See --help.", BAD_INPUT
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows, columns or --workers.", FAILED
    if isinstance(error, OSError):
        return f"{error}.", FAILED
    return f"A fault in leanfit ({type(error).__name__}: {error}). Set LEANFIT_DEBUG=1 to see where.", FAILED


def _show_version(asked: bool) -> None:
    if asked:
        print(f"leanfit {VERSION}")
        raise typer.Exit


def _leanfit(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the release and exit.")] = False,
) -> None:
    """Find the few columns that predict a target, fit the model, and say honestly how well it will do on new data."""


def _listed() -> None:
    """Stands for a command that is only being listed."""
    raise InputError("Put the command first, as in: leanfit run DATA --target COL")
