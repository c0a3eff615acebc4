"""Problems, requests, answers and fitted models as msgpack. Only the listed types can ever be built from bytes.

Each is a map with one key, its type's name as bytes, so that a whole message is packed in one pass.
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

ARRAY, FAMILY, ESTIMATOR, TRAINED = b"array", b"family", b"estimator", b"trained"
RECORDS: dict[bytes, Any] = {
    record.__name__.encode(): record
    for record in (
        *(Problem, TrainingRows, Split, Candidates, Score, Scores, Fit, Fits, Rank, Ranking),
        *(FittedModel, Coding, TargetCoding, *STEPS, *STEPS.values(), Calibration, *TASKS.values()),
    )
}
FIELDS = {record: [field.name for field in fields(record)] for record in RECORDS.values()}
_TAGS = {record: tag for tag, record in RECORDS.items()}


def encode(value: Any) -> bytes:
    """Any of the listed types, plain values, and tuples or dictionaries of them. Keys are text."""
    packed: bytes = msgpack.packb(value, default=_pack)
    return packed


def decode(packed: bytes) -> Any:
    """The inverse of `encode`, with lists as tuples. Raises ValueError on anything else."""
    try:
        return msgpack.unpackb(packed, object_hook=_unpack, use_list=False, max_ext_len=0)
    except (TypeError, AttributeError, KeyError, IndexError, RecursionError, msgpack.UnpackException) as error:
        raise ValueError(f"Not a message of this release: {error!r}") from error


def _pack(value: Any) -> Any:
    if tag := _TAGS.get(type(value)):
        return {tag: [getattr(value, name) for name in FIELDS[type(value)]]}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        from leanfit.models.estimator.saving import dump

        return {TRAINED: dump(value[0])}
    if isinstance(value, np.ndarray):
        content = np.packbits(value, axis=None) if value.dtype.kind == "b" else value
        return {ARRAY: (value.dtype.str, value.shape, content.tobytes())}
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Family):
        return {ESTIMATOR: value.recipe} if value.recipe else {FAMILY: value.name}
    raise TypeError(f"A message cannot hold a {type(value).__name__}.")


def _unpack(mapping: dict[Any, Any]) -> Any:
    if not isinstance(tag := next(iter(mapping), None), bytes):
        return mapping
    content = mapping[tag]
    if tag == ARRAY:
        return _array(*content)
    if tag == FAMILY:
        return load_family(content)
    if tag == ESTIMATOR:
        from leanfit.models.estimator import from_recipe

        return from_recipe(content)
    if tag == TRAINED:
        from leanfit.models.estimator.saving import load

        return load(content).as_array()
    return RECORDS[tag](*content)


def _array(name: str, shape: tuple[int, ...], cells: bytes) -> Any:
    dtype = np.dtype(name)
    if dtype.kind not in "biuf":
        raise ValueError(f"Not an array of numbers: {name}")
    if dtype.kind == "b":
        return np.unpackbits(np.frombuffer(cells, np.uint8))[: math.prod(shape)].view(bool).reshape(shape)
    return np.ndarray(shape, dtype, cells).copy()  # kernels are compiled for writable arrays
