"""The step of sequential quadratic programming: the best p under the linearised constraints.

    minimise g·p + ½·pᵀH⁻¹p   subject to   aᵣ·p + cᵣ ≤ 0 for each row r

It is solved through its dual, a non-negative least squares in the multipliers, by Lawson and
Hanson's active sets. Rows are the constraints, then each upper bound, then each lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Flags, Floats, Ints, Scalars, inline, part, scalars
from ...numerics.linalg import (
    add_product,
    add_scaled,
    cholesky,
    copy,
    dot,
    fill,
    largest,
    multiply,
    solve,
)

_MAX_PIVOTS, _MAX_RELAXATIONS = 60, 6


class Subproblem(NamedTuple):
    inverse_hessian: Floats  # H
    gradients: Floats  # g, then a row for each constraint
    bent: Floats  # H times each of those
    residuals: Floats  # c
    multipliers: Floats  # λ
    active: Flags  # kept between solves, since it seldom changes
    rows: Ints  # the active rows
    gram: Floats  # the Cholesky factor of A·H·Aᵀ, over those rows
    solution: Floats
    step: Floats  # p
    now: Scalars


def new_subproblem(dim: int, n_constraints: int) -> Subproblem:
    count, max_active = n_constraints + 2 * dim, dim + 2
    gradients, H_gradients = np.zeros((2, 1 + n_constraints, dim))
    residuals, multipliers = np.zeros((2, count))
    return Subproblem(
        np.eye(dim),
        gradients,
        H_gradients,
        residuals,
        multipliers,
        np.zeros(count, np.bool_),
        np.zeros(max_active, np.int64),
        np.zeros((max_active, max_active)),
        np.zeros(max_active),
        np.zeros(dim),
        scalars(factored=0),  # how many rows `gram` holds the factor for
    )


@part
def solve_step(qp: Subproblem) -> bool:
    """Leaves the answer in `step` and `multipliers`.

    Where no step in the box can satisfy the linearised constraints, they are relaxed, and the
    answer is False.
    """
    for r in range(len(qp.gradients)):
        fill(qp.bent[r], 0.0)
        add_product(qp.bent[r], qp.gradients[r], qp.inverse_hessian, 0)
    for relaxations in range(_MAX_RELAXATIONS):
        fill(qp.multipliers, 0.0)
        for _ in range(_MAX_PIVOTS):
            if _move_multipliers(qp) and not _activate_violated_rows(qp):
                break
        project(qp, qp.residuals, qp.step)  # undoes the bias of the ridge, and rounding
        feasible = True
        for r in range(len(qp.gradients) - 1):
            violation = _row_dot(qp, r, qp.step) + qp.residuals[r]
            feasible &= (
                violation <= 1e-9 * largest(qp.gradients[r + 1]) and largest(qp.step) <= 1.01
            )
        if feasible:
            return relaxations == 0
        for r in range(len(qp.active)):
            qp.active[r], qp.residuals[r] = False, min(qp.residuals[r], 0.3 * qp.residuals[r])
    return False


@part
def project(qp: Subproblem, residuals: Floats, step: Floats) -> None:
    """Change `step` as little as makes aᵣ·step + residuals[r] = 0 on the rows last solved for."""
    count = qp.now[0].factored
    for a in range(count):
        qp.solution[a] = residuals[qp.rows[a]] + _row_dot(qp, qp.rows[a], step)
    solve(qp.gram, qp.solution, count)
    for a in range(count):
        _add_h_row(qp, step, -qp.solution[a], qp.rows[a])


@inline
def _row_dot(qp: Subproblem, r: int, vector: Floats) -> float:
    """aᵣ·vector."""
    bound, dim = r - (len(qp.gradients) - 1), len(vector)
    if bound < 0:
        return dot(qp.gradients[r + 1], vector)
    return vector[bound] if bound < dim else -vector[bound - dim]


@inline
def _add_h_row(qp: Subproblem, target: Floats, scale: float, r: int) -> None:
    """target += scale·H·aᵣ."""
    bound, dim = r - (len(qp.gradients) - 1), len(target)
    source = qp.bent[r + 1] if bound < 0 else qp.inverse_hessian[bound % dim]
    add_scaled(target, scale if bound < dim else -scale, source)


@part
def _move_multipliers(qp: Subproblem) -> bool:
    """Move toward equality on every active row. False if a multiplier hits 0 and its row leaves."""
    count = 0
    for r in range(len(qp.active)):
        qp.active[r] &= count < len(qp.rows)
        if qp.active[r]:
            qp.rows[count] = r
            count += 1
    for a in range(count):
        fill(qp.step, 0.0)
        _add_h_row(qp, qp.step, 1.0, qp.rows[a])
        for b in range(a, count):
            qp.gram[a, b] = _row_dot(qp, qp.rows[b], qp.step)
        qp.gram[a, a] *= 1 + 1e-11  # rows may depend on each other
        qp.solution[a] = qp.residuals[qp.rows[a]] - _row_dot(qp, qp.rows[a], qp.bent[0])
    qp.now[0].factored = count if cholesky(qp.gram, count) else 0
    if qp.now[0].factored:
        solve(qp.gram, qp.solution, count)
    else:
        fill(qp.solution, -1.0)

    alpha = 1.0  # the longest step that keeps every multiplier non-negative
    for a in range(count):
        if qp.solution[a] < 0:
            before = qp.multipliers[qp.rows[a]]
            alpha = min(alpha, before / (before - qp.solution[a]))
    copy(qp.step, qp.bent[0])
    for a in range(count):
        r, before = qp.rows[a], qp.multipliers[qp.rows[a]]
        qp.active[r] = not (qp.solution[a] < 0 and before / (before - qp.solution[a]) <= alpha)
        qp.multipliers[r] = before + alpha * (qp.solution[a] - before) if qp.active[r] else 0.0
        _add_h_row(qp, qp.step, qp.multipliers[r], r)
    multiply(qp.step, -1.0)
    return alpha == 1.0


@part
def _activate_violated_rows(qp: Subproblem) -> bool:
    """With only bounds, every one that the step violates; otherwise the most violated row."""
    n_constraints, worst, max_violation = len(qp.gradients) - 1, -1, 1e-14
    for r in range(len(qp.active)):
        violation = _row_dot(qp, r, qp.step) + qp.residuals[r]
        if qp.active[r] or not violation > 0:
            continue
        qp.active[r] = n_constraints == 0
        if r < n_constraints:
            violation /= math.sqrt(dot(qp.gradients[r + 1], qp.gradients[r + 1]))
        if max_violation < violation < math.inf:
            worst, max_violation = r, violation
    if worst >= 0:
        qp.active[worst] = True
    return worst >= 0
