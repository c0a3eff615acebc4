"""Draws the README's picture, the top of the synthetic example's report: python -m benchmarks.picture"""

import tempfile
from pathlib import Path

import leanfit
from leanfit.outputs import REPORT_FILE
from tests.browser import chromium

ROOT = Path(__file__).parent.parent
PICTURE = ROOT / "docs" / "images" / "report.png"
WIDTH = 1040


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        leanfit.run(ROOT / "examples" / "sheet_forming.csv", "depth", drop="quality").save(folder)
        page = browser.new_page(viewport={"width": WIDTH, "height": 1000})
        page.goto(Path(folder, REPORT_FILE).as_uri())
        bottom = page.locator("#columns .gallery").evaluate("gallery => gallery.getBoundingClientRect().bottom")
        page.screenshot(path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom + 16})
    print(f"Wrote {PICTURE}")


if __name__ == "__main__":
    main()
