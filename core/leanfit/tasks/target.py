"""The target of a job: its task, its classes and the one that counts as positive."""

import re
from collections.abc import Sequence

import numpy as np

from leanfit.arrays import Floats, Ints
from leanfit.errors import InputError, unknown
from leanfit.names import fold
from leanfit.reading.labels import label_key, text_of
from leanfit.result import Label
from leanfit.spec.job import JobSpec, TaskName
from leanfit.spec.messages import Message, Remedy
from leanfit.table import Column
from leanfit.tasks.base import Target, Task
from leanfit.tasks.classification import Classification
from leanfit.tasks.regression import Regression
from leanfit.tasks.survival import Survival
from leanfit.tasks.timing import survival_target

MOST_CLASSES = 200
LARGEST = 1e75
"""An interval squares the squared errors, which overflows past this and underflows below its inverse."""
_NEGATIVE = re.compile(
    r"(?:no|not|without)[\W_].+|non.{3,}|no|n|none|false|0+(?:\.0*)?|-1(?:\.0*)?|-|.+[\W_](?:free|neg|negative)"
    r"|(?:normal|controls?|ctrl|healthy|well|benign|negative|neg|absent|unaffected|inactive|wild[\W_]?type|wt|alive"
    r"|living|survived|good|ok|pass|passed|accept|accepted|intact)(?:[\W_].*)?"
)
_POSITIVE = re.compile(
    r"yes|y|true|\+|.+[\W_](?:pos|positive)"
    r"|(?:positive|pos|present|cases?|diseased?|ill|sick|tumou?r|cancer|malignant|abnormal|dead|died|deceased|bad"
    r"|fail|failed|failure|defect|defective|faulty|reject|rejected)(?:[\W_].*)?"
)
TASKS: dict[TaskName, type[Task]] = {task.name: task for task in (Regression, Classification, Survival)}


def stored_task(name: TaskName | None, labels: Sequence[Label] = (), positive: int = 0) -> Task:
    """The task of a result or a model file. Format 1 does not name it."""
    return TASKS[name or ("classification" if labels else "regression")](len(labels), positive)


def make_target(column: Column, used: Floats, spec: JobSpec, event: Column | None, rows: Ints) -> Target:
    """The target from the `used` values of its column and the same `rows` of `event`, none of which is missing."""
    name = column.name
    if column.kind == "date":
        raise InputError(f'The target "{name}" holds dates. Give a number, such as the days that passed.', "target")
    if event or spec.task == "survival" or spec.horizon:
        return _survival(column, used, spec, event, rows)
    distinct, codes = np.unique(used, return_inverse=True)
    if len(distinct) == 1:
        what = "has only one class" if column.levels or spec.task == "classification" else "is constant"
        only = text_of(_labels(column, distinct)[0])
        raise InputError(f'The target "{name}" {what} ("{only}"), so there is nothing to predict.', "target")
    if spec.task == "regression" or (spec.task is None and not column.levels and len(distinct) > 2):
        return _regression(column, used, spec)
    if len(distinct) > min(MOST_CLASSES, max(2, len(used) / 2)):
        way_out = "Is it the right column?" if column.levels else Message("Use ", Remedy("task", "regression"), ".")
        raise InputError(
            Message(
                f'The target "{name}" has {len(distinct):,} different values in {len(used):,} rows, '
                f"too many to be classes. ",
                way_out,
            ),
            "target",
        )
    if spec.transform != "none":
        raise InputError(f'"transform" is for regression, and "{name}" holds classes. Leave it out.', "transform")
    classes = _labels(column, distinct)
    task = Classification(len(classes), _positive(classes, np.bincount(codes).tolist(), spec))
    return Target(name, task, codes.astype(np.float64), classes)


def as_numbers(column: Column) -> Floats | None:
    """The column's numbers, also where they were read as labels; None if a label is a word."""
    if not column.levels:
        return column.values
    keys = [(False, float(level), "") if isinstance(level, bool) else label_key(level) for level in column.levels]
    if any(is_word for is_word, _, _ in keys):
        return None
    numbers = np.array([*(number for _, number, _ in keys), np.nan], np.float64)
    return numbers[np.nan_to_num(column.values, nan=-1).astype(np.int64)]


def _regression(column: Column, used: Floats, spec: JobSpec) -> Target:
    y = as_numbers(Column(column.name, column.kind, used, column.levels))
    if y is None:
        raise InputError(f'The target "{column.name}" holds words, so the task cannot be regression.', "task")
    if spec.positive is not None:
        raise InputError(
            Message(
                f'"positive" names a class, but "{column.name}" is taken as a number. Leave it out, or use ',
                Remedy("task", "classification"),
                ".",
            ),
            "positive",
        )
    if not 1 / LARGEST <= (size := np.abs(y).max()) <= LARGEST:
        raise InputError(
            Message(
                f'The target "{column.name}" reaches {size:g}, too {"large" if size > 1 else "small"} to compute with. '
                "Give it in other units, or name that value in ",
                Remedy("missing"),
                ".",
            ),
            "target",
        )
    if spec.transform == "log" and y.min() <= 0:
        raise InputError(
            Message(
                f'The log needs a target above zero, but "{column.name}" is zero or less in '
                f"{np.count_nonzero(y <= 0):,} of its rows. Leave out ",
                Remedy("transform"),
                ".",
            ),
            "transform",
        )
    return Target(column.name, Regression(), y)


def _survival(column: Column, used: Floats, spec: JobSpec, event: Column | None, rows: Ints) -> Target:
    if not event:
        need = f'Name the column that says whether each "{column.name}" ended in the event with '
        key = "The task survival" if spec.task == "survival" else '"horizon"'
        raise InputError(Message(f"{key} is for times to an event. {need}", Remedy("event"), "."), "event")
    if spec.task not in (None, "survival"):
        raise InputError(f'"event" makes the task survival, so it cannot be {spec.task}. Leave one out.', "task")
    if spec.transform == "log":
        raise InputError('"transform" is for regression: only the order of times to an event counts.', "transform")
    if (times := as_numbers(Column(column.name, column.kind, used, column.levels))) is None:
        raise InputError(
            f'The target "{column.name}" holds words. With "event", it is the time to the event.', "target"
        )
    return survival_target(column.name, times, event, rows, spec)


def _labels(column: Column, distinct: Floats) -> tuple[Label, ...]:
    if column.levels:
        return tuple(column.levels[int(code)] for code in distinct)
    if column.spellings:
        return tuple(column.spellings[place] for place in np.searchsorted(np.unique(column.values), distinct))
    return tuple(int(value) if value.is_integer() else value for value in distinct.tolist())


def _polarity(label: Label) -> int:
    """1 if the label names what a test looks for, -1 if it names the lack of that, and 0 if it does not say."""
    text = fold(text_of(label))
    if _NEGATIVE.fullmatch(text):
        return -1
    return int(bool(_POSITIVE.fullmatch(text)))


def _positive(classes: tuple[Label, ...], counts: list[int], spec: JobSpec) -> int:
    if spec.positive is None:
        return int(len(classes) == 2 and (_polarity(classes[1]), counts[0]) >= (_polarity(classes[0]), counts[1]))
    if len(classes) > 2:
        raise InputError(f'"positive" is for two classes, and the target has {len(classes)}. Leave it out.', "positive")
    keys = [label_key(label) for label in classes]
    if (key := label_key(spec.positive.strip())) not in keys:
        raise unknown("class", spec.positive, map(str, classes), "positive")
    return keys.index(key)
