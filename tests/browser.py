"""Headless Chromium, for the tests and the benchmark of the report and the pages."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import find_program

QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
DESKTOP, PHONE = {"width": 1200, "height": 800}, {"width": 360, "height": 740}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_program("chromium", "chromium-browser"), args=QUIET)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def watched_page(browser, origin, failing=False, **options):
    """A page that must log no error, open no dialog, and ask for nothing outside `origin`.

    With `failing`, its requests may fail.
    """
    faults = []
    with browser.new_context(viewport=DESKTOP, **options) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        yield page
    assert [fault for fault in faults if not (failing and fault.startswith("Failed to load resource"))] == []


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(DESKTOP)
    return width <= PHONE["width"]
