"""The Markdown report on designs, laboratory tables and fresh splits of the general tables."""

from collections.abc import Sequence

from benchmarks.ratios import summarised
from benchmarks.yardstick.comparison import Records, average, reported_over_true
from benchmarks.yardstick.records import AUTOGLUON, LEANFIT, RELEASE
from benchmarks.yardstick.report import Line, honesty_of, line_of, markdown, ratios_of
from benchmarks.yardstick.suites import FRESH, FRESH_PEERS, SUITES

SPECTRA = ("gasoline_nir", "tecator_fat")

METHOD = """\
# Accuracy beside release 0.1.0, the textbook models and AutoGluon

Ratios are leanfit over the peer, so lower is better. They are combined as in [the yardstick](yardstick.md), whose
coding of the data the textbook models share. The loss is squared error, or for classes the Brier score.

- Designs: synthetic factorials, central composite and Box-Behnken designs, and smooth functions on Latin hypercubes,
  of 15 to 80 rows, most with idle factors. The noise is 15% of the truth's deviation. Each is drawn three times, and
  tested on 1,000 rows over the whole factor box. **Here the textbook models are told the true columns.**
- Laboratory: ten campaigns of the Olympus collection (Häse et al. 2021), at 30, 50 and 80 rows, as they are and with
  eight synthetic idle columns.
- General: the yardstick's tables at 50, 100 and 200 rows, on splits of their own.
- The textbook models are scikit-learn's, for quantities only. The process is Matérn 5/2 with noise and two restarts,
  and has a length scale for each of up to 20 inputs. The quadratic has every second-order term, for up to 130 inputs,
  and a ridge penalty chosen by leave-one-out. PLS takes up to 20 components, by 10-fold cross-validation.
- AutoGluon 1.6.3 runs at its defaults on one thread, on all raw columns, with log loss as its metric for classes. Its
  cache may lack splits: see their count.
"""


def _loss(line: Line) -> str:
    return line.table.metrics[-1]


def _losses(lines: Sequence[Line], peer: str) -> list[float]:
    return [ratio for line in lines if (ratio := line.ratio(peer, _loss(line))) is not None]


def _over_textbook(line: Line) -> float:
    """In RMSE, over the better of the two."""
    return max(line.ratio(peer, "mse") or 0 for peer in ("quadratic", "gaussian-process")) ** 0.5


def _by_peer(kinds: dict[str, list[Line]]) -> str:
    rows = [
        [
            kind,
            peer,
            sum(len(line.pairings[peer].ours) for line in lines if peer in line.pairings),
            summarised(losses),
            *(summarised(ratios_of(lines, peer, figure)) for figure in ("columns", "cpu")),
        ]
        for kind, lines in kinds.items()
        for peer in FRESH_PEERS
        if (losses := _losses(lines, peer))
    ]
    return markdown(["Tables", "Peer", "Splits", "Loss", "Columns", "CPU"], rows)


def _targets(kinds: dict[str, list[Line]], every: list[Line]) -> str:
    near = [ratio for line in kinds["designs"] if (ratio := _over_textbook(line))]
    within = f"{summarised(near)}; {sum(ratio <= 1.1 for ratio in near)} within 1.10"
    rows = [
        ["Designs: RMSE over the better of the quadratic and the process", 1.1, within],
        ["Laboratory: loss over 0.1.0's", 0.8, summarised(_losses(kinds["laboratory"], RELEASE))],
        ["General quantities: loss over 0.1.0's", 0.88, summarised(_losses(kinds["general quantities"], RELEASE))],
        ["General classes: loss over 0.1.0's", 1.0, summarised(_losses(kinds["general classes"], RELEASE))],
        ["Spectra: loss over PLS's", 1.0, summarised(_losses([x for x in every if x.table.name in SPECTRA], "pls"))],
        ["All tables: loss over AutoGluon's", 1.0, summarised(_losses(every, AUTOGLUON))],
    ]
    honesty = "; ".join(
        f"{kind} {honesty_of([line.ours for line in lines], _loss(lines[0]))}" for kind, lines in kinds.items() if lines
    )
    return f"{markdown(['Target', 'At most', 'Measured'], rows)}\nleanfit's reported over true loss: {honesty}.\n"


def _by_table(lines: Sequence[Line]) -> str:
    rows = [
        [
            line.table.name,
            f"{average(line.ours, _loss(line)):.3g}",
            f"{average(line.ours, 'columns'):.1f} of {line.table.width}",
            line.ratio(RELEASE, "columns"),
            f"{average(line.ours, 'cpu'):.2f}",
            reported_over_true(line.ours, _loss(line)),
            *(line.ratio(peer, _loss(line)) for peer in FRESH_PEERS),
        ]
        for line in lines
    ]
    return markdown(["Table", "Loss", "Columns", "Over 0.1.0's", "CPU s", "Reported/true", *FRESH_PEERS], rows)


def _section(records: Records, half: str) -> list[str]:
    found = {
        name: [line_of(records, table, SUITES[name].splits, FRESH_PEERS) for table in SUITES[name].half(half)]
        for name in FRESH
    }
    kinds = {name: [line for line in lines if line.pairings] for name, lines in found.items()}
    general = kinds.pop("general")
    kinds["general quantities"] = [line for line in general if line.table.is_regression]
    kinds["general classes"] = [line for line in general if not line.table.is_regression]
    every = [line for lines in kinds.values() for line in lines]
    runs = {(line.table.name, split) for name in FRESH for line in found[name] for split in SUITES[name].splits}
    failures = "".join(
        f"- {record.method} failed on {record.table}, split {record.split}: {record.failed}\n"
        for record in records.values()
        if record.failed and (record.table, record.split) in runs and record.method in (LEANFIT, *FRESH_PEERS)
    )
    parts = [f"## {half.capitalize()} half\n", _targets(kinds, every), _by_peer(kinds), _by_table(every)]
    return [*parts, f"Failed runs are in no figure above:\n\n{failures}"] if failures else parts


def render(records: Records, halves: Sequence[str]) -> str:
    return "\n".join(part for half in halves for part in _section(records, half))
