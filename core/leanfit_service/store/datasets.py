"""Uploaded files. Each content is stored once, in chunks, however many data sets read it."""

import hashlib
import json
from typing import Any

from sqlalchemy import delete, exc, exists, insert, select

from leanfit.spec.reading import ReadOptions
from leanfit_service.store.database import Database, Now
from leanfit_service.store.errors import ConflictError, NotFoundError
from leanfit_service.store.paging import PAGE_SIZE, read_page
from leanfit_service.store.records import Page, StoredDataset
from leanfit_service.store.tables import chunks, datasets, uploads

CHUNK_BYTES = 2**20

_SHOWN = [datasets.c[name] for name in StoredDataset.model_fields]


def add_dataset(
    database: Database, content: bytes, name: str, options: ReadOptions, inspection: dict[str, Any]
) -> StoredDataset:
    """Store a file with what `inspect` says of it. The same content, name and options give the same id."""
    digest, reading = hashlib.sha256(content).hexdigest(), options.model_dump(mode="json")
    new_id = hashlib.sha256(json.dumps([digest, name, reading]).encode()).hexdigest()[:16]
    facts = {"digest": digest, "name": name, "size": len(content), "options": reading}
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
        alike = connection.execute(select(datasets.c.id, datasets.c.options).filter_by(digest=digest, name=name)).all()
        dataset_id = next((row.id for row in alike if ReadOptions(**row.options) == options), new_id)
        dataset = database.upsert(datasets).values(id=dataset_id, created=Now(), **facts, **read)
        connection.execute(dataset.on_conflict_do_update(index_elements=["id"], set_=read))
        return StoredDataset.model_validate(
            connection.execute(select(*_SHOWN).where(datasets.c.id == dataset_id)).one()
        )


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


def list_datasets(database: Database, limit: int = PAGE_SIZE, offset: int = 0) -> Page[StoredDataset]:
    """Newest first."""
    query = select(*_SHOWN).order_by(datasets.c.created.desc(), datasets.c.id)
    return read_page(database, query, StoredDataset.model_validate, limit, offset)


def delete_dataset(database: Database, dataset_id: str) -> None:
    """Refused while any job, finished or not, refers to it."""
    dataset = get_dataset(database, dataset_id)
    digest = dataset.digest
    try:
        with database.deleting() as connection:
            connection.execute(select(uploads).where(uploads.c.digest == digest).with_for_update())
            connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
            unread = ~exists().where(datasets.c.digest == digest)
            connection.execute(delete(uploads).where(uploads.c.digest == digest, unread))
    except exc.IntegrityError:
        raise ConflictError(f'The data set "{dataset.name}" is in use. Delete its jobs first.') from None


def no_dataset(dataset_id: str) -> NotFoundError:
    return NotFoundError(f'There is no data set "{dataset_id:.64}".', "dataset")
