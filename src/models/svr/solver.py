"""The mixed kernel, and a solver for support vector regression on a whole kernel matrix.

The solver chooses libsvm's pairs (Fan, Chen and Lin, JMLR 6, 2005) and stops where libsvm does. It
keeps one signed coefficient a row where libsvm keeps two, and its loops vectorise in single
precision.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ...numerics.elementary import exp
from ...numerics.jit import Floats, Scalars, fitness_kernel, inline
from ..threads import stop_if_abandoned

TOLERANCE = 1e-3  # of a final fit, in the target's deviations
_BLOCKED = 1e30  # the cost of moving a coefficient past its bound
_ROW_BITS = 2**14 - 1  # of a tagged number, so at most this many rows
_SLICE = 500_000_000  # steps × rows between two chances for Ctrl-C
_RELAXATION = 1.3  # a step overshoots by this factor, which saves about an eighth of them
_LEAST_CURVATURE = np.float32(1e-12)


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
    guess: Floats | None = None,
) -> Solution:
    """`kernel` is in single precision, as libsvm's is. `guess` solved a like problem."""
    y, limits, epsilon = np.array(y, np.float64), params.C * weights, params.epsilon
    coefficients = np.zeros(len(y))
    if guess is not None and (used := guess != 0).any():
        gain = y @ guess - epsilon * abs(guess).sum()
        best = gain / max(_fitted(kernel, guess) @ guess, 1e-300)  # of the guess's multiples
        coefficients = np.clip(best, 0, (limits[used] / abs(guess[used])).min()) * guess
    rise, fall = np.empty((2, len(y)), np.float32)
    while True:  # each round starts from exact residuals, so rounding errors do not add up
        stop_if_abandoned()
        residuals, most = y - _fitted(kernel, coefficients), min(steps, _SLICE // len(y))
        rounded = residuals.astype(np.float32)
        taken = _smo(kernel, limits, epsilon, tolerance, coefficients, rounded, rise, fall, most)
        if not taken:
            intercept = ((residuals + rise).max() + (residuals + fall).min()) / 2
            return Solution(coefficients, intercept, converged=steps > 0)
        steps = max(steps - taken - len(y), 0)  # a round's own cost counts too


@fitness_kernel
def _fitted(kernel: Scalars, coefficients: Floats) -> Floats:
    """kernel @ coefficients, with no copy of the kernel in double precision."""
    sums = np.zeros(len(kernel))
    for i in range(len(kernel)):
        coefficient = coefficients[i]
        if coefficient != 0.0:
            for k in range(len(sums)):
                sums[k] += coefficient * kernel[i, k]
    return sums


@fitness_kernel
def _smo(
    kernel: Scalars,
    limits: Floats,
    epsilon: float,
    tolerance: float,
    coefficients: Floats,
    residuals: Scalars,
    rise: Scalars,
    fall: Scalars,
    steps: int,
) -> int:
    """Sequential minimal optimisation: move weight between two coefficients. Counts the steps.

    Raising a coefficient by one gains residual + rise, and lowering it costs residual + fall. The
    residuals are shifted at each step, so that the gains that matter are near 0, and precise.
    """
    n, diagonal = len(limits), np.empty(len(limits), np.float32)
    top = np.float32(-_BLOCKED)
    for k in range(n):
        diagonal[k] = kernel[k, k]
        rise[k], fall[k] = _derivatives(coefficients[k], limits[k], epsilon)
        top = max(top, residuals[k] + rise[k])
    noise = np.float32(tolerance / 1000)  # or twin rows would be chosen for a rounding error
    i, j, move = 0, 0, 0.0
    for step in range(steps):
        K_i, K_j, best = kernel[i], kernel[j], np.int32(-(2**31))
        for k in range(n):
            residuals[k] -= np.float32(move) * (K_i[k] - K_j[k]) + top
            best = max(best, _tagged(_ordered(residuals[k] + rise[k]), k))
        i = int(best & _ROW_BITS)
        K_i, top, K_ii = kernel[i], residuals[i] + rise[i], diagonal[i]
        best = widest = np.int32(0)
        threshold = top - noise
        for k in range(n):
            gap = threshold - residuals[k] - fall[k]
            gain = gap * abs(gap) / _curvature(K_ii, diagonal[k], K_i[k])
            widest, best = max(widest, _bits(gap)), max(best, _tagged(_bits(gain), k))
        if widest <= _bits(tolerance - noise):
            return step
        j = int(best & _ROW_BITS)
        ceiling = limits[i] if coefficients[i] >= 0.0 else 0.0  # the derivatives jump at 0
        floor = -limits[j] if coefficients[j] <= 0.0 else 0.0
        above, below = ceiling - coefficients[i], coefficients[j] - floor
        exact = _curvature(np.float64(K_ii), diagonal[j], K_i[j])  # near twins would lose it all
        newton = (top - residuals[j] - fall[j]) / exact
        move = min(_RELAXATION * newton, above, below)
        coefficients[i] = ceiling if move == above else coefficients[i] + move
        coefficients[j] = floor if move == below else coefficients[j] - move
        for k in (i, j):
            rise[k], fall[k] = _derivatives(coefficients[k], limits[k], epsilon)
    return steps


@inline
def _derivatives(coefficient: float, limit: float, epsilon: float) -> tuple[float, float]:
    """Of −ε·|coefficient|, upward and downward."""
    rise = -_BLOCKED if coefficient >= limit else (epsilon if coefficient < 0.0 else -epsilon)
    fall = _BLOCKED if coefficient <= -limit else (-epsilon if coefficient > 0.0 else epsilon)
    return rise, fall


@inline
def _curvature(K_ii: Any, K_jj: Any, K_ij: Any) -> Any:
    curvature = K_ii + K_jj - np.float32(2) * K_ij
    return curvature if curvature > _LEAST_CURVATURE else _LEAST_CURVATURE


@inline
def _bits(value: Any) -> Any:
    """An integer that sorts as the value does, unless both are negative. Its maximum vectorises."""
    return np.float32(value).view(np.int32)


@inline
def _ordered(value: Any) -> Any:
    """As `_bits`, for values of either sign."""
    bits = _bits(value)
    return np.int32(bits ^ (2**31 - 1)) if bits < 0 else bits


@inline
def _tagged(bits: Any, row: int) -> Any:
    """Made to end in its row, so that a maximum is also an argmax."""
    return np.int32(bits & ~_ROW_BITS | row)
