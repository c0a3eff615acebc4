from types import SimpleNamespace

from prometheus_client.parser import text_string_to_metric_families

from leanfit.spec.reading import ReadOptions
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import datasets
from tests.services import TOKEN, serving, submit

WORKER = {"name": "mill", "release": "0.1.0", "slots": 4, "busy": 3}


def scrape(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_metrics_count_jobs_workers_and_requests_by_route(tmp_path):
    backend = SimpleNamespace(workers=lambda: [SimpleNamespace(**WORKER)], reachable=lambda: True)
    with open_database(Settings(home=tmp_path)) as database, serving(Service(database, TOKEN, backend)) as client:
        job_id = submit(client).json()["id"]
        for path in (job_id, job_id, "nothing"):
            client.get(f"/v1/jobs/{path}")
        assert client.get("/v1/workers").json() == {"items": [WORKER | {"has": []}]}
        metrics = scrape(client)
    assert (metrics["leanfit_jobs", "queued"], metrics["leanfit_jobs", "done"]) == (1, 0)
    assert (metrics["leanfit_worker_slots",], metrics["leanfit_busy_slots",]) == (4, 3)
    assert metrics["leanfit_http_request_seconds_count", "GET", "/v1/jobs/{id}", "200"] == 2
    assert job_id not in str(metrics)


def test_the_service_is_alive_but_not_ready_while_a_part_is_away(postgres_server):
    backend = SimpleNamespace(workers=list, reachable=lambda: True)
    settings = Settings(database_url=postgres_server.new_database())
    with open_database(settings) as database, serving(Service(database, TOKEN, backend)) as client:

        def statuses():
            return [client.get(path).status_code for path in ("/healthz", "/readyz", "/v1/jobs")]

        postgres_server.stop()
        try:
            assert statuses() == [200, 503, 503]
            assert scrape(client)["leanfit_up", "database"] == 0
        finally:
            postgres_server.start()
        assert statuses() == [200, 200, 200]
        backend.reachable = lambda: False
        assert statuses() == [200, 503, 200]
        assert client.get("/readyz").json()["detail"] == "No answer from the broker."


def test_on_a_full_disk_sqlite_is_not_ready_until_deleting_has_made_room(tmp_path, monkeypatch):
    with open_database(Settings(home=tmp_path)) as database, serving(Service(database, TOKEN)) as client:
        big = datasets.add_dataset(database, b"x" * 2**21, "big.csv", ReadOptions(), {"rows": 1, "columns": []})
        with database.read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        full = client.get("/readyz")
        assert (full.status_code, "disk is full. Delete" in full.json()["detail"]) == (503, True)
        assert client.delete(f"/v1/datasets/{big.id}").status_code == 204
        assert (tmp_path / "leanfit.db-wal").stat().st_size < 2**16
        assert client.get("/readyz").status_code == 200


def test_postgresql_is_not_ready_while_it_says_that_its_disk_is_full(postgres_server):
    url = postgres_server.new_database() + "?options=-csearch_path%3Dpublic,pg_catalog"
    with open_database(Settings(database_url=url)) as database, serving(Service(database, TOKEN)) as client:
        with database.write() as connection:
            connection.exec_driver_sql(
                "CREATE FUNCTION generate_series(int, int) RETURNS int LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'"
            )
        full = client.get("/readyz")
        assert (full.status_code, "run VACUUM" in full.json()["detail"]) == (503, True)
