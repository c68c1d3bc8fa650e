"""A pymoo `Problem` as an objective, its bounds and its constraints."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from ...checks import check_name
from ..variables import Choice, Integer, Permutation, Real, Variable, parse_variables

_ORDERING_PROBLEMS = {"FlowshopScheduling", "TravelingSalesman"}
_SHORTEST_SUSPECTED_ORDERING = 4


def is_pymoo_problem(objective: Any) -> bool:
    return hasattr(objective, "n_obj") and hasattr(objective, "evaluate")


def unpack_pymoo_problem(
    problem: Any, bounds: Any, equality_tol: float, n_objectives: int = 1
) -> tuple[Any, Any, bool, int]:
    """An objective, its bounds, whether it is vectorised, and how many constraints it returns.

    `bounds` changes the variables' ranges. Their types are always the problem's.
    """
    if problem.n_obj != n_objectives:
        advice = "use `qevo.pareto`" if n_objectives == 1 else "leave out `n_objectives=`"
        raise ValueError(
            f"this problem has {problem.n_obj} objectives, not {n_objectives}: {advice}"
        )
    bounds = _permutation_if_known(problem, bounds)
    mixed = isinstance(getattr(problem, "vars", None), Mapping)
    variables = (_named_variables if mixed else _listed_variables)(problem, bounds)
    n_constraints = problem.n_ieq_constr + 2 * problem.n_eq_constr
    # Point by point, each value is logged and saved as it comes. A parallel runner needs batches.
    runner = type(problem.elementwise_runner).__name__
    vectorized = not problem.elementwise or runner != "LoopedElementwiseEvaluation"
    return partial(_evaluate_pymoo, problem, equality_tol), variables, vectorized, n_constraints


def _permutation_if_known(problem: Any, bounds: Any) -> Any:
    """pymoo does not mark them. They have n integers that each run from 0 or 1 to about n."""
    name, count = type(problem).__name__, problem.n_var
    if _ORDERING_PROBLEMS & {kind.__name__ for kind in type(problem).__mro__}:
        if bounds is not None and parse_variables(bounds) != (None, [Permutation(count)]):
            raise ValueError(f"{name} is a permutation problem, so it takes no bounds")
        return Permutation(count)
    if bounds is None and _kind_of(problem.vtype) == "i" and count >= _SHORTEST_SUSPECTED_ORDERING:
        for low, high in [(0, count - 1), (0, count), (1, count)]:
            if np.all(problem.xl == low) and np.all(problem.xu == high):
                raise ValueError(
                    f"{name} looks like a permutation problem. If it orders 0 to {count - 1}, "
                    f"pass bounds=Permutation({count}). If its values may repeat, pass "
                    f"bounds=[({low}, {high})] * {count}"
                )
    return bounds


def _listed_variables(problem: Any, bounds: Any) -> list[Any]:
    if bounds is None and isinstance(problem.xl, np.ndarray) and isinstance(problem.xu, np.ndarray):
        bounds = np.column_stack([problem.xl, problem.xu])
    elif bounds is None and _kind_of(problem.vtype) == "b":
        bounds = [(0, 1)] * problem.n_var
    elif bounds is None:
        raise ValueError("this pymoo problem has no arrays xl and xu: pass bounds=")
    names, variables = parse_variables(bounds)
    count = sum(one.n if isinstance(one, Permutation) else 1 for one in variables)
    if names is not None or problem.n_var not in (-1, count):
        raise ValueError(f"this pymoo problem needs a list of {problem.n_var} bounds")
    return [_typed(variable, _kind_of(problem.vtype)) for variable in variables]


def _named_variables(problem: Any, bounds: Any) -> dict[str, Any]:
    if not isinstance(bounds, Mapping | None):
        raise TypeError(f"this pymoo problem's bounds are a dict, by {list(problem.vars)}")
    for name in bounds or {}:
        check_name("variable", name, problem.vars)
    declared = {name: _declared(variable) for name, variable in problem.vars.items()}
    _, ranges = parse_variables(declared | dict(bounds or {}))
    return {
        name: _typed(given, _kind_of(variable.vtype))
        for (name, variable), given in zip(problem.vars.items(), ranges, strict=True)
    }


def _declared(variable: Any) -> Any:
    if hasattr(variable, "options"):
        return Choice(list(variable.options))
    return Choice([False, True]) if _kind_of(variable.vtype) == "b" else tuple(variable.bounds)


def _typed(variable: Variable, kind: str) -> Variable:
    if not isinstance(variable, Real) or kind not in "ib":
        return variable
    low, high = np.ceil(variable.low).item(), np.floor(variable.high).item()
    return Integer(max(low, 0), min(high, 1)) if kind == "b" else Integer(low, high, variable.log)


def _kind_of(vtype: Any) -> str:
    """NumPy's letter for the type: "i" for any integer, "b" for a boolean."""
    return np.dtype(vtype).kind.replace("u", "i") if isinstance(vtype, type | np.dtype) else "f"


def _evaluate_pymoo(problem: Any, equality_tol: float, X: Any) -> Any:
    """One point or several. The results are tables in both cases."""
    X = np.array([X] if isinstance(X, dict) else X)
    X = X if X.dtype == object else np.atleast_2d(X)
    if X.dtype != object and _kind_of(problem.vtype) in "ib":
        X = X.astype(problem.vtype)
    F, G, H = problem.evaluate(X, return_values_of=["F", "G", "H"])
    residuals = np.hstack([G, H - equality_tol, -H - equality_tol])
    return (F, residuals) if residuals.size else F
