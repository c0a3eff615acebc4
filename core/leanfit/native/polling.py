"""How a kernel learns that it is to stop."""

import ctypes

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from leanfit.native.instructions import Code, call, instruction
from leanfit.stopping import FLAG_KEY

# By name, as cached code can hold no address.
binding.add_symbol("leanfit_flag_key", FLAG_KEY.value)
binding.add_symbol("leanfit_find_flag", ctypes.cast(ctypes.pythonapi.PyThread_tss_get, ctypes.c_void_p).value)


@instruction(types.boolean)
def stopped(code: Code) -> Code:
    """Whether this thread's `Stop` has been requested. It costs a function call, so keep it out of inner loops.

    The kernel should then return, however unfinished its results. To raise would leak its arrays.
    """
    byte = ir.IntType(8)
    key = code.module.globals.get("leanfit_flag_key") or ir.GlobalVariable(code.module, byte, "leanfit_flag_key")
    flag = call(code, "leanfit_find_flag", key.type, key)
    flag = code.select(cgutils.is_null(code, flag), cgutils.alloca_once_value(code, byte(0)), flag)
    return code.icmp_unsigned("!=", code.load_atomic(flag, "monotonic", 1), byte(0))
