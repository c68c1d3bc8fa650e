"""Optimisers that run their own loop, `opt(f, bounds, max_evals, seed)`, and their counted `f`."""

import inspect
import logging
import math
import threading
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NoReturn, Self

import numpy as np

from ...checks import check_name
from ...numerics.jit import Floats
from ...numerics.linking import link
from ..engine.compiled import CompiledObjective, is_compiled
from ..engine.records import Ledger, record
from ..functions import Function
from ..objectives.python import Objective, PythonObjective
from ..population import Population
from ..result import Result
from ..space import Space

INFEASIBLE = 1e20
_REMEMBERED_POINTS = 2**14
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
        self.starts = space.starts
        call, args, vectorized = function.objective, function.args, function.vectorized
        compiled = None
        if is_compiled(call) and space.names is None:
            compiled = CompiledObjective.of(call, args, vectorized, self.n_constraints)
        self._objective: Objective = compiled or PythonObjective(
            call, args, space, vectorized, self.n_constraints, []
        )
        self._ledger = Ledger.empty(space.blank_rows(1), max_evals)
        self._lock, self._refusals = threading.Lock(), 0
        rows = space.blank_rows(2)
        self._record = link(record, self._ledger, Population.of(rows), rows).call

    def __call__(self, x: Any) -> Any:
        """A point's value, or one for each row. Infeasible points get 1e20·(1 + violation)."""
        outputs, violations = self._evaluate(x)
        values = outputs[:, 0]
        if self.n_constraints:
            values = np.where(violations == 0, values, INFEASIBLE * (1 + violations))
        return values if np.ndim(x) == 2 else float(values[0])

    def with_constraints(self, x: Any) -> tuple[Any, Floats]:
        """The plain value, and the constraints, which are feasible where ≤ 0."""
        outputs = self._evaluate(x)[0]
        return (
            (outputs[:, 0], outputs[:, 1:]) if np.ndim(x) == 2 else (outputs[0, 0], outputs[0, 1:])
        )

    def __deepcopy__(self, _: Any) -> Self:
        return self  # as pygmo and others copy their problems, and a copy would count apart

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "f counts its evaluations, so it cannot be sent to other processes; "
            "make whole runs in parallel with the study's workers instead"
        )

    def _evaluate(self, x: Any) -> tuple[Floats, Floats]:
        with self._lock:
            return self._count_and_evaluate(x)

    def _count_and_evaluate(self, x: Any) -> tuple[Floats, Floats]:
        points = np.array(x, float, ndmin=2, order="C")
        if points.shape[1:] != self._space.low.shape:
            raise ValueError(f"f takes {len(self.bounds)} numbers a point, not shape {np.shape(x)}")
        rows = self._space.nearest_rows(points[: self._max_evals - self.nfev])
        outputs = np.empty((len(rows), 1 + self.n_constraints))
        scored = Population(rows, np.empty(len(rows)), np.empty(len(rows)))
        if len(rows):
            self._objective.fill(rows, outputs, np.zeros(len(rows), np.bool_))
            if math.isnan(rows.sum()):  # a function may ignore a NaN, but that is no point
                outputs[np.isnan(rows).any(axis=1)] = np.nan
            self._record(self._ledger, scored, outputs)
            self.nfev += len(rows)
        if len(rows) < len(points):
            self._refusals += 1
            if self._refusals == _REFUSALS_OF_A_STUCK_LOOP:
                logging.getLogger("qevo").warning(_STUCK)
            raise BudgetSpent
        return outputs, scored.violations

    def result(self) -> Result:
        return self._ledger.result(self._space, self.n_constraints > 0, "the loop ended")


def run_own_loop(loop: Callable[..., Any], function: Function, max_evals: int, seed: int) -> Result:
    """The best point that `f` was given. What the loop returns is not trusted, and not used."""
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
    return f.result()


def scipy_de(**settings: Any) -> Callable[..., Any]:
    """SciPy's `differential_evolution`, with its own defaults and constraint handling."""
    from scipy.optimize import NonlinearConstraint, differential_evolution

    known = inspect.signature(differential_evolution).parameters
    for key in settings:
        check_name("scipy:de setting", key, known)

    def loop(f: CountedObjective, bounds: Any, max_evals: int, seed: int, **options: Any) -> None:
        x0 = f.starts[0] if len(f.starts) else None
        search = partial(differential_evolution, bounds=bounds, seed=seed, x0=x0, **options)
        if not f.n_constraints:
            search(f)
            return
        # SciPy asks for a point's constraints and its value separately. That is one evaluation.
        both = lru_cache(_REMEMBERED_POINTS)(f.with_constraints)
        limits = NonlinearConstraint(lambda x: both(tuple(x))[1], -np.inf, 0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "delta_grad == 0")  # from its polishing step
            search(lambda x: both(tuple(x))[0], constraints=limits)

    vars(loop)["library"] = "scipy"
    shown = ("strategy", "popsize", "mutation", "recombination", "tol", "polish", "init")
    return partial(loop, **{key: known[key].default for key in shown} | settings)
