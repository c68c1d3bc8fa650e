"""`least_squares`."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..numerics.arrays import Floats
from .algorithms.levenberg_marquardt import LevenbergMarquardt
from .objectives.outputs import as_array, as_table
from .optimizer import Optimizer
from .registry import get_optimizer
from .result import Result
from .run import run
from .space import Space

_RETURNED = "as residuals, the function returned"
_UNDETERMINED = 1e-7  # of the largest singular value; differences are no more exact than that


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquaresResult(Result):
    """What `least_squares` found. `fun` is the sum of the squared residuals."""

    x_error: Any
    """Each parameter's standard error, in the form of `x`.

    It is 0 for a fixed parameter, inf for one that the residuals do not determine, and NaN if it
    could not be estimated.
    """
    covariance: Floats = field(repr=False)
    """The parameters' covariance matrix, in the order of the bounds."""


def least_squares(
    residuals: Callable[..., Any],
    bounds: Any = None,
    *,
    x0: Any = None,
    scale: Any = None,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    optimizer: str | Optimizer | None = None,
    **options: Any,
) -> LeastSquaresResult:
    """Search for the point where the sum of the squares of `residuals(x, *args)` is lowest.

    It runs Levenberg-Marquardt from `x0`, and then from other starts until the budget is spent.
    The options are those of `minimize`.

    With constraints, whole numbers, choices, `noisy=True` or an `optimizer`, it minimises the sum
    of squares as `minimize` would, and gives no standard errors. Only then does `asynchronous=True`
    apply: each step of Levenberg-Marquardt needs the last, so its workers share each Jacobian.

    Examples
    --------
    >>> import numpy as np, qevo
    >>> t, y = np.array([0, 1, 2, 3]), np.array([10.1, 6.0, 3.7, 2.2])
    >>> fit = qevo.least_squares(lambda p: p[0] * np.exp(-p[1] * t) - y, x0=[1, 1], seed=0)
    >>> fit.x.round(2).tolist(), fit.x_error.round(3).tolist()
    ([10.08, 0.51], [0.057, 0.006])
    """
    for name in ("maximize", "n_constraints"):
        if options.get(name):
            raise TypeError(
                f"least_squares minimises what the function returns, so it has no {name}"
            )
    space, args = Space(bounds, x0, scale), args if isinstance(args, tuple) else (args,)
    shared = {"x0": x0, "scale": scale, "args": args, "vectorized": vectorized, **options}
    covariance = np.full((len(space.low), len(space.low)), np.nan)
    objective = _SumOfSquares(residuals, vectorized)
    needs_another = space.box.whole.any() or any(
        options.get(name) for name in ("constraints", "noisy")
    )
    if optimizer is not None or needs_another:
        result = run(objective, bounds, get_optimizer(optimizer or "auto"), **shared)
    else:
        method, shared["asynchronous"] = LevenbergMarquardt(space), False
        result = run(objective.with_residuals, bounds, method, has_residuals=True, **shared)
        if method.jacobian is not None and result.fun_error == 0:
            covariance[:] = 0.0
            covariance[np.ix_(space.box.column, space.box.column)] = _covariance(
                method.jacobian, result.fun
            )
    errors = np.sqrt(covariance.diagonal())
    x_error = (
        errors if space.names is None else dict(zip(space.names, errors.tolist(), strict=True))
    )
    found = {one.name: getattr(result, one.name) for one in fields(result)}
    return LeastSquaresResult(**found, x_error=x_error, covariance=covariance)


@dataclass(frozen=True)
class _SumOfSquares:
    residuals: Callable[..., Any]
    vectorized: bool

    def __call__(self, x: Any, *args: Any) -> Any:
        return self.with_residuals(x, 0, *args)[0]

    def with_residuals(self, x: Any, room: int, *args: Any) -> tuple[Any, Floats]:
        """For each point: the sum, then the number of residuals and, given room, the residuals."""
        returned, points = self.residuals(x, *args), len(x) if self.vectorized else 1
        array = as_array(returned)
        if array.ndim > 1 and (points == 1 or len(array) == points):  # of any shape for a point
            returned = array.reshape(points, -1)
        table = as_table(returned, points, max(array.size // points, 1), _RETURNED).astype(float)
        if room and np.isfinite(table).any():
            as_table(table, points, room, _RETURNED)  # they must be as many as before
        elif room:  # one NaN or inf may stand for all
            table = table[:, :1].repeat(room, axis=1)
        with np.errstate(over="ignore"):
            sums = np.einsum("ij,ij->i", table, table)
        return sums, np.column_stack([np.full(points, table.shape[1]), table[:, :room]])


def _covariance(J: Floats, sum_of_squares: float) -> Floats:
    """s²(JᵀJ)⁻¹, where s² is the residuals' variance. As SciPy's `curve_fit` defines it."""
    count, dim = J.shape
    if count <= dim:
        return np.full((dim, dim), np.nan)
    norms = np.linalg.norm(J, axis=0)
    norms[norms == 0] = 1.0
    _, singular, Vt = np.linalg.svd(J / norms, full_matrices=False)
    determined = singular > _UNDETERMINED * singular[0]
    root = Vt[determined] / singular[determined, None] / norms
    covariance = sum_of_squares / (count - determined.sum()) * root.T @ root
    free = np.linalg.norm(Vt[~determined], axis=0) > 1e-3
    covariance[free], covariance[:, free] = np.inf, np.inf
    return covariance
