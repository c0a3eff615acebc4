"""Times to an event that some rows never reached. Fitted as plain numbers, they teach a model when watching stopped."""

import re
from collections.abc import Iterable, Sequence, Set

import numpy as np

from leanfit.arrays import Bools, Floats
from leanfit.errors import InputError
from leanfit.names import words
from leanfit.spec.job import JobSpec
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column
from leanfit.tasks.base import Target

_DURATION = re.compile(
    r"\b(?:\w{0,4}time|t|surv\w*|os|pfs|dfs|rfs|efs|tt[efp]|life\w*|duration|tenure|follow\w*"
    r"|(?:hour|day|week|month|year|cycle)s?)\b"
)
_EVENT = re.compile(
    r"\b(?:\w{0,2}stat|status|events?|cens\w*|cnsr|delta|dead|death|died|deceased|alive|fail(?:ed|ure)|run ?outs?"
    r"|suspen\w+|relapsed?|recurrence|churn(?:ed)?|observed)\b"
)
_STATES = re.compile(r"\b(?:censored|alive|living|dead|died|deceased|run.?out|suspended|survived)\b")
_OTHER_STATUS = re.compile(r"\b(?:marital|smok\w+|employ\w+|performance|er|pr|her|node|nodal|menopaus\w+|mutation)\b")


def check_censoring(target: Target, columns: Sequence[Column], dropped: Set[str], spec: JobSpec) -> list[str]:
    """Stops at a column that seems to say whether each time ended in an event, unless the spec has settled it."""
    if not (column := find_status(target.name, target.y, columns)):
        return []
    doubt = f"{seems_censored(target.name, column)} Regression takes every time as complete, and gives a wrong model"
    offer = Message(f"{doubt} of such times. To model the time to the event, use ", Remedy("event", column.name), ".")
    if spec.task == "regression" or column.name in dropped:
        return [offer]
    ordinary = f' If "{column.name}" is an ordinary input, or no time was cut short, use '
    raise InputError(Message(offer, ordinary, Remedy("task", "regression"), "."), "task")


def find_status(name: str, y: Floats, columns: Iterable[Column]) -> Column | None:
    """The first of the columns that seems to say whether each of the times `y` ended in an event."""
    if y.min() < 0:
        return None
    is_duration, at_limit = bool(_DURATION.search(" ".join(words(name)))), y == y.max()
    has_limit = at_limit.sum() >= 3 and len(np.unique(y)) >= 10
    for column in columns:
        if (is_duration and _names_events(column)) or (has_limit and _marks_limit(column, at_limit)):
            return column
    return None


def seems_censored(name: str, status: Column) -> str:
    return f'"{status.name}" seems to say whether each "{name}" ended in an event or was cut short (censored).'


def _names_events(column: Column) -> bool:
    name = " ".join(words(column.name))
    named = _EVENT.search(name) and not _OTHER_STATUS.search(name)
    if not (
        named or (len(column.levels) <= 4 and any(_STATES.search(str(level).casefold()) for level in column.levels))
    ):
        return False
    states = np.unique(column.values[~np.isnan(column.values)])
    return 2 <= len(states) <= 4 and bool(np.isin(states, range(-1, 10)).all())


def _marks_limit(column: Column, at_limit: Bools) -> bool:
    """Whether it takes one value wherever the test ran to its limit, as with run-outs in fatigue, and else another."""
    first = int(at_limit.argmax())
    marked, other = column.values[first], column.values[int(at_limit.argmin())]
    return bool(marked != other and np.array_equal(column.values, np.where(at_limit, marked, other)))
