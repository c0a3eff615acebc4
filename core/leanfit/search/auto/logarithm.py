"""Whether `auto` fits a quantity's logarithm."""

import numpy as np

from leanfit.arrays import Floats
from leanfit.evaluation.training_set import rows_of
from leanfit.models.family import Family
from leanfit.search.auto.ranking import Ranked
from leanfit.search.auto.tuning import Tuner
from leanfit.search.base import Context
from leanfit.search.steps import Steps, side_by_side

COLUMNS = 6
PAYS, ENOUGH_ROWS = 0.9, 60
"""The logarithm must bring the loss below this share; on fewer than so many rows, further."""
SKEWED, TOLERATED = 1.3, 1.4
"""If it mends at least this skewness, a few large rows decide the loss by luck, and it may seem this much worse."""


def log_pays(context: Context, family: Family, tuner: Tuner, ranked: Ranked) -> Steps[bool]:
    """By the held-out loss, in the target's own units, of a model of the leading columns."""
    problem = context.problem
    allowed = context.spec.may_try("log") and not (problem.log or family.foreign) and problem.y.min() > 0
    if not (allowed and problem.task.learn_coding(problem.y, log=True).log):
        return False
    mask, y = context.space.masks(ranked.order[None, :COLUMNS])[0], problem.y[rows_of(problem, context.rows)]
    plain, logged = yield from side_by_side([tuner.loss(mask, log) for log in (False, True)])
    mended = _skewness(y) > max(SKEWED, 2 * abs(_skewness(np.log(y))))
    return bool(logged < (TOLERATED if mended else PAYS ** max(ENOUGH_ROWS / len(y), 1)) * plain)


def _skewness(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1.0)) ** 3))
