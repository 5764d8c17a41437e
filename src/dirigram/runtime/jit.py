"""Numba as the project uses it: cached kernels that release the GIL, and a few machine-level helpers."""

import functools
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as _intrinsic

from dirigram.runtime.kernel_cache import KernelCache
from dirigram.runtime.signals import interrupts_held

intrinsic: Callable[[Any], Any] = _intrinsic  # kernels call an intrinsic without its first parameter

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_UNINHERITED = {"fastmath": False, "forceinline": False, "_nrt": True}  # or a kernel takes them from its first caller


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile `function` at its first call and keep the result on disk. `@kernel(...)` takes Numba's options."""
    if function is None:
        return functools.partial(kernel, **options)
    dispatcher = numba.njit(**_OPTIONS | _UNINHERITED | options)(function)  # type: ignore[call-overload]
    dispatcher._cache = KernelCache(dispatcher)
    dispatcher.compile = interrupts_held()(dispatcher.compile)
    return dispatcher


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that only kernels call. It becomes part of them, so it has no Python wrapper and no cache."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)  # type: ignore[call-overload]


def entry_point(dispatcher: Any, *example: Any) -> Callable[..., Any]:
    """A kernel's machine code for arguments of the example's types. Calling it skips Numba's type dispatch."""
    return dispatcher.compile(tuple(map(numba.typeof, example)))


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` (of a contiguous array, counted flat) into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        declaration = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, declaration, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # for reading, every cache level, data
        return context.get_dummy_value()

    return types.void(array, index), generate


def view_at(dtype: Any, axes: int) -> tuple[Any, Any]:
    """The signature and the code of an intrinsic that makes a contiguous array of an address, a shape and a dtype."""
    array_type = types.Array(dtype.dtype, axes, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, *shape, _ = arguments
        array = context.make_array(array_type)(context, builder)
        strides = [context.get_constant(types.intp, dtype.dtype.bitwidth // 8)]
        for size in shape[:0:-1]:
            strides.insert(0, builder.mul(size, strides[0]))
        data = builder.inttoptr(address, array.data.type)
        context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
        return array._getvalue()

    return array_type(*[types.intp] * (1 + axes), dtype), generate


@intrinsic
def array_at(typing_context: Any, address: Any, size: Any, dtype: Any) -> Any:
    """A view of `size` items at a raw address. The caller keeps that memory alive.

    Passing one address costs a kernel call far less than passing several arrays.
    """
    return view_at(dtype, 1)


@intrinsic
def select(typing_context: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` without a branch, for conditions that the processor cannot predict."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return yes(types.boolean, yes, yes), generate
