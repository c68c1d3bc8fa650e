"""Calling compiled functions by address.

A loop that takes its callees as addresses is compiled once and cached, whichever functions it
later calls. numba's `FunctionType` does the same, but runs Python code to look the address up on
every call: that is slow, and a Ctrl-C that lands there is lost.
"""

import ctypes
from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, Self, TypeVar

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from .frames import Frame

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


def link_types(function: Any, types: tuple) -> Linked:
    if types not in function.overloads:  # one with a signature refuses to compile even that
        function.compile(types)
    compiled = function.overloads[types]
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return Linked(compiled.entry_point, address)


link = _once_for_each_type(link_types)
"""`link(function, *arguments)` compiles `function` for arguments like these."""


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
    if type(value) is Frame:
        return value._numba_type_.name
    if type(value) in (bool, float) or (type(value) is int and abs(value) < 2**63):
        return type(value)
    return numba.typeof(value)


@intrinsic
def call_at(_: Any, address: Any, returns: Any, arguments: Any) -> Any:
    """In a kernel, call a `Linked.address` with a tuple of arguments. Exceptions propagate."""
    callee = returns.instance_type(*arguments.types)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[2], len(arguments))
        return call_address(context, builder, values[0], callee, unpacked)

    return callee.return_type(address, returns, arguments), generate


def call_address(context: Any, builder: Any, address: Any, callee: Any, values: Any) -> Any:
    convention, signature = context.call_conv, (callee.return_type, callee.args)
    function = builder.inttoptr(address, convention.get_function_type(*signature).as_pointer())
    status, result = convention.call_function(builder, function, *signature, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return result
