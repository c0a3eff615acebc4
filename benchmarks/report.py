"""What the report adds to a job, and how fast it opens: python -m benchmarks.report"""

import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from leanfit.prediction.card import card_of
from tests.problems import QUICK, findings_of, planted

RESULTS = Path(__file__).parent / "results" / "report.md"
TABLES = [(100, 20, 0), (70, 4000, 0), (100_000, 20, 0), (100_000, 20, 2), (100_000, 20, 10)]
"""Rows, columns and classes."""
TRIALS = 3
HEADER = ["Rows", "Columns", "Target", "Added to the job, s", "File, kB", "Opens in, s"]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def write_report(rows: int, columns: int, classes: int, file: Path) -> float:
    """Run in a new process, so that importing Jinja and compiling the templates are counted, as in a real job."""
    table = planted(rows, columns, lambda x: x[:, 0] - x[:, 1] + x[:, 2] / 2)
    if classes:
        table["y"] = [f"class {rank * classes // rows}" for rank in table["y"].argsort().argsort()]
    findings = findings_of(table, **QUICK | {"search": {"population": 8, "generations": 2}}, size=5, cv="2-fold")
    interval = card_of(findings).interval  # a job needs it for its model file anyway
    began = time.perf_counter()
    from leanfit.report.page import render_report

    file.write_text(render_report(findings, interval), "utf-8")
    return time.perf_counter() - began


def main() -> None:
    from tests.browser import chromium

    lines = []
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, processes, chromium() as browser:
        file = Path(folder, "report.html")
        for rows, columns, classes in TABLES:
            added = processes.submit(write_report, rows, columns, classes, file).result()
            openings = []
            for _ in range(TRIALS):
                with browser.new_page() as page:
                    page.goto(file.as_uri())
                    openings.append(page.evaluate(PAINTED))
            figures = [f"{added:.2f}", f"{file.stat().st_size / 1000:.0f}", f"{statistics.median(openings):.2f}"]
            lines.append([f"{rows:,}", f"{columns:,}", f"{classes} classes" if classes else "number", *figures])
    table = [f"| {' | '.join(line)} |" for line in (HEADER, ["---:"] * len(HEADER), *lines)]
    method = (
        "Synthetic tables. The time added is one measurement in a new process, imports and writing included. Opening "
        f"is from navigation to the first frame once loaded, in a new tab of headless Chromium (median of {TRIALS})."
    )
    report = "\n".join([*table, "", method, ""])
    print(report)
    RESULTS.write_text(report)


if __name__ == "__main__":
    main()
