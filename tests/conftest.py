import os

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import PostgresServer, RedisServer

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _private_settings(tmp_path_factory):
    """No test sees the user's own data folder, database, broker, token or service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("LEANFIT_DATABASE_URL", "LEANFIT_BROKER_URL", "LEANFIT_TOKEN", "LEANFIT_SERVER"):
            patch.delenv(name, raising=False)
        patch.setenv("LEANFIT_HOME", os.fspath(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    """Shared by the tests of one process: a test that stops it starts it again."""
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database. The test runs once on each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'leanfit.db'}"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def database(database_url):
    """A migrated database. The test runs once on each kind."""
    from leanfit_migrations import open_database
    from leanfit_service.settings import Settings

    with open_database(Settings(database_url=database_url)) as database:
        yield database


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _no_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _no_skip((yield))


def _no_skip(report):
    """A test that did not run has shown nothing, so it fails."""
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"Skipped, which is not allowed: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    return report
