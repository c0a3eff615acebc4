"""Where compiled kernels are kept, under names that follow from the source that went into them.

No path or time goes into a name, so all installs share one folder. Each kernel and signature has a file of its own,
which appears whole or not at all, so any number of processes may write at once.
"""

import functools
import hashlib
import os
import pickle
import sys
import uuid
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
import platformdirs
from llvmlite import binding
from numba.core import compiler, serialize
from numba.core.caching import NullCache
from numba.core.runtime import rtsys

FOLDER = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("leanfit"), "kernels")
COMPILERS = ("leanfit.native.", "numba.")
"""A module that imports from one of these holds compiled code."""
TOOLS = (sys.implementation.cache_tag, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)


@functools.cache
def fingerprint(name: str) -> str:
    """A digest of a module's source, of the constants that it holds, and of the compiled modules that it imports.

    Kernels cannot call plain Python, so an edit to a plain module counts only if it changes an imported constant.
    """
    module = sys.modules[name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for key, value in vars(module).items():
        if not key.startswith("__"):
            digest.update(_constant(value).encode())
    package = name.partition(".")[0]
    whole = {value.__name__ for value in vars(module).values() if isinstance(value, ModuleType)}
    for other in sorted(_imports(name) | whole):
        ours = other != name and other.partition(".")[0] in (package, "leanfit")
        if ours and (other in whole or any(home.startswith(COMPILERS) for home in _imports(other))):
            digest.update(fingerprint(other).encode())
    return digest.hexdigest()


def _imports(name: str) -> set[str]:
    homes = (getattr(value, "__module__", None) for value in vars(sys.modules[name]).values())
    return {home for home in homes if isinstance(home, str) and home in sys.modules}


def _constant(value: object) -> str:
    """What Numba would freeze into a kernel that names this value."""
    if isinstance(value, np.ndarray):
        return repr((value.dtype, value.tolist()))
    if isinstance(value, tuple):
        return repr([_constant(each) for each in value])
    if isinstance(value, type):
        return repr(getattr(value, "_fields", ""))
    return repr(value) if isinstance(value, int | float | str | np.generic) else ""


def _for_calling(compiled: Any) -> tuple[Any, ...]:
    """What Numba would save, less two parts that are slow to load and that a call from Python does not need.

    One is the intermediate code, of which only the functions' names are kept: other kernels link a twin instead. The
    other is the callees' Python environments, which would import the parts of Numba's compiler that define them.
    """
    (name, kind, (machine_code, _)), *description, _environments = compiled._reduce()
    names = "".join(f'@"{function.name}" = global i8 0\n' for function in compiled.library.get_defined_functions())
    return (name, kind, (machine_code, binding.parse_assembly(names).as_bitcode())), *description, ()


class KernelCache(NullCache):  # type: ignore[misc]
    """Loads machine code without first importing all of Numba's compiler. No kernel may therefore hash a string."""

    def __init__(self, function: FunctionType) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        # Taken on import: by the time of the first call, an upgrade may have replaced the files.
        self._source = (fingerprint(function.__module__), function.__code__.co_firstlineno)

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = repr((self._source, signature, codegen.magic_tuple(), TOOLS))
        return FOLDER / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            saved = pickle.loads(self._path(signature, context.codegen()).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        return compiler.CompileResult._rebuild(context, *saved)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # it holds addresses of this process
            return
        draft = FOLDER / f"{uuid.uuid4().hex}.tmp"
        with suppress(OSError):  # with no folder to write to, each process compiles for itself
            FOLDER.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(serialize.dumps(_for_calling(compiled)))
                draft.replace(self._path(signature, compiled.codegen))
            finally:
                draft.unlink(missing_ok=True)
