"""The step of sequential quadratic programming: the best p under linearised constraints and walls.

    minimise g·p + ½·pᵀH⁻¹p   subject to   aᵣ·p + cᵣ ≤ 0 for each row r

It is solved through its dual, a non-negative least squares in the multipliers, by Lawson and
Hanson's active sets. Rows are the constraints, then each upper wall, then each lower wall.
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

_MOST_PIVOTS, _MOST_RELAXATIONS = 60, 6


class Subproblem(NamedTuple):
    inverse_hessian: Floats
    gradients: Floats  # g, then a row for each constraint
    bent: Floats  # H times each of those
    residuals: Floats  # c
    multipliers: Floats
    active: Flags  # kept between solves, since it seldom changes
    rows: Ints  # the active rows
    gram: Floats
    solution: Floats
    step: Floats
    now: Scalars


def new_subproblem(dim: int, n_constraints: int) -> Subproblem:
    count, most = n_constraints + 2 * dim, dim + 2
    gradients, bent = np.zeros((2, 1 + n_constraints, dim))
    residuals, multipliers = np.zeros((2, count))
    return Subproblem(
        np.eye(dim),
        gradients,
        bent,
        residuals,
        multipliers,
        np.zeros(count, np.bool_),
        np.zeros(most, np.int64),
        np.zeros((most, most)),
        np.zeros(most),
        np.zeros(dim),
        scalars(factored=0),  # how many rows `gram` holds the factor for
    )


@part
def solve_step(qp: Subproblem) -> bool:
    """Leaves the answer in `step` and `multipliers`.

    Where no step in the box can mend the linearised constraints, it mends a share of them, and
    the answer is False.
    """
    for r in range(len(qp.gradients)):
        fill(qp.bent[r], 0.0)
        add_product(qp.bent[r], qp.gradients[r], qp.inverse_hessian, 0)
    for relaxations in range(_MOST_RELAXATIONS):
        fill(qp.multipliers, 0.0)
        for _ in range(_MOST_PIVOTS):
            if _move_multipliers(qp) and not _activate_broken_rows(qp):
                break
        tighten(qp, qp.residuals, qp.step)  # undoes the bias of the ridge, and rounding
        consistent = True
        for r in range(len(qp.gradients) - 1):
            excess = _along(qp, r, qp.step) + qp.residuals[r]
            consistent &= excess <= 1e-9 * largest(qp.gradients[r + 1]) and largest(qp.step) <= 1.01
        if consistent:
            return relaxations == 0
        for r in range(len(qp.active)):
            qp.active[r], qp.residuals[r] = False, min(qp.residuals[r], 0.3 * qp.residuals[r])
    return False


@part
def tighten(qp: Subproblem, residuals: Floats, step: Floats) -> None:
    """Change `step` as little as makes aᵣ·step + residuals[r] = 0 on the rows last solved for."""
    count = qp.now[0].factored
    for a in range(count):
        qp.solution[a] = residuals[qp.rows[a]] + _along(qp, qp.rows[a], step)
    solve(qp.gram, qp.solution, count)
    for a in range(count):
        _add_bent(qp, step, -qp.solution[a], qp.rows[a])


@inline
def _along(qp: Subproblem, r: int, vector: Floats) -> float:
    """aᵣ·vector."""
    wall, dim = r - (len(qp.gradients) - 1), len(vector)
    if wall < 0:
        return dot(qp.gradients[r + 1], vector)
    return vector[wall] if wall < dim else -vector[wall - dim]


@inline
def _add_bent(qp: Subproblem, target: Floats, scale: float, r: int) -> None:
    """target += scale·H·aᵣ."""
    wall, dim = r - (len(qp.gradients) - 1), len(target)
    source = qp.bent[r + 1] if wall < 0 else qp.inverse_hessian[wall % dim]
    add_scaled(target, scale if wall < dim else -scale, source)


@part
def _move_multipliers(qp: Subproblem) -> bool:
    """Move toward making every active row tight. If a multiplier hits 0, drop its row: False."""
    count = 0
    for r in range(len(qp.active)):
        qp.active[r] &= count < len(qp.rows)
        if qp.active[r]:
            qp.rows[count] = r
            count += 1
    for a in range(count):
        fill(qp.step, 0.0)
        _add_bent(qp, qp.step, 1.0, qp.rows[a])
        for b in range(a, count):
            qp.gram[a, b] = _along(qp, qp.rows[b], qp.step)
        qp.gram[a, a] *= 1 + 1e-11  # rows may depend on each other
        qp.solution[a] = qp.residuals[qp.rows[a]] - _along(qp, qp.rows[a], qp.bent[0])
    qp.now[0].factored = count if cholesky(qp.gram, count) else 0
    if qp.now[0].factored:
        solve(qp.gram, qp.solution, count)
    else:
        fill(qp.solution, -1.0)

    share = 1.0
    for a in range(count):
        if qp.solution[a] < 0:
            share = min(
                share, qp.multipliers[qp.rows[a]] / (qp.multipliers[qp.rows[a]] - qp.solution[a])
            )
    copy(qp.step, qp.bent[0])
    for a in range(count):
        r, before = qp.rows[a], qp.multipliers[qp.rows[a]]
        qp.active[r] = not (qp.solution[a] < 0 and before / (before - qp.solution[a]) <= share)
        qp.multipliers[r] = before + share * (qp.solution[a] - before) if qp.active[r] else 0.0
        _add_bent(qp, qp.step, qp.multipliers[r], r)
    multiply(qp.step, -1.0)
    return share == 1.0


@part
def _activate_broken_rows(qp: Subproblem) -> bool:
    """With only walls, every one that the step breaks; otherwise the row that it breaks most."""
    n_constraints, worst, furthest = len(qp.gradients) - 1, -1, 1e-14
    for r in range(len(qp.active)):
        excess = _along(qp, r, qp.step) + qp.residuals[r]
        if qp.active[r] or not excess > 0:
            continue
        qp.active[r] = n_constraints == 0
        if r < n_constraints:
            excess /= math.sqrt(dot(qp.gradients[r + 1], qp.gradients[r + 1]))
        if furthest < excess < math.inf:
            worst, furthest = r, excess
    if worst >= 0:
        qp.active[worst] = True
    return worst >= 0
