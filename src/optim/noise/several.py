"""Searching several noisy objectives, whose non-dominated values are mostly luck.

The algorithm searches on averages. Candidates from all along its front are evaluated again, and
the better half once more. Only those last values are reported. Noise that is slight beside the
front's range is only measured, since a full front of single values is then the better answer.
"""

import math
from collections import deque
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Floats, Ints
from ..engine import phases
from ..engine.archive import Archive
from ..engine.driver import rows_from_units
from ..engine.records import Ledger, is_satisfied
from ..engine.visited import Visited
from ..fronts.geometry import spread
from ..problem import LEAST_NOISE, Problem, Told
from ..space import Space

MEASURED_SHARE = 0.3  # of the budget; a third of it is for the race
LEAST_REPEATS, _MOST_TESTS = 3, 4
MOST_SEEN, _NEIGHBOURS = 5_000, 8
_MOST_BATCH = 20_000
_SLIGHT = 0.01  # a standard deviation, as a share of the front's range
_FIRST_CHECK = 0.2  # of the search


class Averages(NamedTuple):
    """Of repeated evaluations, a row for each point. The objectives are all to be minimised."""

    points: Floats
    objectives: Floats
    errors: Floats  # the standard errors of those
    residuals: Floats
    violations: Floats

    @classmethod
    def of(cls, points: Floats, outputs: Floats, allowances: Floats) -> "Averages":
        """From (point, repeat, output). A point is feasible if its constraints hold on average."""
        (means, errors), m = _means_and_errors(outputs), outputs.shape[2] - len(allowances)
        violations = np.where(means[:, m:] <= allowances, 0.0, means[:, m:]).sum(axis=1)
        violations[~np.isfinite(means).all(axis=1)] = np.inf
        return cls(points, means[:, :m], errors[:, :m], means[:, m:], violations)

    def at(self, rows: Ints) -> "Averages":
        return Averages(*(array[rows] for array in self))

    def non_dominated(self) -> Ints:
        return np.flatnonzero(_ranks(self.objectives, self.violations) == 0)

    def best(self, count: int) -> Ints:
        return _best(self.objectives, self.violations, count)


class FrontEstimate(NamedTuple):
    """The feasible points whose means no other's dominate."""

    rows: Floats
    averages: Averages
    repeats: int


class FrontAveraging:
    """As `Averaging`. `earlier` holds its starting point's objectives and constraints, and
    `archive` is the search's own."""

    is_compiled, is_multiobjective = False, True

    def __init__(
        self,
        algorithm: Any,
        space: Space,
        earlier: list[float] | None,
        archive: Archive,
        patience: float,
    ) -> None:
        self._algorithm, self._space, self._earlier = algorithm, space, earlier
        self._allowances, self._patience = archive.allowances, patience
        self.found_noise, self.reason = earlier is None, "spent its budget"
        self.estimate: FrontEstimate | None = None
        self.slight_noise: Floats | None = None
        """Each objective's standard deviation, if none was worth averaging."""
        self._spent, self._most_left = 0, math.inf

    def suited_to(self, problem: Problem) -> "FrontAveraging":
        return self

    def hurry(self, evaluations: int) -> None:
        """End the search after this batch, and spend no more than this on the rest."""
        self._most_left = min(self._most_left, evaluations)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        budget, starts = problem.max_evals - 1, problem.x0
        if self._earlier is not None:
            # A count or a rate can repeat by chance. A discrete space is promised just one repeat.
            repeats = 1 if self._space.box.whole.all() else min(1 + budget // 500, _MOST_TESTS)
            told = yield starts.repeat(repeats, axis=0)
            if not _differ(np.array(self._earlier), told):
                return
            self.found_noise, self._spent, starts = True, repeats, starts[:0]
        seen = yield from self._search(problem, starts)
        left = budget - self._spent
        if self._most_left < math.inf:  # a short search needs no long race
            left = int(min(left, self._most_left, self._spent))
        count = front_size(left)
        if count < 1 or not len(seen.points) or self.slight_noise is not None:
            return
        raced = seen.points[candidates(seen, 2 * count)]
        repeats = max(left // 3 // len(raced), 1)
        race = yield from self._evaluate(raced, repeats)
        chosen = raced[race.best(count)]
        repeats = (left - repeats * len(raced)) // len(chosen)
        final = yield from self._evaluate(chosen, repeats)
        final = final.at(final.non_dominated())
        self.estimate = FrontEstimate(rows_from_units(self._space, final.points), final, repeats)

    def _evaluate(self, points: Floats, repeats: int) -> Generator[Floats, Told, Averages]:
        parts = []
        for some in np.array_split(
            points, min(1 + len(points) * repeats // _MOST_BATCH, len(points))
        ):
            told = yield some.repeat(repeats, axis=0)
            outputs = np.hstack([told.objectives, told.residuals]).reshape(len(some), repeats, -1)
            parts.append(Averages.of(some, outputs, self._allowances))
        self._spent += len(points) * repeats
        return Averages(*map(np.concatenate, zip(*parts, strict=True)))

    def _search(self, problem: Problem, starts: Floats) -> Generator[Floats, Told, Averages]:
        """Returns the latest points that worked. The noise is measured early, to decide on
        repeats, and again when it is time to stop for the race."""
        budget, phase = problem.max_evals - 1, self._new_phase(problem, starts)
        searched = max(int((1 - MEASURED_SHARE) * budget), self._spent + 1)
        checks = [searched] if budget < 500 else [_FIRST_CHECK * searched, searched]
        end, repeats, seen, kept = searched, 1, deque[Averages](), 0
        while (size := min(phase.run.batch.now["size"].item(), budget - self._spent)) > 0:
            points = phase.run.batch.points[:size].copy()
            count = max(min(repeats, (end - self._spent) // size), 1)
            seen.append(found := (yield from self._evaluate(points, count)))
            kept += size
            while kept > MOST_SEEN + len(seen[0].points):
                kept -= len(seen.popleft().points)
            if self._spent == budget:
                break
            phase.outputs[:size] = np.hstack([found.objectives, found.residuals])
            phase.step()
            if is_satisfied(phase.run.ledger):
                self.reason = "ran out of patience"
                self.hurry(budget)
            if self._most_left < math.inf:
                break
            if checks and self._spent >= checks[0]:
                yield from self._measure_noise(phase.run.ledger.archive, budget)
                is_slight, checks = self.slight_noise is not None, checks[1:]
                end = budget if is_slight else searched
                repeats = 1 if is_slight else phase.algorithm.under_noise(problem)[-1][2]
            if self._spent >= end:
                break
        latest = Averages(*map(np.concatenate, zip(*seen, strict=True)))
        return latest.at(np.flatnonzero(np.isfinite(latest.violations)))

    def _new_phase(self, problem: Problem, starts: Floats) -> Any:
        """The algorithm's own, whose objectives are all minimised."""
        space, signs, budget = self._space, np.ones(problem.n_objectives), problem.max_evals
        archive = Archive.empty(len(space.low), problem.n_constraints, signs, 0, budget)
        ledger = Ledger.empty(space.blank_rows(1), budget, patience=self._patience)
        ledger = ledger._replace(archive=archive._replace(allowances=self._allowances))
        visited = Visited.empty(space, 0, len(signs))
        setting = phases.Setting(space, problem.n_constraints, ledger, visited, known=problem.known)
        rows = rows_from_units(space, starts) if len(starts) else space.starts
        outset = phases.Outset(0, budget, rows.tolist(), int(problem.rng.integers(2**63)), False)
        return phases.begin(self._algorithm, setting, outset)

    def _measure_noise(self, archive: Archive, budget: int) -> Generator[Floats, Told, None]:
        rows, self.slight_noise = rows_to_measure_noise(archive, budget, budget - self._spent), None
        if not len(rows):
            return
        told = yield self._space.units_of(rows).repeat(LEAST_REPEATS, axis=0)
        self._spent += len(told.points)
        outputs = np.hstack([told.objectives, told.residuals])
        self.slight_noise = slight_noise(archive, outputs.reshape(len(rows), LEAST_REPEATS, -1))


def front_size(evaluations: int) -> int:
    """How many points to measure, with so many evaluations for that and for their race."""
    return min(evaluations // (2 * LEAST_REPEATS), math.ceil(2 * math.sqrt(evaluations)))


def rows_to_measure_noise(archive: Archive, budget: int, left: int) -> Floats:
    """A few along the front, or none if there is no room to repeat them."""
    front, count = archive.members(), int(np.clip(budget // 200, 2, 10))
    if not len(front) or left < 2 * count * LEAST_REPEATS:
        return front.rows[:0]
    return front.rows[spread(front.outputs[:, : len(archive.signs)], count)]


def slight_noise(archive: Archive, outputs: Floats) -> Floats | None:
    """Each objective's standard deviation in (point, repeat, output), if none is worth averaging.
    Noise in a constraint is never slight: luck would decide what is feasible."""
    m, errors = len(archive.signs), _means_and_errors(outputs)[1]
    deviations = np.sqrt(outputs.shape[1] * (errors**2).mean(axis=0))
    ranges = np.ptp(archive.members().outputs[:, :m], axis=0)
    is_slight = np.all(deviations[:m] <= _SLIGHT * ranges) and not deviations[m:].any()
    return deviations[:m] if is_slight else None


def _differ(earlier: Floats, again: Told) -> bool:
    """A failure is no noise."""
    is_constraint = np.arange(len(earlier)) >= again.objectives.shape[1]
    changes = abs(np.hstack([again.objectives, again.residuals]) - earlier)
    return bool(
        np.any(np.isfinite(changes) & (changes > LEAST_NOISE * (abs(earlier) + is_constraint)))
    )


@np.errstate(all="ignore")
def _means_and_errors(outputs: Floats) -> Floats:
    """Of (point, repeat, output), over the repeats that worked. What does not vary stays exact."""
    worked = np.isfinite(outputs).all(axis=2, keepdims=True)
    counts, least = worked.sum(axis=1), np.where(worked, outputs, np.inf).min(axis=1)
    means = least + np.where(worked, outputs - least[:, None], 0.0).sum(axis=1) / counts
    squares = np.where(worked, outputs - means[:, None], 0.0) ** 2
    return np.array([means, np.sqrt(squares.sum(axis=1) / (counts - 1) / counts)])


def candidates(seen: Averages, count: int) -> Ints:
    """Half by their own values, and half by their neighbours' too, in which luck averages out."""
    from scipy.spatial import KDTree

    ranks = list(range(1, 1 + min(_NEIGHBOURS, len(seen.points))))
    neighbours = KDTree(seen.points).query(seen.points, ranks, eps=1.0)[1]
    smoothed = seen.objectives[neighbours].mean(axis=1)
    return np.union1d(*(_best(F, seen.violations, count // 2) for F in (smoothed, seen.objectives)))


def _ranks(objectives: Floats, violations: Floats) -> Floats:
    """The non-dominated rank of each feasible point, from 0; and inf for the others."""
    import moocore

    ranks, feasible = np.full(len(violations), np.inf), violations == 0
    if feasible.any():
        found = moocore.pareto_rank(objectives[feasible])
        ranks[feasible] = found - found.min()
    return ranks


def _best(objectives: Floats, violations: Floats, count: int) -> Ints:
    """By rank, with an even choice from the last that fits; and then by violation."""
    ranks = _ranks(objectives, violations)
    order = np.lexsort([violations, ranks])[:count]
    if (last := ranks[order[-1]]) == np.inf:
        return order
    sure, tied = order[ranks[order] < last], np.flatnonzero(ranks == last)
    return np.append(sure, tied[spread(objectives[tied], len(order) - len(sure))])
