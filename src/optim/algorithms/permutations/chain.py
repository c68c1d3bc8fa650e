"""Simulated annealing that finds its own temperatures, its own moves and its own penalty.

A batch holds neighbours of the current point. A long budget is split into rounds, each of which
heats the best point of the round before and cools it again.
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.elementary import clip
from ....numerics.jit import Floats, Scalars, inline, kernel, part, scalars
from ....numerics.linalg import copy
from ....numerics.rng import uniform
from ...population import Batch, Population, beats, best_of, keep_best, propose, take
from ...problem import LEAST_NOISE, Problem
from . import neighbourhood
from .neighbourhood import Neighbourhood

_ROUND = 20  # evaluations at least, for each pair of variables
_COOLING = 0.05  # the share of losses that pass falls to this part of itself in a round
_FROM_BEST_AT = 0.9  # of a round
_FIRST_LOSSES = 20  # they set the first temperature
_MOST_MISSED = 32


class Chain(NamedTuple):
    opening: Floats
    current: Population
    best: Population  # of this round
    around: Neighbourhood
    moves: Scalars  # for each row of the batch
    origins: Scalars  # and the point that it was made from
    missed: Scalars  # gains that were not taken, since the chain had gone another way
    now: Scalars


def new_chain(problem: Problem, size: int) -> Chain:
    opening = problem.sample(size)
    if problem.stops_for_noise:
        opening = np.vstack([opening, opening[:1]])
    now = scalars(
        version=0,  # of the current point; 0 while there is none
        missed=0,
        began=0,  # evaluations before the first round
        round=0,
        rounds=0,
        round_length=0.0,
        progress=0.0,  # through the round
        first_acceptance=0.0,
        acceptance=0.0,  # the share of losses that should pass
        temperature=math.inf,
        losses=0,
        penalty=3.0,
        penalty_rate=0.0,
        usual_change=0.0,  # in value, for one move
        usual_excess=0.0,  # and in violation
        tests_for_noise=problem.stops_for_noise,
        suspects_noise=False,
    )
    _plan(now, problem.dim, problem.max_evals)
    return Chain(
        opening=opening,
        current=Population.of(opening[:1].copy()),
        best=Population.of(opening[:1].copy()),
        around=neighbourhood.new_neighbourhood(problem),
        moves=np.zeros(size, neighbourhood.MOVE),
        origins=scalars(version=0, value=0.0, violation=0.0, is_new=False, change=0.0).repeat(size),
        missed=np.zeros(_MOST_MISSED, neighbourhood.MOVE),
        now=now,
    )


@kernel
def _plan(record: Scalars, dim: int, budget: int) -> None:
    now = record[0]
    now.round, now.progress, now.rounds = 0, 0.0, max(1, budget // max(_ROUND * dim**2, 2_000))
    now.round_length = length = budget / now.rounds
    now.acceptance = now.first_acceptance = min(0.05 * math.sqrt(length) / dim, 0.3)
    now.penalty_rate = max(0.1 / dim, 20 / length)


@part
def restart(chain: Chain, start: Population, i: int, spent: int, budget: int) -> None:
    """Go on from another point, for a related objective. What it learned of the moves stays."""
    _plan(chain.now, chain.opening.shape[1], budget)
    chain.now[0].began, chain.now[0].missed = spent, 0
    take(chain.best, 0, start, i)
    go_to(chain, start, i)


@kernel
def ask(chain: Chain, batch: Batch) -> int:
    """The first rows add up the gains that were missed. The others have one new move each."""
    now, around, current = chain.now[0], chain.around, chain.current
    if now.version == 0:
        return propose(batch, chain.opening)
    if now.suspects_noise:
        return 0
    neighbourhood.weigh_operators(around)
    for i, origin in enumerate(chain.origins):
        origin.version, origin.is_new = now.version, now.missed == 0
        origin.value, origin.violation = current.values[0], current.violations[0]
        point, move = batch.points[i], chain.moves[i : i + 1]
        copy(point, current.points[0] if origin.is_new or i == 0 else batch.points[i - 1])
        if origin.is_new:
            neighbourhood.draw_move(around, move, point, now.usual_change, batch.rng)
        else:
            now.missed -= 1
            move[0] = chain.missed[now.missed]
        neighbourhood.apply_move(around, move, point)
    return len(chain.origins)


@kernel
def tell(chain: Chain, batch: Batch) -> None:
    now, size = chain.now[0], batch.now[0].size
    keep_best(chain.best, batch, 0.0)
    if chain.origins[0].version == 0:
        now.suspects_noise = now.tests_for_noise and _has_noise(batch)
        winner = best_of(batch, size, 0.0)
        if now.version == 0 or beats(batch, winner, chain.current, 0, 0.0):
            go_to(chain, batch, winner)
    else:
        _choose(chain, batch)
        _adapt_penalty(chain, size)
    _follow_schedule(chain, batch.now[0].spent)


@inline
def _has_noise(opening: Batch) -> bool:
    """Its last point is its first again."""
    last, value, violation = opening.now[0].size - 1, opening.values[0], opening.violations[0]
    return (abs(opening.values[last] - value) > LEAST_NOISE * abs(value)) | (
        abs(opening.violations[last] - violation) > LEAST_NOISE * (1 + violation)
    )


@part
def go_to(chain: Chain, scored: Batch | Population, i: int) -> None:
    take(chain.current, 0, scored, i)
    neighbourhood.centre_on(chain.around, chain.current.points[0])
    chain.now[0].version += 1


@part
def _choose(chain: Chain, batch: Batch) -> None:
    """Of the moves that pass Metropolis's test, take the greatest gain; or else the greatest loss,
    which moves that change nothing would otherwise crowd out."""
    now, origins, chosen, merit = chain.now[0], chain.origins, -1, (False, -1.0)
    for i in range(batch.now[0].size):
        origin = origins[i]
        origin.change = change = _change(chain, i, batch.values[i], batch.violations[i])
        passed = change <= 0 or _passes(chain, change, uniform(batch.rng))
        if origin.is_new:
            move = chain.moves[i : i + 1]
            neighbourhood.credit(chain.around, move, change, now.usual_change or 1.0, passed)
        if passed and origin.version == now.version and (change < 0, abs(change)) > merit:
            chosen, merit = i, (change < 0, abs(change))
    for i in range(batch.now[0].size):
        if origins[i].is_new and origins[i].change < 0 and i != chosen:
            now.missed = min(now.missed + 1, _MOST_MISSED)
            chain.missed[now.missed - 1] = chain.moves[i]
    if chosen >= 0:
        go_to(chain, batch, chosen)


@inline
def _change(chain: Chain, i: int, value: float, violation: float) -> float:
    """In the value plus a penalty, whose unit is the ratio of their usual changes."""
    now, origin = chain.now[0], chain.origins[i]
    change, excess = value - origin.value, violation - origin.violation
    if not (math.isfinite(change) and math.isfinite(excess)):
        before, after = (origin.violation, origin.value), (violation, value)
        return 0.0 if after == before else -math.inf if after < before else math.inf
    now.usual_change = _running_size(now.usual_change, change)
    now.usual_excess = _running_size(now.usual_excess, excess)
    if excess == 0:
        return change
    return change + now.penalty * (now.usual_change or 1.0) * (excess / now.usual_excess)


@inline
def _running_size(mean: float, change: float) -> float:
    """Of the changes that are not 0. One huge value cannot upset it."""
    if change == 0 or mean == 0:
        return mean + abs(change)
    return mean + 0.02 * (min(abs(change), 10 * mean) - mean)


@inline
def _passes(chain: Chain, loss: float, drawn: float) -> bool:
    """Each test also steers the temperature, so that the wanted share of losses pass."""
    now = chain.now[0]
    if loss == math.inf:
        return False
    if now.losses < _FIRST_LOSSES:
        now.losses, now.temperature = now.losses + 1, min(now.temperature, 0.2 * loss)
        return False
    chance = math.exp(-min(loss / now.temperature, 50.0))
    now.temperature *= 1 + 0.2 * (now.acceptance - chance)
    return drawn < chance


@inline
def _adapt_penalty(chain: Chain, evaluations: int) -> None:
    """It rises while the chain is infeasible, so that the chain keeps to the edge."""
    now = chain.now[0]
    if now.usual_excess > 0:
        rate = now.penalty_rate if chain.current.violations[0] > 0 else -now.penalty_rate
        now.penalty = clip(now.penalty * math.exp(min(rate * evaluations, 1.0)), 1e-3, 1e9)


@part
def _follow_schedule(chain: Chain, spent: int) -> None:
    now, before = chain.now[0], chain.now[0].progress
    now.progress = (spent - now.began) / now.round_length - now.round
    if now.progress >= 1 and now.round + 1 < now.rounds:
        go_to(chain, chain.best, 0)
        chain.best.values[0] = chain.best.violations[0] = math.inf
        now.round, now.progress = now.round + 1, 0.0
    elif before < _FROM_BEST_AT <= now.progress:
        go_to(chain, chain.best, 0)
    now.acceptance = now.first_acceptance * _COOLING**now.progress
