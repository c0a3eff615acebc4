"""Seeded synthetic tables, each made from its rows and columns. The outcome is `y`."""

import numpy as np
import pandas as pd

from benchmarks.allround.tables import Shape, frame_of
from benchmarks.survival.tables import synthetic
from benchmarks.targets import table_of
from tests.spectra import mixtures


def quantity(rows: int, columns: int) -> pd.DataFrame:
    return frame_of(Shape(rows, columns))


def markers(rows: int, columns: int) -> pd.DataFrame:
    return frame_of(Shape(rows, columns, 2))


def shifted(rows: int, columns: int) -> pd.DataFrame:
    return quantity(rows, columns).assign(x1=lambda table: table.x1 + 1)


def spectra(rows: int, columns: int) -> pd.DataFrame:
    return mixtures(rows, columns, scatter=0.1, drift=0.02, seed=rows).round(6)


def replicates(rows: int, columns: int) -> pd.DataFrame:
    """Each specimen is measured three times, and nothing names it."""
    random = np.random.default_rng(rows)
    table = quantity(rows // 3 + 1, columns).iloc[random.permutation(rows) // 3]
    return (table + random.normal(0, 0.05, table.shape)).round(5)


def drift(rows: int, columns: int) -> pd.DataFrame:
    """Every column, and the outcome, has a random walk added."""
    walks = np.random.default_rng(rows).normal(size=(rows, columns + 1)).cumsum(axis=0)
    return (quantity(rows, columns) + 2 * walks / walks.std(axis=0)).round(5)


def five_targets(rows: int, columns: int) -> pd.DataFrame:
    """They are `y0` to `y4`."""
    return table_of("curved, with a product", rows, columns, rows)[:rows].round(5)


def lifetimes(rows: int, columns: int) -> pd.DataFrame:
    return synthetic(rows, columns, 3, rows).rename(columns={"time": "y"}).round(5)
