"""The step of sequential quadratic programming: the best p under the linearised constraints.

    minimise g·p + ½·pᵀH⁻¹p   subject to   aᵣ·p + cᵣ ≤ 0 for each row r

It is solved through its dual, a non-negative least squares in the multipliers, by Lawson and
Hanson's active sets. Rows are the constraints, then each upper bound, then each lower bound.
The Cholesky factor is updated as rows enter and leave, so a pivot costs O(n²) and a solve O(n³).
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Flags, Floats, Ints, Scalars, inline, part, scalars
from ...numerics.linalg import (
    add_product,
    add_scaled,
    copy,
    dot,
    fill,
    largest,
    multiply,
    solve,
    solve_lower,
)

_PIVOTS_PER_ROW = 10  # far more than a solve needs, unless rounding makes it cycle
_MAX_RELAXATIONS = 6
_RIDGE = 1e-11  # on the diagonal of A·H·Aᵀ, since rows may depend on each other


class Subproblem(NamedTuple):
    inverse_hessian: Floats  # H
    gradients: Floats  # g, then a row for each constraint
    h_gradients: Floats  # H times each of those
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
        fill(qp.h_gradients[r], 0.0)
        add_product(qp.h_gradients[r], qp.gradients[r], qp.inverse_hessian, 0)
    for relaxations in range(_MAX_RELAXATIONS):
        fill(qp.multipliers, 0.0)
        qp.now[0].factored = 0
        for r in range(len(qp.active)):
            if qp.active[r]:
                _add_row(qp, r)
        for _ in range(_PIVOTS_PER_ROW * len(qp.active)):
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
    source = qp.h_gradients[r + 1] if bound < 0 else qp.inverse_hessian[bound % dim]
    add_scaled(target, scale if bound < dim else -scale, source)


@inline
def _gram_entry(qp: Subproblem, q: int, r: int) -> float:
    """a_q·H·aᵣ."""
    bound, dim = r - (len(qp.gradients) - 1), len(qp.step)
    source = qp.h_gradients[r + 1] if bound < 0 else qp.inverse_hessian[bound % dim]
    return _row_dot(qp, q, source) * (1.0 if bound < dim else -1.0)


@part
def _add_row(qp: Subproblem, r: int) -> None:
    """Make row r active, and give the factor a last column for it."""
    count, column = qp.now[0].factored, qp.solution
    diagonal = _gram_entry(qp, r, r)
    qp.active[r] = count < len(qp.rows) and diagonal > 0
    if not qp.active[r]:
        return
    for a in range(count):
        column[a] = _gram_entry(qp, qp.rows[a], r)
    solve_lower(qp.gram, column, count)
    remainder = diagonal
    for a in range(count):
        qp.gram[a, count] = column[a]
        remainder -= column[a] ** 2
    qp.gram[count, count] = math.sqrt(max(remainder, 0.0) + _RIDGE * diagonal)
    qp.rows[count], qp.now[0].factored = r, count + 1


@part
def _drop_row(qp: Subproblem, place: int) -> None:
    """Delete a column of the factor, and make it triangular again by Givens rotations."""
    U, count = qp.gram, qp.now[0].factored - 1
    qp.active[qp.rows[place]], qp.multipliers[qp.rows[place]] = False, 0.0
    for a in range(count + 1):
        for b in range(max(place, a - 1), count):
            U[a, b] = U[a, b + 1]
    for a in range(place, count):
        qp.rows[a] = qp.rows[a + 1]
        upper, lower = U[a, a:count], U[a + 1, a:count]
        radius = math.hypot(upper[0], lower[0])
        cos, sin = upper[0] / radius, lower[0] / radius
        for b in range(len(upper)):
            upper[b], lower[b] = cos * upper[b] + sin * lower[b], cos * lower[b] - sin * upper[b]
    qp.now[0].factored = count


@part
def _move_multipliers(qp: Subproblem) -> bool:
    """Move toward equality on every active row. False if a multiplier hits 0 and its row leaves."""
    count, target = qp.now[0].factored, qp.solution
    for a in range(count):
        target[a] = qp.residuals[qp.rows[a]] - _row_dot(qp, qp.rows[a], qp.h_gradients[0])
    solve(qp.gram, target, count)

    alpha = 1.0  # the longest step that keeps every multiplier non-negative
    for a in range(count):
        if target[a] < 0:
            before = qp.multipliers[qp.rows[a]]
            alpha = min(alpha, before / (before - target[a]))
    copy(qp.step, qp.h_gradients[0])
    for a in range(count - 1, -1, -1):  # backwards, as dropping a row moves those after it
        r, before = qp.rows[a], qp.multipliers[qp.rows[a]]
        if target[a] < 0 and before / (before - target[a]) <= alpha:
            _drop_row(qp, a)
        else:
            qp.multipliers[r] = before + alpha * (target[a] - before)
            _add_h_row(qp, qp.step, qp.multipliers[r], r)
    multiply(qp.step, -1.0)
    return alpha == 1.0


@part
def _activate_violated_rows(qp: Subproblem) -> bool:
    """With only bounds, every one that the step violates; otherwise the most violated row."""
    n_constraints, worst, max_violation = len(qp.gradients) - 1, -1, 1e-14
    count = qp.now[0].factored
    for r in range(len(qp.active)):
        if qp.active[r]:
            continue
        violation = _row_dot(qp, r, qp.step) + qp.residuals[r]
        if n_constraints == 0 and violation > 1e-14:
            _add_row(qp, r)
        elif violation > 0:
            if r < n_constraints:
                violation /= math.sqrt(dot(qp.gradients[r + 1], qp.gradients[r + 1]))
            if max_violation < violation < math.inf:
                worst, max_violation = r, violation
    if worst >= 0:
        _add_row(qp, worst)
    return qp.now[0].factored > count
