"""How a data set is read on the pages, once its user has corrected the reader.

A data set's own options never change: its id stands for them, and a program that holds the id relies on that.
"""

from collections.abc import Sequence

from sqlalchemy import exc, select

from leanfit.spec.reading import ReadOptions
from leanfit_service.store.database import Database
from leanfit_service.store.datasets import no_dataset
from leanfit_service.store.records import Stored, StoredDataset
from leanfit_service.store.tables import corrections


class Correction(Stored):
    options: ReadOptions
    rows: int
    columns: int


def keep_correction(database: Database, dataset_id: str, correction: Correction) -> None:
    values = correction.model_dump(mode="json")
    new = database.upsert(corrections).values(dataset=dataset_id, **values)
    try:
        with database.write() as connection:
            connection.execute(new.on_conflict_do_update(index_elements=["dataset"], set_=values))
    except exc.IntegrityError:
        raise no_dataset(dataset_id) from None


def as_corrected(database: Database, datasets: Sequence[StoredDataset]) -> list[StoredDataset]:
    """The data sets, each with the options and the shape of its last correction, if it has one."""
    query = select(corrections).where(corrections.c.dataset.in_([dataset.id for dataset in datasets]))
    with database.read() as connection:
        kept = {row.dataset: dict(Correction.model_validate(row)) for row in connection.execute(query)}
    return [dataset.model_copy(update=kept.get(dataset.id)) for dataset in datasets]
