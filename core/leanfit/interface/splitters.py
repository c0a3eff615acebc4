"""Folds that the user gives, as scikit-learn's splitters make them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from leanfit.arrays import Bools, Ints
from leanfit.errors import InputError
from leanfit.interface.keywords import job_inputs
from leanfit.spec.job import NONE
from leanfit.study.plan import Plan, plan_job
from leanfit.table import Table

MOST_OUTER_FOLDS = 10


def plan_with_folds(data: Any, keys: Mapping[str, Any], splits: Sequence[tuple[Any, Any]]) -> Plan:
    """The plan of a job on `data` (rows, columns) whose `cv` is these (training rows, test rows).

    The search is nested in outer folds, so it must be able to split any part of the rows. Splits that test each
    row once are used as they are. Of others the shape is kept, and rows that they never part are never parted.
    """
    count = data.shape[0]
    trained, tested = (_masks([split[side] for split in splits], count) for side in (0, 1))
    if all(np.flatnonzero(train)[-1] < test.argmax() for train, test in zip(trained, tested, strict=True)):
        in_time = {"cv": f"{max(len(splits), 2)}-fold", "time": keys.get("time") or np.arange(count)}
        return plan_job(*job_inputs(data, {**keys, **in_time}))
    given = np.unique(np.packbits(tested, axis=0), axis=1, return_inverse=True)[1].ravel()
    exact = bool((tested.sum(axis=0) == 1).all() and (trained != tested).all())
    folds = len(splits) if exact else int(np.clip(round(1 / tested.mean()), 2, max(given.max() + 1, 2)))
    keys = {**keys, "cv": f"{max(round(len(splits) / folds), 1)}x{folds}"}
    if exact and folds <= MOST_OUTER_FOLDS:
        keys["outer"] = keys.get("outer") or f"{folds}-fold"
    weights = keys.get("weights")
    table, spec, family = job_inputs(data, {**keys, "weights": np.ones(count) if weights is None else weights})
    # The user's own estimator may take no weights, so it gets the copies.
    plan = plan_job(table if family else _merge_copies(table, str(spec.weights), given), spec, family)
    return _with_given(plan, given[plan.dataset.rows - 1], exact)


def _masks(sides: Sequence[Any], count: int) -> Bools:
    masks = np.zeros((len(sides), count), bool)
    try:
        for mask, rows in zip(masks, sides, strict=True):
            mask[np.asarray(rows)] = True
    except IndexError:
        raise InputError(f'"cv" names rows that are not among the {count:,} being fitted.', "cv") from None
    if not len(masks) or not masks.any(axis=1).all():
        raise InputError('"cv" needs at least one split, each with rows to train on and rows to test.', "cv")
    return masks


def _merge_copies(table: Table, weights: str, given: Ints) -> Table:
    """Copies of a row in one fold become one heavier row: in scikit-learn, a weight of two means two copies."""
    weight = table.by_name[weights].values
    if not (weight >= 0).all():
        return table  # to be refused, by its row
    cells = np.vstack([given, *(column.values for column in table.columns if column.name != weights)])
    _, first, copy_of = np.unique(np.nan_to_num(cells, nan=np.inf), axis=1, return_index=True, return_inverse=True)
    totals, kept = np.bincount(first[copy_of.ravel()], weight, len(weight)).astype(np.float64), np.sort(first)
    columns = (replace(each, values=(totals if each.name == weights else each.values)[kept]) for each in table.columns)
    return replace(table, columns=tuple(columns), rows=table.rows[kept])


def _with_given(plan: Plan, given: Ints, exact: bool) -> Plan:
    dataset, spec = plan.dataset, plan.spec
    notes = [] if exact else [f'The given splits do not test each row just once, so "cv" {spec.cv} stands for them.']
    parted = len(np.unique([plan.problem.units, given], axis=1).T) > plan.problem.units.max() + 1
    if spec.time != NONE or (spec.groups != NONE and parted):
        key = "groups" if spec.time == NONE else "time"
        what = f'{key} "{name}"' if (name := getattr(spec, key)) else f"{key} found in the rows"
        notes = [f'The given splits ignore the {what}, so "cv" {spec.cv} stands for them.']
    else:
        dataset = replace(dataset, problem=replace(plan.problem, given=given))
    return replace(plan, dataset=replace(dataset, notes=(*dataset.notes, *notes)))
