import re

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit import InputError
from leanfit.prediction.formula import formula_of
from tests.prediction.equation import read_off
from tests.prediction.models import COLUMNS, fitted_by_hand
from tests.prediction.spreadsheet import work_out
from tests.trials import CAUSES, forming, quick_run, run_on


def awkward_rows():
    """New rows with missing cells, wild values, an unknown level and another spelling."""
    frame = forming(60, seed=1).astype({"wall_angle_deg": float})
    frame.loc[0, "thickness_mm"] = frame.loc[1, "lubricant"] = frame.loc[2, "tool_path"] = np.nan
    frame.loc[3, "wall_angle_deg"], frame.loc[4, "thickness_mm"] = 1e6, -50.0
    frame.loc[5, "lubricant"], frame.loc[6, "lubricant"] = "butter", " OIL"
    return frame


def bent():
    """A table that a model tree must split, on a number and on a category."""
    frame = forming(400)
    depth = frame.depth + 60 * (frame.lubricant == "oil") + 3 * (frame.wall_angle_deg - 60).abs()
    return frame.assign(depth=depth)


def twisted():
    """It has a square, and products of two numbers, of a number and a category, and of two categories."""
    frame = forming(200)
    angle, oil, spiral = frame.wall_angle_deg - 60, frame.lubricant == "oil", frame.tool_path == frame.tool_path[0]
    return frame.assign(
        depth=frame.depth + 200 + angle * (0.2 * angle + 4 * frame.thickness_mm + 2 * oil) + 40 * oil * spiral
    )


def assert_spreadsheet_agrees(predictor, frame):
    cells = formula_of(predictor).cells
    for entries, expected in zip(frame.to_dict("records"), predictor.predict(frame).records(), strict=True):
        worked = work_out(cells, entries)
        del expected["row"], expected["outside"]
        for heading, value in expected.items():
            assert worked[heading] == (value if isinstance(value, str) else pytest.approx(value, rel=1e-9, abs=1e-12))


def assert_both_agree(predictor, frame):
    assert_spreadsheet_agrees(predictor, frame)
    formula, target = formula_of(predictor), predictor.model.target
    for entries, expected in zip(frame.to_dict("records"), predictor.predict(frame).records(), strict=True):
        read, value = read_off(formula, entries), expected["prediction"]
        for label in predictor.metadata.classes:
            assert read[f"p({label})"] == pytest.approx(expected[f"p_{label}"], abs=1e-4)
        if not predictor.metadata.classes:
            value = pytest.approx(value, rel=0, abs=1e-3 * target.scale * (value if target.log else 1))
        assert read["prediction"] == value


@pytest.mark.parametrize(
    ("family", "target", "keys"),
    [
        ("ridge", "depth", {}),
        ("ridge", "depth", {"transform": "log"}),
        ("ridge", "depth", {"components": 2}),
        ("pls", "depth", {}),
        ("pls", "quality", {}),
        ("quadratic", "depth", {"frame": twisted()}),
        ("quadratic", "depth", {"frame": twisted(), "transform": "log"}),
        ("ridge", "quality", {}),
        ("ridge", "lubricant", {"metric": "balanced_accuracy"}),
        ("logistic", "quality", {"metric": "f1", "positive": "GOOD"}),
        ("logistic", "lubricant", {}),
        ("model-tree", "depth", {"frame": bent()}),
        ("model-tree", "depth", {"frame": bent(), "transform": "log", "components": 3}),
        ("model-tree", "quality", {"frame": bent()}),
    ],
)
def test_the_equation_and_a_spreadsheet_give_what_predict_gives(family, target, keys):
    assert_both_agree(fitted_by_hand(family, target, **keys), awkward_rows())


@pytest.mark.parametrize("shift", [0.0, -1.0])
def test_a_quantity_that_was_never_negative_is_not_predicted_so(shift):
    x = np.linspace(0, 5, 40)
    predictor = fitted_by_hand("ridge", "y", pd.DataFrame({"x": x, "y": np.exp(-x) + shift}), ["x"])
    far = pd.DataFrame({"x": [1.0, 5.0, 6.0]})
    lowest = min(row["prediction"] for row in predictor.predict(far).records())
    assert lowest < -1 if shift else lowest == 0
    assert_both_agree(predictor, far)


@pytest.mark.parametrize("origin", [0, 50, -3e4, 1.7e9])
def test_a_quadratic_is_written_in_the_users_units_however_far_they_are_from_zero(origin):
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 40))
    frame = pd.DataFrame({"a": origin + a, "b": 1e-6 * (50 + b), "y": 20 + a + 3 * a * b - 2 * a**2 + b})
    predictor = fitted_by_hand("quadratic", "y", frame, ["a", "b"])
    [equation] = formula_of(predictor).equation
    square, twist = re.search(r" - (\S+) \* (?:a|\(a . \S+\))\^2 \+ (\S+) \* .* \* b", equation).groups()
    assert [float(square), float(twist)] == pytest.approx([2, 3e6], rel=1e-4)
    for entries in frame.to_dict("records"):
        assert read_off(formula_of(predictor), entries)["prediction"] == pytest.approx(entries["y"], abs=1e-3)
        assert work_out(formula_of(predictor).cells, entries)["prediction"] == pytest.approx(entries["y"], abs=1e-4)


def test_a_value_midway_between_training_values_takes_the_same_branch():
    for low in range(1, 9):
        x = np.tile([low * 0.7, low * 0.7 + 2, low * 0.7 + 4, low * 0.7 + 7], 15)
        frame = pd.DataFrame({"x": x, "y": 10.0 * (x > x[1]) + np.random.default_rng(0).normal(0, 0.01, 60)})
        predictor = fitted_by_hand("model-tree", "y", frame, ["x"])
        assert any(line.startswith("if x <=") for line in formula_of(predictor).equation)
        assert_both_agree(predictor, pd.DataFrame({"x": [x[1] + 1]}))


@pytest.mark.parametrize("missing", ["-200", None])
def test_missing_codes_huge_offsets_and_odd_labels_are_honoured(missing):
    frame = forming(80)
    frame["thickness_mm"] = frame.thickness_mm * 1e-9
    frame["wall_angle_deg"] = frame.wall_angle_deg * 1e6 + 1e12
    frame.loc[[2, 7, 11], "step_down_mm"] = -200
    frame["lubricant"] = frame.lubricant.map({"oil": 'say "=1"', "grease": "AA", "emulsion": "aa"})
    frame["tool_path"] = (frame.tool_path == "spiral").astype(int)
    predictor = run_on(frame, "depth", COLUMNS, missing=missing, categorical="tool_path").predictor
    blank = frame.replace(-200, np.nan)
    assert predictor.predict(frame).records() == predictor.predict(blank).records()
    frame.loc[9, "tool_path"] = np.nan
    assert_spreadsheet_agrees(predictor, frame)


@pytest.mark.parametrize("family", ["ridge", "model-tree"])
@pytest.mark.parametrize(("x_offset", "y_offset"), [(1234567890, 0), (-5e6, 0), (90, 0), (0, 987654321)])
def test_the_equation_keeps_its_digits_far_from_zero(family, x_offset, y_offset):
    x = np.random.default_rng(0).uniform(0, 3, 120).round(3)
    frame = pd.DataFrame({"x": x + x_offset, "y": np.abs(x - 1) / 7 + y_offset})
    predictor = fitted_by_hand(family, "y", frame[:80], ["x"])
    formula = formula_of(predictor)
    read = [read_off(formula, row)["prediction"] for row in frame.to_dict("records")]
    np.testing.assert_allclose(read, predictor.predict(frame).predicted, rtol=0, atol=1e-5)


def test_the_equation_of_a_job_holds_its_calibration():
    model = run_on(forming(80), "quality", CAUSES, model="ridge")
    assert model.predictor.model.calibration
    assert_both_agree(model.predictor, awkward_rows())


def test_a_blank_takes_the_branch_of_a_common_level():
    frame = pd.DataFrame({"alloy": ["b", "b", "b", "a"] * 30, "x": np.random.default_rng(0).normal(size=120)})
    frame["y"] = np.where(frame.alloy == "b", 9 + frame.x, -frame.x)
    predictor = fitted_by_hand("model-tree", "y", frame, ["alloy", "x"])
    assert_both_agree(predictor, pd.DataFrame({"alloy": ["a", "b", None, "c"], "x": 1.0}))


def test_the_equation_is_in_the_users_units():
    (line,) = run_on(forming(3000), "depth", CAUSES).formula().equation
    match = re.fullmatch(
        r"depth = (\S+) \+ (\S+) \* thickness_mm - (\S+) \* wall_angle_deg - (\S+) \* step_down_mm", line
    )
    assert [float(number) for number in match.groups()] == pytest.approx([74.4, 24, 0.8, 14], rel=0.03)


def test_a_trees_equation_names_its_conditions():
    text = "\n".join(formula_of(fitted_by_hand("model-tree", "depth", bent())).equation)
    assert text.startswith('if lubricant is not "oil":')
    assert re.search(r"if wall_angle_deg <= [56]\d", text)


def test_a_large_tree_is_spread_over_cells_that_excel_takes():
    lengths = [len(cell.formula or "") for cell in formula_of(fitted_by_hand("model-tree", "depth", bent())).cells]
    assert max(lengths) <= 8192 < sum(lengths)


def test_names_never_enter_a_formula():
    names = ["=1+1", "a,b", "<script>"]
    formula = run_on(forming().rename(columns=dict(zip(CAUSES, names, strict=True))), "depth", names).formula()
    assert [cell.heading for cell in formula.cells[:3]] == names
    assert all(f'"{name}"' in formula.equation[0] and name not in formula.cells[3].formula for name in names)


def test_a_family_without_a_formula_says_which_have_one():
    with pytest.raises(InputError, match=r'"knn" has no short formula.*ridge'):
        formula_of(fitted_by_hand("knn", "depth"))


@pytest.mark.parametrize("family", ["ridge", "model-tree"])
def test_logarithms_of_skewed_inputs_are_in_the_equation_and_the_spreadsheet(family):
    random = np.random.default_rng(0)
    a, b = random.lognormal(0, 1.5, size=(2, 150))
    frame = pd.DataFrame({"a": a, "b": b - 3, "y": np.log(a / b) + 0.1 * random.normal(size=150)})
    predictor = leanfit.run(frame, "y", model=family, size=2, workers=1).predictor
    assert re.search(r"ln\(a\).*ln\(b\+2\.9|ln\(a\).*ln\(b\+3\.0", " ".join(formula_of(predictor).equation))
    assert_both_agree(predictor, frame)
    assert_both_agree(predictor, pd.DataFrame({"a": [0.5, -1, np.nan, 1e9], "b": [2, 40, -50, np.nan]}))


def test_ticks_and_twin_codes_are_told_apart_and_text_that_predict_reads_is_an_error_in_a_spreadsheet():
    random = np.random.default_rng(0)
    x, width, free = random.uniform(0, 4, (3, 90)).round(2)
    tick, lot = random.choice(["x", ""], 90), random.choice(["1.1", "1.10", "1.2"], 90)
    y = x + width + free + 3 * (tick == "x") + 2 * (lot == "1.10")
    cells = {"x": np.where(x < 0.5, "<0.5", x), "width": [f"{each} mm" for each in width], "free": free}
    text = pd.DataFrame({**cells, "tick": tick, "lot": lot, "y": y}).to_csv(index=False).encode()
    names = [*cells, "tick", "lot"]
    predictor = quick_run(text, "y", keep=names, categorical="lot", groups="none").predictor
    formula = formula_of(predictor)
    row = {"x": 1.0, "width": 2.0, "free": 1.0, "tick": "x", "lot": "1.1"}
    rows = [row, row | {"tick": None}, row | {"lot": "1.10"}, row | {"x": None}]
    expected = predictor.predict(pd.DataFrame(rows).to_csv(index=False).encode()).predicted
    assert expected[:3] == pytest.approx([7, 4, 9], abs=0.3)
    assert [work_out(formula.cells, each)["prediction"] for each in rows] == pytest.approx(expected)
    for unread in ({"x": "BDL"}, {"width": "2 mm"}, {"free": ">3"}):
        assert np.isnan(work_out(formula.cells, row | unread)["prediction"])
    assert "width as a plain number, in mm" in str(formula)
