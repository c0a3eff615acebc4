"""What the outer folds predicted for rows that they had not seen, as a table."""

from typing import TYPE_CHECKING

import numpy as np

from leanfit.prediction.predictor import outcome_column, probability_columns
from leanfit.prediction.sheet import Sheet
from leanfit.stats.metrics import decide

if TYPE_CHECKING:
    from leanfit.study.findings import Findings


def held_out_sheet(findings: "Findings") -> Sheet:
    """Repetitions and folds count from 1. Without outer folds there are no rows."""
    held_out, classes = findings.held_out, findings.dataset.classes
    if held_out is None:
        return dict.fromkeys(("row", "repetition", "fold", "actual", "predicted"), np.empty(0))
    truth = held_out.truth
    order = np.lexsort((held_out.rows, truth.repetition))
    folds = (len(truth.starts) - 1) // truth.repetitions
    predicted = decide(held_out.predictions, truth.class_weights) if classes else held_out.predictions[:, 0]
    return {
        "row": findings.dataset.rows[held_out.rows[order]],
        "repetition": truth.repetition[order] + 1,
        "fold": truth.fold[order] % folds + 1,
        "actual": outcome_column(truth.y[order], classes),
        "predicted": outcome_column(predicted[order], classes),
        **probability_columns(held_out.predictions[order], classes),
    }
