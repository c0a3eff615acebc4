"""`leanfit users`: who may use a service. It works on the database, so run it with the service's settings."""

from typing import Annotated

import typer

from leanfit_cli.run import AsJson
from leanfit_cli.terminal import print_json, say, table
from leanfit_cli.token import offer_link
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import users
from leanfit_service.store.records import ADMIN, Users

command = typer.Typer(rich_markup_mode=None)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


@command.command()
def add(name: Name, admin: Annotated[bool, typer.Option("--admin", help="See and change everything.")] = False) -> None:
    """Add a user. Print the token to stdout, only this once, and a sign-in link to stderr."""
    with open_database(settings := Settings()) as database:
        print(users.add_user(database, name, admin), flush=True)
        offer_link(settings, database, name)


@command.command("list")
def list_users(as_json: AsJson = False) -> None:
    """List the users."""
    with open_database(Settings()) as database:
        listed = users.list_users(database)
    if as_json:
        print_json(Users(items=listed))
    else:
        table(["name", "role"], [[user.name, "admin" if user.admin else "user"] for user in listed])


@command.command()
def token(name: Name) -> None:
    """Print a new token and sign-in link. The old token stops working, and the user's sessions end."""
    with open_database(settings := Settings()) as database:
        print(users.replace_token(database, name), flush=True)
        offer_link(settings, database, name)


@command.command("sign-out")
def sign_out(name: Name) -> None:
    """End the user's sessions in every browser. The token stays."""
    with open_database(Settings()) as database:
        users.end_sessions(database, name)
    say(f"{name} is signed out everywhere.")


@command.command()
def remove(
    name: Name, heir: Annotated[str, typer.Option(metavar="NAME", help="Who gets what the user had.")] = ADMIN.name
) -> None:
    """Remove a user. The user's jobs, data sets and models are handed over, not deleted."""
    with open_database(Settings()) as database:
        say(f"{name} is removed. {users.remove_user(database, name, heir)}")
