"""What a user does on the pages, and sees there."""

import html
import re
from contextlib import contextmanager

from playwright.sync_api import expect

from leanfit_service.store.sign_in import new_sign_in_code
from tests.browser import watched_page

COMPILING = 300_000
_DROP = """files => {
    const dataTransfer = new DataTransfer();
    for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.querySelector(".drop").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
expect.set_options(timeout=60_000)


@contextmanager
def signed_in_page(browser, origin, database, **options):
    with watched_page(browser, origin, base_url=origin, **options) as page:
        page.set_default_timeout(60_000)
        page.goto(f"/signin?code={new_sign_in_code(database)}")
        yield page


def press(page, name):
    page.locator("button, .button").filter(has_text=re.compile(rf"^\s*{re.escape(name)}\s*$")).first.click()


def drop(page, content, *names):
    page.wait_for_load_state()
    page.evaluate(_DROP, [[name, list(content.encode() if isinstance(content, str) else content)] for name in names])


def settled(page):
    """Once the page has the answer to what was last done on it."""
    page.wait_for_load_state()
    expect(page.locator(".waiting")).to_have_count(0)


def download(page, link):
    with page.expect_download() as waiting:
        link.click()
    return waiting.value


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def mistakes(response):
    found = re.findall(r'id="([\w-]+)-mistake"[^>]*>(.*?)</p>', response.text, re.DOTALL)
    return {field: text for field, markup in found if (text := text_of(markup))}
