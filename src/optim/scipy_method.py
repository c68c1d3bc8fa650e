"""Serving as the `method` of SciPy's `minimize`, and so of `basinhopping` and its like."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from ..numerics.arrays import Floats
from .problem import Algorithm
from .result import Result
from .run import run
from .variables import Integer, Real, parse_variables

_STOPPED_BY_CALLBACK = {
    "success": False,
    "status": 99,
    "message": "`callback` raised `StopIteration`.",
}


def minimize_for_scipy(
    optimizer: Algorithm,
    fun: Any,
    x0: Floats,
    *,
    bounds: Any = None,
    callback: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    tol: Any = None,
    disp: bool = False,
    **options: Any,
) -> Any:
    """SciPy's `options` are `qevo.minimize`'s. Derivatives and `tol` are accepted, and not used."""
    if limits := {"maxiter", "maxfev", "maxfun"} & set(options):
        raise TypeError(f"qevo's optimisers count evaluations: pass max_evals, not {limits.pop()}")
    if hasattr(bounds, "lb"):  # SciPy lets one bound stand for every variable
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub, x0)[:2])
    variables: list[Any] = [] if bounds is None else parse_variables(bounds)[1]
    if len(variables) == len(x0):  # as SciPy does: basinhopping's steps ignore the bounds
        x0 = np.array(list(map(_nearest, variables, x0)))
    stopped = False

    def stops(result: Result) -> bool:
        nonlocal stopped
        stopped = _call_back_as_scipy_does(callback, result)
        return stopped

    options["callback"] = None if callback is None else stops
    found = _as_scipy_result(run(fun, bounds, optimizer, x0=x0, **options))
    if stopped:
        found.update(_STOPPED_BY_CALLBACK)
    if disp:
        print(f"{found.message}\n    function value: {found.fun}\n    evaluations: {found.nfev}")
    return found


def _nearest(variable: Real, x: float) -> float:
    x = min(max(x, variable.low), variable.high)
    return round(x) if isinstance(variable, Integer) else x


def _as_scipy_result(result: Result) -> Any:
    from scipy.optimize import OptimizeResult

    facts = {name: value for name, value in vars(result).items() if name != "record"}
    return OptimizeResult(facts, status=int(not result.success))


def _call_back_as_scipy_does(callback: Callable[..., Any], result: Result) -> bool:
    try:
        if set(inspect.signature(callback).parameters) == {"intermediate_result"}:
            callback(intermediate_result=_as_scipy_result(result))
        else:
            callback(result.x)
    except StopIteration:
        return True
    return False
