"""Times to an event that some rows never reached. Fitted as plain numbers, they teach a model when watching stopped."""

import re
from collections.abc import Sequence, Set

import numpy as np

from leanfit.arrays import Bools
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
    if target.y.min() < 0:
        return []
    is_duration = bool(_DURATION.search(" ".join(words(target.name))))
    at_limit = target.y == target.y.max()
    has_limit = at_limit.sum() >= 3 and len(np.unique(target.y)) >= 10
    for column in columns:
        if not ((is_duration and _names_events(column)) or (has_limit and _marks_limit(column, at_limit))):
            continue
        doubt = (
            f'"{column.name}" seems to say whether each "{target.name}" ended in an event or was cut short (censored). '
            "Regression takes every time as complete, and gives a wrong model of such times."
        )
        offer = Message(f"{doubt} To model the time to the event, use ", Remedy("event", column.name), ".")
        if spec.task == "regression" or column.name in dropped:
            return [offer]
        raise InputError(
            Message(
                offer,
                f' If "{column.name}" is an ordinary input, or no time was cut short, use ',
                Remedy("task", "regression"),
                ".",
            ),
            "task",
        )
    return []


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
