"""Sun, Feng and Xu's quantum-behaved particle swarm."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import check_number
from ...numerics.elementary import log, reflect
from ...numerics.jit import Floats, Ints, Scalars, kernel, scalars
from ...numerics.lanes import flat, load, steps, store
from ...numerics.rng import fill_uniforms
from ..optimizer import CompiledOptimizer
from ..population import Batch, Population, beats, best_of, centroid, progress, propose, take
from ..problem import Problem


class QPSOState(NamedTuple):
    personal_best: Population
    particles: Ints
    mean_best: Floats  # mbest
    phi: Floats  # φ, which places each attractor between pbest and gbest
    jumps: Floats  # ± β·ln(1/u)
    settings: Scalars


@kernel
def ask(state: QPSOState, batch: Batch) -> int:
    """The particles live in the batch, and move there."""
    pbest, mean_best, x = state.personal_best.points, state.mean_best, batch.points
    size, dim = pbest.shape
    if batch.now[0].spent == 0:
        return propose(batch, pbest)

    settings = state.settings[0]
    beta = settings.beta_start + (settings.beta_end - settings.beta_start) * progress(batch)
    gbest = pbest[best_of(state.personal_best, size, batch.now[0].slack)]
    centroid(mean_best, pbest, state.particles)
    phi, jumps = state.phi, state.jumps
    fill_uniforms(batch.rng, phi, size)
    fill_uniforms(batch.rng, jumps, size)
    flat_jumps = flat(jumps)
    for k in range(size * dim):
        signed = 2.0 * flat_jumps[k] - 1.0
        flat_jumps[k] = math.copysign(beta * log(abs(signed)), signed)  # ± β·ln(1/u)
    for i in range(size):
        for j in steps(dim):
            attractor = load(gbest, j) + load(phi[i], j) * (load(pbest[i], j) - load(gbest, j))
            spread = abs(load(mean_best, j) - load(x[i], j))
            store(x[i], j, reflect(attractor + load(jumps[i], j) * spread, 1.0))
    return size


@kernel
def tell(state: QPSOState, batch: Batch) -> None:
    now = batch.now[0]
    for i in range(now.size):
        if not beats(state.personal_best, i, batch, i, now.slack):
            take(state.personal_best, i, batch, i)


@dataclass(frozen=True)
class QPSO(CompiledOptimizer):
    """Quantum-behaved particle swarm optimisation.

    Parameters
    ----------
    pop_size
        The number of particles.
    beta_start, beta_end
        The contraction-expansion coefficient β goes linearly from the first to the second.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.QPSO()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 1e-6
    True
    """

    pop_size: int = 20
    beta_start: float = 1.0
    beta_end: float = 0.5

    kernels = (ask, tell)

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=2)
        check_number("beta_start", self.beta_start, 0, 10)
        check_number("beta_end", self.beta_end, 0, 10)

    def prepare(self, problem: Problem) -> tuple[QPSOState, int]:
        swarm = Population.of(problem.sample(self.pop_size))
        settings = scalars(beta_start=float(self.beta_start), beta_end=float(self.beta_end))
        size = len(swarm.points)
        phi, jumps = np.zeros((2, size, problem.dim))
        return QPSOState(swarm, np.arange(size), np.zeros(problem.dim), phi, jumps, settings), size
