"""What the outer folds predicted for rows that they had not seen, as a table."""

from typing import Any

import numpy as np

from leanfit.arrays import Ints
from leanfit.prediction.joint import heading
from leanfit.reading.raw_table import distinct_names
from leanfit.study.finished import REPETITION, FinishedJob, FinishedTargets
from leanfit.tasks.prediction import Labels, Sheet


def held_out_sheet(finished: FinishedJob) -> Sheet:
    """Repetitions and folds count from 1. Without outer folds there are no rows."""
    held_out, classes = finished.held_out, finished.dataset.classes
    if held_out is None:
        return dict.fromkeys(("row", "repetition", "fold", "actual", "predicted"), np.empty(0))
    truth = held_out.truth
    order = np.lexsort((held_out.rows, truth.repetition))
    folds = (len(truth.starts) - 1) // truth.repetitions
    prediction = held_out.prediction
    return {
        "row": finished.dataset.rows[held_out.rows[order]],
        "repetition": truth.repetition[order] + 1,
        "fold": truth.fold[order] % folds + 1,
        **truth.task.outcome_columns(truth.y[order], classes),
        "predicted": truth.task.spelt(prediction.point[order], classes),
        **{name: column[order] for name, column in prediction.columns(classes).items()},
    }


def joint_held_out_sheet(finished: FinishedTargets) -> Sheet:
    """A line for each row and repetition, with each target's columns. They are empty where it lacks that outcome."""
    sheets = {target: dict(held_out_sheet(job)) for target, job in finished.jobs.items()}
    lines = {}
    for target, sheet in sheets.items():
        row, repetition, fold = (np.asarray(sheet.pop(name), np.int64) for name in ("row", "repetition", "fold"))
        shared = np.array(finished.folds[target], np.int64)
        place = (repetition - 1) * (len(shared) // repetition.max(initial=1)) + fold - 1
        lines[target] = repetition * REPETITION + row, shared[place] % REPETITION + 1
    keys, first = np.unique(np.concatenate([key for key, _ in lines.values()]), return_index=True)
    folds = np.concatenate([fold for _, fold in lines.values()])[first]
    own = [("row", keys % REPETITION), ("repetition", keys // REPETITION), ("fold", folds)]
    for target, sheet in sheets.items():
        places = np.full(len(keys), -1)
        places[keys.searchsorted(lines[target][0])] = np.arange(len(lines[target][0]))
        own += [(heading(target, name), _with_gaps(column, places)) for name, column in sheet.items()]
    names, columns = zip(*own, strict=True)
    return dict(zip(distinct_names(names)[0], columns, strict=True))


def _with_gaps(column: Any, places: Ints) -> Any:
    """The cells at `places`, and an empty one for -1."""
    if (places >= 0).all():
        return column[places]
    if isinstance(column, Labels):
        return Labels([*column.levels, ""], np.append(column.codes, -1)[places])
    return Labels([*column.tolist(), ""], places)
