"""Numbers of any width up to 57 bits, packed end to end in an array of bytes, for kernels."""

from typing import Any

import numpy as np
from numba import types

from dirigram.runtime.intrinsics import leading_zeros, load_eight, store_eight
from dirigram.runtime.jit import inlined, intrinsic

PADDING = 8  # bytes that must follow the last number, because eight are loaded at once
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: a factor that spreads keys over a hash table


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@inlined
def bit_length(number: int) -> Any:
    return 64 - np.int64(leading_zeros(np.uint64(number)))


@inlined
def eight_bytes(data: np.ndarray, start: int) -> Any:
    """An int64 from any byte on. A start outside the array gives its last eight bytes, so no data can cause a crash."""
    return np.int64(load_eight(data, np.int64(min(np.uint64(start), np.uint64(len(data) - PADDING)))))


@inlined
def read_bits(data: np.ndarray, position: int, width: int) -> Any:
    return (eight_bytes(data, position >> 3) >> (position & 7)) & ((1 << width) - 1)


@inlined
def write_bits(data: np.ndarray, position: int, width: int, number: int) -> int:
    """Put a number where the bits are still 0, and return the position after it."""
    store_eight(data, position >> 3, load_eight(data, position >> 3) | np.uint64(np.int64(number) << (position & 7)))
    return position + width


@inlined
def bits_of_float(value: float) -> Any:
    """The 32 bits of the nearest float32."""
    return np.int64(np.float32(value).view(np.uint32))


@inlined
def float_of_bits(bits: int) -> Any:
    return np.float64(np.uint32(bits).view(np.float32))
