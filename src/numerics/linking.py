"""Calling compiled functions by address.

A loop that takes its callees as addresses is compiled once and cached, whichever functions it
later calls. numba's `FunctionType` does the same, but runs Python code to look the address up on
every call: that is slow, and a Ctrl-C that lands there is lost.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic


class Linked(NamedTuple):
    """A jitted function, compiled for arguments of given types."""

    call: Callable[..., Any]  # skips numba's type dispatch, so it trusts the types to be those
    address: int
    returns: Any


_linked: dict[Any, Linked] = {}


def link(function: Any, *arguments: Any) -> Linked:
    """Compile `function` for arguments like these, or fetch it if that has been done."""
    key = (function, _layout(arguments))
    if key not in _linked:
        signature = tuple(numba.typeof(argument) for argument in arguments)
        call = function.compile(signature)
        compiled = function.overloads[signature]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        _linked[key] = Linked(call, address, compiled.signature.return_type)
    return _linked[key]


def signature_for(function: Any, *arguments: Any) -> Any:
    """The signature that jitted code would reach by calling `function` with these arguments."""
    given = tuple(numba.typeof(argument) for argument in arguments)
    signature = numba.typeof(function).get_call_type(function.typingctx, given, {})
    if signature is None:
        raise TypeError(f"{function.__name__} has no signature that takes {given}")
    return signature


def _layout(value: Any) -> Any:
    """Tells types apart as `numba.typeof` does, but faster."""
    if type(value) is np.ndarray:
        return value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_layout, value)
    return numba.typeof(value)


@intrinsic
def call_at(_: Any, address: Any, returns: Any, arguments: Any) -> Any:
    """In a kernel, call a `Linked.address` with a tuple of arguments. Exceptions propagate."""
    result_type = returns.instance_type

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, types = context.call_conv, arguments.types
        pointer_type = convention.get_function_type(result_type, types).as_pointer()
        function = builder.inttoptr(values[0], pointer_type)
        unpacked = cgutils.unpack_tuple(builder, values[2], len(types))
        status, result = convention.call_function(builder, function, result_type, types, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return result

    return result_type(address, returns, arguments), generate
