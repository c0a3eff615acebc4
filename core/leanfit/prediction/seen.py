"""Knowing a model's own training rows again, without keeping them."""

import hashlib
from collections.abc import Sequence

import numpy as np
from pydantic import PositiveInt

from leanfit.arrays import Floats
from leanfit.result import Record


class Seen(Record):
    """`digest` is of the target and the model's columns in all those `rows` together."""

    rows: PositiveInt
    digest: str

    @classmethod
    def of(cls, columns: Sequence[Floats]) -> "Seen":
        digest = hashlib.sha256()
        for values in columns:
            digest.update((np.nan_to_num(values, nan=np.inf) + 0.0).astype("<f8").tobytes())
        return cls(rows=len(columns[0]), digest=digest.hexdigest()[:16])

    def opens(self, columns: Sequence[Floats]) -> bool:
        """Whether these columns begin with the training rows, as when new trials were added under them."""
        return self == Seen.of([values[: self.rows] for values in columns])
