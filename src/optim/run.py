"""One whole run: an objective, a search, and the means of evaluating its batches."""

import logging
import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import ExitStack
from typing import Any, Literal

import numpy as np

from ..checks import check_count, check_name, check_number
from ..files import PathLike
from .asynchronous.search import AsynchronousSearch
from .engine.compiled import CompiledObjective, is_compiled, threads_are_safe, uncopyable
from .engine.journal import KEPT_BYTES, KEPT_BYTES_IF_COMPILED
from .fronts.goals import Goals
from .interrupts import InterruptGuard
from .objectives.constraints import parse_constraints
from .objectives.pymoo import is_pymoo_problem, unpack_pymoo_problem
from .objectives.python import Objective, PythonObjective
from .phased_search import PhasedSearch
from .problem import Algorithm
from .result import Interrupted, Result
from .running.log import is_new_log, open_log
from .running.progress import ProgressBar
from .running.schedules import (
    SLICE_SECONDS,
    AsynchronousSchedule,
    Schedule,
    SerialSchedule,
    SupervisedSchedule,
)
from .running.stream import StreamPool
from .running.time_budget import TimeBudget
from .running.workers import Policy, open_pool
from .saving.fingerprint import fingerprint
from .space import Space

_ONE_THREAD = (
    "qevo: using one thread, since the %s in args cannot be copied for each. If the objective only "
    "reads it, compile with nogil=True and pass workers=ThreadPoolExecutor()"
)
_log = logging.getLogger("qevo")


def run(
    objective: Any,
    bounds: Any,
    optimizer: Algorithm,
    *,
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
    has_residuals: bool = False,
    goals: Goals | None = None,
) -> Any:
    """`qevo.minimize`, once the optimiser's name has been looked up.

    With `has_residuals`, the objective returns its residuals beside its value. With `goals`, it
    returns several values, and the result is a `Front`.
    """
    vectorized_constraints, n_objectives = vectorized, 1 if goals is None else len(goals.names)
    if is_pymoo_problem(objective):
        unpacked = unpack_pymoo_problem(objective, bounds, equality_tol, n_objectives)
        objective, bounds, vectorized, n_constraints = unpacked
    if not callable(objective):
        raise TypeError(f"the objective must be a function, not {objective!r}")
    args = args if isinstance(args, tuple) else (args,)
    check_name("on_error", on_error, ["raise", "worst"])
    n_constraints = check_count("n_constraints", n_constraints, 0)
    seconds = math.inf if max_time is None else check_number("max_time", max_time, 0)
    # A checkpoint continues one plan over several sittings, so there the time only cuts each short.
    is_timed = seconds < math.inf and max_evals is None and checkpoint is None
    limit = math.inf if timeout is None else check_number("timeout", timeout, 1e-3)
    tolerance = check_number("equality_tol", equality_tol, 0)
    space = Space(bounds, x0, scale)
    if is_compiled(objective) and space.names is not None:
        raise TypeError("an njit objective takes an array, so give bounds as a list, not a dict")
    parsed = parse_constraints(constraints, space, vectorized_constraints, tolerance)

    def identify(by_pickle: bool = False) -> str:
        reached = objective, args, constraints, tolerance, space.options
        return checkpoint_key or fingerprint(reached, by_pickle)

    with ExitStack() as cleanup:
        search = (AsynchronousSearch if asynchronous else PhasedSearch)(
            optimizer,
            space,
            max_evals=max_evals,
            seed=seed,
            target=target,
            patience=patience,
            noisy=noisy,
            n_constraints=n_constraints + sum(constraint.n_residuals for constraint in parsed),
            equality_tol=tolerance,
            maximize=maximize,
            goals=goals,
            known=None if is_new_log(known, log) else known,
            max_kept=max_kept,
            kept_bytes=KEPT_BYTES_IF_COMPILED if is_compiled(objective) else KEPT_BYTES,
            is_timed=is_timed,
            has_residuals=has_residuals,
        )
        evaluated: Objective | None = None
        # Compiled code runs on this process's threads, which a timeout could not end.
        can_use_threads = not isinstance(workers, Executor) and limit == math.inf
        if is_compiled(objective) and not parsed and can_use_threads:
            evaluated = CompiledObjective.of(
                objective, args, vectorized, n_constraints, space.gives_ints, n_objectives
            )
        if evaluated is None or (workers != 1 and not threads_are_safe()):
            evaluated = PythonObjective(
                objective,
                args,
                space,
                vectorized,
                n_constraints,
                parsed,
                has_residuals,
                n_objectives,
            )
        elif workers != 1 and (shared := uncopyable(args)) is not None:
            _log.warning(_ONE_THREAD, type(shared).__name__)
            workers = 1

        schedule: Schedule
        is_plain = (workers, limit, on_error, log, checkpoint) == (1, math.inf, "raise", None, None)
        if is_plain and known is None and not asynchronous:
            schedule = SerialSchedule(search, evaluated, by_batch=callback is not None)
        else:
            recorded = log is not None or checkpoint is not None
            policy = Policy(on_error == "worst", 0.005 if recorded else SLICE_SECONDS, limit)
            saver = lines = None
            if checkpoint is not None:
                saver = cleanup.enter_context(search.open_checkpoint(checkpoint, identify))
            if log is not None:
                lines = cleanup.enter_context(
                    open_log(log, space, search.n_constraints, search.objective_names)
                )
            if isinstance(search, AsynchronousSearch):
                pool = cleanup.enter_context(open_pool(workers, evaluated, policy, StreamPool))
                schedule = AsynchronousSchedule(search, pool, lines, saver)
            else:
                pool = cleanup.enter_context(open_pool(workers, evaluated, policy))
                schedule = SupervisedSchedule(search, pool, lines, saver)
        bar = cleanup.enter_context(
            ProgressBar(
                search, progress, None if is_timed else int(min(search.max_evals, space.size))
            )
        )
        budget = TimeBudget(search, seconds) if is_timed else None
        try:
            with cleanup.pop_all():
                return search.found(
                    _advance_until_stopped(search, schedule, seconds, budget, callback, bar)
                )
        except KeyboardInterrupt:
            raise Interrupted(search.found("interrupted")) from None
        except BaseException as error:
            vars(error)["qevo_result"] = result = search.found(f"stopped by {error!r}")
            if result.nfev:
                error.add_note(
                    f"qevo: the best so far, {result.brief}, is in this error's qevo_result"
                )
            raise


def _advance_until_stopped(
    search: PhasedSearch,
    schedule: Schedule,
    max_time: float,
    time_budget: TimeBudget | None,
    callback: Callable[[Result], bool | None] | None,
    bar: ProgressBar,
) -> str:
    """Advance in slices short enough to check the clock and Ctrl-C. Returns why it cut the run."""
    started = now = time.perf_counter()
    quota = 1
    with InterruptGuard() as interrupts:
        while not search.done:
            batches = search.nit
            done = schedule.advance(quota, max_time - (now - started))
            interrupts.check()
            search.settle()
            before, now = now, time.perf_counter()
            affordable = done * SLICE_SECONDS / max(now - before, 1e-6)
            quota = 1 + int(min(16 * done, affordable))
            bar.update(now - started)
            if time_budget is not None:
                time_budget.update(now - started)
            if callback is not None and search.nit > batches:
                if callback(search.found()):
                    return "stopped by the callback"
                now = time.perf_counter()
            if now - started >= max_time:
                break
    return f"ran out of time (max_time={max_time:g})"
