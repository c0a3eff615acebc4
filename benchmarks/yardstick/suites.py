"""A suite is some tables, their splits and the peers that run on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.yardstick.designs import DESIGNS, Design
from benchmarks.yardstick.records import AUTOGLUON, GA_PEERS, OTHER_PEERS, RELEASE, TEXTBOOK
from benchmarks.yardstick.splits import REGIMES, Split, make_split
from benchmarks.yardstick.tables import LABORATORY, TABLES, Table, divide

FRESH_PEERS = (RELEASE, *TEXTBOOK, AUTOGLUON)


@dataclass(frozen=True)
class Suite:
    tables: tuple[Table, ...]
    splits: tuple[str, ...]
    peers: tuple[str, ...]

    def half(self, name: str) -> list[Table]:
        return divide(self.tables)[name]


SUITES = {
    "small": Suite(TABLES, REGIMES["small"], OTHER_PEERS + GA_PEERS),
    "full": Suite(TABLES, REGIMES["full"], OTHER_PEERS + GA_PEERS),
    "designs": Suite(DESIGNS, ("draw-1", "draw-2", "draw-3"), FRESH_PEERS),
    "laboratory": Suite(LABORATORY, ("fresh-50", "fresh-30", "fresh-80"), FRESH_PEERS),
    "general": Suite(TABLES, ("fresh-100", "fresh-50", "fresh-200"), FRESH_PEERS),
}
FRESH = ("designs", "laboratory", "general")


def splits_of(table: Table, names: tuple[str, ...], data: Path) -> Iterator[Split]:
    if isinstance(table, Design):
        return (table.split(name) for name in names)
    frame = table.read(data)
    return filter(None, (make_split(table, frame, name) for name in names))
