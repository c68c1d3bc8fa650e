"""Calling compiled functions by address.

A loop that takes its callees as addresses is compiled once and cached, whichever functions it
later calls. numba's `FunctionType` does the same, but runs Python code to look the address up on
every call: that is slow, and a Ctrl-C that lands there is lost.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

_Found = TypeVar("_Found")


class Linked(NamedTuple):
    """A jitted function, compiled for arguments of given types."""

    call: Callable[..., Any]  # skips numba's type dispatch, so it trusts the types to be those
    address: int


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
    call = function.compile(types)
    compiled = function.overloads[types]
    return Linked(call, compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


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
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
    return int if type(value) is int and abs(value) < 2**63 else numba.typeof(value)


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
