"""Deb, Pratap, Agarwal and Meyarivan's NSGA-II, with pymoo's default operators and settings."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....checks import check_number
from ....numerics.elementary import clip, exp, log
from ....numerics.jit import Floats, Ints, Scalars, inline, kernel, part, scalars
from ....numerics.lanes import flat
from ....numerics.linalg import copy
from ....numerics.rng import (
    Bits,
    as_two_uniforms,
    as_uniform,
    bits_at,
    draw,
    reserve,
    two_below,
    uniform,
)
from ...optimizer import CompiledOptimizer
from ...population import Batch, propose
from ...problem import Problem
from .selection import Pool, new_pool, select
from .variables import Variables, any_number, breed_permutations, is_same, shift, snap

_MUTATIONS = 0.9  # for each offspring, on average
_LEAST_GAP = 1e-14  # between two parents' genes, to cross them


class NSGA2State(NamedTuple):
    pool: Pool
    variables: Variables
    first: Floats  # the first population
    mates: Ints  # two rows: the members of each pair
    cells: Ints  # where in the batch the genes to change are; in a crossover, the first child's
    swaps: Ints  # from there to the child that takes the lower gene
    genes: Floats  # three rows: the lower of each two, the higher, and a uniform number
    settings: Scalars


@kernel
def ask(state: NSGA2State, batch: Batch) -> int:
    if batch.now[0].spent == 0:
        return propose(batch, state.first)
    pool, variables, size, rng = state.pool, state.variables, state.settings[0].size, batch.rng
    pairs = state.mates.shape[1]
    for pair in range(pairs):
        for side in range(2):  # a binary tournament
            a, b = two_below(rng, size, size)
            state.mates[side, pair] = pool.ranking[min(a, b)]
    _cross(state, batch)
    _mutate(state, batch)
    for i in range(size):
        pair, side = divmod(i, 2)
        child, parent = batch.points[i], pool.points[state.mates[side, pair]]
        mate = pool.points[state.mates[1 - side, pair]]
        snap(variables, child)
        if len(variables.numbers) and (is_same(child, parent) or is_same(child, mate)):
            step = _polynomial_step(0.5, uniform(rng), state.settings[0].mutation_eta + 1)
            shift(variables, child, any_number(variables, rng), step)
        if len(variables.permutations):
            breed_permutations(variables, child, parent, mate, rng)
    return size


@part
def _cross(state: NSGA2State, batch: Batch) -> None:
    """Simulated binary crossover, of half of the genes. Those are gathered into one long row."""
    (_, pairs), dim, rng = state.mates.shape, batch.points.shape[1], batch.rng
    count, cells, children = 0, state.cells, flat(batch.points)
    for pair in range(pairs):
        for side in range(2):
            copy(batch.points[2 * pair + side], state.pool.points[state.mates[side, pair]])
        for start in range(0, dim if uniform(rng) < state.settings[0].crossover_rate else 0, 64):
            bits = draw(rng)
            for j in range(start, min(start + 64, dim)):
                cells[count] = 2 * pair * dim + j
                count, bits = count + int(np.int64(bits & Bits(1))), bits >> Bits(1)
    if count == 0:
        return
    lows, highs, chances = state.genes[0, :count], state.genes[1, :count], state.genes[2, :count]
    block = reserve(rng, count)
    for k in range(count):
        a, b = children[cells[k]], children[cells[k] + dim]
        lows[k], highs[k] = min(a, b), max(a, b)
    for k in range(count):
        chances[k], swap = as_two_uniforms(bits_at(block, k))
        state.swaps[k] = dim if swap < 0.5 else 0
    _spread(lows, chances, highs, state.settings[0].crossover_eta + 1)
    for k in range(count):
        children[cells[k] + state.swaps[k]] = lows[k]
        children[cells[k] + dim - state.swaps[k]] = highs[k]


@inline
def _spread(lows: Floats, chances: Floats, highs: Floats, power: float) -> None:
    """Move each pair of genes apart or together, by a factor β whose tail ends at the bound."""
    for k in range(len(lows)):
        middle, half = 0.5 * (lows[k] + highs[k]), 0.5 * max(highs[k] - lows[k], _LEAST_GAP)
        down = half * _beta(half / max(middle, half), chances[k], power)
        up = half * _beta(half / max(1 - middle, half), chances[k], power)
        moves = half > _LEAST_GAP
        lows[k] = clip(middle - down, 0.0, 1.0) if moves else lows[k]
        highs[k] = clip(middle + up, 0.0, 1.0) if moves else highs[k]


@inline
def _beta(closeness: float, chance: float, power: float) -> float:
    scaled = chance * (2 - exp(power * log(closeness)))
    return exp(log(scaled if scaled <= 1 else 2 - scaled) * ((1 if scaled <= 1 else -1) / power))


@part
def _mutate(state: NSGA2State, batch: Batch) -> None:
    """Polynomial mutation. The gaps between mutated genes are drawn, which are geometric."""
    settings, numbers, rng = state.settings[0], state.variables.numbers, batch.rng
    count, cells, children = 0, state.cells, flat(batch.points)
    place = int(log(1 - uniform(rng)) * settings.skip)
    while place < settings.size * len(numbers):
        child, k = divmod(np.uint32(place), np.uint32(len(numbers)))
        cells[count] = np.int64(child) * batch.points.shape[1] + numbers[k]
        count, place = count + 1, place + 1 + int(log(1 - uniform(rng)) * settings.skip)
    genes, block, power = state.genes[0, :count], reserve(rng, count), settings.mutation_eta + 1
    for i in range(count):
        genes[i] = children[cells[i]]
    for i in range(count):
        genes[i] += _polynomial_step(genes[i], as_uniform(bits_at(block, i)), power)
    for i in range(count):
        children[cells[i]] = genes[i]


@inline
def _polynomial_step(gene: float, chance: float, power: float) -> float:
    room, reach = gene if chance < 0.5 else 1 - gene, abs(2 * chance - 1)
    tail = 1 - reach + reach * exp(power * log(max(1 - room, 1e-300)))
    return math.copysign(min(1 - exp(log(tail) / power), room), chance - 0.5)


@kernel
def tell(state: NSGA2State, batch: Batch) -> None:
    points = batch.points[: batch.now[0].size]
    for i in range(len(points)):
        snap(state.variables, points[i])
    select(state.pool, points, batch.objectives, batch.violations)


@dataclass(frozen=True)
class NSGA2(CompiledOptimizer):
    """The non-dominated sorting genetic algorithm II, the usual reference for several objectives.

    Feasible members beat the others, which are ranked by their violation. Whole numbers are
    rounded, and permutations have crossovers and mutations of their own.

    Parameters
    ----------
    pop_size
        The number of parents, and of offspring in each generation.
    crossover_rate
        The share of pairs that go through simulated binary crossover.
    crossover_eta, mutation_eta
        The distribution indices η of that crossover and of polynomial mutation. A larger one
        keeps offspring nearer to their parents.

    Examples
    --------
    >>> import qevo
    >>> front = qevo.pareto(
    ...     lambda x: (x[0] ** 2, (x[0] - 2) ** 2),
    ...     [(-5, 5)],
    ...     n_objectives=2,
    ...     optimizer=qevo.optim.NSGA2(pop_size=20),
    ...     max_evals=1_000,
    ...     seed=0,
    ... )
    >>> bool(-0.1 < front.X.min() < 0.1 and 1.9 < front.X.max() < 2.1)
    True
    """

    pop_size: int = 100
    crossover_rate: float = 0.9
    crossover_eta: float = 15.0
    mutation_eta: float = 20.0

    kernels = (ask, tell)
    is_multiobjective = True

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=2)
        check_number("crossover_rate", self.crossover_rate, 0, 1)
        check_number("crossover_eta", self.crossover_eta, 0, 1_000)
        check_number("mutation_eta", self.mutation_eta, 0, 1_000)

    def prepare(self, problem: Problem) -> tuple[NSGA2State, int]:
        first, variables = problem.sample(self.pop_size, False), Variables.of(problem)
        size, pairs = self.pop_size, math.ceil(self.pop_size / 2)
        state = NSGA2State(
            pool=new_pool(problem, size, len(first)),
            variables=variables,
            first=first,
            mates=np.zeros((2, pairs), np.int64),
            cells=np.zeros(2 * pairs * problem.dim, np.int64),
            swaps=np.zeros(pairs * problem.dim, np.int64),
            genes=np.zeros((3, 2 * pairs * problem.dim)),
            settings=scalars(
                size=size,
                crossover_rate=float(self.crossover_rate),
                crossover_eta=float(self.crossover_eta),
                mutation_eta=float(self.mutation_eta),
                skip=1
                / math.log(1 - _MUTATIONS / max(2, len(variables.numbers))),  # of a geometric draw
            ),
        )
        return state, max(len(first), 2 * pairs)
