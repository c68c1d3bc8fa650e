"""Sun, Feng and Xu's quantum-behaved particle swarm."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import log, reflect
from ...numerics.jit import Floats, Ints, Scalars, kernel, scalars
from ...numerics.linalg import copy
from ...numerics.rng import as_two_uniforms, bits_at, reserve
from ..checks import check_number
from ..optimizer import CompiledOptimizer, Problem
from ..population import Batch, Population, beats, best_of, centroid, progress, take


class State(NamedTuple):
    personal_best: Population
    particles: Ints
    mean_best: Floats
    settings: Scalars


@kernel
def ask(state: State, batch: Batch) -> int:
    """The particles live in the batch, and move there."""
    own, mean_best, x = state.personal_best.points, state.mean_best, batch.points
    size, dim = own.shape
    if batch.now[0].spent == 0:
        for i in range(size):
            copy(x[i], own[i])
        return size

    settings = state.settings[0]
    beta = settings.beta_start + (settings.beta_end - settings.beta_start) * progress(batch)
    leader = own[best_of(state.personal_best, size, batch.now[0].slack)]
    centroid(mean_best, own, state.particles)
    block = reserve(batch.rng, size * dim)
    for i in range(size):
        for j in range(dim):
            phi, u = as_two_uniforms(bits_at(block, i * dim + j))
            attractor = leader[j] + phi * (own[i, j] - leader[j])
            # ± β·|mbest − x|·ln(1/u), with the sign and u from the two halves of one uniform
            jump = beta * (mean_best[j] - x[i, j]) * log(abs(2.0 * u - 1.0))
            x[i, j] = reflect(attractor + math.copysign(jump, u - 0.5), 1.0)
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
        self._check_pop_size(least=2)
        check_number("beta_start", self.beta_start, 0, 10)
        check_number("beta_end", self.beta_end, 0, 10)

    def prepare(self, problem: Problem) -> tuple[State, int]:
        swarm = Population.of(problem.sample(self.pop_size))
        settings = scalars(beta_start=float(self.beta_start), beta_end=float(self.beta_end))
        size = len(swarm.points)
        return State(swarm, np.arange(size), np.zeros(problem.dim), settings), size
