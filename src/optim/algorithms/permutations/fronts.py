"""Several objectives of a permutation: annealing on weighted sums, then `auto`'s usual search.

One chain improves far faster than a whole front can. So chains first reach the front's middle and
its ends, and the archive, which has seen every point, then fills the gaps between them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ....numerics.jit import Floats, Ints, Scalars, inline, kernel, scalars
from ....numerics.linalg import dot
from ...population import Batch, Population, beats, best_of, take
from ...problem import Problem
from ..multiobjective import auto
from ..multiobjective.archive import offer, tidy
from . import chain

_SHARE = 0.7  # of the budget, if every variable is in a permutation
_OTHERS = 0.05  # their weight at an objective's end of the front
_AMPLE = 8  # evaluations for each pair of variables; chains longer than this give way to more
_MOST_EXTRA_SUMS = 12
_BATCH = 8


class FrontState(NamedTuple):
    search: auto.ParetoAutoState
    chain: chain.Chain
    weights: Floats  # a row for each sum
    lengths: Ints  # its evaluations
    leaders: Population  # and the best point so far by it
    sums: Floats  # of the batch
    now: Scalars


@kernel
def ask(state: FrontState, batch: Batch) -> int:
    if 0 <= state.now[0].stage < len(state.weights):
        return chain.ask(state.chain, batch)
    return auto.ask(state.search, batch)


@kernel
def tell(state: FrontState, batch: Batch) -> None:
    now, archive, spent = state.now[0], state.search.archive, batch.now[0].spent
    if now.stage in (-1, len(state.weights)):
        auto.tell(state.search, batch)
        if now.stage >= 0 or not state.search.now[0].opened:
            return
        _scale_weights(state.weights, batch)
    else:
        for i in range(batch.now[0].size):
            offer(archive, batch.points[i], batch.objectives[i], batch.violations[i])
        tidy(archive)
    for k in range(len(state.weights)):
        leaders, summed = state.leaders, _summed(state, k, batch)
        winner = best_of(summed, batch.now[0].size, 0.0)
        if beats(summed, winner, leaders, k, 0.0):
            take(leaders, k, summed, winner)
        if k == now.stage:
            chain.tell(state.chain, summed)
    if spent >= now.deadline:
        now.stage += 1
        if now.stage < len(state.weights):
            now.deadline = spent + state.lengths[now.stage]
            chain.restart(state.chain, state.leaders, now.stage, spent, state.lengths[now.stage])


@inline
def _scale_weights(weights: Floats, opening: Batch) -> None:
    """By each objective's mean gap between the opening's points."""
    for j in range(weights.shape[1]):
        values, total, count = opening.objectives[: opening.now[0].size, j], 0.0, 0
        for a in values:
            for b in values:
                if math.isfinite(a - b):
                    total, count = total + abs(a - b), count + 1
        for k in range(len(weights) if total > 0 else 0):
            weights[k, j] *= count / total


@inline
def _summed(state: FrontState, k: int, batch: Batch) -> Batch:
    for i in range(batch.now[0].size):
        state.sums[i] = dot(state.weights[k], batch.objectives[i])
    return Batch(
        points=batch.points,
        values=state.sums,
        violations=batch.violations,
        outputs=batch.outputs,
        rng=batch.rng,
        now=batch.now,
        objectives=batch.objectives,
    )


@dataclass(frozen=True)
class ParetoAnnealing(auto.ParetoAuto):
    """What `Auto` runs on several objectives, if the space has a permutation."""

    kernels: ClassVar[tuple[Any, Any]] = (ask, tell)

    def prepare(self, problem: Problem) -> tuple[Any, int]:
        (search, capacity), m = super().prepare(problem), problem.n_objectives
        capacity = max(capacity, _BATCH)
        total = _SHARE * problem.max_evals * np.diff(problem.permutations).sum() / problem.dim
        extra = int(np.clip(total / (_AMPLE * problem.dim**2) - 2 * m, 0, _MOST_EXTRA_SUMS))
        ends = np.where(np.eye(m), 1 - _OTHERS, _OTHERS / (m - 1))
        weights = np.vstack([np.full(m, 1 / m), ends, problem.rng.dirichlet(np.ones(m), extra)])
        shares = np.array([m, *[1] * (m + extra)])  # the first chain starts from nothing
        state = FrontState(
            search,
            chain.new_chain(replace(problem, stops_for_noise=False), _BATCH),
            weights,
            lengths=np.ceil(total * shares / shares.sum()).astype(np.int64),
            leaders=Population.of(search.opening[:1].repeat(len(weights), axis=0)),
            sums=np.zeros(capacity),
            now=scalars(stage=-1, deadline=0),  # stage −1 is the opening
        )
        return state, capacity
