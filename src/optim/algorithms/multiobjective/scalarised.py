"""One run of a single-objective search, on a scalarisation of the objectives.

A weighted sum reaches only the convex parts of a front, and Chebyshev's maximum has kinks that
stop a descent. So a run may use the smooth maximum, μ·log Σ exp((fₖ − wₖ)/μ), instead.
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import exp, log
from ....numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ....numerics.linalg import copy, dot
from ...local import descent
from ...population import Batch, take
from ...problem import Problem
from .. import cma
from ..auto import axes
from .archive import Archive

DESCENT, CMA_ES, AXES = range(3)

_NO_RNG = np.zeros(1, np.uint64)  # nothing is drawn from a batch that is only told
_MU = 0.1
_DIFFERENCE = 1e-7  # coarser than for one objective, as a front needs fewer digits
# A run ends when its values, as shares of the front's extent, change by less than these.
_DESCENT_TOLERANCE, _CMA_ES_TOLERANCE = 3e-5, 1e-4


class Scalarised(NamedTuple):
    weights: Floats  # w
    ideal: Floats  # the archive's, when the run began
    scale: Floats
    scaled: Floats  # scratch
    single: Batch  # the batch, scalarised
    descent: descent.Descent
    strategy: cma.Strategy
    axes: axes.Axes
    now: Scalars


def new_scalarised(
    problem: Problem, free: Ints, offspring: int, n_axes: int, capacity: int
) -> Scalarised:
    dim = problem.dim
    weights, ideal, scale, scaled = np.zeros((4, problem.n_objectives))
    return Scalarised(
        weights,
        ideal,
        scale,
        scaled,
        single=Batch.empty(capacity, dim, problem.n_constraints, problem.max_evals, _NO_RNG),
        descent=descent.new_descent(problem, free),
        strategy=cma.new_strategy(problem, offspring, dim > cma.FULL_UP_TO),
        axes=axes.new_axes(n_axes),
        # `incumbent` is the archive's best value when the run began, and `best` is the run's own.
        now=scalars(method=0, is_sum=False, incumbent=0.0, best=0.0),
    )


@part
def _scalarise(run: Scalarised) -> float:
    scaled, weights = run.scaled, run.weights
    if run.now[0].is_sum:
        return dot(weights, scaled)
    top, total = -math.inf, 0.0
    for k in range(len(scaled)):
        top = max(top, scaled[k] - weights[k])
    for k in range(len(scaled)):
        total += exp((scaled[k] - weights[k] - top) / _MU)
    return top + _MU * log(total)


@inline
def aim(run: Scalarised, archive: Archive, is_sum: bool) -> int:
    """Fix the scalarisation, once `weights` are set. Returns the archive's best member by it."""
    now, best = run.now[0], 0
    copy(run.ideal, archive.ideal)
    copy(run.scale, archive.scale)
    now.is_sum, now.incumbent, now.best = is_sum, math.inf, math.inf
    for member in range(archive.now[0].size if archive.now[0].violation == 0 else 0):
        for k in range(len(run.scaled)):
            run.scaled[k] = archive.objectives[k, member]
        value = _scalarise(run)
        if value < now.incumbent:
            best, now.incumbent = member, value
    return best


@inline
def start(run: Scalarised, method: int, point: Floats, sigma: float, size: int) -> None:
    run.now[0].method = method
    if method == DESCENT:
        descent.start(run.descent, point, _DIFFERENCE)
    elif method == AXES:
        axes.start(run.axes, point, run.now[0].incumbent)
    else:
        cma.restart(run.strategy, point, sigma, size)


@inline
def ask(run: Scalarised, batch: Batch) -> int:
    if run.now[0].method == DESCENT:
        return descent.ask(run.descent, batch)
    if run.now[0].method == AXES:
        return axes.ask(run.axes, batch)
    cma.sample(run.strategy, batch.rng)
    for i in range(run.strategy.now[0].size):
        cma.fold(batch.points[i], run.strategy.offspring.points[i])
    return run.strategy.now[0].size


@inline
def is_probing(run: Scalarised) -> bool:
    """Whether the batch is a gradient's stencil, whose points are all but the same."""
    return run.now[0].method == DESCENT and not run.descent.now[0].on_line


@part
def tell(run: Scalarised, batch: Batch) -> bool:
    """Returns whether to go on."""
    now, single, m = run.now[0], run.single, len(run.weights)
    single.now[0].size, single.now[0].spent = batch.now[0].size, batch.now[0].spent
    for i in range(batch.now[0].size):
        for k in range(m):
            run.scaled[k] = (batch.objectives[i, k] - run.ideal[k]) / run.scale[k]
        value = _scalarise(run)
        take(single, i, batch, i)
        single.values[i] = value if value < math.inf else math.inf
        copy(single.outputs[i, 1:], batch.outputs[i, m:])
        if batch.violations[i] == 0:
            now.best = min(now.best, single.values[i])
    if now.method == CMA_ES:
        return _tell_strategy(run, single)
    if now.method == AXES:
        return axes.tell(run.axes, single)
    going, steps = descent.tell(run.descent, single, now.incumbent), run.descent.now[0]
    return going and (steps.gain > _DESCENT_TOLERANCE or steps.violation > 0)


@inline
def _tell_strategy(run: Scalarised, batch: Batch) -> bool:
    strategy, offspring, size = run.strategy, run.strategy.offspring, batch.now[0].size
    copy(offspring.values[:size], batch.values)
    copy(offspring.violations[:size], batch.violations)
    going = cma.update(strategy, 0.0, (math.inf, math.inf))
    best, median = offspring.values[strategy.order[0]], strategy.order[size // 2]
    tolerance = max(_CMA_ES_TOLERANCE, 0.05 * (best - run.now[0].incumbent))
    converged = offspring.values[median] - best < tolerance and offspring.violations[median] == 0
    return going and not (converged and strategy.now[0].generation > 5)
