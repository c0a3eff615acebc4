"""One page of a query's rows."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Row, Select, func

from leanfit_service.store.database import Database
from leanfit_service.store.records import Item, Page

PAGE_SIZE = 50


def read_page(
    database: Database, query: Select[Any], build: Callable[[Row[Any]], Item], limit: int, offset: int
) -> Page[Item]:
    count = query.order_by(None).with_only_columns(func.count(), maintain_column_froms=True)
    with database.read() as connection:
        rows = connection.execute(query.limit(limit).offset(offset)).all()
        total = connection.execute(count).scalar_one()
    return Page(items=[build(row) for row in rows], total=total, limit=limit, offset=offset)
