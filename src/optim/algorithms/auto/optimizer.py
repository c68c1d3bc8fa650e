"""The default optimiser: it follows a plan of the library's own searches, one after another."""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from .... import optim
from ....numerics.jit import Floats, Scalars, inline, kernel, part, scalars
from ....numerics.linalg import copy
from ....numerics.rng import Rng, below, uniform
from ...local import descent
from ...optimizer import CompiledOptimizer, Optimizer
from ...population import (
    Batch,
    Population,
    Standing,
    best_of,
    keep_best,
    precedes,
    propose,
    standing,
    take,
)
from ...problem import LEAST_NOISE, Problem
from .. import cma, lshade
from ..cmaes import CMAES
from . import axes, surrogate
from .plan import (
    AXES,
    CMA_ES,
    DESCENT,
    INITIAL_DESIGN,
    L_SHADE,
    kriging_evals,
    model_terms,
    plan_for,
)

_NOISY_GENERATIONS = 40  # and 10 more for each variable
_LAST_GENERATIONS = 40  # a strategy near its deadline shrinks, so that this many remain


class AutoState(NamedTuple):
    plan: Scalars
    opening: Floats  # the initial design; its last point is its first, moved very slightly
    best: Population
    guess: Population  # the best of x0
    start: Floats
    levels: Floats
    axes: axes.Axes
    descent: descent.Descent
    strategy: cma.Strategy
    surrogate: surrogate.Surrogate
    evolution: lshade.LSHADEState
    now: Scalars


@kernel
def ask(state: AutoState, batch: Batch) -> int:
    method = state.plan[state.now[0].stage].method
    if state.now[0].suspects_noise and state.now[0].stops_for_noise:
        return 0
    if method == AXES:
        return axes.ask(state.axes, batch)
    if method == DESCENT and state.now[0].difference == 0:  # no descent, so only its test for noise
        count = min(1 + batch.now[0].budget // 200, len(state.opening))
        for i in range(count):
            copy(batch.points[i], state.start)
        return count
    if method == DESCENT:
        return descent.ask(state.descent, batch)
    if method == CMA_ES:
        return surrogate.ask(state.surrogate, state.strategy, batch)
    if method == L_SHADE:
        return lshade.ask(state.evolution, batch)
    return propose(batch, state.opening)


@kernel
def tell(state: AutoState, batch: Batch) -> None:
    now, stage, spent = state.now[0], state.plan[state.now[0].stage], batch.now[0].spent
    origin = state.guess if stage.from_guess else state.best
    if stage.method == DESCENT and state.descent.now[0].unknown and stage.scatter == 0:
        now.suspects_noise |= not stage.kicked and _has_changed(origin, batch, now.difference == 0)
    keep_best(state.best, batch, 0.0)
    best, going = standing(state.best, 0, 0.0), False
    if stage.method == INITIAL_DESIGN:
        take(state.guess, 0, batch, best_of(batch, now.guesses, 0.0))
        now.difference, now.suspects_noise = _difference_step(batch), _is_rough(batch)
    elif stage.method == AXES:
        going = axes.tell(state.axes, batch)
        surrogate.remember(state.surrogate, batch)
    elif stage.method == DESCENT and now.difference == 0:
        pass
    elif stage.method == DESCENT:
        incumbent = best[1] if best[0] == 0 and not stage.from_guess else math.inf
        going = descent.tell(state.descent, batch, incumbent)
    elif stage.method == CMA_ES:
        going = surrogate.tell(state.surrogate, state.strategy, batch, best)
        affordable = max((now.deadline - spent) // _LAST_GENERATIONS // 2 * 2, now.least_size)
        if affordable < state.strategy.now[0].size and state.surrogate.now[0].evaluated == 0:
            cma.resize(state.strategy, affordable)
    else:
        lshade.tell(state.evolution, batch)
        going = True

    if spent >= now.deadline or not (going or stage.repeats):
        _choose_stage(state.plan, state.now, batch, best)
    elif going:
        return
    _begin_run(state, batch)


@inline
def _has_changed(origin: Population, batch: Batch, all_rows: bool) -> bool:
    """A descent evaluates its starting point again, as the last of its first batch."""
    size, value, violation, changed = (
        batch.now[0].size,
        origin.values[0],
        origin.violations[0],
        False,
    )
    for i in range(0 if all_rows else size - 1, size):
        changed |= abs(batch.values[i] - value) > LEAST_NOISE * abs(value)
        changed |= abs(batch.violations[i] - violation) > LEAST_NOISE * (1 + violation)
    return changed


@inline
def _is_rough(opening: Batch) -> bool:
    """The last point is next to the first, so a gap between their values suggests noise."""
    outputs, last, rough = opening.outputs, opening.now[0].size - 1, False
    for k in range(outputs.shape[1]):  # the value, then each constraint
        spread = 0.0
        for i in range(1, last):
            spread = max(spread, abs(outputs[i, k] - outputs[0, k]))
        rough |= abs(outputs[last, k] - outputs[0, k]) > 1e-4 * spread
    return rough


@inline
def _difference_step(opening: Batch) -> float:
    """The step for finite differences, or 0 if none will do."""
    values, last, dim = opening.values, opening.now[0].size - 1, opening.points.shape[1]
    if opening.outputs.shape[1] > 1:  # with constraints, even a constant objective has a use
        return descent.FINE
    if values[last] - values[0] == 0:  # rounded: a quadratic model does better, if affordable
        return descent.COARSE if opening.now[0].budget < (dim + 1) * (dim + 2) else 0.0
    return 0.0 if _is_rough(opening) else descent.FINE


@part
def _choose_stage(plan: Scalars, counters: Scalars, batch: Batch, best: Standing) -> None:
    now, spent = counters[0], batch.now[0].spent
    stuck = not precedes((best[0], best[1] + 1e-7 * abs(best[1])), (now.violation, now.value))
    now.violation, now.value = best
    while now.stage < len(plan) - 1:
        now.stage += 1
        stage = plan[now.stage]
        now.deadline = min(spent + stage.most, stage.ends_by, batch.now[0].budget)
        if stage.only_if_stuck and not stuck:
            continue
        can_test = now.stops_for_noise and stage.scatter == 0 and not stage.kicked
        if stage.method == DESCENT and now.difference == 0 and not can_test:
            continue
        if now.deadline >= spent + max(1, 3 * stage.size):
            break


@inline
def _begin_run(state: AutoState, batch: Batch) -> None:
    stage, start = state.plan[state.now[0].stage], state.start
    for j in range(len(start)):
        start[j] = 0.5 + stage.scatter * (uniform(batch.rng) - 0.5)
    if stage.scatter == 0:
        copy(start, (state.guess if stage.from_guess else state.best).points[0])
    if stage.kicked:
        _perturb(start, state.levels, batch.rng)
    if stage.method == AXES:
        axes.start(state.axes, start, state.best.values[0])
    elif stage.method == DESCENT:
        descent.start(state.descent, start, state.now[0].difference)
    elif stage.method == CMA_ES:
        cma.restart(state.strategy, start, stage.sigma, stage.size)
        surrogate.start(state.surrogate, state.strategy, stage.modelled)
    else:
        state.evolution.now[0].ends = state.now[0].deadline


@part
def _perturb(point: Floats, levels: Floats, rng: Rng) -> None:
    """Move one discrete variable, and sometimes more; by one level, and sometimes more."""
    while True:
        j = below(rng, len(point))
        if levels[j] < math.inf:
            step = (1 + np.floor(-0.7 * math.log(1 - uniform(rng)))) * (1 - 2 * below(rng, 2))
            point[j] = (point[j] + step / levels[j]) % 1.0
            if uniform(rng) < 0.6:
                return


@dataclass(frozen=True)
class Auto(CompiledOptimizer):
    """The default optimiser: coordinate search, BFGS or SQP, CMA-ES and L-SHADE, in turn.

    It has no settings: its plan follows from the dimension, the budget and the variables. With a
    small budget on a mixed or constrained space, `Kriging` goes first.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.Auto()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=200, seed=0
    ... )
    >>> result.fun < 1e-6
    True
    """

    kernels = (ask, tell)
    detects_noise = True

    def suited_to(self, problem: Problem) -> Optimizer:
        if problem.n_objectives > 1 and len(problem.permutations):
            return import_module("...permutations.fronts", __name__).ParetoAnnealing()
        if problem.n_objectives > 1:
            return import_module("...multiobjective.auto", __name__).ParetoAuto().suited_to(problem)
        if len(problem.permutations):
            return optim.Annealing().suited_to(problem)  # imported only now
        if evaluations := kriging_evals(problem):
            return optim.Kriging().before(self, evaluations)
        return self

    def for_spare_workers(self, problem: Problem) -> Optimizer:
        # By name, so that changing it recompiles nothing here.
        return import_module("...steady_state.optimizer", __name__).SteadyState()

    def under_noise(self, problem: Problem) -> list[tuple[Optimizer, float, int]]:
        """Under noise, follow a short run with CMA-ES, whose large population averages it out."""
        if len(problem.permutations):
            return super().under_noise(problem)
        size = problem.population_near(
            problem.max_evals / (_NOISY_GENERATIONS + 10 * problem.dim), 4
        )
        if size < cma.default_size(problem.dim):
            return [(self, 1.0, 1)]
        return [(self, 0.15, 1), (CMAES(size // 2 * 2, 0.1), 0.85, 1)]

    def prepare(self, problem: Problem) -> tuple[AutoState, int]:
        plan, dim = plan_for(problem), problem.dim
        opening = cma.initial_design(problem, 3)
        offset = np.copysign(1e-7 * problem.rng.random(dim), 0.5 - opening[0])
        opening = np.vstack([opening, opening[0] + offset])
        offspring = plan["size"][plan["method"] == CMA_ES].max()
        members = plan["size"][plan["method"] == L_SHADE].max()
        n_axes = dim if AXES in plan["method"] else 0
        continuous = np.flatnonzero(np.isinf(problem.levels))
        free = continuous if DESCENT in plan["method"] else continuous[:0]
        least_size = cma.default_size(dim)
        state = AutoState(
            plan=plan,
            opening=opening,
            best=Population.of(opening[:1].copy()),
            guess=Population.of(opening[:1].copy()),
            start=np.zeros(dim),
            levels=problem.levels,
            axes=axes.new_axes(n_axes),
            descent=descent.new_descent(problem, free),
            strategy=cma.new_strategy(problem, offspring, dim > cma.FULL_UP_TO),
            surrogate=surrogate.new_surrogate(dim, model_terms(problem), offspring),
            evolution=lshade.LSHADE(members).prepare(problem)[0],
            now=scalars(
                stage=0,
                deadline=0,
                least_size=least_size,
                difference=0.0,
                violation=0.0,
                value=0.0,
                stops_for_noise=problem.stops_for_noise,
                suspects_noise=False,
                guesses=len(problem.x0),
            ),
        )
        batches = (
            len(opening),
            offspring,
            len(state.evolution.members),
            n_axes + 1,
            2 * len(free) + 1,
        )
        return state, max(batches)
