"""A data set's table as a job reads it, kept from the job's submission until the data set has no active job."""

import hashlib
import json
from contextlib import suppress

from sqlalchemy import delete, exists, insert, select

from leanfit.data.dataset import read_for_job
from leanfit.release import VERSION
from leanfit.spec.job import JobSpec
from leanfit.spec.targets import stored_target
from leanfit.table import Table
from leanfit_service.store.database import Database
from leanfit_service.store.datasets import get_dataset, read_content
from leanfit_service.store.errors import DiskFullError
from leanfit_service.store.records import ACTIVE
from leanfit_service.store.table_codec import decode_table, encode_table
from leanfit_service.store.tables import datasets, jobs, parsed


def table_for(database: Database, dataset_id: str, spec: JobSpec) -> Table:
    """The kept table if there is one, or else the file parsed anew."""
    kept = select(parsed.c.content).filter_by(dataset=dataset_id, reading=_reading(spec))
    with database.read() as connection:
        pieces = connection.scalars(kept.order_by(parsed.c.position)).all()
    if pieces:
        return decode_table(pieces)
    return read_for_job(read_content(database, dataset_id), spec, get_dataset(database, dataset_id).name)


def keep_table(database: Database, dataset_id: str, spec: JobSpec, table: Table) -> None:
    """Keep what `table_for` gave, if there is room."""
    key = {"dataset": dataset_id, "reading": _reading(spec)}
    with suppress(DiskFullError), database.write() as connection:
        # Locking the data set makes jobs that are submitted together take turns.
        locked = select(datasets.c.id).where(datasets.c.id == dataset_id).with_for_update(key_share=True)
        if connection.scalar(locked) and not connection.scalar(select(parsed.c.dataset).filter_by(**key).limit(1)):
            for position, piece in enumerate(encode_table(table)):
                connection.execute(insert(parsed), key | {"position": position, "content": piece})


def prune_tables(database: Database) -> None:
    needed = exists().where(jobs.c.dataset == parsed.c.dataset, jobs.c.status.in_(ACTIVE))
    with database.deleting() as connection:
        connection.execute(delete(parsed).where(~needed))


def _reading(spec: JobSpec) -> str:
    """The target counts, as its cells are read with more care than the others."""
    keys = [VERSION, stored_target(spec.target), spec.reading.model_dump(mode="json")]
    return hashlib.sha256(json.dumps(keys).encode()).hexdigest()
