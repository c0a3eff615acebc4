import random
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import event

from leanfit.errors import InputError
from leanfit.spec.job import JobSpec
from leanfit.spec.reading import ReadOptions
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import answers, datasets, jobs, leases
from leanfit_service.store.database import Database
from leanfit_service.store.errors import StoreError
from leanfit_service.store.records import ADMIN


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
    assert (len(made), jobs.list_jobs(database, ADMIN).total) == (1, 1)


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
        assert datasets.list_datasets(database, ADMIN).items == [kept]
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


def lead_a_jobs_life(database, name):
    dataset = datasets.add_dataset(database, b"x", name, ReadOptions(), {"rows": 1, "columns": [name]})
    job = jobs.add_job(database, dataset.id, JobSpec(target=name), idempotency_key=name)
    lease = leases.claim(database)
    assert (lease.job_id, lease.spec, job.dataset_name) == (job.id, {"target": name}, name)
    answers.open_log(database, lease, "digest")
    leases.fail(database, lease, name)
    answers.prune_logs(database)
    assert jobs.get_job(database, job.id).error == name
    assert jobs.retry_job(database, job.id).status == "queued"
    assert jobs.cancel_job(database, job.id).status == "cancelled"
    jobs.delete_job(database, job.id)
    datasets.delete_dataset(database, ADMIN, dataset.id)


def test_no_query_needs_the_returning_clause_that_sqlite_gained_in_3_35(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3.dbapi2, "sqlite_version_info", (3, 34, 1))
    monkeypatch.setattr(answers, "KEPT_LOGS", 0)
    with open_database(Settings(home=tmp_path)) as database:
        statements = []
        event.listen(database.engine, "before_cursor_execute", lambda _, __, text, *___: statements.append(text))
        lead_a_jobs_life(database, "y")
    assert {"INSERT", "UPDATE", "DELETE"} <= {text.split()[0] for text in statements}
    assert not [text for text in statements if "RETURNING" in text]


def test_a_sqlite_that_is_too_old_is_refused_at_start_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(InputError, match=r"SQLite .* needs 3\.24"):
        open_database(Settings(home=tmp_path))


def with_encoding(server, encoding):
    with psycopg.connect(server.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    return Settings(database_url=server.url(encoding))


def test_a_sql_ascii_database_keeps_any_name(postgres_server):
    with open_database(with_encoding(postgres_server, "sql_ascii")) as database:
        lead_a_jobs_life(database, "mäßig 深さ")


def test_a_narrow_encoding_is_refused_when_new_and_explained_when_in_use(postgres_server, monkeypatch):
    settings = with_encoding(postgres_server, "latin1")
    with pytest.raises(InputError, match="encoding LATIN1"):
        open_database(settings)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("leanfit_migrations._check_encoding", lambda _: None)
        open_database(settings).close()
    with open_database(settings) as database:
        lead_a_jobs_life(database, "mäßig")
        with pytest.raises(InputError, match="encoding lacks a character"):
            lead_a_jobs_life(database, "深さ")


def test_in_a_folder_that_all_can_read_the_database_is_its_owners_alone(tmp_path):
    def modes():
        return {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}

    tmp_path.chmod(0o755)
    with open_database(Settings(home=tmp_path)):
        assert {"leanfit.db", "leanfit.db-wal", "leanfit.db-shm"} <= set(modes())
        assert set(modes().values()) == {0o600}
        for path in tmp_path.iterdir():
            path.chmod(0o644)  # as the first release left them
        with open_database(Settings(home=tmp_path)):
            assert set(modes().values()) == {0o600}
