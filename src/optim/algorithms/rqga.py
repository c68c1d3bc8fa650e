"""The real-coded quantum genetic algorithm that IRQGA improves on, as a reconstruction."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import reflect
from ...numerics.jit import Floats, Scalars, kernel, scalars
from ...numerics.linalg import copy
from ...numerics.rng import as_two_uniforms, bits_at, reserve
from ..checks import check_number
from ..optimizer import CompiledOptimizer, Problem
from ..population import Batch, Population, beats, best_of, take
from .qubits import FIXED_ROTATION, QUARTER_TURN, angles_of, bits_differ, position


class State(NamedTuple):
    angles: Floats
    best: Population
    best_angles: Floats
    settings: Scalars


@kernel
def ask(state: State, batch: Batch) -> int:
    """Where a gene's measured bit differs from the best's, rotate it toward the best's angle."""
    angles, best, points = state.angles, state.best.points, batch.points
    size, dim = angles.shape
    rotation = state.settings[0].rotation if batch.now[0].spent else 0.0
    block = reserve(batch.rng, size * dim)
    for i in range(size):
        for j in range(dim):
            chance, coin = as_two_uniforms(bits_at(block, i * dim + j))
            gap = state.best_angles[j] - angles[i, j]
            turn = math.copysign(rotation, gap if gap != 0.0 else coin - 0.5)
            turn = turn if bits_differ(points[i, j], best[0, j], chance) else 0.0
            angles[i, j] = reflect(angles[i, j] + turn, QUARTER_TURN)
            points[i, j] = position(angles[i, j])
    return size


@kernel
def tell(state: State, batch: Batch) -> None:
    now = batch.now[0]
    winner = best_of(batch, now.size, now.slack)
    if beats(batch, winner, state.best, 0, now.slack):
        take(state.best, 0, batch, winner)
        copy(state.best_angles, state.angles[winner])


@dataclass(frozen=True)
class RQGA(CompiledOptimizer):
    """A fixed rotation gate and no selection: a baseline, and no match for the others."""

    pop_size: int = 20
    rotation: float = FIXED_ROTATION

    kernels = (ask, tell)

    def __post_init__(self) -> None:
        self._check_pop_size(least=2)
        check_number("rotation", self.rotation, 0, QUARTER_TURN)

    def prepare(self, problem: Problem) -> tuple[State, int]:
        angles = angles_of(problem.sample(self.pop_size))
        best = Population.of(np.full((1, problem.dim), 0.5))
        settings = scalars(rotation=float(self.rotation))
        return State(angles, best, angles_of(best.points[0]), settings), len(angles)
