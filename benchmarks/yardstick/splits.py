"""Seeded train/test splits, the same in leanfit's environment and in the peers'."""

import zlib
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.yardstick.tables import IDLE, Table

TrainingRows = NDArray[np.intp]

REGIMES = {"small": ("100", "50", "200"), "full": ("full",)}
SMALL_SHARE = 0.7
SMALL_TEST_ROWS = 2000
FULL_SHARE = 0.75
FULL_OVER_ROWS = 300
BLOCKS = 14


@dataclass(frozen=True)
class Split:
    """A row is in the same block in every split of its table, so blocks are independent across splits."""

    table: Table
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    test_blocks: TrainingRows
    true_columns: tuple[str, ...] = ()
    """Where they are known, the textbook models are told them."""

    @property
    def digest(self) -> int:
        """Identifies the rows on each side, so that results from different splits are never compared."""
        return zlib.crc32(repr((self.train.index.tolist(), self.test.index.tolist())).encode())


def units(table: Table, frame: pd.DataFrame) -> TrainingRows:
    """Label each row with the first row that it must stay with: its group, or a copy in the features."""
    features = table.features(frame).filter(regex=f"^(?!{IDLE})")
    ties = [pd.factorize(pd.util.hash_pandas_object(features, index=False))[0]]
    if table.groups:
        ties.append(pd.factorize(frame[table.groups])[0])
    labels = pd.Series(np.arange(len(frame)))
    while True:
        before = labels
        for tie in ties:
            labels = labels.groupby(tie).transform("min")
        if labels.equals(before):
            return labels.to_numpy()


def _shuffled_units(labels: TrainingRows, strata: TrainingRows, seed: int) -> list[TrainingRows]:
    """Order the units at random, with each stratum spread evenly so that any prefix is stratified."""
    # RandomState's stream is frozen across NumPy releases; Generator's is not.
    random = np.random.RandomState(seed)
    members: dict[int, list[TrainingRows]] = defaultdict(list)
    for first in random.permutation(np.unique(labels)):
        members[int(strata[first])].append(np.flatnonzero(labels == first))
    placed = [((rank + 0.5) / len(stratum), rows) for stratum in members.values() for rank, rows in enumerate(stratum)]
    return [rows for _, rows in sorted(placed, key=lambda pair: pair[0])]


def make_split(table: Table, frame: pd.DataFrame, name: str) -> Split | None:
    """`name` is "full", or ends in the number of training rows. None if the table is too short for a full split."""
    if name == "full":
        if len(frame) <= FULL_OVER_ROWS:
            return None
        train_rows, test_rows = int(FULL_SHARE * len(frame)), len(frame)
    else:
        train_rows, test_rows = min(int(name.rpartition("-")[2]), int(SMALL_SHARE * len(frame))), SMALL_TEST_ROWS
    labels = units(table, frame)
    strata = np.zeros_like(labels) if table.is_regression else pd.factorize(frame[table.target])[0]
    seed = zlib.crc32(f"{table.name}/{name}".encode())
    train: list[int] = []
    test: list[int] = []
    for rows in _shuffled_units(labels, strata, seed):
        if len(train) + len(rows) <= train_rows:
            train.extend(rows)
        elif len(test) < test_rows:
            test.extend(rows)
    # Some files are sorted, and the peers' default folds do not shuffle.
    shuffled = np.random.RandomState(seed).permutation(train)
    blocks = pd.factorize(labels)[0] % BLOCKS
    return Split(table, name, frame.iloc[shuffled], frame.iloc[test], blocks[test])
