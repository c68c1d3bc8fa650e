"""The optimiser for permutations, in its three forms: in batches, with descents, and steadily."""

from collections import defaultdict
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from ....numerics.jit import Floats, scalars
from ....numerics.rng import new_rng
from ...local import descent
from ...optimizer import CompiledOptimizer, Optimizer
from ...population import Batch
from ...problem import Problem, Told, check_room
from . import chain, polishing


@dataclass(frozen=True)
class Annealing(CompiledOptimizer):
    """Simulated annealing, for spaces with a `Permutation`. `auto` uses it for those.

    It learns which moves suit the problem: reversals, insertions, swaps or moves of a block. Its
    temperatures follow from the budget, and from how often a worse point is accepted.

    Parameters
    ----------
    pop_size
        How many neighbours of the current point are evaluated together. Raise it to keep more
        workers busy.

    Examples
    --------
    >>> import numpy as np, qevo
    >>> def displaced(order):
    ...     return np.abs(order - np.arange(12)).sum()
    >>> optimizer = qevo.optim.Annealing(pop_size=16)
    >>> qevo.minimize(displaced, qevo.Permutation(12), optimizer=optimizer, seed=0).fun
    0.0
    """

    pop_size: int = 8

    kernels: ClassVar[tuple[Any, Any]] = (chain.ask, chain.tell)
    detects_noise = True

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=1)

    def suited_to(self, problem: Problem) -> Optimizer:
        """The same search, in the form that the problem needs."""
        if problem.asynchronous:
            return _SteadyAnnealing()
        if 0 < np.count_nonzero(np.isinf(problem.levels)) <= descent.MAX_VARIABLES:
            return _PolishedAnnealing(self.pop_size)
        return self

    def prepare(self, problem: Problem) -> tuple[Any, int]:
        check_room(self.pop_size, problem.dim, "the population")
        state = chain.new_chain(problem, self.pop_size)
        return state, len(state.opening)


class _PolishedAnnealing(Annealing):
    kernels = (polishing.ask, polishing.tell)

    def prepare(self, problem: Problem) -> tuple[Any, int]:
        (state, size), free = super().prepare(problem), np.flatnonzero(np.isinf(problem.levels))
        local = descent.new_descent(problem, free)
        polished = polishing.Polished(state, local, scalars(descending=False))
        return polished, max(size, 2 * len(free) + 1)


class _SteadyAnnealing(Optimizer):
    """Batches of one. A move that finishes after the chain has gone on is tried again if it won."""

    steady_state = True

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        state = chain.new_chain(replace(problem, stops_for_noise=False), 1)
        batch = Batch.empty(1, problem.dim, 0, problem.max_evals, new_rng(problem.rng))
        opening = list(problem.sample(Annealing.pop_size)[::-1])
        unmoved = state.moves.copy(), state.origins.copy()
        running: defaultdict[bytes, list[Any]] = defaultdict(list)
        batch.now["size"] = 1
        while True:
            if opening or not state.now["version"]:
                told = yield (opening.pop() if opening else problem.rng.random(problem.dim))[None]
            else:
                chain.ask(state, batch)
                running[batch.points.tobytes()].append((state.moves.copy(), state.origins.copy()))
                told = yield batch.points.copy()
            for point, value, violation in zip(
                told.points, told.values, told.violations, strict=True
            ):
                asked = running.pop(point.tobytes(), [unmoved])
                state.moves[:], state.origins[:] = asked.pop()
                if asked:
                    running[point.tobytes()] = asked
                batch.points[0], batch.values[0], batch.violations[0] = point, value, violation
                batch.now["spent"] += 1
                chain.tell(state, batch)
