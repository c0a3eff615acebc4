"""Single-use codes that sign a browser in, and the sessions that they begin. Only hashes are stored."""

import hashlib
import secrets

from sqlalchemy import Table, delete, exists, insert, select

from leanfit_service.store.database import Database, Now
from leanfit_service.store.tables import sessions, sign_in_codes

CODE_SECONDS = 3600.0


def new_sign_in_code(database: Database, seconds: float = CODE_SECONDS) -> str:
    code = secrets.token_urlsafe(24)
    _add(database, sign_in_codes, code, seconds)
    return code


def redeem(database: Database, code: str) -> bool:
    """Whether the code was good. It never is again."""
    return _remove(database, sign_in_codes, code)


def add_session(database: Database, secret: str, seconds: float) -> None:
    _add(database, sessions, secret, seconds)


def has_session(database: Database, secret: str) -> bool:
    query = select(exists().where(sessions.c.digest == _digest(secret), sessions.c.expires >= Now()))
    with database.read() as connection:
        return bool(connection.scalar(query))


def remove_session(database: Database, secret: str) -> None:
    _remove(database, sessions, secret)


def _add(database: Database, table: Table, secret: str, seconds: float) -> None:
    with database.write() as connection:
        connection.execute(delete(table).where(table.c.expires < Now()))
        connection.execute(insert(table).values(digest=_digest(secret), expires=Now() + seconds))


def _remove(database: Database, table: Table, secret: str) -> bool:
    removal = delete(table).where(table.c.digest == _digest(secret), table.c.expires >= Now())
    with database.write() as connection:
        return connection.execute(removal).rowcount == 1


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
