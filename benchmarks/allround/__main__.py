"""Time the cells, keep their figures in allround.jsonl, and write allround.md from all that are kept."""

import argparse
import json
import re
import time
import warnings
from pathlib import Path

from benchmarks.allround import families, interfaces, jobs, page, stages
from benchmarks.allround.measuring import Cost, Figures

RESULTS = Path(__file__).parents[1] / "results"
METHODS = {families.SECTION: families.METHOD} | jobs.METHODS | stages.METHODS | interfaces.METHODS


def _line(name: str, figures: Figures) -> str:
    def plain(cost: Cost | None) -> list[float | None] | None:
        return cost and [value and float(f"{value:.4g}") for value in vars(cost).values()]

    return json.dumps([name, plain(figures.ours), plain(figures.peer), figures.note], ensure_ascii=False) + "\n"


def _load(path: Path) -> dict[str, Figures]:
    lines = map(json.loads, path.read_text("utf-8").splitlines() if path.exists() else [])
    return {name: Figures(Cost(*ours), peer and Cost(*peer), note) for name, ours, peer, note in lines}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="time only cells whose name has this regular expression")
    parser.add_argument("--list", action="store_true", help="name those cells, and time none")
    parser.add_argument("--render", action="store_true", help="only write the page again")
    parser.add_argument("--out", type=Path, default=RESULTS, help="the folder of the two files")
    options = parser.parse_args(arguments)
    cells = [cell for module in (families, jobs, stages, interfaces) for cell in module.cells()]
    chosen = [cell for cell in cells if re.search(options.pattern, cell.name)]
    if not chosen:
        parser.error(f'no cell matches "{options.pattern}"; --list names them')
    if options.list:
        print(*(cell.name for cell in chosen), sep="\n")
        return
    records, default_job = options.out / "allround.jsonl", RESULTS / "default_job.md"
    for cell in [] if options.render else chosen:
        with warnings.catch_warnings(action="ignore"):
            began, figures = time.perf_counter(), cell.run(cell.shape)
        print(f"{time.perf_counter() - began:5.1f} s", cell.section, *page.row_of(cell, figures), sep=" | ", flush=True)
        kept = _load(records) | {cell.name: figures}
        records.write_text("".join(_line(each.name, kept[each.name]) for each in cells if each.name in kept), "utf-8")
    kept = _load(records)
    measured = [(cell, kept[cell.name]) for cell in cells if cell.name in kept]
    (options.out / "allround.md").write_text(page.render(measured, METHODS, default_job.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
