"""Connections to SQLite or PostgreSQL, set up so that the same queries mean the same on both."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Self

from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from leanfit.errors import InputError
from leanfit.settings import Settings
from leanfit.store.errors import StoreError

BUSY_SECONDS = 30
IDLE_TRANSACTION_SECONDS = 5
"""PostgreSQL ends a transaction left idle this long, so that a paused process cannot hold a job's row."""


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', clock_timestamp())"


class Database:
    """A pool of connections that any thread may use. `leanfit_migrations.open_database` gives a migrated one."""

    def __init__(self, url: str | URL) -> None:
        self.url = _checked(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url)
        # SQLite's writers poll for their turn; those of one process can queue instead.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.database_url or URL.create("sqlite", database=str(settings.make_home() / "leanfit.db")))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement stands alone."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.IntegrityError, exc.DataError):
            raise
        except (exc.DBAPIError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", "no connection is free")).partition("\n")[0].rstrip(".")
            raise StoreError(f"The database cannot be used: {cause}.") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, committed if the block ends without an error."""
        with self._turn, self.read() as connection:
            # Taking SQLite's write lock at once waits for it; taking it after a read fails if another wrote meanwhile.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            yield connection
            connection.commit()

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)


def _checked(address: str | URL) -> URL:
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        url = URL.create("unknown")
    if "@" in (url.host or ""):  # the rest of the password would be taken for the host, and quoted in errors
        raise InputError('Write "@" as %40 in the password of LEANFIT_DATABASE_URL.')
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError("LEANFIT_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE.")


def _sqlite_engine(url: URL) -> Engine:
    arguments = {"timeout": BUSY_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, pool_size=16, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA journal_size_limit = {2**26}")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    arguments = {"autocommit": True, "connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
    engine = create_engine(url, connect_args=arguments, pool_size=10, pool_pre_ping=True, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s'")

    return engine
