"""One run of the active CMA evolution strategy, as `CMAES` and `Auto` both use it.

Equation numbers are those of Hansen's tutorial, arXiv:1604.00772. C is factored by Cholesky, not
into eigenvectors, which is several times quicker and adapts as well (Krause and others, 2016).
The strategy samples an unbounded space of genes, which `fold` maps smoothly into the unit box.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.elementary import reflect
from ...numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ...numerics.lanes import load, steps, store, where
from ...numerics.linalg import (
    add_gram,
    add_product,
    add_scaled,
    cholesky,
    copy,
    dot,
    fill,
    largest,
    multiply,
)
from ...numerics.methods import method
from ...numerics.rng import Rng, fill_normals
from ..population import Population, Standing, precedes, rank, standing
from ..problem import Problem

FULL_UP_TO = 100  # variables; above, learning every covariance takes more than most budgets
_MARGIN = 0.05  # of the box, over which `fold` is quadratic
_MAX_DEVIATION = 0.5  # the largest standard deviation, as a share of the box


class Strategy(NamedTuple):
    offspring: Population  # in genes
    order: Ints  # the offspring's rows, best first
    z: Floats  # standard normal, a row for each offspring
    y: Floats  # the same steps, distributed as C
    weights: Floats  # wᵢ, for recombination
    mean: Floats  # m
    variances: Floats  # the diagonal of C
    covariance: Floats  # C; empty in the diagonal form
    factor: Floats  # U, where C = UᵀU
    paths: Floats  # p_σ, p_c, and a row of scratch
    row_weights: Floats  # scratch: the weights in the order of the rows, and one more
    floors: Floats  # the least deviation that still lets a whole-number variable change
    now: Scalars


def new_strategy(problem: Problem, capacity: int, diagonal: bool) -> Strategy:
    dim, side = problem.dim, 0 if diagonal else problem.dim
    # `size` is λ, and `flat` counts the generations in a row whose values were nearly equal.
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
        row_weights=np.zeros(capacity + 1),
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


def initial_design(problem: Problem, count: int) -> Floats:
    """A first batch: `x0` or else a point near the centre, and a few from all over the box.

    The centre itself would favour test functions that have their optimum there.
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
def set_covariance(strategy: Strategy, covariance: Floats) -> None:
    """Begin with this shape in place of a sphere, unless it is too near singular."""
    n = len(strategy.factor)
    for j in range(n):
        copy(strategy.factor[j], covariance[j])
    definite = cholesky(strategy.factor, n)
    for j in range(n):
        copy(strategy.covariance[j], covariance[j] if definite else strategy.covariance[j])
        copy(strategy.factor[j], strategy.factor[j] if definite else strategy.covariance[j])
        strategy.variances[j] = strategy.covariance[j, j]


@part
def resize(strategy: Strategy, size: int) -> None:
    """Set the population, and the weights and rates that follow from it (49 to 58)."""
    now, n, weights = strategy.now[0], len(strategy.mean), strategy.weights[:size]
    for i in range(size):
        weights[i], strategy.order[i] = math.log((size + 1) / 2) - math.log(i + 1), i
    positive, negative = weights[: size // 2], weights[size // 2 :]
    positive_sum = negative_sum = 0.0
    for weight in weights:
        positive_sum += max(weight, 0.0)
        negative_sum -= min(weight, 0.0)
    now.size, now.mu_eff = size, positive_sum**2 / dot(positive, positive)
    mu_eff = now.mu_eff

    now.c_sigma = (mu_eff + 2) / (n + mu_eff + 3)
    now.d_sigma = 1 + 2 * max(0.0, math.sqrt((mu_eff - 1) / (n + 1)) - 1) + now.c_sigma
    now.c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    # sep-CMA-ES has fewer numbers to learn, so its rates are higher (Ros and Hansen, 2008).
    rate_factor = 1.0 if len(strategy.factor) else (n + 2) / 3
    now.c_1 = rate_factor * 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = rate_factor * 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff)
    now.c_mu = min(1 - now.c_1, c_mu)

    # The negative weights add up to −α (50 to 53).
    mu_eff_negative = negative_sum**2 / dot(negative, negative)
    alpha = min(1 + now.c_1 / now.c_mu, 1 + 2 * mu_eff_negative / (mu_eff + 2))
    if len(strategy.factor):  # keeps C positive definite
        alpha = min(alpha, (1 - now.c_1 - now.c_mu) / (n * now.c_mu))
    multiply(positive, 1 / positive_sum)
    multiply(negative, alpha / negative_sum)


@part
def sample(strategy: Strategy, rng: Rng) -> None:
    fill_normals(rng, strategy.z, strategy.now[0].size)
    for i in range(strategy.now[0].size):
        set_offspring(strategy, i)


@part
def set_offspring(strategy: Strategy, i: int) -> None:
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
    """Mirror at the bounds, with a parabola at each, so that an optimum on one stays smooth."""
    width = 1 + 2 * _MARGIN
    for j in steps(len(point)):
        low = reflect(reflect(load(genes, j) + _MARGIN, 2 * width), width)
        high = width - low
        x = where(low < 2 * _MARGIN, low * low * (0.25 / _MARGIN), low - _MARGIN)
        store(point, j, where(high < 2 * _MARGIN, 1.0 - high * high * (0.25 / _MARGIN), x))


@inline
def unfold(x: float) -> float:
    if x < _MARGIN:
        return math.sqrt(4 * _MARGIN * x) - _MARGIN
    return x if x <= 1 - _MARGIN else 1 + _MARGIN - math.sqrt(4 * _MARGIN * max(1 - x, 0.0))


@method
def update(strategy: Strategy, slack: float, incumbent: Standing) -> bool:
    """Learn from the scored offspring. Returns whether the run is worth going on with.

    `incumbent` is the best found by any run: a run that converges to something worse ends early.
    """
    now, n, size = strategy.now[0], len(strategy.mean), strategy.now[0].size
    p_sigma, p_c, weights = strategy.paths[0], strategy.paths[1], strategy.row_weights[: size + 1]
    rank(strategy.offspring, strategy.order[:size], size, slack)
    now.generation += 1

    for place in range(size):
        weights[strategy.order[place]] = max(strategy.weights[place], 0.0)
    w, y_w = weights[:size], strategy.paths[2]
    _cumulate(p_sigma, now.c_sigma, now.mu_eff, w, strategy.z, y_w)  # (43)
    # ‖p_σ‖ / E‖N(0, I)‖
    norm_ratio = math.sqrt(dot(p_sigma, p_sigma) / n) / (1 - 1 / (4 * n) + 1 / (21 * n * n))
    bias_correction = math.sqrt(1 - (1 - now.c_sigma) ** (2.0 * now.generation))
    h_sigma = 1.0 if norm_ratio < bias_correction * (1.4 + 2 / (n + 1)) else 0.0
    _cumulate(p_c, now.c_c, h_sigma * now.mu_eff, w, strategy.y, y_w)  # (45)
    add_scaled(strategy.mean, now.sigma, y_w)  # (42)

    # The rank-one and rank-μ updates are one weighted sum, with p_c as its last row (46, 47).
    decay = 1 - now.c_1 * (1 - (1 - h_sigma) * now.c_c * (2 - now.c_c))
    for place in range(size):
        row, weight = strategy.order[place], now.c_mu * strategy.weights[place]
        decay -= weight
        weights[row] = weight if weight > 0 else weight * n / dot(strategy.z[row], strategy.z[row])
    weights[size] = now.c_1
    copy(strategy.y[size], p_c)
    definite = _adapt_covariance(strategy, decay, weights)

    now.sigma *= math.exp(min(1.0, now.c_sigma / now.d_sigma * (norm_ratio - 1)))  # (44)
    return _should_continue(strategy, slack, incumbent) and definite


@inline
def _cumulate(
    path: Floats, rate: float, mu_eff: float, weights: Floats, steps: Floats, mean_step: Floats
) -> None:
    """Update an evolution path, and leave the weighted mean of the steps in `mean_step`."""
    fill(mean_step, 0.0)
    add_product(mean_step, weights, steps, 0)
    multiply(path, 1 - rate)
    add_scaled(path, math.sqrt(rate * (2 - rate) * mu_eff), mean_step)


@part
def _adapt_covariance(strategy: Strategy, decay: float, weights: Floats) -> bool:
    """C ← decay·C + Σ weight·yyᵀ. Returns whether C could be factored."""
    now, n, y = strategy.now[0], len(strategy.mean), strategy.y
    full, increments = len(strategy.factor) > 0, strategy.paths[2]
    for j in steps(n):
        sums = weights[0] * load(y[0], j) * load(y[0], j)
        for k in range(1, len(weights)):
            sums = sums + weights[k] * load(y[k], j) * load(y[k], j)
        store(increments, j, sums)
    add_gram(strategy.covariance, decay, weights, y, len(strategy.factor))
    for j in range(n):
        before, least = strategy.variances[j], (strategy.floors[j] / now.sigma) ** 2
        strategy.variances[j] = max(decay * before + increments[j], 0.25 * before, least)
        if full:
            strategy.covariance[j, j] = strategy.variances[j]
    if not full or (now.generation - now.factored_at) * (now.c_1 + now.c_mu) * n < 0.2:
        return True
    now.factored_at = now.generation
    for j in range(n):
        copy(strategy.factor[j], strategy.covariance[j])
    return cholesky(strategy.factor, n)


@part
def _should_continue(strategy: Strategy, slack: float, incumbent: Standing) -> bool:
    """False once the steps vanish, the values are flat or progress stagnates. Also caps σ."""
    now, order, offspring = strategy.now[0], strategy.order, strategy.offspring
    best = standing(offspring, order[0], slack)
    median = standing(offspring, order[now.size // 2], slack)
    if precedes(best, (now.best_violation, now.best)):
        (now.best_violation, now.best), now.improved_at = best, now.generation
    if precedes(median, (now.median_violation, now.median)):
        (now.median_violation, now.median), now.improved_at = median, now.generation

    deviation = now.sigma * math.sqrt(largest(strategy.variances))
    now.sigma *= min(1.0, _MAX_DEVIATION / deviation)
    spread = median[1] - best[1] if median[0] == best[0] else math.inf
    gap = best[1] - incumbent[1] if best[0] == incumbent[0] else 0.0
    is_flat = not spread > max(1e-13 * abs(best[1]), 1e-3 * gap)
    now.flat = now.flat + 1 if is_flat else 0
    patience = 40 + 40 * len(strategy.mean) // now.size
    return (
        deviation > 1e-15
        and now.flat < 4 + patience // 20
        and now.generation - now.improved_at < patience
    )
