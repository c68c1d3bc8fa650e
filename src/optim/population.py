"""What compiled algorithms are given, and the one way in which they compare points."""

from typing import NamedTuple

import numpy as np

from ..numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ..numerics.lanes import load, steps, store
from ..numerics.linalg import copy
from ..numerics.rng import Rng, below, uniform

_MOST_INSERTED = 2_000


class Batch(NamedTuple):
    """`ask` writes `points`; `tell` reads the rest, for the first `now.size` rows."""

    points: Floats  # in the unit box
    values: Floats  # to be minimised, and never NaN
    violations: Floats  # 0 if feasible; inf if the objective or a constraint was NaN
    outputs: Floats  # as returned: the objectives, then each constraint
    rng: Rng
    now: Scalars
    objectives: Floats  # (n, m), like `values`; with several, those are their sums

    @classmethod
    def empty(
        cls, capacity: int, dim: int, n_constraints: int, budget: int, rng: Rng, m: int = 1
    ) -> "Batch":
        scored = Population.of(np.zeros((capacity, dim)))
        return cls(
            *scored,
            outputs=np.zeros((capacity, m + n_constraints)),
            rng=rng,
            now=scalars(size=0, spent=0, budget=budget, slack=0.0, first_slack=0.0),
            objectives=scored.values.reshape(-1, 1) if m == 1 else np.zeros((capacity, m)),
        )


class Population(NamedTuple):
    points: Floats
    values: Floats
    violations: Floats

    @classmethod
    def of(cls, points: Floats) -> "Population":
        """Not yet evaluated, so that any evaluated point beats them."""
        worst = np.full(len(points), np.inf)
        return cls(points, worst, worst.copy())


Scored = Batch | Population
Standing = tuple[float, float]


@inline
def standing(scored: Scored, i: int, slack: float) -> Standing:
    """Violations up to `slack` count alike. The driver shrinks it to 0 as the run goes on, which
    lets a population move along a thin feasible region, such as an equality's."""
    return max(scored.violations[i], slack), scored.values[i]


@inline
def precedes(a: Standing, b: Standing) -> bool:
    """The one comparison: less violation wins, and then the lower value."""
    return (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))


@inline
def beats(a: Scored, i: int, b: Scored, j: int, slack: float) -> bool:
    return precedes(standing(a, i, slack), standing(b, j, slack))


@inline
def take(target: Scored, i: int, source: Scored, j: int) -> None:
    copy(target.points[i], source.points[j])
    target.values[i], target.violations[i] = source.values[j], source.violations[j]


@inline
def best_of(scored: Scored, count: int, slack: float) -> int:
    best, highest = 0, standing(scored, 0, slack)
    for i in range(1, count):
        if precedes(standing(scored, i, slack), highest):
            best, highest = i, standing(scored, i, slack)
    return best


@inline
def keep_best(best: Population, batch: Batch, slack: float) -> None:
    """Keep the batch's best point in `best`, which has one row, if it is an improvement."""
    winner = best_of(batch, batch.now[0].size, slack)
    if beats(batch, winner, best, 0, slack):
        take(best, 0, batch, winner)


@inline
def propose(batch: Batch, points: Floats) -> int:
    for i in range(len(points)):
        copy(batch.points[i], points[i])
    return len(points)


@part
def scatter(points: Floats, rng: Rng, latin_hypercube: bool) -> None:
    """Fill `points` at random. A Latin hypercube has one in each stratum of each variable."""
    count, dim = points.shape
    for i in range(count):
        for j in range(dim):
            points[i, j] = uniform(rng)
            if latin_hypercube:  # Fisher and Yates's shuffle, from the inside out
                x, k = (i + points[i, j]) / count, below(rng, i + 1)
                points[i, j] = points[k, j]
                points[k, j] = x


@part
def rank(scored: Scored, order: Ints, top: int, slack: float) -> None:
    """Permute the row numbers in `order` so that the best `top` lead, best first.

    An insertion sort: a population keeps its order between generations, so little moves. A huge
    one is first sorted at ever shorter strides, as Shell does.
    """
    stride = len(order) // 3 if len(order) > _MOST_INSERTED else 1
    while stride > 1:
        _insert(scored, order, len(order), stride, slack)
        stride = stride * 5 // 11
    _insert(scored, order, top, 1, slack)


@inline
def _insert(scored: Scored, order: Ints, top: int, stride: int, slack: float) -> None:
    for position in range(stride, len(order)):
        row, place = order[position], min(position, top) - stride
        if beats(scored, row, scored, order[place], slack):
            order[position] = order[place]
            while place >= stride and beats(scored, row, scored, order[place - stride], slack):
                order[place] = order[place - stride]
                place -= stride
            order[place] = row


@part
def move_worst_last(scored: Population, order: Ints, count: int, slack: float) -> None:
    """Permute `order` so that the worst `count` end it, worst last."""
    if len(order) > _MOST_INSERTED and count > 50:
        rank(scored, order, len(order), slack)
        return
    for last in range(len(order) - 1, len(order) - 1 - count, -1):
        worst, lowest = last, standing(scored, order[last], slack)
        for position in range(last):
            if precedes(lowest, standing(scored, order[position], slack)):
                worst, lowest = position, standing(scored, order[position], slack)
        order[worst], order[last] = order[last], order[worst]


@part
def centroid(mean: Floats, points: Floats, rows: Ints) -> None:
    for j in steps(len(mean)):
        sums = load(points[rows[0]], j)
        for k in range(1, len(rows)):
            sums = sums + load(points[np.uint64(rows[k])], j)  # unsigned, so no test for wrapping
        store(mean, j, sums / float(len(rows)))


@inline
def progress(batch: Batch) -> float:
    """The share of the budget that is spent."""
    return batch.now[0].spent / batch.now[0].budget
