"""The synthetic sheet-forming table, and quick jobs on it, for the tests of what users touch."""

import pandas as pd

import leanfit
from examples.sheet_forming import trials

CAUSES = ["thickness_mm", "wall_angle_deg", "step_down_mm"]
QUICK = {"strategy": "steady-state", "model": "ridge", "search": {"population": 12, "generations": 4}}
QUICK_FLAGS = ["--strategy", "steady-state", "--model", "ridge", "--search", "population=12,generations=4"]


def forming(rows=40, seed=0):
    return pd.DataFrame(trials(rows, seed))


def quick_run(data, target, **keys):
    return leanfit.run(data, target, workers=1, **{**QUICK, **keys})


def run_on(frame, target, columns, **keys):
    """A job that must choose just these columns."""
    return quick_run(frame[[*columns, target]], target, keep=columns, **keys)
