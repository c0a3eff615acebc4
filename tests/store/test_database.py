import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from leanfit.errors import InputError
from leanfit.settings import Settings
from leanfit.spec.job import JobSpec
from leanfit.spec.reading import ReadOptions
from leanfit.store import datasets, jobs
from leanfit.store.database import Database
from leanfit.store.errors import StoreError
from leanfit_migrations import open_database


def add(database, content):
    return datasets.add_dataset(database, content, "t.csv", ReadOptions(), {"rows": 1, "columns": []})


def test_a_transaction_that_raises_leaves_nothing(database):
    def half_done():
        with database.write() as connection:
            connection.exec_driver_sql("INSERT INTO uploads VALUES ('half')")
            raise KeyError

    with pytest.raises(KeyError):
        half_done()
    with database.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM uploads").scalar() == 0


def test_submissions_racing_with_one_key_make_one_job(database):
    dataset = add(database, b"x")
    with ThreadPoolExecutor(8) as pool:
        made = set(pool.map(lambda _: jobs.add_job(database, dataset.id, JobSpec(target="y"), "key").id, range(16)))
    assert (len(made), jobs.list_jobs(database).total) == (1, 1)


def test_a_full_database_gives_an_error_and_corrupts_nothing(tmp_path):
    big = random.Random(0).randbytes(3 * datasets.CHUNK_BYTES)
    with open_database(Settings(home=tmp_path)) as database:
        kept = add(database, b"kept")
        database.close()
        # SQLite fails past this many pages exactly as it does on a full disk.
        event.listen(database.engine, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count=400"))
        with pytest.raises(StoreError, match="disk is full"):
            add(database, big)
        with database.read() as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
            assert connection.exec_driver_sql("SELECT content FROM chunks").scalars().all() == [b"kept"]
        assert datasets.list_datasets(database).items == [kept]
    with open_database(Settings(home=tmp_path)) as database:
        assert datasets.read_content(database, add(database, big).id) == big


def test_queries_fail_plainly_while_postgresql_is_away_and_work_when_it_is_back(postgres_server):
    with open_database(Settings(database_url=postgres_server.new_database())) as database:
        dataset = add(database, b"x")
        postgres_server.stop()
        try:
            with pytest.raises(StoreError) as raised:
                datasets.get_dataset(database, dataset.id)
        finally:
            postgres_server.start()
        assert postgres_server.password not in str(raised.value)
        assert datasets.get_dataset(database, dataset.id) == dataset


@pytest.mark.parametrize(
    "url",
    [
        "secret",
        "mysql://me:secret@localhost/db",
        "sqlite://",
        "postgresql://me:secret@:x",
        "postgresql://me:a@secret@localhost/db",
    ],
)
def test_an_unusable_address_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="LEANFIT_DATABASE_URL") as raised:
        Database(url)
    assert "secret" not in str(raised.value)
