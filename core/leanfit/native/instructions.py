"""The one way to give kernels a function whose body writes LLVM code. Such a function compiles in almost no time."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Code: TypeAlias = Any
"""An LLVM value, or the builder that makes them."""
INDEX, LANE = ir.IntType(64), ir.IntType(32)


def declare(function: Any, result_of: Callable[..., Any], *parameters: Any) -> None:
    """Tell Numba the type of a call from the types of its arguments; None leaves the call to others.

    Numbers are cast to the types in `parameters`, and arrays must match them. Other arguments stay as they are.
    """

    def generic(_: Any, arguments: Any, __: Any) -> Any:
        pairs = list(zip_longest(map(types.unliteral, arguments), parameters))
        if any(isinstance(wanted, types.Array) and given != wanted for given, wanted in pairs):
            return None
        result = result_of(*arguments)
        return None if result is None else result(*(given if wanted is None else wanted for given, wanted in pairs))

    infer_global(function, types.Function(type("Template", (AbstractTemplate,), {"key": function, "generic": generic})))


def define(function: Any, emit: Callable[..., Code], *kinds: Any) -> None:
    """`emit(code, *values)` writes a call with arguments of these kinds. It gets an array as a structure."""

    def lower(context: Any, code: Code, signature: Any, values: Any) -> Code:
        def opened(kind: Any, value: Code) -> Code:
            return context.make_array(kind)(context, code, value) if isinstance(kind, types.Array) else value

        return emit(code, *map(opened, signature.args, values))

    lower_builtin(function, *kinds)(lower)


def instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Code]], Callable[..., Any]]:
    """Kernels call the function without its first argument, `code`. `result` is a type, or a function of types."""

    def register(emit: Callable[..., Code]) -> Callable[..., Any]:
        declare(emit, (lambda *_: result) if isinstance(result, types.Type) else result, *parameters)
        define(emit, emit, types.VarArg(types.Any))
        return emit

    return register


def call(code: Code, name: str, result: Any, *values: Code) -> Code:
    kind = ir.FunctionType(result, [value.type for value in values])
    return code.call(cgutils.get_or_insert_function(code.module, kind, name), values)
