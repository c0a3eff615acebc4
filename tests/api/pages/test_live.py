"""Pages that follow the service, while it or its database is away."""

import pytest
from playwright.sync_api import expect

from leanfit.study.progress import Progress
from leanfit_api.service import Service
from leanfit_migrations import open_database
from leanfit_service.settings import Settings
from leanfit_service.store import leases
from leanfit_service.store.database import Database
from tests.api.pages.acting import drop, press, settled, signed_in_page
from tests.servers import NginxServer
from tests.services import CSV, TABLE, TOKEN, ServeProcess, client_of, serving, submit, upload


def test_a_live_page_behind_a_proxy_says_that_contact_is_lost_and_recovers_after_a_restart(browser):
    with (
        ServeProcess("--no-coordinator") as server,
        NginxServer(server.port) as proxy,
        client_of(proxy.url, server.token) as rest,
        Database.of(Settings(home=server.home)) as database,
        signed_in_page(browser, proxy.url, database, failing=True) as page,
    ):
        job = submit(rest).json()
        page.goto(f"/jobs/{job['id']}")
        form = page.context.new_page()
        form.goto(f"/datasets/{job['dataset']}")
        form.select_option("#target", "x1")
        lease = leases.claim(database)
        leases.renew(database, lease, Progress(0.42, 2.31, 12, 13))
        expect(page.get_by_text("about 13 s left")).to_be_visible()

        server.stop()
        assert rest.get("/healthz").status_code == 502
        expect(page.locator("#contact")).to_contain_text("Contact with the service is lost")
        expect(page.get_by_text("about 13 s left")).to_be_hidden()
        press(form, "Start")
        expect(form.locator("#contact")).to_contain_text("What you entered is still here")
        leases.renew(database, lease, Progress(0.9, 2.31, 30, 4))

        server.start()
        expect(page.get_by_text("about 4 s left")).to_be_visible()
        expect(page.locator("#contact")).to_be_empty()
        press(form, "Start")
        expect(form.locator(".name b").first).to_have_text("x1")
        form.goto("/")
        form.set_input_files("#file", {"name": "large.csv", "mimeType": "text/csv", "buffer": CSV * 400})
        expect(form.locator("#contact")).to_contain_text("larger than the proxy")
        leases.renew(database, lease, Progress(0.95, 2.31, 32, 2))
        expect(form.get_by_text("running 95%")).to_be_visible()
        expect(form.locator("#contact")).to_contain_text("larger than the proxy")
        proxy.stop()
        expect(page.locator("#contact")).to_contain_text("is lost")


def test_a_file_is_uploaded_and_deleted_on_postgresql_and_pages_outlive_its_restart(browser, postgres_server):
    with (
        open_database(Settings(database_url=postgres_server.new_database())) as database,
        serving(Service(database, TOKEN)) as rest,
        signed_in_page(browser, str(rest.base_url), database, failing=True) as page,
    ):
        drop(page, CSV, "Prüfung.csv")
        page.get_by_label("Kind of x2").wait_for()
        settled(page)
        page.get_by_label("Kind of x2").select_option(label="category")
        expect(page.locator("#categorical")).to_have_value("x2")
        page.select_option("#target", "y")
        press(page, "Start")
        expect(page.locator("h1")).to_have_text("Waiting to start")

        postgres_server.stop()
        try:
            expect(page.locator("#contact")).to_contain_text("is lost")
            page.reload()
            expect(page.locator("main")).to_contain_text("The database cannot be used")
        finally:
            postgres_server.start()
        press(page, "Cancel")

        page.get_by_role("link", name="Data sets").click()
        for link, then in (("y", "Prüfung.csv is in use"), ("Data sets", "Jobs"), (None, "Data sets")):
            press(page, "Delete")
            press(page, "Delete for good")
            expect(page.locator("h1")).to_have_text(then)
            if link:
                page.get_by_role("link", name=link, exact=True).click()
        with database.read() as connection:
            for table in ("jobs", "datasets", "corrections", "uploads", "chunks"):
                assert connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() == 0


@pytest.mark.parametrize("path", ["/", "/jobs"])
def test_a_list_goes_on_while_one_of_its_links_has_the_focus(service, rest, page, path):
    job = submit(rest).json()["id"]
    page.goto(path)
    link = page.locator(f"a[href='/jobs/{job}']")
    link.focus()
    submit(rest, seed=5)
    leases.renew(service.database, leases.claim(service.database), Progress(0.42, 2.31, 12, 17))
    expect(page.locator(".badge")).to_have_text(["queued", "running 42%"])
    expect(link).to_be_focused()


def test_what_if_shows_no_old_prediction_while_the_service_is_away(browser, service, rest, finished):
    with signed_in_page(browser, str(rest.base_url), service.database, failing=True) as page:
        page.goto(f"/jobs/{finished(TABLE)}/what-if")
        page.context.set_offline(True)
        page.get_by_label("x1").fill("50")
        expect(page.locator("#contact")).to_contain_text("is lost")
        expect(page.locator(".score")).to_be_hidden()
        page.context.set_offline(False)
        expect(page.get_by_text("outside what the model has seen")).to_be_visible()
        expect(page.locator("#contact")).to_be_empty()


def test_an_upload_that_is_refused_keeps_its_file_for_another_try(rest, page):
    page.get_by_text("Reading options").click()
    page.fill("#sheet", "Plant")
    drop(page, CSV, "planted.csv")
    expect(page.locator("#sheet-mistake")).to_contain_text("not a workbook")
    page.fill("#sheet", "")
    page.press("#sheet", "Enter")
    page.wait_for_url(f"**/datasets/{upload(rest).json()['id']}")
