"""Who may do what with a stored row: its owner and admins anything, and the others read it once it is shared."""

from sqlalchemy import ColumnElement, Table, select, true

from leanfit_service.store.database import Database
from leanfit_service.store.errors import ForbiddenError, NotFoundError
from leanfit_service.store.records import User


def changeable(table: Table, user: User) -> ColumnElement[bool]:
    return true() if user.admin else table.c.owner == user.name


def visible(table: Table, user: User) -> ColumnElement[bool]:
    """Every query that lists or counts for a user has this condition."""
    return changeable(table, user) | table.c.shared


def require(database: Database, user: User, table: Table, row_id: str, missing: NotFoundError, change: bool) -> None:
    """A row that the user may not see is `missing`, exactly as one that does not exist."""
    with database.read() as connection:
        row = connection.execute(select(table.c.owner).where(table.c.id == row_id, visible(table, user))).first()
    if row is None:
        raise missing
    if change and not user.may_change(row.owner):
        raise ForbiddenError(f"This is shared with you to read and use. Only {row.owner} or an admin can change it.")
