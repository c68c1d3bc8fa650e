"""The optimiser: it shares the points between a global and a local search, by what each gains."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

from ....numerics.arrays import Floats
from ...optimizer import Optimizer
from ...problem import Problem, Told
from .evolution import Evolution
from .refinement import Refinement
from .screening import Sample, Screen, samples_of

_LEAST_LOCAL, _MOST_LOCAL = 0.1, 0.7  # shares of the points
_LOCAL_PATIENCE = 200  # results without a new best, over which the local share falls by 1/e
_RUNNING_PER_POINT = 16  # a model is fitted for several points: more, the more that are running
_LEAST_AT_ONCE, _MOST_AT_ONCE = 6, 64
_MOST_KNOWN = 1_000


@dataclass(frozen=True)
class SteadyState(Optimizer):
    """What `auto` gives spare workers. It learns from any result, whoever asked for it."""

    steady_state = True

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        search, thread_pools = _Search(problem), ThreadpoolController()
        while True:
            # Quicker at this size, and the workers need the cores.
            with thread_pools.limit(limits=1), np.errstate(all="ignore"):
                trials = search.ask()
            for trial in trials:
                search.running[trial.point.tobytes()] = trial
                for sample in samples_of((yield trial.point[None])):
                    search.tell(sample)


class _Trial(NamedTuple):
    point: Floats
    evolution: Evolution | None  # None if it is the local search's
    parent: int | None = None


class _Search:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._screen = problem, Screen(problem)
        self._local, self._credit = Refinement(problem, self._screen), 1.0
        self._best, self._spent = (math.inf, math.inf), 0
        self.running: dict[bytes, _Trial] = {}
        self._restart()
        known = samples_of(problem.known)
        for i in problem.known.order[:_MOST_KNOWN]:
            self._best = min(self._best, known[i].standing)
            self._local.adopt(known[i])
        # A random share, as the very best may all be alike.
        for i in problem.rng.permutation(len(known))[:_MOST_KNOWN]:
            self._evolution.tell(known[i])

    def _restart(self) -> None:
        self._began, self._budget = self._spent, max(self._problem.max_evals - self._spent, 1)
        self._evolution = Evolution(self._problem, self._screen, self._budget)

    def ask(self) -> list[_Trial]:
        count = min(max(len(self.running) // _RUNNING_PER_POINT, _LEAST_AT_ONCE), _MOST_AT_ONCE)
        if self._evolution.has_converged:
            self._restart()
        evolution, problem = self._evolution, self._problem
        if evolution.is_filling:
            return [
                _Trial(point, evolution) for point in self._screen.snapped(problem.sample(count))
            ]
        share = _LEAST_LOCAL + (_MOST_LOCAL - _LEAST_LOCAL) * self._credit
        if problem.rng.random() < share and (points := self._local.ask(count)) is not None:
            return [_Trial(point, None) for point in points]
        points, parents = evolution.ask(count, (self._spent - self._began) / self._budget)
        return [_Trial(point, evolution, i) for point, i in zip(points, parents, strict=True)]

    def tell(self, sample: Sample) -> None:
        trial = self.running.pop(sample.point.tobytes(), None)
        self._spent += 1
        is_gain = sample.standing < self._best and not all(
            map(math.isclose, sample.standing, self._best)
        )
        self._best = min(self._best, sample.standing)
        if is_gain:
            self._credit = 1.0
        if trial is None:
            self._local.adopt(sample)
        else:
            self._local.tell(sample)
        if trial is not None and trial.evolution is not None:
            trial.evolution.tell(sample, trial.parent)
        elif is_gain:
            self._evolution.adopt(sample)
        elif trial is not None:
            self._credit *= 1 - 1 / _LOCAL_PATIENCE
