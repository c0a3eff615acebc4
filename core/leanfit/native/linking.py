"""Kernels that call kernels, compiled once instead of once a level.

Numba optimises a callee and makes its machine code, and then does both again for each caller above it. Here a callee
stops at LLVM's intermediate code, and only the kernel that Python calls goes further.
"""

from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numba
from numba.core import codegen, compiler, registry


class _LinkedLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """It has no machine code, and so neither an address nor a place for the environment of one."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class LinkOnly(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """Python calls it. Other kernels call a twin that is only linked."""

    @cached_property
    def _twin(self) -> Any:
        options = self.targetoptions | {"no_cpython_wrapper": True}
        return numba.jit(pipeline_class=LinkOnly, **options)(self.py_func)

    @property
    def _numba_type_(self) -> Any:
        return self._twin._numba_type_
