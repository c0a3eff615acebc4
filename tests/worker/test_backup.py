"""The manual's commands for backup and restore, with a private PostgreSQL in the container's place."""

import json
import os
import re
import subprocess

from benchmarks.cluster.rig import ROOT
from benchmarks.cluster.trial import TABLE, spec_of, timeless, undisturbed
from leanfit.outputs import RESULT_FILE
from leanfit.spec.job import parse_spec
from leanfit.spec.reading import ReadOptions
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import answers, datasets, jobs, leases
from leanfit_service.store.records import ADMIN
from leanfit_worker.backend import open_backend
from leanfit_worker.coordinator import Coordinator
from tests.servers import find_program, wait_until


def test_a_backup_replaces_a_later_schema_and_its_running_job_goes_on(postgres_server, tmp_path):
    url = postgres_server.new_database()

    def run(program):
        line = re.search(f"docker compose exec -T postgres ({program} .*)", (ROOT / "docs/operations.md").read_text())[
            1
        ]
        line = re.sub(r"(?<!-U) leanfit ", f" {url.rpartition('/')[2]} ", line)
        server = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres_server.port), "PGPASSWORD": postgres_server.password}
        path = f"{find_program('postgres').parent}{os.pathsep}{os.environ['PATH']}"
        subprocess.run(line, shell=True, cwd=tmp_path, env=server | {"PATH": path}, check=True)

    with open_database(Settings(database_url=url)) as database:
        dataset = datasets.add_dataset(database, TABLE, "table.csv", ReadOptions(), {"rows": 60, "columns": []}).id
        job = jobs.add_job(database, dataset, parse_spec(spec_of(0))).id
        answers.append_answers(database, leases.claim(database, seconds=0), {b"key": b"answer"})
        run("pg_dump")
        jobs.cancel_job(database, job)
        jobs.add_job(database, dataset, parse_spec(spec_of(1)))
        with database.write() as connection:
            connection.exec_driver_sql("CREATE TABLE later (job text REFERENCES jobs (id))")
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = 'later'")
    run("pg_restore")

    with open_database(Settings(database_url=url)) as database, open_backend(None) as backend:
        assert [(one.id, one.status) for one in jobs.list_jobs(database, ADMIN).items] == [(job, "running")]
        with database.read() as connection:
            assert connection.exec_driver_sql("SELECT count(*) FROM answers").scalar() == 1
        with Coordinator(database, backend):
            wait_until(lambda: jobs.get_job(database, job).finished)
        assert timeless(json.loads(jobs.read_file(database, job, RESULT_FILE))) == undisturbed(0)
