"""Connections to SQLite or PostgreSQL, set up so that the same queries mean the same on both."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, Double, Engine, Table, create_engine, event, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from leanfit.errors import InputError
from leanfit_service.settings import Settings
from leanfit_service.store.errors import DiskFullError, StoreError

BUSY_SECONDS = 30
IDLE_TRANSACTION_SECONDS = 5
"""PostgreSQL ends a transaction left idle this long, so that a paused process cannot hold a job's row."""
OLDEST_SQLITE = (3, 24)
"""The first with ON CONFLICT."""
LEAST_ROOM = 2**20
"""With fewer bytes free than this, a disk counts as full."""
_POSTGRESQL_FULL, _POSTGRESQL_UNTRANSLATABLE = "53100", "22P05"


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
        if settings.database_url:
            return cls(settings.database_url)
        path = settings.make_home() / "leanfit.db"
        for suffix in ("", "-wal", "-shm", ".lock"):
            with suppress(FileNotFoundError, PermissionError):  # not made yet, or shared on purpose by its owner
                Path(f"{path}{suffix}").chmod(0o600)
        return cls(URL.create("sqlite", database=str(path)))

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
        except exc.IntegrityError:
            raise
        except exc.DataError as error:
            if _code_of(error) != _POSTGRESQL_UNTRANSLATABLE:
                raise
            raise InputError("The database's encoding lacks a character of this text. Restore it into UTF8.") from error
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if _code_of(error) in (sqlite3.SQLITE_FULL, _POSTGRESQL_FULL):
                raise self._full() from error
            if self.is_sqlite and not self._sqlite_has_room():  # it reports some of these as I/O errors
                raise self._full() from error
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

    @contextmanager
    def deleting(self) -> Iterator[Connection]:
        """A `write` that makes room. On a full disk, SQLite is kept from overwriting what it deletes."""
        if self.is_sqlite:
            with suppress(DiskFullError):
                self.check_room()  # which empties the log, if it can
        with self.write() as connection:
            if not self.is_sqlite or self._sqlite_has_room():
                yield connection
                return
            overwrites = int(connection.exec_driver_sql("PRAGMA secure_delete").scalar_one())
            connection.exec_driver_sql("PRAGMA secure_delete = 0")
            try:
                yield connection
            finally:
                connection.exec_driver_sql(f"PRAGMA secure_delete = {overwrites}")

    def check_room(self) -> None:
        """Raises a DiskFullError if nothing more can be stored, and another StoreError if the database is away."""
        with self.read() as connection:
            if not self.is_sqlite:
                # These rows spill into a temporary file on the server's disk, and leave nothing behind.
                connection.exec_driver_sql("BEGIN")
                connection.exec_driver_sql("SET LOCAL work_mem = '64kB'")
                connection.exec_driver_sql(f"SELECT count(*) FROM generate_series(1, {LEAST_ROOM // 32})")
                return
            if not self._sqlite_has_room():  # its free pages are of use only if its log can be emptied
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")
            reusable = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            if not self._sqlite_has_room(connection.exec_driver_sql(reusable).scalar_one()):
                raise self._full()

    def _sqlite_has_room(self, reusable: int = 0) -> bool:
        with suppress(OSError):  # SQLite's own error says what is wrong with the folder
            return shutil.disk_usage(Path(str(self.url.database)).absolute().parent).free + reusable >= LEAST_ROOM
        return True

    def _full(self) -> DiskFullError:
        then = "which makes room" if self.is_sqlite else "and run VACUUM"
        return DiskFullError(
            f"The database's disk is full. Delete jobs and data sets, {then}. "
            "If deleting fails too, first free a few megabytes on that disk."
        )

    def upsert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that takes an ON CONFLICT clause."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)


def _code_of(error: Exception) -> object:
    cause = getattr(error, "orig", None)
    return getattr(cause, "sqlstate", None) or getattr(cause, "sqlite_errorcode", None)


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
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise InputError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the service needs 3.24 or newer. "
            "Use a newer Python, or set LEANFIT_DATABASE_URL to a PostgreSQL database."
        )
    with suppress(OSError):  # it exists, or SQLite will say why it cannot
        Path(str(url.database)).touch(0o600, exist_ok=False)  # its side files take the same mode
    arguments = {"timeout": BUSY_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, pool_size=16, max_overflow=-1, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute(f"PRAGMA journal_size_limit = {2**26}")

    return engine


def _postgresql_engine(url: URL) -> Engine:
    arguments = {"autocommit": True, "connect_timeout": 5, "tcp_user_timeout": 10_000, "keepalives_idle": 10}
    url = url.update_query_dict({"client_encoding": "utf8"})  # from a SQL_ASCII database, text would come as bytes
    engine = create_engine(url, connect_args=arguments, pool_size=10, pool_pre_ping=True, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        connection.execute(f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s'")

    return engine
