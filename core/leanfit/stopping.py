"""Ends a fit from another thread.

A thread works inside `with stop:`. Once another calls `stop.request()`, kernels see `stopped()` and return with their
results unfinished, Python code raises at its next `check()`, and the block ends in `Stopped` whatever happened in it.
"""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

# Kernels hold no GIL and take no argument for the flag, so they find it in CPython's thread-specific storage.
FLAG_KEY = ctypes.c_void_p(ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_tss_alloc", ctypes.pythonapi))())
ctypes.pythonapi.PyThread_tss_create(FLAG_KEY)


class Stopped(BaseException):
    """Not an Exception, so that nothing takes it for a failed fit, which would be an answer."""


class _Current(threading.local):
    stop: "Stop | None" = None


_current = _Current()


class Stop:
    def __init__(self) -> None:
        self._flag = ctypes.c_bool(False)
        self._lock = threading.Lock()
        self._interruptible: int | None = None

    @property
    def requested(self) -> bool:
        return self._flag.value

    def request(self) -> None:
        with self._lock:
            if self._interruptible and not self.requested:
                thread = ctypes.c_ulong(self._interruptible)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Stopped))
            self._flag.value = True

    def __enter__(self) -> Self:
        _current.stop = self
        ctypes.pythonapi.PyThread_tss_set(FLAG_KEY, ctypes.byref(self._flag))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        _current.stop = None
        ctypes.pythonapi.PyThread_tss_set(FLAG_KEY, None)
        if self.requested and (kind is None or issubclass(kind, Exception)):
            raise Stopped


def check() -> None:
    """Call it in a long loop, and after a kernel that polls, before its results are used."""
    if _current.stop and _current.stop.requested:
        raise Stopped


@contextmanager
def interruptible() -> Iterator[None]:
    """For a library's code, which never checks: a stop is raised at whatever line it has reached, as Ctrl-C is."""
    stop = _current.stop or Stop()
    try:
        with stop._lock:
            stop._interruptible = threading.get_ident()
        check()
        yield
    finally:
        with stop._lock:
            stop._interruptible = None
    check()
