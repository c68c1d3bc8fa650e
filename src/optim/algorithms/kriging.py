"""Bayesian optimisation, for budgets of tens to hundreds over rough or mixed spaces.

A Gaussian process is fitted to the ranks of the values, so that failures and cliffs do not swamp
it. Its hyperparameters take one step up the likelihood for each batch, which keeps a batch cheap.
"""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from ...numerics.arrays import Floats
from ..optimizer import Optimizer, Problem, Told

_MODELLED = 80  # points; past this many, the best half and a sample of the others
_CANDIDATES = 160
_FEW_LEVELS = 4
_OPTIMISM = 1.5  # deviations
_PRIOR_LENGTH, _PRIOR_NOISE = 0.25, 0.03


@dataclass(frozen=True)
class Kriging(Optimizer):
    """`batch_size` points at a time; by default 5, and more as the evaluations add up."""

    batch_size: int | None = None

    def __post_init__(self) -> None:
        self._check_size("batch_size", least=1)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        rng, process = problem.rng, _Process(problem.dim)
        opening = min(max(2 * problem.dim, problem.max_evals // 6, 10), problem.max_evals // 2 + 1)
        told = yield _snapped(problem.sample(problem.population_near(opening, 1)), problem)
        points, standings = _snapped(told.points, problem), _standings(told)
        tried = set(_keys(points))
        while True:
            order = np.argsort(standings, kind="stable")
            if len(order) > _MODELLED:
                rng.shuffle(order[_MODELLED // 2 :])
            kept = order[:_MODELLED]
            process.fit(points[kept], _normal_scores(standings[kept]))
            candidates = _candidates(points[order[:8]], process.lengths, problem)
            fresh = candidates[[key not in tried for key in _keys(candidates)]]
            size = self.batch_size or min(5 + len(points) // 40, 20)
            told = yield process.choose(fresh if len(fresh) else candidates, size)
            points = np.vstack([points, told.points])
            standings = np.append(standings, _standings(told))
            tried.update(_keys(told.points))


def _keys(points: Floats) -> list[bytes]:
    return np.ascontiguousarray(points).view(f"V{8 * points.shape[1]}").ravel().tolist()


def _standings(told: Told) -> np.ndarray:
    """NumPy sorts complex numbers by one part and then the other: here, feasibility first."""
    return np.column_stack([told.violations, told.values]).view(complex)[:, 0]


def _normal_scores(standings: np.ndarray) -> Floats:
    """Ties share a rank."""
    ordered = np.sort(standings)
    ranks = ordered.searchsorted(standings, "left") + ordered.searchsorted(standings, "right")
    return ndtri(ranks / (2 * len(standings)))


def _snapped(points: Floats, problem: Problem) -> Floats:
    """Each discrete variable at the middle of its step, if the steps are few enough to matter."""
    few = problem.levels <= _FEW_LEVELS
    points[:, few] = (
        np.floor(points[:, few] * (problem.levels[few] - 1e-9)) + 0.5
    ) / problem.levels[few]
    return points


def _candidates(leaders: Floats, lengths: Floats, problem: Problem) -> Floats:
    """The best points, each with some variables nudged and some drawn afresh."""
    rng, shape = problem.rng, (_CANDIDATES, problem.dim)
    which, reach, share = rng.random((3, _CANDIDATES, 1))
    near = leaders[(len(leaders) * which[:, 0] ** 2).astype(int)]
    near += rng.standard_normal(shape) * np.minimum(lengths, 0.4) * 0.03**reach
    anywhere, afresh = rng.random(shape), rng.random(shape) < share**2
    return _snapped(np.where(afresh, anywhere, near.clip(0, 1)), problem)


class _Process:
    """Matérn 3/2, with a length for each variable, and noise."""

    def __init__(self, dim: int) -> None:
        self.prior = np.log(np.append(np.full(dim, _PRIOR_LENGTH * np.sqrt(dim)), _PRIOR_NOISE))
        self.logs, self.steps, self.signs = self.prior.copy(), np.full(dim + 1, 0.3), 0.0

    def fit(self, points: Floats, scores: Floats) -> None:
        self.lengths, noise = np.exp(self.logs[:-1]), np.exp(self.logs[-1])
        self.Z = Z = points / self.lengths
        r = cdist(Z, Z)
        decay = np.exp(-r)
        covariance = (1 + r) * decay
        covariance.flat[:: len(Z) + 1] += noise
        self.whitening = dtrtri(dpotrf(covariance, lower=True)[0], lower=True)[0]
        inverse = self.whitening.T @ self.whitening
        self.weights = inverse @ scores
        self.variance = self.weights @ scores / len(Z) + 1e-9

        # The log likelihood's slopes, under a standard normal prior on each log; then Rprop.
        pull = np.outer(self.weights, self.weights / self.variance) - inverse
        by_noise = noise * pull.trace() / 2
        pull *= decay
        by_length = pull.sum(axis=1) @ Z**2 - (Z * (pull @ Z)).sum(axis=0)
        signs = np.sign(np.append(by_length, by_noise) - (self.logs - self.prior))
        self.steps = (self.steps * np.where(signs * self.signs < 0, 0.6, 1.2)).clip(0.05, 0.5)
        self.logs, self.signs = np.maximum(self.logs + self.steps * signs, -9.0), signs

    def choose(self, candidates: Floats, count: int) -> Floats:
        """Those of lowest optimistic value, each as if the ones before it had been evaluated."""
        Z = candidates / self.lengths
        cross = _matern(cdist(self.Z, Z))
        means, known = self.weights @ cross, self.whitening @ cross
        doubts, chosen = 1 - np.einsum("ij,ij->j", known, known), []
        for _ in range(min(count, len(Z))):
            best = (means - _OPTIMISM * np.sqrt(self.variance * abs(doubts))).argmin()
            gaps = cdist(Z[best, None], Z)[0]
            learnt = (_matern(gaps) - known[:, best] @ known) / np.sqrt(abs(doubts[best]) + 1e-6)
            known, doubts = np.concatenate([known, learnt[None]]), doubts - learnt**2
            means[gaps == 0] = np.inf
            chosen.append(best)
        return candidates[chosen]


def _matern(r: Floats) -> Floats:
    return (1 + r) * np.exp(-r)
