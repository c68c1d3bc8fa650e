"""L-BFGS without bounds. SciPy's spends longer on a step than a small network's gradient takes."""

import math
from collections.abc import Callable

import numpy as np

from ...numerics.jit import Floats, allocating_kernel
from ...numerics.linalg import add_scaled, dot, multiply

_MEMORY = 10  # pairs of s and y
_MAX_TRIALS = 30  # in one line search
_C1, _C2 = 1e-4, 0.9  # in Wolfe's conditions: sufficient decrease, and curvature
_TOLERANCE = 1e-9  # a decrease this small, or this share of the loss, ends the descent


def lbfgs(
    function: Callable[[Floats], tuple[float, Floats]], x: Floats, max_steps: int
) -> tuple[Floats, int]:
    """Minimise a function that returns a loss and its gradient. Returns x and the steps taken.

    A step's length is bisected until it meets Wolfe's weak conditions, as Lewis and Overton advise
    for a loss with kinks, such as ReLU's.
    """
    loss, gradient = function(x)
    S, Y = np.zeros((2, _MEMORY, len(x)))  # the latest changes in x, and in the gradient
    for step in range(max_steps):
        direction = _direction(gradient, S, Y, step)
        derivative = gradient @ direction
        if not derivative < 0:
            return x, step
        low, length, high = 0.0, 1.0, math.inf
        for _ in range(_MAX_TRIALS):
            s = length * direction
            new_loss, new_gradient = function(x + s)
            if not new_loss <= loss + _C1 * length * derivative:
                high = length
            elif new_gradient @ direction < _C2 * derivative:
                low = length
            else:
                break
            length = 2 * length if high == math.inf else (low + high) / 2
        else:
            return x, step
        if loss - new_loss <= _TOLERANCE * max(loss, 1.0):
            return x + s, step + 1
        S[step % _MEMORY], Y[step % _MEMORY] = s, new_gradient - gradient
        x, loss, gradient = x + s, new_loss, new_gradient
    return x, max_steps


@allocating_kernel
def _direction(gradient: Floats, S: Floats, Y: Floats, step: int) -> Floats:
    """−H·gradient, by Nocedal's two-loop recursion."""
    q, oldest = gradient.copy(), max(step - _MEMORY, 0)
    alpha, sy = np.empty(_MEMORY), np.empty(_MEMORY)
    for k in range(step - 1, oldest - 1, -1):
        i = k % _MEMORY
        sy[i] = dot(S[i], Y[i])  # 1/ρ
        alpha[i] = dot(S[i], q) / sy[i]
        add_scaled(q, -alpha[i], Y[i])
    i = (step - 1) % _MEMORY
    gamma = sy[i] / dot(Y[i], Y[i]) if step else dot(gradient, gradient) ** -0.5  # H₀ = γI
    multiply(q, -gamma)
    for k in range(oldest, step):
        i = k % _MEMORY
        add_scaled(q, -alpha[i] - dot(Y[i], q) / sy[i], S[i])
    return q
