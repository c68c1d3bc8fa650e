"""Optimisers that run their own loop, `opt(f, bounds, max_evals, seed)`, and their counted `f`."""

import inspect
import math
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from ...checks import check_name
from ...numerics.jit import Floats
from ..engine.compiled import CompiledObjective, is_compiled
from ..functions import Function
from ..objectives.python import Objective, PythonObjective
from ..result import History, Result
from ..space import Space

INFEASIBLE = 1e20
_REMEMBERED_POINTS = 2**14


class BudgetSpent(BaseException):
    """Not an `Exception`, so that an optimiser's own `except Exception` lets it through."""


class CountedObjective:
    """Counts, cuts off, and keeps the best. A point is first moved to the nearest valid one."""

    def __init__(self, function: Function, max_evals: int) -> None:
        self.n_constraints, self.nfev, self._max_evals = function.n_constraints, 0, max_evals
        self._space = space = Space(function.bounds)
        self.bounds = list(zip(space.low.tolist(), space.high.tolist(), strict=True))
        self.starts = space.rows_of(function.x0)
        call, args, vectorized = function.objective, function.args, function.vectorized
        compiled = None
        if is_compiled(call) and space.names is None:
            compiled = CompiledObjective.of(call, args, vectorized, self.n_constraints)
        self._objective: Objective = compiled or PythonObjective(
            call, args, space, vectorized, self.n_constraints, []
        )
        self._best, self._best_row = (math.inf, math.inf), space.low
        self._improvements: list[tuple[int, float]] = []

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

    def _evaluate(self, x: Any) -> tuple[Floats, Floats]:
        points = np.array(x, float, ndmin=2, order="C")
        if points.shape[1:] != self._space.low.shape:
            raise ValueError(f"f takes {len(self.bounds)} numbers a point, not shape {np.shape(x)}")
        rows = self._space.nearest_rows(points[: self._max_evals - self.nfev])
        outputs, violations = np.empty((len(rows), 1 + self.n_constraints)), np.zeros(len(rows))
        if len(rows):
            self._objective.fill(rows, outputs, np.zeros(len(rows), np.bool_))
        if self.n_constraints:
            violations = outputs[:, 1:].clip(0).sum(axis=1)
        for i, score in enumerate(zip(violations.tolist(), outputs[:, 0].tolist(), strict=True)):
            self.nfev += 1
            if score < self._best and not (math.isnan(score[1]) or np.isnan(rows[i]).any()):
                self._best, self._best_row = score, rows[i]
                if score[0] == 0:
                    self._improvements.append((self.nfev, score[1]))
        if len(rows) < len(points):
            raise BudgetSpent
        return outputs, violations

    def result(self) -> Result:
        (violation, value), x = self._best, self._space.present(self._best_row[None])[0]
        counts, bests = np.reshape(self._improvements, (-1, 2)).T
        success, history = (
            violation == 0 and math.isfinite(value),
            History(counts.astype(int), bests),
        )
        return Result(x, value, self.nfev, 0, success, "", violation, history)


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
