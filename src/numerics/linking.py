"""Calling compiled functions by address.

A loop that takes its callees as addresses is compiled once and cached, whichever functions it
later calls. numba's `FunctionType` does the same, but runs Python code to look the address up on
every call: that is slow, and a Ctrl-C that lands there is lost.
"""

import ctypes
from collections.abc import Callable
from copy import deepcopy
from functools import partial, wraps
from typing import Any, NamedTuple, Self, TypeVar

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from .jit import Ints, kernel

_Found = TypeVar("_Found")
_machine_code_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object)(
    ("PyCFunction_GetFunction", ctypes.pythonapi)
)


class Linked(NamedTuple):
    """A jitted function, compiled for arguments of given types."""

    call: Callable[..., Any]  # skips numba's type dispatch, so it trusts the types to be those
    address: int


class Signature(NamedTuple):
    kernel: Any
    types: tuple

    @classmethod
    def of(cls, kernel: Any, *arguments: Any) -> Self:
        return cls(kernel, tuple(map(numba.typeof, arguments)))


def _once_for_each_type(find: Callable[..., _Found]) -> Callable[..., _Found]:
    """Turn find(function, types) into a memoised find(function, *arguments)."""
    found: dict[Any, _Found] = {}

    @wraps(find)
    def lookup(function: Any, *arguments: Any) -> _Found:
        key = (function, _layout(arguments))
        if key not in found:
            found[key] = find(function, tuple(map(numba.typeof, arguments)))
        return found[key]

    return lookup


@_once_for_each_type
def link(function: Any, types: tuple) -> Linked:
    """`link(function, *arguments)` compiles `function` for arguments like these."""
    return _compile(function, types)


def _compile(function: Any, types: tuple) -> Linked:
    if types not in function.overloads:  # one with a signature refuses to compile even that
        function.compile(types)
    compiled = function.overloads[types]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return Linked(compiled.entry_point, address)


@_once_for_each_type
def owns_its_symbols(function: Any, types: tuple) -> bool:
    """Whether looking this jitted function up by name finds it, and not another. Ask just before
    `link`, with the same arguments: both remember their answers.

    numba numbers symbols by the order of compiling. So functions that were cached by different
    processes, such as two closures from one factory, can share a name, which then means the later.
    """
    return all(
        compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cpython_wrapper_name)
        == _machine_code_of(compiled.entry_point)
        for compiled in function.overloads.values()
    )


class Bound:
    """A `kernel` that returns an int, with its arguments laid out in memory once.

    It reads them as `frame[0]`, a tuple. Passed by value, a search's arrays would cost each call
    hundreds of words, and from Python several microseconds.
    """

    def __init__(self, function: Any, *arguments: Any) -> None:
        self._function, self._arguments = function, arguments  # the frame points into these
        address, words, lay_out = _bind(function, arguments)
        self._frame = np.empty(words, np.int64)
        self.handle: tuple[int, int] = address, lay_out(self._frame, arguments)
        """For `call_bound`, and good for as long as this object lives."""
        self._call = partial(link(call_bound, self.handle).call, self.handle)

    def __call__(self) -> int:
        return self._call()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(self._function, *deepcopy(self._arguments, memo))

    @staticmethod
    def signatures(function: Any, *arguments: Any) -> tuple[Signature, Signature]:
        """What binding these compiles."""
        return _for_binding(function, numba.typeof(arguments))


def _for_binding(function: Any, contents: Any) -> tuple[Signature, Signature]:
    pointer, frame = numba.types.CPointer(contents), numba.int64[::1]
    return Signature(function, (pointer,)), Signature(_lay_out, (frame, contents))


@_once_for_each_type
def _bind(function: Any, types: tuple) -> tuple[int, int, Callable[..., int]]:
    context, contents = function.targetctx, types[0]
    words = context.get_abi_sizeof(context.get_data_type(contents)) // 8
    bound, laying_out = (_compile(*signature) for signature in _for_binding(function, contents))
    return bound.address, words, laying_out.call


@kernel
def _lay_out(frame: Ints, contents: tuple) -> int:
    return _write(frame, contents)


@intrinsic
def _write(_: Any, frame: Any, contents: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        start = context.make_array(frame)(context, builder, values[0]).data
        pointer = builder.bitcast(start, context.get_data_type(contents).as_pointer())
        context.pack_value(builder, contents, values[1], pointer)
        return builder.ptrtoint(start, cgutils.intp_t)

    return numba.intp(frame, contents), generate


@kernel
def call_bound(handle: tuple[int, int]) -> int:
    return call_at(handle[0], numba.int64, (handle[1],))


@_once_for_each_type
def result_type(function: Any, types: tuple) -> tuple[Any, bool]:
    """What jitted code would get from `function(*arguments)`, and whether the arguments fit as
    they are, with no default filled in and no conversion."""
    signature = numba.typeof(function).get_call_type(function.typingctx, types, {})
    if signature is None:
        raise TypeError(f"{function.__name__} has no signature that takes {types}")
    return signature.return_type, signature.args == types


def _layout(value: Any) -> Any:
    """Tells types apart as `numba.typeof` does, but faster."""
    if isinstance(value, tuple):
        array = np.ndarray
        items = [(v.dtype, v.ndim, v.flags.num) if type(v) is array else _layout(v) for v in value]
        return type(value), *items
    if type(value) in (bool, float) or (type(value) is int and abs(value) < 2**63):
        return type(value)
    return numba.typeof(value)


@intrinsic
def call_at(_: Any, address: Any, returns: Any, arguments: Any) -> Any:
    """In a kernel, call a `Linked.address` with a tuple of arguments. Exceptions propagate."""
    returned = returns.instance_type

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, types = context.call_conv, arguments.types
        pointer_type = convention.get_function_type(returned, types).as_pointer()
        function = builder.inttoptr(values[0], pointer_type)
        unpacked = cgutils.unpack_tuple(builder, values[2], len(types))
        status, result = convention.call_function(builder, function, returned, types, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return returned(address, returns, arguments), generate
