"""The one cache of a process: what has been prepared for sets of rows, bounded in bytes."""

import dataclasses
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

Value = TypeVar("Value")
OVERHEAD = 1000
"""Bytes counted for an entry besides its arrays."""


def _bytes_in(value: Any) -> int:
    if dataclasses.is_dataclass(value):
        value = tuple(vars(value).values())
    if isinstance(value, tuple):
        return sum(map(_bytes_in, value))
    return value.nbytes if isinstance(value, np.ndarray) else 0


class Cache:
    """Drops the least recently used entries. Values are pure, so two threads may make the same one."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._entries: OrderedDict[tuple[str, Hashable], tuple[Any, int]] = OrderedDict()
        self._keepers: Counter[str] = Counter()
        self._lock = threading.Lock()

    def get(self, digest: str, key: Hashable, make: Callable[[], Value]) -> Value:
        """The value under `key` for the problem with that digest, made if it is not there."""
        with self._lock:
            if entry := self._entries.pop((digest, key), None):
                self._entries[digest, key] = entry
                found: Value = entry[0]
                return found
        value = make()
        size = _bytes_in(value) + OVERHEAD
        with self._lock:
            if (digest, key) not in self._entries:
                self._entries[digest, key] = (value, size)
                self.used += size
            while self.used > self.capacity and len(self._entries) > 1:
                self.used -= self._entries.popitem(last=False)[1][1]
        return value

    def forget(self, digest: str) -> None:
        with self._lock:
            for key in [key for key in self._entries if key[0] == digest and digest not in self._keepers]:
                self.used -= self._entries.pop(key)[1]

    @contextmanager
    def keeping(self, digest: str) -> Iterator[None]:
        """That problem is forgotten at the end, and not before. Its entries still make room for newer ones."""
        with self._lock:
            self._keepers[digest] += 1
        try:
            yield
        finally:
            with self._lock:
                self._keepers -= Counter([digest])
            self.forget(digest)


CACHE = Cache(512 * 2**20)
