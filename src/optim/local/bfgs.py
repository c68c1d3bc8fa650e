"""BFGS on the inverse Hessian H, with its first guess H₀ = γ·I chosen anew at every step.

The update is linear in H, so H = γ·A + B, where A is what the updates have left of the identity
and B is what they have added. That is L-BFGS with unlimited memory. With a fixed γ, BFGS spends a
step on correcting each variable's scale, which hundreds of variables cannot afford.
"""

from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats, Scalars, inline, part, scalars
from ...numerics.linalg import add_product, add_scaled, copy, dot, fill, multiply


class BFGS(NamedTuple):
    initial: Floats  # A
    learned: Floats  # B
    s: Floats  # the last step
    y: Floats  # the change in the gradient over it
    predicted: Floats  # H⁻¹·s, the change that H predicted
    product: Floats  # A·y or B·y
    now: Scalars


def new_bfgs(dim: int) -> BFGS:
    initial, learned = np.zeros((2, dim, dim))
    s, y, predicted, product = np.zeros((4, dim))
    return BFGS(initial, learned, s, y, predicted, product, scalars(gamma=0.0, updates=0))


@part
def reset(bfgs: BFGS, H: Floats, gamma: float) -> None:
    bfgs.now[0].gamma, bfgs.now[0].updates = gamma, 0
    for k in range(len(H)):
        fill(bfgs.initial[k], 0.0)
        fill(bfgs.learned[k], 0.0)
        bfgs.initial[k, k] = 1.0
    _assemble(bfgs, H)


@part
def update(bfgs: BFGS, H: Floats, may_grow: bool) -> bool:
    """Learn from `s` and `y`. False if they cannot be used, as when H must grow and may not."""
    now, s, y = bfgs.now[0], bfgs.s, bfgs.y
    expected = dot(s, bfgs.predicted)
    if dot(s, y) < 0.1 * expected:  # Powell's damping keeps H positive definite
        if not may_grow:
            return False
        theta = 0.9 * expected / (expected - dot(s, y))
        multiply(y, theta)
        add_scaled(y, 1 - theta, bfgs.predicted)
    sy = dot(s, y)
    if not sy > 0:
        return False

    # γ moves from Barzilai and Borwein's short step, which is safe while most directions are
    # unexplored, to their long one, which finds the flat directions that are left. After that it
    # never shrinks, or a kink would stop the descent.
    short, long = sy / dot(y, y), dot(s, s) / sy
    explored = now.updates / len(s)
    now.gamma = short * (long / short) ** explored if explored < 1 else max(now.gamma, long)
    now.updates += 1
    _update_term(bfgs, bfgs.initial, sy, 0.0)
    _update_term(bfgs, bfgs.learned, sy, 1.0)
    _assemble(bfgs, H)
    return True


@part
def _update_term(bfgs: BFGS, M: Floats, sy: float, weight: float) -> None:
    """M ← (I − s·yᵀ/sy)·M·(I − y·sᵀ/sy) + weight·s·sᵀ/sy."""
    s, My = bfgs.s, bfgs.product
    fill(My, 0.0)
    add_product(My, bfgs.y, M, 0)
    along = weight + dot(bfgs.y, My) / sy
    for k in range(len(s)):
        add_scaled(M[k], (along * s[k] - My[k]) / sy, s)
        add_scaled(M[k], -s[k] / sy, My)


@inline
def _assemble(bfgs: BFGS, H: Floats) -> None:
    for k in range(len(H)):
        copy(H[k], bfgs.learned[k])
        add_scaled(H[k], bfgs.now[0].gamma, bfgs.initial[k])
