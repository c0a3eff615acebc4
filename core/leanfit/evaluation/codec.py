"""Problems, requests, answers and fitted models as msgpack. Only the listed types can ever be built from bytes.

A user's estimator travels as its recipe, and a fit of it through skops. Both are checked as they are read.
"""

import math
from dataclasses import fields
from typing import Any

import msgpack
import numpy as np

from leanfit.data.coding import Coding
from leanfit.data.folds import TrainingRows
from leanfit.data.preprocessing import STEPS
from leanfit.data.problem import Problem
from leanfit.evaluation.requests import Candidates, Fit, Fits, Rank, Ranking, Score, Scores
from leanfit.models.family import Family, load_family
from leanfit.models.fitted import FittedModel
from leanfit.spec.schemes import Split
from leanfit.tasks.calibration import Calibration, TargetCoding
from leanfit.tasks.target import TASKS

ARRAY, FAMILY, RECORD, ESTIMATOR, TRAINED = 1, 2, 3, 4, 5
RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(Problem, TrainingRows, Split, Candidates, Score, Scores, Fit, Fits, Rank, Ranking),
        *(FittedModel, Coding, TargetCoding, *STEPS, *STEPS.values(), Calibration, *TASKS.values()),
    )
}
FIELDS = {record: [field.name for field in fields(record)] for record in RECORDS.values()}


def encode(value: Any) -> bytes:
    """Any of the listed types, plain values, and tuples or dictionaries of them."""
    packed: bytes = msgpack.packb(value, default=_pack)
    return packed


def decode(packed: bytes) -> Any:
    """The inverse of `encode`, with lists as tuples. Raises ValueError on anything else."""
    try:
        return msgpack.unpackb(packed, ext_hook=_unpack, use_list=False)
    except (TypeError, KeyError, IndexError, RecursionError, msgpack.UnpackException) as error:
        raise ValueError(f"Not a message of this release: {error!r}") from error


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        from leanfit.models.estimator.saving import dump

        return msgpack.ExtType(TRAINED, dump(value[0]))
    if isinstance(value, np.ndarray):
        content = np.packbits(value, axis=None) if value.dtype == bool else value
        return msgpack.ExtType(ARRAY, encode((value.dtype.str, value.shape, content.tobytes())))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Family) and value.recipe:
        return msgpack.ExtType(ESTIMATOR, value.recipe.encode())
    if isinstance(value, Family):
        return msgpack.ExtType(FAMILY, value.name.encode())
    values = [getattr(value, name) for name in FIELDS[type(value)]]
    return msgpack.ExtType(RECORD, encode([type(value).__name__, *values]))


def _unpack(code: int, content: bytes) -> Any:
    if code == FAMILY:
        return load_family(content.decode())
    if code == ESTIMATOR:
        from leanfit.models.estimator import from_recipe

        return from_recipe(content.decode())
    if code == TRAINED:
        from leanfit.models.estimator.saving import load

        return load(content).as_array()
    head, *rest = decode(content)
    if code == RECORD:
        return RECORDS[head](*rest)
    dtype, (shape, cells) = np.dtype(head), rest
    if dtype.kind not in "biuf":
        raise ValueError(f"Not an array of numbers: {head}")
    if dtype.kind == "b":
        return np.unpackbits(np.frombuffer(cells, np.uint8))[: math.prod(shape)].view(bool).reshape(shape)
    return np.frombuffer(cells, dtype).reshape(shape).copy()  # kernels are compiled for writable arrays
