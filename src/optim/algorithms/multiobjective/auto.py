"""`auto` for several objectives: scalarised searches find the front, and variation fills it."""

import math
from dataclasses import dataclass
from importlib import import_module
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import log
from ....numerics.jit import Floats, Scalars, inline, kernel, scalars
from ....numerics.linalg import copy, dot, fill, multiply
from ....numerics.rng import Rng, below, fill_uniforms, uniform
from ...local import descent
from ...optimizer import CompiledOptimizer, Optimizer
from ...population import Batch, propose
from ...problem import Problem
from .. import cma
from . import scalarised
from .archive import Archive, absorb, new_archive, offer, tidy
from .scalarised import AXES, DESCENT, Scalarised
from .schedule import NO_SEARCH, deadline_for, first_due, reschedule, schedule_for
from .variables import Variables, shift, snap
from .variation import Variation, adapt, breed, new_variation

_ARCHIVE_WORK = 1_200  # members × objectives, which the time for one evaluation follows
_FORMER_MEMBERS = 50
_SCREENED_UP_TO, _MOST_SCREENED_VARIABLES = 600, 100
_REST = 0.2  # variation's evaluations after a run, as a share of the run's
_OTHERS = 1e-5  # their weight when one objective is minimised, so that its optimum is not dominated
_SIGMA, _GROWTH = 0.12, 1.5  # CMA-ES's first step size, and its population's growth at a restart


class ParetoAutoState(NamedTuple):
    schedule: Scalars
    opening: Floats  # the initial design
    start: Floats
    gains: Floats  # of the batch's points
    archive: Archive
    variation: Variation
    run: Scalarised
    now: Scalars


@kernel
def ask(state: ParetoAutoState, batch: Batch) -> int:
    if batch.now[0].spent == 0:
        return propose(batch, state.opening)
    if not state.now[0].opened:  # every evaluation has failed
        fill_uniforms(batch.rng, batch.points, len(state.opening))
        return len(state.opening)
    if state.now[0].search == NO_SEARCH:
        return breed(state.variation, state.archive, batch.points, batch.rng)
    return scalarised.ask(state.run, batch)


@kernel
def tell(state: ParetoAutoState, batch: Batch) -> None:
    now, archive, run = state.now[0], state.archive, state.run
    size, spent, budget = batch.now[0].size, batch.now[0].spent, batch.now[0].budget
    is_running, points, gains = now.search != NO_SEARCH, batch.points[:size], state.gains[:size]
    first = size - 1 if is_running and scalarised.is_probing(run) else 0
    going = is_running and scalarised.tell(run, batch) and spent < now.deadline
    for point in points:
        snap(state.variation.variables, point)
    if now.opened:
        for i in range(first, size):
            gains[i] = offer(archive, points[i], batch.objectives[i], batch.violations[i])
        tidy(archive)
    else:
        absorb(archive, points, batch.objectives, batch.violations)
    if going:
        return
    if is_running:
        gain, cost = run.now[0].incumbent - run.now[0].best, spent - now.began
        reschedule(state.schedule, now.search, gain, cost, now.rate, spent, budget)
        now.search, now.deadline = NO_SEARCH, spent + int(_REST * cost)
    elif now.opened:
        adapt(state.variation, gains)
        now.bred += size
        now.rate += (dot(gains, gains) - size * now.rate) / min(now.bred, 100)
    now.opened = archive.now[0].size > 0
    if now.opened and spent >= now.deadline:
        now.search = first_due(state.schedule, spent, budget)
        if now.search != NO_SEARCH:
            now.began, now.deadline = spent, deadline_for(state.schedule, now.search, spent, budget)
            _begin_run(state, batch.rng)


@inline
def _begin_run(state: ParetoAutoState, rng: Rng) -> None:
    search, run, variables = (
        state.schedule[state.now[0].search],
        state.run,
        state.variation.variables,
    )
    if search.objective >= 0:
        fill(run.weights, _OTHERS)
        run.weights[search.objective] = 1.0
    else:
        _draw_weights(run.weights, search.balanced, rng)
    copy(state.start, state.archive.points[scalarised.aim(run, state.archive, search.is_sum)])
    if search.scatter > 0:
        for j in variables.numbers:
            state.start[j] = 0.5 + search.scatter * (uniform(rng) - 0.5)
    elif search.kicked:
        _kick(variables, state.start, rng)
    snap(variables, state.start)
    scalarised.start(run, search.method, state.start, _SIGMA, int(search.size) // 2 * 2)
    search.size = min(search.size * _GROWTH, len(run.strategy.order))


@inline
def _draw_weights(weights: Floats, balanced: bool, rng: Rng) -> None:
    """Uniform over the simplex."""
    total = 0.0
    for k in range(len(weights)):
        weights[k] = 1.0 if balanced else -log(1 - uniform(rng))
        total += weights[k]
    multiply(weights, 1 / total)


@inline
def _kick(variables: Variables, point: Floats, rng: Rng) -> None:
    """Move one whole number, and sometimes more; by one level, and sometimes more."""
    while True:
        j = variables.whole[below(rng, len(variables.whole))]
        step = log(1 - uniform(rng)) / variables.levels[j]
        shift(variables, point, j, step if below(rng, 2) else -step)
        if uniform(rng) < 0.6:
            return


@dataclass(frozen=True)
class ParetoAuto(CompiledOptimizer):
    """What `Auto` runs on several objectives."""

    kernels = (ask, tell)
    is_multiobjective = True

    def suited_to(self, problem: Problem) -> Optimizer:
        """On a small budget a surrogate gains more than descents do; for longer where constraints
        or whole numbers hamper them. Variation alone seldom lands on an equality."""
        if problem.n_constraints > 1:  # by name, so that changing it recompiles nothing here
            repairing = import_module("..repair", __name__).Repairing.of(problem)
            if repairing is not None:
                return repairing
        is_hampered = problem.n_constraints or np.isfinite(problem.levels).any()
        is_small = problem.max_evals <= _SCREENED_UP_TO * (2 if is_hampered else 1)
        if is_small and problem.dim <= _MOST_SCREENED_VARIABLES and not len(problem.permutations):
            # By name, as it imports SciPy.
            return import_module("..screening", __name__).ParetoScreening()
        return self

    def prepare(self, problem: Problem) -> tuple[ParetoAutoState, int]:
        variables, dim, budget = Variables.of(problem), problem.dim, problem.max_evals
        free = np.setdiff1d(variables.numbers, variables.whole)
        free = free if dim <= descent.MAX_VARIABLES else free[:0]
        schedule = schedule_for(problem, variables, len(free))
        free = free if DESCENT in schedule["method"] else free[:0]
        n_axes = dim if AXES in schedule["method"] else 0
        opening = cma.initial_design(problem, int(np.clip(math.sqrt(budget) / 2, 8, 60)))
        brood = int(np.clip(budget // 300, 4, 16))
        offspring = max(cma.default_size(dim), min(cma.largest_size(problem) // 2, 200))
        capacity = max(len(opening), brood, offspring, 2 * len(free) + 1, n_axes + 1)

        former = np.vstack([opening, problem.sample(_FORMER_MEMBERS)])[:_FORMER_MEMBERS]
        members = problem.population_near(min(_ARCHIVE_WORK / problem.n_objectives, budget), 20)
        archive, known = new_archive(members, capacity, former, problem.n_objectives), problem.known
        if len(known.points):
            scores = known.points, known.objectives, known.violations
            absorb(archive, *map(np.ascontiguousarray, scores))
        state = ParetoAutoState(
            schedule=schedule,
            opening=opening,
            start=np.zeros(dim),
            gains=np.zeros(capacity),
            archive=archive,
            variation=new_variation(variables, brood),
            run=scalarised.new_scalarised(problem, free, offspring, n_axes, capacity),
            now=scalars(
                opened=False,
                search=NO_SEARCH,
                began=0,
                deadline=0,  # of the run, or of the variation after it
                bred=0,
                rate=0.0,  # the recent mean of variation's squared gains
            ),
        )
        return state, capacity
