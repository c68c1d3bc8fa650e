"""Running a numba objective, and with it the whole search, in compiled code."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import Any

import numba
import numpy as np
from numba import float64, int64, types
from numba.extending import is_jitted, register_jitable

from ..numerics import clock
from ..numerics.jit import Flags, Floats, allocating_kernel
from ..numerics.linking import Linked, call_at, link, result_type
from .search import Search

_VALUES = float64[::1]
_WRONG_COUNT = (
    "the objective returned the wrong number of values: it must give one value, and "
    "n_constraints constraints, for each point"
)


def is_compiled(function: Any) -> bool:
    return is_jitted(function) and not function.targetoptions.get("forceobj")


class CompiledObjective:
    """A jitted function, as cached loops call it: (rows, *args) → outputs, end to end."""

    compiled, vectorized = True, False

    def __init__(self, function: Any, args: tuple, vectorized: bool, n_constraints: int) -> None:
        self._args = args
        self._address = _as_batch_function(function, args, vectorized, n_constraints).address

    def fill(self, rows: Floats, outputs: Floats, finished: Flags) -> None:
        self._fill(rows, outputs, finished)

    @cached_property
    def _fill(self) -> Callable[[Floats, Floats, Flags], None]:
        arguments, table = (self._address, self._args), np.zeros((2, 2))
        return partial(
            self._link(_fill_kernel, *arguments, table, table, table[0] > 0).call, *arguments
        )

    def runner(self, search: Search) -> Callable[[int, float], int]:
        """`_advance` for this search, as a function of the quota and the seconds."""
        arguments = (self._address, self._args, search.linked_step.address, search.step_arguments)
        return partial(self._link(_advance, *arguments, 0, 0.0).call, *arguments)

    def _link(self, kernel: Any, *arguments: Any) -> Linked:
        # Loading a cache imports each type named in it, so users' own types must stay out of it.
        plain = all(isinstance(arg, np.ndarray | np.generic | int | float) for arg in self._args)
        return link(kernel if plain else _uncached(kernel), *arguments)


@register_jitable
def _fill(objective: int, args: tuple, rows: Floats, outputs: Floats, finished: Flags) -> None:
    # The objective gets a copy, which it may overwrite or keep.
    own = np.empty(rows.shape)
    source, target = rows.reshape(rows.size), own.reshape(rows.size)
    for k in range(rows.size):
        target[k] = source[k]
    returned = call_at(objective, _VALUES, (own,) + args)  # noqa: RUF005
    if len(returned) != outputs.size:
        raise ValueError(_WRONG_COUNT)
    target = outputs.reshape(outputs.size)
    for k in range(outputs.size):
        target[k] = returned[k]
    for i in range(len(finished)):
        finished[i] = True


_fill_kernel = allocating_kernel(_fill)


@allocating_kernel
def _advance(
    objective: int, args: tuple, step: int, step_arguments: tuple, quota: int, seconds: float
) -> int:
    """`SerialEvaluation.advance`, compiled. It cannot see Ctrl-C, which is why it must return."""
    run, done, deadline = step_arguments[-1], 0, clock.seconds() + seconds
    size, start = run.batch.now[0].size, 0
    while run.finished[start]:
        start += 1
    while size > 0 and done < quota and (done == 0 or clock.seconds() < deadline):
        stop = min(size, start + quota - done)
        rows, outputs = run.rows[start:stop], run.batch.outputs[start:stop]
        _fill(objective, args, rows, outputs, run.finished[start:stop])
        done += stop - start
        if stop == size:
            size, start = call_at(step, int64, step_arguments), 0
    return done


@cache
def _uncached(kernel: Any) -> Any:
    return numba.njit(nogil=True)(kernel.py_func)


def _as_batch_function(function: Any, args: tuple, vectorized: bool, n_constraints: int) -> Linked:
    rows = np.empty((2, 2))
    given = rows if vectorized else rows[0]
    returned, exact = result_type(function, given, *args)
    _check_result_type(returned, vectorized, n_constraints)
    if vectorized and exact and returned == _VALUES:
        return link(function, rows, *args)  # as qevo's own kernels are, so nothing compiles
    # Machine code takes a tuple as its items, so (rows, args) is called just as (rows, *args) is.
    return link(_adapter(function, vectorized, n_constraints), rows, args)


def _check_result_type(returned: Any, vectorized: bool, n_constraints: int) -> None:
    if n_constraints:
        fits = isinstance(returned, types.BaseTuple) and len(returned) == 2
        fits = fits and "bool" not in str(returned[1])
        needed = "(value, constraints), where constraints are numbers, feasible where <= 0"
    elif vectorized:
        fits = isinstance(returned, types.Array | types.List)
        needed = "an array with a value for each point, as vectorized is set"
    else:
        fits = isinstance(returned, types.Float | types.Integer | types.Boolean | types.Optional)
        needed = "one real number"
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
