"""Kernels that Python calls as built-in functions, for calls so short that Numba's own wrapper is much of their cost.

Such a kernel handles Python's objects by their addresses, through a few functions of CPython's stable interface.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from dirigram.runtime.intrinsics import stack_address
from dirigram.runtime.jit import array_at, inlined

OPTIONS: dict[str, Any] = {"nogil": False, "no_cfunc_wrapper": False}  # for `@kernel`

_FAST_CALL = 0x82  # METH_FASTCALL | METH_KEYWORDS


def _c_function(name: str, result: Any, *arguments: Any) -> Any:
    return types.ExternalFunction(name, result(*arguments))


_OBJECT = _SIZE = types.intp
_clear_error = _c_function("PyErr_Clear", types.void)
_call = _c_function("PyObject_Vectorcall", _OBJECT, _OBJECT, _SIZE, _SIZE, _OBJECT)
_error = _c_function("PyErr_Occurred", _OBJECT)
_bytes_at = _c_function("PyBytes_AsString", _SIZE, _OBJECT)
_utf8_at = _c_function("PyUnicode_AsUTF8AndSize", _SIZE, _OBJECT, _SIZE)
_new_utf8 = _c_function("PyUnicode_AsUTF8String", _OBJECT, _OBJECT)
_bytes_size = _c_function("PyBytes_Size", _SIZE, _OBJECT)
_release = _c_function("Py_DecRef", types.void, _OBJECT)
_integer = _c_function("PyLong_AsLongLong", types.int64, _OBJECT)
_tuple_size = _c_function("PyTuple_Size", _SIZE, _OBJECT)
_tuple_item = _c_function("PyTuple_GetItem", _OBJECT, _OBJECT, _SIZE)
_new_tuple = _c_function("PyTuple_New", _OBJECT, _SIZE)
_give_item = _c_function("PyTuple_SetItem", types.int32, _OBJECT, _SIZE, _OBJECT)
_new_integer = _c_function("PyLong_FromLongLong", _OBJECT, types.int64)
_new_float = _c_function("PyFloat_FromDouble", _OBJECT, types.float64)


class _MethodDefinition(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)


_definitions: dict[Any, _MethodDefinition] = {}  # each must outlive the functions that are made from it


class _Bound(bytes):
    """What a built-in function holds: its fields as int64, and the method that it stands for."""

    method: Any

    def __reduce__(self) -> Any:
        """So the function pickles as that method."""
        return self.method.__self__.__reduce__()


def builtin(dispatcher: Any, method: Any, doc: str | None, *fields: int) -> Callable[..., Any]:
    """A faster form of a bound method, whose object it keeps alive.

    `dispatcher(bound, arguments, count, names)` gets the address of `count` objects, and returns a new object or what
    `passed_on` gives. It must not raise. `fields_of(bound, n)` gives it the `fields`.
    """
    dispatcher.compile(kinds := (_OBJECT, _SIZE, _SIZE, _OBJECT))
    compiled = dispatcher.overloads[kinds]
    code = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)
    definition = _MethodDefinition(method.__name__.encode(), code, _FAST_CALL, (doc or "").encode())
    bound = _Bound(np.array([id(method), *fields], np.int64).tobytes())
    bound.method = method
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    address = ctypes.addressof(_definitions.setdefault(dispatcher, definition))
    return prototype(("PyCFunction_NewEx", ctypes.pythonapi))(address, bound, None)


@inlined
def fields_of(bound: int, count: int) -> np.ndarray:
    return array_at(_bytes_at(bound) + 8, count, np.int64)


@inlined
def passed_on(bound: int, arguments: int, count: int, names: int) -> int:
    """Forget any error, and let the method itself answer or raise."""
    _clear_error()
    return _call(array_at(_bytes_at(bound), 1, np.int64)[0], arguments, count, names)


@inlined
def utf8_of(text: int) -> np.ndarray:
    """The bytes of a str. For any other object, there are none."""
    size = stack_address(1)
    start = _utf8_at(text, size)
    return array_at(start, array_at(size, 1, np.int64)[0] if start else 0, np.uint8)


@inlined
def copied_utf8(text: int, room: np.ndarray) -> np.ndarray:
    """As `utf8_of`, but the str does not go on holding its encoding. There are no bytes if they do not fit `room`."""
    encoded, size = _new_utf8(text), 0
    if encoded:
        size = _bytes_size(encoded) if _bytes_size(encoded) <= len(room) else 0
        source = array_at(_bytes_at(encoded), size, np.uint8)
        for place in range(size):
            room[place] = source[place]
        _release(encoded)
    return room[:size]


@inlined
def new_float(number: float) -> int:
    return _new_float(number)


@inlined
def read_integers(source: int, out: np.ndarray) -> bool:
    """Whether the object is a tuple of integers that fills `out`."""
    if _tuple_size(source) != len(out):
        return False
    for place in range(len(out)):
        out[place] = _integer(_tuple_item(source, place))
    return not _error()


@inlined
def new_pair(number: float, integers: np.ndarray) -> int:
    """`(number, tuple(integers))`. If memory runs out, that error stands and Python reports it."""
    pair, second = _new_tuple(2), _new_tuple(len(integers))
    if not (pair and second):
        return 0
    for place in range(len(integers)):
        _give_item(second, place, _new_integer(integers[place]))
    _give_item(pair, 0, _new_float(number))
    _give_item(pair, 1, second)
    return 0 if _error() else pair
