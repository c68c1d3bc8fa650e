"""Which variables matter: Sobol's total indices, of a Gaussian process fitted to the evaluations.

A search crowds its points near the best, where every variable is near its best value, so even one
that does nothing seems to go with the value. The model is therefore fitted to points that are far
apart, and is then varied evenly over the ranges that they cover.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.optimize import minimize
from scipy.stats import qmc
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import threadpool_limits

from ...numerics.arrays import Floats, Ints
from ..saving.evaluations import far_apart
from ..space import Space
from ..variables import Choice
from .table import variable_names

LEAST_POINTS, MOST_VARIABLES = 10, 100
TRUSTED_SHARE = 0.7
_MOST_CONSIDERED, _MOST_FITTED, _MOST_TUNED = 10_000, 400, 150  # points
_SAMPLES, _TUNING_STEPS = 1_024, 30
_NEAR = 0.02  # of each range; a point so near another adds nothing
_PENALTY_GAP = 100  # times the range of all the values on one side of it


class Importances(NamedTuple):
    names: list[Any]
    shares: Floats
    """They add up to 1, or are all 0 if nothing changes the value."""
    explained: float
    """The share of the value's variance that the model can be trusted to explain."""

    @property
    def verdict(self) -> str:
        fit = f"model of the evaluations explains {self.explained:.0%} of the variation"
        return f"A {fit}" if self.explained >= TRUSTED_SHARE else f"Only a rough guide: a {fit}"


def importances(space: Space, rows: Floats, values: Floats) -> Importances:
    if len(space.levels) > MOST_VARIABLES:
        raise ValueError(f"importances are for up to {MOST_VARIABLES} variables")
    groups, (X, y) = _groups(space), _even_sample(space, rows, values)
    if len(y) < LEAST_POINTS:
        raise ValueError(
            f"importances need {LEAST_POINTS} different points with finite values, and there "
            f"are {len(y)}"
        )
    y = y.clip(*_penalty_limits(y))
    y /= abs(y).max() or 1.0
    if not np.ptp(y):
        return Importances(list(groups), np.zeros(len(groups)), 1.0)

    samples = qmc.Sobol(2 * X.shape[1], seed=0).random(_SAMPLES)
    A, B = (_within(half, X, space) for half in np.hsplit(samples, 2))
    encode = _Encoder(X, space)
    with threadpool_limits(1):
        model = _fit(encode(X), (y - y.mean()) / y.std())
        at_A, doubt = model.predict(encode(A), return_std=True)
        totals = np.zeros(len(groups))
        for k, columns in enumerate(groups.values()):
            changed = A.copy()
            changed[:, columns] = B[:, columns]
            totals[k] = np.mean((model.predict(encode(changed)) - at_A) ** 2)  # Jansen's estimator
        left_out = model.alpha_ / cho_solve((model.L_, True), np.eye(len(y))).diagonal()
    # Leaving points out tests it only where there are points. Its own doubt covers the rest.
    unexplained = max(np.mean(left_out**2), np.mean(doubt**2) / (np.mean(doubt**2) + at_A.var()))
    return Importances(list(groups), totals / (totals.sum() or 1.0), max(1 - unexplained, 0.0))


def _groups(space: Space) -> dict[Any, Ints]:
    """Each free variable's columns in the unit box. A permutation counts as one variable."""
    owners = list(variable_names(space))
    for name, columns in space.permutations.items():
        label = name if space.names else f"{owners[columns.start]} to {owners[columns.stop - 1]}"
        owners[columns] = [label] * (columns.stop - columns.start)
    groups: dict[Any, list[int]] = {}
    for j, column in enumerate(space.box.column):
        groups.setdefault(owners[column], []).append(j)
    return {name: np.array(columns) for name, columns in groups.items()}


def _even_sample(space: Space, rows: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Points that are far apart, from 0 to 1 in each variable, and their finite values."""
    worked = np.flatnonzero(np.isfinite(values))
    worked = worked[early_and_even(len(worked), _MOST_CONSIDERED)]
    units = space.units_of(rows[worked])
    low, high = units.min(axis=0, initial=1.0), units.max(axis=0, initial=0.0)
    X = (units - low) / np.where(high > low, high - low, 1.0)
    chosen = far_apart(X, _MOST_FITTED, _NEAR * np.sqrt(X.shape[1]))
    return X[chosen], values[worked[chosen]]


def early_and_even(length: int, most: int) -> Ints:
    """Row numbers: the first ones, which are the most spread out, and some of all the rest."""
    evenly = np.linspace(0, length - 1, min(length, most * 2 // 3)).round().astype(np.int64)
    return np.arange(length) if length <= most else np.union1d(np.arange(most // 3), evenly)


def usual_range(space: Space, rows: Floats, values: Floats) -> tuple[float, float]:
    """Of the finite values, without any penalties. There must be at least one."""
    finite, sample = values[np.isfinite(values)], _even_sample(space, rows, values)[1]
    low, high = _penalty_limits(sample) if len(sample) >= LEAST_POINTS else (-np.inf, np.inf)
    return max(finite.min(), low), min(finite.max(), high)


def _penalty_limits(values: Floats) -> tuple[float, float]:
    """Beyond these lie only values such as 1e30, far from all the others."""

    def highest(ordered: Floats) -> float:
        below = ordered[:-1] / 2 - ordered[0] / 2  # halved, as they may be near the largest float
        is_gap = (np.diff(ordered / 2) / _PENALTY_GAP > below) & (below > 0)
        is_gap[: len(ordered) // 2] = False
        return ordered[is_gap.argmax()] if is_gap.any() else np.inf

    return -highest(np.sort(-values)), highest(np.sort(values))


def _within(samples: Floats, points: Floats, space: Space) -> Floats:
    """A discrete variable takes only the values that it has had, each as often as another."""
    for j in range(points.shape[1]):
        seen = np.unique(points[:, j])
        if (np.isfinite(space.levels[j]) and len(seen) < _MOST_TUNED) or len(seen) == 1:
            samples[:, j] = seen[(samples[:, j] * len(seen)).astype(int)]
    return samples


class _Encoder:
    """Gives a choice a 0/1 column for each option that it has had, since they are in no order."""

    def __init__(self, points: Floats, space: Space) -> None:
        variables = (space.variables[column] for column in space.box.column)
        self._is_choice = np.array([isinstance(variable, Choice) for variable in variables])
        self._options = [np.unique(column) for column in points.T[self._is_choice]]

    def __call__(self, points: Floats) -> Floats:
        choices = zip(points.T[self._is_choice], self._options, strict=True)
        flags = [column[:, None] == options for column, options in choices]
        return np.hstack([points[:, ~self._is_choice], *flags])


def _fit(X: Floats, y: Floats) -> GaussianProcessRegressor:
    """The first points, which are the farthest apart, choose a length scale for each column."""

    def tune(loss: Any, start: Floats, bounds: Floats) -> tuple[Floats, float]:
        found = minimize(loss, start, jac=True, bounds=bounds, options={"maxfun": _TUNING_STEPS})
        return found.x, found.fun

    lengths = np.full(X.shape[1], 0.5 * np.sqrt(X.shape[1]))
    kernel = ConstantKernel(1.0, (0.01, 1e3)) * Matern(lengths, (0.1, 1e3), nu=2.5)
    kernel += WhiteKernel(0.05, (1e-6, 2.0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        tuned = GaussianProcessRegressor(kernel, optimizer=tune).fit(
            X[:_MOST_TUNED], y[:_MOST_TUNED]
        )
    return GaussianProcessRegressor(tuned.kernel_, optimizer=None).fit(X, y)
