"""`auto` for several objectives under equalities: NSGA-II, with each offspring made feasible.

Variation alone almost never lands on an equality. So an offspring is first projected onto the
constraints, as linearised at the nearest earlier point, which is exact where they are linear. While
it is still infeasible, it takes Newton steps with Broyden's update of that Jacobian.
"""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....numerics.arrays import Flags, Floats
from ....numerics.rng import new_rng
from ...fronts.equalities import find_equalities
from ...optimizer import Optimizer
from ...population import Batch
from ...problem import Problem, Told
from .nsga2 import NSGA2

_MOST_STEPS = 8  # for one offspring
_MOST_CHANGES = 8  # of the active set, within one step
_DIFFERENCE = _MARGIN = 1e-6
_GENERATIONS_REMEMBERED = 3


class Linearised(NamedTuple):
    """The constraints at some points."""

    points: Floats
    residuals: Floats
    jacobians: Floats  # (point, constraint, variable)

    def at(self, rows: np.ndarray | slice) -> "Linearised":
        return Linearised(*(array[rows] for array in self))

    def then(self, other: "Linearised") -> "Linearised":
        return Linearised(*map(np.concatenate, zip(self, other, strict=True)))

    def predicted_at(self, points: Floats) -> "Linearised":
        change = np.einsum("ncd,nd->nc", self.jacobians, points - self.points)
        return Linearised(points, self.residuals + change, self.jacobians)

    def updated_by(self, told: Told) -> "Linearised":
        """Broyden's update. A point that failed keeps its prediction."""
        steps, predicted = told.points - self.points, self.predicted_at(told.points).residuals
        residuals = np.where(np.isfinite(told.residuals), told.residuals, predicted)
        squares = (steps**2).sum(axis=1, keepdims=True)
        directions = steps / np.where(squares > 1e-20, squares, np.inf)  # less is only rounding
        change = (residuals - predicted)[:, :, None] * directions[:, None]
        return Linearised(told.points, residuals, self.jacobians + change)


@dataclass(frozen=True)
class Repairing(Optimizer):
    margins: tuple[float, ...]
    """By how much a step aims to satisfy each constraint: for an equality, to its middle."""

    is_multiobjective = True

    @classmethod
    def of(cls, problem: Problem) -> "Repairing | None":
        """If the known results show an equality, and some variable is continuous."""
        found = find_equalities(problem.known.residuals)
        if not found or np.isfinite(problem.levels).all():
            return None
        margins = {one.column: one.half_width for one in found}
        return cls(tuple(margins.get(k, _MARGIN) for k in range(problem.n_constraints)))

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        genetic = NSGA2(pop_size=int(np.clip(problem.max_evals // 200, 12, 100)))
        (state, capacity), (ask, tell) = genetic.prepare(problem), genetic.kernels
        shape = capacity, problem.dim, problem.n_constraints
        batch = Batch.empty(*shape, problem.max_evals, new_rng(problem.rng), problem.n_objectives)
        earlier: Linearised | None = None
        while True:
            size = batch.now["size"] = ask(state, batch)
            points = _at_levels(batch.points[:size], problem.levels)
            if earlier is not None:
                distances = (earlier.points**2).sum(axis=1) - 2 * points @ earlier.points.T
                nearest = earlier.at(distances.argmin(axis=1))
                points = self._projected(nearest.predicted_at(points), problem)
            told = yield points
            _store(batch, np.arange(size), told)
            if earlier is None and np.isfinite(told.violations).any():
                earlier = yield from _differences(told, problem)
                nearest = earlier.at(np.zeros(size, int))
            if earlier is not None:
                found = yield from self._repaired(nearest.updated_by(told), batch, problem)
                feasible = found.at(batch.violations[:size] == 0)
                latest = slice(-_GENERATIONS_REMEMBERED * size, None)
                # If none could be repaired, the Jacobians have drifted, so they are found afresh.
                earlier = earlier.then(feasible).at(latest) if len(feasible.points) else None
            batch.now["spent"] += size
            tell(state, batch)

    def _repaired(
        self, found: Linearised, batch: Batch, problem: Problem
    ) -> Generator[Floats, Told, Linearised]:
        """Step the batch's infeasible rows, in place."""
        violations = batch.violations[: len(found.points)]
        least, setbacks = violations.copy(), np.zeros(len(violations))
        for _ in range(_MOST_STEPS):
            rows = np.flatnonzero((violations > 0) & (violations < np.inf) & (setbacks < 2))
            points = self._projected(found.at(rows), problem)
            moves = (points != found.points[rows]).any(axis=1)
            if not len(rows := rows[moves]):
                break
            told = yield points[moves]
            for array, new in zip(found, found.at(rows).updated_by(told), strict=True):
                array[rows] = new
            _store(batch, rows, told)
            setbacks[rows] += told.violations > 0.7 * least[rows]
            least = np.minimum(least, violations)
        return found

    def _projected(self, start: Linearised, problem: Problem) -> Floats:
        """The shortest step of the continuous variables. A constraint that would be violated joins
        the active set, and a variable that meets a bound stays there."""
        here, active = start, np.zeros(start.residuals.shape, np.bool_)
        movable: Flags = np.tile(np.isinf(problem.levels), (len(start.points), 1))
        for _ in range(_MOST_CHANGES):
            violated = here.residuals > 0
            if not violated.any():
                break
            active |= violated
            J = here.jacobians * active[:, :, None] * movable[:, None]
            norms = np.linalg.norm(J, axis=2)
            norms[norms == 0] = np.inf
            wanted = -(here.residuals + self.margins) / norms * violated.any(axis=1, keepdims=True)
            inverse = np.linalg.pinv(J / norms[:, :, None], 1e-6)
            points = here.points + np.einsum("ndc,nc->nd", inverse, wanted)
            movable &= (points >= 0) & (points <= 1)
            here = here.predicted_at(points.clip(0, 1))
        return here.points


def _differences(told: Told, problem: Problem) -> Generator[Floats, Told, Linearised]:
    """Forward differences at the least violating point; by one level, for a whole number."""
    row = told.violations.argmin()
    point, residuals = told.points[row], told.residuals[row]
    steps = np.copysign(np.maximum(_DIFFERENCE, 1 / problem.levels), 0.5 - point)
    beside = yield point + np.diag(steps)
    with np.errstate(invalid="ignore"):
        J = np.nan_to_num((beside.residuals - residuals).T / steps, posinf=0.0, neginf=0.0)
    return Linearised(point[None], np.nan_to_num(residuals, neginf=-1.0)[None], J[None])


def _at_levels(points: Floats, levels: Floats) -> Floats:
    points, whole = points.copy(), np.isfinite(levels)
    counts = levels[whole]
    points[:, whole] = (np.minimum(np.floor(points[:, whole] * counts), counts - 1) + 0.5) / counts
    return points


def _store(batch: Batch, rows: np.ndarray, told: Told) -> None:
    batch.points[rows], batch.objectives[rows] = told.points, told.objectives
    batch.values[rows], batch.violations[rows] = told.values, told.violations
