"""Auto's parts against plain twins, and whether its budget goes where it should."""

import numpy as np
import pytest

import qevo
from qevo.numerics.jit import kernel
from qevo.numerics.rng import new_rng
from qevo.optim import Auto, functions
from qevo.optim.algorithms.auto import coupling, plan
from qevo.optim.phased_search import PhasedSearch

observe, repair = kernel(coupling.observe), kernel(coupling.repair)


@pytest.mark.parametrize("seed", range(5))
def test_a_repair_returns_a_trial_to_the_ridge(seed):
    rng, dim = np.random.default_rng(seed), 8
    normal, parent = rng.uniform(1, 2, dim), np.full(dim, 0.5)
    steps = rng.normal(0, 0.1, (40, dim))
    steps -= np.outer(steps @ normal / (normal @ normal) + rng.normal(0, 1e-5, 40), normal)
    model, trial = coupling.new_coupling(dim), parent.copy()
    trial[3] += 0.1

    for sample in parent + steps:
        observe(model, sample, parent)
    coupling.refit(model)
    repair(model, trial, parent, new_rng(rng))

    np.testing.assert_allclose(model.precision, np.linalg.inv(steps.T @ steps), rtol=0.05)
    assert trial[3] == 0.6
    assert np.count_nonzero(trial != parent) == 2
    assert abs((trial - parent) @ normal) < 1e-3


def spending(f, dim, budget, seed=0):
    """The evaluations that each method got, and the findings at the end."""
    search = PhasedSearch(Auto(), [(-5, 5)] * dim, max_evals=budget, seed=seed, noisy=False)
    state, spent = search.phase.state, np.zeros(plan.N_METHODS)
    while size := search.size:
        spent[state.stages[state.now[0]["stage"]]["method"]] += size
        search.phase.outputs[:size, 0] = f(search.run.rows[:size])
        search.phase.step()
    return spent / budget, state.now[0]["findings"]


def rotated(X, seed=0):
    rotation = np.linalg.qr(np.random.default_rng(seed).normal(size=(X.shape[1],) * 2))[0]
    return (X - 1.3) @ rotation


def rugged(X):
    return (rotated(X) ** 2 - 10 * np.cos(2 * np.pi * rotated(X))).sum(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_hills_are_found_only_where_there_are_some(seed):
    def one_valley(X):
        return np.sqrt(np.abs(rotated(X)) @ np.logspace(0, 3, 10))

    assert not spending(one_valley, 10, 1000, seed)[1] & plan.RUGGED
    shares, findings = spending(rugged, 10, 1000, seed)
    assert findings & plan.RUGGED
    assert shares[plan.EVOLUTION] > 0.6


def dispatch(X):
    """Rippled costs of eight generators, with a penalty for missing the demand."""
    costs = np.linspace(1, 1.6, 8) * X + 0.05 * X**2 + 3 * np.abs(np.sin(1.7 * X + np.arange(8)))
    return costs.sum(axis=1) + 300 * np.abs(X.sum(axis=1) - 11)


def test_the_better_trial_gets_the_budget():
    def fine_ripples(X):
        radii = np.hypot(rotated(X)[:, :-1], rotated(X)[:, 1:] * np.logspace(0, 1.5, 9))
        return (np.sqrt(radii) * (1 + np.sin(50 * radii**0.2) ** 2)).mean(axis=1)

    for f, dim, method in [(dispatch, 8, plan.EVOLUTION), (fine_ripples, 10, plan.CMA_ES)]:
        assert np.median([spending(f, dim, 20_000, seed)[0][method] for seed in range(5)]) > 0.6


@pytest.mark.parametrize("budget", [2_000, 20_000])
def test_auto_keeps_up_with_lshade_on_a_penalised_ridge(budget):
    def median(optimizer):
        options = {"optimizer": optimizer, "max_evals": budget, "vectorized": True}
        runs = [qevo.minimize(dispatch, [(-5, 5)] * 8, seed=seed, **options) for seed in range(9)]
        return np.median([run.fun for run in runs])

    assert median("auto") < 1.03 * median("lshade")


def test_the_axes_give_up_once_a_penalty_couples_the_variables():
    def linear_until_met(X):
        return (X**2).sum(axis=1) + 1e5 * np.abs(X.sum(axis=1) - 20)

    assert spending(linear_until_met, 10, 2_000)[0][plan.AXES] < 0.1


def test_a_creeping_descent_leaves_room_for_cma_es():
    problems = [functions.get("penalized-1", 30, instance) for instance in range(1, 6)]
    errors = [qevo.minimize(f, f.bounds, max_evals=15_000, seed=0).fun for f in problems]
    assert np.median(errors) < 1e-6
