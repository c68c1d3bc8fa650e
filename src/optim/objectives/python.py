"""Calling the user's Python objective and constraints."""

import math
import reprlib
import struct
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..interrupts import pending_interrupts
from ..space import Space
from .constraints import Constraint
from .outputs import PLAIN_NUMBERS, as_residuals, as_table, as_values, checked, store_batch

_RETURNED = "the objective returned"
_AS_CONSTRAINTS = f"as constraints, {_RETURNED}"


class Objective(Protocol):
    @property
    def compiled(self) -> bool: ...

    @property
    def vectorized(self) -> bool:
        """Whether it is Python code that must be given whole batches to be quick."""

    def fill(
        self, rows: NDArray, outputs: NDArray, finished: NDArray, seconds: float = math.inf
    ) -> int:
        """Evaluate `rows` into `outputs`, flagging those that finished even if one raises.

        After the first row, none is begun once `seconds` have passed. Returns how many were.
        """


@dataclass(frozen=True)
class PythonObjective:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    space: Space
    vectorized: bool
    n_returned: int  # constraints that the function returns beside its value
    constraints: Sequence[Constraint]
    has_residuals: bool = False  # then it is told how many there is room for, ahead of `args`
    n_objectives: int = 1
    compiled = False

    def fill(
        self, rows: NDArray, outputs: NDArray, finished: NDArray, seconds: float = math.inf
    ) -> int:
        if self.has_residuals:
            room = outputs.shape[1] - 2
            sized = replace(self, args=(room, *self.args), n_returned=1 + room, has_residuals=False)
            return sized.fill(rows, outputs, finished, seconds)
        if self.vectorized:
            return self._fill_in_bulk(rows, outputs, finished)
        points = self.space.present(rows)
        if seconds < math.inf:
            points = _for_seconds(points, seconds)
        if outputs.shape[1] == 1:
            return self._fill_values(points, outputs, finished)
        return self._fill_rows(points, rows, outputs, finished)

    def _fill_values(self, points: Iterable[Any], outputs: NDArray, finished: NDArray) -> int:
        """The common case, with as little as possible between one call and the next."""
        function, args, values = self.function, self.args, []
        interrupted = pending_interrupts()
        try:
            for point in points:
                value = function(point, *args) if args else function(point)
                if interrupted:
                    raise KeyboardInterrupt
                if (
                    type(value) not in PLAIN_NUMBERS
                ):  # such as an array that the next call overwrites
                    value = as_values(value, 1, 1, _RETURNED).item()
                values.append(value)
        finally:
            struct.pack_into(f"{len(values)}d", outputs.data, 0, *values)
            finished[: len(values)] = True
        return len(values)

    def _fill_rows(
        self, points: Iterable[Any], rows: NDArray, outputs: NDArray, finished: NDArray
    ) -> int:
        """A point's constraints follow its objective at once, as they may share its work."""
        present, m, count, done = self.space.present, self.n_objectives, self.n_returned, 0
        calls = [(one, present(rows), np.empty((len(rows), one.width))) for one in self.constraints]
        interrupted = pending_interrupts()
        try:
            for i, point in enumerate(points):
                value, residuals = self._split(self.function(point, *self.args))
                outputs[i, :m] = checked(value, m, _RETURNED, as_values)
                if count:
                    outputs[i, m : m + count] = checked(
                        residuals, count, _AS_CONSTRAINTS, as_residuals
                    )
                for constraint, own_points, table in calls:
                    table[i] = constraint.at(own_points[i])
                if interrupted:
                    raise KeyboardInterrupt
                done += 1
        finally:
            self._store_residuals([table[:done] for _, _, table in calls], outputs[:done])
            finished[:done] = True
        return done

    def _fill_in_bulk(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> int:
        returned = self.function(self.space.present(rows), *self.args)
        values, residuals = self._split(returned)
        m = self.n_objectives
        if m > 1 and isinstance(values, tuple):  # as from `return cost, weight`
            values = np.hstack([as_table(column, len(rows), 1, _RETURNED) for column in values])
        store_batch(outputs[:, : m + self.n_returned], values, residuals, _RETURNED, m)
        # Each table is stored before the next is made, as two may share their memory.
        tables = (constraint.table(self.space.present(rows)) for constraint in self.constraints)
        self._store_residuals(tables, outputs)
        if pending_interrupts():
            raise KeyboardInterrupt
        finished[:] = True
        return len(rows)

    def _split(self, returned: Any) -> Sequence[Any]:
        if self.n_returned and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise ValueError(
                f"with n_constraints the objective must return (value, constraints), "
                f"not {reprlib.repr(returned)}"
            )
        if self.n_returned and self.n_objectives > 1 and np.isscalar(returned[0]):
            raise ValueError(
                f"with n_constraints the objective must return ((f0, f1, ...), constraints), "
                f"not {reprlib.repr(returned)}"
            )
        return returned if self.n_returned else (returned, None)

    def _store_residuals(self, tables: Iterable[NDArray], outputs: NDArray) -> None:
        column = self.n_objectives + self.n_returned
        for constraint, table in zip(self.constraints, tables, strict=True):
            outputs[:, column : column + constraint.n_residuals] = constraint.residuals(table)
            column += constraint.n_residuals


def _for_seconds(points: Iterable[Any], seconds: float) -> Iterable[Any]:
    """The first point, and then the others for as long as there is time."""
    rest, deadline = iter(points), time.perf_counter() + seconds
    return chain([next(rest)], takewhile(lambda _: time.perf_counter() < deadline, rest))
