"""`leanfit migrate`: create the database's tables, or upgrade them."""

from leanfit.settings import Settings
from leanfit_cli.terminal import say


def command() -> None:
    """Bring the database up to this release's schema. `serve` and `coordinator` also do so when they start."""
    from leanfit.store.database import Database
    from leanfit_migrations import migrate

    with Database.of(Settings()) as database:
        say(f'The database is up to date, at the schema "{migrate(database)}".')
