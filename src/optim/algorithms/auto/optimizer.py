"""The default optimiser: it follows a plan of the library's own searches, one after another."""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from .... import optim
from ....numerics.elementary import clip
from ....numerics.jit import Floats, Scalars, inline, kernel, part, scalars
from ....numerics.linalg import copy, largest
from ....numerics.rng import Rng, below, uniform
from ...local import descent
from ...optimizer import CompiledOptimizer, Optimizer
from ...population import (
    Batch,
    Population,
    Standing,
    beats,
    best_of,
    precedes,
    propose,
    standing,
    take,
)
from ...problem import Problem
from .. import cma
from ..cmaes import CMAES
from . import axes, evolution, lines, plan, roughness, surrogate
from .plan import AXES, CMA_ES, DESCENT, EVOLUTION, INITIAL_DESIGN, LINES
from .small_budgets import kriging_evals

_NOISY_GENERATIONS = 40  # and 10 more for each variable
_LAST_GENERATIONS = 40  # a strategy near its deadline shrinks, so that this many remain


class AutoState(NamedTuple):
    stages: Scalars
    opening: Floats  # the initial design; its last point is its first, moved very slightly
    best: Population
    guess: Population  # the best of x0
    start: Floats
    levels: Floats
    axes: axes.Axes
    descent: descent.Descent
    strategy: cma.Strategy
    surrogate: surrogate.Surrogate
    evolution: evolution.Evolution
    trials: Population  # for each method, the best point of its trial
    now: Scalars


@kernel
def ask(state: AutoState, batch: Batch) -> int:
    method = state.stages[state.now[0].stage].method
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
    if method == EVOLUTION:
        return evolution.ask(state.evolution, batch)
    if method == LINES:
        return lines.ask(state.start, batch)
    return propose(batch, state.opening)


@kernel
def tell(state: AutoState, batch: Batch) -> None:
    now, stage, spent = state.now[0], state.stages[state.now[0].stage], batch.now[0].spent
    if stage.method == DESCENT and state.descent.now[0].unknown and stage.scatter == 0:
        origin = state.guess if stage.from_guess else state.best
        has_changed = roughness.has_changed(origin, batch, now.difference == 0)
        now.suspects_noise |= has_changed and not stage.kicked
    winner = best_of(batch, batch.now[0].size, 0.0)
    if beats(batch, winner, state.best, 0, 0.0):
        take(state.best, 0, batch, winner)
        now.gained_at = spent
        if stage.method == EVOLUTION:
            _note(state.now, plan.HESSIAN, False)
    if stage.is_trial and beats(batch, winner, state.trials, stage.method, 0.0):
        take(state.trials, stage.method, batch, winner)
        _note(
            state.now, plan.CMA_ES_LEADS, beats(state.trials, CMA_ES, state.trials, EVOLUTION, 0.0)
        )

    going = _tell_method(state, batch) and spent - now.gained_at <= stage.patience
    if spent >= now.deadline or not (going or stage.repeats):
        _choose_stage(state.stages, state.now, batch, standing(state.best, 0, 0.0))
    elif going:
        return
    _begin_run(state, batch)


@inline
def _note(counters: Scalars, finding: int, holds: bool) -> None:
    now = counters[0]
    now.findings = now.findings | finding if holds else now.findings & ~finding


@inline
def _tell_method(state: AutoState, batch: Batch) -> bool:
    """Returns whether its run goes on."""
    now, stage, going = state.now[0], state.stages[state.now[0].stage], False
    best = standing(state.best, 0, 0.0)
    if stage.method == INITIAL_DESIGN:
        take(state.guess, 0, batch, best_of(batch, now.guesses, 0.0))
        now.difference = roughness.difference_step(batch)
        now.suspects_noise = roughness.is_rough(batch)
        _note(state.now, plan.NO_GRADIENT, now.difference == 0)
    elif stage.method == AXES:
        going = axes.tell(state.axes, batch)
        surrogate.remember(state.surrogate, batch)
    elif stage.method == LINES:
        # Noise makes hills too; and on a separable function the axes have picked each valley.
        matters = not (now.suspects_noise or state.axes.now[0].exact)
        _note(state.now, plan.RUGGED, matters and lines.has_hills(batch))
    elif stage.method == DESCENT and now.difference != 0:
        incumbent = best[1] if best[0] == 0 and not stage.from_guess else math.inf
        going = descent.tell(state.descent, batch, incumbent)
        steps, crawls = state.descent.now[0].iterations, descent.is_crawling(state.descent)
        _note(state.now, plan.NO_GRADIENT, crawls)
        _note(state.now, plan.HESSIAN, steps >= 2 * len(state.start) and not crawls)
    elif stage.method == CMA_ES:
        going = surrogate.tell(state.surrogate, state.strategy, batch, best)
        left = now.deadline - batch.now[0].spent
        affordable = max(left // _LAST_GENERATIONS // 2 * 2, now.least_size)
        if affordable < state.strategy.now[0].size and state.surrogate.now[0].evaluated == 0:
            cma.resize(state.strategy, affordable)
    elif stage.method == EVOLUTION:
        going = evolution.tell(state.evolution, batch)
        _note(state.now, plan.PAUSED, going and stage.pauses_at < 1)
    return going


@part
def _choose_stage(stages: Scalars, counters: Scalars, batch: Batch, best: Standing) -> None:
    now, spent = counters[0], batch.now[0].spent
    gained = precedes((best[0], best[1] + 1e-7 * abs(best[1])), (now.violation, now.value))
    _note(counters, plan.GAINED, gained)
    now.violation, now.value = best
    while now.stage < len(stages) - 1:
        now.stage += 1
        stage = stages[now.stage]
        now.deadline = min(spent + stage.most, stage.ends_by, batch.now[0].budget)
        if stage.when & ~now.findings or stage.unless & now.findings:
            continue
        can_test = now.stops_for_noise and stage.scatter == 0 and not stage.kicked
        if stage.method == DESCENT and now.difference == 0 and not can_test:
            continue
        if now.deadline >= spent + max(1, 3 * stage.size):
            break


@inline
def _begin_run(state: AutoState, batch: Batch) -> None:
    now, stage, start = state.now[0], state.stages[state.now[0].stage], state.start
    now.gained_at = spent = batch.now[0].spent
    for j in range(len(start)):
        start[j] = 0.5 + stage.scatter * (uniform(batch.rng) - 0.5)
    if stage.scatter == 0:
        copy(start, (state.guess if stage.from_guess else state.best).points[0])
    if stage.kicked:
        _perturb(start, state.levels, batch.rng)
    if stage.method == AXES:
        axes.start(state.axes, start, state.best.values[0])
    elif stage.method == DESCENT:
        descent.start(state.descent, start, now.difference)
    elif stage.method == CMA_ES:
        cma.restart(state.strategy, start, stage.sigma, stage.size)
        if stage.resumes:
            _take_up_descent(state.strategy, state.descent)
            surrogate.forget(state.surrogate)
        surrogate.start(state.surrogate, state.strategy, stage.modelled)
    elif stage.method == EVOLUTION:
        if stage.resumes:
            evolution.adopt(state.evolution, state.best)
        else:
            evolution.start(state.evolution, batch, now.deadline)
        now.deadline = spent + int(stage.pauses_at * (now.deadline - spent))


@inline
def _take_up_descent(strategy: cma.Strategy, finished: descent.Descent) -> None:
    """With C the inverse Hessian, a sample costs σ²·dim/2: here, 50 of the descent's last gains."""
    cma.set_covariance(strategy, finished.qp.inverse_hessian)
    now, widest = strategy.now[0], math.sqrt(largest(strategy.variances))
    sigma = math.sqrt(100 * finished.now[0].gain / len(strategy.mean))
    now.sigma = clip(sigma, 1e-12 / widest, now.sigma / widest)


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
    """The default optimiser: coordinate search, BFGS or SQP, CMA-ES and differential evolution.

    It has no settings. It tests how smooth the objective is, and gives the budget to the search
    that does best on it. With a small budget on a mixed or constrained space, `Kriging` goes first.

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
        stages, dim = plan.plan_for(problem), problem.dim
        opening = cma.initial_design(problem, 3)
        offset = np.copysign(1e-7 * problem.rng.random(dim), 0.5 - opening[0])
        opening = np.vstack([opening, opening[0] + offset])
        offspring = stages["size"][stages["method"] == CMA_ES].max()
        n_axes = dim if AXES in stages["method"] else 0
        continuous = np.flatnonzero(np.isinf(problem.levels))
        free = continuous if DESCENT in stages["method"] else continuous[:0]
        least_size = cma.default_size(dim)
        state = AutoState(
            stages=stages,
            opening=opening,
            best=Population.of(opening[:1].copy()),
            guess=Population.of(opening[:1].copy()),
            start=np.zeros(dim),
            levels=problem.levels,
            axes=axes.new_axes(n_axes),
            descent=descent.new_descent(problem, free),
            strategy=cma.new_strategy(problem, offspring, dim > cma.FULL_UP_TO),
            surrogate=surrogate.new_surrogate(dim, plan.model_terms(problem), offspring),
            evolution=evolution.new_evolution(problem),
            trials=Population.of(np.zeros((plan.N_METHODS, dim))),
            now=scalars(
                stage=0,
                deadline=0,
                least_size=least_size,
                difference=0.0,
                violation=0.0,
                value=0.0,
                stops_for_noise=problem.stops_for_noise,
                suspects_noise=False,
                findings=0,
                gained_at=0,
                guesses=len(problem.x0),
            ),
        )
        batches = (
            len(opening),
            offspring,
            evolution.largest_batch(state.evolution),
            lines.SIZE,
            n_axes + 1,
            2 * len(free) + 1,
        )
        return state, max(batches)
