"""Fitting in with SciPy's `minimize` and pymoo's problems."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..numerics.jit import Floats
from .optimizer import Optimizer
from .result import Result
from .space import Integer, Real


def minimize_for_scipy(
    optimizer: Optimizer,
    fun: Any,
    x0: Floats,
    *,
    bounds: Any = None,
    callback: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    tol: Any = None,
    **options: Any,
) -> Any:
    """SciPy's `options` are `qevo.minimize`'s. Derivatives and `tol` are accepted, and not used."""
    from .api import minimize

    for name in {"maxiter", "maxfev", "maxfun"} & set(options):
        raise TypeError(f"qevo's optimisers count evaluations: pass max_evals, not {name}")
    if bounds is None:
        raise ValueError("qevo's optimisers search a box: pass bounds=")
    if hasattr(bounds, "lb"):  # SciPy lets one bound stand for every variable
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub, x0)[:2])
    if callback is not None:
        options["callback"] = partial(_call_back_as_scipy_does, callback)
    return _as_scipy_result(minimize(fun, bounds, optimizer=optimizer, x0=x0, **options))


def _as_scipy_result(result: Result) -> Any:
    from scipy.optimize import OptimizeResult

    return OptimizeResult(vars(result), status=int(not result.success))


def _call_back_as_scipy_does(callback: Callable[..., Any], result: Result) -> bool:
    try:
        if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
            callback(intermediate_result=_as_scipy_result(result))
        else:
            callback(result.x)
    except StopIteration:
        return True
    return False


def is_pymoo_problem(objective: Any) -> bool:
    return hasattr(objective, "n_obj") and hasattr(objective, "evaluate")


def unpack_pymoo_problem(problem: Any, bounds: Any, equality_tol: float) -> tuple[Any, Any, int]:
    """A vectorised objective, its bounds, and the number of constraints that it returns."""
    if problem.n_obj != 1:
        raise ValueError(f"qevo optimises one objective, and this problem has {problem.n_obj}")
    if bounds is None:
        if not isinstance(problem.xl, np.ndarray) or not isinstance(problem.xu, np.ndarray):
            raise ValueError("this pymoo problem has no arrays xl and xu: pass bounds=")
        kind = Integer if problem.vtype in (int, bool) else Real
        bounds = list(map(kind, problem.xl.tolist(), problem.xu.tolist()))
    n_constraints = problem.n_ieq_constr + 2 * problem.n_eq_constr
    return partial(_evaluate_pymoo, problem, equality_tol), bounds, n_constraints


def _evaluate_pymoo(problem: Any, equality_tol: float, X: Floats) -> Any:
    X = X.astype(problem.vtype) if problem.vtype in (int, bool) else X
    F, G, H = problem.evaluate(X, return_values_of=["F", "G", "H"])
    residuals = np.hstack([G, H - equality_tol, -H - equality_tol])
    return (F, residuals) if residuals.size else F
