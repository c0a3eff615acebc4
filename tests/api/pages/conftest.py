import httpx
import pytest

from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store.sign_in import new_sign_in_code
from leanfit_worker.backend import open_backend
from leanfit_worker.coordinator import Coordinator
from tests.api.pages.acting import signed_in_page
from tests.browser import chromium
from tests.services import TOKEN, ended, serving, submit, upload


@pytest.fixture
def service(tmp_path):
    """It runs no job until a test starts a coordinator."""
    with open_database(Settings(home=tmp_path / "home")) as database, open_backend(None) as backend:
        yield Service(database, TOKEN, backend)


@pytest.fixture
def rest(service):
    with serving(service) as client:
        yield client


@pytest.fixture
def stranger(rest):
    with httpx.Client(base_url=rest.base_url, follow_redirects=True, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def visitor(service, stranger):
    """Signed in, and without the pages' script."""
    stranger.get("/signin", params={"code": new_sign_in_code(service.database)})
    return stranger


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, service, rest):
    with signed_in_page(browser, str(rest.base_url), service.database) as page:
        yield page


@pytest.fixture
def finished(service, rest):
    """Runs a job on a DataFrame or a file's bytes, and gives its id."""

    def run(table, name="trials.csv", **keys):
        content = table if isinstance(table, bytes) else table.to_csv(index=False).encode()
        with Coordinator(service.database, service.backend):
            job = ended(rest, submit(rest, upload(rest, content, name).json()["id"], **keys).json()["id"])
        assert job["status"] == "done", job["error"]
        return job["id"]

    return run
