"""Seeded synthetic tables: a curved function of five columns, among others that are correlated with them."""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

ROWS = (50, 500, 5000, 50_000)
CAUSES = 5
TARGET = "y"
LEVELS = np.array(["low", "fair", "good", "high"])


@dataclass(frozen=True)
class Shape:
    """`categorical` turns every third column into words. `incomplete` blanks a tenth of the cells. `mixed` does
    both, and adds an identifier and a timestamp."""

    rows: int
    columns: int
    classes: int = 0
    kind: Literal["numeric", "categorical", "incomplete", "mixed"] = "numeric"

    @property
    def title(self) -> str:
        return f"{f'{self.classes} classes' if self.classes else 'regression'}, {self.kind}"


@lru_cache(1)
def frame_of(shape: Shape) -> pd.DataFrame:
    random = np.random.default_rng([shape.rows, shape.columns])
    x = random.normal(size=(shape.columns, shape.rows))
    x[CAUSES:] += x[random.integers(CAUSES, size=shape.columns - CAUSES)] / 2
    y = x[0] + np.sin(2 * x[1]) + x[2] * x[3] / 2 + np.abs(x[4]) + random.normal(0, 0.5, shape.rows)
    columns = dict(enumerate(x.round(5)))
    if shape.kind in ("categorical", "mixed"):
        columns |= {place: LEVELS[np.digitize(x[place], [-0.7, 0, 0.7])] for place in range(0, shape.columns, 3)}
    frame = pd.DataFrame(columns).add_prefix("x")
    if shape.kind in ("incomplete", "mixed"):
        frame = frame.mask(random.random(frame.shape) < 0.1)
    target = np.char.add("class ", (y.argsort().argsort() * shape.classes // shape.rows).astype(str))
    last = {TARGET: target if shape.classes else y.round(5)}
    if shape.kind == "mixed":
        last["sample"] = np.char.add("S", np.arange(shape.rows).astype(str))
        last["taken"] = np.datetime64("2020-01-01T00:00:00") + 60 * np.arange(shape.rows)
    return pd.concat([frame, pd.DataFrame(last)], axis=1)


def csv_of(shape: Shape) -> bytes:
    options = csv.WriteOptions(quoting_style="none", batch_size=2**14)
    csv.write_csv(pa.Table.from_pandas(frame_of(shape)), sink := io.BytesIO(), options)
    return sink.getvalue()
