import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.decisions.advice import Advice
from leanfit.reading import read_table

QUANTITY, CLASSES = ("prediction", "low", "high"), ("prediction", "p_A", "p_B", "p_C")
PASTED = [
    (QUANTITY, (77.21072285351948, 73.39725611925536, 80.2031826254504), "77.2,73.4,80.2"),
    (QUANTITY, (1013.2512345, 1012.9512345, 1013.5512345), "1013.25,1012.95,1013.55"),
    (QUANTITY, (3.14159e-7, 0.0, 9.87654e-6), "3.14e-07,0,9.88e-06"),
    (QUANTITY, (1200.04, 1100.03, 1299.98), "1200.04,1100.03,1299.98"),
    (CLASSES, ("A", 0.3334, 0.3333, 0.3333), "A,0.334,0.333,0.333"),
    (CLASSES, ("B", 1e-9, 1 - 1e-9, 1e-30), "B,0.001,0.999,0"),
]


def line_of(parts, cells):
    row = {"x": 0.123456789, "y": None, **dict(zip(parts, cells, strict=True)), "chance": 0.99999}
    advice = Advice(rows=[row], settings=["x"], outcomes={"y": dict(zip(parts, parts, strict=True))}, chance="chance")
    return advice.csv().decode().splitlines()[1]


@pytest.mark.parametrize(
    ("parts", "cells", "shown"),
    [*PASTED, (("risk", "p_event"), (-1.23456789, 0.000123456789), "-1.2346,0.00012346")],
)
def test_a_sheet_rounds_the_predictions_and_leaves_the_settings(parts, cells, shown):
    assert line_of(parts, cells) == f"0.123456789,,{shown},0.999"


@pytest.mark.parametrize(("parts", "cells"), [case[:2] for case in PASTED])
def test_rounded_predictions_are_still_known_when_pasted(parts, cells):
    table = read_table(("x,y\n" + "1.5,2\n2.5,3\n" * 3 + line_of(parts, cells) + "\n").encode())
    assert (list(table.by_name), len(table.rows)) == (["x", "y"], 7)


def test_a_candidate_keeps_every_digit():
    pool = pd.DataFrame(np.random.default_rng(0).uniform(size=(30, 2)), columns=["a", "b"])
    batch = leanfit.suggest(pool[:8].assign(y=pool.a + pool.b), maximize="y", candidates=pool[8:])
    pd.testing.assert_frame_equal(batch[["a", "b"]], pool.loc[batch.index], check_exact=True)
