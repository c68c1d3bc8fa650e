"""A local search for smooth problems: BFGS on finite differences, or SQP if there are constraints.

It alternates two kinds of batch: a stencil for the gradient, and a pair of points along the step.
Whole-number variables stay where they are.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import clip
from ...numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ...numerics.linalg import add_product, add_scaled, copy, dot, fill, largest, multiply
from ...numerics.methods import method
from ..population import Batch
from ..problem import Problem
from . import bfgs, jumps
from .subproblem import Subproblem, new_subproblem, project, solve_step

MAX_VARIABLES = 2_000  # a stencil's batch, and H, grow with the square: 200 MB at this size
FINE, COARSE = 2e-9, 4e-3  # finite differences, for exact values and for rounded ones
_FIRST_STEP = 0.1  # of the box
_MIN_GAIN = 0.03  # give up once a step gains less than this share of the gap to the incumbent
_MAX_PAIRS = 6  # in one line search, unless it is closing in on a jump
_FORWARD_STEPS = 8  # for each variable
_MAX_REACH = 100  # H grows no more once its steps are so many boxes long: they lose precision


class Descent(NamedTuple):
    qp: Subproblem
    bfgs: bfgs.BFGS
    jumps: jumps.Jumps
    free: Ints  # the continuous variables; every vector below has just those
    point: Floats  # every variable
    outputs: Floats  # at the point, and at the best trial on the line: the value, then constraints
    penalties: Floats  # 1, then each constraint's weight in the merit
    curve: Floats  # the second-order correction: the search follows x + t·step + t²·curve
    now: Scalars


def new_descent(problem: Problem, free: Ints) -> Descent:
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
        difference=FINE,  # the finite-difference step
        violation=0.0,  # the sum over the constraints, at the point
        stalled=0,  # infeasible subproblems in a row, with hardly less violation each time
        crawled=0,  # recent steps that were tiny
    )
    width = 1 + problem.n_constraints
    return Descent(
        new_subproblem(len(free), problem.n_constraints),
        bfgs.new_bfgs(len(free)),
        jumps.new_jumps(len(free)),
        free,
        np.zeros(problem.dim),
        np.zeros((2, width)),
        np.ones(width),
        np.zeros(len(free)),
        now,
    )


@inline
def start(descent: Descent, point: Floats, difference: float) -> None:
    now = descent.now[0]
    copy(descent.point, point)
    jumps.forget(descent.jumps)
    now.difference = difference
    fill(descent.penalties[1:], 0.0)
    now.on_line, now.unknown, now.central, now.iterations = False, True, False, 0
    now.best_length, now.gain, now.violation = 0.0, math.inf, math.inf
    now.stalled = now.crawled = 0


@method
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
            batch.points[k, j] = jumps.probe(
                descent.jumps, k, x, now.difference, descent.qp.step[k]
            )
    return count


@inline
def _advance(descent: Descent, point: Floats, length: float) -> None:
    for k in range(len(descent.free)):
        j = descent.free[k]
        moved = point[j] + length * (descent.qp.step[k] + length * descent.curve[k])
        point[j] = clip(moved, descent.jumps.low[k], descent.jumps.high[k])


@method
def tell(descent: Descent, batch: Batch, incumbent: float) -> bool:
    """Returns whether to go on. A descent that levels off above `incumbent` stops early."""
    now = descent.now[0]
    for i in range(batch.now[0].size):
        batch.outputs[i, 0] = batch.values[i]
    if now.on_line:
        going = _search_line(descent, batch)
        if now.on_line:
            return True
        if len(descent.penalties) == 1 and now.difference == FINE:
            # So many steps mean a narrow valley, whose slope forward differences cannot see.
            now.central |= now.iterations > _FORWARD_STEPS * (2 + len(descent.free))
        left = batch.now[0].budget - batch.now[0].spent
        if going and len(descent.penalties) > 1 and left < 2 * len(descent.free):
            # SQP nears the optimum from outside, so its last evaluations go to becoming feasible.
            # Steps on the gradient that H predicts do that, and need no stencil.
            add_scaled(descent.qp.gradients[0], 1.0, descent.bfgs.predicted)
            return _find_direction(descent)
    else:
        going = _estimate_gradients(descent, batch) and _find_direction(descent)
    if not going and now.violation > 0 and descent.bfgs.now[0].updates:
        _reset_hessian(descent)  # an ill-conditioned H may be all that stands in the way
        going = _find_direction(descent)
    if not going and len(descent.penalties) == 1 and now.difference == FINE:  # try central ones
        going = now.iterations > 1 and not now.central
        now.central = True
    pays = now.gain >= _MIN_GAIN * (now.best_merit - incumbent)
    return going and pays and not is_crawling(descent)


@inline
def is_crawling(descent: Descent) -> bool:
    return descent.now[0].crawled >= 8


@part
def _estimate_gradients(descent: Descent, batch: Batch) -> bool:
    now, qp, free, here = descent.now[0], descent.qp, descent.free, descent.outputs[0]
    if now.unknown:
        copy(here, batch.outputs[batch.now[0].size - 1])
    y, n_constraints = descent.bfgs.y, len(here) - 1
    fill(y, 0.0)
    _add_lagrangian_gradient(y, qp, n_constraints)
    multiply(y, -1.0)
    finite = True
    for k in range(len(free)):
        other = batch.points[len(free) + k] if now.central else descent.point
        there = batch.outputs[len(free) + k] if now.central else here
        h = batch.points[k, free[k]] - other[free[k]]
        if jumps.is_crossed(descent.jumps, _merit(descent, batch.outputs[k]), now.best_merit):
            jumps.add_bound(descent.jumps, k, descent.point[free[k]], h)
            continue  # the last derivatives will do
        for r in range(len(here)):
            derivative = (batch.outputs[k, r] - there[r]) / h
            qp.gradients[r, k] = derivative
            finite &= math.isfinite(derivative)
    _add_lagrangian_gradient(y, qp, n_constraints)

    if now.unknown:
        _reset_hessian(descent)
    elif now.best_length > 0 and finite:
        may_grow = largest(qp.h_gradients[0]) <= _MAX_REACH
        if not bfgs.update(descent.bfgs, qp.inverse_hessian, may_grow):
            _reset_hessian(descent)
    now.unknown = False
    return finite


@inline
def _reset_hessian(descent: Descent) -> None:
    steepest = largest(descent.qp.gradients[0])
    bfgs.reset(descent.bfgs, descent.qp.inverse_hessian, _FIRST_STEP / (steepest or 1.0))


@inline
def _add_lagrangian_gradient(target: Floats, qp: Subproblem, n_constraints: int) -> None:
    add_scaled(target, 1.0, qp.gradients[0])
    add_product(target, qp.multipliers[:n_constraints], qp.gradients[1:], 0)


@part
def _find_direction(descent: Descent) -> bool:
    now, qp, here, dim = descent.now[0], descent.qp, descent.outputs[0], len(descent.free)
    n_constraints = len(here) - 1
    before, now.violation = now.violation, 0.0
    for r in range(n_constraints):  # aim just inside, so that the last point is feasible
        now.violation += max(here[r + 1], 0.0)
        qp.residuals[r] = here[r + 1] + 1e-13 * largest(qp.gradients[r + 1])
    for k in range(dim):
        x = descent.point[descent.free[k]]
        qp.residuals[n_constraints + k] = x - descent.jumps.high[k]
        qp.residuals[n_constraints + dim + k] = descent.jumps.low[k] - x
    now.stalled = 0 if solve_step(qp) or now.violation < 0.9 * before else now.stalled + 1

    now.slope = dot(qp.gradients[0], qp.step)
    for r in range(n_constraints):
        needed = 1.5 * qp.multipliers[r]
        descent.penalties[r + 1] = max(needed, (needed + descent.penalties[r + 1]) / 2)
        now.slope -= descent.penalties[r + 1] * max(qp.residuals[r], 0.0)
    fill(descent.curve, 0.0)
    jumps.begin_line(descent.jumps)
    now.merit = now.best_merit = _merit(descent, here)
    now.first = min(1.0, 1.0 / largest(qp.step))
    if not n_constraints:  # expect to gain about as much as the last steps did
        expected = 6 * now.gain / -now.slope if now.iterations else _FIRST_STEP / largest(qp.step)
        now.first = min(now.first, expected)
    now.second, now.best_length, now.pairs = 0.3 * now.first, 0.0, 0
    if now.violation > 0:  # however little is left to gain, a feasible point is worth the step
        worthwhile = now.slope < 0
    else:
        shortest = 1e-11 if n_constraints else 1e-15
        worthwhile = now.slope < -1e-15 * abs(now.merit) and largest(qp.step) > shortest
    now.on_line = worthwhile and now.stalled < 5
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
    bracket = descent.jumps.now[0].length - now.best_length
    for i in range(2):
        trial, tried = now.second if i else now.first, _merit(descent, batch.outputs[i])
        jumps.note_trial(descent.jumps, trial, tried, now.merit, now.slope)
        if tried < merit:
            length, merit = trial, tried
        if tried < now.best_merit:
            now.best_length, now.best_merit = trial, tried
            copy(descent.outputs[1], batch.outputs[i])
    now.pairs += 1
    if constrained and now.pairs == 1 and now.best_length != now.first:
        _correct_second_order(descent, batch.outputs[0])
        return True
    if constrained and 0 < now.best_length < 0.03 and _approach_jump(descent, bracket):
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
def _approach_jump(descent: Descent, last_bracket: float) -> bool:
    """Trisect the gap between the best step and a jump, for as long as it closes."""
    now, jump = descent.now[0], descent.jumps.now[0]
    bracket = jump.length - now.best_length
    jump.reached = 0 < bracket * largest(descent.qp.step) < now.difference
    if jump.reached or not 0 < bracket < last_bracket:
        return False
    now.first, now.second = now.best_length + bracket / 3, jump.length - bracket / 3
    return True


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
    s, Bs, n_constraints = descent.bfgs.s, descent.bfgs.predicted, len(descent.penalties) - 1
    for k in range(dim):
        s[k] = -descent.point[descent.free[k]]
        Bs[k] = qp.multipliers[n_constraints + k] - qp.multipliers[n_constraints + dim + k]
    _add_lagrangian_gradient(Bs, qp, n_constraints)
    multiply(Bs, -min(now.best_length, 1.0))  # a longer step has shown that H was too small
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
