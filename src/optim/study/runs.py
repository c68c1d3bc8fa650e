"""Making one of a study's runs, and timing it."""

import json
import math
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import event

from ..functions import Function
from ..interrupts import InterruptGuard
from ..optimizer import Optimizer
from ..result import Result
from ..space import Space
from .cases import Case
from .entrants import Entrant
from .indicators import fronts_over_time, scored, thinned
from .journal import CURVE_POINTS, Record, curve_counts
from .own_loop import CountedObjective, as_loop, run_own_loop


class Task(NamedTuple):
    case: Case
    entrant: Entrant
    seed: int

    @property
    def key(self) -> str:
        return f"{self.case.identity}-{self.entrant.identity}-{self.seed}"


class _CompileTimer(event.Listener, threading.local):
    """The time that this thread has spent compiling, or reading the cache, by its `clock`."""

    clock: Callable[[], float] = time.perf_counter
    seconds, _depth = 0.0, 0

    def on_start(self, _: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            self._started = self.clock()

    def on_end(self, _: event.Event) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += self.clock() - self._started


_compiling = _CompileTimer()
event.register("numba:compiler_lock", _compiling)


def clock_for(case: Case) -> Callable[[], float]:
    """CPU time does not depend on what else is running. But a user's function may wait."""
    return time.perf_counter if case.is_users else time.thread_time


def perform(case: Case, entrant: Entrant, seed: int) -> Record:
    """One run. A failure is recorded, not raised."""
    clock = clock_for(case)
    function = case.instance(seed)
    optimum = math.nan if function.optimum is None else float(function.optimum)
    if function.n_objectives > 1:
        optimum = 0.0  # of the hypervolume gap
    _compiling.clock, _compiling.seconds, started = clock, 0.0, clock()
    try:
        with InterruptGuard():
            found = _search(entrant.method, function, case.max_evals, seed)
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        failure = f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"
        return Record("failed", optimum, [math.nan] * CURVE_POINTS, message=failure)
    seconds = clock() - started - _compiling.seconds
    result = found.result() if isinstance(found, CountedObjective) else found
    record = Record(
        status="ok" if result.success else "infeasible",
        optimum=optimum,
        curve=result.history.at(curve_counts(case.max_evals)).tolist(),
        value=result.fun,
        violation=result.violation,
        evaluations=result.nfev,
        seconds=seconds,
        compile_seconds=_compiling.seconds,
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
