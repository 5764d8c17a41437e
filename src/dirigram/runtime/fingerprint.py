"""A hash of everything that decides a kernel's machine code, and of nothing else: no path, line number or time."""

import builtins
import functools
import opcode
import sys
from enum import Enum
from importlib import import_module
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import xxhash
from numba.core import types
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic
from numba.core.typing.templates import builtin_registry

_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}  # their versions stand for their code
_SETTINGS = "BOUNDSCHECK OPT LOOP_VECTORIZE SLP_VECTORIZE USING_SVML DEBUGINFO_DEFAULT DEBUG_NRT".split()  # noqa: SIM905
_SCALARS = {type(None), type(...), bool, int, float, complex, str, bytes, range, slice}
_LOAD_GLOBAL, _IMPORT_NAME, _EXTENDED_ARG = map(opcode.opmap.get, ("LOAD_GLOBAL", "IMPORT_NAME", "EXTENDED_ARG"))

_first_seen: dict[tuple[int, str], Any] = {}  # each global's value when a kernel first read it


class NoFingerprint(Exception):
    """A kernel reaches a value that cannot be described, so its machine code must not be kept."""


def fingerprint(kernel: Any, argument_types: tuple[Any, ...], processor: tuple[str, ...]) -> str:
    """The name of the machine code of `kernel` for these argument types, the same in every process and checkout."""
    versions = sys.version_info[:3], sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    settings = [repr(getattr(numba.config, name, None)) for name in _SETTINGS]
    description = _Description()
    description.add((versions, np.__version__, settings, processor, kernel, argument_types))
    return xxhash.xxh3_128_hexdigest("\0".join(description.parts).encode())


def _in_library(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return (module or type(value).__module__).partition(".")[0].lstrip("_") in _LIBRARIES or module in _LIBRARIES


@functools.cache
def _read_code(code: CodeType, docstring: str | None) -> tuple[str, list[str], list[str], list[str]]:
    """A hash of the instructions, then the globals, modules and attributes that they name. Inner functions count."""
    read, imported, named, high = [], [], list(code.co_names), 0
    for operation, argument in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if operation == _LOAD_GLOBAL:
            read.append(code.co_names[(high | argument) >> 1])
        elif operation == _IMPORT_NAME:
            imported.append(code.co_names[high | argument])
        high = (high | argument) << 8 if operation == _EXTENDED_ARG else 0
    description = _Description()
    description.add((code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_freevars))
    description.add((code.co_argcount, code.co_kwonlyargcount, code.co_flags))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            constant, *inner = _read_code(constant, None)
            for names, more in zip((read, imported, named), inner, strict=True):
                names += more
        description.add(None if constant is docstring else constant)
    digest = xxhash.xxh3_128_hexdigest("\0".join(description.parts).encode())
    return digest, sorted(set(read)), sorted(set(imported)), sorted(set(named))


class _Description:
    """Values written out as a list of strings, each with all that it refers to."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._numbers: dict[Any, int] = {}  # of the functions, classes and modules described so far

    def add(self, value: Any, attributes: list[str] | tuple[()] = ()) -> None:
        """Describe `value`. Of a module, only `attributes` matter."""
        kind = type(value)
        if kind in _SCALARS or isinstance(value, np.dtype):
            self.parts.append(repr(value))
        elif isinstance(value, tuple | list):
            self.parts.append(f"[{len(value)}")
            if hasattr(value, "_fields"):
                self.add(kind)
            for item in value:
                self.add(item)
        elif isinstance(value, dict):
            self.add(list(value.items()))
        elif isinstance(value, set | frozenset):
            self.add(("set", *sorted(value, key=repr)))
        elif isinstance(value, np.ndarray | np.generic):
            self.add((value.dtype, value.shape, value.strides, xxhash.xxh3_128_hexdigest(value.tobytes())))
        elif isinstance(value, Enum):
            self.add((kind, value.name))
        elif isinstance(value, types.Type):
            self._add_numba_type(value)
        elif isinstance(value, Dispatcher):
            self.add((value.py_func, sorted(value.targetoptions.items()), value.locals))
        elif isinstance(value, _Intrinsic):
            self.add((value._defn, value._ctor_kwargs, getattr(value, "_prefer_literal", None)))
        elif isinstance(value, functools.partial):
            self.add((value.func, value.args, value.keywords))
        elif isinstance(value, ModuleType):
            self._add_module(value, attributes)
        elif isinstance(value, FunctionType | type) and not _in_library(value):
            self._add_definition(value)
        else:
            self._add_library_object(value)

    def _add_numba_type(self, kind: Any) -> None:
        if isinstance(kind, types.Dispatcher):
            self.add(kind.dispatcher)
        elif isinstance(kind, types.Omitted):
            self.add(("omitted", kind.value))
        elif isinstance(kind, types.Function):
            self.add(kind.typing_key)
        else:
            self.add((type(kind).__name__, kind.key))

    def _add_library_object(self, value: Any) -> None:
        """A library's function or class by its name, and an instance, such as an LLVM type, by its text."""
        name = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
        text = f"{getattr(value, '__module__', '')}.{name}" if name else str(value)
        if not _in_library(value) or " at 0x" in text or "<locals>" in text:
            raise NoFingerprint(repr(value))
        self.parts.append(f"{type(value).__name__} {text}")

    def _is_new(self, key: Any) -> bool:
        new = key not in self._numbers
        self.parts.append(f"#{self._numbers.setdefault(key, len(self._numbers))}")
        return new

    def _add_module(self, module: ModuleType, attributes: list[str] | tuple[()]) -> None:
        self.parts.append(module.__name__)
        if not _in_library(module) and self._is_new((module, *attributes)):
            for name in attributes:
                if name in vars(module):
                    self._add_global(vars(module), name, attributes)

    def _add_global(self, namespace: dict[str, Any], name: str, attributes: list[str] | tuple[()]) -> None:
        value = namespace.get(name, getattr(builtins, name, None))
        if _first_seen.setdefault((id(namespace), name), value) is not value:
            raise NoFingerprint(f"{name} has changed, and code compiled earlier in this process holds its old value")
        self.add(value, attributes)

    def _add_definition(self, value: Any) -> None:
        if not self._is_new(value):
            return
        self.parts.append(f"{value.__module__}.{value.__qualname__}")
        if isinstance(value, FunctionType):
            self._add_function(value)
        elif issubclass(value, Enum):
            self.add([(member.name, member.value) for member in value])
        elif hasattr(value, "_fields"):
            self.add((value._fields, value._field_defaults))
        elif not issubclass(value, Exception):  # Python looks that up by its name when the kernel raises it
            raise NoFingerprint(repr(value))

    def _add_function(self, function: FunctionType) -> None:
        digest, read, imported, named = _read_code(function.__code__, function.__doc__)
        self.add((digest, function.__defaults__, function.__kwdefaults__))
        for name in read:
            self._add_global(function.__globals__, name, named)
        for value in [*map(import_module, imported), *(cell.cell_contents for cell in function.__closure__ or ())]:
            self.add(value, named)
        if function in (overloaded := _overloads(len(builtin_registry.functions))):
            self.add(overloaded[function])


@functools.lru_cache(1)
def _overloads(registered: int) -> dict[Any, list[Any]]:
    """For each function that has an `@overload`, the implementations and their options."""
    found: dict[Any, list[Any]] = {}
    for template in builtin_registry.functions[:registered]:
        if hasattr(template, "_overload_func") and isinstance(template.key, FunctionType):
            chooser = template._overload_func  # `register_jitable` supplies one of Numba's, which adds nothing
            parts = None if _in_library(chooser) else chooser, template._jit_options, template._inline._inline
            found.setdefault(template.key, []).append(parts)
    return found
