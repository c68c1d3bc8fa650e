"""Levenberg-Marquardt from many starts: the global search behind `qevo.least_squares`.

Each descent takes trust-region steps (Moré, 1978) in the user's own units, so that parameters on
which the residuals depend linearly are found at once. The region is measured in the unit box, so
it follows each variable's scale.
"""

import itertools
import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Floats
from ..engine.driver import rows_from_units
from ..optimizer import Optimizer
from ..problem import LEAST_NOISE, Problem, Told
from ..space import Space
from .auto.optimizer import Auto

# Relative steps for differences. A simulator's own tolerance can swamp the first, so whenever a
# new best point is found, the next is tried from there.
_DIFFERENCES = (1.5e-8, 1e-5, 3e-3)
_FIRST_RADIUS, _LEAST_RADIUS = 0.2, 1e-14  # of the unit box
_CONVERGED = 1e-13  # a predicted gain, as a share of the sum of squares
_MIN_GAIN = 3e-3  # of the gap to the best point; after this many steps in a row that gain less,
_SLOW_STEPS = 6  # a descent is abandoned
_NEW_BEST = 1e-6  # a smaller relative gain is the same minimum again
_COARSEST, _AGREEMENT = 3e-2, 0.05  # a step that only confirms, and how well it must
_SPREADS = (0.03, 0.1, 0.2, math.inf)  # of the starts around a centre; inf is anywhere in the box

_Search = Generator[Floats, Told, "_Point"]


class _Point(NamedTuple):
    units: Floats
    residuals: Floats
    cost: float  # the sum of squares, or inf

    @classmethod
    def best_of(cls, told: Told) -> "_Point":
        row = told.order[0]
        return cls(told.points[row], told.residuals[row], told.values[row])


class LevenbergMarquardt(Optimizer):
    """For one search of `space`. It keeps the Jacobian of its best point, for standard errors."""

    detects_noise = True

    def __init__(self, space: Space) -> None:
        self._space = space
        self.jacobian: Floats | None = None

    def __repr__(self) -> str:
        return "LevenbergMarquardt()"

    def under_noise(self, problem: Problem) -> list[tuple[Optimizer, float, int]]:
        """Differences are of no use there."""
        return Auto().under_noise(problem)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        rng, dim = problem.rng, problem.dim
        first = _Point.best_of((yield problem.x0 if len(problem.x0) else problem.sample(5 * dim)))
        while first.cost == math.inf:
            first = _Point.best_of((yield rng.random((dim + 2, dim))))
        # The first values only tell how many residuals there are. A repeat also shows any noise.
        cost, first = first.cost, _Point.best_of((yield first.units[None]))
        if problem.stops_for_noise and abs(first.cost - cost) > LEAST_NOISE * cost:
            return
        best = yield from self._refine(first)
        again = _Point.best_of((yield best.units[None]))
        if problem.stops_for_noise and abs(again.cost - best.cost) > LEAST_NOISE * best.cost:
            return
        for spread, from_best in itertools.cycle(itertools.product(_SPREADS, (False, True))):
            centre = best.units if from_best else first.units
            starts = rng.random((dim + 2, dim))
            if spread < math.inf:
                starts = (centre + spread * rng.standard_normal(starts.shape)).clip(0, 1)
            start = _Point.best_of((yield starts))
            found = yield from self._descend(start, rng.choice(_DIFFERENCES), best.cost)
            if found.cost < (1 - _NEW_BEST) * best.cost:
                best = yield from self._refine(found)

    def _refine(self, point: _Point) -> _Search:
        for difference in _DIFFERENCES:
            point = yield from self._descend(point, difference, math.inf)
        yield from self._keep_jacobian(point)
        return point

    def _keep_jacobian(self, point: _Point) -> Generator[Floats, Told, None]:
        """By the finest step that the next coarser confirms. Rounding spoils finer ones."""
        self.jacobian, finer = None, None
        for difference in (*_DIFFERENCES, _COARSEST):
            J = yield from self._jacobian(point, *self._position(point.units), difference)
            if finer is not None:
                with np.errstate(over="ignore"):
                    gaps, sizes = np.linalg.norm([J - finer, J], axis=1)
                if sizes.any() and np.all(gaps <= _AGREEMENT * sizes):
                    self.jacobian = finer
                    return
            finer = J

    def _descend(self, point: _Point, difference: float, incumbent: float) -> _Search:
        radius, slow_steps, box = _FIRST_RADIUS, 0, self._space.box
        while 0 < point.cost < math.inf and slow_steps < _SLOW_STEPS:
            x, stretch = self._position(point.units)
            J = yield from self._jacobian(point, x, stretch, difference)
            gradient = point.residuals @ J
            held = (x <= box.low) & (gradient > 0) | (x >= box.high) & (gradient < 0)
            with np.errstate(over="ignore"):
                scaled = np.nan_to_num(J * np.where(held, 0.0, stretch)).clip(-1e150, 1e150)
            U, singular, Vt = np.linalg.svd(scaled, full_matrices=False)
            along = point.residuals @ U
            while True:
                coefficients = _trust_region_step(singular, along, radius)
                length = np.linalg.norm(coefficients)
                possible = _squares(along) - _squares(along + singular * coefficients)
                if not possible > _CONVERGED * point.cost:
                    return point
                moved = (x + stretch * (coefficients @ Vt)).clip(box.low, box.high)
                trial = _Point.best_of((yield self._units_of(moved[None])))
                predicted = point.cost - _squares(point.residuals + J @ (moved - x))
                gain = point.cost - trial.cost
                if not gain > 0.25 * abs(predicted):
                    radius = 0.25 * length
                elif gain > 0.75 * predicted:
                    radius = min(max(radius, 2 * length), 1.0)
                if gain > 0:
                    break
                if radius < _LEAST_RADIUS:
                    return point
            slow_steps = slow_steps + 1 if gain < _MIN_GAIN * (trial.cost - incumbent) else 0
            point = trial
        return point

    def _jacobian(
        self, point: _Point, x: Floats, stretch: Floats, difference: float
    ) -> Generator[Floats, Told, Floats]:
        """By differences toward the farther bound. A probe that fails gives a slope of 0."""
        box = self._space.box
        sizes = difference * np.clip(abs(x), 1e-2 * stretch, stretch)
        probes = x + np.diag(np.where(box.high - x > x - box.low, sizes, -sizes))
        units = np.where(np.eye(len(x), dtype=bool), self._units_of(probes), point.units)
        told = yield units
        with np.errstate(all="ignore"):
            J = (told.residuals - point.residuals).T / (self._decode(told.points).diagonal() - x)
        J[:, ~np.isfinite(J).all(axis=0)] = 0.0
        return J

    def _position(self, units: Floats) -> tuple[Floats, Floats]:
        """x, and its derivative with respect to the unit coordinates."""
        below, above = np.maximum(units - 1e-6, 0), np.minimum(units + 1e-6, 1)
        x, low, high = self._decode(np.array([units, below, above]))
        return x, (high - low) / (above - below)

    def _decode(self, units: Floats) -> Floats:
        return rows_from_units(self._space, units)[:, self._space.box.column]

    def _units_of(self, points: Floats) -> Floats:
        rows = self._space.blank_rows(len(points))
        rows[:, self._space.box.column] = points
        return self._space.units_of(rows)


def _squares(residuals: Floats) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(residuals @ residuals)


def _trust_region_step(singular: Floats, along: Floats, radius: float) -> Floats:
    """The least-squares step no longer than about `radius`, along the right singular vectors.

    The damping λ is found by Newton's method on 1/‖p(λ)‖, which is nearly linear (Hebden).
    """
    step, usable = np.zeros(len(singular)), singular > 1e-15 * singular[0]
    if not usable.any():
        return step
    s, damping = singular[usable] / singular[0], 0.0
    with np.errstate(all="ignore"):
        pull = -s * along[usable] / singular[0]
        for _ in range(30):
            p = pull / (s**2 + damping)
            length = np.linalg.norm(p)
            if not length > 1.1 * radius:
                break
            damping += (length / radius - 1) / np.sum((p / length) ** 2 / (s**2 + damping))
    step[usable] = np.nan_to_num(p, posinf=0.0, neginf=0.0)
    return step
