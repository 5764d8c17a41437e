"""Arrays for kernels that do so little that allocating or reshaping one would show in their time."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from dirigram.runtime.jit import intrinsic, view_at

STACK_BYTES = 4160  # not a power of two, or all such arrays would compete for the same cache sets


@intrinsic
def stack_memory(typing_context: Any) -> Any:
    """The address of `STACK_BYTES` of uninitialised memory, which last until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            memory = builder.alloca(ir.ArrayType(ir.DoubleType(), STACK_BYTES // 8))
        return builder.ptrtoint(memory, cgutils.intp_t)

    return types.intp(), generate


@intrinsic
def matrix_at(typing_context: Any, address: Any, rows: Any, columns: Any, dtype: Any) -> Any:
    """As `array_at`, with two dimensions."""
    return view_at(dtype, 2)
