"""A reconstruction of Guo's IRQGA from the paper's text, whose equations are lost."""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import exp, reflect
from ....numerics.jit import Floats, Ints, Scalars, inline, kernel, part, scalars
from ....numerics.lanes import load, steps, store, where
from ....numerics.linalg import copy, largest, multiply
from ....numerics.rng import (
    Rng,
    as_cauchy,
    as_normal,
    as_two_uniforms,
    as_uniform,
    below,
    bits_at,
    draw,
    fill_uniforms,
    reserve,
    uniform,
)
from ...population import (
    Batch,
    Population,
    beats,
    centroid,
    move_worst_last,
    precedes,
    progress,
    rank,
    standing,
    take,
)
from ...problem import Problem
from ..qubits import FIXED_ROTATION, QUARTER_TURN, angles_of, bits_differ, decode
from .strategies import adaptive_angle, rotate

_WIDE_ANGLE = 15.0  # past which sinh and cosh agree to 13 digits
MEDIAN_OF = 9  # members, for the Gauss-Cauchy scale


class PaperState(NamedTuple):
    parents: Population  # in angles
    positions: Floats  # the parents' sin²θ
    members: Ints  # the population's rows: the best first, and the worst last
    trials: Floats  # the batch, in angles
    mean: Floats
    spiral: Floats  # c1·x and c2·y, for each member
    gaps: Floats  # scratch for a median of distances
    settings: Scalars
    now: Scalars


def default_size(problem: Problem) -> int:
    return problem.population_near(min(math.sqrt(problem.max_evals) / 2, 10 + 20 * problem.dim), 10)


def prepare(problem: Problem, first: Floats, settings: dict[str, float]) -> tuple[PaperState, int]:
    angles, (size, dim) = angles_of(first), first.shape
    state = PaperState(
        parents=Population.of(angles),
        positions=np.zeros((size, dim)),
        members=np.arange(size),
        trials=np.vstack([angles, np.zeros((2, dim))]),
        mean=np.zeros(dim),
        spiral=np.zeros((2, size)),
        gaps=np.zeros((MEDIAN_OF, dim)),
        settings=scalars(**settings),
        now=scalars(size=size, stalled=0, reseeding=False),
    )
    return state, size + 2


@kernel
def ask(state: PaperState, batch: Batch) -> int:
    """A trial for each member, then the mutations of the worst and of the best."""
    settings, now, size = state.settings[0], state.now[0], state.now[0].size
    count = size
    if batch.now[0].spent:
        _make_trials(state, batch)
        if settings.differential:
            _mutate_worst(state, batch.rng, state.trials[count])
            count += 1
        if settings.gauss_cauchy and now.stalled >= settings.patience:
            _mutate_best(state, batch.rng, progress(batch), state.trials[count])
            count += 1
    decode(batch.points, state.trials, count)
    return count


@part
def _make_trials(state: PaperState, batch: Batch) -> None:
    """Genes whose bits differ from the best's rotate toward it, and then take the spiral step
    r·(G − θ) + c1·x·(θ − mean) + c2·y·(θ − G)."""
    settings, size, rng = state.settings[0], state.now[0].size, batch.rng
    angles, positions, members = state.parents.points, state.positions, state.members
    best, dim = members[0], angles.shape[1]

    falling = adaptive_angle(progress(batch), settings.theta_min, settings.theta_max)
    max_angle = falling if settings.adaptive_angle else FIXED_ROTATION
    centroid(state.mean, angles, members[:size])
    c1, c2 = (settings.c1, settings.c2) if settings.spiral else (0.0, 0.0)
    _draw_spiral(state.spiral[0][:size], state.spiral[1][:size], settings.a, c1, c2, rng)
    chances, r = state.trials, batch.points  # borrowed until overwritten, to stay in the cache
    fill_uniforms(rng, chances, size)
    fill_uniforms(rng, r, size)
    for i in range(size):
        chances[i, below(rng, dim)] = -1.0  # at least one gene moves
    reserve(rng, 2 * size)  # skipped, so that a seed gives the run that it always has

    r_scale = 1.0 if settings.spiral else 0.0
    for i in range(size):
        own, x, y = members[i], state.spiral[0, i], state.spiral[1, i]
        for j in steps(dim):
            theta, guide = load(angles[own], j), load(angles[best], j)
            rotated = rotate(theta, guide, 1.0, max_angle)
            pull = (r_scale * load(r[i], j) - y) * (guide - rotated)
            step = pull + x * (rotated - load(state.mean, j))
            p, q = load(positions[own], j), load(positions[best], j)
            moves = bits_differ(p, q, load(chances[i], j))
            store(state.trials[i], j, where(moves, reflect(rotated + step, QUARTER_TURN), theta))


@part
def _draw_spiral(x: Floats, y: Floats, a: float, c1: float, c2: float, rng: Rng) -> None:
    """γ·sinh γ and γ·cosh γ, for γ = aπ·e^rand, scaled so that the largest are c1 and c2."""
    block = reserve(rng, len(x))
    for i in range(len(x)):
        gamma = a * math.pi * exp(as_uniform(bits_at(block, i)))
        rising, falling = exp(gamma), exp(-gamma) if gamma < _WIDE_ANGLE else 0.0
        x[i], y[i] = gamma * (rising - falling), gamma * (rising + falling)
    multiply(x, c1 / largest(x))
    multiply(y, c2 / largest(y))


@part
def _mutate_worst(state: PaperState, rng: Rng, trial: Floats) -> None:
    """Differential mutation. After one fails, a few genes may be drawn at random instead."""
    angles, members, now = state.parents.points, state.members, state.now[0]
    best, worst = angles[members[0]], angles[members[now.size - 1]]
    if now.reseeding:
        copy(trial, worst)
        for _ in range(1 + below(rng, 1 + len(trial) // 10)):
            trial[below(rng, len(trial))] = math.asin(math.sqrt(uniform(rng)))
    else:
        a, b = angles[members[below(rng, now.size)]], angles[members[below(rng, now.size)]]
        r1, r2 = as_two_uniforms(draw(rng))
        for j in range(len(trial)):
            step = r1 * (best[j] - worst[j]) / 2 + r2 * (a[j] - b[j])
            trial[j] = reflect(best[j] + step, QUARTER_TURN)


@part
def _mutate_best(state: PaperState, rng: Rng, eta: float, trial: Floats) -> None:
    """θbest + δ·((1 − η)·Cauchy + η·Normal), δ the median distance from the best in each gene."""
    best, block = state.parents.points[state.members[0]], reserve(rng, 2 * len(trial))
    _median_distances(state, trial)
    for j in range(len(trial)):
        cauchy, normal = as_cauchy(bits_at(block, 2 * j)), as_normal(bits_at(block, 2 * j + 1))
        trial[j] = reflect(best[j] + trial[j] * ((1 - eta) * cauchy + eta * normal), QUARTER_TURN)


@part
def _median_distances(state: PaperState, medians: Floats) -> None:
    """Over evenly spaced members, all genes at once: a sort of min and max, with no branches."""
    angles, members, size, gaps = state.parents.points, state.members, state.now[0].size, state.gaps
    count = min(len(gaps), size - 1)
    for k in range(count):
        row = members[1 + k * (size - 1) // count]
        for j in steps(len(medians)):
            gap = abs(load(angles[row], j) - load(angles[members[0]], j))
            for m in range(k):
                other = load(gaps[m], j)
                store(gaps[m], j, where(gap < other, gap, other))
                gap = where(gap < other, other, gap)
            store(gaps[k], j, gap)
    copy(medians, gaps[count // 2])


@kernel
def tell(state: PaperState, batch: Batch) -> None:
    settings, now, slack = state.settings[0], state.now[0], batch.now[0].slack
    parents, members, size = state.parents, state.members, state.now[0].size
    best, worst, before = members[0], members[size - 1], standing(parents, members[0], slack)

    extra = size
    if settings.differential and extra < batch.now[0].size:
        replaces = now.reseeding or beats(batch, extra, parents, worst, slack)
        if replaces:
            _replace(state, worst, batch, extra)
        now.reseeding = not replaces and uniform(batch.rng) < 0.5
        extra += 1
    if extra < batch.now[0].size and beats(batch, extra, parents, best, slack):
        _replace(state, best, batch, extra)
    for i in range(size):
        if not beats(parents, members[i], batch, i, slack):
            _replace(state, members[i], batch, i)

    planned = len(members) + (settings.last_size - len(members)) * progress(batch)
    now.size = min(size, math.ceil(planned))
    move_worst_last(parents, members[:size], size - now.size + 1, slack)
    rank(parents, members[: now.size - 1], 1, slack)
    now.stalled = 0 if precedes(standing(parents, members[0], slack), before) else now.stalled + 1


@inline
def _replace(state: PaperState, row: int, batch: Batch, i: int) -> None:
    take(state.parents, row, Population(state.trials, batch.values, batch.violations), i)
    copy(state.positions[row], batch.points[i])
