"""leanfit's side of the benchmark: the default run, on one thread."""

import time
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

import leanfit
from benchmarks.yardstick.records import LEANFIT, Outcome, append, measure
from benchmarks.yardstick.splits import Split
from benchmarks.yardstick.suites import splits_of
from benchmarks.yardstick.tables import Table, divide


def fit_leanfit(split: Split) -> Outcome:
    table = split.table
    task = "regression" if table.is_regression else "classification"
    grouping = {"groups": table.groups} if table.groups else {}
    start = time.process_time()
    result = leanfit.run(split.train, target=table.target, task=task, workers=1, **grouping)
    cpu = time.process_time() - start
    unseen = table.features(split.test)
    return Outcome(
        predictions=result.predict(unseen),
        columns=len(result.features),
        cpu=cpu,
        reported={metric: result.scores[metric].value for metric in table.metrics},
        probabilities=None if table.is_regression else result.predict_proba(unseen),
        classes=() if table.is_regression else tuple(result.classes),
        family=str(result.model.family),
        verdict=str(result.verdict),
    )


def warm_up(data: Path) -> None:
    """Run each task once, unrecorded, so that no table pays for imports and for loading kernels."""
    for table in {table.task: table for table in reversed(divide()["tuning"])}.values():
        for split in splits_of(table, ("50",), data):
            measure(LEANFIT, split, fit_leanfit)


def run_tables(data: Path, tables: Sequence[tuple[Table, tuple[str, ...]]], results: Path) -> None:
    """Append a record for each of each table's splits; it supersedes any earlier one in `results`."""
    with threadpool_limits(1):
        warm_up(data)
        for table, names in tables:
            for split in splits_of(table, names, data):
                record = measure(LEANFIT, split, fit_leanfit)
                append(results, record)
                losses = " ".join(f"{metric} {record.loss(metric):.4g}" for metric in record.sums)
                summary = f"{losses}, {record.columns} columns, {record.family}, {record.cpu:.1f} s"
                print(table.name, split.name, record.failed or summary, flush=True)
