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
from ..invariants import Constant, Invariants
from ..optimizer import CompiledOptimizer, Problem
from ..population import Batch, Population, beats, best_of, centroid, progress, propose, take


class State(NamedTuple):
    personal_best: Population
    particles: Constant[Ints]
    mean_best: Floats
    phi: Floats
    jumps: Floats
    settings: Constant[Scalars]

    def invariants(self, batch: Batch, waiting: int) -> Invariants:
        yield waiting <= len(self.particles)


@kernel
def ask(state: State, batch: Batch) -> int:
    """The particles live in the batch, and move there."""
    own, mean_best, x = state.personal_best.points, state.mean_best, batch.points
    size, dim = own.shape
    if batch.now[0].spent == 0:
        return propose(batch, own)

    settings = state.settings[0]
    beta = settings.beta_start + (settings.beta_end - settings.beta_start) * progress(batch)
    leader = own[best_of(state.personal_best, size, batch.now[0].slack)]
    centroid(mean_best, own, state.particles)
    phi, jumps = state.phi, state.jumps
    fill_uniforms(batch.rng, phi, size)
    fill_uniforms(batch.rng, jumps, size)
    cells = flat(jumps)
    for k in range(size * dim):
        signed = 2.0 * cells[k] - 1.0
        cells[k] = math.copysign(beta * log(abs(signed)), signed)  # ± β·ln(1/u)
    for i in range(size):
        for j in steps(dim):
            attractor = load(leader, j) + load(phi[i], j) * (load(own[i], j) - load(leader, j))
            spread = abs(load(mean_best, j) - load(x[i], j))
            store(x[i], j, reflect(attractor + load(jumps[i], j) * spread, 1.0))
    return size


@kernel
def tell(state: State, batch: Batch) -> None:
    now = batch.now[0]
    for i in range(now.size):
        if not beats(state.personal_best, i, batch, i, now.slack):
            take(state.personal_best, i, batch, i)


@dataclass(frozen=True)
class QPSO(CompiledOptimizer):
    """The contraction coefficient β falls linearly from `beta_start` to `beta_end`."""

    pop_size: int = 20
    beta_start: float = 1.0
    beta_end: float = 0.5

    kernels = (ask, tell)

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=2)
        check_number("beta_start", self.beta_start, 0, 10)
        check_number("beta_end", self.beta_end, 0, 10)

    def prepare(self, problem: Problem) -> tuple[State, int]:
        swarm = Population.of(problem.sample(self.pop_size))
        settings = scalars(beta_start=float(self.beta_start), beta_end=float(self.beta_end))
        size = len(swarm.points)
        phi, jumps = np.zeros((2, size, problem.dim))
        return State(swarm, np.arange(size), np.zeros(problem.dim), phi, jumps, settings), size
