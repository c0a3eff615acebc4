"""Uploaded files. Each content is stored once, in chunks, however many data sets read it."""

import hashlib
import json
import math
import secrets
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection, delete, exists, insert, select, update

from leanfit.spec.reading import ReadOptions
from leanfit_service.store.database import Database, Now
from leanfit_service.store.errors import ConflictError, NotFoundError
from leanfit_service.store.ownership import changeable, require, visible
from leanfit_service.store.paging import PAGE_SIZE, read_page
from leanfit_service.store.records import ADMIN, Page, StoredDataset, User
from leanfit_service.store.tables import advice, chunks, datasets, jobs, uploads

CHUNK_BYTES = 2**20

_SHOWN = [datasets.c[name] for name in StoredDataset.model_fields]


def add_dataset(
    database: Database,
    content: bytes,
    name: str,
    options: ReadOptions,
    inspection: dict[str, Any],
    owner: str = ADMIN.name,
) -> StoredDataset:
    """Store a file with what `inspect` says of it. The same owner, content, name and options give the same id."""
    digest, reading = hashlib.sha256(content).hexdigest(), options.model_dump(mode="json")
    hashed = hashlib.sha256(json.dumps([digest, name, reading]).encode()).hexdigest()[:16]
    new_id = hashed if owner == ADMIN.name else secrets.token_hex(8)  # only the admin's can never change hands
    facts = {"digest": digest, "name": name, "size": len(content), "options": reading, "owner": owner}
    read = {"rows": inspection["rows"], "columns": len(inspection["columns"]), "inspection": inspection}
    with database.write() as connection:
        # Updating the row locks it against a deletion of the last other data set with this content.
        upload = database.upsert(uploads).values(digest=digest)
        connection.execute(upload.on_conflict_do_update(index_elements=["digest"], set_={"digest": digest}))
        if not connection.scalar(select(exists().where(chunks.c.digest == digest))):
            for position, start in enumerate(range(0, len(content), CHUNK_BYTES)):
                chunk = {"digest": digest, "position": position, "content": content[start : start + CHUNK_BYTES]}
                connection.execute(insert(chunks), chunk)
        # The hash changes when a release adds an option, and a stored data set keeps its id.
        own = select(datasets.c.id, datasets.c.options).filter_by(digest=digest, name=name, owner=owner)
        alike = connection.execute(own.order_by(datasets.c.created)).all()
        dataset_id = next((row.id for row in alike if ReadOptions(**row.options) == options), new_id)
        dataset = database.upsert(datasets).values(id=dataset_id, created=Now(), **facts, **read)
        connection.execute(dataset.on_conflict_do_update(index_elements=["id"], set_=read))
        return StoredDataset.model_validate(
            connection.execute(select(*_SHOWN).where(datasets.c.id == dataset_id)).one()
        )


def require_dataset(database: Database, user: User, dataset_id: str, change: bool = False) -> None:
    require(database, user, datasets, dataset_id, no_dataset(dataset_id), change)


def share_dataset(database: Database, dataset_id: str, shared: bool) -> StoredDataset:
    owned = update(datasets).where(datasets.c.id == dataset_id, datasets.c.owner.is_not(None))
    with database.write() as connection:
        connection.execute(owned.values(shared=shared))
    return get_dataset(database, dataset_id)


def get_dataset(database: Database, dataset_id: str) -> StoredDataset:
    with database.read() as connection:
        row = connection.execute(select(*_SHOWN).where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise no_dataset(dataset_id)
    return StoredDataset.model_validate(row)


def read_inspection(database: Database, dataset_id: str) -> dict[str, Any]:
    with database.read() as connection:
        inspection = connection.scalar(select(datasets.c.inspection).where(datasets.c.id == dataset_id))
    if inspection is None:
        raise no_dataset(dataset_id)
    return dict(inspection)


def read_content(database: Database, dataset_id: str) -> bytes:
    """The file as it was uploaded."""
    query = select(chunks.c.content).join(datasets, datasets.c.digest == chunks.c.digest)
    with database.read() as connection:
        parts = connection.scalars(query.where(datasets.c.id == dataset_id).order_by(chunks.c.position)).all()
    if not parts:
        raise no_dataset(dataset_id)
    return b"".join(parts)


def read_chunks(database: Database, dataset: StoredDataset) -> Iterator[bytes]:
    """The same in pieces, each read as it is asked for."""
    for position in range(math.ceil(dataset.size / CHUNK_BYTES)):
        with database.read() as connection:
            chunk = connection.scalar(select(chunks.c.content).filter_by(digest=dataset.digest, position=position))
        if chunk is None:
            raise no_dataset(dataset.id)
        yield chunk


def list_datasets(
    database: Database, user: User, limit: int = PAGE_SIZE, offset: int = 0, owner: str | None = None
) -> Page[StoredDataset]:
    """Those that the user may see, newest first."""
    query = select(*_SHOWN).where(visible(datasets, user)).order_by(datasets.c.created.desc(), datasets.c.id)
    return read_page(
        database, query.filter_by(owner=owner) if owner else query, StoredDataset.model_validate, limit, offset
    )


def delete_dataset(database: Database, user: User, dataset_id: str) -> None:
    """Refused while a job that the user could delete refers to it.

    Refusing for other users' jobs would betray them. The data set then loses its owner, and goes with the last.
    """
    dataset = get_dataset(database, dataset_id)
    this = datasets.c.id == dataset_id
    with database.deleting() as connection:
        _lock_upload(connection, dataset.digest)
        connection.execute(select(datasets.c.id).where(this).with_for_update())
        if connection.scalar(select(exists().where(jobs.c.dataset == dataset_id, changeable(jobs, user)))):
            raise ConflictError(f'The data set "{dataset.name}" is in use. Delete its jobs first.')
        connection.execute(update(datasets).where(this).values(owner=None, shared=False))
        connection.execute(delete(advice).where((advice.c.dataset == dataset_id) | (advice.c.candidates == dataset_id)))
        drop_unowned(connection)


def drop_unowned(connection: Connection) -> None:
    """Delete the data sets that have neither an owner nor a job, and their content unless another has it too."""
    needless = datasets.c.owner.is_(None) & ~exists().where(jobs.c.dataset == datasets.c.id)
    for digest in sorted(set(connection.scalars(select(datasets.c.digest).where(needless)))):
        _lock_upload(connection, digest)
        connection.execute(delete(datasets).where(datasets.c.digest == digest, needless))
        unread = ~exists().where(datasets.c.digest == digest)
        connection.execute(delete(uploads).where(uploads.c.digest == digest, unread))


def _lock_upload(connection: Connection, digest: str) -> None:
    connection.execute(select(uploads).where(uploads.c.digest == digest).with_for_update())


def no_dataset(dataset_id: str) -> NotFoundError:
    return NotFoundError(f'There is no data set "{dataset_id:.64}".', "dataset")
