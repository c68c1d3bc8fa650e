"""Choosing points from a fitted model, by expected improvement times the chance of feasibility."""

import math
from functools import partial

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import erfcx, log_ndtr, ndtr

from ....numerics.arrays import Flags, Floats
from .process import GaussianProcess

_CANDIDATES, _SHORTLIST = 300, 60
_NEAR = 3e-3  # in the unit box; a point this close to another needs a clear promise of a gain
_SAME, _LEAST_GAIN = 1e-7, 1e-6
_MOST_UPDATES = 10  # of the model in one batch
_LOCAL_BONUS = 1.5  # to the logarithm of the acquisition


class Acquisition:
    """For a `process` whose first output is the objective, and whose others hold where ≤ 0.

    `elite` has the best points, the best first, and `taken` all that are evaluated or running.
    `best` is the value to improve on, on the model's scale.
    """

    def __init__(
        self,
        process: GaussianProcess,
        elite: Floats,
        taken: Floats,
        best: float,
        rng: np.random.Generator,
    ) -> None:
        self._process, self._encoding, self._rng = process, process.encoding, rng
        self._elite, self._taken, self._best = elite, taken, best
        self._limits = process.transform(np.zeros((1, len(process.theta))))[0, 1:]

    def believe(self, points: Floats) -> None:
        """Take points that are still to be evaluated as if they gave what the model predicts."""
        mean = self._process.predict(points)[0]
        feasible = (mean[:, 1:] <= self._limits).all(axis=1)
        self._best = min(self._best, mean[feasible, 0].min(initial=np.inf))
        self._process.believe(points)
        self._taken = np.vstack([self._taken, points])

    def choose(self, turns: range, radius: float) -> Floats:
        """A point for each turn. Even turns favour the trust region, which has this radius."""
        local, anywhere = (self._shortlist(reach, len(turns)) for reach in (radius, math.inf))
        pool, stride = np.vstack([local, anywhere]), math.ceil(len(turns) / _MOST_UPDATES)
        chosen: list[Floats] = []
        for step, first in enumerate(range(0, len(turns), stride)):
            if chosen:
                self.believe(chosen[-1])
            count, scores = len(turns[first : first + stride]), self.score(pool)
            scores[: len(local)] += _LOCAL_BONUS * ((turns[0] + step) % 2 == 0)
            if np.isfinite(scores).sum() < count:
                pool = np.vstack([pool, self._uniform(_SHORTLIST + count)])
                scores = self.score(pool)
            chosen.append(pool[np.argsort(-scores, kind="stable")[:count]])
        return np.vstack(chosen)

    def score(self, points: Floats) -> Floats:
        """The acquisition's logarithm, or −inf for a near copy of a point already taken."""
        mean, std = self._process.predict(points)
        gain, noise = self._best - mean[:, 0], self._process.noise_std[0]
        feasible = log_ndtr((self._limits - mean[:, 1:]) / std[:, 1:]).sum(axis=1)
        scores = log_expected_improvement(gain, std[:, 0]) + feasible
        # Huang and others' augmentation: where noise is all that is left, little can be learned.
        ratio = (std[:, 0] / noise) ** 2
        scores += np.log(-np.expm1(-np.log1p(ratio) / 2)) * (gain < 2 * noise)
        distances = cdist(points, self._taken, "chebyshev").min(axis=1)
        promising = (gain > 2 * noise + _LEAST_GAIN) & (feasible > math.log(0.2))
        is_copy = distances < np.where(promising, _SAME, _NEAR)
        return np.where(is_copy, -np.inf, scores)

    def _shortlist(self, radius: float, count: int) -> Floats:
        """Random candidates, more around the best of those, and then the model's own optima."""
        centre, is_local = self._elite[0], math.isfinite(radius)
        lengths = self._process.lengths.min(axis=0).clip(0.03, 1)
        half_widths = np.where(self._encoding.categorical, 1, radius * lengths / lengths.mean())
        box = (centre - half_widths).clip(0), (centre + half_widths).clip(max=1)
        around = partial(self._encoding.perturbed, rng=self._rng, box=box)
        if is_local:
            points = around(centre[None], _CANDIDATES // 2 + count, half_widths.clip(max=0.5))
        else:
            near = around(self._elite, _CANDIDATES // 2 + count, 0.5)
            points = np.vstack([near, self._uniform(_CANDIDATES // 2)])
        points = self._best_of(points, _SHORTLIST // 2 + count)
        more = around(points[:8], _CANDIDATES // 3, half_widths.clip(max=0.4) / 2)
        points = self._best_of(np.vstack([points, more]), _SHORTLIST + count)
        if is_local:
            optima = self._optima(centre, box, optimism=0.0, caution=0.7)
        else:
            optima = self._optima(points[0], box, optimism=1.0, caution=0.0)
        return np.vstack([optima, points])

    def _best_of(self, points: Floats, count: int) -> Floats:
        first = np.unique(-self.score(points), return_index=True)[1]  # and so no repeats
        return points[first[:count]]

    def _uniform(self, count: int) -> Floats:
        return self._encoding.snapped(self._rng.random((count, self._encoding.dim)))

    def _optima(
        self, start: Floats, box: tuple[Floats, Floats], optimism: float, caution: float
    ) -> Floats:
        """Of the objective less `optimism` deviations, with each constraint plus `caution` of them.

        Whole numbers are first relaxed. Then they are rounded, and the rest is solved again.
        """
        encoding = self._encoding
        kappa = np.append(-optimism, np.full(len(self._limits), caution))
        is_whole = np.isfinite(encoding.levels) & ~encoding.categorical
        relaxed = self._solve(start, ~encoding.categorical, box, kappa)
        if not is_whole.any():
            return relaxed[None]
        jitter = self._rng.uniform(-0.7, 0.7, (20, encoding.dim)) * is_whole / encoding.levels
        roundings = self._best_of(encoding.snapped(relaxed + jitter), 20)
        starts = np.unique([roundings[0], self._rng.choice(roundings)], axis=0)
        solved = [self._solve(one, np.isinf(encoding.levels), box, kappa) for one in starts]
        return np.vstack([*solved, roundings])

    def _solve(
        self, start: Floats, free: Flags, box: tuple[Floats, Floats], kappa: Floats
    ) -> Floats:
        """SLSQP, on each output's μ + κσ."""
        if not free.any():
            return start
        point, columns = start.copy(), free[self._encoding.numeric]
        latest: dict[bytes, tuple[Floats, Floats]] = {}

        def at(x: Floats) -> tuple[Floats, Floats]:
            if (key := x.tobytes()) not in latest:
                point[free] = x.clip(0, 1)
                values, gradients = self._process.bound(point, kappa)
                latest[key] = values, np.ascontiguousarray(gradients[:, columns])
            return latest[key]

        limits = {
            "type": "ineq",
            "fun": lambda x: self._limits - at(x)[0][1:],
            "jac": lambda x: -at(x)[1][1:],
        }
        margin = 0.5 / self._encoding.levels  # a whole number's ends are the middles of its steps
        low, high = np.maximum(box[0], margin), np.minimum(box[1], 1 - margin)
        low, high = np.minimum(low, start)[free], np.maximum(high, start)[free]
        found = minimize(
            lambda x: at(x)[0][0],
            start[free],
            jac=lambda x: at(x)[1][0],
            method="SLSQP",
            bounds=np.column_stack([low, high]),
            constraints=[limits] if len(self._limits) else [],
            options={"maxiter": 15, "ftol": 1e-7},
        ).x
        point[free] = np.where(np.isfinite(found), found, start[free]).clip(low, high)
        return point


def log_expected_improvement(gain: Floats, std: Floats) -> Floats:
    """log E[max(gain + std·ε, 0)], which stays finite far in the tail (Ament and others, 2023)."""
    z = gain / std
    above, below = z.clip(0, 1e100), (-z).clip(0, 1e6)
    head = np.log(above * ndtr(above) + np.exp(-(above**2) / 2) / math.sqrt(2 * math.pi))
    tail = np.log(1 / math.sqrt(2 * math.pi) - below * erfcx(below / math.sqrt(2)) / 2)
    return np.log(std) + np.where(z > 0, head, tail - below**2 / 2)
