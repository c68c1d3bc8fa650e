"""The improved real-coded quantum genetic algorithm: Guo's five strategies, in two settings.

The paper's equations are lost, so `IRQGA.paper()` is a reconstruction from its text. `IRQGA()` is
qevo's variant. Every move is built from differences, so nothing pulls toward the centre.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from ...checks import check_count, check_name
from ...numerics.elementary import clip, cos, exp, reflect, sin
from ...numerics.jit import Flags, Floats, Ints, Scalars, inline, kernel, part, scalars
from ...numerics.lanes import load, steps, store, where
from ...numerics.linalg import copy, largest, multiply
from ...numerics.rng import (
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
    two_below,
    uniform,
)
from ..invariants import Constant, Invariants, is_permutation
from ..optimizer import CompiledOptimizer
from ..population import (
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
from ..problem import Problem
from .qubits import FIXED_ROTATION, QUARTER_TURN, angles_of, bits_differ, decode

MAX_ROTATION, MIN_ROTATION = 0.05 * math.pi, 0.001 * math.pi
SPIRAL_TURNS, PAPER_STRENGTH = 5.0, 2.0  # the paper's a, and its c1 = c2
MEDIAN_OF = 9  # members, for the Gauss-Cauchy scale

# qevo's variant mixes two kinds of trial, in the ratio of their recent success. A masked one turns
# a few genes to the guide and spirals around it, which suits separable problems. An unmasked one
# moves every gene, part of the way, which follows valleys that lie across the axes.
SPIRAL_STRENGTH = 1.4
MAX_THINNING = 6.0  # given the budget, only one in this many genes whose bits differ is moved
UNMASKED_REACH = 0.3
ELITE_SHARE = 0.3  # the guide is one of these
SUCCESS_MEMORY = 0.9
FINAL_SIZE = 6


class IRQGAState(NamedTuple):
    parents: Population  # in angles
    positions: Floats  # the parents' sin²θ
    members: Ints  # the population's rows: the elite first, best first, and the worst last
    trials: Floats  # the batch, in angles
    mean: Floats
    spiral: Floats  # x and y for each member
    masked: Flags  # whether each trial moved only the genes whose bits differed
    gaps: Floats  # scratch for a median of distances
    settings: Constant[Scalars]
    now: Scalars

    def invariants(self, batch: Batch, waiting: int) -> Invariants:
        now = self.now[0]
        yield is_permutation(self.members)
        yield self.settings[0]["last_size"] <= now["size"] <= len(self.members)
        yield 1 <= now["elite"] < now["size"]


@kernel
def ask(state: IRQGAState, batch: Batch) -> int:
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
def _make_trials(state: IRQGAState, batch: Batch) -> None:
    """Each member's trial: a rotation toward its guide G, and then a spiral step."""
    settings, now, rng = state.settings[0], state.now[0], batch.rng
    angles, positions, members = state.parents.points, state.positions, state.members
    size, dim, mean, paper = now.size, angles.shape[1], state.mean, settings.paper

    max_angle = _adaptive_angle(progress(batch)) if settings.adaptive_angle else FIXED_ROTATION
    centroid(mean, angles, members[:size])
    _draw_spiral(state, rng)
    chances, r = state.trials, batch.points  # borrowed until overwritten, to stay in the cache
    fill_uniforms(rng, chances, size)
    if paper:
        fill_uniforms(rng, r, size)
    for i in range(size):
        chances[i, below(rng, dim)] = -1.0  # at least one gene moves

    masked_percent = int(100 * now.masked_share + 0.5)
    r_scale, thinning = (1.0 if settings.spiral else 0.0), settings.thinning
    for i in range(size):
        (elite, percent), others = two_below(rng, now.elite, 100), two_below(rng, size, size)
        own, guide = members[i], members[elite]
        a, b = angles[members[others[0]]], angles[members[others[1]]]
        state.masked[i] = masked = paper | (percent < masked_percent)
        reach = 1.0 if masked else UNMASKED_REACH
        x, y = state.spiral[0, i], state.spiral[1, i]
        if masked and not paper:
            y = 0.0
        for j in steps(dim):
            theta, target, centre = load(angles[own], j), load(angles[guide], j), load(mean, j)
            rotated = _rotate(theta, target, reach, max_angle)
            if paper:
                step = _paper_spiral(rotated, target, centre, x, y, r_scale * load(r[i], j))
            else:
                step = _qevo_spiral(load(a, j), load(b, j), target, centre, x, y)
            p, q = load(positions[own], j), load(positions[guide], j)
            moves = bits_differ(p, q, thinning * load(chances[i], j)) | (not masked)
            store(state.trials[i], j, where(moves, reflect(rotated + step, QUARTER_TURN), theta))


@inline
def _adaptive_angle(elapsed: float) -> float:
    """Δ(t) = θmax − (θmax − θmin)(t/T)²."""
    return MAX_ROTATION - (MAX_ROTATION - MIN_ROTATION) * elapsed**2


@inline
def _rotate(theta: float, guide: float, reach: float, max_angle: float) -> float:
    """The rotation gate: turn θ by the share `reach` of the way to G, but by no more than Δ."""
    return theta + clip(reach * (guide - theta), -max_angle, max_angle)


@inline
def _paper_spiral(theta: float, guide: float, mean: float, x: float, y: float, r: float) -> float:
    """r·(G − θ) + x·(θ − mean) + y·(θ − G), where x and y include c1 and c2."""
    return (r - y) * (guide - theta) + x * (theta - mean)


@inline
def _qevo_spiral(a: float, b: float, guide: float, mean: float, x: float, y: float) -> float:
    """x·(θa − mean) + y·(θb − G), for two members a and b drawn at random."""
    return x * (a - mean) + y * (b - guide)


@part
def _draw_spiral(state: IRQGAState, rng: Rng) -> None:
    """γ = aπ·e^rand. x, y = γ·sinh γ, γ·cosh γ in the paper, and γ·sin γ, γ·cos γ in qevo's."""
    settings, size = state.settings[0], state.now[0].size
    x, y, block = state.spiral[0, :size], state.spiral[1, :size], reserve(rng, size)
    for i in range(size):
        x[i] = SPIRAL_TURNS * math.pi * exp(as_uniform(bits_at(block, i)))
    if settings.paper:  # γ is over 15, where sinh and cosh are both e^γ/2
        for i in range(size):
            x[i] = y[i] = x[i] * exp(x[i])
    else:
        for i in range(size):
            x[i], y[i] = x[i] * sin(x[i]), x[i] * cos(x[i])
    strength = PAPER_STRENGTH if settings.paper else SPIRAL_STRENGTH
    if not settings.spiral:
        strength = 0.0
    for axis in (x, y):
        multiply(axis, strength / largest(axis))


@part
def _mutate_worst(state: IRQGAState, rng: Rng, trial: Floats) -> None:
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
def _mutate_best(state: IRQGAState, rng: Rng, eta: float, trial: Floats) -> None:
    """θbest + δ·((1 − η)·Cauchy + η·Normal), δ the median distance from the best in each gene."""
    best, block = state.parents.points[state.members[0]], reserve(rng, 2 * len(trial))
    _median_distances(state, trial)
    for j in range(len(trial)):
        cauchy, normal = as_cauchy(bits_at(block, 2 * j)), as_normal(bits_at(block, 2 * j + 1))
        trial[j] = reflect(best[j] + trial[j] * ((1 - eta) * cauchy + eta * normal), QUARTER_TURN)


@part
def _median_distances(state: IRQGAState, medians: Floats) -> None:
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
def tell(state: IRQGAState, batch: Batch) -> None:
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
    _select(state, batch)

    planned = settings.first_size + (settings.last_size - settings.first_size) * progress(batch)
    now.size = min(size, math.ceil(planned))
    move_worst_last(parents, members[:size], size - now.size + 1, slack)
    now.elite = 1 if settings.paper else max(1, int(ELITE_SHARE * now.size))
    rank(parents, members[: now.size - 1], now.elite, slack)
    now.stalled = 0 if precedes(standing(parents, members[0], slack), before) else now.stalled + 1


@part
def _select(state: IRQGAState, batch: Batch) -> None:
    """A trial replaces its parent unless it is worse. Masks are used as far as they succeed."""
    now, slack = state.now[0], batch.now[0].slack
    masked = masked_wins = wins = 0
    for i in range(now.size):
        masked += state.masked[i]
        if not beats(state.parents, state.members[i], batch, i, slack):
            _replace(state, state.members[i], batch, i)
            masked_wins, wins = masked_wins + state.masked[i], wins + 1
    if 0 < masked < now.size:
        unmasked_rate = (wins - masked_wins) / (now.size - masked)
        now.masked_success = SUCCESS_MEMORY * now.masked_success + masked_wins / masked
        now.success = SUCCESS_MEMORY * now.success + masked_wins / masked + unmasked_rate
        now.masked_share = clip(
            now.masked_success / now.success, state.settings[0].least_masked, 0.95
        )


@inline
def _replace(state: IRQGAState, row: int, batch: Batch, i: int) -> None:
    take(state.parents, row, Population(state.trials, batch.values, batch.violations), i)
    copy(state.positions[row], batch.points[i])


@dataclass(frozen=True)
class IRQGA(CompiledOptimizer):
    """The improved real-coded quantum genetic algorithm.

    Each of its five strategies can be switched off, for ablation.

    Parameters
    ----------
    pop_size
        The first population. By default it follows the dimension and the budget.
    shrink
        Let the population fall linearly to 6.
    latin_hypercube
        Start from a Latin hypercube sample.
    adaptive_angle
        Let the rotation angle fall as the budget is spent.
    spiral
        Add a spiral step to each rotation.
    differential
        Mutate the worst member by differences between members.
    gauss_cauchy
        Mutate the best member when the search stalls.
    patience
        The number of generations without a new best before that mutation starts.
    variant
        "qevo", or "paper" for the reconstruction. `IRQGA.paper()` also sets its population.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.IRQGA()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 1e-6
    True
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
        self._check_size("pop_size", least=4)
        check_count("patience", self.patience, 1)
        check_name("variant", self.variant, ["qevo", "paper"])

    def prepare(self, problem: Problem) -> tuple[IRQGAState, int]:
        default_size = problem.population_near(
            min(math.sqrt(problem.max_evals) / 2, 10 + 20 * problem.dim), 10
        )
        angles = angles_of(problem.sample(self.pop_size or default_size, self.latin_hypercube))
        size, dim = angles.shape
        # With few evaluations a variable, mixing members' genes in bulk gains the most.
        evals_per_variable = problem.max_evals / dim
        paper = self.variant == "paper"
        settings = scalars(
            paper=paper,
            thinning=1.0 if paper else float(np.clip(evals_per_variable / 200, 1, MAX_THINNING)),
            least_masked=float(np.clip(1 - evals_per_variable / 150, 0.05, 0.95)),
            first_size=size,
            last_size=min(size, FINAL_SIZE) if self.shrink else size,
            adaptive_angle=bool(self.adaptive_angle),
            spiral=bool(self.spiral),
            differential=bool(self.differential),
            gauss_cauchy=bool(self.gauss_cauchy),
            patience=int(self.patience),
        )
        now = scalars(
            size=size,
            elite=1,
            stalled=0,
            reseeding=False,
            masked_share=0.5,
            masked_success=1.0,
            success=2.0,
        )
        state = IRQGAState(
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
