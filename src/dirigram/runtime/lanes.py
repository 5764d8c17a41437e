"""Arithmetic on eight floats at once, for kernels.

Numba leaves a loop this short scalar. These helpers hold the floats in a tuple and emit LLVM's portable vector
instructions, which round exactly as the scalar ones do.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 8
_TUPLE = types.UniTuple(types.float64, LANES)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


def _to_vector(builder: Any, value: Any) -> Any:
    """A tuple's floats, or one float in every lane."""
    vector = _VECTOR(ir.Undefined)
    for lane in range(LANES):
        item = value if value.type == ir.DoubleType() else builder.extract_value(value, lane)
        vector = builder.insert_element(vector, item, cgutils.int32_t(lane))
    return vector


def _to_tuple(builder: Any, vector: Any) -> Any:
    return cgutils.pack_array(builder, [builder.extract_element(vector, cgutils.int32_t(i)) for i in range(LANES)])


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _elementwise(instruction: str) -> Any:
    @intrinsic
    def operation(typing_context: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _to_tuple(builder, getattr(builder, instruction)(*(_to_vector(builder, a) for a in arguments)))

        return _TUPLE(left, right), generate

    return operation


times: Any = _elementwise("fmul")
plus: Any = _elementwise("fadd")


@intrinsic
def _load(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _to_tuple(builder, builder.load(_row_pointer(context, builder, signature, arguments), align=8))

    return _TUPLE(array, row), generate


@intrinsic
def _store(typing_context: Any, array: Any, row: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(_to_vector(builder, arguments[2]), _row_pointer(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(array, row, values), generate


load: Any = _load  # load(array, row) and store(array, row, values), for a contiguous float64[rows, LANES]
store: Any = _store
