"""Calling the user's Python objective and constraints, and checking what they return."""

import math
import reprlib
import struct
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..space import Space
    from .constraints import Constraint

_PLAIN = {float, np.float64, np.float32, int, np.int64}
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
    space: "Space"
    vectorized: bool
    n_returned: int  # constraints that the function returns beside its value
    constraints: Sequence["Constraint"]
    compiled = False

    def fill(
        self, rows: NDArray, outputs: NDArray, finished: NDArray, seconds: float = math.inf
    ) -> int:
        if self.vectorized:
            return self._fill_in_bulk(rows, outputs, finished)
        points = self.space.present(rows)
        if seconds < math.inf:
            points = _for_seconds(points, seconds)
        if outputs.shape[1] == 1:
            return self._fill_values(points, outputs, finished)
        return self._fill_constrained(points, rows, outputs, finished)

    def _fill_values(self, points: Iterable[Any], outputs: NDArray, finished: NDArray) -> int:
        """The common case, with as little as possible between one call and the next."""
        function, args, values = self.function, self.args, []
        try:
            for point in points:
                value = function(point, *args) if args else function(point)
                if type(value) not in _PLAIN:  # such as an array that the next call overwrites
                    value = as_table(value, 1, 1, _RETURNED).item()
                values.append(value)
        finally:
            struct.pack_into(f"{len(values)}d", outputs.data, 0, *values)
            finished[: len(values)] = True
        return len(values)

    def _fill_constrained(
        self, points: Iterable[Any], rows: NDArray, outputs: NDArray, finished: NDArray
    ) -> int:
        """A point's constraints follow its objective at once, as they may share its work."""
        present, count, done = self.space.present, self.n_returned, 0
        calls = [(one, present(rows), np.empty((len(rows), one.width))) for one in self.constraints]
        try:
            for i, point in enumerate(points):
                value, residuals = self._split(self.function(point, *self.args))
                outputs[i, :1] = checked(value, 1, _RETURNED)
                if count:
                    outputs[i, 1 : 1 + count] = checked(
                        residuals, count, _AS_CONSTRAINTS, as_residuals
                    )
                for constraint, own_points, table in calls:
                    table[i] = constraint.at(own_points[i])
                done += 1
        finally:
            self._store_residuals([table[:done] for _, _, table in calls], outputs[:done])
            finished[:done] = True
        return done

    def _fill_in_bulk(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> int:
        returned = self.function(self.space.present(rows), *self.args)
        values, residuals = self._split(returned)
        store_batch(outputs[:, : 1 + self.n_returned], values, residuals, _RETURNED)
        # Each table is stored before the next is made, as two may share their memory.
        tables = (constraint.table(self.space.present(rows)) for constraint in self.constraints)
        self._store_residuals(tables, outputs)
        finished[:] = True
        return len(rows)

    def _split(self, returned: Any) -> Sequence[Any]:
        if self.n_returned and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise ValueError(
                f"with n_constraints the objective must return (value, constraints), "
                f"not {reprlib.repr(returned)}"
            )
        return returned if self.n_returned else (returned, None)

    def _store_residuals(self, tables: Iterable[NDArray], outputs: NDArray) -> None:
        column = 1 + self.n_returned
        for constraint, table in zip(self.constraints, tables, strict=True):
            outputs[:, column : column + constraint.n_residuals] = constraint.residuals(table)
            column += constraint.n_residuals


def _for_seconds(points: Iterable[Any], seconds: float) -> Iterable[Any]:
    """The first point, and then the others for as long as there is time."""
    rest, deadline = iter(points), time.perf_counter() + seconds
    return chain([next(rest)], takewhile(lambda _: time.perf_counter() < deadline, rest))


def store_batch(outputs: NDArray, values: Any, constraints: Any, source: str) -> None:
    count, width = outputs.shape
    outputs[:, :1] = as_table(values, count, 1, source)
    if width > 1:
        outputs[:, 1:] = as_residuals(constraints, count, width - 1, f"as constraints, {source}")


def as_residuals(given: Any, count: int, width: int, source: str) -> NDArray:
    table = as_table(given, count, width, source)
    if table.dtype == bool:  # True would count as 1, and so as infeasible
        raise TypeError(
            f"{source} True or False, but a constraint is a number that is feasible where <= 0: "
            "for x >= 1, return 1 - x"
        )
    return table


def as_table(given: Any, count: int, width: int, source: str) -> NDArray:
    """`given` as (count, width) real numbers. An axis of length 1 may be left out."""
    table = as_array(given)
    if table.dtype.kind not in "fiub":
        raise TypeError(f"{source} {reprlib.repr(given)}, but real numbers are needed")
    if table.size != count * width or (min(count, width) > 1 and table.shape != (count, width)):
        needed = "one number" if width == 1 else f"{width} numbers"
        each = f" for each of {count} points" if count > 1 else ""
        raise ValueError(f"{source} shape {table.shape}, but must give {needed}{each}")
    return table.reshape(count, width)


def as_array(given: Any) -> NDArray:
    """Numbers in any usual container. Anything else gives an array of text."""
    try:
        if isinstance(given, np.ma.MaskedArray):
            return np.ma.filled(given.astype(float), np.nan)
        array = np.asarray(_without_tensors(given) if "torch" in sys.modules else given)
        if array.dtype == object:  # Decimal, Fraction, a huge int; or None, which raises
            return np.vectorize(float, otypes=[float])(array)
        return array
    except (TypeError, ValueError):
        return np.array("")


def _without_tensors(given: Any) -> Any:
    """NumPy refuses a tensor that tracks its gradient, or that is on a GPU."""
    if isinstance(given, list | tuple):
        return [item if type(item) in _PLAIN else _without_tensors(item) for item in given]
    return given.tolist() if hasattr(given, "requires_grad") else given


def checked(given: Any, width: int, source: str, convert: Callable[..., NDArray] = as_table) -> Any:
    """One point's numbers, fit to assign to a row. The usual forms are quick to recognise."""
    if (kind := type(given)) is np.ndarray:
        fits = given.shape == (width,) and given.dtype.kind == "f"
    elif kind is list or kind is tuple:
        fits = len(given) == width and _PLAIN.issuperset(map(type, given))
    else:
        fits = width == 1 and kind in _PLAIN
    return given if fits else convert(given, 1, width, source)[0]
