"""Running a numba objective, and with it the whole search, in compiled code."""

import math
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from numba import float64, int64, types
from numba.extending import is_jitted, register_jitable

from ...numerics import clock
from ...numerics.elementary import from_bits
from ...numerics.jit import Flags, Floats, Scalars, allocating_kernel, inline
from ...numerics.lanes import flat
from ...numerics.linalg import copy
from ...numerics.linking import (
    Linked,
    call_at,
    link,
    owns_its_symbols,
    result_type,
)
from ..problem import FOR_SEVERAL
from .driver import Run
from .stepping import Step

_VALUES = float64[::1]
_PLAIN = (np.ndarray, np.generic, int, float)
_WRONG_COUNT = (
    "the objective returned the wrong number of values: it must give one value, or n_objectives, "
    "and n_constraints constraints, for each point"
)


class Callee(NamedTuple):
    address: int
    by_row: bool  # it maps (row, *args) to a value; otherwise (rows, *args) to outputs, end to end
    vectorized: bool  # the user's function, which must then be given its rows together
    args: tuple
    takes_ints: bool  # its rows are int64, which machine code passes just as it does floats


def is_compiled(function: Any) -> bool:
    return is_jitted(function) and not function.targetoptions.get("forceobj")


def threads_are_safe() -> bool:
    """Once `parallel=True` code has chosen numba's fallback layer, two threads in it abort."""
    try:
        return numba.threading_layer() != "workqueue"
    except ValueError:  # no such code has been compiled
        return True


class CompiledObjective:
    """A jitted function, as cached loops call it."""

    compiled, vectorized = True, False

    def __init__(self, callee: Callee) -> None:
        self._callee, self._home = callee, threading.get_ident()
        self._local = threading.local()

    @classmethod
    def of(
        cls,
        function: Any,
        args: tuple,
        vectorized: bool,
        n_constraints: int,
        takes_ints: bool = False,
        n_objectives: int = 1,
    ) -> Self | None:
        """None if only Python can be sure of calling this very function."""
        rows = np.empty((2, 2), np.int64 if takes_ints else float)
        given = rows if vectorized else rows[0]
        returned, exact = result_type(function, given, *args)
        _check_result_type(returned, vectorized, n_constraints, n_objectives)
        if not owns_its_symbols(function, given, *args):
            return None
        if n_objectives > 1:
            adapter = _adapter_for_several(
                function, returned, vectorized, n_constraints, n_objectives
            )
            return cls(
                Callee(link(adapter, rows, args).address, False, vectorized, args, takes_ints)
            )
        if exact and returned == (_VALUES if vectorized else float64):  # so nothing more compiles
            address = link(function, given, *args).address
            return cls(Callee(address, not vectorized, vectorized, args, takes_ints))
        # Machine code takes a tuple as its items, so (rows, args) is called as (rows, *args) is.
        address = link(_adapter(function, vectorized, n_constraints), rows, args).address
        return cls(Callee(address, False, vectorized, args, takes_ints))

    def fill(
        self, rows: Floats, outputs: Floats, finished: Flags, seconds: float = math.inf
    ) -> int:
        if not hasattr(self._local, "fill"):
            callee, table = self._callee, np.zeros((2, 2))
            if threading.get_ident() != self._home:  # an array in args may be scratch space
                callee = callee._replace(args=_with_own_arrays(callee.args))
            linked = self._link(_fill_kernel, callee, table, table, table[0] > 0, 0.0)
            self._local.fill = partial(linked.call, callee)
        return self._local.fill(rows, outputs, finished, seconds)

    def runner(self, step: Step, run: Run) -> Callable[[int, float, float], int]:
        """`_advance` for one search, as a function of its last three arguments."""
        arguments = (
            self._callee,
            step.handle,
            run.rows,
            run.batch.outputs,
            run.finished,
            run.batch.now,
        )
        return partial(self._link(_advance, *arguments, 0, 0.0, 0.0).call, *arguments)

    def _link(self, kernel: Any, *arguments: Any) -> Linked:
        # Loading a cache imports each type named in it, so users' own types must stay out of it.
        plain = all(isinstance(arg, _PLAIN) for arg in self._callee.args)
        return link(kernel if plain else _uncached(kernel), *arguments)


def uncopyable(args: tuple) -> Any:
    """The first argument that threads would share and could change, such as a jitclass; or None."""
    for arg in args:
        if isinstance(arg, tuple):
            arg = uncopyable(arg)
        if not (isinstance(arg, (*_PLAIN, complex, str, type(None))) or is_jitted(arg)):
            return arg
    return None


def _with_own_arrays(value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_with_own_arrays, value))
    is_writable = isinstance(value, np.ndarray) and value.flags.writeable
    return value.copy("K") if is_writable else value


@register_jitable
def _fill(callee: Callee, rows: Floats, outputs: Floats, finished: Flags, seconds: float) -> int:
    """`Objective.fill`. The clock costs as much as a cheap row, so it is read only if it counts."""
    timed = seconds < math.inf and not callee.vectorized
    deadline = clock.seconds() + seconds if timed else math.inf
    done, stride = 0, 1 if timed else len(rows)
    while done < len(rows) and (done == 0 or clock.seconds() < deadline):
        part = slice(done, done + stride)
        _fill_all(callee, rows[part], outputs[part], finished[part])
        done += stride
    return done


@register_jitable
def _fill_all(callee: Callee, rows: Floats, outputs: Floats, finished: Flags) -> None:
    # The objective gets a copy, which it may overwrite or keep.
    own = np.empty(rows.shape)
    if callee.takes_ints:
        _copy_as_ints(own, rows)
    else:
        _copy_cells(own, rows)
    if callee.by_row:
        _fill_by_row(callee, own, outputs, finished)
        return
    returned = call_at(callee.address, _VALUES, (own,) + callee.args)  # noqa: RUF005
    if len(returned) != outputs.size:
        raise ValueError(_WRONG_COUNT)
    _copy_cells(outputs, returned)
    for i in range(len(finished)):
        finished[i] = True


@inline
def _copy_cells(target: Floats, source: Floats) -> None:
    copy(flat(target), flat(source))


@inline
def _copy_as_ints(target: Floats, source: Floats) -> None:
    ints, floats = flat(target), flat(source)
    for k in range(len(floats)):
        ints[k] = from_bits(int(floats[k]))


@inline
def _fill_by_row(callee: Callee, rows: Floats, outputs: Floats, finished: Flags) -> None:
    """Apart from `_fill`, which would count a reference for each row."""
    for i in range(len(rows)):
        outputs[i, 0] = call_at(callee.address, float64, (rows[i],) + callee.args)  # noqa: RUF005
        finished[i] = True


_fill_kernel = allocating_kernel(_fill)


@allocating_kernel
def _advance(
    callee: Callee,
    step: tuple[int, int],
    rows: Floats,
    outputs: Floats,
    finished: Flags,
    now: Scalars,
    quota: int,
    slice_seconds: float,
    seconds_left: float,
) -> int:
    """`SerialSchedule.advance`, compiled. It cannot see Ctrl-C, which is why it must return."""
    size, start, done, began, elapsed = now[0].size, 0, 0, clock.seconds(), 0.0
    while finished[start]:
        start += 1
    while size > 0 and done < quota and (done == 0 or elapsed < min(slice_seconds, seconds_left)):
        count = min(size - start, quota - done)
        part = slice(start, start + count)
        if seconds_left == math.inf:
            _fill_all(callee, rows[part], outputs[part], finished[part])
        else:
            count = _fill(callee, rows[part], outputs[part], finished[part], seconds_left - elapsed)
        done, start = done + count, start + count
        if start == size:
            size, start = call_at(step[0], int64, (step[1],)), 0
        elapsed = clock.seconds() - began
    return done


@cache
def _uncached(kernel: Any) -> Any:
    return numba.njit(nogil=True)(kernel.py_func)


def _check_result_type(returned: Any, vectorized: bool, n_constraints: int, m: int) -> None:
    if n_constraints:
        fits = isinstance(returned, types.BaseTuple) and len(returned) == 2
        fits = fits and "bool" not in str(returned[1])
        needed = "(value, constraints), where constraints are numbers, feasible where <= 0"
    elif m > 1:
        fits = isinstance(returned, types.BaseTuple | types.Array | types.List)
        if isinstance(returned, types.BaseTuple) and not vectorized:
            fits = all(isinstance(one, types.Number | types.Boolean) for one in returned)
        needed = f"{m} numbers. To return (values, g), set n_constraints"
    elif vectorized:
        fits = isinstance(returned, types.Array | types.List)
        needed = "an array with a value for each point, as vectorized is set"
    else:
        fits = isinstance(returned, types.Float | types.Integer | types.Boolean | types.Optional)
        several = isinstance(returned, types.BaseTuple | types.Array | types.List)
        needed = f"one real number{FOR_SEVERAL if several else ''}"
    if not fits:
        raise TypeError(f"the objective returns {returned}, but must return {needed}")


@cache
def _adapter(function: Any, vectorized: bool, n_constraints: int) -> Any:
    """Calling through this leaves signatures, defaults and result types for numba to settle."""
    width = 1 + n_constraints

    def each_row(rows: Floats, args: tuple) -> Floats:
        outputs = np.empty(len(rows) * width)
        for i in range(len(rows)):
            if n_constraints:
                outputs[i * width], returned = function(rows[i], *args)
                residuals = np.asarray(returned).ravel()
                if len(residuals) != n_constraints:
                    raise ValueError(_WRONG_COUNT)
                for k in range(n_constraints):
                    outputs[i * width + 1 + k] = residuals[k]
            else:
                outputs[i] = function(rows[i], *args)
        return outputs

    def all_rows(rows: Floats, args: tuple) -> Floats:
        if n_constraints:
            values, residuals = function(rows, *args)
            if len(values) != len(rows) or len(residuals) != len(rows):
                raise ValueError(_WRONG_COUNT)
            return np.column_stack((values, residuals)).astype(np.float64).ravel()
        return np.asarray(function(rows, *args)).astype(np.float64).ravel()

    return numba.njit(all_rows if vectorized else each_row, no_cfunc_wrapper=True)


@cache
def _adapter_for_several(
    function: Any, returned: Any, vectorized: bool, n_constraints: int, m: int
) -> Any:
    """A vectorised function gives its objectives as a table, or as a tuple of columns."""
    width, kind = m + n_constraints, returned[0] if n_constraints else returned
    is_tuple = isinstance(kind, types.BaseTuple)
    is_indexable = isinstance(kind, types.UniTuple | types.List)  # so no array need be made

    def each_row(rows: Floats, args: tuple) -> Floats:
        outputs = np.empty(len(rows) * width)
        for i in range(len(rows)):
            if n_constraints:
                given, residuals = function(rows[i], *args)
                _put(outputs, i * width + m, np.asarray(residuals).ravel(), n_constraints)
            else:
                given = function(rows[i], *args)
            if is_indexable:
                _put(outputs, i * width, given, m)
            else:
                _put(outputs, i * width, np.asarray(given).ravel(), m)
        return outputs

    def all_rows(rows: Floats, args: tuple) -> Floats:
        if n_constraints:
            given, residuals = function(rows, *args)
        else:
            given = function(rows, *args)
        table = np.column_stack(given) if is_tuple else np.atleast_2d(given)
        if table.shape != (len(rows), m):
            raise ValueError(_WRONG_COUNT)
        if n_constraints:
            if len(residuals) != len(rows):
                raise ValueError(_WRONG_COUNT)
            return np.column_stack((table, residuals)).astype(np.float64).ravel()
        return table.astype(np.float64).ravel()

    return numba.njit(all_rows if vectorized else each_row, no_cfunc_wrapper=True)


@register_jitable(inline="always")
def _put(outputs: Floats, start: int, numbers: Any, count: int) -> None:
    if len(numbers) != count:
        raise ValueError(_WRONG_COUNT)
    for k in range(count):
        outputs[start + k] = numbers[k]
