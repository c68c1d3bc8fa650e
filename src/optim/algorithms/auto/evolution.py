"""The search for rugged problems: L-SHADE, made to finish sooner and to follow ridges.

Each trial is repaired (`coupling.py`), and one that loses to its parent may still replace a poor
member. Extra trials come from around the population's weighted mean, and from moves of one or a few
neighbouring variables of a good member. The latter grow in number as the run goes on.
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip
from ....numerics.jit import Floats, Ints, inline, part
from ....numerics.linalg import add_scaled, copy, fill, multiply
from ....numerics.methods import method
from ....numerics.rng import Rng, as_normal, below, draw, uniform
from ...population import Batch, Population, beats, rank, scatter, take
from ...problem import Problem
from .. import lshade
from . import coupling

MIN_SIZE = 12
_CENTRAL_SHARE, _MOVES_SHARE = 0.12, 0.85  # the most extra trials, for each member
_JUMP_CHANCE, _JUMP = 0.65, 0.33  # a move's chance of being a jump, and its deviation
_NEXT_VARIABLE_CHANCE = 0.25  # neighbours often belong together, as a point's coordinates do
_FIRST_CR, _ELITE_SHARE, _ARCHIVE_RATE = 0.6, 0.2, 1.5
_MOST_PULL = 0.6  # of a first member toward the centre, as a share of its distance
_CONVERGED = 1e-10  # the range of the members' values, as a share of the best


class Evolution(NamedTuple):
    shade: lshade.LSHADEState
    coupling: coupling.Coupling
    extras: Ints  # for each extra trial: the row that it must beat, and the variable stepped or −1
    steps: Floats  # each variable's next step
    least_steps: Floats  # one level of a discrete variable
    mean: Floats


def new_evolution(problem: Problem) -> Evolution:
    wanted = min(_size_for(problem.max_evals), max(18 * problem.dim, 30))
    size = problem.population_near(wanted, MIN_SIZE)
    settings = lshade.LSHADE(size, _ELITE_SHARE, _ARCHIVE_RATE)
    shade = settings.first_state(np.zeros((size, problem.dim)), problem.max_evals)
    steps, mean = np.zeros((2, problem.dim))
    return Evolution(
        shade=shade,
        coupling=coupling.new_coupling(problem.dim),
        extras=np.zeros((len(shade.members) + 2, 2), np.int64),
        steps=steps,
        least_steps=1 / problem.levels,
        mean=mean,
    )


@inline
def _size_for(evaluations: int) -> int:
    return max(MIN_SIZE, int(0.08 * float(evaluations) ** 0.8))


def largest_batch(evolution: Evolution) -> int:
    return len(evolution.shade.members) + len(evolution.extras)


@inline
def _haste(evolution: Evolution) -> float:
    """Variables for each member, up to 1. Short cuts find a good point sooner and the best one less
    often, so a population takes them only as far as it is too small for its space."""
    return min(1.0, len(evolution.mean) / evolution.shade.now[0].first_size)


@method
def start(evolution: Evolution, batch: Batch, ends: int) -> None:
    """From a new Latin hypercube, to shrink until evaluation `ends`."""
    shade, now, points = evolution.shade, evolution.shade.now[0], evolution.shade.parents.points
    size = min(_size_for(ends - batch.now[0].spent), len(shade.members))
    now.size, now.first_size, now.archived, now.began, now.ends = size, size, 0, -1, ends
    for i in range(len(shade.members)):
        shade.members[i] = i
    scatter(points[:size], batch.rng, True)
    for i in range(size):  # among many variables, a uniform sample lies wholly near the walls
        reach = 1 - _MOST_PULL * _haste(evolution) * uniform(batch.rng)
        for j in range(points.shape[1]):
            if evolution.least_steps[j] == 0:
                points[i, j] = 0.5 + reach * (points[i, j] - 0.5)
    fill(shade.memory[0], 0.5)
    fill(shade.memory[1], _FIRST_CR)
    fill(evolution.steps, 0.1)
    coupling.forget(evolution.coupling)


@part
def adopt(evolution: Evolution, outsider: Population) -> None:
    """Let a point that another search found replace the worst member."""
    shade, size = evolution.shade, evolution.shade.now[0].size
    take(shade.parents, shade.members[size - 1], outsider, 0)
    rank(shade.parents, shade.members[:size], size, 0.0)


@method
def ask(evolution: Evolution, batch: Batch) -> int:
    shade, rng, size = evolution.shade, batch.rng, lshade.breed(evolution.shade, batch)
    if shade.now[0].began < 0:
        return size
    points, members = shade.parents.points, shade.members[:size]
    coupling.refit(evolution.coupling)
    for i in range(size):
        coupling.repair(evolution.coupling, batch.points[i], points[members[i]], rng)

    haste, elapsed = _haste(evolution), lshade.elapsed(shade, batch)
    n_central = int(_CENTRAL_SHARE * haste * size + uniform(rng))
    n_moves = int(_MOVES_SHARE * (haste * elapsed) ** (1.3 - 0.6 * haste) * size + uniform(rng))
    _weighted_mean(evolution.mean, points, members[: size // 2])
    for k in range(n_central):
        _sample_around(batch.points[size + k], evolution.mean, points, members, rng)
        evolution.extras[k, 0], evolution.extras[k, 1] = members[size - 1 - k], -1
    for k in range(n_central, n_central + n_moves):
        row = evolution.extras[k, 0] = members[below(rng, (size + 2) // 4)]
        copy(batch.points[size + k], points[row])
        evolution.extras[k, 1] = _move(evolution, batch.points[size + k], rng)
    return size + n_central + n_moves


@inline
def _weighted_mean(mean: Floats, points: Floats, rows: Ints) -> None:
    """With CMA-ES's weights, which are linear in the logarithm of the rank."""
    fill(mean, 0.0)
    total = 0.0
    for place in range(len(rows)):
        weight = math.log((len(rows) + 0.5) / (place + 1))
        add_scaled(mean, weight, points[rows[place]])
        total += weight
    multiply(mean, 1 / total)


@inline
def _sample_around(trial: Floats, mean: Floats, points: Floats, rows: Ints, rng: Rng) -> None:
    copy(trial, mean)
    for _ in range(3):
        weight = 0.38 * as_normal(draw(rng))
        add_scaled(trial, weight, points[rows[below(rng, len(rows))]])
        add_scaled(trial, -weight, points[rows[below(rng, len(rows))]])
    for j in range(len(trial)):
        trial[j] = clip(trial[j], 0.0, 1.0)


@inline
def _move(evolution: Evolution, trial: Floats, rng: Rng) -> int:
    """A jump, or a step of adapted length. Returns the variable if just one made a step, or −1."""
    first, jumps = below(rng, len(trial)), uniform(rng) < _JUMP_CHANCE
    count = 1
    while uniform(rng) < _NEXT_VARIABLE_CHANCE:
        count += 1
    for k in range(count):
        j, noise = (first + k) % len(trial), as_normal(draw(rng))
        step = _JUMP * noise if jumps else evolution.steps[j] * (1 + 0.3 * noise)
        step = math.copysign(max(abs(step), evolution.least_steps[j]), step)
        trial[j] = clip(trial[j] + step, 0.0, 1.0)
    return first if count == 1 and not jumps else -1


@method
def tell(evolution: Evolution, batch: Batch) -> bool:
    """Returns whether to go on, which is until the population has converged."""
    shade, parents, members = evolution.shade, evolution.shade.parents, evolution.shade.members
    has_parents = shade.now[0].began >= 0
    if has_parents:
        _learn(evolution, batch)
    lshade.select(shade, batch)
    if has_parents:
        _place_the_rest(evolution, batch)
    rank(parents, members[: shade.now[0].size], shade.now[0].size, batch.now[0].slack)
    lshade.shrink(shade, batch)

    best, worst = members[0], members[shade.now[0].size - 1]
    spread = parents.values[worst] - parents.values[best]
    is_flat = spread <= _CONVERGED * abs(parents.values[best])
    return not (is_flat and parents.violations[worst] == parents.violations[best])


@inline
def _rival(evolution: Evolution, trial: int) -> int:
    size = evolution.shade.now[0].size
    return evolution.shade.members[trial] if trial < size else evolution.extras[trial - size, 0]


@inline
def _learn(evolution: Evolution, batch: Batch) -> None:
    """From which trials beat their rivals: how variables are coupled, and how far to step."""
    parents, size = evolution.shade.parents, evolution.shade.now[0].size
    for i in range(batch.now[0].size):
        gained = beats(batch, i, parents, _rival(evolution, i), batch.now[0].slack)
        if gained:
            other = evolution.shade.members[below(batch.rng, size // 2)]
            coupling.observe(evolution.coupling, batch.points[i], parents.points[other])
        if i >= size and evolution.extras[i - size, 1] >= 0:
            _adapt_step(evolution.steps, evolution.extras[i - size, 1], gained, batch.rng)


@inline
def _place_the_rest(evolution: Evolution, batch: Batch) -> None:
    """Let the extra trials meet their rivals, and each loser a member of the worst quarter."""
    shade, size, slack = evolution.shade, evolution.shade.now[0].size, batch.now[0].slack
    for i in range(batch.now[0].size):
        row = _rival(evolution, i)
        if beats(shade.parents, row, batch, i, slack):
            row = shade.members[size - 1 - below(batch.rng, size // 4)]
            if beats(batch, i, shade.parents, row, slack):
                lshade.archive(shade, row, batch.rng)
                take(shade.parents, row, batch, i)
        elif i >= size:
            take(shade.parents, row, batch, i)


@inline
def _adapt_step(steps: Floats, j: int, gained: bool, rng: Rng) -> None:
    steps[j] *= 1.6 if gained else -0.65
    if not 1e-9 < abs(steps[j]) < 0.4:
        steps[j] = 0.2 * as_normal(draw(rng))
