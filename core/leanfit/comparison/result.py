"""What a comparison found, as plain data: the content of `comparison.json`."""

import json
from collections.abc import Mapping
from typing import Literal

from pydantic import JsonValue

from leanfit.result import Estimate, Record, RunStatistics, Text, Verdict
from leanfit.spec.job import MetricName


def spelt(value: JsonValue) -> str:
    """A varied value as it is typed on the command line."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def label(values: Mapping[str, JsonValue]) -> str:
    return ", ".join(f"{key}={spelt(value)}" for key, value in values.items())


class Entry(Record):
    """One combination of the varied keys, and what its job found."""

    values: dict[str, JsonValue]
    folder: str
    """Where its job is saved, within the comparison's folder."""
    features: list[str]
    family: str
    metric: MetricName
    """What its search optimised, and `runs` is in."""
    runs: RunStatistics
    search_scores: list[float]
    whole_table_scores: list[float]
    """One for each repeat, as in `Run`."""
    mean_size: float
    """Columns chosen, as a mean over the repeats."""
    estimate: Estimate | None
    """In the comparison's metric; None without outer folds."""
    verdict: Verdict | None
    winner: bool
    """Whether its estimate is the best, or not shown to be worse than the best."""
    evaluations: int
    seconds: float
    warnings: list[Text]


class PairedTest(Record):
    """Two entries, by position, on the same outer folds. `difference` is the first's estimate less the second's."""

    first: int
    second: int
    difference: float
    p: float
    adjusted_p: float
    """By Holm's method, over all pairs."""


class Comparison(Record):
    format: Literal[1] = 1
    target: str
    metric: MetricName
    outer: str
    entries: list[Entry]
    best: int | None
    """The position of the entry with the best estimate. Having been picked, that estimate is a little optimistic."""
    tests: list[PairedTest]

    @property
    def winners(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.winner]
