"""The one JIT policy: how qevo's kernels are compiled, and where the machine code is kept.

`kernel` and `inline` code follows IEEE arithmetic to the letter, so NaN checks survive and one
seed gives one result. It cannot allocate: in exchange numba counts no references, which would
otherwise cost more than a cheap objective does.
"""

import gc
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event

from .arrays import Flags as Flags
from .arrays import Floats as Floats
from .arrays import Ints as Ints
from .arrays import Scalars as Scalars
from .cache import KernelCache, is_cacheable
from .frames import Frame as Frame  # any kernel may be given one, so its cache key must cover this
from .notice import CompilationNotice
from .parts import compiler_for, register_part

_Function = TypeVar("_Function", bound=Callable[..., Any])
_EXACT = {"fastmath": False, "error_model": "numpy", "_nrt": False}
# fastmath, less "no NaN" and "no inf"
_REORDERED = dict.fromkeys(["reassoc", "contract", "arcp", "nsz"], True)

if numba.config.DISABLE_JIT:
    raise ImportError("qevo's kernels run only as compiled code: unset NUMBA_DISABLE_JIT")


def kernel(function: _Function) -> _Function:
    """Compile with exact arithmetic and no allocation, release the GIL, and cache on disk."""
    return _cached(function, _EXACT)


def allocating_kernel(function: _Function) -> _Function:
    """A `kernel` that may create arrays."""
    return _cached(function, _EXACT | {"_nrt": True})


def fitness_kernel(function: _Function) -> _Function:
    """An `allocating_kernel` whose sums may be reordered, so that they vectorise.

    No other kernel may call it. That would make a second copy with its sums in another order, and
    a first run would use one copy and later runs the other. Make it a `part`, and wrap that.
    """
    return _cached(function, _EXACT | {"_nrt": True, "fastmath": _REORDERED})


def part(function: _Function) -> _Function:
    """A `kernel` that only other kernels call, and that is compiled with them."""
    register_part(function, _EXACT)
    return function


def fitness_part(function: _Function) -> _Function:
    """A `part` whose sums may be reordered."""
    register_part(function, _EXACT | {"fastmath": _REORDERED})
    return function


def allocating_part(function: _Function) -> _Function:
    """A `fitness_part` that may create and return arrays."""
    register_part(function, _EXACT | {"_nrt": True, "fastmath": _REORDERED})
    return function


def inline(function: _Function) -> _Function:
    """A small `part`, copied to each place that calls it. It returns no array."""
    register_part(function, _EXACT | {"forceinline": True})
    return function


def scalars(**values: float) -> Scalars:
    """Named numbers that a kernel can change in place: `now = state.now[0]; now.size += 1`."""
    record = _record_type(tuple(values), tuple(map(type, values.values())))
    return np.array([tuple(values.values())], record)


@cache
def _record_type(names: tuple[str, ...], kinds: tuple[type, ...]) -> np.dtype:
    return np.dtype(list(zip(names, kinds, strict=True)), align=True)


def _cached(function: _Function, options: dict[str, Any]) -> _Function:
    pipeline = compiler_for(options)
    jit = numba.njit(**options, nogil=True, no_cfunc_wrapper=True, pipeline_class=pipeline)
    dispatcher = jit(function)
    if is_cacheable(function):
        dispatcher._cache = KernelCache(function, repr(options))
    return dispatcher


class _RareGarbageCollection(event.Listener):
    """Compiling keeps millions of objects alive, and searching them for garbage took an eighth of
    its time. numba compiles under one lock, so no other thread is here."""

    def __init__(self) -> None:
        self._thresholds: list[tuple[int, int, int]] = []

    def on_start(self, compilation: Any) -> None:
        if is_cacheable(compilation.data["dispatcher"].py_func):
            self._thresholds.append(gc.get_threshold())
            gc.set_threshold(500_000)

    def on_end(self, compilation: Any) -> None:
        if is_cacheable(compilation.data["dispatcher"].py_func):
            gc.set_threshold(*self._thresholds.pop())


event.register("numba:compile", _RareGarbageCollection())
event.register("numba:compile", CompilationNotice())
