"""One method's result on one split: how it is scored, and the JSON-lines files that keep it."""

import json
import platform
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.yardstick.splits import BLOCKS, Split

RESULTS = Path(__file__).parents[1] / "results"
PEER_RESULTS = RESULTS / "yardstick-peers.jsonl"
LEANFIT_RESULTS = RESULTS / "yardstick-leanfit.jsonl"
LEANFIT = "leanfit"
GA_PEERS = ("sklearn-genetic-opt", "hybparsimony")
OTHER_PEERS = ("rfecv", "lasso", "forest", "boosting")
TEXTBOOK = ("gaussian-process", "quadratic", "pls")
AUTOGLUON = "autogluon"
RELEASE = "leanfit-0.1.0"


@dataclass(frozen=True)
class Outcome:
    """What a method made of a split. `probabilities` is (test rows, classes)."""

    predictions: NDArray[Any]
    columns: int
    cpu: float
    reported: dict[str, float] = field(default_factory=dict)
    probabilities: NDArray[np.float64] | None = None
    classes: tuple[Any, ...] = ()
    capped: bool = False
    family: str = ""
    verdict: str = ""


@dataclass(frozen=True)
class Record:
    """`sums` holds each metric's test loss summed within each block, and `rows` the blocks' sizes.

    `unclipped` marks a peer's result from data whose wild cells were not clipped. The queue replaces it.
    """

    method: str
    table: str
    split: str
    digest: int
    failed: str = ""
    columns: int = 0
    cpu: float = 0.0
    processor: str = ""
    capped: bool = False
    unclipped: bool = False
    family: str = ""
    verdict: str = ""
    reported: dict[str, float] = field(default_factory=dict)
    rows: list[int] = field(default_factory=list)
    sums: dict[str, list[float]] = field(default_factory=dict)

    def loss(self, metric: str) -> float:
        return sum(self.sums[metric]) / sum(self.rows)


def row_losses(truth: NDArray[Any], outcome: Outcome) -> dict[str, NDArray[np.float64]]:
    """The Brier score is summed over the classes, and halved when there are two, as in scikit-learn."""
    if outcome.probabilities is None:
        return {"mse": (truth - outcome.predictions) ** 2}
    actual = truth[:, None] == np.array(outcome.classes, dtype=object)
    never_trained_on = ~actual.any(axis=1)
    brier = ((outcome.probabilities - actual) ** 2).sum(axis=1) + never_trained_on
    return {
        "error": (truth != outcome.predictions).astype(float),
        "brier": brier / 2 if len(outcome.classes) == 2 else brier,
    }


def processor() -> str:
    """Times are compared only where this is the same."""
    if not (described := Path("/proc/cpuinfo")).exists():
        return platform.processor()
    return " ".join(dict(re.findall(r"^(cpu family|model|model name)\s*: (.*)", described.read_text(), re.M)).values())


def _rounded(value: float) -> float:
    return float(f"{value:.5g}")


def measure(method: str, split: Split, fit: Callable[[Split], Outcome]) -> Record:
    """Run a method and score it on the test rows. A failure is a result too, and keeps its cause."""
    record = Record(method, split.table.name, split.name, split.digest)
    try:
        outcome = fit(split)
    except Exception as error:
        return replace(record, failed=" ".join(f"{type(error).__name__}: {error}".split())[:200])
    losses = row_losses(split.test[split.table.target].to_numpy(), outcome)
    if not all(np.isfinite(loss).all() for loss in losses.values()):
        return replace(record, failed="Some predictions are not finite.")
    return replace(
        record,
        columns=outcome.columns,
        cpu=round(outcome.cpu, 3),
        processor=processor(),
        capped=outcome.capped,
        family=outcome.family,
        verdict=outcome.verdict,
        reported={metric: _rounded(value) for metric, value in outcome.reported.items()},
        rows=np.bincount(split.test_blocks, minlength=BLOCKS).tolist(),
        sums={
            metric: [_rounded(total) for total in np.bincount(split.test_blocks, loss, BLOCKS)]
            for metric, loss in losses.items()
        },
    )


def append(path: Path, record: Record) -> None:
    """One unbuffered write in append mode, so that two processes never mix their lines."""
    stated = {name: value for name, value in asdict(record).items() if value}
    with path.open("ab", buffering=0) as file:
        file.write(json.dumps(stated, separators=(",", ":")).encode() + b"\n")


def load(path: Path) -> dict[tuple[str, str, str], Record]:
    """The latest record of each (method, table, split)."""
    lines = path.read_text().splitlines() if path.exists() else []
    records = (Record(**json.loads(line)) for line in lines)
    return {(record.method, record.table, record.split): record for record in records}
