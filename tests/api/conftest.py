import pytest

from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from tests.services import TOKEN, serving


@pytest.fixture
def api(database):
    """A client of a service with no coordinator, on each kind of database."""
    with serving(Service(database, TOKEN)) as client:
        yield client


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory):
    """The same on SQLite alone, for tests that do not mind what others have stored."""
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    with open_database(settings) as database, serving(Service(database, TOKEN)) as client:
        yield client
