"""`auto` for several objectives on a small budget: a surrogate screens many offspring for each
one that is evaluated."""

from collections.abc import Generator
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ....numerics.arrays import Floats
from ....numerics.rng import Rng, new_rng
from ...optimizer import Optimizer
from ...problem import Problem, Told
from .. import cma
from ..steady_state.radial_basis import RadialBasisModel
from .archive import Archive, absorb, new_archive
from .variables import Variables
from .variation import Variation, breed, new_variation

_BROOD, _GENERATIONS = 100, 3  # on the surrogate, for each batch
_MOST_BATCHES, _LEAST_BATCH = 80, 3
_UNSCREENED = 0.15  # the share of offspring that are evaluated whatever the surrogate says
_LEAST_DISTANCE = 1e-3  # from any earlier point
_MOST_MEMBERS, _MOST_FITTED = 200, 300


class Surrogate:
    """The objectives and the constraints, each compressed by asinh so that outliers do no harm."""

    def __init__(self, archive: Archive, points: Floats, outputs: Floats) -> None:
        m, succeeded = len(archive.scale), np.isfinite(outputs).all(axis=1)
        self._m, self._tree, self._failed = m, KDTree(points), np.flatnonzero(~succeeded)
        members = KDTree(archive.points[: archive.now[0]["size"]])
        points, outputs = points[succeeded], outputs[succeeded]
        fitted = members.query(points)[0].argsort(kind="stable")[:_MOST_FITTED]
        points, outputs = points[fitted], outputs[fitted]
        self._origin = np.append(outputs[:, :m].min(axis=0), np.zeros(outputs.shape[1] - m))
        self._scale = np.median(abs(outputs - self._origin), axis=0)
        self._scale[self._scale == 0] = 1.0
        compressed = np.arcsinh((outputs - self._origin) / self._scale)
        self._extent = abs(compressed).max(axis=0)
        self._model = RadialBasisModel(points, compressed)

    @np.errstate(over="ignore")  # a penalty may be the largest float
    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Objectives and violations. Nothing is to gain at an earlier point, or near a failure."""
        compressed = self._model.predict(self._model.whitened(points)).clip(-2, 2) * self._extent
        outputs = self._origin + self._scale * np.sinh(compressed.clip(-50, 50))
        violations = outputs[:, self._m :].clip(0).sum(axis=1)
        distances, nearest = self._tree.query(points)
        violations[(distances < _LEAST_DISTANCE) | np.isin(nearest, self._failed)] = np.inf
        return np.ascontiguousarray(outputs[:, : self._m]), violations


@dataclass(frozen=True)
class ParetoScreening(Optimizer):
    is_multiobjective = True

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        dim, m, rng = problem.dim, problem.n_objectives, new_rng(problem.rng)
        proposed = cma.initial_design(problem, max(6, min(2 * dim + 2, problem.max_evals // 4)))
        archive = new_archive(_MOST_MEMBERS, 1, proposed.copy(), m)
        variation = new_variation(Variables.of(problem), _BROOD)
        points, outputs = np.zeros((0, dim)), np.zeros((0, m + problem.n_constraints))
        size = max(_LEAST_BATCH, problem.max_evals // _MOST_BATCHES)
        news = [problem.known] if len(problem.known.points) else []
        while True:
            for told in [*news, (yield proposed)]:
                scores = told.points, told.objectives, told.violations
                absorb(archive, *map(np.ascontiguousarray, scores))
                points = np.vstack([points, told.points])
                outputs = np.vstack([outputs, np.hstack([told.objectives, told.residuals])])
            news = []
            if np.isfinite(outputs).all(axis=1).sum() < 4:
                proposed = problem.rng.random((size, dim))
                continue
            surrogate = Surrogate(archive, points, outputs)
            children, objectives, violations = _evolve(archive, variation, surrogate, rng)
            proposed = children[_most_promising(archive, objectives, violations, size)]
            unscreened = np.flatnonzero(problem.rng.random(size) < _UNSCREENED)
            proposed[unscreened] = children[unscreened]


def _evolve(archive: Archive, variation: Variation, surrogate: Surrogate, rng: Rng) -> list[Floats]:
    """Every child of a few generations on the surrogate, with its predictions."""
    imagined, broods = deepcopy(archive), []
    for _ in range(_GENERATIONS):
        children = np.zeros((_BROOD, archive.points.shape[1]))
        breed(variation, imagined, children, rng)
        broods.append((children, *surrogate.predict(children)))
        absorb(imagined, *broods[-1])
    return [np.concatenate(arrays) for arrays in zip(*broods, strict=True)]


def _most_promising(
    archive: Archive, objectives: Floats, violations: Floats, count: int
) -> list[int]:
    """The least violating and then, in turn, the farthest ahead of the front and of each other."""
    scaled, now = (objectives - archive.ideal) / archive.scale, archive.now[0]
    front = archive.objectives[:, : now["size"] if now["violation"] == 0 else 0]
    leads = (front - scaled[:, :, None]).max(axis=1).min(axis=1, initial=np.inf)
    chosen, violations = [], violations.copy()
    for _ in range(count):
        chosen.append(best := np.lexsort((-leads, violations))[0])
        leads = np.minimum(leads, (scaled[best] - scaled).max(axis=1))
        violations[(scaled == scaled[best]).all(axis=1)] = np.inf
    return chosen
