"""`minimize`, `maximize` and `pareto`."""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any, Literal

import numpy as np

from ..checks import check_name
from ..files import PathLike
from .fronts.goals import MAX_POINTS, Goals
from .fronts.result import Front
from .objectives.pymoo import is_pymoo_problem
from .optimizer import Optimizer
from .registry import get_optimizer
from .result import Result
from .run import run


def minimize(
    objective: Any,
    bounds: Any = None,
    *,
    optimizer: str | Optimizer = "auto",
    max_evals: int | None = None,
    seed: int | np.random.Generator | None = None,
    x0: Any = None,
    scale: Any = None,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    constraints: Any = None,
    n_constraints: int = 0,
    equality_tol: float = 1e-6,
    target: float | None = None,
    max_time: float | None = None,
    patience: int | None = None,
    noisy: bool | None = None,
    callback: Callable[[Result], bool | None] | None = None,
    progress: bool | None = None,
    workers: int | Executor = 1,
    asynchronous: bool = False,
    timeout: float | None = None,
    on_error: Literal["raise", "worst"] = "raise",
    log: PathLike | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_key: str | None = None,
    known: Any = None,
    max_kept: int | None = None,
    maximize: bool = False,
) -> Result:
    """Search `bounds` for the point where `objective` is lowest.

    Parameters
    ----------
    objective
        `objective(x, *args)`, or a single-objective pymoo `Problem`. If it is a `numba.njit`
        function, the whole search runs in compiled code.
    bounds
        A `(low, high)` pair, `Real` or `Integer` for each variable, or SciPy's `Bounds`: `x` is
        then an array. Or a dict of those and `Choice`: `x` is then a dict. Given `x0`,
        an end may be open (None or inf), and the bounds may be left out.
    optimizer
        A name such as "auto", "irqga", "cmaes" or "lshade", or an `Optimizer`.
    max_evals
        The budget, never exceeded, over which every schedule runs. By default 2,000 a variable.
    seed
        One seed and the same objective values give one result, however they are evaluated.
    x0
        One or more points to evaluate first, exactly as given. Where the bounds are loose, the
        search works outward from the first.
    scale
        How far `x0` may be off: a number, one for each variable, or a dict. By default, the size
        of each of its numbers.
    vectorized
        The objective, and any plain constraint function, takes `(n, d)` and returns `n` values.
    constraints
        Functions of `x` that are feasible where ≤ 0, or SciPy's constraint objects and dicts with
        SciPy's signs. Equalities hold to within `equality_tol`.
    n_constraints
        The objective returns `(value, g)`, with this many `g` that are feasible where ≤ 0.
    target
        Stop after the batch in which a feasible point reaches this value.
    max_time
        Begin no evaluation after this many seconds. Without `max_evals` or `checkpoint`, this is
        the budget, and the search uses all of it.
    patience
        Stop after the batch in which this many evaluations have passed since the best feasible one.
    noisy
        Whether one point can give different values. The search then averages, and `fun` is the mean
        of new evaluations at `x`, with `fun_error`. By default "auto" finds out.
    callback
        Called with the `Result` so far after each batch. Return True to stop.
    progress
        Show a progress bar. By default, on a terminal once the run has taken a second.
    workers
        Evaluate in parallel: a count (-1 for every core), or a `concurrent.futures` executor.
    asynchronous
        Give each worker a new point as soon as it is free, instead of waiting for a whole batch.
        The result then depends on the order in which evaluations finish, as well as on the seed.
    timeout
        Seconds for one evaluation. One that takes longer ranks last, and the run goes on. It is
        killed, with its child processes, unless `workers` is an executor.
    on_error
        "worst" ranks last a point that raises an exception or kills its worker, and goes on.
    log
        A CSV file to which each evaluation is appended as it finishes.
    checkpoint
        A file that the search is saved to as it goes, and resumed from if it exists. The same call
        with a larger `max_evals` extends the run.
    checkpoint_key
        Identifies the objective to the checkpoint, in place of a fingerprint of its code and data.
    known
        Earlier results to start from: a `Result`, a log's path, a DataFrame like
        `result.evaluations`, or `(X, y)`. They are not evaluated again, and do not count in
        `max_evals` or `nfev`.
    max_kept
        The most evaluations that `result.evaluations` holds, besides the best. By default as many
        as fit in 100 MB, or in 4 MB for an `njit` objective.

    Raises
    ------
    Interrupted
        On Ctrl-C, with the best so far as `.result`. Any other error that ends a run reaches the
        caller as it is, with the best so far as `.qevo_result`.

    Examples
    --------
    >>> import qevo
    >>> def cost(x):
    ...     return (x[0] - 1) ** 2 + (x[1] - 2) ** 2
    >>> result = qevo.minimize(cost, [(-5, 5), (-5, 5)], seed=0)
    >>> result.x.round(3).tolist(), result.success
    ([1.0, 2.0], True)
    """
    optimizer = get_optimizer(optimizer)
    return run(**locals())  # every parameter, by its name


def maximize(objective: Any, bounds: Any = None, **options: Any) -> Result:
    """Search `bounds` for the point where `objective` is highest.

    It takes the options of `minimize`. `target`, `fun` and `history` keep their signs.

    Examples
    --------
    >>> import qevo
    >>> result = qevo.maximize(lambda x: 7 - (x[0] - 1) ** 2, [(-5, 5)], optimizer="qpso", seed=0)
    >>> round(result.fun, 3)
    7.0
    """
    return minimize(objective, bounds, maximize=True, **options)


def pareto(
    objective: Any,
    bounds: Any = None,
    *,
    n_objectives: int | None = None,
    maximize: bool | Sequence[bool] = False,
    names: Sequence[str] | None = None,
    max_points: int = MAX_POINTS,
    optimizer: str | Optimizer = "auto",
    **options: Any,
) -> Front:
    """Search `bounds` for the best trade-offs between several objectives.

    It takes the options of `minimize`, except `target`. The objectives need no scaling.

    Parameters
    ----------
    objective
        `objective(x, *args)` returns a number for each objective; with `n_constraints`, it returns
        `(values, g)`. A vectorised one returns `(n, n_objectives)`, or a tuple of the columns.
        A pymoo `Problem` will do too.
    bounds
        As for `minimize`.
    n_objectives
        From 2 to 10. It may be left out if `names`, `maximize` or a pymoo `Problem` gives it.
    maximize
        For each objective, whether higher is better. Results keep their signs.
    names
        The objectives' names, for tables, plots and the log. By default f0, f1 and so on.
    max_points
        A front with more points than this is thinned evenly.
    optimizer
        "auto", "nsga2", "irqga", "random", "pymoo:nsga2" and so on, or an `Optimizer`.

    Examples
    --------
    >>> import qevo
    >>> def distances(x):
    ...     return x[0] ** 2, (x[0] - 2) ** 2
    >>> front = qevo.pareto(distances, [(-5, 5)], n_objectives=2, seed=0)
    >>> front.knee().x.round(1).tolist(), front.choose([1, 0]).f.round(2).tolist()
    ([1.0], [0.0, 4.0])
    """
    shared = inspect.signature(minimize).parameters
    for option in options:
        check_name("option", option, shared)
    if n_objectives is None and is_pymoo_problem(objective):
        n_objectives = objective.n_obj
    goals = Goals.of(n_objectives, maximize, names, max_points)
    return run(objective, bounds, get_optimizer(optimizer), goals=goals, **options)
