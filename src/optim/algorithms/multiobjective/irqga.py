"""IRQGA for several objectives: its moves, with survival by rank and crowding.

A batch holds, in order: the members' masked trials; their unmasked trials; the differential trial;
and the Gauss and Cauchy trials. The elite are the least crowded members of the first front.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip, exp
from ....numerics.jit import Floats, Ints, Scalars, inline, kernel, part, scalars
from ....numerics.linalg import multiply
from ....numerics.rng import Rng, below, fill_normals, fill_uniforms, two_below, uniform
from ...optimizer import CompiledOptimizer
from ...population import Batch, centroid, progress, propose
from ...problem import Problem
from ..irqga import strategies
from ..irqga.optimizer import IRQGA
from ..qubits import FIXED_ROTATION
from .selection import Pool, new_pool, select
from .variables import Variables, any_number, breed_permutations, is_same, shift, snap

_ELITE_SHARE, _MUTANT_SHARE = 0.25, 0.4  # of the population
_USUAL_TURN = 0.5
_SUCCESS_MEMORY = 0.9


class ParetoIRQGAState(NamedTuple):
    pool: Pool
    variables: Variables
    first: Floats  # the first population
    parents: Ints  # for each trial
    places: Ints  # and where it is in the pool
    turns: Floats
    mean: Floats
    distances: Floats
    successes: Floats  # the recent survival rates of masked and of unmasked trials
    settings: Scalars
    now: Scalars


@kernel
def ask(state: ParetoIRQGAState, batch: Batch) -> int:
    if batch.now[0].spent == 0:
        return propose(batch, state.first)
    settings, points, variables = state.settings[0], state.pool.points, state.variables
    count, rng = settings.size, batch.rng
    _rotate_members(state, batch)
    if settings.differential:
        guide, a, b = _draw_members(state, rng)
        state.parents[count], trial, r2 = guide, batch.points[count], 1.4 * uniform(rng)
        # With no one best point, the population has no drift to follow.
        strategies.differential_trial(trial, points[guide], trial, points[a], points[b], 0.0, r2)
        count += 1
    if settings.gauss_cauchy:
        for _ in range(settings.mutants):
            state.parents[count] = _mutate_elite(state, batch.points[count : count + 1], rng)
            count += 1
    for i in range(count):
        trial, parent = batch.points[i], points[state.parents[i]]
        if len(variables.permutations):
            breed_permutations(variables, trial, parent, points[_any_elite(state, rng)], rng)
        snap(variables, trial)
        if len(variables.numbers) and is_same(trial, parent):
            shift(variables, trial, any_number(variables, rng), 0.2 * uniform(rng) - 0.1)
    return count


@part
def _rotate_members(state: ParetoIRQGAState, batch: Batch) -> None:
    """Each member's trial: a rotation toward one of the elite, and a spiral step."""
    settings, rng, points = state.settings[0], batch.rng, state.pool.points
    size, strength = settings.size, 1.0 if settings.spiral else 0.0
    falling = strategies.adaptive_angle(progress(batch), settings.theta_min, settings.theta_max)
    max_angle = falling if settings.adaptive_angle else FIXED_ROTATION
    masked_share = state.successes[0] / (state.successes[0] + state.successes[1])
    state.now[0].masked = masked = int(clip(masked_share, 0.1, 0.9) * (size - 1)) + 1
    centroid(state.mean, points, state.pool.ranking[:size])
    strategies.draw_turns(state.turns, _USUAL_TURN, rng)
    fill_uniforms(rng, batch.points, masked)
    for i in range(size):
        elite, first, second = _draw_members(state, rng)
        rival, other = two_below(rng, size, size)
        state.parents[i] = state.pool.ranking[min(rival, other)]
        trial, own, turn = batch.points[i], points[state.parents[i]], state.turns[i]
        guide, a, b = points[elite], points[first], points[second]
        if i < masked:
            trial[below(rng, len(trial))] = -1.0  # at least one gene moves
            strategies.masked_trial(trial, own, guide, a, b, turn, strength * turn, max_angle, 2.0)
        else:
            x, y = strategies.spiral_point(strength * turn)
            strategies.spiral_trial(trial, own, guide, a, b, state.mean, turn, x, y, max_angle)


@inline
def _any_elite(state: ParetoIRQGAState, rng: Rng) -> int:
    return state.pool.ranking[below(rng, state.settings[0].elite)]


@inline
def _draw_members(state: ParetoIRQGAState, rng: Rng) -> tuple[int, int, int]:
    """One of the elite, and two different members."""
    ranking, size = state.pool.ranking, state.settings[0].size
    a, gap = two_below(rng, size, size - 1)
    return _any_elite(state, rng), ranking[a], ranking[(a + 1 + gap) % size]


@inline
def _mutate_elite(state: ParetoIRQGAState, trial: Floats, rng: Rng) -> int:
    """A small step in every gene, a Cauchy step in one, or a fresh draw. Returns the member."""
    pool, member, kind = state.pool, _any_elite(state, rng), below(rng, 4)
    origin, rows = pool.points[member], pool.ranking[: state.settings[0].elite + 1]
    distance = strategies.mean_distances(state.distances, pool.points, rows, origin)
    if kind == 0:
        fill_normals(rng, trial, 1)
        strategies.gauss_trial(trial[0], origin, distance * exp(-1 - 3 * uniform(rng)))
    elif kind == 1:
        strategies.cauchy_trial(trial[0], origin, state.distances, rng)
    else:
        strategies.reseeded_trial(trial[0], origin, rng)
    return member


@kernel
def tell(state: ParetoIRQGAState, batch: Batch) -> None:
    pool, points, size = state.pool, batch.points[: batch.now[0].size], state.settings[0].size
    masked, first = state.now[0].masked, len(pool.ranking) - len(points)
    for i in range(len(points)):
        snap(state.variables, points[i])
        state.places[i] = pool.ranking[first + i]
    select(pool, points, batch.objectives, batch.violations)
    if masked:
        multiply(state.successes, _SUCCESS_MEMORY)
        state.successes[0] += _survival_rate(pool, state.places[:masked], size)
        state.successes[1] += _survival_rate(pool, state.places[masked:size], size)


@inline
def _survival_rate(pool: Pool, members: Ints, size: int) -> float:
    """Never quite 0, so that two rates have a ratio."""
    survivors = 0.01
    for member in members:
        survivors += pool.scores[member] <= pool.scores[pool.ranking[size - 1]]
    return survivors / len(members)


@dataclass(frozen=True)
class ParetoIRQGA(CompiledOptimizer):
    """What `IRQGA` runs on several objectives."""

    settings: IRQGA

    kernels = (ask, tell)
    is_multiobjective = True

    def prepare(self, problem: Problem) -> tuple[ParetoIRQGAState, int]:
        given, wanted = self.settings, min(0.3 * problem.max_evals**0.5, 50 * problem.n_objectives)
        size = given.pop_size or problem.population_near(wanted, 8 + 2 * problem.n_objectives)
        first, mutants = problem.sample(size, given.latin_hypercube), int(_MUTANT_SHARE * size)
        capacity = max(len(first), size + 1 + mutants)
        switches = ("adaptive_angle", "spiral", "differential", "gauss_cauchy")
        state = ParetoIRQGAState(
            pool=new_pool(problem, size, capacity),
            variables=Variables.of(problem),
            first=first,
            parents=np.zeros(capacity, np.int64),
            places=np.zeros(capacity, np.int64),
            turns=np.zeros(size),
            mean=np.zeros(problem.dim),
            distances=np.zeros(problem.dim),
            successes=np.ones(2),
            settings=scalars(
                size=size,
                elite=max(2, int(_ELITE_SHARE * size)),
                mutants=mutants,
                theta_min=float(given.theta_min),
                theta_max=float(given.theta_max),
                **{name: bool(getattr(given, name)) for name in switches},
            ),
            now=scalars(masked=0),
        )
        return state, capacity
