"""The improved real-coded quantum genetic algorithm: Guo's five strategies, in two settings.

The paper's equations are lost, so `IRQGA.paper()` is a reconstruction from its text. `IRQGA()` is
qevo's variant. Every move is built from differences, so nothing pulls toward the centre.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ...numerics.elementary import clip, cos, exp, reflect, sin
from ...numerics.jit import Flags, Floats, Ints, Scalars, inline, kernel, scalars
from ...numerics.linalg import copy
from ...numerics.rng import (
    Rng,
    as_cauchy,
    as_normal,
    as_two_uniforms,
    as_uniform,
    below,
    bits_at,
    draw,
    reserve,
    uniform,
)
from ..checks import check_count, check_name
from ..optimizer import CompiledOptimizer, Problem
from ..population import (
    Batch,
    Population,
    beats,
    best_of,
    centroid,
    move_worst_last,
    progress,
    rank,
    take,
)
from .qubits import FIXED_ROTATION, QUARTER_TURN, angles_of, bits_differ, position

MAX_ROTATION, MIN_ROTATION = 0.05 * math.pi, 0.001 * math.pi
SPIRAL_TURNS, SPIRAL_STRENGTH = 5.0, 2.0  # the paper's a, and c1 = c2
FINAL_SIZE = 6
MEDIAN_OF = 9  # members


class State(NamedTuple):
    parents: Population  # in angles
    positions: Floats  # the parents' sin²θ
    members: Ints  # the rows of the living: the elite first, best first, and the worst last
    trials: Floats  # the batch, in angles
    mean: Floats
    spiral: Floats  # x and y for each member
    masked: Flags  # whether each trial moved only the genes whose bits differed
    gaps: Floats  # scratch for a median
    settings: Scalars
    now: Scalars


@kernel
def ask(state: State, batch: Batch) -> int:
    """A trial for each member, then the mutations of the worst and of the best."""
    settings, now, size = state.settings[0], state.now[0], state.now[0].size
    count = size
    if batch.now[0].spent:
        _rotate_and_spiral(state, batch)
        if settings.differential:
            _mutate_worst(state, batch.rng, state.trials[count])
            count += 1
        if settings.gauss_cauchy and now.stalled >= settings.patience:
            _mutate_best(state, batch.rng, progress(batch), state.trials[count])
            count += 1
    # One long loop vectorises better than a short one for each row.
    angles, points = state.trials.reshape(-1), batch.points.reshape(-1)
    for k in range(count * state.trials.shape[1]):
        points[k] = position(angles[k])
    return count


@kernel
def _rotate_and_spiral(state: State, batch: Batch) -> None:
    settings, now, rng = state.settings[0], state.now[0], batch.rng
    angles, positions, members = state.parents.points, state.positions, state.members
    size, dim, mean, paper = now.size, angles.shape[1], state.mean, settings.paper

    # Δ(t) = θmax − (θmax − θmin)(t/T)²
    rotation = MAX_ROTATION - (MAX_ROTATION - MIN_ROTATION) * progress(batch) ** 2
    rotation = rotation if settings.adaptive_angle else FIXED_ROTATION
    centroid(mean, angles, members[:size])
    _draw_spiral(state.spiral, size, settings, rng)
    pull = settings.pull if settings.spiral else 0.0

    for i in range(size):
        own, guide = members[i], members[below(rng, now.elite)]
        a, b = members[below(rng, size)], members[below(rng, size)]
        x, y, r = state.spiral[0, i], state.spiral[1, i], uniform(rng)
        state.masked[i] = masked = paper or uniform(rng) < now.masked_share
        always, block = below(rng, dim), reserve(rng, dim)
        for j in range(dim):
            chance, r_of_gene = as_two_uniforms(bits_at(block, j))
            theta, target = angles[own, j], angles[guide, j]
            turned = theta + clip(target - theta, -rotation, rotation)
            if paper:
                move = (
                    r_of_gene * pull * (target - turned)
                    + x * (turned - mean[j])
                    + y * (turned - target)
                )
            else:
                move = (
                    r * pull * (target - turned)
                    + x * (angles[a, j] - mean[j])
                    + y * (angles[b, j] - target)
                )
            chosen = bits_differ(positions[own, j], positions[guide, j], chance) | (j == always)
            state.trials[i, j] = (
                reflect(turned + move, QUARTER_TURN) if chosen or not masked else theta
            )


@kernel
def _draw_spiral(spiral: Floats, size: int, settings: Any, rng: Rng) -> None:
    """γ = aπ·e^rand. x, y = γ·sinh γ, γ·cosh γ in the paper, and γ·sin γ, γ·cos γ here."""
    block = reserve(rng, size)
    for i in range(size):
        gamma = SPIRAL_TURNS * math.pi * exp(as_uniform(bits_at(block, i)))
        if settings.paper:  # γ is over 15, where sinh and cosh are both e^γ/2
            spiral[0, i] = spiral[1, i] = gamma * exp(gamma)
        else:
            spiral[0, i], spiral[1, i] = gamma * sin(gamma), gamma * cos(gamma)
    for axis in range(2):
        largest = 0.0
        for i in range(size):
            largest = max(largest, abs(spiral[axis, i]))
        for i in range(size):
            spiral[axis, i] *= settings.spiral_strength / largest


@kernel
def _mutate_worst(state: State, rng: Rng, trial: Floats) -> None:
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


@kernel
def _mutate_best(state: State, rng: Rng, eta: float, trial: Floats) -> None:
    """θbest + δ·((1 − η)·Cauchy + η·Normal), δ the median distance from the best in each gene."""
    angles, members, size = state.parents.points, state.members, state.now[0].size
    best, block = angles[members[0]], reserve(rng, 2 * len(trial))
    _median_distances(state, trial)
    for j in range(len(trial)):
        cauchy, normal = as_cauchy(bits_at(block, 2 * j)), as_normal(bits_at(block, 2 * j + 1))
        trial[j] = reflect(best[j] + trial[j] * ((1 - eta) * cauchy + eta * normal), QUARTER_TURN)


@kernel
def _median_distances(state: State, medians: Floats) -> None:
    """Over evenly spaced members, all genes at once: a sort of min and max, with no branches."""
    angles, members, size, gaps = state.parents.points, state.members, state.now[0].size, state.gaps
    count = min(len(gaps), size - 1)
    for k in range(count):
        row = members[1 + k * (size - 1) // count]
        for j in range(len(medians)):
            gaps[k, j] = abs(angles[row, j] - angles[members[0], j])
        for m in range(k, 0, -1):
            for j in range(len(medians)):
                low, high = gaps[m - 1, j], gaps[m, j]
                gaps[m - 1, j], gaps[m, j] = min(low, high), max(low, high)
    copy(medians, gaps[count // 2])


@kernel
def tell(state: State, batch: Batch) -> None:
    settings, now, slack = state.settings[0], state.now[0], batch.now[0].slack
    parents, members, size = state.parents, state.members, state.now[0].size
    trials = Population(state.trials, batch.values, batch.violations)
    first = batch.now[0].spent == batch.now[0].size

    stalled = not beats(batch, best_of(batch, batch.now[0].size, slack), parents, members[0], slack)
    now.stalled = now.stalled + 1 if stalled else 0
    masked = masked_wins = wins = 0
    for i in range(size):
        masked += state.masked[i]
        if first or beats(trials, i, parents, members[i], slack):
            _adopt(state, members[i], batch, i)
            masked_wins, wins = masked_wins + state.masked[i], wins + 1
    if not first:
        _adapt_masked_share(
            now,
            masked_wins / max(masked, 1),
            (wins - masked_wins) / max(size - masked, 1),
            settings,
        )

    extra = size
    if settings.differential and not first:
        move_worst_last(parents, members[:size], slack)
        replaces = now.reseeding or beats(trials, extra, parents, members[size - 1], slack)
        if replaces:
            _adopt(state, members[size - 1], batch, extra)
        now.reseeding = not replaces and uniform(batch.rng) < 0.5
        extra += 1

    planned = settings.first_size + (settings.last_size - settings.first_size) * progress(batch)
    move_worst_last(parents, members[:size], slack)
    while now.size > math.ceil(planned):
        now.size -= 1
        move_worst_last(parents, members[: now.size], slack)
    now.elite = max(1, int(settings.elite_share * now.size))
    rank(parents, members[: now.size - 1], now.elite, slack)
    if extra < batch.now[0].size and beats(trials, extra, parents, members[0], slack):
        _adopt(state, members[0], batch, extra)


@inline
def _adopt(state: State, row: int, batch: Batch, i: int) -> None:
    take(state.parents, row, Population(state.trials, batch.values, batch.violations), i)
    copy(state.positions[row], batch.points[i])


@inline
def _adapt_masked_share(
    now: Any, masked_success: float, full_success: float, settings: Any
) -> None:
    now.masked_success += settings.rate * (masked_success - now.masked_success)
    now.full_success += settings.rate * (full_success * settings.bias - now.full_success)
    now.masked_share = clip(
        now.masked_success / (now.masked_success + now.full_success), 0.05, 0.95
    )


@dataclass(frozen=True)
class IRQGA(CompiledOptimizer):
    """Each of the five strategies can be switched off, for ablation.

    `pop_size` is the first population; by default it follows the dimension and the budget. With
    `shrink` it falls linearly to 6. `patience` is the number of generations without a new best
    before the Gauss-Cauchy mutation starts.
    """

    pop_size: int | None = None
    shrink: bool = True
    latin_hypercube: bool = True
    adaptive_angle: bool = True
    spiral: bool = True
    differential: bool = True
    gauss_cauchy: bool = True
    patience: int = 3
    variant: Literal["qevo", "paper"] = "qevo"

    kernels = (ask, tell)

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The reconstruction: 20 members throughout, the best as guide, a sinh and cosh spiral."""
        return cls(**{"pop_size": 20, "shrink": False, "variant": "paper", **settings})

    def __post_init__(self) -> None:
        self._check_pop_size(least=4)
        check_count("patience", self.patience, 1)
        check_name("variant", self.variant, ["qevo", "paper"])

    def prepare(self, problem: Problem) -> tuple[State, int]:
        size = self.pop_size or int(
            np.clip(0.7 * math.sqrt(problem.max_evals), 10, 20 * problem.dim + 10)
        )
        angles = angles_of(problem.sample(size, self.latin_hypercube))
        (size, dim), paper = angles.shape, self.variant == "paper"
        settings = scalars(
            paper=paper,
            first_size=size,
            last_size=min(size, FINAL_SIZE) if self.shrink else size,
            elite_share=0.0 if paper else 0.2,
            pull=1.0 if paper else 0.5,
            spiral_strength=bool(self.spiral) * SPIRAL_STRENGTH * (1.0 if paper else 0.7),
            adaptive_angle=bool(self.adaptive_angle),
            spiral=bool(self.spiral),
            differential=bool(self.differential),
            gauss_cauchy=bool(self.gauss_cauchy),
            patience=int(self.patience),
            rate=0.1,
            bias=1.0,
        )
        now = scalars(
            size=size,
            elite=1,
            stalled=0,
            reseeding=False,
            masked_share=0.5,
            masked_success=0.1,
            full_success=0.1,
        )
        state = State(
            parents=Population.of(angles),
            positions=np.zeros((size, dim)),
            members=np.arange(size),
            trials=np.vstack([angles, np.zeros((2, dim))]),
            mean=np.zeros(dim),
            spiral=np.zeros((2, size)),
            masked=np.zeros(size, np.bool_),
            gaps=np.zeros((MEDIAN_OF, dim)),
            settings=settings,
            now=now,
        )
        return state, size + 2
