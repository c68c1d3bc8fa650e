"""The global search: steady-state differential evolution, whose trials a model screens."""

import math
from collections import deque

import numpy as np

from ....numerics.arrays import Floats
from ...problem import Problem
from .screening import Sample, Screen, model_of, standing_of

_CANDIDATES, _MODELLED = 24, 150  # for each trial; and the latest results, in the model
_LEAST_MEMBERS = 12
_ELITE_SHARE = 0.2
_WHOLE_MUTANT = 0.7  # the share of trials without crossover, which suits coupled variables
_RESAMPLED = 0.15  # discrete variables drawn anew, in each trial on average


class Evolution:
    """One run, of `budget` evaluations. As in L-SHADE, the population shrinks as they are spent."""

    def __init__(self, problem: Problem, screen: Screen, budget: int) -> None:
        self._problem, self._screen = problem, screen
        wanted = min(math.sqrt(budget), max(18 * problem.dim, 50))
        self._size = self._first_size = problem.population_near(wanted, _LEAST_MEMBERS)
        self._last_size = min(max(_LEAST_MEMBERS, problem.dim), self._first_size)
        self._members: list[Sample] = []
        self._latest = deque[Sample](maxlen=_MODELLED)

    @property
    def is_filling(self) -> bool:
        return len(self._members) < max(self._size // 2, 8)

    @property
    def has_converged(self) -> bool:
        if len(self._members) < self._size:
            return False
        best, worst = (end(map(standing_of, self._members)) for end in (min, max))
        return all(map(math.isclose, best, worst))

    def ask(self, count: int, progress: float) -> tuple[Floats, list[int]]:
        """Trials by current-to-pbest/1/bin, and the place of each one's parent."""
        self._shrink(progress)
        members, rng, dim = self._members, self._problem.rng, self._problem.dim
        X, shape = np.array([member.point for member in members]), (count, _CANDIDATES)
        ranked = sorted(range(len(X)), key=lambda i: members[i].standing)
        parents = rng.integers(len(X), size=count)
        x, x_pbest = (
            X[parents, None],
            X[rng.choice(ranked[: max(2, int(_ELITE_SHARE * len(X)))], shape)],
        )
        x_r1, x_r2 = X[rng.integers(len(X), size=(2, *shape))]
        v = x + rng.uniform(0.3, 1.0, (*shape, 1)) * (x_pbest - x + x_r1 - x_r2)
        v = np.where(v < 0, x / 2, np.where(v > 1, (x + 1) / 2, v))  # halfway to the bound

        kind, rate = rng.random((2, count, 1, 1))
        chances, CR = rng.random(v.shape), np.where(kind < _WHOLE_MUTANT, 1.0, rate / 2)
        trials = np.where((chances < CR) | (chances == chances.min(axis=2, keepdims=True)), v, x)
        if (whole := np.isfinite(self._problem.levels)).any():
            chances, drawn = rng.random((2, count, 1, dim))
            trials = np.where(whole & (chances < _RESAMPLED / whole.sum()), drawn, trials)
        return self._screen.best(trials, model_of(self._latest, dim)), parents.tolist()

    def _shrink(self, progress: float) -> None:
        """The last member takes the worst one's place, so that the others keep theirs."""
        self._size = round(
            self._first_size + (self._last_size - self._first_size) * min(progress, 1)
        )
        while len(self._members) > self._size:
            self._members[self._worst()] = self._members[-1]
            self._members.pop()

    def _worst(self) -> int:
        return max(range(len(self._members)), key=lambda i: self._members[i].standing)

    def tell(self, sample: Sample, parent: int | None = None) -> None:
        self._latest.append(sample)
        if len(self._members) < self._size:
            self._members.append(sample)
        else:
            self._offer(sample, self._worst() if parent is None or parent >= self._size else parent)

    def adopt(self, sample: Sample) -> None:
        """Another search's point competes with the nearest member, so it cannot crowd the rest."""
        if self._members:
            offsets = np.array([member.point for member in self._members]) - sample.point
            self._offer(sample, int((offsets**2).sum(axis=1).argmin()))

    def _offer(self, sample: Sample, place: int) -> None:
        if sample.standing <= self._members[place].standing:
            self._members[place] = sample
