"""A quick model of the objective and the constraints: cubic radial basis functions on a polynomial.

It works in whitened coordinates z, so it follows the shape of the points that it is fitted to. The
polynomial is quadratic as soon as there are points enough.
"""

from functools import lru_cache

import numpy as np
from scipy.linalg.lapack import dgesv
from scipy.optimize import minimize

from ....numerics.arrays import Flags, Floats, Ints

_SMOOTHING = 1e-7  # lets two points lie very close together
_POINTS_PER_TERM = 1.3
_MARGIN = 1e-6  # by which a minimum keeps inside each constraint, on the model's scale


class RadialBasisModel:
    """`outputs` has a row for each point: its value, then its constraints. All are finite."""

    def __init__(self, points: Floats, outputs: Floats) -> None:
        count, dim = points.shape
        self.centre = points.mean(axis=0)
        offsets = points - self.centre
        covariance = offsets.T @ offsets / count
        # With few points for the dimension, their correlations are mostly chance.
        shrinkage = 1e-9 if count > 4 * dim else 0.5
        covariance.flat[:: dim + 1] += shrinkage * covariance.diagonal() + 1e-30
        self.factor = np.linalg.cholesky(covariance * dim)
        self.inverse = np.linalg.inv(self.factor)
        self._pairs = _quadratic_terms(dim, count)
        self.Z = Z = self.whitened(points)

        terms = self._terms(Z)
        size = count + terms.shape[1]
        system, targets = np.zeros((size, size)), np.zeros((size, outputs.shape[1]))
        system[:count, :count] = self._basis(Z)
        system[:count, count:], system[count:, :count] = terms, terms.T
        system.flat[:: size + 1] += np.where(np.arange(size) < count, _SMOOTHING, -1e-10)
        # Only the value is shifted, so a constraint keeps its sign.
        targets[:count] = outputs
        targets[:count, 0] -= outputs[:, 0].min()
        targets /= np.maximum(abs(targets).max(axis=0), 1e-300)
        solution = dgesv(system.T, targets, overwrite_a=True)[2]
        self._weights, self._coefficients = solution[:count], solution[count:]

    def whitened(self, points: Floats) -> Floats:
        return (points - self.centre) @ self.inverse.T

    def predict(self, Z: Floats) -> Floats:
        """Each output, on a scale of about 1."""
        return self._basis(Z) @ self._weights + self._terms(Z) @ self._coefficients

    def gradients(self, z: Floats) -> Floats:
        """At one point: a row for each output."""
        offsets, (rows, columns), dim = z - self.Z, self._pairs, len(z)
        radial = 3 * np.sqrt(np.einsum("ij,ij->i", offsets, offsets))[:, None] * offsets
        products, pair = np.zeros((len(rows), dim)), np.arange(len(rows))
        products[pair, rows] = z[columns]
        products[pair, columns] += z[rows]
        linear, quadratic = self._coefficients[1 : dim + 1], self._coefficients[dim + 1 :]
        return self._weights.T @ radial + linear.T + quadratic.T @ products

    def minimum_near(self, point: Floats, radius: float, free: Flags) -> Floats:
        """The best feasible point within a trust region in z, moving only the `free` variables."""
        start, Q = self.whitened(point), np.linalg.qr(self.inverse[:, free])[0]
        moves = (self.factor @ Q)[free]  # of those variables, for a step w along the columns of Q
        lengths = np.linalg.norm(moves, axis=1)
        walls = np.vstack([moves, -moves]) / np.tile(lengths, 2)[:, None]
        room = np.append(point[free] / lengths, (1 - point[free]) / lengths).clip(0, 2 * radius)

        # SLSQP asks for the value and the constraints separately, at each point.
        @lru_cache(1)
        def outputs(*w: float) -> Floats:
            return self.predict((start + Q @ w)[None])[0]

        @lru_cache(1)
        def gradients(*w: float) -> Floats:
            return self.gradients(start + Q @ w) @ Q

        limits = {
            "type": "ineq",
            "fun": lambda w: np.hstack(
                [-outputs(*w)[1:] - _MARGIN, radius**2 - w @ w, room + walls @ w]
            ),
            "jac": lambda w: np.vstack([-gradients(*w)[1:], -2 * w, walls]),
        }
        step = minimize(
            lambda w: outputs(*w)[0],
            np.zeros(Q.shape[1]),
            jac=lambda w: gradients(*w)[0].copy(),
            constraints=limits,
            method="SLSQP",
            options={"maxiter": 30, "ftol": 1e-9},
        ).x
        moved = point.copy()
        if step @ step < 4 * radius**2:  # or it has failed
            moved[free] += moves @ step
        return moved.clip(0, 1)

    def _basis(self, Z: Floats) -> Floats:
        squares = Z @ (-2 * self.Z.T)
        squares += np.einsum("ij,ij->i", Z, Z)[:, None]
        squares += np.einsum("ij,ij->i", self.Z, self.Z)
        np.abs(squares, out=squares)
        return squares * np.sqrt(squares)

    def _terms(self, Z: Floats) -> Floats:
        rows, columns = self._pairs
        return np.concatenate([np.ones((len(Z), 1)), Z, Z[:, rows] * Z[:, columns]], axis=1)


def _quadratic_terms(dim: int, count: int) -> tuple[Ints, Ints]:
    """The two variables of each: all pairs, or the squares alone, or none."""
    if _POINTS_PER_TERM * (dim + 1) * (dim + 2) / 2 <= count:
        return np.triu_indices(dim)
    squared = np.arange(dim if _POINTS_PER_TERM * (2 * dim + 1) <= count else 0)
    return squared, squared
