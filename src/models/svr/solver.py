"""The mixed kernel, and a solver for support vector regression on a whole kernel matrix.

The solver takes libsvm's steps (Fan, Chen and Lin, JMLR 6, 2005) and stops where libsvm does. It
keeps one signed coefficient a row where libsvm keeps two, and its loops vectorise.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.elementary import exp
from ...numerics.jit import Floats, Scalars, fitness_kernel, inline

_TOLERANCE = 1e-3  # in the target's deviations
_BARRED = 1e100
_ROW_BITS = 2**16 - 1  # of a tagged number, so at most this many rows
_SLICE = 50_000_000  # steps × rows between two chances for Ctrl-C


class Hyperparameters(NamedTuple):
    C: float
    epsilon: float
    mix: float
    degree: int
    sigma2: float


class Geometry(NamedTuple):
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

    def kernel(self, at: Hyperparameters, dtype: type = np.float64) -> Floats:
        matrix: Scalars = np.empty(self.products.shape, dtype)
        _fill_kernel(*self, at.mix, at.degree, at.sigma2, matrix)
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
    polynomial, sharpness = np.empty(len(right)), 0.5 / sigma2
    for i in range(len(left)):
        own, row, square = products[i], out[i], left[i]
        for k in range(len(right)):
            polynomial[k] = mix * (own[k] + 1.0)
        for _ in range(degree - 1):
            for k in range(len(right)):
                polynomial[k] *= own[k] + 1.0
        for k in range(len(right)):
            radial = exp(sharpness * (2.0 * own[k] - square - right[k]))
            row[k] = polynomial[k] + (1.0 - mix) * radial


class Solution(NamedTuple):
    coefficients: Floats
    intercept: float
    converged: bool


def solve(kernel: Scalars, y: Floats, weights: Floats, at: Hyperparameters, steps: int) -> Solution:
    """`kernel` is in single precision, as libsvm's is."""
    coefficients, residuals, limits = np.zeros(len(y)), np.array(y, np.float64), at.C * weights
    (rise, fall), converged = np.empty((2, len(y))), False
    while steps > 0 and not converged:
        some = min(steps, _SLICE // len(y))
        converged = _improve(kernel, limits, at.epsilon, coefficients, residuals, rise, fall, some)
        steps -= some
    return Solution(
        coefficients, ((residuals + rise).max() + (residuals + fall).min()) / 2, converged
    )


@fitness_kernel
def _improve(
    kernel: Scalars,
    limits: Floats,
    epsilon: float,
    coefficients: Floats,
    residuals: Floats,
    rise: Floats,
    fall: Floats,
    steps: int,
) -> bool:
    """Move weight from one coefficient to another, again and again. True once no move helps.

    Raising a coefficient by one gains residual + rise, and lowering it costs residual + fall.
    """
    n, diagonal = len(limits), np.empty(len(limits))
    for k in range(n):
        diagonal[k] = kernel[k, k]
        rise[k], fall[k] = _slopes(coefficients[k], limits[k], epsilon)
    i, j, move = 0, 0, 0.0
    for step in range(steps + 1):
        raised, lowered, best = kernel[i], kernel[j], -(2**63) + 1
        for k in range(n):
            residuals[k] -= move * (np.float64(raised[k]) - lowered[k])
            best = max(best, _tagged(residuals[k] + rise[k], k))
        i = best & _ROW_BITS
        raised, top, own, best, open_gaps = kernel[i], residuals[i] + rise[i], diagonal[i], 0, 0
        for k in range(n):
            gap = top - residuals[k] - fall[k]
            open_gaps += gap > _TOLERANCE
            best = max(best, _tagged(gap * abs(gap) / _curvature(own, diagonal[k], raised[k]), k))
        if not open_gaps or step == steps:
            return not open_gaps
        j = best & _ROW_BITS
        ceiling = limits[i] if coefficients[i] >= 0.0 else 0.0  # the slopes change at 0
        floor = -limits[j] if coefficients[j] <= 0.0 else 0.0
        above, below = ceiling - coefficients[i], coefficients[j] - floor
        free = (top - residuals[j] - fall[j]) / _curvature(own, diagonal[j], raised[j])
        move = min(free, above, below)
        coefficients[i] = ceiling if move == above else coefficients[i] + move
        coefficients[j] = floor if move == below else coefficients[j] - move
        for k in (i, j):
            rise[k], fall[k] = _slopes(coefficients[k], limits[k], epsilon)
    return False


@inline
def _slopes(coefficient: float, limit: float, epsilon: float) -> tuple[float, float]:
    rise = -_BARRED if coefficient >= limit else (epsilon if coefficient < 0.0 else -epsilon)
    fall = _BARRED if coefficient <= -limit else (-epsilon if coefficient > 0.0 else epsilon)
    return rise, fall


@inline
def _curvature(first: float, second: float, across: float) -> float:
    curvature = first + second - 2.0 * across
    return curvature if curvature > 1e-12 else 1e-12


@inline
def _tagged(value: float, row: int) -> Any:
    """An integer that sorts as the value does and ends in its row: argmax does not vectorise."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ (2**63 - 1) if bits < 0 else bits) & ~_ROW_BITS | row
