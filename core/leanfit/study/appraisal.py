"""What a paper reports besides the scores, alike for a job's held-out rows and for a separate table."""

from collections.abc import Sequence

import numpy as np

from leanfit.arrays import Floats
from leanfit.result import Appraisal, ColumnByOutcome, RowsByOutcome
from leanfit.stats.appraisal import calibration_line, decision_curve
from leanfit.stats.estimates import Blocks
from leanfit.table import Column
from leanfit.tasks.prediction import Labels

MOST_OUTCOMES = 6
MOST_COLUMNS = 64
MOST_LEVELS = 12
OTHER_LEVELS = "(all others)"


def appraise(tested: tuple[Blocks, Floats] | None, outcomes: Labels | None, columns: Sequence[Column]) -> Appraisal:
    """`tested` has predictions for rows that the model has not seen. `columns` hold the rows of `outcomes`."""
    forecasts = tested[0].truth.task.forecasts(tested[0].truth, tested[1]) if tested and columns else None
    tabulated = outcomes and len(outcomes.levels) <= MOST_OUTCOMES and 0 < len(columns) <= MOST_COLUMNS
    return Appraisal(
        calibration=calibration_line(forecasts, tested[0]) if tested and forecasts else None,
        decision_curve=decision_curve(forecasts) if forecasts else None,
        by_outcome=_by_outcome(outcomes, columns) if outcomes and tabulated else None,
    )


def _by_outcome(outcomes: Labels, columns: Sequence[Column]) -> RowsByOutcome:
    return RowsByOutcome(
        outcomes=[str(level) for level in outcomes.levels],
        rows=np.bincount(outcomes.codes, minlength=len(outcomes.levels)).tolist(),
        columns=[_described(column, outcomes) for column in columns],
    )


def _described(column: Column, outcomes: Labels) -> ColumnByOutcome:
    present, count = ~np.isnan(column.values), len(outcomes.levels)
    values, codes = column.values[present], outcomes.codes[present]
    missing = np.bincount(outcomes.codes[~present], minlength=count).tolist()
    distinct, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if not column.levels and (len(distinct) > 2 or column.kind == "date"):
        cells = (values[codes == code] for code in range(count))
        quartiles = [tuple(np.quantile(each, [0.25, 0.5, 0.75])) if len(each) else None for each in cells]
        kind = "date" if column.kind == "date" else "number"
        return ColumnByOutcome.model_validate(
            {"name": column.name, "kind": kind, "quartiles": quartiles, "missing": missing}
        )
    counts = np.bincount(places * count + codes, minlength=len(distinct) * count).reshape(-1, count)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_LEVELS])
    names = (str(column.levels[int(each)]) if column.levels else f"{each:.15g}" for each in distinct[shown])
    levels = dict(zip(names, counts[shown].tolist(), strict=True))
    if len(shown) < len(distinct):
        levels[OTHER_LEVELS] = np.delete(counts, shown, axis=0).sum(axis=0).tolist()
    return ColumnByOutcome(name=column.name, kind="category", levels=levels, missing=missing)
