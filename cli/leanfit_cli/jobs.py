"""`leanfit jobs`: the jobs of a running service."""

from typing import Annotated

import typer

from leanfit_cli.client import Client
from leanfit_cli.run import AsJson, Out, Overwrite, show_files
from leanfit_cli.terminal import print_json, say, table
from leanfit_service.settings import Settings
from leanfit_service.store.records import Job, Status

command = typer.Typer(rich_markup_mode=None)

JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]
Server = Annotated[
    str | None, typer.Option(metavar="URL", help="The service; by default LEANFIT_SERVER, or the one on this machine.")
]


@command.command("list")
def list_jobs(
    server: Server = None,
    status: Annotated[Status | None, typer.Option(help="Only jobs with this status.")] = None,
    limit: Annotated[int, typer.Option(help="How many to show.")] = 20,
    offset: Annotated[int, typer.Option(help="How many to skip.")] = 0,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    with Client(server, Settings()) as client:
        page = client.jobs(limit, offset, status)
    if as_json:
        print_json(page)
        return
    if page.items:
        _show(page.items)
    say(f"{len(page.items):,} of {page.total:,} jobs.")


@command.command()
def show(job_id: JobId, server: Server = None, as_json: AsJson = False) -> None:
    """Show a job's status, and its summary if it is done."""
    with Client(server, Settings()) as client:
        job = client.job(job_id)
        if as_json:
            print_json(job)
            return
        _show([job])
        if remark := job.error or job.detail:
            say(remark)
        if job.status == "done":
            say()
            _summarise(client, job_id)


@command.command()
def watch(job_id: JobId, server: Server = None) -> None:
    """Follow a job to its end. Stopping this command leaves the job running."""
    from leanfit_cli.remote import wait_for

    with Client(server, Settings()) as client:
        wait_for(client, job_id)
        _summarise(client, job_id)


@command.command()
def cancel(job_id: JobId, server: Server = None) -> None:
    """Stop a queued or running job."""
    with Client(server, Settings()) as client:
        say(f"The job is {client.act(job_id, 'cancel').status}.")


@command.command()
def retry(job_id: JobId, server: Server = None) -> None:
    """Queue a failed or cancelled job again. It goes on where it was."""
    with Client(server, Settings()) as client:
        say(f"The job is {client.act(job_id, 'retry').status}.")


@command.command()
def download(
    job_id: JobId, server: Server = None, out: Out = None, overwrite: Overwrite = False, as_json: AsJson = False
) -> None:
    """Save a finished job's files, as `leanfit run` would."""
    from leanfit.outputs.folder import DEFAULT_PARENT, write_files
    from leanfit_cli.remote import fetch_files

    with Client(server, Settings()) as client:
        files = fetch_files(client, job_id)
    folder = out or DEFAULT_PARENT / job_id
    write_files(folder, files, overwrite)
    show_files(files, folder, as_json)


@command.command()
def delete(job_id: JobId, server: Server = None) -> None:
    """Delete a job that has ended, with its results."""
    with Client(server, Settings()) as client:
        client.delete(job_id)
    say("The job is deleted.")


def _show(jobs: list[Job]) -> None:
    rows = [
        [
            job.id,
            job.status,
            f"{job.progress.fraction:.0%}",
            f"{job.created.astimezone():%Y-%m-%d %H:%M}",
            job.dataset_name,
            job.target,
        ]
        for job in jobs
    ]
    table(["id", "status", "done", "submitted", "table", "target"], rows, right={2})


def _summarise(client: Client, job_id: str) -> None:
    from leanfit.outputs import open_files
    from leanfit_cli.remote import fetch_files
    from leanfit_cli.summary import show_summary

    show_summary(*open_files(fetch_files(client, job_id)))
