"""The arithmetic of the report: ratios of split-averaged figures, and the paired test."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, geometric_mean

import numpy as np
from scipy import stats

from benchmarks.yardstick.records import Record

Records = Mapping[tuple[str, str, str], Record]

FAR_WORSE = 1.25
LEVEL = 0.05


def usable(records: Records, method: str, table: str, splits: Sequence[str]) -> list[Record]:
    found = (records.get((method, table, split)) for split in splits)
    return [record for record in found if record and not record.failed]


def _smoothed(value: float, metric: str, record: Record) -> float:
    """Add half an error and half a success, so that an error rate of zero has a ratio."""
    rows = sum(record.rows)
    return (value * rows + 0.5) / (rows + 1) if metric == "error" else value


def average(records: Sequence[Record], figure: str) -> float:
    """The mean over splits of a metric's test loss, of "cpu", or of "columns" (at least one)."""
    if figure == "cpu":
        return fmean(record.cpu for record in records)
    if figure == "columns":
        return max(1.0, fmean(record.columns for record in records))
    return fmean(_smoothed(record.loss(figure), figure, record) for record in records)


def reported_over_true(records: Sequence[Record], metric: str) -> float | None:
    reporting = [record for record in records if metric in record.reported]
    if not reporting:
        return None
    reported = fmean(_smoothed(record.reported[metric], metric, record) for record in reporting)
    return reported / average(reporting, metric)


def over_tables(ratios: Iterable[float | None]) -> float | None:
    known = [ratio for ratio in ratios if ratio is not None]
    return geometric_mean(known) if known else None


@dataclass(frozen=True)
class Pairing:
    """leanfit's and one peer's records on the splits of one table that both have."""

    ours: tuple[Record, ...]
    theirs: tuple[Record, ...]

    @property
    def peer(self) -> str:
        return self.theirs[0].method

    def ratio(self, figure: str) -> float:
        return average(self.ours, figure) / average(self.theirs, figure)

    def cpu_ratio(self) -> float | None:
        """Over the splits that both sides ran on one kind of processor."""
        alike = [(a, b) for a, b in zip(self.ours, self.theirs, strict=True) if a.processor == b.processor]
        return Pairing(*zip(*alike, strict=True)).ratio("cpu") if alike else None

    def p_worse(self, metric: str) -> float:
        """One-sided paired t-test, with a cluster-robust variance over the blocks of test rows.

        Liang and Zeger (1986). A row that is tested in several splits counts once, in its block.
        """
        rows = np.array([record.rows for record in self.ours])
        excess = np.array([record.sums[metric] for record in self.ours])
        excess = excess - [record.sums[metric] for record in self.theirs]
        sizes = rows.sum(axis=1, keepdims=True)
        means = excess.sum(axis=1, keepdims=True) / sizes
        residuals = ((excess - rows * means) / sizes).mean(axis=0)
        blocks = np.count_nonzero(rows.sum(axis=0))
        error = np.sqrt((residuals**2).sum() * blocks / (blocks - 1))
        if error == 0:
            return float(means.mean() <= 0)
        return float(stats.t.sf(means.mean() / error, blocks - 1))

    def is_far_worse(self, metric: str) -> bool:
        return self.ratio(metric) > FAR_WORSE and self.p_worse(metric) < LEVEL


def pair(ours: Sequence[Record], theirs: Sequence[Record]) -> Pairing | None:
    shared = [(one, other) for one in ours for other in theirs if one.split == other.split]
    for one, other in shared:
        if one.digest != other.digest:
            raise ValueError(f"{other.method} had other rows in split {one.split} of {one.table}. Rerun it.")
    return Pairing(*zip(*shared, strict=True)) if shared else None
