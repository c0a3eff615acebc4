"""`leanfit jobs`: the jobs of a running service."""

from typing import Annotated

import typer

from leanfit_cli.listing import Limit, Offset, Owner, Search, Server, moment, show_page
from leanfit_cli.run import AsJson, Out, Overwrite, show_files
from leanfit_cli.terminal import print_json, say, table
from leanfit_service.client import Client
from leanfit_service.store.records import Job, Status

command = typer.Typer(rich_markup_mode=None)

JobId = Annotated[str, typer.Argument(metavar="ID", help="The job's id.")]


@command.command("list")
def list_jobs(
    server: Server = None,
    status: Annotated[Status | None, typer.Option(help="Only jobs with this status.")] = None,
    search: Search = "",
    dataset: Annotated[str, typer.Option(metavar="ID", help="Only jobs on this data set.")] = "",
    owner: Owner = "",
    limit: Limit = 20,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first. --search looks in the name, target, file and options, as in "seed: 7"."""
    with Client(server) as client:
        page = client.page(
            Job, "/v1/jobs", limit=limit, offset=offset, status=status, q=search, dataset=dataset, owner=owner
        )
    show_page(page, _show, "jobs", as_json)


@command.command()
def show(job_id: JobId, server: Server = None, as_json: AsJson = False) -> None:
    """Show a job's status, and its summary if it is done."""
    with Client(server) as client:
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

    with Client(server) as client:
        wait_for(client, job_id)
        _summarise(client, job_id)


@command.command()
def cancel(job_id: JobId, server: Server = None) -> None:
    """Stop a queued or running job."""
    with Client(server) as client:
        say(f"The job is {client.cancel(job_id).status}.")


@command.command()
def retry(job_id: JobId, server: Server = None) -> None:
    """Queue a failed or cancelled job again. It goes on where it was."""
    with Client(server) as client:
        say(f"The job is {client.retry(job_id).status}.")


@command.command()
def rename(job_id: JobId, name: Annotated[str, typer.Argument(metavar="NAME")], server: Server = None) -> None:
    """Give a job a name, or none if NAME is empty."""
    with Client(server) as client:
        _show([client.rename(job_id, name)])


@command.command()
def share(job_id: JobId, server: Server = None) -> None:
    """Let every user read the job and use its model. Its data set is shared separately."""
    with Client(server) as client:
        client.share(job_id)
    say("The job is shared with every user.")


@command.command()
def unshare(job_id: JobId, server: Server = None) -> None:
    """Make the job private again."""
    with Client(server) as client:
        client.share(job_id, False)
    say("The job is private.")


@command.command()
def download(
    job_id: JobId, server: Server = None, out: Out = None, overwrite: Overwrite = False, as_json: AsJson = False
) -> None:
    """Save a finished job's files, as `leanfit run` would."""
    from leanfit.outputs.folder import DEFAULT_PARENT, write_files

    with Client(server) as client:
        files = client.files(job_id)
    folder = out or DEFAULT_PARENT / job_id
    write_files(folder, files, overwrite)
    show_files(files, folder, as_json)


@command.command()
def delete(job_id: JobId, server: Server = None) -> None:
    """Delete a job that has ended, with its results."""
    with Client(server) as client:
        client.delete(job_id)
    say("The job is deleted.")


def _show(jobs: list[Job]) -> None:
    rows = [
        [
            job.id,
            job.status,
            f"{job.progress.fraction:.0%}",
            moment(job.created),
            job.dataset_name,
            job.target,
            job.name or "",
            job.owner,
            "yes" * job.shared,
        ]
        for job in jobs
    ]
    table(["id", "status", "done", "submitted", "table", "target", "name", "owner", "shared"], rows, right={2})


def _summarise(client: Client, job_id: str) -> None:
    from leanfit.outputs import open_files
    from leanfit_cli.summary import show_summary

    show_summary(*open_files(client.files(job_id)))
