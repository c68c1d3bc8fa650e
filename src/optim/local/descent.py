"""A local search for smooth problems: BFGS on finite differences, or SQP if there are constraints.

It alternates two kinds of batch: a stencil for the gradient, and a pair of points along the step.
Whole-number variables stay where they are.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import clip
from ...numerics.jit import Floats, Ints, Scalars, inline, kernel, part, scalars
from ...numerics.linalg import add_product, add_scaled, copy, dot, fill, largest, multiply
from ..invariants import Constant, Invariants, within
from ..population import Batch
from ..problem import Problem
from .subproblem import Subproblem, new_subproblem, project, solve_step

MAX_VARIABLES = 1_000  # a stencil's batch, and H, grow with the square
FINE, COARSE = 2e-9, 4e-3  # finite differences, for exact values and for rounded ones
_FIRST_STEP = 0.1  # of the box
_H0_FACTOR = 1e4  # a first H that is too large costs line searches, but finds flat directions
_MIN_GAIN = 0.03  # give up once a step gains less than this share of the gap to the incumbent
_MAX_PAIRS = 6  # in one line search


class Descent(NamedTuple):
    qp: Subproblem
    free: Constant[Ints]  # the continuous variables; every vector below has just those
    point: Floats  # every variable
    outputs: Floats  # at the point, and at the best trial on the line: the value, then constraints
    penalties: Floats  # 1, then each constraint's weight in the merit
    vectors: Floats  # s, y, H·y and H⁻¹·s of the BFGS update
    curve: Floats  # the second-order correction: the search follows x + t·step + t²·curve
    now: Scalars

    def invariants(self) -> Invariants:
        qp = self.qp
        yield 0 <= qp.now[0]["factored"] <= min(len(qp.rows), len(qp.active))
        yield within(qp.rows, 0, max(len(qp.active) - 1, 0))
        yield len(self.penalties) == 1 or not self.now[0]["central"]  # its batch has no room


def new_descent(problem: Problem, free: Ints) -> Descent:
    large_budget = problem.max_evals >= 50 * problem.dim and not problem.n_constraints
    now = scalars(
        on_line=False,  # in a line search, not taking a gradient
        unknown=True,  # the point itself is not yet evaluated
        central=False,  # differences are central, not forward
        iterations=0,
        pairs=0,  # of trials in this line search
        merit=0.0,  # the ℓ₁ merit function at the point
        slope=0.0,  # its directional derivative along the step
        first=0.0,  # the step lengths of the pair
        second=0.0,
        best_length=0.0,
        best_merit=0.0,
        gain=0.0,  # the recent decrease in merit for one step
        first_scale=_FIRST_STEP * (_H0_FACTOR if large_budget else 1.0),  # H₀ is this over ‖g‖
        difference=FINE,  # the finite-difference step
        relaxed=0,  # subproblems in a row that were infeasible
        crawled=0,  # recent steps that were tiny
    )
    width = 1 + problem.n_constraints
    return Descent(
        new_subproblem(len(free), problem.n_constraints),
        free,
        np.zeros(problem.dim),
        np.zeros((2, width)),
        np.ones(width),
        np.zeros((4, len(free))),
        np.zeros(len(free)),
        now,
    )


@inline
def start(descent: Descent, point: Floats, difference: float) -> None:
    now = descent.now[0]
    copy(descent.point, point)
    now.difference = difference
    fill(descent.penalties[1:], 0.0)
    now.on_line, now.unknown, now.central, now.iterations = False, True, False, 0
    now.best_length, now.gain, now.relaxed, now.crawled = 0.0, math.inf, 0, 0


@kernel
def ask(descent: Descent, batch: Batch) -> int:
    now, free = descent.now[0], descent.free
    if now.on_line:
        count = 2
    else:
        count = 2 * len(free) if now.central else len(free)
        if now.unknown:
            count += 1
    for i in range(count):
        copy(batch.points[i], descent.point)
    if now.on_line:
        _advance(descent, batch.points[0], now.first)
        _advance(descent, batch.points[1], now.second)
        return count
    for k in range(len(free)):
        j, x = free[k], descent.point[free[k]]
        if now.central:
            batch.points[k, j] = min(x + 5 * now.difference, 1.0)
            batch.points[len(free) + k, j] = max(x - 5 * now.difference, 0.0)
        else:
            batch.points[k, j] = x + math.copysign(now.difference, 0.5 - x)
    return count


@inline
def _advance(descent: Descent, point: Floats, length: float) -> None:
    for k in range(len(descent.free)):
        j = descent.free[k]
        point[j] = clip(
            point[j] + length * (descent.qp.step[k] + length * descent.curve[k]), 0.0, 1.0
        )


@kernel
def tell(descent: Descent, batch: Batch, incumbent: float) -> bool:
    """Returns whether to go on. A descent that levels off above `incumbent` stops early."""
    now = descent.now[0]
    for i in range(batch.now[0].size):
        batch.outputs[i, 0] = batch.values[i]
    if now.on_line:
        going = _search_line(descent, batch)
        if now.on_line:
            return True
    else:
        going = _estimate_gradients(descent, batch) and _find_direction(descent)
    if not going and len(descent.penalties) == 1 and now.difference == FINE:  # try central ones
        going = now.iterations > 1 and not now.central
        now.central = True
    return going and now.crawled < 8 and now.gain >= _MIN_GAIN * (now.best_merit - incumbent)


@part
def _estimate_gradients(descent: Descent, batch: Batch) -> bool:
    now, qp, free, here = descent.now[0], descent.qp, descent.free, descent.outputs[0]
    if now.unknown:
        copy(here, batch.outputs[batch.now[0].size - 1])
    y, n_constraints = descent.vectors[1], len(here) - 1
    fill(y, 0.0)
    _add_lagrangian_gradient(y, qp, n_constraints)
    multiply(y, -1.0)
    finite = True
    for k in range(len(free)):
        other = batch.points[len(free) + k] if now.central else descent.point
        there = batch.outputs[len(free) + k] if now.central else here
        h = batch.points[k, free[k]] - other[free[k]]
        for r in range(len(here)):
            derivative = (batch.outputs[k, r] - there[r]) / h
            qp.gradients[r, k] = derivative
            finite &= math.isfinite(derivative)
    _add_lagrangian_gradient(y, qp, n_constraints)

    if now.unknown:
        norm = math.sqrt(dot(qp.gradients[0], qp.gradients[0]))
        for k in range(len(free)):
            fill(qp.inverse_hessian[k], 0.0)
            qp.inverse_hessian[k, k] = now.first_scale / (norm if norm > 0 else 1.0)
    elif now.best_length > 0 and finite:
        _update_inverse_hessian(descent)
    now.unknown = False
    return finite


@inline
def _add_lagrangian_gradient(target: Floats, qp: Subproblem, n_constraints: int) -> None:
    add_scaled(target, 1.0, qp.gradients[0])
    add_product(target, qp.multipliers[:n_constraints], qp.gradients[1:], 0)


@part
def _update_inverse_hessian(descent: Descent) -> None:
    """BFGS on the inverse Hessian, with Powell's damping so that it stays positive definite."""
    H, vectors = descent.qp.inverse_hessian, descent.vectors
    s, y, Hy, Bs = vectors[0], vectors[1], vectors[2], vectors[3]
    sBs, sy = dot(s, Bs), dot(s, y)
    if sy < 0.1 * sBs:
        if largest(descent.qp.bent[0]) > 100:  # H is large, and any more would cost precision
            return
        theta = 0.9 * sBs / (sBs - sy)
        multiply(y, theta)
        add_scaled(y, 1 - theta, Bs)
        sy = dot(s, y)
    fill(Hy, 0.0)
    add_product(Hy, y, H, 0)
    yHy = dot(y, Hy)
    if not (sy > 0 and yHy > 0):
        return
    # BFGS soon corrects an H that is too large, but is slow with one too small, so H is first
    # scaled by τ (Al-Baali).
    tau = clip(sy / yHy, 1.0, 10.0 if len(descent.penalties) == 1 else 1.0)
    for k in range(len(s)):
        multiply(H[k], tau)
        add_scaled(H[k], ((1 + tau * yHy / sy) * s[k] - tau * Hy[k]) / sy, s)
        add_scaled(H[k], -tau * s[k] / sy, Hy)


@part
def _find_direction(descent: Descent) -> bool:
    now, qp, here, dim = descent.now[0], descent.qp, descent.outputs[0], len(descent.free)
    n_constraints = len(here) - 1
    for r in range(n_constraints):  # aim just inside, so that the last point is feasible
        qp.residuals[r] = here[r + 1] + 1e-13 * largest(qp.gradients[r + 1])
    for k in range(dim):
        x = descent.point[descent.free[k]]
        qp.residuals[n_constraints + k], qp.residuals[n_constraints + dim + k] = x - 1.0, -x
    now.relaxed = 0 if solve_step(qp) else now.relaxed + 1

    now.slope = dot(qp.gradients[0], qp.step)
    for r in range(n_constraints):
        needed = 1.5 * qp.multipliers[r]
        descent.penalties[r + 1] = max(needed, (needed + descent.penalties[r + 1]) / 2)
        now.slope -= descent.penalties[r + 1] * max(qp.residuals[r], 0.0)
    fill(descent.curve, 0.0)
    now.merit = now.best_merit = _merit(descent, here)
    now.first = min(1.0, 1.0 / largest(qp.step))
    if not n_constraints:  # expect to gain about as much as the last steps did
        expected = 6 * now.gain / -now.slope if now.iterations else _FIRST_STEP / largest(qp.step)
        now.first = min(now.first, expected)
    now.second, now.best_length, now.pairs = 0.3 * now.first, 0.0, 0
    shortest = 1e-11 if n_constraints else 1e-15
    now.on_line = (
        now.slope < -1e-15 * abs(now.merit) and largest(qp.step) > shortest and now.relaxed < 5
    )
    return now.on_line


@inline
def _merit(descent: Descent, outputs: Floats) -> float:
    merit = outputs[0]
    for r in range(1, len(outputs)):
        merit += descent.penalties[r] * max(outputs[r], 0.0)
    return math.inf if math.isnan(merit) else merit


@part
def _search_line(descent: Descent, batch: Batch) -> bool:
    """Choose the next pair, or else leave the line. Returns whether the line gave any gain."""
    now, constrained = descent.now[0], len(descent.penalties) > 1
    length, merit = now.second, math.inf
    for i in range(2):
        tried = _merit(descent, batch.outputs[i])
        if tried < merit:
            length, merit = now.second if i else now.first, tried
        if tried < now.best_merit:
            now.best_length, now.best_merit = now.second if i else now.first, tried
            copy(descent.outputs[1], batch.outputs[i])
    now.pairs += 1
    if constrained and now.pairs == 1 and now.best_length != now.first:
        _correct_second_order(descent, batch.outputs[0])
        return True
    earlier_was_better = now.best_length > 0 and now.best_length != length

    # Quadratic interpolation, from the slope at 0 and the better point.
    curvature = merit - now.merit - now.slope * length
    ratio = clip(-now.slope * length / (2 * curvature), 0.01, 4.0) if curvature > 0 else 4.0
    close = now.best_length > 0 and (constrained or 0.7 < ratio < 1.5)
    if not (close or earlier_was_better) and now.pairs < _MAX_PAIRS:
        now.first = length * ratio
        now.second = now.first * (2.5 if ratio == 4.0 else 0.4)
        return True
    now.on_line = False
    if now.best_length > 0:
        _accept(descent)
    return now.best_length > 0


@inline
def _correct_second_order(descent: Descent, outputs: Floats) -> None:
    """Without this, curved constraints reject every long step: the Maratos effect."""
    now, qp, here = descent.now[0], descent.qp, descent.outputs[0]
    fill(qp.residuals, 0.0)
    for r in range(1, len(here)):
        nonlinear_part = outputs[r] - here[r] - now.first * dot(qp.gradients[r], qp.step)
        qp.residuals[r - 1] = nonlinear_part / now.first**2
    project(qp, qp.residuals, descent.curve)
    if not dot(descent.curve, descent.curve) * now.first**2 < dot(qp.step, qp.step):
        fill(descent.curve, 0.0)
    now.best_length, now.best_merit = 0.0, now.merit


@part
def _accept(descent: Descent) -> None:
    now, qp, dim = descent.now[0], descent.qp, len(descent.free)
    s, Bs, n_constraints = descent.vectors[0], descent.vectors[3], len(descent.penalties) - 1
    for k in range(dim):
        s[k] = -descent.point[descent.free[k]]
        Bs[k] = qp.multipliers[n_constraints + k] - qp.multipliers[n_constraints + dim + k]
    _add_lagrangian_gradient(Bs, qp, n_constraints)
    multiply(Bs, -now.best_length)
    _advance(descent, descent.point, now.best_length)
    for k in range(dim):
        s[k] += descent.point[descent.free[k]]
    copy(descent.outputs[0], descent.outputs[1])
    gain = now.merit - now.best_merit
    now.gain = gain if now.iterations == 0 else max(gain, 0.3 * now.gain)
    now.iterations += 1
    # On a smooth objective, steps soon become whole ones. At a kink they stay tiny.
    tiny = now.best_length < 1e-3 and now.iterations > dim
    now.crawled = now.crawled + 1 if tiny else max(now.crawled - 1, 0)
