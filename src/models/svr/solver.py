"""The mixed kernel, and a solver for support vector regression on a whole kernel matrix.

The solver takes libsvm's steps (Fan, Chen and Lin, JMLR 6, 2005) and stops where libsvm does. It
keeps one signed coefficient a row where libsvm keeps two, and its loops vectorise.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.elementary import exp
from ...numerics.jit import Floats, Scalars, fitness_kernel, inline
from ..threads import stop_if_abandoned

TOLERANCE = 1e-3  # of a final fit, in the target's deviations
_BLOCKED = 1e100  # the cost of moving a coefficient past its bound
_ROW_BITS = 2**16 - 1  # of a tagged number, so at most this many rows
_SLICE = 50_000_000  # steps × rows between two chances for Ctrl-C


class Hyperparameters(NamedTuple):
    C: float
    epsilon: float
    mix: float
    degree: int
    sigma2: float


class InnerProducts(NamedTuple):
    """All that the kernel needs of two sets of rows, whatever its hyperparameters."""

    products: Floats
    """x·z"""
    left: Floats
    """x·x"""
    right: Floats

    @classmethod
    def between(cls, A: Floats, B: Floats, right: Floats | None = None) -> Self:
        """All are means over the inputs, so that good hyperparameters suit any number of them."""
        return cls(
            A / A.shape[1] @ B.T, mean_squares(A), mean_squares(B) if right is None else right
        )

    def kernel(self, params: Hyperparameters, dtype: type = np.float64) -> Floats:
        matrix: Scalars = np.empty(self.products.shape, dtype)
        _fill_kernel(*self, params.mix, params.degree, params.sigma2, matrix)
        return matrix


def mean_squares(rows: Floats) -> Floats:
    return np.vecdot(rows, rows) / rows.shape[1]


@fitness_kernel
def _fill_kernel(
    products: Floats,
    left: Floats,
    right: Floats,
    mix: float,
    degree: int,
    sigma2: float,
    out: Scalars,
) -> None:
    polynomial, gamma = np.empty(len(right)), 0.5 / sigma2
    for i in range(len(left)):
        xz, row, square = products[i], out[i], left[i]
        for k in range(len(right)):
            polynomial[k] = mix * (xz[k] + 1.0)
        for _ in range(degree - 1):
            for k in range(len(right)):
                polynomial[k] *= xz[k] + 1.0
        for k in range(len(right)):
            radial = exp(gamma * (2.0 * xz[k] - square - right[k]))
            row[k] = polynomial[k] + (1.0 - mix) * radial


class Solution(NamedTuple):
    coefficients: Floats
    intercept: float
    converged: bool


def solve(
    kernel: Scalars,
    y: Floats,
    weights: Floats,
    params: Hyperparameters,
    steps: int,
    tolerance: float = TOLERANCE,
) -> Solution:
    """`kernel` is in single precision, as libsvm's is."""
    coefficients, residuals, limits = np.zeros(len(y)), np.array(y, np.float64), params.C * weights
    rise, fall = np.empty((2, len(y)))
    converged = False
    while steps > 0 and not converged:
        some = min(steps, _SLICE // len(y))
        stop_if_abandoned()
        converged = _smo(
            kernel, limits, params.epsilon, tolerance, coefficients, residuals, rise, fall, some
        )
        steps -= some
    intercept = ((residuals + rise).max() + (residuals + fall).min()) / 2
    return Solution(coefficients, intercept, converged)


@fitness_kernel
def _smo(
    kernel: Scalars,
    limits: Floats,
    epsilon: float,
    tolerance: float,
    coefficients: Floats,
    residuals: Floats,
    rise: Floats,
    fall: Floats,
    steps: int,
) -> bool:
    """Sequential minimal optimisation: move weight between two coefficients. True once optimal.

    Raising a coefficient by one gains residual + rise, and lowering it costs residual + fall.
    """
    n, diagonal = len(limits), np.empty(len(limits))
    for k in range(n):
        diagonal[k] = kernel[k, k]
        rise[k], fall[k] = _derivatives(coefficients[k], limits[k], epsilon)
    i, j, move = 0, 0, 0.0
    for step in range(steps + 1):
        K_i, K_j, best = kernel[i], kernel[j], -(2**63) + 1
        for k in range(n):
            residuals[k] -= move * (np.float64(K_i[k]) - K_j[k])
            best = max(best, _tagged(residuals[k] + rise[k], k))
        i = best & _ROW_BITS
        K_i, top, K_ii = kernel[i], residuals[i] + rise[i], diagonal[i]
        best = n_violating = 0
        for k in range(n):
            gap = top - residuals[k] - fall[k]
            n_violating += gap > tolerance
            best = max(best, _tagged(gap * abs(gap) / _curvature(K_ii, diagonal[k], K_i[k]), k))
        if not n_violating or step == steps:
            return not n_violating
        j = best & _ROW_BITS
        ceiling = limits[i] if coefficients[i] >= 0.0 else 0.0  # the derivatives jump at 0
        floor = -limits[j] if coefficients[j] <= 0.0 else 0.0
        above, below = ceiling - coefficients[i], coefficients[j] - floor
        unclipped = (top - residuals[j] - fall[j]) / _curvature(K_ii, diagonal[j], K_i[j])
        move = min(unclipped, above, below)
        coefficients[i] = ceiling if move == above else coefficients[i] + move
        coefficients[j] = floor if move == below else coefficients[j] - move
        for k in (i, j):
            rise[k], fall[k] = _derivatives(coefficients[k], limits[k], epsilon)
    return False


@inline
def _derivatives(coefficient: float, limit: float, epsilon: float) -> tuple[float, float]:
    """Of −ε·|coefficient|, upward and downward."""
    rise = -_BLOCKED if coefficient >= limit else (epsilon if coefficient < 0.0 else -epsilon)
    fall = _BLOCKED if coefficient <= -limit else (-epsilon if coefficient > 0.0 else epsilon)
    return rise, fall


@inline
def _curvature(K_ii: float, K_jj: float, K_ij: float) -> float:
    curvature = K_ii + K_jj - 2.0 * K_ij
    return curvature if curvature > 1e-12 else 1e-12


@inline
def _tagged(value: float, row: int) -> Any:
    """An integer that sorts as the value does and ends in its row: argmax does not vectorise."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ (2**63 - 1) if bits < 0 else bits) & ~_ROW_BITS | row
