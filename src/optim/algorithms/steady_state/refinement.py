"""The local search: the minimum of a model of the best points, and a cloud around it.

The cloud's best points join those modelled, so the model's region follows the search and shrinks.
"""

import math

import numpy as np

from ....numerics.arrays import Floats
from ...problem import Problem
from .screening import Sample, Screen, model_of, standing_of

_CANDIDATES = 16  # for each point
_POINTS_PER_TERM, _LEAST_POINTS, _MOST_POINTS = 2.2, 50, 320  # in the model
_WIDEST, _NARROWEST = 1.5, 0.045  # steps, as multiples of the spread of those points
_NEAR_COPY = 0.05  # of that spread, in every variable
_AROUND_THE_BEST = 0.1  # the share of the cloud that does not rely on the minimum


class Refinement:
    def __init__(self, problem: Problem, screen: Screen) -> None:
        self._problem, self._screen = problem, screen
        terms = (problem.dim + 1) * (problem.dim + 2) / 2
        self._size = int(min(max(_POINTS_PER_TERM * terms, _LEAST_POINTS), _MOST_POINTS))
        self._elite: list[Sample] = []

    def tell(self, sample: Sample) -> None:
        self._elite.append(sample)
        if len(self._elite) > 2 * self._size:
            self._trim()

    def adopt(self, sample: Sample) -> None:
        """Another search's point may be one of many for a finite difference. Those count as one."""
        self._trim()
        if len(self._elite) == self._size and sample.standing >= self._elite[-1].standing:
            return
        if self._elite:
            points = np.array([member.point for member in self._elite])
            near = np.all(abs(points - sample.point) <= _NEAR_COPY * points.std(axis=0), axis=1)
            if near.any():
                self._elite[near.argmax()] = min(
                    self._elite[near.argmax()], sample, key=standing_of
                )
                return
        self._elite.append(sample)

    def _trim(self) -> None:
        self._elite = sorted(self._elite, key=standing_of)[: self._size]

    def ask(self, count: int) -> Floats | None:
        """None if there is no model."""
        self._trim()
        rng, dim, free = self._problem.rng, self._problem.dim, np.isinf(self._problem.levels)
        if (model := model_of(self._elite, dim)) is None:
            return None
        centre = best = self._elite[0].point
        if free.any():
            centre = model.minimum_near(best, 2 ** rng.uniform(-2, 1), free)
        where, width = rng.random((2, count, 1, 1))
        steps = rng.standard_normal((count, _CANDIDATES, dim)) @ model.factor.T / math.sqrt(dim)
        steps *= _WIDEST * (_NARROWEST / _WIDEST) ** width
        candidates = (np.where(where < _AROUND_THE_BEST, best, centre) + steps).clip(0, 1)
        points = self._screen.best(candidates, model)
        if np.any(centre != best):
            points[0] = centre
        return points
