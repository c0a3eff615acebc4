"""A service's users. Of a token, only its hash is stored."""

import re
import secrets

from sqlalchemy import Connection, bindparam, delete, exc, insert, select, update

from leanfit.errors import InputError
from leanfit_service.store.database import Database, Now
from leanfit_service.store.errors import ConflictError, ForbiddenError, NotFoundError
from leanfit_service.store.records import ADMIN, USER_NAME, Handover, User
from leanfit_service.store.sign_in import digest_of, sign_out_everywhere
from leanfit_service.store.tables import OWNED, jobs, users

_USERS = select(users.c.name, users.c.admin)
_BY_DIGEST = _USERS.where(users.c.digest == bindparam("digest"))


def require_self(_: Database, user: User, name: str, change: bool = False) -> None:
    if not user.may_change(name):
        raise ForbiddenError("Only an admin can do this for another user.")


def add_user(database: Database, name: str, admin: bool = False) -> str:
    """The new user's token, which cannot be had again."""
    if not re.fullmatch(USER_NAME, name):
        raise InputError("A user's name has up to 64 letters, digits and . _ - + @, and starts with no sign.", "name")
    if alike := [user.name for user in list_users(database) if user.name.casefold() == name.casefold()]:
        raise _taken(alike[0])
    token = _new_token()
    try:
        with database.write() as connection:
            connection.execute(insert(users).values(name=name, admin=admin, digest=digest_of(token), created=Now()))
    except exc.IntegrityError:
        raise _taken(name) from None
    return token


def list_users(database: Database) -> list[User]:
    """In the order in which they were added."""
    with database.read() as connection:
        added = _USERS.order_by(users.c.name != ADMIN.name, users.c.created, users.c.name)
        return [User.model_validate(row) for row in connection.execute(added)]


def user_with_token(database: Database, token: str) -> User | None:
    with database.read() as connection:
        row = connection.execute(_BY_DIGEST, {"digest": digest_of(token)}).first()
    return User.model_validate(row) if row else None


def refuse_as_service_token(database: Database, token: str) -> None:
    """LEANFIT_TOKEN is also how a user signs commands, and as the service's own it would make that user the admin."""
    if user := user_with_token(database, token):
        raise InputError(
            f'LEANFIT_TOKEN holds the token of the user "{user.name}", and this command needs the service\'s own. '
            "Unset it, or set it to the admin's."
        )


def replace_token(database: Database, name: str) -> str:
    """The old token stops working, and so do the user's sessions and sign-in links."""
    if name == ADMIN.name:
        raise ConflictError(
            f'The token of "{name}" is the service\'s own, which `leanfit token` prints. To change it, set another '
            'LEANFIT_TOKEN or delete the file "token" in LEANFIT_HOME, and restart the service.'
        )
    token = _new_token()
    with database.write() as connection:
        _lock(connection, name)
        connection.execute(update(users).where(users.c.name == name).values(digest=digest_of(token)))
        sign_out_everywhere(connection, name)
    return token


def end_sessions(database: Database, name: str) -> None:
    with database.write() as connection:
        _lock(connection, name)
        sign_out_everywhere(connection, name)


def remove_user(database: Database, name: str, heir: str = ADMIN.name) -> Handover:
    """All that the user had goes to the heir, and nothing to a later user of the same name."""
    if name == ADMIN.name:
        raise ConflictError(f'The user "{name}" has the service\'s own token, and cannot be removed.')
    if name == heir:
        raise InputError("Name another user to take over the jobs, data sets and models.", "heir")
    with database.write() as connection:
        for each in sorted((name, heir)):
            _lock(connection, each)
        connection.execute(update(jobs).where(jobs.c.owner == name).values(idempotency_key=None))
        counts = {
            table.name: connection.execute(update(table).where(table.c.owner == name).values(owner=heir)).rowcount
            for table in OWNED
        }
        sign_out_everywhere(connection, name)
        connection.execute(delete(users).where(users.c.name == name))
    return Handover(heir=heir, counts=counts)


def _lock(connection: Connection, name: str) -> None:
    if not connection.scalar(select(users.c.name).where(users.c.name == name).with_for_update()):
        raise NotFoundError(f'There is no user "{name:.64}".')


def _taken(name: str) -> ConflictError:
    return ConflictError(f'There is a user "{name}" already.', "name")


def _new_token() -> str:
    """It is too long to guess, so a fast hash without salt is enough. It never starts like a command's flag."""
    return secrets.token_hex(24)
