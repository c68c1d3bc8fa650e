"""One run of the active CMA evolution strategy, as `CMAES` and `Auto` both use it.

Equation numbers are those of Hansen's tutorial, arXiv:1604.00772. C is factored by Cholesky, not
into eigenvectors, which is several times quicker and adapts as well (Krause and others, 2016).
The strategy samples an unbounded space of genes, which `fold` bends smoothly into the unit box.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import reflect
from ...numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ...numerics.lanes import load, steps, store, where
from ...numerics.linalg import add_product, add_scaled, cholesky, copy, dot, fill, largest, multiply
from ...numerics.rng import Rng, fill_normals
from ..invariants import Invariants, is_permutation
from ..optimizer import Problem
from ..population import Population, Standing, precedes, rank, standing

FULL_UP_TO = 100  # variables; above, learning every covariance takes more than most budgets
_MARGIN = 0.05  # of the box, over which `fold` bends
_WIDEST = 0.5  # no deviation may pass this share of the box


class Strategy(NamedTuple):
    offspring: Population  # in genes
    order: Ints
    z: Floats  # standard normal, a row for each offspring
    y: Floats  # the same steps, distributed as C
    weights: Floats
    mean: Floats
    variances: Floats  # the diagonal of C
    covariance: Floats  # empty in the diagonal form
    factor: Floats
    paths: Floats  # p_σ, p_c, and a row of scratch
    scaled: Floats  # scratch, two numbers for each offspring
    floors: Floats  # the least deviation that still lets a whole-number variable change
    now: Scalars

    def invariants(self, waiting: int) -> Invariants:
        size = self.now[0]["size"]
        yield max(4, waiting) <= size <= len(self.order)
        yield is_permutation(self.order[:size])


def new_strategy(problem: Problem, capacity: int, diagonal: bool) -> Strategy:
    dim, side = problem.dim, 0 if diagonal else problem.dim
    counts = dict.fromkeys(["size", "generation", "factored_at", "improved_at", "flat"], 0)
    rates = ["sigma", "mu_eff", "c_sigma", "d_sigma", "c_c", "c_1", "c_mu"]
    records = ["best_violation", "best", "median_violation", "median"]
    return Strategy(
        offspring=Population.of(np.zeros((capacity, dim))),
        order=np.arange(capacity),
        z=np.zeros((capacity, dim)),
        y=np.zeros((capacity + 1, dim)),
        weights=np.zeros(capacity),
        mean=np.zeros(dim),
        variances=np.ones(dim),
        covariance=np.eye(side),
        factor=np.eye(side),
        paths=np.zeros((3, dim)),
        scaled=np.zeros((2, capacity + 1)),
        floors=min(0.25, 1 / math.sqrt(dim)) / problem.levels,
        now=scalars(**counts, **dict.fromkeys(rates + records, 0.0)),
    )


def default_size(dim: int) -> int:
    """Equation 48, made even so that two workers share a generation equally."""
    return (5 + int(3 * math.log(dim))) // 2 * 2


def largest_size(problem: Problem) -> int:
    """The largest population that has time to converge within the budget."""
    return problem.population_near(problem.max_evals / (100 + 4 * problem.dim), 4) // 2 * 2


def affordable_step(problem: Problem) -> float:
    """σ takes about `dim` generations to adapt; without time for that, it must start smaller."""
    return min(1.0, math.sqrt(problem.max_evals) / problem.dim)


def opening_of(problem: Problem, count: int) -> Floats:
    """A first batch: `x0` or else a point near the centre, and a few from all over the box.

    The centre itself would flatter test functions that have their optimum there.
    """
    points = problem.sample(max(count, len(problem.x0) + 2))
    if not len(problem.x0):
        points[0] = problem.rng.uniform(0.4, 0.6, problem.dim)
    return points


@part
def restart(strategy: Strategy, start: Floats, sigma: float, size: int) -> None:
    now, dim = strategy.now[0], len(start)
    for j in range(dim):
        strategy.mean[j], strategy.variances[j] = unfold(start[j]), 1.0
        strategy.paths[0, j] = strategy.paths[1, j] = 0.0
    for j in range(len(strategy.factor)):
        fill(strategy.covariance[j], 0.0)
        strategy.covariance[j, j] = 1.0
        copy(strategy.factor[j], strategy.covariance[j])
    now.sigma = sigma
    now.generation = now.factored_at = now.improved_at = now.flat = 0
    now.best_violation = now.best = now.median_violation = now.median = math.inf
    resize(strategy, size)


@part
def resize(strategy: Strategy, size: int) -> None:
    """Set the population, and the weights and rates that follow from it (49 to 58)."""
    now, n, weights = strategy.now[0], len(strategy.mean), strategy.weights[:size]
    for i in range(size):
        weights[i], strategy.order[i] = math.log((size + 1) / 2) - math.log(i + 1), i
    good, bad = weights[: size // 2], weights[size // 2 :]
    good_sum = bad_sum = 0.0
    for weight in weights:
        good_sum, bad_sum = good_sum + max(weight, 0.0), bad_sum - min(weight, 0.0)
    now.size, now.mu_eff = size, good_sum**2 / dot(good, good)
    mu_eff = now.mu_eff

    now.c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
    now.d_sigma = 1 + 2 * max(0.0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + now.c_sigma
    now.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    haste = 1.0 if len(strategy.factor) else (n + 2) / 3  # a diagonal has fewer numbers to learn
    now.c_1 = haste * 2 / ((n + 1.3) ** 2 + mu_eff)
    now.c_mu = min(1 - now.c_1, haste * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))

    limit = min(1 + now.c_1 / now.c_mu, 1 + 2 * bad_sum**2 / dot(bad, bad) / (mu_eff + 2))
    if len(strategy.factor):  # keeps C positive
        limit = min(limit, (1 - now.c_1 - now.c_mu) / (n * now.c_mu))
    multiply(good, 1 / good_sum)
    multiply(bad, limit / bad_sum)


@part
def sample(strategy: Strategy, rng: Rng) -> None:
    fill_normals(rng, strategy.z, strategy.now[0].size)
    for i in range(strategy.now[0].size):
        express(strategy, i)


@part
def express(strategy: Strategy, i: int) -> None:
    """Offspring i, from its z: y = Uᵀz and x = m + σy (39, 40)."""
    z, y, genes = strategy.z[i], strategy.y[i], strategy.offspring.points[i]
    if len(strategy.factor):
        fill(y, 0.0)
        add_product(y, z, strategy.factor, 0)
    else:
        for j in range(len(y)):
            y[j] = z[j] * math.sqrt(strategy.variances[j])
    copy(genes, strategy.mean)
    add_scaled(genes, strategy.now[0].sigma, y)


@inline
def fold(point: Floats, genes: Floats) -> None:
    """Mirror at the walls, with a parabola at each, so that an optimum on one stays smooth."""
    width = 1 + 2 * _MARGIN
    for j in steps(len(point)):
        low = reflect(reflect(load(genes, j) + _MARGIN, 2 * width), width)
        high = width - low
        bent = where(low < 2 * _MARGIN, low * low * (0.25 / _MARGIN), low - _MARGIN)
        store(point, j, where(high < 2 * _MARGIN, 1.0 - high * high * (0.25 / _MARGIN), bent))


@inline
def unfold(x: float) -> float:
    if x < _MARGIN:
        return math.sqrt(4 * _MARGIN * x) - _MARGIN
    return x if x <= 1 - _MARGIN else 1 + _MARGIN - math.sqrt(4 * _MARGIN * max(1 - x, 0.0))


@part
def update(strategy: Strategy, slack: float, rival: Standing) -> bool:
    """Learn from the scored offspring. Returns whether the run is worth going on with.

    `rival` is the best standing known from anywhere: a run that settles short of it ends early.
    """
    now, n, size = strategy.now[0], len(strategy.mean), strategy.now[0].size
    p_sigma, p_c, weights = strategy.paths[0], strategy.paths[1], strategy.scaled[0, : size + 1]
    rank(strategy.offspring, strategy.order[:size], size, slack)
    now.generation += 1

    for place in range(size):
        weights[strategy.order[place]] = max(strategy.weights[place], 0.0)
    _cumulate(
        p_sigma, now.c_sigma, now.mu_eff, weights[:size], strategy.z, strategy.paths[2]
    )  # (43)
    length = math.sqrt(dot(p_sigma, p_sigma) / n) / (1 - 1 / (4 * n) + 1 / (21 * n * n))
    warm = math.sqrt(1 - (1 - now.c_sigma) ** (2.0 * now.generation))
    steady = 1.0 if length < warm * (1.4 + 2 / (n + 1)) else 0.0  # h_σ
    _cumulate(
        p_c, now.c_c, steady * now.mu_eff, weights[:size], strategy.y, strategy.paths[2]
    )  # (45)
    add_scaled(strategy.mean, now.sigma, strategy.paths[2])  # (42)

    # The rank-one and rank-μ updates are one weighted sum, with p_c as its last row (46, 47).
    decay = 1 - now.c_1 * (1 - (1 - steady) * now.c_c * (2 - now.c_c))
    for place in range(size):
        row, weight = strategy.order[place], now.c_mu * strategy.weights[place]
        decay -= weight
        weights[row] = weight if weight > 0 else weight * n / dot(strategy.z[row], strategy.z[row])
    weights[size] = now.c_1
    copy(strategy.y[size], p_c)
    positive = _adapt_covariance(strategy, decay, weights)

    now.sigma *= math.exp(min(1.0, now.c_sigma / now.d_sigma * (length - 1)))  # (44)
    return _still_moving(strategy, slack, rival) and positive


@inline
def _cumulate(
    path: Floats, rate: float, mu_eff: float, weights: Floats, steps: Floats, mean_step: Floats
) -> None:
    fill(mean_step, 0.0)
    add_product(mean_step, weights, steps, 0)
    multiply(path, 1 - rate)
    add_scaled(path, math.sqrt(rate * (2 - rate) * mu_eff), mean_step)


@part
def _adapt_covariance(strategy: Strategy, decay: float, weights: Floats) -> bool:
    """C ← decay·C + Σ weight·yyᵀ. Returns whether C could be factored."""
    now, n, y = strategy.now[0], len(strategy.mean), strategy.y
    scaled, full = strategy.scaled[1, : len(weights)], len(strategy.factor) > 0
    for j in range(n):
        gain = 0.0
        for k in range(len(weights)):
            scaled[k] = weights[k] * y[k, j]
            gain += scaled[k] * y[k, j]
        before = strategy.variances[j]
        variance = max(decay * before + gain, 0.25 * before, (strategy.floors[j] / now.sigma) ** 2)
        strategy.variances[j] = variance
        if full:
            multiply(strategy.covariance[j, j:], decay)
            add_product(strategy.covariance[j, j:], scaled, y, j)
            strategy.covariance[j, j] = variance
    if not full or (now.generation - now.factored_at) * (now.c_1 + now.c_mu) * n < 0.2:
        return True
    now.factored_at = now.generation
    for j in range(n):
        copy(strategy.factor[j], strategy.covariance[j])
    return cholesky(strategy.factor, n)


@part
def _still_moving(strategy: Strategy, slack: float, rival: Standing) -> bool:
    now, order, offspring = strategy.now[0], strategy.order, strategy.offspring
    best, median = (
        standing(offspring, order[0], slack),
        standing(offspring, order[now.size // 2], slack),
    )
    if precedes(best, (now.best_violation, now.best)):
        (now.best_violation, now.best), now.improved_at = best, now.generation
    if precedes(median, (now.median_violation, now.median)):
        (now.median_violation, now.median), now.improved_at = median, now.generation

    widest = now.sigma * math.sqrt(largest(strategy.variances))
    now.sigma *= min(1.0, _WIDEST / widest)
    spread = median[1] - best[1] if median[0] == best[0] else math.inf
    behind = best[1] - rival[1] if best[0] == rival[0] else 0.0
    settled = not spread > max(1e-13 * abs(best[1]), 1e-3 * behind)
    now.flat = now.flat + 1 if settled else 0
    patience = 40 + 40 * len(strategy.mean) // now.size
    return (
        widest > 1e-15
        and now.flat < 4 + patience // 20
        and now.generation - now.improved_at < patience
    )
