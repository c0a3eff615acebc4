"""`leanfit run`: one job, from a file to a folder of results."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanfit.errors import InputError
from leanfit.spec.job import JobSpec, parse_spec
from leanfit.spec.messages import Message, Remedy
from leanfit_cli.progress import progress_bar
from leanfit_cli.spec_flags import spec_flags
from leanfit_cli.terminal import as_flag, say, tell

if TYPE_CHECKING:
    from leanfit.outputs.folder import OutputFolder
    from leanfit.study.joint.plan import AnyPlan

Data = Annotated[Path, typer.Argument(metavar="DATA", help="The table: CSV, TSV, Excel, ARFF or Parquet.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to save; by default a new folder in leanfit-out.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another job's files in that folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads to use; by default one a core.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Run on this leanfit service.")]


@spec_flags()
def command(
    data: Data,
    keys: dict[str, Any],
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    workers: Workers = None,
    server: Server = None,
    name: Annotated[str | None, typer.Option(metavar="TEXT", help="With --server, a name to find the job by.")] = None,
) -> None:
    """Find the few columns of DATA that predict --target, fit the model, and estimate its error on new rows.

    A job that was stopped goes on where it was when the same command is run again.
    """
    spec = checked_spec(keys, server, workers)
    if name and not server:
        raise InputError("--name is for a job on a service. Here, name its folder with --out.")
    plan = _plan(data, spec)

    from leanfit.outputs.folder import claim, key_of, new_folder

    job = key_of(plan)
    with claim(out or new_folder(f"{data.stem} {spec.target}", job), job, overwrite) as folder:
        files = run_there(server, data, spec, name) if server else run_here(plan, folder, workers)
        folder.write(files)
    show_files(files, folder.path, as_json)


def checked_spec(keys: dict[str, Any], server: str | None, workers: int | None) -> JobSpec:
    if "target" not in keys:
        raise InputError(
            Message("Name the column to predict with ", Remedy("target"), ". `leanfit inspect` lists the columns."),
            "target",
        )
    if server and workers:
        raise InputError("--workers is for a job on this machine; a service has its own. Leave it out.")
    return parse_spec(keys)


def show_files(files: dict[str, bytes], folder: Path, as_json: bool) -> None:
    """A saved job, as JSON or as a summary."""
    from leanfit.outputs import RESULT_FILE, open_files
    from leanfit_cli.summary import show_summary

    saved = f"Saved in {folder}: {', '.join(sorted(files))}"
    if as_json:
        sys.stdout.buffer.write(files[RESULT_FILE])
        tell(saved)
    else:
        show_summary(*open_files(files, folder))
        say()
        say(saved)


def _plan(data: Path, spec: JobSpec) -> "AnyPlan":
    from leanfit.data.dataset import read_for_job

    table = read_for_job(data, spec)  # before the slow imports, so that a bad file is refused at once

    from leanfit.study.joint.plan import plan_targets

    return plan_targets(table, spec)


def run_here(plan: "AnyPlan", folder: "OutputFolder", workers: int | None) -> dict[str, bytes]:
    from leanfit.interface.running import study
    from leanfit.outputs import job_files

    try:
        with folder.answers() as log:
            if log.resumed:
                tell(f"Resuming the job that was stopped in {folder.path}.")
            elif log.ignored:
                tell(f"Starting afresh: the unfinished work in {folder.path} is from another table, spec or release.")
            with progress_bar() as show:
                finished = study(plan, workers, log, show)
        return job_files(finished, as_flag)
    except KeyboardInterrupt:
        tell(f"Stopped. Run the same command again to go on from here; the work so far is in {folder.path}.")
        raise


def run_there(server: str, data: Path, spec: JobSpec, name: str | None = None) -> dict[str, bytes]:
    from leanfit_cli.remote import run_remotely

    return run_remotely(server, data, spec, name)
