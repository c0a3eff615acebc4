import gzip

import pytest

from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store.sign_in import new_sign_in_code
from tests.api.pages.acting import mistakes
from tests.releases.test_releases import FOLDERS
from tests.services import TOKEN, serving


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_every_page_opens_on_what_an_earlier_release_stored(folder, tmp_path):
    (tmp_path / "leanfit.db").write_bytes(gzip.decompress((folder / "leanfit.db.gz").read_bytes()))
    with open_database(Settings(home=tmp_path)) as database, serving(Service(database, TOKEN)) as client:
        client.get("/signin", params={"code": new_sign_in_code(database)})
        [job] = client.get("/v1/jobs?status=done").json()["items"]
        own = f"/jobs/{job['id']}"
        for path, words in {
            "/jobs": job["id"],
            "/datasets": job["dataset"],
            f"/datasets/{job['dataset']}": 'id="first-rows"',
            own: 'id="answer"',
            f"{own}/again": f'value="{job["spec"]["target"]}" selected',
            f"{own}/optimize": "Find the best settings",
            f"{own}/suggest": "Suggest trials",
            f"{own}/what-if": 'class="score',
        }.items():
            page = client.get(path)
            assert (page.status_code, words in page.text, mistakes(page)) == (200, True, {}), path
        assert "is missing" not in page.text
