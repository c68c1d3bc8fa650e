"""L-SHADE (Tanabe and Fukunaga): differential evolution that learns F and CR as it shrinks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...checks import check_count, check_number
from ...numerics.elementary import clip
from ...numerics.jit import Floats, Ints, Scalars, inline, kernel, part, scalars
from ...numerics.lanes import load, steps, store, where
from ...numerics.linalg import copy
from ...numerics.rng import (
    Rng,
    as_cauchy,
    as_normal,
    below,
    bits_at,
    draw,
    fill_uniforms,
    reserve,
)
from ..optimizer import CompiledOptimizer
from ..population import Batch, Population, beats, move_worst_last, propose, rank, take
from ..problem import Problem

FINAL_SIZE = 4


class LSHADEState(NamedTuple):
    parents: Population  # and after their rows, the archive of replaced parents
    members: Ints  # the population's rows, the elite (the p-best) first
    memory: Floats  # M_F and M_CR: means of the F and CR that have succeeded
    controls: Floats  # each trial's F and CR
    settings: Scalars
    now: Scalars


@kernel
def ask(state: LSHADEState, batch: Batch) -> int:
    return breed(state, batch)


@part
def breed(state: LSHADEState, batch: Batch) -> int:
    """current-to-pbest/1 with binomial crossover."""
    now, rng, points, members = state.now[0], batch.rng, state.parents.points, state.members
    size, dim = now.size, points.shape[1]
    if now.began < 0:
        return propose(batch, points[:size])

    _draw_controls(state, rng)
    fill_uniforms(rng, batch.points, size)  # each gene's crossover chance, until it is overwritten
    for i in range(size):
        batch.points[i, below(rng, dim)] = -1.0  # at least one gene crosses
    for i in range(size):
        r1 = (i + 1 + below(rng, size - 1)) % size
        r2 = below(rng, size + now.archived)
        while r2 in (i, r1):
            r2 = below(rng, size + now.archived)
        x_i, x_pbest = points[members[i]], points[members[below(rng, now.elite)]]
        x_r1 = points[members[r1]]
        x_r2 = points[members[r2] if r2 < size else len(members) + r2 - size]
        f, cr, trial = state.controls[0, i], state.controls[1, i], batch.points[i]
        for j in steps(dim):
            x = load(x_i, j)
            v = x + f * (load(x_pbest, j) - x + load(x_r1, j) - load(x_r2, j))
            v = where(v < 0.0, 0.5 * x, where(v > 1.0, 0.5 * (x + 1.0), v))  # halfway to the bound
            store(trial, j, where(load(trial, j) < cr, v, x))
    return size


@part
def _draw_controls(state: LSHADEState, rng: Rng) -> None:
    """F ~ Cauchy(M_F, 0.1), drawn again unless positive; CR ~ Normal(M_CR, 0.1)."""
    size, F, CR = state.now[0].size, state.controls[0], state.controls[1]
    block = reserve(rng, 2 * size)
    for i in range(size):
        F[i] = 0.1 * as_cauchy(bits_at(block, 2 * i))
        CR[i] = 0.1 * as_normal(bits_at(block, 2 * i + 1))
    for i in range(size):
        slot = below(rng, state.memory.shape[1])
        while state.memory[0, slot] + F[i] <= 0.0:
            F[i] = 0.1 * as_cauchy(draw(rng))
        F[i] = min(state.memory[0, slot] + F[i], 1.0)
        CR[i] = clip(state.memory[1, slot] + CR[i], 0.0, 1.0)


@kernel
def tell(state: LSHADEState, batch: Batch) -> None:
    select(state, batch)
    shrink(state, batch)


@inline
def elapsed(state: LSHADEState, batch: Batch) -> float:
    """The share of the run that is over."""
    now = state.now[0]
    return min((batch.now[0].spent - now.began) / max(now.ends - now.began, 1), 1.0)


@part
def shrink(state: LSHADEState, batch: Batch) -> None:
    """Drop the worst members, as the schedule requires, and put the elite first."""
    now, settings, slack = state.now[0], state.settings[0], batch.now[0].slack
    share = elapsed(state, batch)
    planned = round(now.first_size * (1 - share) + FINAL_SIZE * share)
    if planned < now.size:
        move_worst_last(state.parents, state.members[: now.size], now.size - planned, slack)
        now.size = planned
    now.archived = min(now.archived, int(settings.archive_rate * now.size))
    now.elite = max(2, round(settings.elite_share * now.size))
    rank(state.parents, state.members[: now.size], now.elite, slack)


@part
def select(state: LSHADEState, batch: Batch) -> None:
    """Keep trials that are no worse, and remember Lehmer means of the controls that did better."""
    now, parents, slack = state.now[0], state.parents, batch.now[0].slack
    if now.began < 0:
        now.began = batch.now[0].spent
        for i in range(now.size):
            take(parents, i, batch, i)
        return
    f_sum = f_squares = cr_sum = cr_squares = 0.0
    for i in range(now.size):
        row = state.members[i]
        if beats(parents, row, batch, i, slack):
            continue
        if beats(batch, i, parents, row, slack):
            archive(state, row, batch.rng)
            gain = parents.violations[row] - batch.violations[i]
            gain = gain if gain > 0.0 else parents.values[row] - batch.values[i]
            weight = gain if 0.0 < gain < 1e300 else 0.0
            f, cr = state.controls[0, i], state.controls[1, i]
            f_sum, f_squares = f_sum + weight * f, f_squares + weight * f * f
            cr_sum, cr_squares = cr_sum + weight * cr, cr_squares + weight * cr * cr
        take(parents, row, batch, i)
    if f_sum > 0.0:
        state.memory[0, now.slot] = f_squares / f_sum
        state.memory[1, now.slot] = cr_squares / cr_sum if cr_sum > 0.0 else 0.0
        now.slot = (now.slot + 1) % state.memory.shape[1]


@inline
def archive(state: LSHADEState, row: int, rng: Rng) -> None:
    now, points = state.now[0], state.parents.points
    if now.archived < int(state.settings[0].archive_rate * now.size):
        now.archived += 1
        copy(points[len(state.members) + now.archived - 1], points[row])
    elif now.archived:
        copy(points[len(state.members) + below(rng, now.archived)], points[row])


def default_size(problem: Problem, max_evals: float) -> int:
    """The paper's 18·dim suits 10,000·dim evaluations; a smaller budget needs fewer members."""
    return problem.population_near(min(0.6 * math.sqrt(max_evals), max(18 * problem.dim, 30)), 10)


@dataclass(frozen=True)
class LSHADE(CompiledOptimizer):
    """Success-history adaptive differential evolution, with linear population size reduction.

    Parameters
    ----------
    pop_size
        The first population, which falls linearly to 4. By default it follows the dimension and
        the budget.
    elite_share
        The paper's p: each mutation is guided by one of this share of best members.
    archive_rate
        The size of the archive of replaced parents, as a multiple of the population.
    memory_size
        The paper's H: how many successful means of F and CR are remembered.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.LSHADE(pop_size=20)
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 1e-6
    True
    """

    pop_size: int | None = None
    elite_share: float = 0.11
    archive_rate: float = 2.6
    memory_size: int = 6

    kernels = (ask, tell)

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=FINAL_SIZE)
        check_number("elite_share", self.elite_share, 0, 1)
        check_number("archive_rate", self.archive_rate, 0, 10)
        check_count("memory_size", self.memory_size, 1)

    def prepare(self, problem: Problem) -> tuple[LSHADEState, int]:
        first = problem.sample(self.pop_size or default_size(problem, problem.max_evals))
        return self.first_state(first, problem.max_evals), len(first)

    def first_state(self, first: Floats, max_evals: int) -> LSHADEState:
        """The state before `first`, the first population, is evaluated."""
        size, archive_rate = len(first), float(self.archive_rate)
        archived = np.zeros((round(archive_rate * size), first.shape[1]))
        return LSHADEState(
            parents=Population.of(np.vstack([first, archived])),
            members=np.arange(size),
            memory=np.full((2, int(self.memory_size)), 0.5),
            controls=np.zeros((2, size)),
            settings=scalars(elite_share=float(self.elite_share), archive_rate=archive_rate),
            # The population shrinks from evaluation `began`, not yet known, to evaluation `ends`.
            now=scalars(
                size=size,
                first_size=size,
                elite=2,
                archived=0,
                slot=0,
                began=-1,
                ends=max_evals,
            ),
        )
