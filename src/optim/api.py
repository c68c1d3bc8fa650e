"""`minimize` and `maximize`."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np

from ..checks import check_count, check_name, check_number
from ..files import PathLike
from .engine.compiled import CompiledObjective, is_compiled, threads_are_safe
from .interrupts import InterruptGuard
from .objectives.constraints import parse_constraints
from .objectives.pymoo import is_pymoo_problem, unpack_pymoo_problem
from .objectives.python import Objective, PythonObjective
from .optimizer import Optimizer
from .registry import get_optimizer
from .result import Interrupted, Result
from .running.log import open_log
from .running.progress import ProgressBar, compilation_notice
from .running.schedules import SLICE_SECONDS, Evaluation, SerialEvaluation, SupervisedEvaluation
from .running.workers import Policy, open_pool
from .saving.checkpoint import Checkpoint
from .saving.fingerprint import fingerprint
from .search import Search
from .space import Space


def minimize(
    objective: Any,
    bounds: Any = None,
    *,
    optimizer: str | Optimizer = "auto",
    max_evals: int | None = None,
    seed: int | np.random.Generator | None = None,
    x0: Any = None,
    args: tuple[Any, ...] = (),
    vectorized: bool = False,
    constraints: Any = None,
    n_constraints: int = 0,
    equality_tol: float = 1e-6,
    target: float | None = None,
    max_time: float | None = None,
    callback: Callable[[Result], bool | None] | None = None,
    progress: bool | None = None,
    workers: int | Executor = 1,
    on_error: Literal["raise", "worst"] = "raise",
    log: PathLike | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_key: str | None = None,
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
        then an array. Or a dict of those and `Choice`: `x` is then a dict.
    optimizer
        A name such as "auto", "irqga", "cmaes" or "lshade", or an `Optimizer`.
    max_evals
        The budget, never exceeded, over which every schedule runs. By default 2,000 a variable.
    seed
        One seed and the same objective values give one result, however they are evaluated.
    x0
        One or more points to evaluate first, exactly as given.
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
        Begin no evaluation after this many seconds. It cuts the run short and changes no schedule.
    callback
        Called with the `Result` so far after each batch. Return True to stop.
    progress
        Show a progress bar. By default, on a terminal once the run has taken a second.
    workers
        Evaluate in parallel: a count (-1 for every core), or a `concurrent.futures` executor.
    on_error
        "worst" ranks last a point that raises an exception or kills its worker, and goes on.
    log
        A CSV file to which each evaluation is appended as it finishes.
    checkpoint
        A file that the search is saved to as it goes, and resumed from if it exists.
    checkpoint_key
        Identifies the objective to the checkpoint, in place of a fingerprint of its code and data.

    Raises
    ------
    Interrupted
        On Ctrl-C, with the best so far as `.result`. Any other error that ends a run reaches the
        caller as it is, with the best so far as `.qevo_result`.
    """
    vectorized_constraints = vectorized
    if is_pymoo_problem(objective):
        objective, bounds, n_constraints = unpack_pymoo_problem(objective, bounds, equality_tol)
        vectorized = True
    if not callable(objective):
        raise TypeError(f"the objective must be a function, not {objective!r}")
    args = args if isinstance(args, tuple) else (args,)
    check_name("on_error", on_error, ["raise", "worst"])
    n_constraints = check_count("n_constraints", n_constraints, 0)
    seconds = math.inf if max_time is None else check_number("max_time", max_time, 0)
    tolerance = check_number("equality_tol", equality_tol, 0)
    space, method = Space(bounds), get_optimizer(optimizer)
    if is_compiled(objective) and space.names is not None:
        raise TypeError("an njit objective takes an array, so give bounds as a list, not a dict")
    parsed = parse_constraints(constraints, space, x0, vectorized_constraints, tolerance)

    def identify() -> str:
        return checkpoint_key or fingerprint(
            (objective, args, constraints, tolerance, space.options)
        )

    with ExitStack() as cleanup:
        cleanup.enter_context(compilation_notice(progress))
        search = Search(
            method,
            space,
            max_evals=max_evals,
            seed=seed,
            x0=x0,
            target=target,
            n_constraints=n_constraints + sum(constraint.n_residuals for constraint in parsed),
            maximize=maximize,
        )
        evaluated: Objective | None = None
        if is_compiled(objective) and not parsed and not isinstance(workers, Executor):
            evaluated = CompiledObjective.of(objective, args, vectorized, n_constraints)
        if evaluated is None or (workers != 1 and not threads_are_safe()):
            evaluated = PythonObjective(objective, args, space, vectorized, n_constraints, parsed)

        evaluation: Evaluation
        if (workers, on_error, log, checkpoint) == (1, "raise", None, None):
            evaluation = SerialEvaluation(search, evaluated, by_batch=callback is not None)
        else:
            recorded = log is not None or checkpoint is not None
            policy = Policy(on_error == "worst", 0.005 if recorded else SLICE_SECONDS)
            saver = lines = None
            if checkpoint is not None:
                saver = cleanup.enter_context(Checkpoint(checkpoint, search, identify))
            if log is not None:
                lines = cleanup.enter_context(open_log(log, space, search.n_constraints))
            pool = cleanup.enter_context(open_pool(workers, evaluated, policy))
            evaluation = SupervisedEvaluation(search, pool, lines, saver)
        bar = cleanup.enter_context(ProgressBar(search, progress))
        try:
            with cleanup.pop_all():
                return search.result(_run(search, evaluation, seconds, callback, bar))
        except KeyboardInterrupt:
            raise Interrupted(search.result("interrupted")) from None
        except BaseException as error:
            vars(error)["qevo_result"] = result = search.result(f"stopped by {error!r}")
            if result.nfev:
                error.add_note(
                    f"qevo: the best so far, {result.fun}, is in this error's qevo_result"
                )
            raise


def maximize(objective: Any, bounds: Any = None, **options: Any) -> Result:
    """`minimize`, but for the highest value. `target`, `fun` and `history` keep their signs."""
    return minimize(objective, bounds, maximize=True, **options)


def _run(
    search: Search,
    evaluation: Evaluation,
    max_time: float,
    callback: Callable[[Result], bool | None] | None,
    bar: ProgressBar,
) -> str:
    """Advance in slices short enough to heed the clock and Ctrl-C. Returns why it cut the run."""
    started = now = time.perf_counter()
    quota = 1
    with InterruptGuard() as interrupts:
        while not search.done:
            batches = search.nit
            done = evaluation.advance(quota, max_time - (now - started))
            interrupts.check()
            before, now = now, time.perf_counter()
            affordable = done * SLICE_SECONDS / max(now - before, 1e-6)
            quota = 1 + int(min(16 * done, affordable))
            bar.update(now - started)
            if callback is not None and search.nit > batches:
                if callback(search.result()):
                    return "stopped by the callback"
                now = time.perf_counter()
            if now - started >= max_time:
                break
    return f"ran out of time (max_time={max_time:g})"
