"""Single-use codes that sign a browser in, and the sessions that they begin. Only hashes are stored."""

import hashlib
import secrets

from sqlalchemy import Connection, Table, delete, insert, select

from leanfit_service.store.database import Database, Now
from leanfit_service.store.records import ADMIN, User
from leanfit_service.store.tables import sessions, sign_in_codes, users

CODE_SECONDS = 3600.0


def new_sign_in_code(database: Database, owner: str = ADMIN.name, seconds: float = CODE_SECONDS) -> str:
    code = secrets.token_urlsafe(24)
    _add(database, sign_in_codes, code, owner, seconds)
    return code


def redeem(database: Database, code: str) -> str | None:
    """The name of the user whose code it was, if it was good. It never is again."""
    return _remove(database, sign_in_codes, code)


def add_session(database: Database, secret: str, owner: str, seconds: float) -> None:
    _add(database, sessions, secret, owner, seconds)


def user_of_session(database: Database, secret: str) -> User | None:
    query = select(users.c.name, users.c.admin).join(sessions)
    with database.read() as connection:
        row = connection.execute(
            query.where(sessions.c.digest == digest_of(secret), sessions.c.expires >= Now())
        ).first()
    return User.model_validate(row) if row else None


def remove_session(database: Database, secret: str) -> None:
    _remove(database, sessions, secret)


def sign_out_everywhere(connection: Connection, owner: str) -> None:
    for table in (sessions, sign_in_codes):
        connection.execute(delete(table).where(table.c.owner == owner))


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _add(database: Database, table: Table, secret: str, owner: str, seconds: float) -> None:
    with database.write() as connection:
        connection.execute(delete(table).where(table.c.expires < Now()))
        connection.execute(insert(table).values(digest=digest_of(secret), owner=owner, expires=Now() + seconds))


def _remove(database: Database, table: Table, secret: str) -> str | None:
    good = (table.c.digest == digest_of(secret)) & (table.c.expires >= Now())
    with database.write() as connection:
        owner: str | None = connection.scalar(select(table.c.owner).where(good))
        return owner if connection.execute(delete(table).where(good)).rowcount else None
