"""`leanfit datasets`: the files that were uploaded to a running service."""

import re
from pathlib import Path
from typing import Annotated

import typer

from leanfit_cli.listing import Limit, Offset, OutFile, Owner, Replace, Search, Server, moment, save_file, show_page
from leanfit_cli.run import AsJson
from leanfit_cli.terminal import say, table
from leanfit_service.client import Client
from leanfit_service.store.records import StoredDataset

command = typer.Typer(rich_markup_mode=None)

DatasetId = Annotated[str, typer.Argument(metavar="ID", help="The data set's id.")]


@command.command("list")
def list_datasets(
    server: Server = None,
    search: Search = "",
    owner: Owner = "",
    limit: Limit = 20,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """List data sets, newest first."""
    with Client(server) as client:
        page = client.page(StoredDataset, "/v1/datasets", limit=limit, offset=offset, q=search, owner=owner)
    show_page(page, _show, "data sets", as_json)


@command.command()
def download(dataset_id: DatasetId, server: Server = None, out: OutFile = None, overwrite: Replace = False) -> None:
    """Save the file as it was uploaded."""
    with Client(server) as client:
        # Another user may have named it, so it becomes neither a path nor a hidden file.
        name = re.sub(r"^\.|[^\w .()+,-]", "_", client.dataset(dataset_id).name)
        save_file(out or Path(name), client.download_dataset(dataset_id), overwrite)


@command.command()
def share(dataset_id: DatasetId, server: Server = None) -> None:
    """Let every user read it and run jobs on it."""
    with Client(server) as client:
        client.share_dataset(dataset_id)
    say("The data set is shared with every user.")


@command.command()
def unshare(dataset_id: DatasetId, server: Server = None) -> None:
    """Make it private again."""
    with Client(server) as client:
        client.share_dataset(dataset_id, False)
    say("The data set is private.")


@command.command()
def delete(dataset_id: DatasetId, server: Server = None) -> None:
    """Delete a data set, once your jobs on it are deleted."""
    with Client(server) as client:
        client.delete_dataset(dataset_id)
    say("The data set is deleted.")


def _show(datasets: list[StoredDataset]) -> None:
    rows = [
        [
            each.id,
            each.name,
            f"{each.rows:,}",
            f"{each.columns:,}",
            moment(each.created),
            each.owner or "",
            "yes" * each.shared,
        ]
        for each in datasets
    ]
    table(["id", "name", "rows", "columns", "added", "owner", "shared"], rows, right={2, 3})
