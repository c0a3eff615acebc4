"""The cost of one candidate in each family."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.allround import peers
from benchmarks.allround.measuring import Cell, Figures, Target, measure_each
from benchmarks.allround.tables import CAUSES, ROWS, TARGET, Shape, frame_of
from leanfit.data.folds import TrainingRows
from leanfit.evaluation.answering import answer
from leanfit.evaluation.cache import CACHE
from leanfit.evaluation.requests import Candidates, Score, part_of
from leanfit.evaluation.training_set import training_set_of
from leanfit.interface.running import plan_for
from leanfit.models.family import load_family
from leanfit.models.settings import encode_settings
from leanfit.spec.registry import FAMILIES
from leanfit.spec.schemes import Split

SECTION, BATCH = "Families", 50
METHOD = f"""One candidate of {CAUSES} columns, two or more of them causes, cross-validated in a batch of up to {BATCH}.
A *wide* candidate has all of the table's columns.
scikit-learn gets the same coded inputs, subsets and folds, in a bare loop with its checks off; for leave-one-out it
uses `RidgeCV` and the neighbours' own shortcut. It is timed on the first folds only, and scaled to all. The note gives
both losses on those folds. Forests have {peers.TREES["trees"]} trees. `quadratic` keeps every term, and `pls`
has {peers.COMPONENTS} components. Both Gaussian processes have a length scale an input, and take up to {peers.STEPS}
steps of L-BFGS. The network's peer trains by L-BFGS, and
`model-tree` and `blend` have no peer."""
WIDE = {"knn": (Shape(500, 5000), Shape(5000, 1000)), "logistic": (Shape(500, 300, 3), Shape(5000, 300, 3))}
NEVER_SLOWER = Target("No family is more than 10% slower, at 5,000 rows or more, or with a wide candidate", 1 / 1.1)
TREES = ("forest", "extra-trees", "boosting", "model-tree", "blend")


def candidate(family: str, cv: str, shape: Shape, size: int = CAUSES) -> Figures:
    plan = plan_for(frame_of(shape), {"target": TARGET, "strategy": "steady-state", "model": family})
    random, masks = np.random.default_rng(0), np.zeros((BATCH, shape.columns), bool)
    for mask in masks:
        mask[random.choice(CAUSES, 2, replace=False)] = True
        mask[random.choice(np.flatnonzero(~mask), size - 2, replace=False)] = True
    settings = np.tile(encode_settings(plan.family.settings, peers.PARAMS.get(family, {})), (BATCH, 1))
    request, losses = (
        Score(TrainingRows(), Candidates(plan.family, masks, settings), Split.parse(cv), plan.metric, 0, True),
        {},
    )
    training_set_of(plan.problem, request.rows)

    def work(count: int) -> None:
        losses.update(enumerate(answer(plan.problem, part_of(request, 0, count)).fold_loss))

    figures = Figures(measure_each(work, BATCH))
    if peers.serves(family, shape.rows):
        peer, theirs = peers.score(plan.problem, part_of(request, 0, len(losses)))
        pairs = [(losses[place][fold], loss) for (place, fold), loss in theirs.items()]
        note = "{} {:.3g} / {:.3g}".format(plan.metric, *np.mean(pairs, axis=0)) if pairs else ""
        figures = replace(figures, peer=peer, note=note)
    CACHE.forget(plan.problem.digest)
    return figures


def _target(family: str, rows: int) -> Target:
    if family == "gaussian-process":
        return Target(f"The Gaussian process: 30x at {rows} rows", 30)
    if rows > 500:
        return NEVER_SLOWER
    if rows == 500:
        kind, limit = ("Trees", 3) if family in TREES else ("Families other than trees", 10)
    else:
        kind, limit = ("Trees", 20) if family in TREES else ("Linear, kernel and neighbour families", 100)
        kind, limit = ("The network", 50) if family == "network" else (kind, limit)
    return Target(f"{kind}: {limit}x at {rows} rows", limit)


def _need(family: str) -> Callable[[Shape], float]:
    if family in ("kernel-ridge", "blend"):
        return lambda shape: shape.rows * min(shape.rows, peers.CENTRES) ** 2
    if family == "svm":
        return lambda shape: shape.rows**2
    return lambda shape: shape.rows * (math.log(shape.rows) if family in (*TREES, "knn") else 1)


def cells() -> Iterator[Cell]:
    """Each family meets each task, size, kind of column and scheme, but not each of their combinations."""
    for family in (name for name in FAMILIES if name not in ("constant", "cox")):  # cox is in benchmarks.survival
        first = 2 if family == "logistic" else 0
        shapes = [Shape(rows, 100, first) for rows in ROWS]
        shapes += [Shape(50, 5000, first), Shape(50, 10, 2, "incomplete")]
        shapes += [Shape(rows, 10, 3, "categorical") for rows in ROWS[:3]]
        cases = [*(("5-fold", shape) for shape in shapes), ("loo", Shape(50, 100, first, "incomplete"))]
        if family in ("ridge", "logistic", "kernel-ridge", "svm", "knn"):
            cases.append(("loo", Shape(500, 10, 2)))
        if "classification" not in load_family(family).tasks:
            cases = [(cv, replace(shape, classes=0)) for cv, shape in cases]
        for cv, shape in cases:
            target = _target(family, shape.rows) if peers.serves(family, shape.rows) else None
            yield Cell(SECTION, f"{family}, {cv}", shape, partial(candidate, family, cv), target, _need(family))
        for shape in WIDE.get(family, ()):
            run = partial(candidate, family, "5-fold", size=shape.columns)
            yield Cell(SECTION, f"{family}, 5-fold, wide", shape, run, NEVER_SLOWER, None)
