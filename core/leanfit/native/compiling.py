"""The one way that leanfit compiles a function."""

import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core import event
from numba.extending import register_jitable

from leanfit.native.cache import KernelCache
from leanfit.native.linking import Kernel, LinkOnly

Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger("leanfit")


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk.

    There is no fastmath: it lets fresh and cached code round differently, and a search then takes another path.
    """
    options = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = Kernel(function, targetoptions=options)
    # The cache's key could tell apart neither two closures nor two cells of a notebook.
    if function.__closure__ is None and "__file__" in function.__globals__:
        dispatcher._cache = KernelCache(dispatcher.py_func)
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """A part of a kernel, which allocates nothing and returns no array.

    It has no entry from Python, which is slow to compile, and no atomic reference counts, which are slow to run.
    """
    register = register_jitable(_nrt=False, forceinline=True, error_model="numpy", pipeline_class=LinkOnly)
    return cast(Function, register(function))


class CompileClock(event.Listener):  # type: ignore[misc]
    """Says once that kernels are being compiled, and adds up the time, which no time limit is charged for."""

    def __init__(self) -> None:
        self._depth = 0
        self._began = 0.0
        self._seconds = 0.0
        self._announced = False

    def on_start(self, started: Any) -> None:
        if not self._announced and started.data["dispatcher"].py_func.__module__.startswith("leanfit."):
            self._announced = True
            logger.warning("Compiling this job's kernels. That happens once, and may take a quarter of a minute.")
        if not self._depth:
            self._began = time.monotonic()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._seconds += time.monotonic() - self._began

    @property
    def seconds(self) -> float:
        return self._seconds + (time.monotonic() - self._began if self._depth else 0.0)


compile_clock = CompileClock()
event.register("numba:compile", compile_clock)
