import httpx
import pytest

from leanfit.settings import Settings
from leanfit.store.sign_in import new_sign_in_code
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_worker.workforce import open_workforce
from tests.services import TOKEN, serving


@pytest.fixture
def service(tmp_path):
    """It runs no job until a test starts a coordinator."""
    with open_database(Settings(home=tmp_path / "home")) as database, open_workforce(None) as workforce:
        yield Service(database, TOKEN, workforce)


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
