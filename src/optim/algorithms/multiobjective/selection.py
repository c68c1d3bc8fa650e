"""Deb's survival of the fittest: by non-dominated rank, and then by crowding distance.

A member's dominators are those that come before it in every objective's order. Sets of members
are rows of bits, so finding them takes little longer than the sorts.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....numerics.jit import Floats, Ints, inline, kernel, part
from ....numerics.lanes import LANES, load, steps, store, where
from ....numerics.linalg import copy, fill
from ....numerics.rng import Bits
from ...problem import Problem, check_room

Places = NDArray[np.uint32]  # unsigned, so no test for wrapping


class Pool(NamedTuple):
    """Parents and their offspring."""

    points: Floats
    objectives: Floats  # a row for each objective; inf for members that are not feasible
    violations: Floats
    ranking: Ints  # the members, best first
    fronts: Places  # each member's non-dominated rank, from 0
    crowding: Floats
    scores: Floats  # its front, plus a fraction that falls with its crowding distance
    orders: Places  # the members by each objective, and two rows of scratch
    dominators: NDArray[Bits]  # for each member
    members: NDArray[Bits]  # for each front
    keys: Floats  # two rows of scratch


def new_pool(problem: Problem, parents: int, offspring: int) -> Pool:
    """It holds the best known results. Any evaluated point beats the places left empty."""
    pool, known = _empty_pool(parents + offspring, problem.dim, problem.n_objectives), problem.known
    pool.points[:] = problem.rng.random(pool.points.shape)  # they breed if most evaluations fail
    for start in range(0, len(known.points), offspring):
        scores = known.points, known.objectives, known.violations
        select(pool, *(np.ascontiguousarray(array[start : start + offspring]) for array in scores))
    return pool


def _empty_pool(size: int, dim: int, n_objectives: int) -> Pool:
    words = math.ceil(size / 64)
    check_room(2 * size, words, "the table of which members dominate which")
    dominators, members = np.zeros((2, size, words), Bits)
    return Pool(
        points=np.zeros((size, dim)),
        objectives=np.full((n_objectives, size), np.inf),
        violations=np.full(size, np.inf),
        ranking=np.arange(size),
        fronts=np.zeros(size, np.uint32),
        crowding=np.zeros(size),
        scores=np.zeros(size),
        orders=np.zeros((n_objectives + 2, size), np.uint32),
        dominators=dominators,
        members=members,
        keys=np.zeros((2, math.ceil(size / LANES) * LANES)),
    )


@kernel
def select(pool: Pool, points: Floats, objectives: Floats, violations: Floats) -> None:
    """Put these in the place of the worst members, and rank them all again."""
    count = len(points)
    for i in range(count):
        member = pool.ranking[len(pool.ranking) - count + i]
        copy(pool.points[member], points[i])
        pool.violations[member] = violations[i]
        for k in range(len(pool.objectives)):
            pool.objectives[k, member] = objectives[i, k] if violations[i] == 0 else math.inf
    _sort_by_objectives(pool)
    _measure_crowding(pool, _assign_fronts(pool))
    for member in range(len(pool.ranking)):
        pool.scores[member] = pool.fronts[member] + 1 / (2 + pool.crowding[member])
    _sort(pool, pool.ranking, pool.scores)


@inline
def _sort_by_objectives(pool: Pool) -> None:
    """Each sort starts from the last, so the first objective's order is lexicographic."""
    order, feasible = pool.ranking, True
    for violation in pool.violations:
        feasible &= violation == 0
    if not feasible:
        _sort(pool, order, pool.violations)
    for k in range(len(pool.objectives) - 1, -1, -1):
        _sort(pool, order, pool.objectives[k])
        for place in range(len(order)):
            pool.orders[k, place] = order[place]


@inline
def _assign_fronts(pool: Pool) -> int:
    """Returns how many there are.

    Of equal members, the first dominates the rest. So infeasible ones go by their violation.
    """
    size, words = pool.dominators.shape
    seen = pool.members[0]
    for k in range(len(pool.objectives)):
        order, values, tied_from = pool.orders[k], pool.objectives[k], 0
        _clear(seen)
        for place in range(size):
            _add(seen, order[place])
            if k and place + 1 < size and values[order[place + 1]] == values[order[place]]:
                continue
            for tied in range(tied_from, place + 1):
                row = pool.dominators[order[tied]]
                for word in range(words):
                    row[word] = row[word] & seen[word] if k else seen[word]
            tied_from = place + 1

    count = 0
    for member in pool.orders[0]:  # its dominators come before it
        front, beyond = 0, count
        while front < beyond:
            middle = (front + beyond) // 2
            dominated = _intersect(pool.dominators[member], pool.members[middle])
            front, beyond = (middle + 1, beyond) if dominated else (front, middle)
        if front == count:
            _clear(pool.members[front])
            count += 1
        _add(pool.members[front], member)
        pool.fronts[member] = front
    return count


@inline
def _measure_crowding(pool: Pool, n_fronts: int) -> None:
    """The sum over the objectives of the gap between a member's neighbours in its front."""
    fronts, crowding, previous, last = pool.fronts, pool.crowding, pool.orders[-1], pool.orders[-2]
    fill(crowding, 0.0)
    for k in range(len(pool.objectives)):
        order, values, scales = pool.orders[k], pool.objectives[k], pool.keys[0]
        for member in order:
            last[fronts[member]] = member
        for member in order[::-1]:
            previous[fronts[member]] = member
        for front in range(n_fronts):
            extent = values[last[front]] - values[previous[front]]
            scales[front] = 1 / extent if 0 < extent < math.inf else 0.0
            crowding[previous[front]] = crowding[last[front]] = math.inf
        for member in order:
            front = fronts[member]
            gap = (values[member] - values[previous[front]]) * scales[front]
            gap = gap if gap > 0 else 0.0  # not NaN
            crowding[member] += gap
            crowding[previous[front]] += gap
            previous[front] = member


@part
def _sort(pool: Pool, order: Ints, values: Floats) -> None:
    """A stable sort. Counting the lower values takes n² steps, but has no branch to mispredict."""
    size, unsorted, ties = len(order), pool.orders[-1], pool.orders[-2]
    keys = pool.keys[0]
    fill(keys, math.inf)
    for place in range(size):
        keys[place], unsorted[place], ties[place] = values[order[place]], order[place], 0
    for j in steps(len(keys)):
        own, counts, more = load(keys, j), 0.0, 0.0
        for other in range(0, size, 2):  # on two sums, so that their additions overlap
            counts = where(keys[other] < own, counts + 1.0, counts)
            more = where(keys[other + 1] < own, more + 1.0, more)
        store(pool.keys[1], j, counts + more)
    for place in range(size):
        lower = int(pool.keys[1, place])
        order[lower + ties[lower]] = unsorted[place]
        ties[lower] += 1


@inline
def _clear(bits: NDArray[Bits]) -> None:
    for word in range(len(bits)):
        bits[word] = 0


@inline
def _add(bits: NDArray[Bits], member: int) -> None:
    bits[member >> 6] |= Bits(1) << Bits(member & 63)


@inline
def _intersect(first: NDArray[Bits], second: NDArray[Bits]) -> bool:
    shared = Bits(0)
    for word in range(len(first)):
        shared |= first[word] & second[word]
    return bool(shared)
