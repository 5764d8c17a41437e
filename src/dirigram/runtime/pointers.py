"""Calling a kernel through its address, so that a caller is compiled once for all the kernels that it may be given."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core import cgutils, types

from dirigram.runtime.jit import intrinsic


class Signature:
    """The types of a family of kernels, given by an example of their result and of their arguments."""

    def __init__(self, result: Any, *arguments: Any) -> None:
        self._result, self._arguments = numba.typeof(result), tuple(map(numba.typeof, arguments))

    def address_of(self, dispatcher: Any) -> int:
        """Compile a kernel for these types."""
        dispatcher.compile(self._arguments)
        compiled = dispatcher.overloads[self._arguments]
        if compiled.signature.return_type != self._result:
            raise TypeError(f"{dispatcher} returns {compiled.signature.return_type}, not {self._result}")
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)

    def caller(self) -> Callable[[int, tuple[Any, ...]], Any]:
        """For kernels: `call(address, arguments)`, with what `address_of` gave and a tuple."""
        result, kinds = self._result, self._arguments

        @intrinsic
        def call(typing_context: Any, address: Any, arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                convention, given = context.call_conv, cgutils.unpack_tuple(builder, values[1])
                function = builder.inttoptr(values[0], convention.get_function_type(result, kinds).as_pointer())
                cast = [context.cast(builder, *each) for each in zip(given, arguments, kinds, strict=True)]
                status, value = convention.call_function(builder, function, result, kinds, cast)
                with cgutils.if_unlikely(builder, status.is_error):
                    convention.return_status_propagate(builder, status)
                return value

            return result(types.intp, arguments), generate

        return call


@intrinsic
def address_of_copy(typing_context: Any, values: Any) -> Any:
    """The address of a copy of a tuple, which lasts until the calling kernel returns. See `array_at`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(cgutils.alloca_once_value(builder, arguments[0]), cgutils.intp_t)

    return types.intp(values), generate


@intrinsic
def tuple_at(typing_context: Any, address: Any, like: Any) -> Any:
    """The tuple at an address, of the same type as another."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))

    return like(types.intp, like), generate
