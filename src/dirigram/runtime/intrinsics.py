"""Machine operations that Numba does not offer. LLVM lowers each of them on every processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic
from numba.np.unsafe import ndarray

leading_zeros: Any = numbers.leading_zeros
to_fixed_tuple: Any = ndarray.to_fixed_tuple
_intrinsic: Any = intrinsic(prefer_literal=True)
_INT64 = ir.IntType(64)
_CHUNK = ir.VectorType(ir.IntType(8), 64)


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.load(builder.bitcast(builder.gep(array.data, [arguments[1]]), kind.as_pointer()), align=1)


@_intrinsic
def load_eight(_: Any, data: Any, position: Any) -> Any:
    """``data[position:position + 8]`` as one little-endian number. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _load(context, builder, signature, arguments, _INT64)

    return types.uint64(data, types.intp), generate


@_intrinsic
def bytes_between(_: Any, data: Any, position: Any, low: Any, high: Any) -> Any:
    """Bit i says whether ``low <= data[position + i] <= high``, for 64 bytes. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        chunk = _load(context, builder, signature, arguments, _CHUNK)
        above = builder.icmp_unsigned(">=", chunk, ir.Constant(_CHUNK, [low.literal_value] * 64))
        below = builder.icmp_unsigned("<=", chunk, ir.Constant(_CHUNK, [high.literal_value] * 64))
        return builder.bitcast(builder.and_(above, below), _INT64)

    if isinstance(low, types.IntegerLiteral) and isinstance(high, types.IntegerLiteral):
        return types.uint64(data, types.intp, low, high), generate
    return None


@_intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.intp(types.uint64), generate


@_intrinsic
def stack_address(_: Any, size: Any) -> Any:
    """The address of a constant number of int64 on the calling kernel's stack: scratch space that costs nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once(builder, _INT64, size=size.literal_value), _INT64)

    return (types.intp(size), generate) if isinstance(size, types.IntegerLiteral) else None


@_intrinsic
def store_eight(_: Any, data: Any, position: Any, value: Any) -> Any:
    """Set ``data[position:position + 8]`` to a little-endian number. The caller checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        address = builder.bitcast(builder.gep(array.data, [arguments[1]]), ir.IntType(64).as_pointer())
        builder.store(arguments[2], address, align=1)
        return context.get_dummy_value()

    return types.void(data, types.intp, types.uint64), generate
