"""Loaded models, kept between requests."""

import io
import threading
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from typing import Generic, TypeVar

Model = TypeVar("Model")
MOST_BYTES = 512 * 2**20
OVERHEAD_BYTES = 2**16
"""For a model's Python objects, so that small models are bounded too."""


def unpacked_size(content: bytes) -> int:
    """About what a model file takes once it is loaded."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return sum(member.file_size for member in archive.infolist())


class ModelCache(Generic[Model]):
    """By the id of the job that made each. A job's model never changes, so no entry can be stale.

    It says nothing of whether the job still exists, or of who may use it. The least recently used go first.
    """

    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self._room = most_bytes
        self._entries: OrderedDict[str, tuple[Model, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, job_id: str, load: Callable[[], tuple[Model, int]]) -> Model:
        """`load` gives the model and its size in bytes. The latest is kept even if it alone is over the bound."""
        with self._lock:
            if job_id in self._entries:
                self._entries.move_to_end(job_id)
                return self._entries[job_id][0]
        model, size = load()
        with self._lock:
            if job_id not in self._entries:
                self._entries[job_id] = model, size + OVERHEAD_BYTES
                self._room -= size + OVERHEAD_BYTES
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]
        return model
