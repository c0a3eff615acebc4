"""`leanfit migrate`: create the database's tables, or upgrade them."""

from leanfit_cli.terminal import say
from leanfit_service.settings import Settings


def command() -> None:
    """Bring the database up to this release's schema. `serve` and `coordinator` also do so when they start."""
    from leanfit_migrations import migrate
    from leanfit_service.store.database import Database

    with Database.of(Settings()) as database:
        say(f'The database is up to date, at the schema "{migrate(database)}".')
