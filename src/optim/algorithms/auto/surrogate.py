"""A quadratic model that ranks a CMA-ES generation, so that most of it need not be evaluated.

After Hansen's lq-CMA-ES (2019). Offspring are evaluated a few at a time, most promising first,
until the model ranks the latest points as the objective does. The model's own minimum joins the
next generation. The model is linear, then diagonal, then full, as points come in.
"""

import math
from typing import NamedTuple

import numpy as np

from ....numerics.jit import Floats, Ints, Scalars, inline, part, scalars
from ....numerics.lanes import flat
from ....numerics.linalg import (
    add_gram,
    add_product,
    add_scaled,
    cholesky,
    copy,
    dot,
    fill,
    multiply,
    solve,
    solve_lower,
)
from ....numerics.methods import method_if
from ...population import Batch, Population, Standing, rank, take
from ..cma import Strategy, fold, sample, set_offspring, unfold, update

_TAU_POINTS = 15  # the model is tested on this many of the latest points
_MIN_TAU = 0.8  # and trusted if Kendall's τ reaches this


class Surrogate(NamedTuple):
    archive: Population  # a ring of the latest evaluations, in genes
    by_value: Ints
    basis: Floats  # σU and then the mean, as they were at the fit: the model is a function of z
    design: Floats  # weighted terms and then the value, for each point; one more row is scratch
    column: Floats
    gram: Floats
    coefficients: Floats
    queue: Ints  # the generation, in the order of evaluation
    now: Scalars


_if_modelled = method_if(lambda model: len(model.coefficients))


def new_surrogate(dim: int, terms: int, capacity: int) -> Surrogate:
    """`terms` is the most that the model may have; with 0, every offspring is evaluated."""
    rows, side = (max(2 * terms, 2 * _TAU_POINTS), dim) if terms else (0, 0)
    return Surrogate(
        archive=Population.of(np.zeros((rows, dim))),
        by_value=np.zeros(rows, np.int64),
        basis=np.zeros((side + 1, dim)),
        design=np.zeros((rows + 1, terms + 1)),
        column=np.zeros(rows),
        gram=np.zeros((terms + 1, terms + 1)),
        coefficients=np.zeros(terms),
        queue=np.arange(capacity),
        # `misses` counts generations in a row that the model did not shorten, and `rest` those
        # that must pass before it is fitted again.
        now=scalars(enabled=False, started=False, stored=0, terms=0, evaluated=0, misses=0, rest=0),
    )


@part
def remember(model: Surrogate, batch: Batch) -> None:
    """Archive points that another search evaluated, to give the first model a head start."""
    archive, now = model.archive, model.now[0]
    if len(archive.values) == 0:
        return
    for i in range(batch.now[0].size):
        if math.isfinite(batch.values[i]):
            row = now.stored % len(archive.values)
            take(archive, row, batch, i)
            for j in range(archive.points.shape[1]):
                archive.points[row, j] = unfold(archive.points[row, j])
            now.stored += 1


@inline
def forget(model: Surrogate) -> None:
    model.now[0].stored = 0


@part
def start(model: Surrogate, strategy: Strategy, enabled: bool) -> None:
    now = model.now[0]
    if now.started:  # an earlier run's points are all in one spot
        forget(model)
    now.evaluated = now.misses = now.rest = 0
    now.enabled, now.started = enabled, True
    now.terms = _fit(model, strategy) if enabled else 0


@part
def ask(model: Surrogate, strategy: Strategy, batch: Batch) -> int:
    now, size = model.now[0], strategy.now[0].size
    if now.evaluated == 0:
        sample(strategy, batch.rng)
        for i in range(size):
            model.queue[i] = i
        if now.terms:
            _inject_minimum(model, strategy)
            _predict_generation(model, strategy)
    count = size - now.evaluated
    if now.terms:
        count = min(count, 2 * (1 + max(now.evaluated // 3, size // 20)))
    for i in range(count):
        fold(batch.points[i], strategy.offspring.points[model.queue[now.evaluated + i]])
    return count


@part
def tell(model: Surrogate, strategy: Strategy, batch: Batch, incumbent: Standing) -> bool:
    """Returns whether the strategy goes on."""
    now, offspring, size = model.now[0], strategy.offspring, strategy.now[0].size
    for i in range(batch.now[0].size):
        row = model.queue[now.evaluated + i]
        offspring.values[row], offspring.violations[row] = batch.values[i], batch.violations[i]
        now.enabled &= math.isfinite(batch.values[i])
        if now.enabled:
            take(model.archive, now.stored % len(model.by_value), offspring, row)
            now.stored += 1
    now.evaluated += batch.now[0].size

    if now.evaluated == size:  # a model that keeps failing is paused, as fitting takes time
        if now.terms:
            now.misses += 1
            now.rest = min(max(now.misses - 4, 0), 20)
        else:
            now.rest -= 1
    now.terms = _fit(model, strategy) if now.enabled and now.rest <= 0 else 0
    if now.evaluated < size:
        if not now.terms:
            return True
        if _kendall_tau(model) < _MIN_TAU:
            _predict_generation(model, strategy)
            return True
        now.misses = now.evaluated = 0
        _predict_generation(model, strategy)
    now.evaluated = 0
    return update(strategy, batch.now[0].slack, incumbent)


@_if_modelled
def _fit(model: Surrogate, strategy: Strategy) -> int:
    """Least squares, weighted to the better and nearer points. Returns its terms, or 0."""
    dim, archive, design = len(strategy.mean), model.archive, model.design
    stored, terms = min(model.now[0].stored, len(model.by_value)), 0
    for candidate in (dim + 1, 2 * dim + 1, (dim + 1) * (dim + 2) // 2):
        if 1.1 * candidate <= stored and candidate <= len(model.coefficients):
            terms = candidate
    if not terms:
        return 0
    for j in range(dim):
        copy(model.basis[j], strategy.factor[j])
        multiply(model.basis[j], strategy.now[0].sigma)
    copy(model.basis[dim], strategy.mean)

    for k in range(stored):
        model.by_value[k] = (model.now[0].stored - 1 - k) % len(model.by_value)
    rank(archive, model.by_value[:stored], stored, 0.0)
    used = min(stored, max(int(1.1 * terms) + 1, int(0.9 * stored)))
    for k in range(used):
        row, line = model.by_value[k], design[k, : terms + 1]
        _features(model, archive.points[row], line[:terms])
        line[terms] = archive.values[row] - archive.values[model.by_value[0]]
        distance = dot(line[1 : dim + 1], line[1 : dim + 1]) / dim
        multiply(line, (7 - 6 * k / used) / (1 + distance) ** 0.75)

    fill(model.column, 1.0)
    fill(flat(model.gram[: terms + 1]), 0.0)
    add_gram(model.gram, 1.0, model.column[:used], design, terms + 1)
    for a in range(terms):
        model.gram[a, a] *= 1 + 1e-12
        model.coefficients[a] = model.gram[a, terms]
    if not cholesky(model.gram, terms):
        return 0
    solve(model.gram, model.coefficients, terms)
    model.coefficients[0] += archive.values[model.by_value[0]]
    coefficients = model.coefficients[:terms]
    return terms if math.isfinite(dot(coefficients, coefficients)) else 0


@part
def _features(model: Surrogate, genes: Floats, terms: Floats) -> None:
    """1, each z, each z², each product of two: as many of these as `terms` has room for."""
    dim = len(genes)
    terms[0], z = 1.0, terms[1 : dim + 1]
    copy(z, genes)
    add_scaled(z, -1.0, model.basis[dim])
    solve_lower(model.basis, z, dim)
    for j in range(min(dim, len(terms) - dim - 1)):
        terms[dim + 1 + j] = z[j] * z[j]
    at = 2 * dim + 1
    if len(terms) <= at:
        return
    for j in range(dim):
        for k in range(j):
            terms[at + k] = z[j] * z[k]
        at += j


@inline
def _predict(model: Surrogate, genes: Floats) -> float:
    terms = model.design[-1, : model.now[0].terms]
    _features(model, genes, terms)
    return dot(terms, model.coefficients[: len(terms)])


@_if_modelled
def _predict_generation(model: Surrogate, strategy: Strategy) -> None:
    """Score the offspring that are not yet evaluated, and queue them best first."""
    offspring = strategy.offspring
    waiting = model.queue[model.now[0].evaluated : strategy.now[0].size]
    for row in waiting:
        offspring.values[row] = _predict(model, offspring.points[row])
        offspring.violations[row] = 0.0
    rank(offspring, waiting, len(waiting), 0.0)


@_if_modelled
def _kendall_tau(model: Surrogate) -> float:
    """The rank correlation between the model and the objective, on the latest points."""
    archive, stored, predicted = model.archive, model.now[0].stored, model.column
    count, ring, concordance = min(stored, _TAU_POINTS), len(predicted), 0.0
    for a in range(count):
        row = (stored - 1 - a) % ring
        predicted[a] = _predict(model, archive.points[row])
        for b in range(a):
            gap = archive.values[row] - archive.values[(stored - 1 - b) % ring]
            concordance += np.sign(gap) * np.sign(predicted[a] - predicted[b])
    return 2 * concordance / (count * (count - 1))


@_if_modelled
def _inject_minimum(model: Surrogate, strategy: Strategy) -> None:
    """Make offspring 0 the model's minimum, or a step downhill if it has none."""
    dim, terms, coefficients = len(strategy.mean), model.now[0].terms, model.coefficients
    hessian, step, z = model.gram, strategy.paths[2], strategy.z[0]
    copy(step, coefficients[1 : dim + 1])
    for j in range(dim):
        hessian[j, j] = 2 * coefficients[dim + 1 + j] if terms > dim + 1 else 0.0
        for k in range(j):
            hessian[k, j] = (
                coefficients[2 * dim + 1 + j * (j - 1) // 2 + k] if terms > 2 * dim + 1 else 0.0
            )
    if cholesky(hessian, dim):
        solve(hessian, step, dim)
    else:
        multiply(step, math.sqrt(dim / dot(step, step)))
    if not 0 < dot(step, step) < math.inf:
        return
    multiply(step, -1.0)
    copy(z, model.basis[dim])
    add_product(z, step, model.basis, 0)

    add_scaled(z, -1.0, strategy.mean)
    solve_lower(strategy.factor, z, dim)
    multiply(z, 1 / strategy.now[0].sigma)
    max_norm = math.sqrt(dim) + 2 * dim / (dim + 2)  # an unlikely step would upset C and σ
    multiply(z, min(1.0, max_norm / math.sqrt(dot(z, z))))
    set_offspring(strategy, 0)
