"""The search: an initial design, and then local and global steps from a model in turn."""

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from ....numerics.arrays import Floats, Ints
from ...problem import LEAST_NOISE, Problem, Told
from .acquisition import Acquisition
from .encoding import Encoding
from .process import GaussianProcess

_MAX_POINTS = 150  # past this many, it fits those nearest to the best and a sample of the others
_FIRST_STEPS, _STEPS = 12, 3  # up the likelihood
_RADIUS, _LEAST_RADIUS, _MOST_RADIUS = 0.2, 0.01, 0.5  # of the trust region
_GROWTH, _SHRINKAGE = 1.5, 0.85  # of the radius: after a gain, and for each point without one
_RUNNING_PER_POINT = 6  # with many workers, one fit serves several points
_FORGETTING = 0.99  # for each point, of the most that have run at once
_MOST_AT_ONCE = 500
_THREAD_POOLS = ThreadpoolController()


class ModelSearch:
    """The evaluations so far, their model, and a trust region around the best."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._encoding = problem, Encoding(problem.space)
        self.points, self.outputs = self._rows_of(problem.known)
        """A row of `outputs` is a value, and then its constraints."""
        self.violations, self._pending = problem.known.violations, self.points[:0]
        self._process: GaussianProcess | None = None
        self._radius, self.asked, self._fitted = _RADIUS, 0, 0
        self._workers = 0.0  # an estimate, so that one fit serves all that are idle
        self._tests = [0, problem.max_evals // 2] if problem.stops_for_noise else []
        self._repeated: int | None = None  # the row that is being evaluated again
        self.is_noisy = False
        """Whether a point that was evaluated again, if the problem asks for that, has changed."""
        self._queue = self._initial_design()

    @property
    def order(self) -> Ints:
        """Row numbers from the best point to the worst, feasibility first."""
        return np.lexsort([self.outputs[:, 0], self.violations])

    def ask(self, count: int | None = None) -> Floats:
        """So many points; or by default, as many as cost little in quality."""
        problem = self._problem
        if problem.asynchronous:
            self._workers = max(len(self._pending) + 1, _FORGETTING * self._workers)
            idle = round(self._workers) - len(self._pending)
            count = max(idle, 1 + round(self._workers - 1) // _RUNNING_PER_POINT)
        spare = min(max(problem.max_evals - 200, 0) // 15, 50)
        count = count or min(2 + len(self.points) // 15 + spare, _MOST_AT_ONCE)
        if not len(self._queue):
            self._queue = self._next_points(count)
        points, self._queue = np.split(
            self._queue, [1 if problem.asynchronous else len(self._queue)]
        )
        self._pending = np.vstack([self._pending, points])
        self.asked += len(points)
        return points

    def tell(self, told: Told) -> None:
        """Asynchronously, these may be any points. Otherwise they are the last batch."""
        is_running = (cdist(self._pending, told.points) > 0).all(axis=1)
        self._pending = self._pending[is_running & self._problem.asynchronous]
        if not len(told.points):
            return
        before, (points, outputs) = len(self.points), self._rows_of(told)
        same = cdist(points, self.points) == 0
        if self._repeated is not None and same[:, self._repeated].any():
            self.is_noisy = _differ(self.outputs[self._repeated], outputs[same[:, self._repeated]])
            self._repeated = None
        is_new = ~same.any(axis=1)
        self.points = np.vstack([self.points, points[is_new]])
        self.outputs = np.vstack([self.outputs, outputs[is_new]])
        self.violations = np.append(self.violations, told.violations[is_new])
        if self._process is not None:
            factor = _GROWTH if self.order[0] >= before else _SHRINKAGE ** len(points)
            radius = min(factor * self._radius, _MOST_RADIUS)
            self._radius = radius if radius > _LEAST_RADIUS else _RADIUS

    def _rows_of(self, told: Told) -> tuple[Floats, Floats]:
        """Its points and outputs. A discrete repeat may come with another point's constraints."""
        problem, count = self._problem, len(told.points)
        limits = told.residuals[:, : problem.n_constraints].reshape(count, problem.n_constraints)
        with np.errstate(all="ignore"):
            agree = np.isclose(limits.clip(0).sum(axis=1), told.violations)
        outputs = np.column_stack([told.values, np.where(agree[:, None], limits, np.nan)])
        return self._encoding.snapped(told.points.reshape(count, problem.dim)), outputs

    def _next_points(self, count: int) -> Floats:
        if np.isfinite(self.outputs).sum(axis=0).max() < 2:  # too few for a model
            return self._encoding.snapped(self._problem.rng.random((count, self._problem.dim)))
        again = self._noise_test()
        if len(again) == count:
            return again
        with _THREAD_POOLS.limit(limits=1):  # quicker at this size, and one seed has one result
            return np.vstack([again, self._from_model(count - len(again))])

    def _noise_test(self) -> Floats:
        """The best new point again, or nothing. A count or a rate can repeat by chance, so there
        is a second test if the model finds the values rough."""
        order = self.order
        own = order[order >= len(self._problem.known.points)]  # a known one is not evaluated
        if not (self._tests and len(own)) or self.asked < self._tests[0]:
            return self.points[:0]
        if self._tests.pop(0) and self._process and not self._process.is_rough:
            return self.points[:0]
        self._repeated = int(own[0])
        return self.points[own[:1]]

    def _initial_design(self) -> Floats:
        """`x0`, a few points near it, and a Latin hypercube: less whatever is known already."""
        problem, x0 = self._problem, self._problem.x0
        wanted = problem.dim + min(max(problem.max_evals // 8 - problem.dim, 2), 20)
        wanted = min(wanted, problem.max_evals // 2 + 1)
        design = problem.sample(max(wanted - len(self.points), 0))
        design[len(x0) :] = self._encoding.snapped(design[len(x0) :])
        if len(x0):
            near = design[len(x0) :: 2]
            near[:] = self._encoding.perturbed(x0, len(near), _RADIUS, problem.rng)
        repeats = np.triu(cdist(design, design) == 0, 1).any(axis=0)
        repeats |= (cdist(design, self.points) == 0).any(axis=1)
        repeats[: len(x0)] = False  # they come first, whatever is proposed
        return design[~repeats]

    def _from_model(self, count: int) -> Floats:
        order, rng = self.order, self._problem.rng
        kept = self._to_fit(order)
        targets = self._targets()[kept]
        steps = min(_STEPS, 2 * (len(self.points) - self._fitted))
        if self._process is None or len(self._process.theta) != targets.shape[1]:
            self._process = GaussianProcess(self._encoding, np.arange(targets.shape[1]) > 0)
            steps = _FIRST_STEPS
        process, self._fitted = self._process, len(self.points)
        process.fit(self.points[kept], targets, steps)

        # Under noise the lowest value is partly luck, so the model judges the best points.
        elite = order[:8][np.isfinite(self.outputs[order[:8], 0])]
        elite = elite if len(elite) else order[:1]
        feasible = elite[self.violations[elite] == 0]
        if len(feasible):
            means = process.predict(self.points[feasible])[0][:, 0]
            elite[: len(feasible)], best = feasible[np.argsort(means)], means.min()
        else:
            best = np.nanmax(process.transform(targets)[:, 0], initial=0)
        if (failed := np.isnan(targets[:, 0])).any():  # or the doubt there would draw it back
            process.believe(self.points[kept[failed]])
        acquisition = Acquisition(process, self.points[elite], self.points[kept], best, rng)
        if len(self._pending):
            acquisition.believe(self._pending[-_MAX_POINTS:])
        turns = range(count) if count > 1 else range(self.asked, self.asked + 1)
        return acquisition.choose(turns, self._radius)

    def _to_fit(self, order: Ints) -> Ints:
        if len(order) <= _MAX_POINTS:
            return order
        rows = np.argsort(abs(self.points - self.points[order[0]]).sum(axis=1), kind="stable")
        self._problem.rng.shuffle(rows[_MAX_POINTS // 2 :])
        return rows[:_MAX_POINTS]

    def _targets(self) -> Floats:
        """The outputs as they are modelled, with NaN for a gap. Failing is one more constraint."""
        targets = np.where(np.isfinite(self.outputs), self.outputs, np.nan)
        for limit in targets.T[1:]:
            # One that is cut off at 0, such as a flag, would never seem likely to hold.
            if not (limit < 0).any() and (limit > 0).any():
                limit[limit == 0] = -limit[limit > 0].min()
        failed = (self.outputs[:, 0] == np.inf) | (self.violations == np.inf)
        return np.column_stack([targets, np.where(failed, 1.0, -1.0)]) if failed.any() else targets


def _differ(earlier: Floats, again: Floats) -> bool:
    """In the value or in a constraint. A failure is no noise."""
    with np.errstate(invalid="ignore", over="ignore"):
        changes = abs(again - earlier)
    least = LEAST_NOISE * (abs(earlier) + (np.arange(len(earlier)) > 0))
    return bool((np.isfinite(changes) & (changes > least)).any())
