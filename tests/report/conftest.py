import pytest

from tests.browser import chromium, watched_page


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens HTML from a file, offline."""
    file = tmp_path / "report.html"
    with watched_page(browser, tmp_path.as_uri(), offline=True) as page:

        def show(html):
            file.write_text(html, "utf-8")
            page.goto(file.as_uri())
            return page

        yield show
