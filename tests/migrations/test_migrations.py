import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

from leanfit.errors import InputError
from leanfit_migrations import migrate
from leanfit_service.store.database import Database
from leanfit_service.store.jobs import list_jobs
from leanfit_service.store.records import ADMIN
from leanfit_service.store.tables import metadata

START_ON_CUE = """
import sys
from leanfit_service.store.database import Database
from leanfit_service.store.records import ADMIN
from leanfit_migrations import migrate
print(flush=True)
sys.stdin.read()
migrate(Database(sys.argv[1]))
"""


def test_migrations_give_the_schema_of_the_models(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []
        for table in metadata.sorted_tables:
            key = inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_sqlite_keeps_a_write_ahead_log(tmp_path):
    with Database(f"sqlite:///{tmp_path}/a.db") as database:
        migrate(database)
        with database.read() as connection:
            assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"


def test_processes_that_start_at_once_do_not_clash(database_url):
    command = [sys.executable, "-c", START_ON_CUE, database_url]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(2)]
    for process in processes:
        with process.stdout:
            process.stdout.readline()
    for process in processes:
        process.stdin.close()
    assert [process.wait() for process in processes] == [0, 0]
    with Database(database_url) as database:
        assert list_jobs(database, ADMIN).total == 0


def test_a_newer_database_is_refused_by_name(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(InputError, match=r'schema "9999".*Upgrade leanfit'):
        migrate(database)
