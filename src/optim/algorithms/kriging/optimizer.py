"""Bayesian optimisation as an optimiser of its own, and as the first part of another."""

from collections.abc import Generator
from dataclasses import dataclass, replace

import numpy as np

from ....numerics.arrays import Floats
from ...engine import phases
from ...engine.driver import rows_from_units
from ...engine.records import Ledger
from ...engine.visited import Visited
from ...optimizer import CompiledOptimizer, Optimizer
from ...problem import Problem, Told
from .search import ModelSearch


@dataclass(frozen=True)
class Kriging(Optimizer):
    """Bayesian optimisation with Gaussian processes, for budgets of tens to hundreds.

    It models the objective, each constraint, and where evaluations fail.

    Parameters
    ----------
    batch_size
        Points at a time, after the initial design. By default 2, and more as the evaluations
        add up or if the budget is over 200.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.Kriging()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=30, seed=0
    ... )
    >>> result.fun < 0.01
    True
    """

    batch_size: int | None = None

    steady_state = True

    def __post_init__(self) -> None:
        self._check_size("batch_size", least=1)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        search = ModelSearch(problem)
        while True:
            search.tell((yield search.ask(self.batch_size)))

    def before(self, then: CompiledOptimizer, evaluations: int) -> Optimizer:
        """Spend so many evaluations, and leave the rest to `then`, from the best point."""
        return _KrigingFirst(then, evaluations)


@dataclass(frozen=True)
class _KrigingFirst(Optimizer):
    """A compiled algorithm needs whole batches, so an asynchronous search never gets to `then`."""

    then: CompiledOptimizer
    evaluations: int

    steady_state = True

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        search = ModelSearch(replace(problem, max_evals=self.evaluations))
        while problem.asynchronous or search.asked < self.evaluations:
            search.tell((yield search.ask()))
            if search.is_noisy:
                return
        rest = replace(
            problem,
            max_evals=problem.max_evals - search.asked,
            x0=search.points[search.order[:1]],
            stops_for_noise=False,
        )
        yield from _as_generator(self.then, rest)


def _as_generator(algorithm: CompiledOptimizer, problem: Problem) -> Generator[Floats, Told, None]:
    space, budget = problem.space, problem.max_evals
    ledger = Ledger.empty(space.blank_rows(1), budget)
    setting = phases.Setting(space, problem.n_constraints, ledger, Visited.empty(space, 0))
    outset = phases.Outset(0, budget, rows_from_units(space, problem.x0).tolist(), 0, False)
    phase = phases.CompiledPhase(algorithm, setting, outset, problem)
    while size := phase.step():
        told = yield phase.run.batch.points[:size].copy()
        phase.outputs[:size, 0] = np.where(told.violations < np.inf, told.values, np.nan)
        phase.outputs[:size, 1:] = told.residuals[:, : problem.n_constraints]
