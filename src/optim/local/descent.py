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
from ..optimizer import Problem
from ..population import Batch
from .subproblem import Subproblem, new_subproblem, solve_step, tighten

MOST_VARIABLES = 1_000  # a stencil's batch, and H, grow with the square
FINE, COARSE = 2e-9, 4e-3  # finite differences, for exact values and for rounded ones
_FIRST_STEP = 0.1  # of the box
_BOLDNESS = 1e4  # a first H that is too large costs line searches, but finds flat directions
_HOPELESS = 0.03  # a step that gains less than this share of the gap to the rival
_MOST_PAIRS = 6  # in one line search


class Descent(NamedTuple):
    qp: Subproblem
    free: Constant[Ints]  # the continuous variables; every vector below has just those
    point: Floats  # every variable
    outputs: Floats  # at the point, and at the best trial on the line: the value, then constraints
    penalties: Floats  # 1, then each constraint's weight in the merit
    vectors: Floats  # s, y, H·y and H⁻¹·s of the BFGS update
    curve: Floats  # the line bends, as x + t·step + t²·curve, to follow the constraints
    now: Scalars

    def invariants(self) -> Invariants:
        qp = self.qp
        yield 0 <= qp.now[0]["factored"] <= min(len(qp.rows), len(qp.active))
        yield within(qp.rows, 0, max(len(qp.active) - 1, 0))
        yield len(self.penalties) == 1 or not self.now[0]["central"]  # its batch has no room


def new_descent(problem: Problem, free: Ints) -> Descent:
    patient = problem.max_evals >= 50 * problem.dim and not problem.n_constraints
    now = scalars(
        on_line=False,
        unknown=True,
        central=False,
        iterations=0,
        pairs=0,
        merit=0.0,
        slope=0.0,
        first=0.0,
        second=0.0,
        best_length=0.0,
        best_merit=0.0,
        gain=0.0,
        first_scale=_FIRST_STEP * (_BOLDNESS if patient else 1.0),
        difference=FINE,
        relaxed=0,
        crawled=0,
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
    count = 2 if now.on_line else len(free) * (1 + now.central) + now.unknown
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
def tell(descent: Descent, batch: Batch, rival: float) -> bool:
    """Returns whether to go on. A descent that levels off above the value `rival` stops early."""
    now = descent.now[0]
    for i in range(batch.now[0].size):
        batch.outputs[i, 0] = batch.values[i]
    if now.on_line:
        going = _search_line(descent, batch)
        if now.on_line:
            return True
    else:
        going = _take_gradients(descent, batch) and _plan_step(descent)
    if not going and len(descent.penalties) == 1 and now.difference == FINE:  # try central ones
        going, now.central = now.iterations > 1 and not now.central, True
    return going and now.crawled < 8 and now.gain >= _HOPELESS * (now.best_merit - rival)


@part
def _take_gradients(descent: Descent, batch: Batch) -> bool:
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
        for r in range(len(here)):
            slope = (batch.outputs[k, r] - there[r]) / (batch.points[k, free[k]] - other[free[k]])
            qp.gradients[r, k] = slope
            finite &= math.isfinite(slope)
    _add_lagrangian_gradient(y, qp, n_constraints)

    if now.unknown:
        steepness = math.sqrt(dot(qp.gradients[0], qp.gradients[0]))
        for k in range(len(free)):
            fill(qp.inverse_hessian[k], 0.0)
            qp.inverse_hessian[k, k] = now.first_scale / (steepness if steepness > 0 else 1.0)
    elif now.best_length > 0 and finite:
        _update_curvature(descent)
    now.unknown = False
    return finite


@inline
def _add_lagrangian_gradient(target: Floats, qp: Subproblem, n_constraints: int) -> None:
    add_scaled(target, 1.0, qp.gradients[0])
    add_product(target, qp.multipliers[:n_constraints], qp.gradients[1:], 0)


@part
def _update_curvature(descent: Descent) -> None:
    """BFGS on the inverse Hessian, with Powell's damping so that it stays positive."""
    H, vectors = descent.qp.inverse_hessian, descent.vectors
    s, y, Hy, Bs = vectors[0], vectors[1], vectors[2], vectors[3]
    sBs, sy = dot(s, Bs), dot(s, y)
    if sy < 0.1 * sBs:
        if largest(descent.qp.bent[0]) > 100:  # H is ample, and any more would cost precision
            return
        kept = 0.9 * sBs / (sBs - sy)
        multiply(y, kept)
        add_scaled(y, 1 - kept, Bs)
        sy = dot(s, y)
    fill(Hy, 0.0)
    add_product(Hy, y, H, 0)
    yHy = dot(y, Hy)
    if not (sy > 0 and yHy > 0):
        return
    # BFGS soon corrects an H that is too large, but is slow with one too small (Al-Baali).
    growth = clip(sy / yHy, 1.0, 10.0 if len(descent.penalties) == 1 else 1.0)
    for k in range(len(s)):
        multiply(H[k], growth)
        add_scaled(H[k], ((1 + growth * yHy / sy) * s[k] - growth * Hy[k]) / sy, s)
        add_scaled(H[k], -growth * s[k] / sy, Hy)


@part
def _plan_step(descent: Descent) -> bool:
    now, qp, here, dim = descent.now[0], descent.qp, descent.outputs[0], len(descent.free)
    n_constraints = len(here) - 1
    for r in range(n_constraints):  # aim a hair inside, so that the last point is feasible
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
        _bend_line(descent, batch.outputs[0])
        return True
    stale = now.best_length > 0 and now.best_length != length

    # The bottom of the parabola that has the known slope at 0, and passes through the better point.
    bend = merit - now.merit - now.slope * length
    ratio = clip(-now.slope * length / (2 * bend), 0.01, 4.0) if bend > 0 else 4.0
    close = now.best_length > 0 and (constrained or 0.7 < ratio < 1.5)
    if not (close or stale) and now.pairs < _MOST_PAIRS:
        now.first = length * ratio
        now.second = now.first * (2.5 if ratio == 4.0 else 0.4)
        return True
    now.on_line = False
    if now.best_length > 0:
        _accept(descent)
    return now.best_length > 0


@inline
def _bend_line(descent: Descent, outputs: Floats) -> None:
    """A second-order correction: without it, curved constraints reject every long step."""
    now, qp, here = descent.now[0], descent.qp, descent.outputs[0]
    fill(qp.residuals, 0.0)
    for r in range(1, len(here)):
        unforeseen = outputs[r] - here[r] - now.first * dot(qp.gradients[r], qp.step)
        qp.residuals[r - 1] = unforeseen / now.first**2
    tighten(qp, qp.residuals, descent.curve)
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
