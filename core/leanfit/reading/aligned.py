"""Text whose columns are lined up with spaces, where a cell may hold a space or be blank."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, zip_longest

_MOST_TITLES = 20
_LONGEST = 2000
_TWO_CELLS = re.compile(r"\S {2,}\S|\d +[-+.]?\d")


def find_cuts(head: Sequence[str]) -> tuple[int, list[float]] | None:
    """The count of lines above the table, and where its columns meet. None if splitting at every space will do."""
    lines, text = [line.rstrip() for line in head], "".join(head)
    if "  " not in text or '"' in text or "\t" in text or max(map(len, lines)) > _LONGEST:
        return None
    for start in range(min(_MOST_TITLES, len(lines) // 2)):
        table = [line for line in lines[start:] if line.strip("-= ")]
        if len({len(line.split()) for line in table}) < 2:
            return None
        if lines[start] and (cuts := _cuts(table[0], table[1:])):
            return start, cuts
    return None


def _cuts(header: str, rows: list[str]) -> list[float]:
    """Between the runs of places that some line writes in. A header may be a little out of line with its numbers."""
    words = [sum(word.span()) / 2 for word in re.finditer(r"\S+", header)]
    best: list[float] = []
    for lines in ([header, *rows], rows)[: 1 + all(re.search(r"(?<!\S)-?[\d.]", row) for row in rows)]:
        ink = "".join(map(max, zip_longest(*lines, fillvalue=" ")))
        gaps = [sum(gap.span()) / 2 for gap in re.finditer(r"(?<=\S) +", ink)]
        # The second word of a cell has no name above it, and a word of a name may have no cell below.
        spans = [(a, b) for a, b in pairwise([0, *gaps, _LONGEST]) if bisect(words, a) < bisect(words, b) or not a]
        cuts = [b for a, b in pairwise(a for a, _ in spans) if any(row[int(a) : int(b)].strip() for row in rows)]
        cells = [row[int(a) : int(b)] for row in rows for a, b in pairwise([0, *cuts, _LONGEST])]
        if len(cuts) > len(best) and re.search(r"\d", rows[-1]) and not any(map(_TWO_CELLS.search, cells)):
            best = cuts
    return best


def with_tabs(lines: Iterable[str], titles: int, cuts: list[float]) -> Iterator[str]:
    """Each word goes to the column that its middle is in."""
    yield from islice(lines := iter(lines), titles)
    for line in lines:
        cells = [""] * (len(cuts) + 1)
        for word in re.finditer(r"\S+", line):
            cells[bisect(cuts, sum(word.span()) / 2)] += f" {word[0]}"
        yield "\t".join(map(str.lstrip, cells)) + "\n"
