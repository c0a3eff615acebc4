"""What the outer folds predicted for rows that they had not seen, as a table."""

import numpy as np

from leanfit.study.finished import FinishedJob
from leanfit.tasks.prediction import Sheet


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
