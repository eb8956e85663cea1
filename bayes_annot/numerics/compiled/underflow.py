"""Lets a kernel take results below 1e-308 for zero.

Intel's processors take a hundred times as long over such a result, and products of many probabilities are full of them.
On processors other than x86 these calls do nothing.
"""

from typing import Any

from llvmlite import binding, ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # its functions are called without their first argument
IS_X86 = binding.get_process_triple().startswith("x86_64")
FLUSH_TO_ZERO = 0x8000
_WORD = ir.IntType(32)


def _control_register(builder: Any, instruction: str, value: Any) -> Any:
    place = cgutils.alloca_once_value(builder, value)
    if IS_X86:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{instruction}")
        builder.call(function, [builder.bitcast(place, cgutils.voidptr_t)])
    return builder.load(place)


@intrinsic
def flush_underflows(typing: Any) -> Any:
    """From here on, in this thread. Gives the mode for `restore`, which must follow."""

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        mode = _control_register(builder, "stmxcsr", _WORD(0))
        _control_register(builder, "ldmxcsr", builder.or_(mode, _WORD(FLUSH_TO_ZERO)))
        return mode

    return types.uint32(), code


@intrinsic
def restore(typing: Any, mode: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        _control_register(builder, "ldmxcsr", given[0])

    return types.void(types.uint32), code
