import os
from unittest import mock

import numpy as np
import pytest

from leanfit.spec.registry import FAMILIES, STRATEGIES

with mock.patch.dict(os.environ):  # the package holds its process to one thread
    from benchmarks.allround import families, jobs, page
    from benchmarks.allround.measuring import Cell, Cost, Figures, Target
    from benchmarks.allround.tables import Shape


def measured(rows, seconds, peer=None, megabytes=10.0, target=None, need=lambda shape: shape.rows):
    cell = Cell("Section", "work", Shape(rows, 10), None, target, need)
    return cell, Figures(Cost(seconds, seconds, megabytes), peer and Cost(peer, peer))


def test_every_family_and_strategy_has_cells_of_their_own_names():
    cells = [*families.cells(), *jobs.cells()]
    assert len({cell.name for cell in cells}) == len(cells)
    assert {cell.subject.split(",")[0] for cell in cells} == {*FAMILIES, *STRATEGIES} - {"constant", "cox"}


@pytest.mark.parametrize("shape", [Shape(50, 10, 0, "incomplete"), Shape(50, 10, 3, "categorical")])
def test_the_peer_does_the_same_work_and_so_has_the_same_loss(shape):
    def once(work, most):
        work(most)
        return Cost(1.0, 1.0)

    with mock.patch.object(families, "measure_each", once), mock.patch.object(families.peers, "measure_each", once):
        _, ours, _, theirs = families.candidate("ridge", "2-fold", shape).note.split()
    assert float(ours) == float(theirs) > 0


def test_targets_are_judged_on_their_worst_cell_and_the_furthest_miss_comes_first():
    tenfold, brief = Target("tenfold", 10), Target("brief", 0.3)
    cells = [
        measured(50, 0.2, target=brief, need=None),
        measured(50, 1.0, peer=30.0, target=tenfold, need=None),
        measured(500, 1.0, peer=4.0, target=tenfold, need=None),
    ]
    missed, default_job, met = page.verdicts(cells, "Geometric mean 19, least 9, over 5 tables.")
    assert missed == ["tenfold", "**Missed** in 1 of 2", "4x (work, regression, numeric, 500x10)"]
    assert default_job[1] == "**Missed** in 1 of 1"
    assert met[:2] == ["brief", "Met"]


@pytest.mark.parametrize(("seconds", "megabytes", "margin"), [(100, 10, 1.5), (10_000, 10, 0.15), (100, 9000, 0.5)])
def test_growth_is_held_against_the_need_for_ten_times_the_size(seconds, megabytes, margin):
    [(found, _)] = page.growths([measured(5000, seconds, megabytes=megabytes), measured(50, 1.0)])
    assert np.isclose(found, margin)
