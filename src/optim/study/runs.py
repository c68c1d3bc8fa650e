"""Making a study's runs, here or in parallel."""

import json
import math
import time
import traceback
from collections.abc import Generator, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from ...processes import WorkerDiedError, count_workers
from ..functions import Function
from ..interrupts import InterruptGuard
from ..optimizer import Optimizer
from ..result import Result
from ..running.dispatch import open_dispatcher
from ..space import Space
from .cases import Case
from .entrants import Entrant
from .indicators import fronts_over_time, scored, thinned
from .journal import CURVE_POINTS, Record, curve_counts
from .own_loop import CountedObjective, as_loop, run_own_loop

_POLL_SECONDS = 0.1  # on Windows, a wait with no limit cannot be interrupted
_ONE_THREAD_EACH = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Task(NamedTuple):
    case: Case
    entrant: Entrant
    seed: int

    @property
    def key(self) -> str:
        return f"{self.case.identity}-{self.entrant.identity}-{self.seed}"


def perform(case: Case, entrant: Entrant, seed: int) -> Record:
    """One run. A failure is recorded, not raised."""
    function = case.instance(seed)
    optimum = math.nan if function.optimum is None else float(function.optimum)
    if function.n_objectives > 1:
        optimum = 0.0  # of the hypervolume gap
    started, compiling = time.perf_counter(), [0.0]
    try:
        # Reading the cache counts as compiling too.
        with InterruptGuard(), event.install_timer("numba:compiler_lock", compiling.append):
            found = _search(entrant.method, function, case.max_evals, seed)
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        failure = f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
        return Record("failed", optimum, [math.nan] * CURVE_POINTS, message=failure)
    seconds = time.perf_counter() - started - compiling[-1]
    result = found.result() if isinstance(found, CountedObjective) else found
    record = Record(
        status="ok" if result.success else "infeasible",
        optimum=optimum,
        curve=result.history.at(curve_counts(case.max_evals)).tolist(),
        value=result.fun,
        violation=result.violation,
        evaluations=result.nfev,
        seconds=seconds,
        compile_seconds=compiling[-1],
        x=json.dumps(result.x if isinstance(result.x, dict) else result.x.tolist(), default=repr),
        message="" if result.success else "no feasible point with a finite value was found",
        row=_row_of(result, function),
    )
    if function.n_objectives == 1:
        return record
    record = record._replace(curve=[math.nan] * CURVE_POINTS, value=math.nan, x="")
    fronts = fronts_over_time(np.vstack(found.objectives), case.max_evals)
    if function.front is None:
        return record._replace(fronts=[thinned(front).tolist() for front in fronts])
    return scored(record, fronts, function.front())


def _row_of(result: Result, function: Function) -> list[float]:
    is_named = isinstance(result.x, dict)
    return (Space(function.bounds, result.x).starts[0] if is_named else result.x).tolist()


def _search(method: Any, function: Function, max_evals: int, seed: int) -> Any:
    """A `Result`, or the `CountedObjective` that has seen each evaluation."""
    if not isinstance(method, Optimizer):
        return run_own_loop(method, function, max_evals, seed)
    if function.n_objectives > 1:
        return run_own_loop(as_loop(method, function), function, max_evals, seed)
    result = function.minimize(
        optimizer=method, max_evals=max_evals, seed=seed, progress=False, max_kept=0
    )
    if not result.nfev:
        raise RuntimeError("the optimiser proposed no points")
    return result


def perform_all(tasks: Sequence[Task], workers: int | Executor) -> Generator[tuple[Task, Record]]:
    """Yield each run as it finishes."""
    if not isinstance(workers, Executor):
        workers = min(count_workers(workers), len(tasks))
        if workers <= 1:
            yield from ((task, perform(*task)) for task in tasks)
            return
    parts = {id(part): part for task in tasks for part in (task.case, task.entrant)}
    name = "an optimiser or a function"
    with open_dispatcher(workers, parts, name, env=_ONE_THREAD_EACH) as dispatcher:
        for task in tasks:
            dispatcher.send(task, _perform_by_id, id(task.case), id(task.entrant), task.seed)
        while not dispatcher.is_idle:
            if reply := dispatcher.receive(_POLL_SECONDS):
                task, record = reply
                if isinstance(record, WorkerDiedError):
                    run = f"{task.entrant.name} on {task.case.name}, seed {task.seed}"
                    raise ChildProcessError(f"{record}, during {run}")
                yield task, record


def _perform_by_id(parts: dict[int, Any], case: int, entrant: int, seed: int) -> Record:
    return perform(parts[case], parts[entrant], seed)
