"""`leanfit models`: the published models of a running service."""

from pathlib import Path
from typing import Annotated

import typer

from leanfit.errors import InputError
from leanfit_cli.listing import Limit, Offset, OutFile, Owner, Replace, Search, Server, moment, save_file, show_page
from leanfit_cli.run import AsJson
from leanfit_cli.terminal import print_json, say, table
from leanfit_service.client import Client
from leanfit_service.store.records import PublishedModel

command = typer.Typer(rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The published name.")]


@command.command()
def publish(
    name: Name,
    job_id: Annotated[str | None, typer.Argument(metavar="[JOB]", help="A finished job's id.")] = None,
    version: Annotated[int | None, typer.Option(metavar="N", help="An earlier version, in place of JOB.")] = None,
    server: Server = None,
) -> None:
    """Point NAME at a job's model, or back at an earlier version. Every user can then call it."""
    if (job_id is None) == (version is None):
        raise InputError("Give either a finished job's id or --version.")
    with Client(server) as client:
        model = client.publish(name, job_id, version=version)
    say(f'Version {model.version} now answers for "{name}": {model.summary}.')


@command.command("list")
def list_models(
    server: Server = None,
    search: Search = "",
    owner: Owner = "",
    limit: Limit = 20,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """List the published models, by name."""
    with Client(server) as client:
        page = client.page(PublishedModel, "/v1/models", limit=limit, offset=offset, q=search, owner=owner)
    show_page(page, _show, "models", as_json)


@command.command()
def show(name: Name, server: Server = None, as_json: AsJson = False) -> None:
    """Show what a model needs, and its versions."""
    with Client(server) as client:
        model, versions = client.model(name), client.versions(name)
    if as_json:
        print_json(model)
        return
    say(f'"{name}" predicts {", ".join(model.targets)} from {", ".join(model.features) or "no column"}.')
    rows = [
        [str(each.version), "yes" * (each.version == model.version), moment(each.created), each.job or "", each.summary]
        for each in versions
    ]
    table(["version", "answers", "published", "job", "model"], rows, right={0})


@command.command()
def download(name: Name, server: Server = None, out: OutFile = None, overwrite: Replace = False) -> None:
    """Save the model file of the version that answers."""
    with Client(server) as client:
        save_file(out or Path(f"{name}.leanfit"), client.download_model(name), overwrite)


@command.command()
def delete(
    name: Name,
    version: Annotated[int | None, typer.Option(metavar="N", help="Delete only this version.")] = None,
    server: Server = None,
) -> None:
    """Delete a name with all its versions. Their jobs stay."""
    with Client(server) as client:
        client.delete_model(name, version)
    say(f"The {'model' if version is None else 'version'} is deleted.")


def _show(models: list[PublishedModel]) -> None:
    rows = [
        [each.name, str(each.version), ", ".join(each.targets), each.summary, moment(each.moved), each.owner]
        for each in models
    ]
    table(["name", "version", "target", "model", "moved", "owner"], rows, right={1})
