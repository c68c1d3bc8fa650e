"""Evaluated points, and choosing among candidates by a model of them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ....numerics.arrays import Floats
from ...engine.driver import rows_from_units
from ...problem import Problem, Told
from ...saving.evaluations import keys_of
from .radial_basis import RadialBasisModel

MOST_MODELLED = 60  # variables


class Sample(NamedTuple):
    standing: tuple[float, float]  # the violation, then the value
    point: Floats
    outputs: Floats  # the value, then the constraints


def samples_of(told: Told) -> list[Sample]:
    if not len(told.points):
        return []
    standings = zip(told.violations.tolist(), told.values.tolist(), strict=True)
    return list(map(Sample, standings, told.points, np.column_stack([told.values, told.residuals])))


def standing_of(sample: Sample) -> tuple[float, float]:
    return sample.standing


def model_of(samples: Iterable[Sample], dim: int) -> RadialBasisModel | None:
    """None if there are too few, or too many variables."""
    if dim > MOST_MODELLED or not (samples := list(samples)):
        return None
    points, outputs = np.array([s.point for s in samples]), np.array([s.outputs for s in samples])
    usable = (abs(outputs) < 1e150).all(axis=1)
    if np.count_nonzero(usable) < dim + 3:
        return None
    return RadialBasisModel(points[usable], outputs[usable])


class Screen:
    """In a discrete space it remembers the points chosen, so as to choose none again."""

    def __init__(self, problem: Problem) -> None:
        self._space, self._whole = problem.space, np.isfinite(problem.levels)
        self._chosen: set[bytes] = set()

    def snapped(self, points: Floats) -> Floats:
        """Each discrete variable at the middle of its step."""
        if not self._whole.any():
            return points
        rows = rows_from_units(self._space, points.reshape(-1, len(self._whole)))
        return np.where(self._whole, self._space.units_of(rows).reshape(points.shape), points)

    def best(self, candidates: Floats, model: RadialBasisModel | None) -> Floats:
        """The most promising of each group, from shape (groups, candidates, dim)."""
        candidates = self.snapped(candidates)
        groups, size, dim = candidates.shape
        points, ranking = candidates.reshape(-1, dim), np.zeros((3, groups * size))
        if model is not None:
            outputs = model.predict(model.whitened(points))
            ranking[:2] = outputs[:, 0], outputs[:, 1:].clip(0).sum(axis=1)
        if self._whole.all():
            ranking[2] = [key in self._chosen for key in keys_of(points)]
        chosen = candidates[np.arange(groups), np.lexsort(ranking.reshape(3, groups, size))[:, 0]]
        if self._whole.all():
            self._chosen.update(keys_of(chosen))
        return chosen
