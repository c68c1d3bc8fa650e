"""Making a study's runs, here or in parallel."""

import json
import math
import time
import traceback
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from functools import cache, lru_cache
from itertools import islice
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from ...numerics.jit import Ints
from ...processes import Processes, count_workers
from ..functions import Function
from ..interrupts import InterruptGuard
from ..optimizer import Optimizer
from ..result import Result
from ..space import Space
from .cases import Case
from .entrants import Entrant
from .journal import Record
from .own_loop import run_own_loop

CURVE_POINTS = 80
_ONE_THREAD_EACH = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class Task(NamedTuple):
    case: Case
    entrant: Entrant
    seed: int

    @property
    def key(self) -> str:
        return f"{self.case.identity}-{self.entrant.identity}-{self.seed}"


@cache
def curve_counts(max_evals: int) -> Ints:
    """The evaluation counts at which a run's best value is kept."""
    return np.ceil(max_evals * np.geomspace(0.002, 1, CURVE_POINTS)).astype(np.int64)


def perform(case: Case, entrant: Entrant, seed: int) -> Record:
    """One run. A failure is recorded, not raised."""
    function = case.instance(seed)
    optimum = math.nan if function.optimum is None else float(function.optimum)
    started, compiling = time.perf_counter(), [0.0]
    try:
        # Reading the cache counts as compiling too.
        with InterruptGuard(), event.install_timer("numba:compiler_lock", compiling.append):
            result = _search(entrant.method, function, case.max_evals, seed)
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        failure = f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
        return Record("failed", optimum, [math.nan] * CURVE_POINTS, message=failure)
    seconds = time.perf_counter() - started - compiling[-1]
    return Record(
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


def _row_of(result: Result, function: Function) -> list[float]:
    is_named = isinstance(result.x, dict)
    return (Space(function.bounds).rows_of(result.x)[0] if is_named else result.x).tolist()


def _search(method: Any, function: Function, max_evals: int, seed: int) -> Result:
    if not isinstance(method, Optimizer):
        return run_own_loop(method, function, max_evals, seed)
    result = function.minimize(optimizer=method, max_evals=max_evals, seed=seed, progress=False)
    if not result.nfev:
        raise RuntimeError("the optimiser proposed no points")
    return result


def perform_all(tasks: Sequence[Task], workers: int | Executor) -> Generator[tuple[Task, Record]]:
    """Yield each run as it finishes."""
    running: dict[Future, Task] = {}
    if isinstance(workers, Executor):
        try:
            yield from _perform_on(workers, tasks, running, most=len(tasks))
        finally:
            for future in running:
                future.cancel()
    elif (size := min(count_workers(workers), len(tasks))) <= 1:
        yield from ((task, perform(*task)) for task in tasks)
    else:
        with Processes(size, env=_ONE_THREAD_EACH) as pool:
            yield from _perform_on(pool, tasks, running, most=2 * size)


def _perform_on(
    executor: Executor, tasks: Sequence[Task], running: dict[Future, Task], most: int
) -> Iterator[tuple[Task, Record]]:
    """Keeps up to `most` runs submitted, in `running`."""
    parts = {id(part): part for task in tasks for part in (task.case, task.entrant)}
    packed = cache(lambda key: _pack(parts[key]))

    def submit(task: Task) -> Future:
        if isinstance(executor, ThreadPoolExecutor) and not isinstance(executor, Processes):
            return executor.submit(perform, *task)
        case, entrant = packed(id(task.case)), packed(id(task.entrant))
        return executor.submit(_perform_packed, case, entrant, task.seed)

    finished: SimpleQueue[Future] = SimpleQueue()
    unsent = iter(tasks)
    try:
        for _ in tasks:
            for task in islice(unsent, most - len(running)):
                running[future := submit(task)] = task
                future.add_done_callback(finished.put)
            yield running.pop(future := finished.get()), future.result()
    except BrokenExecutor as error:
        raise ChildProcessError(f"the study cannot go on: {error}") from error


def _pack(part: Any) -> bytes:
    """cloudpickle sends lambdas, and code from a notebook or a loaded file, on any executor."""
    import cloudpickle

    try:
        return cloudpickle.dumps(part)
    except Exception as error:
        raise TypeError(f"{part.name} cannot be sent to other processes ({error})") from error


@lru_cache(maxsize=64)  # so that a user's njit function compiles once on each worker
def _unpack(parcel: bytes) -> Any:
    import cloudpickle

    return cloudpickle.loads(parcel)


def _perform_packed(case: bytes, entrant: bytes, seed: int) -> Record:
    return perform(_unpack(case), _unpack(entrant), seed)
