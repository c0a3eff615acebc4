"""Brings a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from sqlalchemy import Connection, func, select

from leanfit.errors import InputError
from leanfit.release import VERSION
from leanfit_service.settings import Settings
from leanfit_service.store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"leanfit")


def open_database(settings: Settings) -> Database:
    """The database that the settings name, migrated."""
    database = Database.of(settings)
    migrate(database)
    return database


def migrate(database: Database) -> str:
    """Upgrade in one transaction, and return the schema's revision. Processes that start together take turns."""
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    if database.is_sqlite:
        _use_write_ahead_log(database)
    with database.write() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        current = MigrationContext.configure(connection).get_current_revision()
        if current not in (None, *known):
            raise InputError(
                f'The database has the schema "{current}", which is newer than the "{known[0]}" of '
                f"leanfit {VERSION}. Upgrade leanfit."
            )
        if current is None and not database.is_sqlite:
            _check_encoding(connection)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
    return known[0]


def _check_encoding(connection: Connection) -> None:
    if (encoding := connection.exec_driver_sql("SHOW server_encoding").scalar()) not in ("UTF8", "SQL_ASCII"):
        raise InputError(
            f"The database has the encoding {encoding}, which cannot hold every name. "
            "Make one with `createdb --encoding UTF8 --template template0`."
        )


def _use_write_ahead_log(database: Database) -> None:
    # SQLite does not wait for its lock when it changes the journal's mode.
    with database.read() as connection, FileLock(f"{database.url.database}.lock", mode=0o600):
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
