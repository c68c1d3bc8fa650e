"""Each algorithm against a plain twin, a peer or a closed form."""

import math

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import qevo
from qevo.numerics.jit import kernel
from qevo.optim import CMAES, IRQGA, QPSO, RQGA, population
from qevo.optim.algorithms import cma
from qevo.optim.population import Population

rank, move_worst_last = kernel(population.rank), kernel(population.move_worst_last)

ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
SHIFT = np.linspace(-3, 3.5, 10)


def sphere(X):
    return ((X - SHIFT) ** 2).sum(axis=1)


def ellipsoid(X):
    return ((X - SHIFT) @ ROTATION) ** 2 @ np.logspace(0, 6, 10)


def rastrigin(X):
    return (10 + (X - SHIFT) ** 2 - 10 * np.cos(2 * np.pi * (X - SHIFT))).sum(axis=1)


def rosenbrock(X):
    return scipy.optimize.rosen(X.T)


def best(objective, optimizer, max_evals, seed=0):
    options = {"optimizer": optimizer, "max_evals": max_evals, "seed": seed, "vectorized": True}
    return qevo.minimize(objective, [(-5, 5)] * 10, **options).fun


@pytest.mark.parametrize(
    ("optimizer", "objective", "max_evals"),
    [
        ("auto", sphere, 40),
        ("auto", ellipsoid, 600),
        ("auto", rosenbrock, 3000),
        ("auto", rastrigin, 1500),
        ("cmaes", ellipsoid, 6000),
        ("cmaes", rosenbrock, 20_000),
        (CMAES(diagonal=True), lambda X: (X - SHIFT) ** 2 @ np.logspace(0, 6, 10), 2500),
        ("lshade", ellipsoid, 30_000),
        ("lshade", rastrigin, 40_000),
        ("irqga", sphere, 8000),
        ("irqga", rastrigin, 50_000),
        ("qpso", sphere, 10_000),
    ],
)
def test_known_minima_are_reached(optimizer, objective, max_evals):
    assert np.median([best(objective, optimizer, max_evals, seed) for seed in range(3)]) < 1e-8


def test_auto_uses_its_model_where_rounding_defeats_gradients():
    def rounded(X):
        return [float(f"{value:.3g}") for value in ellipsoid(X)]

    ours, plain = ([best(rounded, one, 2000, k) for k in range(7)] for one in ("auto", "cmaes"))
    assert np.median(ours) < 1e-8 < 1 < min(plain)


def plain_qpso(rng, x, generations):
    own, own_values = x.copy(), sphere(10 * x - 5)
    for t in range(1, generations):
        phi, u = rng.random((2, *x.shape))
        attractor = phi * own + (1 - phi) * own[own_values.argmin()]
        jump = (1 - 0.5 * t / generations) * abs(own.mean(axis=0) - x) * np.log(1 / u)
        x = np.maximum(1 - abs(1 - abs(attractor + rng.choice([-1, 1], x.shape) * jump)), 0)
        values = sphere(10 * x - 5)
        own[values < own_values], own_values = (
            x[values < own_values],
            np.minimum(values, own_values),
        )
    return own_values.min()


def plain_rqga(rng, x, generations):
    theta, lowest = np.arcsin(np.sqrt(x)), np.inf
    for _ in range(generations):
        values = sphere(10 * np.sin(theta) ** 2 - 5)
        if values.min() < lowest:
            guide, lowest = theta[values.argmin()].copy(), values.min()
        ours, theirs = (rng.random(x.shape) < np.sin(a) ** 2 for a in (theta, guide))
        way = np.where(guide == theta, rng.choice([-1, 1], x.shape), np.sign(guide - theta))
        theta = theta + 0.01 * np.pi * way * (ours != theirs)
    return lowest


def plain_rotation_and_spiral(rng, x, generations):
    theta, values = np.arcsin(np.sqrt(x)), sphere(10 * x - 5)
    for t in range(1, generations):
        guide, most = theta[values.argmin()], np.pi * (0.05 - 0.049 * (t / generations) ** 2)
        ours, theirs = (rng.random(x.shape) < np.sin(a) ** 2 for a in (theta, guide))
        mask = (ours != theirs) | (np.arange(10) == rng.integers(10, size=(len(x), 1)))
        gamma = 5 * np.pi * np.exp(rng.random((len(x), 1)))
        sx, sy = (v / v.max() for v in (gamma * np.sinh(gamma), gamma * np.cosh(gamma)))
        trial = theta + np.clip(guide - theta, -most, most)
        spiral = 2 * sx * (trial - theta.mean(axis=0)) + 2 * sy * (trial - guide)
        trial = np.where(mask, trial + rng.random(x.shape) * (guide - trial) + spiral, theta)
        trial = np.arcsin(abs(np.sin(trial)))
        tried = sphere(10 * np.sin(trial) ** 2 - 5)
        theta[tried < values], values = trial[tried < values], np.minimum(tried, values)
    return values.min()


@pytest.mark.parametrize(
    ("optimizer", "twin"),
    [
        (QPSO(), plain_qpso),
        (RQGA(), plain_rqga),
        (IRQGA.paper(differential=False, gauss_cauchy=False), plain_rotation_and_spiral),
    ],
)
def test_results_are_distributed_as_a_plain_twins(optimizer, twin):
    rng = np.random.default_rng(0)
    ours = [best(sphere, optimizer, 800, seed) for seed in range(100)]
    theirs = [twin(rng, stats.qmc.LatinHypercube(10, seed=rng).random(20), 40) for _ in ours]
    assert stats.ks_2samp(ours, theirs).pvalue > 0.01


@pytest.mark.parametrize("make", [IRQGA, IRQGA.paper])
@pytest.mark.parametrize(
    "switch", ["latin_hypercube", "adaptive_angle", "spiral", "differential", "gauss_cauchy"]
)
def test_each_strategy_can_be_switched_off(make, switch):
    def points_visited(optimizer):
        search, visited = optimizer.start([(-5, 5)] * 10, max_evals=2000, seed=0), []
        while not search.done:
            visited += search.ask().tolist()
            search.tell(rastrigin(search.ask()).round())
        return visited

    assert points_visited(make(**{switch: False})) != points_visited(make())


def test_irqga_starts_on_a_latin_hypercube_and_shrinks_to_six():
    search = IRQGA(pop_size=30, differential=False, gauss_cauchy=False).start([(0, 30)] * 10)
    assert np.all(np.arange(30) == np.sort(search.ask().astype(int), axis=0).T)
    sizes = []
    while not search.done:
        sizes.append(len(search.ask()))
        search.tell(sphere(search.ask()))
    assert sizes[:-1] == sorted(sizes[:-1], reverse=True)
    assert sizes[-2] in (6, 7)


def test_one_cma_update_follows_the_tutorials_equations():
    search = CMAES().start([(-5, 5)] * 10, seed=0)
    for _ in range(20):
        search.tell(ellipsoid(search.ask()))
    s = search._search.phase.state.strategy
    now, n = s.now[0].copy(), 10
    values = ellipsoid(search.ask())
    order, w = values.argsort(), s.weights[:10]
    y, C, mean, p_c = s.y[order], np.triu(s.covariance), s.mean.copy(), s.paths[1].copy()
    np.testing.assert_allclose(y, s.z[order] @ s.factor, atol=1e-12)
    np.testing.assert_allclose(w[:5], [0.456273, 0.270753, 0.162231, 0.0852335, 0.0255096], 1e-5)
    length = (s.z[order] ** 2).sum(axis=1)
    search.tell(values)

    step = w[:5] @ y[:5]
    p_c = (1 - now["c_c"]) * p_c + math.sqrt(now["c_c"] * (2 - now["c_c"]) * now["mu_eff"]) * step
    rank_mu = (np.where(w > 0, w, w * n / length) * y.T) @ y
    C = (1 - now["c_1"] - now["c_mu"] * w.sum()) * C + now["c_1"] * np.outer(p_c, p_c)
    np.testing.assert_allclose(np.triu(s.covariance), np.triu(C + now["c_mu"] * rank_mu))
    np.testing.assert_allclose(s.mean, mean + now["sigma"] * step)


@pytest.mark.parametrize("x", [0.0, 0.01, 0.05, 0.5, 0.97, 1.0])
def test_a_strategy_starts_where_it_is_told_to_even_at_a_wall(x):
    search = CMAES(sigma=1e-9).start([(0, 1)] * 2, x0=[x, x], seed=0)
    search.tell(np.zeros(len(search.ask())))
    assert search._search.phase.state.strategy.mean[0] == cma.unfold(x)
    np.testing.assert_allclose(search.ask(), x, atol=1e-8)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 99))
def test_ranking_is_by_violation_and_then_by_value(size, top, seed):
    rng, top = np.random.default_rng(seed), min(top, size)
    scored = Population(
        np.zeros((size, 1)), rng.random(size), rng.choice([0, 0.1, 2, np.inf], size)
    )
    order = rng.permutation(size)
    rank(scored, order, top, 0.5)
    expected = np.lexsort([scored.values, np.maximum(scored.violations, 0.5)])
    assert (order[:top].tolist(), sorted(order)) == (expected[:top].tolist(), list(range(size)))


@pytest.mark.parametrize(("size", "count"), [(9, 1), (60, 55), (2_500, 3), (2_500, 700)])
def test_ranking_at_both_ends_of_small_and_huge_populations(size, count):
    rng = np.random.default_rng(size)
    scored = Population(np.zeros((size, 1)), rng.random(size), rng.choice([0.0, 2.0], size))
    expected = np.lexsort([scored.values, scored.violations]).tolist()
    best_first, worst_last = rng.permutation(size), rng.permutation(size)
    rank(scored, best_first, count, 0.0)
    move_worst_last(scored, worst_last, count, 0.0)
    assert best_first[:count].tolist() == expected[:count]
    assert worst_last[-count:].tolist() == expected[-count:]
    assert sorted(best_first) == sorted(worst_last) == list(range(size))
