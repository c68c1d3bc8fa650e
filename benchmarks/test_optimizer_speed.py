"""Time an evaluation, beside the peers: `pytest benchmarks/test_optimizer_speed.py`.

Needs the `peers` extra. The objective is a shifted sphere, so nearly all the time is the
optimiser's. Each figure is a whole call, set-up included, divided by its evaluations.
"""

import time

import minionpy
import numba
import numpy as np
import pygmo
import pytest
import scipy.optimize
from modcma import c_maes
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize as pymoo_minimize

import qevo
from qevo.optim import IRQGA, QPSO, RQGA

EVALS, SIZE = 50_000, 50
FIXED = {"rqga": RQGA(SIZE), "irqga": IRQGA(SIZE, shrink=False), "qpso": QPSO(SIZE)}


@numba.njit
def compiled(x):
    total = 0.0
    for value in x:
        total += (value - 1.234) ** 2
    return total


@numba.njit
def compiled_rows(X):
    return np.array([compiled(x) for x in X])


def plain(x):
    return compiled(x)


def ours(objective, optimizer, **options):
    def run(dim):
        settings = {"optimizer": optimizer, "max_evals": EVALS, "seed": 0, **options}
        return qevo.minimize(objective, [(-5, 5)] * dim, **settings).nfev

    return run


def pymoo(algorithm):
    class Sphere(Problem):
        def _evaluate(self, X, out):
            out["F"] = compiled_rows(X)

    def run(dim):
        problem = Sphere(n_var=dim, xl=-5, xu=5)
        result = pymoo_minimize(problem, algorithm(pop_size=SIZE), ("n_eval", EVALS // 10), seed=0)
        return result.algorithm.evaluator.n_eval

    return run


def pygmo_sade(objective):
    def run(dim):
        class Sphere:
            def fitness(self, x):
                return (objective(x),)

            def get_bounds(self):
                return [-5] * dim, [5] * dim

        sade = pygmo.algorithm(pygmo.sade(gen=EVALS // SIZE - 1, ftol=0, xtol=0, seed=0))
        return sade.evolve(pygmo.population(Sphere(), SIZE, seed=0)).problem.get_fevals()

    return run


def scipy_de(dim):
    result = scipy.optimize.differential_evolution(
        lambda columns: compiled_rows(columns.T),
        [(-5, 5)] * dim,
        init=np.random.default_rng(0).uniform(-5, 5, (SIZE, dim)),
        maxiter=EVALS // SIZE - 1,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        seed=0,
    )
    return (result.nit + 1) * SIZE


def bare_calls(dim):
    x = np.zeros(dim)
    for _ in range(EVALS):
        plain(x)
    return EVALS


def modcma(dim):
    modules = c_maes.parameters.Modules()
    modules.active, modules.restart_strategy = True, c_maes.options.RestartStrategy.BIPOP
    c_maes.utils.set_seed(1)
    strategy = c_maes.ModularCMAES(c_maes.Settings(dim, modules, budget=EVALS, sigma0=2.0))
    strategy.run(compiled)
    return strategy.p.stats.evaluations


def minion_lshade(dim):
    def batch(X):
        return compiled_rows(np.array(X)).tolist()

    search = minionpy.Minimizer(batch, [(-5, 5)] * dim, algo="LSHADE", maxevals=EVALS, seed=0)
    return search.optimize().nfev


def vectorised(X):
    return compiled_rows(X)


GROUPS = {
    "njit, 50 members": (
        {name: ours(compiled, optimizer) for name, optimizer in FIXED.items()}
        | {f"pymoo-{algorithm.__name__}": pymoo(algorithm) for algorithm in (GA, DE, PSO)}
        | {"pygmo-sade": pygmo_sade(compiled)}
    ),
    "vectorised, 50 members": (
        {name: ours(vectorised, optimizer, vectorized=True) for name, optimizer in FIXED.items()}
        | {"scipy-de": scipy_de}
    ),
    "plain, 50 members": (
        {name: ours(plain, optimizer) for name, optimizer in FIXED.items()}
        | {"pygmo-sade": pygmo_sade(plain), "bare-call": bare_calls}
    ),
    "njit, default settings": (
        {name: ours(compiled, name) for name in (*FIXED, "cmaes", "lshade", "auto")}
        | {"modcma": modcma, "minion-lshade": minion_lshade}
    ),
}


@pytest.mark.parametrize(("group", "name"), [(g, name) for g in GROUPS for name in GROUPS[g]])
@pytest.mark.parametrize("dim", [10, 30, 112])
def test_time_an_evaluation(timed, dim, group, name):
    if (name, dim) == ("modcma", 112):
        pytest.skip("takes minutes")
    timed(f"{group}, {dim}-D", name, lambda: GROUPS[group][name](dim))


@numba.njit
def rosenbrock(x):
    total = 0.0
    for i in range(len(x) - 1):
        total += 100 * (x[i + 1] - x[i] ** 2) ** 2 + (1 - x[i]) ** 2
    return total


@pytest.mark.parametrize("name", ["qpso", "irqga", "lshade", "auto", "pso", "sade"])
@pytest.mark.parametrize("evals_a_variable", [2_000, 20_000])
@pytest.mark.parametrize("dim", [10, 30])
def test_against_pygmo_in_cpp(timed, dim, evals_a_variable, name):
    """pygmo runs its own Rosenbrock, and so never enters Python."""
    problem, budget = pygmo.problem(pygmo.rosenbrock(dim)), evals_a_variable * dim
    bounds = list(zip(*problem.get_bounds(), strict=True))
    assert rosenbrock(np.arange(dim) / 7) == pytest.approx(problem.fitness(np.arange(dim) / 7)[0])

    def run():
        if not hasattr(pygmo, name):
            return qevo.minimize(rosenbrock, bounds, optimizer=name, max_evals=budget, seed=0).nfev
        never_stop = {"ftol": 0, "xtol": 0} if name == "sade" else {}
        algorithm = pygmo.algorithm(getattr(pygmo, name)(budget // 20 - 1, seed=0, **never_stop))
        return algorithm.evolve(pygmo.population(problem, 20, seed=0)).problem.get_fevals()

    timed(f"Rosenbrock, {dim}-D, {budget} evaluations", name, run, rounds=9)


@pytest.mark.parametrize(("workers", "max_evals"), [(1, 500), (2, 4_000), (2, 20_000)])
@pytest.mark.parametrize("optimizer", ["irqga", "auto"])
def test_workers(timed, optimizer, workers, max_evals):
    def ten_milliseconds(x):
        until = time.process_time() + 0.01
        while time.process_time() < until:
            pass
        return (x * x - np.cos(6 * x)).sum() + 0.3 * x[0] * x[1]

    options = {"optimizer": optimizer, "seed": 0, "max_evals": max_evals}
    qevo.minimize(plain, [(-4, 5)] * 10, **options)

    def run():
        return qevo.minimize(ten_milliseconds, [(-4, 5)] * 10, workers=workers, **options).nfev

    timed(f"a 10 ms objective, {optimizer}", f"{workers} worker(s) for {max_evals}", run, rounds=1)
