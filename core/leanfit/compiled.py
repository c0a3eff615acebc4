"""The one way that leanfit compiles a function, and where the machine code is kept."""

import hashlib
import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba notices an edit only in a kernel's own file. Kernels may call across files only into these, and
# the cache folder is named after their content.
SHARED_SOURCES = (
    "compiled.py",
    *(f"models/{name}.py" for name in ("algebra", "cuts", "lanes", "tiles", "vectors", "svm_problem", "svm_pivoting")),
)

logger = logging.getLogger("leanfit")


def _cache_folder() -> str:
    package = Path(__file__).parent
    digest = hashlib.sha256(b"".join((package / name).read_bytes() for name in SHARED_SOURCES))
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("leanfit")
    return str(Path(root, f"kernels-{digest.hexdigest()[:12]}"))


CACHE_FOLDER = _cache_folder()
_configuring = threading.Lock()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all of Numba's compiler. No kernel may therefore hash a string."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: Function) -> Function:
    """Compile on first call, release the GIL, and cache on disk.

    There is no fastmath: it lets fresh and cached code round differently, and a search then takes another path.
    """
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with _configuring, suppress(RuntimeError):  # raised when no folder is writable; it then compiles each time
        theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, CACHE_FOLDER
        try:
            dispatcher._cache = _Cache(function)
        finally:
            numba.config.CACHE_DIR = theirs
    return cast(Function, dispatcher)


def subroutine(function: Function) -> Function:
    """A part of a kernel, which allocates nothing and returns no array.

    It has no entry from Python, which is slow to compile, and no atomic reference counts, which are slow to run.
    """
    return cast(Function, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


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
            logger.warning("Compiling this job's kernels. That happens once, and may take half a minute.")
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
