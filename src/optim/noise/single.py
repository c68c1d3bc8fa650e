"""Searching a noisy objective, whose lowest value is mostly luck.

The algorithm searches on averages. Then a few candidates race on new evaluations, and the winner
is evaluated afresh, so that no choice rests on the values that are reported.
"""

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Floats
from ..engine import phases
from ..engine.driver import rows_from_units
from ..engine.records import Ledger, is_satisfied
from ..engine.visited import Visited
from ..problem import LEAST_NOISE, Problem, Told
from ..space import Space

_RACE_SHARE, _REPORT_SHARE, _LEAST_REPORTED = 0.08, 0.04, 8  # of the budget; and evaluations
_WINDOWS, _LUCKIEST = 6, 6  # candidates
_LEAD = 1.5  # standard errors by which a rival must beat the favourite
_MOST_TERMS, _MOST_TESTS = 500, 12


class Estimate(NamedTuple):
    """Of the value to be minimised, at the last point evaluated."""

    mean: float
    error: float
    violation: float
    evaluations: int


class Averaging:
    """Runs `algorithm` under noise. It needs a budget of one more than it spends, so that it is
    told of its last batch.

    Given the `earlier` value and violation of its starting point, it ends at once if they recur.
    """

    is_compiled = False

    def __init__(
        self,
        algorithm: Any,
        space: Space,
        earlier: list[float] | None,
        target: float,
        patience: float,
    ) -> None:
        self._algorithm, self._space, self._earlier = algorithm, space, earlier
        self._stopping = {"target": target, "patience": patience}
        self.found_noise = earlier is None
        self.reason = "the search ended"
        self._most_left = math.inf
        self.estimate: Estimate | None = None

    def suited_to(self, problem: Problem) -> "Averaging":
        return self

    def hurry(self, evaluations: int) -> None:
        """End the search after this batch, and spend no more than this on the rest."""
        self._most_left = min(self._most_left, evaluations)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        budget = problem.max_evals - 1
        self._seen: list[Floats] = []  # each row is a point, its value and its violation
        if self._earlier is not None:
            # A count or a rate can repeat by chance. A discrete space is promised just one repeat.
            repeats = 1 if self._space.box.whole.all() else min(1 + budget // 50, _MOST_TESTS)
            told = yield problem.x0.repeat(repeats, axis=0)
            self._seen.append(np.column_stack([told.points, told.values, told.violations]))
            if not (_differ(self._earlier, self._seen[0][:, -2:]) or _vary(told.residuals)):
                return
            if len(problem.known.points) and self._spent < budget:  # the test was made elsewhere
                yield from self._evaluate(problem.known.points[problem.known.order[:1]], 1)
        elif len(problem.x0):
            yield from self._evaluate(problem.x0[:budget], 1)
        self.found_noise, budget = True, budget - self._spent
        reported = min(max(int(_REPORT_SHARE * budget), _LEAST_REPORTED), budget // 12 + 1)
        searched = budget - reported - int(_RACE_SHARE * budget)
        for algorithm, share, repeats in self._algorithm.under_noise(problem):
            if self._most_left == math.inf:
                yield from self._search(algorithm, int(share * searched), repeats, problem)
        if not self._seen:
            yield from self._evaluate(problem.sample(1)[:1], 1)
        # A search that ended early needs no longer a race than its own length calls for.
        usual = 2 * _LEAST_REPORTED + 2 * (_RACE_SHARE + _REPORT_SHARE) * self._spent
        left = int(min(problem.max_evals - 1 - self._spent, usual, self._most_left))
        ends_at, raced = self._spent + left, max(min(2 * left // 3, left - _LEAST_REPORTED), 0)
        winner = yield from self._race(problem, raced)
        if ends_at > self._spent:
            values, violations = (yield from self._evaluate(winner[None], ends_at - self._spent))[
                0
            ].T
            self.estimate = estimate_of(values, violations)

    @property
    def _spent(self) -> int:
        return sum(map(len, self._seen))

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
        if points < 1:
            return
        starts = space.starts
        if len(self._seen) > 1:
            starts = rows_from_units(space, _best_singles(np.vstack(self._seen), problem)[:1])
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
        while size and self._most_left == math.inf:
            wanted = 1 + round(2 * (repeats - 1) * (1 - (left - size / 2) / points))
            count = min(wanted, (budget - (left - size)) // size)
            told = yield from self._evaluate(phase.run.batch.points[:size], count)
            phase.outputs[:size] = _means(told)[:, : 1 + width]
            budget, left, size = budget - count * size, left - size, phase.step()
        if is_satisfied(ledger):
            self.reason = (
                "reached the target" if ledger.now["reached_target"] else "ran out of patience"
            )
            self.hurry(problem.max_evals)

    def _race(self, problem: Problem, budget: int) -> Generator[Floats, Told, Floats]:
        """Successive halving. The first candidate is the favourite, and stays to the end, since
        it rests on far more evaluations than the race can make."""
        seen = np.vstack(self._seen)
        singles = _best_singles(seen, problem)
        candidates = _candidates(seen, singles, problem)[: budget // 6]
        if len(candidates) < 2:
            return singles[0]
        rounds, told = math.ceil(math.log2(len(candidates))), np.zeros((len(candidates), 0, 2))
        for left in range(rounds, 0, -1):
            repeats = max(budget // left // len(candidates), 1)
            told = np.hstack([told, (yield from self._evaluate(candidates, repeats))])
            budget -= repeats * len(candidates)
            order = np.lexsort(_means(told).T)
            kept = [0, *order[order > 0][: max(len(order) // 2 - 1, 1)]]
            candidates, told = candidates[kept], told[kept]
        favourite, rival = (estimate_of(*one.T) for one in told[:2])
        lead = _LEAD * float(np.nan_to_num(math.hypot(favourite.error, rival.error)))
        beaten = (rival.violation, float(rival.mean) + lead) < (favourite.violation, favourite.mean)
        return candidates[1 if beaten else 0]


def _differ(earlier: list[float], again: Floats) -> bool:
    """A failure is no noise."""
    value, violation = earlier
    with np.errstate(invalid="ignore", over="ignore"):
        changes = abs(again - earlier)
    least = LEAST_NOISE * np.array([abs(value), 1 + violation])
    return bool(np.any(np.isfinite(changes) & (changes > least)))


def _vary(repeats: Floats) -> bool:
    """Even a constraint that holds each time."""
    with np.errstate(invalid="ignore"):
        return bool(np.any(np.ptp(repeats, axis=0) > LEAST_NOISE * (1 + abs(repeats[0]))))


def _means(told: Floats) -> Floats:
    """Over the repeats that gave a number. With none, the value and the violation are inf."""
    worked = np.isfinite(told[..., 1:])
    with np.errstate(all="ignore"):
        means = np.where(worked, told, 0.0).sum(axis=1) / worked.sum(axis=1)
    return np.where(np.isnan(means), np.inf, means)


def estimate_of(values: Floats, violations: Floats) -> Estimate:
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


def _candidates(seen: Floats, singles: Floats, problem: Problem) -> Floats:
    """The most promising first: a model's minimum, centres of good points, and single points."""
    late = seen[len(seen) * 3 // 5 :]
    centres = [_best_mean(window, 0.5) for window in np.array_split(seen, min(_WINDOWS, len(seen)))]
    likeliest = [*_model_minimum(late), _best_mean(late, 0.5)]
    found = [likeliest[0], singles[0], *likeliest[1:], *centres[::-1], *singles[1:]]
    points = _snapped(np.array(singles if np.isfinite(problem.levels).all() else found), problem)
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def _snapped(points: Floats, problem: Problem) -> Floats:
    """Each discrete variable at the middle of its step."""
    whole, points = np.isfinite(problem.levels), points.copy()
    for start, stop in problem.permutations:
        places = points[:, start:stop].argsort(kind="stable").argsort()
        points[:, start:stop] = (places + 0.5) / (stop - start)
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
