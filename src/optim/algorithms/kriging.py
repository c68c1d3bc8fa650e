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
from ..optimizer import Optimizer
from ..problem import Problem, Told

_MAX_POINTS = 80  # past this many, it fits the best 40 and a sample of the others
_CANDIDATES = 160
_FEW_LEVELS = 4
_KAPPA = 1.5  # κ in the lower confidence bound, μ − κσ
_PRIOR_LENGTH, _PRIOR_NOISE = 0.25, 0.03


@dataclass(frozen=True)
class Kriging(Optimizer):
    """Bayesian optimisation with a Gaussian process, for budgets of tens to hundreds.

    Parameters
    ----------
    batch_size
        Points at a time. By default 5, and more as the evaluations add up.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.Kriging()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=60, seed=0
    ... )
    >>> result.fun < 0.1
    True
    """

    batch_size: int | None = None

    def __post_init__(self) -> None:
        self._check_size("batch_size", least=1)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        rng, process = problem.rng, _GaussianProcess(problem.dim)
        n_initial = max(2 * problem.dim, problem.max_evals // 6, 10)
        n_initial = min(n_initial, problem.max_evals // 2 + 1)
        told = yield _snapped(problem.sample(problem.population_near(n_initial, 1)), problem)
        points, standings = _snapped(told.points, problem), _standings(told)
        tried = set(_keys(points))
        while True:
            order = np.argsort(standings, kind="stable")
            if len(order) > _MAX_POINTS:
                rng.shuffle(order[_MAX_POINTS // 2 :])
            kept = order[:_MAX_POINTS]
            process.fit(points[kept], _normal_scores(standings[kept]))
            candidates = _candidates(points[order[:8]], process.lengths, problem)
            untried = candidates[[key not in tried for key in _keys(candidates)]]
            size = self.batch_size or min(5 + len(points) // 40, 20)
            told = yield process.choose(untried if len(untried) else candidates, size)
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


def _candidates(elite: Floats, lengths: Floats, problem: Problem) -> Floats:
    """The best points, each with some variables perturbed and some drawn anew."""
    rng, shape = problem.rng, (_CANDIDATES, problem.dim)
    which, reach, share = rng.random((3, _CANDIDATES, 1))
    near = elite[(len(elite) * which[:, 0] ** 2).astype(int)]
    near += rng.standard_normal(shape) * np.minimum(lengths, 0.4) * 0.03**reach
    uniform, resampled = rng.random(shape), rng.random(shape) < share**2
    return _snapped(np.where(resampled, uniform, near.clip(0, 1)), problem)


class _GaussianProcess:
    """A Matérn 3/2 kernel, with a length scale for each variable, and noise.

    Symbols are those of Rasmussen and Williams, Gaussian Processes for Machine Learning.
    """

    def __init__(self, dim: int) -> None:
        self.prior = np.log(np.append(np.full(dim, _PRIOR_LENGTH * np.sqrt(dim)), _PRIOR_NOISE))
        self.theta = self.prior.copy()  # the logarithms of the length scales and of the noise
        self.steps, self.signs = np.full(dim + 1, 0.3), 0.0  # Rprop's state

    def fit(self, points: Floats, scores: Floats) -> None:
        self.lengths, noise = np.exp(self.theta[:-1]), np.exp(self.theta[-1])
        self.Z = Z = points / self.lengths
        r = cdist(Z, Z)
        decay = np.exp(-r)
        K = (1 + r) * decay
        K.flat[:: len(Z) + 1] += noise
        self.L_inverse = dtrtri(dpotrf(K, lower=True)[0], lower=True)[0]
        K_inverse = self.L_inverse.T @ self.L_inverse
        self.alpha = K_inverse @ scores
        self.signal_variance = self.alpha @ scores / len(Z) + 1e-9

        # The log marginal likelihood's gradient is ½·tr(W·∂K/∂θ), with W = ααᵀ/σ² − K⁻¹ (5.9).
        W = np.outer(self.alpha, self.alpha / self.signal_variance) - K_inverse
        noise_gradient = noise * W.trace() / 2
        W *= decay
        length_gradient = W.sum(axis=1) @ Z**2 - (Z * (W @ Z)).sum(axis=0)

        # One step of Rprop, under a normal prior of variance 1 on each θ.
        signs = np.sign(np.append(length_gradient, noise_gradient) - (self.theta - self.prior))
        self.steps = (self.steps * np.where(signs * self.signs < 0, 0.6, 1.2)).clip(0.05, 0.5)
        self.theta, self.signs = np.maximum(self.theta + self.steps * signs, -9.0), signs

    def choose(self, candidates: Floats, count: int) -> Floats:
        """Those of lowest confidence bound, each as if the ones before it had been evaluated."""
        Z = candidates / self.lengths
        K_star = _matern(cdist(self.Z, Z))
        mean, V = self.alpha @ K_star, self.L_inverse @ K_star
        variance = 1 - np.einsum("ij,ij->j", V, V)  # the posterior's, as a share of the signal's
        chosen = []
        for _ in range(min(count, len(Z))):
            best = (mean - _KAPPA * np.sqrt(self.signal_variance * abs(variance))).argmin()
            r = cdist(Z[best, None], Z)[0]
            v = (_matern(r) - V[:, best] @ V) / np.sqrt(abs(variance[best]) + 1e-6)
            V, variance = np.concatenate([V, v[None]]), variance - v**2
            mean[r == 0] = np.inf
            chosen.append(best)
        return candidates[chosen]


def _matern(r: Floats) -> Floats:
    return (1 + r) * np.exp(-r)
