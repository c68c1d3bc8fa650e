"""L-BFGS without bounds. SciPy's spends longer on a step than a small network's gradient takes."""

import math
from collections.abc import Callable

import numpy as np

from ...numerics.jit import Floats, allocating_kernel
from ...numerics.linalg import add_scaled, dot, multiply

_MEMORY = 10  # steps
_TRIES = 30  # of a step's length
_STALL = 1e-9  # a gain this small, or this share of the loss, ends the descent


def lbfgs(
    function: Callable[[Floats], tuple[float, Floats]], x: Floats, most_steps: int
) -> tuple[Floats, int]:
    """Where the descent of a loss and its gradient ends, and after how many steps.

    A step's length is bisected until it meets Wolfe's weak conditions, as Lewis and Overton advise
    for a loss with kinks, such as ReLU's.
    """
    (loss, slopes), (moves, turns) = function(x), np.zeros((2, _MEMORY, len(x)))
    for step in range(most_steps):
        direction = _direction(slopes, moves, turns, step)
        if not (tilt := slopes @ direction) < 0:
            return x, step
        low, length, high = 0.0, 1.0, math.inf
        for _ in range(_TRIES):
            new_loss, new_slopes = function(x + (move := length * direction))
            if not new_loss <= loss + 1e-4 * length * tilt:
                high = length
            elif new_slopes @ direction < 0.9 * tilt:
                low = length
            else:
                break
            length = 2 * length if high == math.inf else (low + high) / 2
        else:
            return x, step
        if loss - new_loss <= _STALL * max(loss, 1.0):
            return x + move, step + 1
        moves[step % _MEMORY], turns[step % _MEMORY] = move, new_slopes - slopes
        x, loss, slopes = x + move, new_loss, new_slopes
    return x, most_steps


@allocating_kernel
def _direction(slopes: Floats, moves: Floats, turns: Floats, step: int) -> Floats:
    """Nocedal's two loops, over the latest moves and the changes that they made to the slopes."""
    direction, oldest = slopes.copy(), max(step - _MEMORY, 0)
    shares, curvatures = np.empty(_MEMORY), np.empty(_MEMORY)
    for back in range(step - 1, oldest - 1, -1):
        m = back % _MEMORY
        curvatures[m] = dot(moves[m], turns[m])
        shares[m] = dot(moves[m], direction) / curvatures[m]
        add_scaled(direction, -shares[m], turns[m])
    m = (step - 1) % _MEMORY
    scale = curvatures[m] / dot(turns[m], turns[m]) if step else dot(slopes, slopes) ** -0.5
    multiply(direction, -scale)
    for back in range(oldest, step):
        m = back % _MEMORY
        add_scaled(direction, -shares[m] - dot(turns[m], direction) / curvatures[m], moves[m])
    return direction
