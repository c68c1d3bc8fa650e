"""CMA-ES, restarted in turn with a growing population and with short local runs (BIPOP)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import check_number
from ...numerics.jit import Floats, Scalars, kernel, part, scalars
from ...numerics.linalg import copy
from ...numerics.rng import uniform
from ..optimizer import CompiledOptimizer
from ..population import Batch, Population, best_of, keep_best, propose, standing
from ..problem import Problem, check_room
from .cma import (
    FULL_UP_TO,
    Strategy,
    affordable_step,
    default_size,
    fold,
    initial_design,
    largest_size,
    new_strategy,
    restart,
    sample,
    update,
)


class CMAESState(NamedTuple):
    strategy: Strategy
    opening: Floats  # the initial design
    best: Population
    start: Floats
    settings: Scalars
    now: Scalars


@kernel
def ask(state: CMAESState, batch: Batch) -> int:
    if batch.now[0].spent == 0:
        return propose(batch, state.opening)
    sample(state.strategy, batch.rng)
    for i in range(state.strategy.now[0].size):
        fold(batch.points[i], state.strategy.offspring.points[i])
    return state.strategy.now[0].size


@kernel
def tell(state: CMAESState, batch: Batch) -> None:
    strategy, settings, now = state.strategy, state.settings[0], batch.now[0]
    keep_best(state.best, batch, now.slack)
    if now.spent == now.size:
        first = best_of(batch, settings.starts, now.slack)
        restart(strategy, batch.points[first], settings.sigma, settings.size)
        return
    copy(strategy.offspring.values[: now.size], batch.values)
    copy(strategy.offspring.violations[: now.size], batch.violations)
    state.now[0].lead += now.size if state.now[0].growing else -now.size
    if not update(strategy, now.slack, standing(state.best, 0, now.slack)):
        _restart(state, batch)


@part
def _restart(state: CMAESState, batch: Batch) -> None:
    """Grow the population, unless such runs have had more evaluations than the small ones."""
    settings, now, rng = state.settings[0], state.now[0], batch.rng
    for j in range(len(state.start)):
        state.start[j] = 0.1 + 0.8 * uniform(rng)
    now.growing = now.lead <= 0
    if now.growing:
        now.large = min(2 * now.large, len(state.strategy.order))
        size, sigma = now.large, settings.sigma
    else:
        size = 2 * int(settings.size * (now.large / settings.size) ** (uniform(rng) ** 2) / 2)
        sigma = settings.sigma * 0.01 ** uniform(rng)
    restart(state.strategy, state.start, sigma, size)


@dataclass(frozen=True)
class CMAES(CompiledOptimizer):
    """The covariance matrix adaptation evolution strategy: active CMA-ES, with BIPOP restarts.

    Parameters
    ----------
    pop_size
        The first run's population, λ. By default about 4 + 3·ln(dimension).
    sigma
        The first step size, as a share of each variable's range. By default 0.2, or less if the
        budget is small for the dimension.
    diagonal
        Learn only each variable's own scale. This is the default above 100 variables.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.CMAES(sigma=0.3)
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 1e-6
    True
    """

    pop_size: int | None = None
    sigma: float | None = None
    diagonal: bool | None = None

    kernels = (ask, tell)

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=4)
        if self.sigma is not None:
            check_number("sigma", self.sigma, 1e-12, 1)

    def prepare(self, problem: Problem) -> tuple[CMAESState, int]:
        size, opening = self.pop_size or default_size(problem.dim), initial_design(problem, 4)
        capacity = max(size, largest_size(problem))
        diagonal = problem.dim > FULL_UP_TO if self.diagonal is None else self.diagonal
        check_room(0 if diagonal else problem.dim, problem.dim, "a full covariance")
        sigma = self.sigma or 0.2 * affordable_step(problem)
        state = CMAESState(
            strategy=new_strategy(problem, capacity, diagonal),
            opening=opening,
            best=Population.of(opening[:1].copy()),
            start=np.zeros(problem.dim),
            settings=scalars(size=size, sigma=float(sigma), starts=max(1, len(problem.x0))),
            # `large` is λ in the large-population regime, `growing` says that this run is in it,
            # and `lead` is that regime's evaluations less those of the small one.
            now=scalars(large=size, growing=True, lead=0),
        )
        return state, max(capacity, len(opening))
