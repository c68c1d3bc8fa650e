"""qevo's variant of IRQGA: its moves against NumPy, and what each strategy is for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

import qevo
from qevo.optim import IRQGA, functions
from qevo.optim.algorithms.irqga import genes, strategies


@njit
def both_trials(trials, own, guide, a, b, mean, turn, max_angle):
    x, y = strategies.spiral_point(turn)
    strategies.spiral_trial(trials[0], own, guide, a, b, mean, turn, x, y, max_angle)
    strategies.masked_trial(trials[1], own, guide, a, b, turn, turn, max_angle, 2.0)


@given(st.integers(1, 20), st.floats(0, 1), st.integers(0, 99))
def test_trials_follow_their_equations(dim, turn, seed):
    own, guide, a, b, mean, chances = np.random.default_rng(seed).random((6, dim))
    trials = np.array([chances, chances])
    both_trials(trials, own, guide, a, b, mean, turn, 0.1)

    def reflected(x):
        return np.maximum(1 - abs(1 - abs(x)), 0)

    rotated = own + np.clip(turn * (guide - own), -0.1, 0.1)
    step = turn * (np.cos(turn) * (a - b) + np.sin(turn) * (own - mean))
    differ = 2 * chances < own * (1 - guide) + guide * (1 - own)
    masked = np.where(differ, reflected(rotated + turn * (a - b)), own)
    np.testing.assert_allclose(trials, [reflected(rotated + step), masked], atol=1e-12)


@njit
def decoded_and_back(rows):
    points = np.zeros_like(rows)
    genes.decode(points, rows, len(rows))
    return points, np.array([genes.gene_at(position) for position in points.ravel()])


def test_a_gene_is_straight_in_the_middle_and_flat_at_the_bounds():
    grid = np.linspace(0, 1, 1001)
    points, back = decoded_and_back(grid.reshape(77, 13))
    middles = (grid[1:] + grid[:-1]) / 2
    slopes = np.minimum(np.minimum(middles, 1 - middles) / genes.BEND, 1)
    np.testing.assert_allclose(points.ravel()[1:], slopes.cumsum() / slopes.sum(), atol=1e-12)
    np.testing.assert_allclose(back, grid, atol=1e-12)
    assert (points.min(), points.max()) == (0, 1)


def best_values(objective, bounds, max_evals, runs, **options):
    options |= {"optimizer": "irqga", "max_evals": max_evals, "vectorized": True}
    return np.array([qevo.minimize(objective, bounds, seed=s, **options).fun for s in range(runs)])


def test_it_finds_a_small_basin_near_the_bounds():
    """As in tuning a controller, where all but small gains are unstable."""

    def cost(X):
        gains = abs(X) / [0.07, 0.03, 0.07, 0.03, 0.01, 0.06]
        return np.minimum((np.log(gains + 1e-9) ** 2).reshape(-1, 2, 3).sum(axis=2), 4).sum(axis=1)

    found = best_values(cost, [(0, 1)] * 3 + [(-1, 0)] * 3, 2_000, runs=40) < 1
    assert found.mean() >= 0.8


def test_it_finds_an_optimum_with_most_variables_on_a_bound():
    target = np.where(np.arange(30) % 5, np.linspace(-2, -0.5, 30), 0.1)
    least = (target[target < 0] ** 2).sum()
    values = best_values(lambda X: ((X - target) ** 2).sum(axis=1), [(0, 1)] * 30, 4_000, runs=9)
    assert np.median(values) - least < 0.005


def errors(name, dim, optimizer, max_evals, runs):
    problems = [functions.get(name, dim, seed) for seed in range(runs)]
    options = {"optimizer": optimizer, "max_evals": max_evals, "progress": False}
    return [f.minimize(seed=seed, **options).fun - f.optimum for seed, f in enumerate(problems)]


def test_it_follows_a_narrow_valley_that_lies_across_the_axes():
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(10, 10)))[0]

    def ellipsoid(X):
        return ((X - np.linspace(-4, 4, 10)) @ rotation) ** 2 @ np.logspace(0, 6, 10)

    options = {"optimizer": "irqga", "max_evals": 25_000, "vectorized": True}
    assert qevo.minimize(ellipsoid, [(-5, 5)] * 10, seed=0, **options).fun < 1e-8


@pytest.mark.parametrize("strategy", ["adaptive_angle", "spiral", "differential", "gauss_cauchy"])
def test_each_move_earns_its_evaluations(strategy):
    whole, without = (
        np.median(errors("schwefel-1.2", 30, one, 15_000, runs=21))
        for one in (IRQGA(), IRQGA(**{strategy: False}))
    )
    assert whole < without / 1.3


def test_a_converged_population_starts_again_on_a_latin_hypercube():
    search = IRQGA(pop_size=12, shrink=False).start([(0, 12)] * 3, max_evals=6_000, seed=0)
    starts = 0
    while not search.done:
        X = search.ask()
        starts += np.array_equal(np.sort(X.astype(int), axis=0).T, [np.arange(12)] * 3)
        search.tell(1 + ((X - 4) ** 2).sum(axis=1))
    assert starts >= 3


def test_the_reconstruction_keeps_its_seeded_results():
    options = {"optimizer": "irqga-paper", "max_evals": 600, "seed": 1}
    result = qevo.minimize(lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 9, **options)
    assert result.fun == pytest.approx(0.392768507, rel=1e-6)


def sphere_from(optimizer):
    return qevo.minimize(
        lambda x: ((x - 1) ** 2).sum(), [(-5, 5)] * 6, optimizer=optimizer, max_evals=2000, seed=1
    ).fun


@pytest.mark.parametrize(
    "setting", ["a=0.05", "a=50", "c1=0.5", "c2=0.5", "theta_min=0.05", "theta_max=0.02"]
)
def test_each_of_the_papers_constants_changes_the_search_which_still_converges(setting):
    assert sphere_from("irqga-paper") != sphere_from(f"irqga-paper({setting})") < 1


def test_the_constants_are_checked_and_named_only_if_changed():
    assert repr(IRQGA.paper()).endswith("patience=3, variant='paper')")  # as old checkpoints have
    assert repr(IRQGA.paper(c2=1)).endswith("variant='paper', c2=1)")
    assert sphere_from("irqga(theta_max=0.02)") != sphere_from("irqga")
    for settings in {"c1": 1}, {"theta_min": 0.2}, {"theta_max": 2}, {"variant": "paper", "a": 0}:
        with pytest.raises(ValueError, match=list(settings)[-1]):
            IRQGA(**settings)
