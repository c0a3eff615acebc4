import re
from itertools import product

import numpy as np
import pandas as pd
import pytest

import leanfit
from leanfit.report.axes import Axis
from leanfit.report.contours import contours
from leanfit.report.figures import Plot
from leanfit.report.interactions import SEPARATE, interactions
from leanfit.report.page import render_report

BRIEF = {"strategy": "steady-state", "search": {"population": 4, "generations": 1}, "cv": "4-fold", "outer": "4-fold"}
GRID = np.linspace(0, 100, 41)


def drawn(values, level):
    scale = Axis("", 0, 100, {})
    [found] = contours(Plot("", scale, scale, []), GRID, GRID, values, {level: "label"}).levels
    return found


def paths(text):
    return [np.array(path.strip("Z").split(), float).reshape(-1, 2) for path in text.split("M")[1:]]


def area(text):
    return abs(sum(x @ np.roll(y, 1) - y @ np.roll(x, 1) for x, y in map(np.transpose, paths(text)))) / 2


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cones_level_is_a_closed_circle_that_bounds_the_higher_side(sign):
    level = drawn(sign * np.hypot(GRID[:, None] - 40, GRID - 65), sign * 20)
    [line] = paths(level.line)
    np.testing.assert_allclose(np.hypot(*np.vstack([line, level.place]).T - [[40], [35]]), 20, atol=0.2)
    assert line[0].tolist() == line[-1].tolist()
    assert area(level.region) == pytest.approx(400 * np.pi if sign < 0 else 10_000 - 400 * np.pi, rel=0.01)


def test_a_saddle_has_two_open_lines_and_unknown_values_are_not_shaded():
    assert len(paths(drawn(np.outer(GRID - 50, GRID - 50), 100).line)) == 2
    half = drawn(np.where(GRID[:, None] > 50, np.nan, GRID), 30)
    assert area(half.region) == pytest.approx(50 * 70)
    assert set(paths(half.line)[0][:, 1]) == {70}


def job(truth, model="quadratic"):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(0, 10, (80, 3)), columns=["a", "b", "<c>"]).assign(kind=["x", "z"] * 40)
    frame["y"] = 200 + truth(*frame.to_numpy().T[:3].astype(float), frame.kind == "x") + random.normal(0, 0.1, 80)
    return leanfit.run(frame, target="y", model=model, size=4, **BRIEF)._origin


def test_the_pairs_that_interact_are_shown_strongest_first_with_true_levels_and_the_trials():
    finished = job(lambda a, b, c, x: 3 * (a - 5) * (c - 5) + 4 * x * (b - 5))
    first, second = interactions(finished)
    assert [first.title, second.title] == ["a and <c>", "b and kind"]
    assert len(first.points(first.series[0])) == 80
    for level in first.levels[1:]:
        left, top = np.vstack(paths(level.line)).T / 100
        a, c = (scale.low + share * (scale.high - scale.low) for scale, share in ((first.x, left), (first.y, 1 - top)))
        np.testing.assert_allclose(200 + 3 * (a - 5) * (c - 5), float(level.label), atol=4)
    assert [np.ptp(line.y) for line in second.series] == pytest.approx([39, 0], abs=1.5)
    report = render_report(finished, None)
    assert "<c>" not in report
    assert len(re.findall('<text class="level"', report)) >= 4


def test_separate_effects_are_said_to_be_so_and_a_linear_model_has_no_map():
    def truth(a, b, c, x):
        return (a - 5) ** 2 + 3 * b + 0.2 * c + x

    [figure] = interactions(job(truth))
    assert (figure.title, SEPARATE in figure.caption) == ("a and b", True)
    assert interactions(job(truth, "ridge")) == []


def test_the_table_of_terms_has_the_true_coefficients_and_the_aliases():
    a, b, c = np.array(list(product((-1.0, 1.0), repeat=3)) * 2).T
    y = 50 + 8 * a + 5 * b + 3 * a * b + np.repeat([0.01, -0.01], 8)
    frame = pd.DataFrame({"heat": 150 + 10 * a, "time": 3 + b, "c": c, "d": a * b * c, "y": y})
    finished = leanfit.run(
        frame, target="y", model="quadratic", keep="heat,time", size=2, groups="none", **BRIEF
    )._origin
    terms = finished.result.terms
    assert [term.columns for term in terms] == [[], ["heat"], ["time"], ["heat", "time"]]
    assert [term.coded for term in terms] == pytest.approx([50, 8, 5, 3])
    assert [term.coefficient for term in terms] == pytest.approx([50, -0.1, -40, 0.3])
    assert [term.aliases for term in terms] == [[], [], [], ["c \N{MULTIPLICATION SIGN} d"]]
    assert terms[-1].aliases[0] in render_report(finished, None)
