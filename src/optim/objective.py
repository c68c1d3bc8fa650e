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

_FLOATS = {float, np.float64, np.float32}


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
            self._store(self.function(self.space.present(rows), *self.args), rows, outputs)
            finished[:] = True
        elif outputs.shape[1] == 1:
            self._fill_values(rows, outputs, finished)
        else:
            for i, point in enumerate(self.space.present(rows)):
                self._store(self.function(point, *self.args), rows[i : i + 1], outputs[i : i + 1])
                finished[i] = True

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
            if _FLOATS.issuperset(map(type, values)):
                struct.pack_into(f"{len(values)}d", outputs.data, 0, *values)
            else:
                for i, value in enumerate(values):
                    store_batch(outputs[i : i + 1], value, None, "the objective returned")
                    finished[i] = True
            finished[: len(values)] = True

    def _store(self, returned: Any, rows: NDArray, outputs: NDArray) -> None:
        column = 1 + self.n_returned
        if self.n_returned and not (isinstance(returned, tuple | list) and len(returned) == 2):
            raise ValueError(
                f"with n_constraints the objective must return (value, constraints), "
                f"not {reprlib.repr(returned)}"
            )
        values, residuals = returned if self.n_returned else (returned, None)
        store_batch(outputs[:, :column], values, residuals, "the objective returned")
        for constraint in self.constraints:
            residuals = constraint.residuals(self.space.present(rows))
            outputs[:, column : column + residuals.shape[1]] = residuals
            column += residuals.shape[1]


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
