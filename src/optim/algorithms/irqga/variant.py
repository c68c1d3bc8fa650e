"""qevo's variant of IRQGA, in which each strategy learns from its own success.

A batch holds, in order: the members' masked trials, which suit separable problems; their unmasked
trials; one or two trials for the worst member; and the Gauss and Cauchy trials for the best.
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip
from ....numerics.jit import Floats, Ints, Scalars, inline, kernel, part, scalars
from ....numerics.lanes import load, steps, store
from ....numerics.linalg import copy
from ....numerics.rng import (
    Rng,
    as_two_uniforms,
    below,
    draw,
    fill_normals,
    fill_uniforms,
    two_below,
    uniform,
)
from ...population import (
    Batch,
    Population,
    Standing,
    beats,
    best_of,
    centroid,
    move_worst_last,
    progress,
    propose,
    rank,
    scatter,
    standing,
    take,
)
from ...problem import Problem
from ..qubits import FIXED_ROTATION
from .genes import decode, gene_at
from .strategies import (
    adaptive_angle,
    cauchy_trial,
    differential_trial,
    draw_turns,
    gauss_trial,
    masked_trial,
    mean_distances,
    reseeded_trial,
    spiral_point,
    spiral_trial,
)

MASKED, UNMASKED = 0, 1
ELITE_SHARE = 0.35  # the guide is one of these
FIRST_TURNS = (0.7, 0.5)  # wide, so that early trials reach the bounds
TURN_RATE = 0.15
MASKED_STRIDE = 1.2  # a masked trial's step, as a multiple of its angle
GAIN_MEMORY = 0.9
MASKED_FAVOUR = 2.0  # a masked trial gains less at once, but keeps the population diverse
DRIFT_RATE = 0.25
# The best member's mutants of each kind, as shares of the population. A Cauchy step seldom gains,
# so its share is slower to fall.
LEAST_GAUSS, LEAST_CAUCHY, MOST_MUTANTS = 0.08, 0.01, 0.25
GAUSS_DECAY, CAUCHY_DECAY, MUTANT_GROWTH = 0.85, 0.97, 1.3
GAUSS_SUCCESS = 0.1  # the rate that σ is steered to


class VariantState(NamedTuple):
    parents: Population  # in genes, and after their rows, where each was before its last move
    trials: Floats  # the batch, in genes
    members: Ints  # the population's rows: the elite first, best first, and the worst last
    mean: Floats
    trail: Floats  # a moving average of `mean`
    drift: Floats  # from `trail` to `mean`: the way that the population has been going
    distances: Floats
    turns: Floats  # each trial's γ
    spiral: Floats  # each trial's x and y
    usual_turns: Floats  # for masked and for unmasked trials
    gains: Floats  # their recent shares of the gain
    settings: Scalars
    now: Scalars


def default_size(problem: Problem) -> int:
    return problem.population_near(
        min(0.45 * math.sqrt(problem.max_evals), 10 + 20 * problem.dim), 10
    )


def prepare(
    problem: Problem, first: Floats, settings: dict[str, float]
) -> tuple[VariantState, int]:
    size, dim = first.shape
    capacity = size + 2 + 2 * math.ceil(MOST_MUTANTS * size)
    # With few evaluations a variable, mixing members' genes in bulk gains the most.
    evals_per_variable = problem.max_evals / dim
    state = VariantState(
        parents=Population.of(np.vstack([first, first])),
        trials=np.zeros((capacity, dim)),
        members=np.arange(size),
        mean=np.zeros(dim),
        trail=np.zeros(dim),
        drift=np.zeros(dim),
        distances=np.zeros(dim),
        turns=np.zeros(size),
        spiral=np.zeros((2, size)),
        usual_turns=np.zeros(2),
        gains=np.zeros(2),
        settings=scalars(
            **settings,
            thinning=float(np.clip(evals_per_variable / 400, 1, 3)),
            least_masked=float(np.clip(1 - evals_per_variable / 140, 0.05, 0.95)),
        ),
        now=scalars(
            starting=True,
            reseeding=False,
            mutating=False,  # from the first stall on
            size=size,
            elite=1,
            stalled=0,
            offset=0,  # the place in `members` of the first trial's parent
            masked=0,  # this batch's count of masked trials
            gaussian=0,  # and of Gauss trials
            masked_share=0.0,
            gauss_share=0.0,
            cauchy_share=0.0,
            sigma=0.0,
        ),
    )
    return state, capacity


@kernel
def ask(state: VariantState, batch: Batch) -> int:
    settings, now, count = state.settings[0], state.now[0], state.now[0].size
    if not batch.now[0].spent:
        return propose(batch, state.parents.points[:count])
    if now.starting:
        scatter(batch.points[:count], batch.rng, settings.latin_hypercube)
        return count
    _rotate_members(state, batch)
    if settings.differential:
        count += _mutate_worst(state, state.trials[count:], batch.rng)
    if now.mutating:
        count += _mutate_best(state, state.trials[count:], batch.rng)
    decode(batch.points, state.trials, count)
    return count


@part
def _rotate_members(state: VariantState, batch: Batch) -> None:
    """Each member's trial: a rotation toward its guide, and a spiral step."""
    settings, now, rng, points = state.settings[0], state.now[0], batch.rng, state.parents.points
    size, turns, (x, y) = now.size, state.turns, (state.spiral[0], state.spiral[1])
    falling = adaptive_angle(progress(batch), settings.theta_min, settings.theta_max)
    max_angle = falling if settings.adaptive_angle else FIXED_ROTATION
    now.offset = below(rng, size)
    now.masked = masked = _round_at_random(now.masked_share * size, rng)

    draw_turns(turns[:masked], state.usual_turns[MASKED], rng)
    draw_turns(turns[masked:size], state.usual_turns[UNMASKED], rng)
    strength = 1.0 if settings.spiral else 0.0
    for i in range(size):
        along, across = spiral_point(turns[i])
        x[i], y[i] = strength * along, strength * across
    if masked:
        fill_uniforms(rng, state.trials, masked)
    for i in range(masked):
        state.trials[i, below(rng, points.shape[1])] = -1.0  # at least one gene moves

    for i in range(size):
        trial, own = state.trials[i], points[_parent(state, i)]
        elite, first, second = _draw_rows(state, rng)
        guide, a, b, turn = points[elite], points[first], points[second], turns[i]
        if i < masked:
            stride = strength * MASKED_STRIDE * turn
            masked_trial(trial, own, guide, a, b, 1.0, stride, max_angle, settings.thinning)
        else:
            spiral_trial(trial, own, guide, a, b, state.mean, turn, x[i], y[i], max_angle)


@inline
def _round_at_random(amount: float, rng: Rng) -> int:
    return int(amount) + (uniform(rng) < amount - int(amount))


@inline
def _parent(state: VariantState, trial: int) -> int:
    return state.members[_wrap(trial + state.now[0].offset, state.now[0].size)]


@inline
def _wrap(place: int, size: int) -> int:
    """Quicker than %, for a place under twice the size."""
    return place if place < size else place - size


@inline
def _draw_rows(state: VariantState, rng: Rng) -> tuple[int, int, int]:
    """A guide and two different members. Half the time the second is taken where it last was, so
    that their difference leans the way that the population is going."""
    members, size = state.members, state.now[0].size
    (elite, earlier), (a, gap) = (
        two_below(rng, state.now[0].elite, 2),
        two_below(rng, size, size - 1),
    )
    return members[elite], members[a], members[_wrap(a + 1 + gap, size)] + earlier * len(members)


@inline
def _mutate_worst(state: VariantState, trials: Floats, rng: Rng) -> int:
    """A differential trial and, at times after one fails, a guide with a few genes drawn afresh."""
    points, (elite, a, b) = state.parents.points, _draw_rows(state, rng)
    guide, (r1, r2) = points[elite], as_two_uniforms(draw(rng))
    differential_trial(trials[0], guide, state.drift, points[a], points[b], 3.0 * r1, 1.4 * r2)
    if state.now[0].reseeding:
        reseeded_trial(trials[1], guide, rng)
    return 1 + state.now[0].reseeding


@part
def _mutate_best(state: VariantState, trials: Floats, rng: Rng) -> int:
    """Returns how many trials it wrote."""
    now, points, best = state.now[0], state.parents.points, state.parents.points[state.members[0]]
    now.gaussian = _round_at_random(now.gauss_share * now.size, rng)
    count = now.gaussian + _round_at_random(now.cauchy_share * now.size, rng)
    distance = mean_distances(state.distances, points, state.members[1 : now.size], best)
    if now.gaussian:
        fill_normals(rng, trials, now.gaussian)
    for i in range(count):
        if i < now.gaussian:
            gauss_trial(trials[i], best, now.sigma * distance)
        else:
            cauchy_trial(trials[i], best, state.distances, rng)
    return count


@kernel
def tell(state: VariantState, batch: Batch) -> None:
    settings, now, slack = state.settings[0], state.now[0], batch.now[0].slack
    parents, members, size = state.parents, state.members, state.now[0].size
    if now.starting:
        _start(state, batch)
    else:
        best, first_mutant = members[0], size + settings.differential + now.reseeding
        leader = best_of(batch, first_mutant, slack)
        now.stalled = 0 if beats(batch, leader, parents, best, slack) else now.stalled + 1
        now.mutating |= settings.gauss_cauchy and now.stalled >= settings.patience
        if first_mutant < batch.now[0].size:
            _select_mutant(state, batch, first_mutant, leader)
        _select(state, batch)
        if settings.differential:
            _select_for_worst(state, batch)

    planned = len(members) + (settings.last_size - len(members)) * progress(batch)
    now.size = min(size, math.ceil(planned))
    move_worst_last(parents, members[:size], size - now.size + 1, slack)
    now.elite = max(2, int(ELITE_SHARE * now.size + 0.5))
    rank(parents, members[: now.size - 1], now.elite, slack)
    _follow_mean(state)
    now.starting = _has_converged(state, slack)


@part
def _start(state: VariantState, batch: Batch) -> None:
    now, points = state.now[0], state.parents.points
    for i in range(now.size):
        row = state.members[i]
        for j in range(points.shape[1]):
            state.trials[i, j] = points[row, j] = gene_at(batch.points[i, j])
        _replace(state, row, batch, i)
    centroid(state.trail, points, state.members[: now.size])
    for kind in (MASKED, UNMASKED):
        state.usual_turns[kind], state.gains[kind] = FIRST_TURNS[kind], 1.0
    now.stalled, now.mutating, now.masked_share = 0, False, 0.5
    now.gauss_share, now.cauchy_share = LEAST_GAUSS, 2 * LEAST_CAUCHY
    now.sigma = 0.6 / math.sqrt(points.shape[1])


@part
def _select(state: VariantState, batch: Batch) -> None:
    """Masks are used as far as they gain more than unmasked trials do."""
    now, gains = state.now[0], state.gains
    masked = _select_kind(state, batch, MASKED, 0, min(now.masked, now.size))
    unmasked = _select_kind(state, batch, UNMASKED, now.masked, now.size)
    if 0 < now.masked < now.size and masked + unmasked > 0.0:
        gains[MASKED] = GAIN_MEMORY * gains[MASKED] + masked / (masked + unmasked)
        gains[UNMASKED] = GAIN_MEMORY * gains[UNMASKED] + unmasked / (masked + unmasked)
        favoured = MASKED_FAVOUR * gains[MASKED]
        share = favoured / (favoured + gains[UNMASKED])
        now.masked_share = clip(share, state.settings[0].least_masked, 0.95)


@part
def _select_kind(state: VariantState, batch: Batch, kind: int, start: int, stop: int) -> float:
    """A trial replaces its parent unless it is worse. Returns the mean gain.

    The usual angle moves toward a Lehmer mean of those that gained, as F does in SHADE.
    """
    slack, gained, turned, squares = batch.now[0].slack, 0.0, 0.0, 0.0
    for i in range(start, stop):
        row, turn = _parent(state, i), state.turns[i]
        if not beats(state.parents, row, batch, i, slack):
            gain = _gain(standing(state.parents, row, slack), standing(batch, i, slack))
            gained, turned, squares = gained + gain, turned + gain * turn, squares + gain * turn**2
            _replace(state, row, batch, i)
    if turned > 0.0 and state.settings[0].adaptive_angle:
        state.usual_turns[kind] += TURN_RATE * (squares / turned - state.usual_turns[kind])
    return gained / max(stop - start, 1)


@inline
def _select_for_worst(state: VariantState, batch: Batch) -> None:
    now, worst, failed = state.now[0], state.members[state.now[0].size - 1], True
    for i in range(now.size, now.size + 1 + now.reseeding):
        if beats(batch, i, state.parents, worst, batch.now[0].slack):
            _replace(state, worst, batch, i)
            failed = False
    now.reseeding = failed and uniform(batch.rng) < 0.5


@part
def _select_mutant(state: VariantState, batch: Batch, first: int, leader: int) -> None:
    """Keep the best's best mutant if it is better. Each kind grows while it leads the search."""
    now, parents, best, slack = state.now[0], state.parents, state.members[0], batch.now[0].slack
    before = standing(parents, best, slack)
    winner, successes, gauss_gain, cauchy_gain = first, 0, 0.0, 0.0
    for i in range(first, batch.now[0].size):
        gain = _gain(before, standing(batch, i, slack))
        if i < first + now.gaussian:
            successes, gauss_gain = successes + (gain > 0.0), max(gauss_gain, gain)
        else:
            cauchy_gain = max(cauchy_gain, gain)
        if beats(batch, i, batch, winner, slack):
            winner = i

    elite_spread = _gain(standing(parents, state.members[now.elite - 1], slack), before)
    to_beat = max(_gain(before, standing(batch, leader, slack)), 0.03 * elite_spread)
    if now.gaussian:
        change = MUTANT_GROWTH if gauss_gain > to_beat else GAUSS_DECAY
        now.gauss_share = clip(now.gauss_share * change, LEAST_GAUSS, MOST_MUTANTS)
        change = math.exp(0.75 * (successes / now.gaussian - GAUSS_SUCCESS))
        now.sigma = clip(now.sigma * change, 0.005, 2.0)
    if first + now.gaussian < batch.now[0].size:
        change = MUTANT_GROWTH if cauchy_gain > to_beat else CAUCHY_DECAY
        now.cauchy_share = clip(now.cauchy_share * change, LEAST_CAUCHY, MOST_MUTANTS)
    if beats(batch, winner, parents, best, slack):
        _replace(state, best, batch, winner)


@inline
def _gain(before: Standing, after: Standing) -> float:
    """The fall in violation or, if that is level, in value. 0 if it is a rise or is not finite."""
    gain = before[1] - after[1] if before[0] == after[0] else before[0] - after[0]
    return gain if 0.0 < gain < 1e300 else 0.0


@inline
def _replace(state: VariantState, row: int, batch: Batch, i: int) -> None:
    copy(state.parents.points[len(state.members) + row], state.parents.points[row])
    take(state.parents, row, Population(state.trials, batch.values, batch.violations), i)


@inline
def _follow_mean(state: VariantState) -> None:
    centroid(state.mean, state.parents.points, state.members[: state.now[0].size])
    for j in steps(len(state.mean)):
        drift = load(state.mean, j) - load(state.trail, j)
        store(state.trail, j, load(state.trail, j) + DRIFT_RATE * drift)
        store(state.drift, j, (1.0 - DRIFT_RATE) * drift)


@inline
def _has_converged(state: VariantState, slack: float) -> bool:
    """Whether the members differ by no more than rounding, and have stopped improving."""
    now = state.now[0]
    best = standing(state.parents, state.members[0], slack)
    worst = standing(state.parents, state.members[now.size - 1], slack)
    level = worst[0] - best[0] <= 1e-13 * best[0] and worst[1] - best[1] <= 1e-13 * abs(best[1])
    return level and now.stalled >= 10
