"""What the three commands share: their arguments, and the marked places of the page that they write to."""

import argparse
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leanfit.result import Estimate

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Arguments:
    data: Path
    out: Path
    page: Path
    workers: int | None


def parse_arguments(paper: str, description: str | None) -> Arguments:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of paper/ and clean/")
    parser.add_argument("--out", type=Path, default=Path("leanfit-out/papers", paper), help="where jobs are kept")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/papers.md", help="the page that gets the tables")
    parser.add_argument("--workers", type=int, help="threads; they never change a result")
    return Arguments(**vars(parser.parse_args()))


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def interval(estimate: Estimate | None, form: str = ".2f") -> str:
    assert estimate, "the comparison had no outer folds"
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def publish(page: Path, sections: Mapping[str, str]) -> None:
    """Print each section, and put it between the page's `<!-- NAME -->` and `<!-- end -->`."""
    print(*sections.values(), sep="\n\n")
    text = page.read_text("utf-8")
    for name, section in sections.items():
        place = re.search(f"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        if not place:
            raise SystemExit(f'"{page}" has no place marked <!-- {name} -->.')
        text = f"{text[: place.start(1)]}\n{section}\n\n{text[place.end(1) :]}"
    page.write_text(text, "utf-8")
