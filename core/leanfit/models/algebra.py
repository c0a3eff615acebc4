"""Kernels that several families call. An edit here recompiles every kernel."""

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.compiled import kernel
from leanfit.data.folds import Folds


@kernel
def training_rows(folds: Folds, fold: int) -> Ints:
    """`Folds.train`, for kernels."""
    block_of, block = folds.block_of[fold // folds.blocks], fold % folds.blocks
    rows = np.empty(len(block_of), np.int64)
    count = 0
    for row in range(len(block_of)):
        rows[count] = row
        count += block_of[row] < block if folds.forward else block_of[row] != block
    return rows[:count]


@kernel
def gather(x: Floats, inputs: Ints, rows: Ints) -> Floats:
    """`x[inputs][:, rows]` in C order."""
    part = np.empty((len(inputs), len(rows)))
    for i in range(len(inputs)):
        for j in range(len(rows)):
            part[i, j] = x[inputs[i], rows[j]]
    return part
