"""Optimisers that run their own loop, `opt(f, bounds, max_evals, seed)`, and their counted `f`."""

import copy
import logging
import math
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np

from ...numerics.frames import Frame
from ...numerics.jit import Floats
from ...numerics.methods import bind, link_methods
from ..algorithms.baselines import Pymoo, PymooPareto
from ..engine.archive import Archive
from ..engine.compiled import CompiledObjective, is_compiled
from ..engine.records import Ledger, record
from ..functions import Function
from ..objectives.python import Objective, PythonObjective
from ..optimizer import Optimizer
from ..population import Population
from ..result import Result
from ..space import Space

INFEASIBLE = 1e20
_REFUSALS_OF_A_STUCK_LOOP = 100_000
_STUCK = (
    "qevo: an optimiser goes on calling f after its budget is spent, and may never end. "
    "If it has a bare `except:`, write `except Exception:`"
)


class BudgetSpent(BaseException):
    """Not an `Exception`, so that an optimiser's own `except Exception` lets it through."""


class CountedObjective:
    """Counts, cuts off, and keeps the best. A point is first moved to the nearest valid one."""

    def __init__(self, function: Function, max_evals: int) -> None:
        self.n_constraints, self.nfev, self._max_evals = function.n_constraints, 0, max_evals
        self._space = space = Space(function.bounds, function.x0)
        self.bounds = list(zip(space.low.tolist(), space.high.tolist(), strict=True))
        self.starts, self.n_objectives = space.starts, function.n_objectives
        self.objectives: list[Floats] = []
        """If there are several: those of each batch so far, with inf for infeasible points."""
        call, args, vectorized = function.objective, function.args, function.vectorized
        compiled = None
        if is_compiled(call) and space.names is None:
            compiled = CompiledObjective.of(
                call, args, vectorized, self.n_constraints, n_objectives=self.n_objectives
            )
        self._objective: Objective = compiled or PythonObjective(
            call, args, space, vectorized, self.n_constraints, [], n_objectives=self.n_objectives
        )
        self._ledger = Ledger.empty(space.blank_rows(1), max_evals)
        if self.n_objectives > 1:  # the smallest will do, as the study scores `objectives`
            archive = Archive.empty(len(space.low), 0, np.ones(self.n_objectives), 0, max_evals)
            self._ledger = self._ledger._replace(archive=archive)
        self._lock, self._refusals = threading.Lock(), 0
        rows, ledger = space.blank_rows(2), Frame(self._ledger)
        link_methods(ledger)
        self._record = bind(record, ledger, *Population.of(rows), rows)

    def __call__(self, x: Any) -> Any:
        """A point's value or values, or those of each row. Infeasible points get
        1e20·(1 + violation)."""
        outputs, violations = self.evaluate(x)
        values = outputs[:, : self.n_objectives]
        if self.n_constraints:
            violations = violations[:, None]
            values = np.where(violations == 0, values, INFEASIBLE * (1 + violations))
        if self.n_objectives > 1:
            return values if np.ndim(x) == 2 else values[0]
        return values[:, 0] if np.ndim(x) == 2 else values.item()

    def with_constraints(self, x: Any) -> tuple[Any, Floats]:
        """The plain value or values, and the constraints, which are feasible where ≤ 0."""
        outputs, m = self.evaluate(x)[0], self.n_objectives
        values = outputs[:, 0] if m == 1 else outputs[:, :m]
        return (values, outputs[:, m:]) if np.ndim(x) == 2 else (values[0], outputs[0, m:])

    def __deepcopy__(self, _: Any) -> Self:
        return self  # as pygmo and others copy their problems, and a copy would count apart

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "f counts its evaluations, so it cannot be sent to other processes; "
            "make whole runs in parallel with the study's workers instead"
        )

    def evaluate(self, x: Any) -> tuple[Floats, Floats]:
        """Each point's outputs, and its violation."""
        with self._lock:
            return self._count_and_evaluate(x)

    def _count_and_evaluate(self, x: Any) -> tuple[Floats, Floats]:
        points = np.array(x, float, ndmin=2, order="C")
        if points.shape[1:] != self._space.low.shape:
            raise ValueError(f"f takes {len(self.bounds)} numbers a point, not shape {np.shape(x)}")
        rows = self._space.nearest_rows(points[: self._max_evals - self.nfev])
        outputs = np.empty((len(rows), self.n_objectives + self.n_constraints))
        scored = Population(rows, np.empty(len(rows)), np.empty(len(rows)))
        if len(rows):
            self._objective.fill(rows, outputs, np.zeros(len(rows), np.bool_))
            if math.isnan(rows.sum()):  # a function may ignore a NaN, but that is no point
                outputs[np.isnan(rows).any(axis=1)] = np.nan
            self._record(*scored, outputs)
            self.nfev += len(rows)
            if self.n_objectives > 1:
                is_feasible = scored.violations[:, None] == 0
                self.objectives.append(
                    np.where(is_feasible, outputs[:, : self.n_objectives], np.inf)
                )
        if len(rows) < len(points):
            self._refusals += 1
            if self._refusals == _REFUSALS_OF_A_STUCK_LOOP:
                logging.getLogger("qevo").warning(_STUCK)
            raise BudgetSpent
        return outputs, scored.violations

    def result(self) -> Result:
        return self._ledger.result(self._space, self.n_constraints > 0, "the loop ended")


def run_own_loop(
    loop: Callable[..., Any], function: Function, max_evals: int, seed: int
) -> CountedObjective:
    """Returns `f`, which knows what it was given. What the loop returns is not trusted or used."""
    f = CountedObjective(function, max_evals)
    try:
        f(f.starts)  # as every other optimiser is credited with them
        loop(f, list(f.bounds), max_evals - f.nfev, seed)
    except BudgetSpent:
        pass
    except Exception:
        if f.nfev < max_evals:  # otherwise it may be BudgetSpent, as C++ code passes it on
            raise
    if not f.nfev:
        raise RuntimeError("the optimiser never called f")
    return f


def as_loop(optimizer: Optimizer, function: Function) -> Callable[..., Any]:
    """With several objectives, every evaluation is scored. pymoo runs by its own `minimize`."""
    if isinstance(optimizer, PymooPareto):
        optimizer = optimizer.built_for(function.n_objectives)
    space = Space(function.bounds, function.x0)
    if isinstance(optimizer, Pymoo) and optimizer.is_multiobjective:
        return partial(_pymoo_loop, optimizer, space)

    def loop(f: CountedObjective, bounds: Any, max_evals: int, seed: int) -> None:
        def objective(points: Any) -> Any:
            both = f.with_constraints(points if space.names is None else space.rows_of(points))
            return both if f.n_constraints else both[0]

        own = {"vectorized": True, "args": (), "progress": False}
        counted = replace(function, objective=objective)
        counted.pareto(optimizer=optimizer, max_evals=max_evals, seed=seed, **own)

    return loop


def _pymoo_loop(
    peer: Pymoo, space: Space, f: CountedObjective, bounds: Any, max_evals: int, seed: int
) -> None:
    from pymoo.core.problem import Problem
    from pymoo.core.repair import Repair
    from pymoo.optimize import minimize

    m, algorithm = f.n_objectives, copy.deepcopy(peer.algorithm)
    constrained = peer.constraint_count(m, f.n_constraints)

    class Counted(Problem):
        def _evaluate(self, X: Floats, out: dict[str, Any], *_: Any, **__: Any) -> None:
            outputs, violations = f.evaluate(X)
            out.update(peer.outputs(outputs[:, :m], violations, constrained))

    class Rounding(Repair):  # as pymoo's manual advises, so that it can see its duplicates
        def _do(self, problem: Any, X: Floats, **_: Any) -> Floats:
            return space.nearest_rows(X.astype(float))

    if space.box.whole.any():
        for part in (algorithm, *(vars(algorithm).get(k) for k in ("initialization", "mating"))):
            if hasattr(part, "repair"):
                part.repair = Rounding()
    problem = Counted(len(bounds), m, constrained, xl=space.low, xu=space.high)
    minimize(problem, algorithm, ("n_eval", max_evals), seed=seed)
