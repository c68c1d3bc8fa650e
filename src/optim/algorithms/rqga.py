"""The real-coded quantum genetic algorithm that IRQGA improves on, as a reconstruction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import check_number
from ...numerics.elementary import reflect
from ...numerics.jit import Floats, Scalars, kernel, scalars
from ...numerics.lanes import load, steps, store, where
from ...numerics.linalg import copy
from ...numerics.rng import fill_uniforms
from ..optimizer import CompiledOptimizer
from ..population import Batch, Population, beats, best_of, take
from ..problem import Problem
from .qubits import FIXED_ROTATION, QUARTER_TURN, angles_of, bits_differ, decode


class RQGAState(NamedTuple):
    angles: Floats
    best: Population
    best_angles: Floats
    chances: Floats  # uniform numbers that measure the genes
    coins: Floats  # uniform numbers that choose a direction where the angles are equal
    settings: Scalars


@kernel
def ask(state: RQGAState, batch: Batch) -> int:
    """Where a gene's measured bit differs from the best's, rotate it toward the best's angle."""
    angles, best, points = state.angles, state.best.points, batch.points
    size, dim = angles.shape
    rotation = state.settings[0].rotation if batch.now[0].spent else 0.0
    chances, coins = state.chances, state.coins
    fill_uniforms(batch.rng, chances, size)
    fill_uniforms(batch.rng, coins, size)
    for i in range(size):
        for j in steps(dim):
            theta, target = load(angles[i], j), load(state.best_angles, j)
            either_way = where(load(coins[i], j) < 0.5, rotation, -rotation)
            turn = where(theta < target, rotation, where(theta > target, -rotation, either_way))
            differ = bits_differ(load(points[i], j), load(best[0], j), load(chances[i], j))
            store(angles[i], j, where(differ, reflect(theta + turn, QUARTER_TURN), theta))
    decode(points, angles, size)
    return size


@kernel
def tell(state: RQGAState, batch: Batch) -> None:
    now = batch.now[0]
    winner = best_of(batch, now.size, now.slack)
    if beats(batch, winner, state.best, 0, now.slack):
        take(state.best, 0, batch, winner)
        copy(state.best_angles, state.angles[winner])


@dataclass(frozen=True)
class RQGA(CompiledOptimizer):
    """The real-coded quantum genetic algorithm, with a fixed rotation gate and no selection.

    It is the baseline for `IRQGA`, and much weaker than the other optimisers.

    Parameters
    ----------
    pop_size
        The number of members.
    rotation
        The rotation gate's angle, in radians.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.RQGA()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 0.1
    True
    """

    pop_size: int = 20
    rotation: float = FIXED_ROTATION

    kernels = (ask, tell)

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=2)
        check_number("rotation", self.rotation, 0, QUARTER_TURN)

    def prepare(self, problem: Problem) -> tuple[RQGAState, int]:
        angles = angles_of(problem.sample(self.pop_size))
        best = Population.of(np.full((1, problem.dim), 0.5))
        settings = scalars(rotation=float(self.rotation))
        chances, coins = np.zeros((2, *angles.shape))
        state = RQGAState(angles, best, angles_of(best.points[0]), chances, coins, settings)
        return state, len(angles)
