import itertools

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.interface.running import plan_for


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(1, 3, (80, 8)), columns=list("abcdefgh"))
    return frame.assign(
        tare=random.uniform(20, 90, 80).round(3), gross=lambda rows: (rows.tare + rows.pop("h")).round(3)
    )


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("gross - tare", ("tare", "gross")),
        ("100 * (a - b) / a", ("a", "b")),
        ("a / (b * c)", ("a", "b", "c")),
        ("100 - a - b - c - d", ("a", "b", "c", "d")),
        ("a / b ** 2", ("a", "b")),
        ("a + b + 0.2 * sin(1000 * c)", ()),
    ],
)
def test_columns_that_the_target_was_worked_out_from_are_suspects(frame, formula, terms):
    assert plan_for(frame.assign(y=frame.eval(formula).round(4)), {"target": "y"}).dataset.suspects.terms == terms


def test_the_job_asks_once_about_those_columns_unless_they_are_kept(frame):
    frame["y"] = (frame.gross - frame.tare).round(2)
    [warning] = leanfit.run(frame, target="y", workers=1).warnings
    assert all(part in warning for part in ("known before the outcome", 'drop="tare,gross"'))
    assert leanfit.run(frame, target="y", keep=["tare", "gross"], workers=1).warnings == []


def test_a_factor_of_a_design_is_never_asked_about_but_a_measurement_is():
    random = np.random.default_rng(0)
    runs = pd.DataFrame(list(itertools.product([-1, 1], repeat=5)), columns=list("ABCDE"))
    runs["y"] = 30 + 18 * runs.B + 7 * runs.A + random.normal(size=32)
    assert leanfit.run(runs, target="y", workers=1).warnings == []
    [warning] = leanfit.run(runs.assign(B=runs.B + 0.02 * random.normal(size=32)), target="y", workers=1).warnings
    assert '"B"' in warning


@pytest.mark.parametrize(("kind", "asked"), [("recipe", False), ("complement", True), ("labels", True)])
def test_a_part_of_a_recipe_is_not_asked_about_but_other_columns_with_a_fixed_sum_are(kind, asked):
    random = np.random.default_rng(0)
    a, b = random.uniform(20, 45, 60).round(1), random.uniform(1, 4, 60).round(1)
    labels = pd.get_dummies(random.choice(list("abc"), 60), dtype=int)
    table = pd.DataFrame(
        {"recipe": {"a": a, "b": b, "c": 100 - a - b}, "complement": {"a": a, "b": 100 - a}}.get(kind, labels)
    )
    table["y"] = table.a / table.a.std() + random.normal(0, 0.1, 60)
    table["heat"] = random.uniform(size=60)
    warnings = leanfit.run(table, target="y", model="ridge", workers=1).warnings
    assert any("known before the outcome" in warning for warning in warnings) == asked
