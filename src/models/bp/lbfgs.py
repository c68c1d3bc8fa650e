"""L-BFGS for a network. SciPy's spends longer on a step than a small network's gradient takes."""

import math
from typing import Any

import numpy as np

from ...numerics.jit import Floats, allocating_kernel, allocating_part
from ...numerics.linalg import add_scaled, dot, multiply
from ..threads import stop_if_abandoned
from .loss import compiled_network_loss, network_loss

_MEMORY = 10  # pairs of s and y
_MAX_TRIALS = 30  # in one line search
_C1, _C2 = 1e-4, 0.9  # in Wolfe's conditions: sufficient decrease, and curvature
_TOLERANCE = 1e-9  # a decrease this small, or this share of the loss, ends the descent
_ROUND, _LEVEL = 20, 0.01  # the loss is level if so many steps lower it by under this share
_SLICE = 500_000_000  # steps × weights × rows between two chances for Ctrl-C


def lbfgs(x: Floats, args: tuple[Any, ...], max_steps: int, rough: bool) -> tuple[Floats, int]:
    """Minimise `network_loss` with these arguments. Returns x and the steps taken.

    A `rough` descent ends as soon as it has nearly levelled off.
    """
    x, gradient = x.copy(), np.zeros(len(x))
    loss = earlier = compiled_network_loss(x, gradient, *args)
    S, Y = np.zeros((2, _MEMORY, len(x)))  # the latest changes in x, and in the gradient
    step, ended, at_once = 0, False, 1 + _SLICE // (len(x) * args[0][:, 0].size)
    while step < max_steps and not ended:
        stop_if_abandoned()
        last = min(step + at_once, step - step % _ROUND + _ROUND, max_steps)
        loss, step, ended = _take_steps(x, loss, gradient, S, Y, step, last, args)
        if rough and not ended and step % _ROUND == 0:
            ended, earlier = earlier - loss < _LEVEL * loss, loss
    return x, step


@allocating_kernel
def _take_steps(
    x: Floats, loss: float, gradient: Floats, S: Floats, Y: Floats, first: int, last: int, args: Any
) -> tuple[float, int, bool]:
    """Changes the arrays. Returns the loss, the steps so far, and whether the descent has ended.

    A step's length is bisected until it meets Wolfe's weak conditions, as Lewis and Overton advise
    for a loss with kinks, such as ReLU's.
    """
    new_x, new_gradient = np.empty(len(x)), np.empty(len(x))
    for step in range(first, last):
        direction = _direction(gradient, S, Y, step)
        derivative = dot(gradient, direction)
        if not derivative < 0:
            return loss, step, True
        low, length, high = 0.0, 1.0, math.inf
        for _ in range(_MAX_TRIALS):
            for m in range(len(x)):
                new_x[m], new_gradient[m] = x[m] + length * direction[m], 0.0
            new_loss = network_loss(new_x, new_gradient, *args)
            if not new_loss <= loss + _C1 * length * derivative:
                high = length
            elif dot(new_gradient, direction) < _C2 * derivative:
                low = length
            else:
                break
            length = 2 * length if high == math.inf else (low + high) / 2
        else:
            return loss, step, True
        s, y = S[step % _MEMORY], Y[step % _MEMORY]
        for m in range(len(x)):
            s[m], y[m] = length * direction[m], new_gradient[m] - gradient[m]
            x[m], gradient[m] = new_x[m], new_gradient[m]
        if loss - new_loss <= _TOLERANCE * max(loss, 1.0):
            return new_loss, step + 1, True
        loss = new_loss
    return loss, last, False


@allocating_part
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
