"""Calling the user's Python objective and constraints, and checking what they return."""

import reprlib
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from .constraints import Constraint
    from .space import Space

_PLAIN = {float, np.float64, np.float32, int, np.int64}
_RETURNED = "the objective returned"
_AS_CONSTRAINTS = f"as constraints, {_RETURNED}"


class Objective(Protocol):
    @property
    def compiled(self) -> bool: ...

    @property
    def vectorized(self) -> bool:
        """Whether it is Python code that must be given whole batches to be quick."""

    def fill(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> None:
        """Evaluate `rows` into `outputs`, flagging those that finished even if one raises."""


@dataclass(frozen=True)
class PythonObjective:
    function: Callable[..., Any]
    args: tuple[Any, ...]
    space: "Space"
    vectorized: bool
    n_returned: int  # constraints that the function returns beside its value
    constraints: Sequence["Constraint"]
    compiled = False

    def fill(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> None:
        if self.vectorized:
            self._fill_in_bulk(rows, outputs, finished)
        elif outputs.shape[1] == 1:
            self._fill_values(rows, outputs, finished)
        else:
            self._fill_constrained(rows, outputs, finished)

    def _fill_values(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> None:
        """The common case, with as little as possible between one call and the next."""
        function, args, values = self.function, self.args, []
        try:
            if args:
                for point in self.space.present(rows):
                    values.append(function(point, *args))
            else:
                for point in self.space.present(rows):
                    values.append(function(point))
        finally:
            if _PLAIN.issuperset(map(type, values)):
                struct.pack_into(f"{len(values)}d", outputs.data, 0, *values)
            else:
                for i, value in enumerate(values):
                    store_batch(outputs[i : i + 1], value, None, _RETURNED)
                    finished[i] = True
            finished[: len(values)] = True

    def _fill_constrained(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> None:
        """A point's constraints follow its objective at once, as they may share its work."""
        present, count, done = self.space.present, self.n_returned, 0
        calls = [(one, present(rows), np.empty((len(rows), one.width))) for one in self.constraints]
        try:
            for i, point in enumerate(present(rows)):
                value, residuals = self._split(self.function(point, *self.args))
                outputs[i, :1] = checked(value, 1, _RETURNED)
                if count:
                    outputs[i, 1 : 1 + count] = checked(
                        residuals, count, _AS_CONSTRAINTS, as_residuals
                    )
                for constraint, points, table in calls:
                    table[i] = constraint.at(points[i])
                done += 1
        finally:
            self._store_residuals([table[:done] for _, _, table in calls], outputs[:done])
            finished[:done] = True

    def _fill_in_bulk(self, rows: NDArray, outputs: NDArray, finished: NDArray) -> None:
        returned = self.function(self.space.present(rows), *self.args)
        values, residuals = self._split(returned)
        store_batch(outputs[:, : 1 + self.n_returned], values, residuals, _RETURNED)
        tables = [constraint.table(self.space.present(rows)) for constraint in self.constraints]
        self._store_residuals(tables, outputs)
        finished[:] = True

    def _split(self, returned: Any) -> Sequence[Any]:
        if self.n_returned and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise ValueError(
                f"with n_constraints the objective must return (value, constraints), "
                f"not {reprlib.repr(returned)}"
            )
        return returned if self.n_returned else (returned, None)

    def _store_residuals(self, tables: list[NDArray], outputs: NDArray) -> None:
        column = 1 + self.n_returned
        for constraint, table in zip(self.constraints, tables, strict=True):
            outputs[:, column : column + constraint.n_residuals] = constraint.residuals(table)
            column += constraint.n_residuals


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
    try:
        masked = isinstance(given, np.ma.MaskedArray)
        table = given.astype(float).filled(np.nan) if masked else np.asarray(given)
        if table.dtype == object:  # Decimal, Fraction, a huge int; or None, which raises
            table = np.vectorize(float, otypes=[float])(table)
    except (TypeError, ValueError):
        table = np.array("")
    if table.dtype.kind not in "fiub":
        raise TypeError(f"{source} {reprlib.repr(given)}, but real numbers are needed")
    if table.size != count * width or (min(count, width) > 1 and table.shape != (count, width)):
        needed = "one number" if width == 1 else f"{width} numbers"
        each = f" for each of {count} points" if count > 1 else ""
        raise ValueError(f"{source} shape {table.shape}, but must give {needed}{each}")
    return table.reshape(count, width)


def checked(given: Any, width: int, source: str, convert: Callable[..., NDArray] = as_table) -> Any:
    """One point's numbers, fit to assign to a row. The usual forms are quick to recognise."""
    if (kind := type(given)) is np.ndarray:
        fits = given.shape == (width,) and given.dtype.kind == "f"
    elif kind is list or kind is tuple:
        fits = len(given) == width and _PLAIN.issuperset(map(type, given))
    else:
        fits = width == 1 and kind in _PLAIN
    return given if fits else convert(given, 1, width, source)[0]
