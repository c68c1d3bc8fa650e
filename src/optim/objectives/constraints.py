"""Constraints in the forms that users write, brought to one: residuals, feasible where ≤ 0."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from ...checks import check_name
from ...numerics.arrays import Floats
from ..space import Space
from .outputs import as_array, as_residuals, checked

_PROBES = 20
_RETURNED = "a constraint returned"


class Constraint:
    """low ≤ function(x) ≤ high, element by element. Each finite limit gives a residual."""

    def __init__(
        self, function: Callable[[Any], Any], low: Floats, high: Floats, vectorized: bool
    ) -> None:
        self._function, self._vectorized, self.width = function, vectorized, len(low)
        floors, ceilings = np.flatnonzero(np.isfinite(low)), np.flatnonzero(np.isfinite(high))
        self._columns = np.append(floors, ceilings)
        self._limits = np.append(low[floors], high[ceilings])
        self._signs = np.repeat([-1.0, 1.0], [len(floors), len(ceilings)])
        self.n_residuals = len(self._columns)

    def at(self, point: Any) -> Any:
        return checked(self._function(point), self.width, _RETURNED, as_residuals)

    def table(self, points: Any) -> Floats:
        if self._vectorized:
            return as_residuals(self._function(points), len(points), self.width, _RETURNED)
        table = np.empty((len(points), self.width))
        for i, point in enumerate(points):
            table[i] = self.at(point)
        return table

    def residuals(self, table: Floats) -> Floats:
        return (table[:, self._columns] - self._limits) * self._signs


def parse_constraints(
    given: Any, space: Space, vectorized: bool, equality_tol: float
) -> list[Constraint]:
    """Each constraint is called once here, to learn how many numbers it returns."""
    if given is None:
        return []
    parsed = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        function, low, high = _function_and_limits(entry)
        in_bulk = vectorized and function is entry
        width = _width(function, space, in_bulk)
        low, high = (np.broadcast_to(np.asarray(limit, float), width) for limit in (low, high))
        tolerance = np.where(low == high, equality_tol, 0.0)
        parsed.append(Constraint(function, low - tolerance, high + tolerance, in_bulk))
    return parsed


def _function_and_limits(entry: Any) -> tuple[Callable[[Any], Any], Any, Any]:
    if isinstance(entry, Mapping):
        check_name("constraint type", entry.get("type"), ["eq", "ineq"])
        function = partial(_with_args, entry["fun"], tuple(entry.get("args", ())))
        return function, 0.0, (0.0 if entry["type"] == "eq" else np.inf)
    if np.any(getattr(entry, "keep_feasible", False)):
        raise ValueError(
            "qevo evaluates infeasible points too, so it cannot honour keep_feasible=True on a "
            "constraint: leave it out, and return NaN where the objective is undefined"
        )
    if hasattr(entry, "A"):
        return entry.A.dot, entry.lb, entry.ub
    if hasattr(entry, "fun"):
        return entry.fun, entry.lb, entry.ub
    if hasattr(entry, "lb"):
        return np.asarray, entry.lb, entry.ub
    if callable(entry):
        return entry, -np.inf, 0.0
    raise TypeError(
        "a constraint must be a function, or SciPy's LinearConstraint, NonlinearConstraint or "
        f"dict, not {entry!r}"
    )


def _with_args(function: Callable[..., Any], args: tuple[Any, ...], x: Any) -> Any:
    return function(x, *args)


def _width(function: Callable[[Any], Any], space: Space, in_bulk: bool) -> int:
    """A constraint may be undefined in places, so a few points are tried before giving up."""
    errors = []
    for row in np.vstack([space.starts, space.random_rows(_PROBES)])[:_PROBES]:
        points = space.present(row[None])
        try:
            return as_array(function(points if in_bulk else points[0])).size
        except Exception as error:
            errors.append(error)
    raise errors[0]
