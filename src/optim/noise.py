"""Searching a noisy objective, whose lowest value is mostly luck.

The algorithm searches on averages. Then a few candidates race on new evaluations, and the winner
is evaluated afresh, so that no choice rests on the values that are reported.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import Floats
from .engine import phases
from .engine.driver import rows_from_units
from .engine.records import Ledger
from .engine.visited import Visited
from .problem import Problem, Told
from .space import Space

_RACE_SHARE, _REPORT_SHARE, _LEAST_REPORTED = 0.08, 0.04, 8  # of the budget; and evaluations
_WINDOWS, _LUCKIEST = 6, 6  # candidates
_LEAD = 1.5  # standard errors by which a rival must beat the favourite
_MOST_TERMS = 500


class Estimate(NamedTuple):
    """Of the value to be minimised, at the last point evaluated."""

    mean: float
    error: float
    violation: float
    evaluations: int


class Averaging:
    """Runs `algorithm` under noise. It needs a budget of one more than it spends, so that it is
    told of its last batch.

    Given the `earlier_value` of its starting point, it ends at once if that comes again.
    """

    is_compiled = False

    def __init__(
        self,
        algorithm: Any,
        space: Space,
        earlier_value: float | None,
        target: float,
        patience: float,
    ) -> None:
        self._algorithm, self._space, self._earlier_value = algorithm, space, earlier_value
        self._stopping = {"target": target, "patience": patience}
        self.found_noise = earlier_value is None
        self.estimate: Estimate | None = None

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        budget = problem.max_evals - 1
        self._seen: list[Floats] = []  # each row is a point, its value and its violation
        if len(problem.x0):
            told = yield from self._evaluate(problem.x0[:budget], 1)
            if self._earlier_value is not None and not _differ(self._earlier_value, told.item(0)):
                return
            budget -= len(told)
        self.found_noise = True
        reported = min(max(int(_REPORT_SHARE * budget), _LEAST_REPORTED), (budget + 3) // 4)
        raced = int(_RACE_SHARE * budget)
        for algorithm, share, repeats in self._algorithm.under_noise(problem):
            yield from self._search(
                algorithm, int(share * (budget - reported - raced)), repeats, problem
            )
        if not self._seen:
            yield from self._evaluate(problem.sample(1)[:1], 1)
        left = problem.max_evals - 1 - sum(map(len, self._seen))
        raced = min(raced, max(left - reported, 0))
        winner = yield from self._race(_candidates(np.vstack(self._seen), problem), raced)
        left = problem.max_evals - 1 - sum(map(len, self._seen))
        if count := min(left, 3 * reported + len(winner)):  # more is left if a search stopped early
            values, violations = (yield from self._evaluate(winner[None], count))[0].T
            self.estimate = _estimate(values, violations)

    def _evaluate(self, points: Floats, repeats: int) -> Generator[Floats, Told, Floats]:
        """Each point's value and violation, as (point, repeat, 2)."""
        told = yield points.repeat(repeats, axis=0)
        self._seen.append(np.column_stack([told.points, told.values, told.violations]))
        return self._seen[-1][:, -2:].reshape(len(points), repeats, 2)

    def _search(
        self, algorithm: Any, budget: int, repeats: int, problem: Problem
    ) -> Generator[Floats, Told, None]:
        """Each point is evaluated `repeats` times on average: once at first, and then ever more."""
        space, points = self._space, budget // repeats
        if not points:
            return
        starts = space.starts
        if len(self._seen) > 1:
            starts = rows_from_units(space, _best_mean(np.vstack(self._seen), 0.05)[None])
        elif self._seen:
            starts = rows_from_units(space, self._seen[0][:, :-2])
        width = min(problem.n_constraints, 1)
        ledger = Ledger.empty(space.blank_rows(1), points, **self._stopping)
        setting = phases.Setting(space, width, ledger, Visited.empty(space, 0))
        seed = int(problem.rng.integers(2**63))
        phase = phases.begin(
            algorithm, setting, phases.Outset(0, points, starts.tolist(), seed, True)
        )
        left, size = points, phase.run.batch.now["size"].item()
        while size:
            wanted = 1 + round(2 * (repeats - 1) * (1 - (left - size / 2) / points))
            count = min(wanted, (budget - (left - size)) // size)
            told = yield from self._evaluate(phase.run.batch.points[:size], count)
            phase.outputs[:size] = _means(told)[:, : 1 + width]
            budget, left, size = budget - count * size, left - size, phase.step()

    def _race(self, candidates: Floats, budget: int) -> Generator[Floats, Told, Floats]:
        """Successive halving. The first candidate is the favourite, and stays to the end, since
        it rests on far more evaluations than the race can make."""
        candidates = candidates[: budget // 6]
        if len(candidates) < 2:
            return _best_mean(np.vstack(self._seen), 0.1)
        rounds, told = math.ceil(math.log2(len(candidates))), np.zeros((len(candidates), 0, 2))
        for left in range(rounds, 0, -1):
            repeats = max(budget // left // len(candidates), 1)
            told = np.hstack([told, (yield from self._evaluate(candidates, repeats))])
            budget -= repeats * len(candidates)
            order = np.lexsort(_means(told).T)
            kept = [0, *order[order > 0][: max(len(order) // 2 - 1, 1)]]
            candidates, told = candidates[kept], told[kept]
        favourite, rival = (_estimate(*one.T) for one in told[:2])
        lead = _LEAD * np.nan_to_num(math.hypot(favourite.error, rival.error))
        beaten = (rival.violation, rival.mean + lead) < (favourite.violation, favourite.mean)
        return candidates[1 if beaten else 0]


def _differ(a: float, b: float) -> bool:
    """A failure is no noise, and nor is the rounding of a sum taken in another order."""
    return math.isfinite(a - b) and not math.isclose(a, b, rel_tol=1e-9)


def _means(told: Floats) -> Floats:
    """Over the repeats that gave a number. With none, the value and the violation are inf."""
    worked = np.isfinite(told[..., 1:])
    with np.errstate(all="ignore"):
        means = np.where(worked, told, 0.0).sum(axis=1) / worked.sum(axis=1)
    return np.where(np.isnan(means), np.inf, means)


def _estimate(values: Floats, violations: Floats) -> Estimate:
    mean, violation = _means(np.column_stack([values, violations])[None])[0].tolist()
    worked = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        error = worked.std(ddof=1) / math.sqrt(len(worked)) if len(worked) > 1 else math.nan
    return Estimate(mean, float(error), violation, len(worked))


def _ranked(seen: Floats) -> Floats:
    return seen[np.lexsort(seen[:, -2:].T)]


def _best_mean(seen: Floats, share: float) -> Floats:
    """The centre of the best points, in which their luck averages out."""
    return _ranked(seen)[: math.ceil(share * len(seen)), :-2].mean(axis=0)


def _candidates(seen: Floats, problem: Problem) -> Floats:
    """The most promising first: a model's minimum, centres of good points, and single points."""
    late = seen[len(seen) * 3 // 5 :]
    centres = [_best_mean(window, 0.5) for window in np.array_split(seen, min(_WINDOWS, len(seen)))]
    singles = _best_singles(seen, problem)
    found = [*_model_minimum(late), _best_mean(late, 0.5), singles[0], *centres[::-1], *singles[1:]]
    points = _snapped(np.array(singles if np.isfinite(problem.levels).all() else found), problem)
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def _snapped(points: Floats, problem: Problem) -> Floats:
    """Each discrete variable at the middle of its step."""
    whole, points = np.isfinite(problem.levels), points.copy()
    levels = problem.levels[whole]
    points[:, whole] = (np.minimum(np.floor(points[:, whole] * levels), levels - 1) + 0.5) / levels
    return points


def _best_singles(seen: Floats, problem: Problem) -> Floats:
    """By the mean of each point's repeats, less what luck could explain."""
    points, groups, counts = np.unique(
        _snapped(seen[:, :-2], problem), axis=0, return_inverse=True, return_counts=True
    )
    with np.errstate(all="ignore"):
        means, violations = (np.bincount(groups, column) / counts for column in seen[:, -2:].T)
        squares = (seen[:, -2] - means[groups])[counts[groups] > 1] ** 2
        variance = np.median(squares[np.isfinite(squares)]) if np.isfinite(squares).any() else 0.0
        cautious = means + 3 * np.sqrt(variance / counts)
    return points[np.lexsort([cautious, violations])[: 2 * _LUCKIEST]]


def _model_minimum(seen: Floats) -> list[Floats]:
    """Of a quadratic fitted to these points, kept among them. None if there are too few."""
    seen = seen[(seen[:, -1] == 0) & (abs(seen[:, -2]) < 1e150)]
    dim = seen.shape[1] - 2
    rows, columns = np.triu_indices(dim if dim * dim < 2 * _MOST_TERMS else 0)
    if not len(rows) or len(seen) < 10 * (len(rows) + dim):
        return []
    seen = _ranked(seen[-20_000:])
    seen = seen[: len(seen) * 49 // 50]  # a few far points would otherwise decide the fit
    centre = seen[:, :-2].mean(axis=0)
    U, spreads, axes = np.linalg.svd(seen[:, :-2] - centre, full_matrices=False)
    Z = U * math.sqrt(len(seen))  # whitened
    design = np.column_stack([Z, Z[:, rows] * Z[:, columns], np.ones(len(Z))])
    coefficients = np.linalg.lstsq(design, seen[:, -2])[0]
    H = np.zeros((dim, dim))
    H[rows, columns] = coefficients[dim:-1]
    curvatures, directions = np.linalg.eigh(H + H.T)
    if not curvatures[-1] > 0:
        return []
    step = -(coefficients[:dim] @ directions) / np.maximum(curvatures, 0.2 * curvatures[-1])
    z = directions @ step.clip(-2, 2)
    return [(centre + (z * spreads / math.sqrt(len(seen))) @ axes).clip(0, 1)]
