"""The Markdown report: leanfit over each peer, the targets, and a line for each table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from benchmarks.ratios import summarised
from benchmarks.yardstick.comparison import (
    Pairing,
    Records,
    average,
    over_tables,
    pair,
    reported_over_true,
    usable,
)
from benchmarks.yardstick.records import GA_PEERS, LEANFIT, OTHER_PEERS, Record
from benchmarks.yardstick.splits import REGIMES
from benchmarks.yardstick.tables import Table, divide

PEERS = GA_PEERS + OTHER_PEERS
METRICS = {"mse": "MSE", "error": "error rate", "brier": "Brier"}
REGIME_TITLES = {"small": "50 to 200 training rows", "full": "full size"}

METHOD = """\
# Accuracy against the peers

Ratios are leanfit over the peer, so lower is better. A figure is averaged over the splits of a table
that both sides have, then the ratios are combined over tables by their geometric mean. The median ratio
and the number of tables on which leanfit is lower stand beside it, as a few tables can decide a mean.

- Splits: 50, 100 and 200 training rows (at most 70% of the table; up to about 2,000 of the rest are the
  test), and 75/25 on tables of over 300 rows. Groups and copies of a row stay on one side.
- An error rate is (errors + 0.5) / (test rows + 1), so that zero has a ratio. An average of under one
  column counts as one.
- Peers run at their defaults on one thread, with leanfit's clipping of wild cells, imputation, one-hot coding
  and standardising (of a numeric target too) learnt on the training rows. "Unclipped" counts the runs that lack
  the clipping although it would change a cell. sklearn-genetic-opt wraps SVR or SVC; RFECV wraps ridge or
  logistic regression; "lasso" is LassoCV, or L1 logistic regression tuned by log loss.
- Capped runs: a GA peer is stopped after 180 s of CPU; RFECV drops 1% of the columns a step above 500.
- A peer's reported error is its own cross-validation score, where that is an MSE or an error rate.
  sklearn-genetic-opt reports R2, so its winner is rescored by MSE on the same folds.
- "Far worse" is over 25% above the best peer, with p < 0.05 in a one-sided paired t-test over 14 blocks of
  test rows. The best peer is the one that gives leanfit its highest ratio on that table.
- CPU is `leanfit.run` in a warm process, honest estimate included, start-up not; for a peer, one search.
  It is compared only over the splits that both sides ran on the same kind of processor.
"""


@dataclass(frozen=True)
class Line:
    """Everything known of one table in one regime."""

    table: Table
    ours: list[Record]
    pairings: dict[str, Pairing]

    def ratio(self, peer: str, figure: str) -> float | None:
        applies = peer in self.pairings and (figure not in METRICS or figure in self.table.metrics)
        if not applies:
            return None
        return self.pairings[peer].cpu_ratio() if figure == "cpu" else self.pairings[peer].ratio(figure)

    def best(self, metric: str) -> Pairing:
        return max(self.pairings.values(), key=lambda pairing: pairing.ratio(metric))

    def cpu_over_faster_ga(self) -> float | None:
        return max(filter(None, (self.ratio(peer, "cpu") for peer in GA_PEERS)), default=None)


def line_of(records: Records, table: Table, splits: Sequence[str], peers: Sequence[str] = PEERS) -> Line:
    ours = usable(records, LEANFIT, table.name, splits)
    pairings = {peer: pair(ours, usable(records, peer, table.name, splits)) for peer in peers}
    return Line(table, ours, {peer: pairing for peer, pairing in pairings.items() if pairing})


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else str(value)


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


def ratios_of(lines: Sequence[Line], peer: str, figure: str) -> list[float]:
    return [ratio for line in lines if (ratio := line.ratio(peer, figure)) is not None]


def _overall(lines: Sequence[Line], peer: str, figure: str) -> float | None:
    return over_tables(ratios_of(lines, peer, figure))


def honesty_of(tables: Iterable[Sequence[Record]], metric: str) -> str:
    ratios = [ratio for records in tables if (ratio := reported_over_true(records, metric)) is not None]
    return f"{geometric_mean(ratios):.3f} (median {median(ratios):.3f})" if ratios else "-"


def _by_peer(lines: Sequence[Line]) -> str:
    rows = []
    for peer in PEERS:
        theirs = [line.pairings[peer].theirs for line in lines if peer in line.pairings]
        runs = [record for records in theirs for record in records]
        ratios = [summarised(ratios_of(lines, peer, figure)) for figure in (*METRICS, "columns", "cpu")]
        honesty = [honesty_of(theirs, name) for name in ("mse", "error")]
        counts = len(theirs), len(runs), sum(run.capped for run in runs), sum(run.unclipped for run in runs)
        rows.append([peer, *counts, *ratios, *honesty])
    header = ["Peer", "Tables", "Splits", "Capped", "Unclipped", *METRICS.values(), "Columns", "CPU"]
    ours = ", ".join(f"{name} {honesty_of([line.ours for line in lines], key)}" for key, name in METRICS.items())
    table = markdown([*header, "Its reported/true MSE", "Its reported/true error rate"], rows)
    return f"{table}\nleanfit's reported over true: {ours}.\n"


def _target(name: str, values: Sequence[float | None], holds: Callable[[float], bool]) -> list[object]:
    missed = any(value is not None and not holds(value) for value in values)
    status = "no" if missed else "not all measured" if None in values else "yes"
    return [name, ", ".join(map(_cell, values)), status]


def _targets(lines: Sequence[Line]) -> str:
    def against(peers: Sequence[str], figure: str) -> list[float | None]:
        return [_overall(lines, peer, figure) for peer in peers]

    rows = []
    for metric, label in METRICS.items():
        honesty = over_tables(reported_over_true(line.ours, metric) for line in lines)
        rows += [
            _target(f"{label} at most 0.9 of each GA peer's", against(GA_PEERS, metric), lambda x: x <= 0.9),
            _target(f"{label} at most each other peer's", against(OTHER_PEERS, metric), lambda x: x <= 1),
            _target(f"{label} reported over true, 0.9 to 1.1", [honesty], lambda x: 0.9 <= x <= 1.1),
        ]
    cpu = over_tables(line.cpu_over_faster_ga() for line in lines)
    far_worse = [
        f"{line.table.name} ({METRICS[metric]})"
        for line in lines
        for metric in line.table.metrics
        if line.best(metric).is_far_worse(metric)
    ]
    rows += [
        _target("Columns at most half of each GA peer's", against(GA_PEERS, "columns"), lambda x: x <= 0.5),
        _target("CPU at most a tenth of the faster GA peer's", [cpu], lambda x: x <= 0.1),
        [
            "Far worse than the best peer on no table",
            ", ".join(far_worse) or "none",
            "no" if far_worse else "yes",
        ],
    ]
    return markdown(["Target", "The means above, peers in order", "Met"], rows)


def _boosting_target(lines: Sequence[Line]) -> str:
    ratios = [_overall(lines, "boosting", metric) for metric in METRICS]
    row = _target("Within 5% of boosting on all columns", ratios, lambda x: x <= 1.05)
    return markdown(["Target", ", ".join(METRICS.values()), "Met"], [row])


def _by_table(lines: Sequence[Line]) -> str:
    rows = [
        [
            line.table.name,
            METRICS[metric],
            f"{average(line.ours, metric):.3g}",
            f"{average(line.ours, 'columns'):.1f} of {line.table.width}",
            f"{average(line.ours, 'cpu'):.1f}",
            reported_over_true(line.ours, metric),
            *(line.ratio(peer, metric) for peer in PEERS),
            line.best(metric).peer if line.best(metric).is_far_worse(metric) else "",
        ]
        for line in lines
        for metric in line.table.metrics
    ]
    header = ["Table", "Metric", "Test loss", "Columns", "CPU s", "Reported/true", *PEERS, "Far worse than"]
    return markdown(header, rows)


def _section(records: Records, half: str, regime: str) -> list[str]:
    tables, splits = divide()[half], REGIMES[regime]
    names = {table.name for table in tables}
    lines = [line for table in tables if (line := line_of(records, table, splits)).pairings]
    pairs = {(one.table, one.split) for line in lines for each in line.pairings.values() for one in each.ours}
    parts = [
        f"## {half.capitalize()} half, {REGIME_TITLES[regime]}\n",
        f"{len(pairs)} splits of {len(lines)} tables have a result from leanfit and from a peer.\n",
    ]
    if lines:
        targets = _targets(lines) if regime == "small" else _boosting_target(lines)
        parts += [_by_peer(lines), targets, _by_table(lines)]
    failures = [
        f"- {record.method} failed on {record.table}, split {record.split}: {record.failed}\n"
        for record in records.values()
        if record.failed and record.table in names and record.split in splits
    ]
    return [*parts, "Failed runs are in no figure above:\n\n" + "".join(failures)] if failures else parts


def render(records: Records, halves: Sequence[str]) -> str:
    return "\n".join(part for half in halves for regime in REGIMES for part in _section(records, half, regime))
