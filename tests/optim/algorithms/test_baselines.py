import signal

import cma
import numpy as np
import pymoo.optimize
import pytest
from pymoo.algorithms.soo.nonconvex.cmaes import CMAES
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.es import ES
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.operators.repair.rounding import RoundingRepair
from pymoo.problems.functional import FunctionalProblem
from scipy import stats

import qevo
from qevo.optim import Problem
from qevo.optim.algorithms.baselines import Pymoo

BASELINES = ["random", "pymoo:ga", "pymoo:de", "pymoo:pso", "pymoo:cmaes"]


def bowl(x):
    return float(np.sum((x - 0.3) ** 2))


def recording(points):
    return lambda x: points.append(np.array(x)) or bowl(x)


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_keeps_to_the_budget_the_bounds_and_the_seed(name):
    seen, again = [], []
    options = {"optimizer": name, "max_evals": 333, "seed": 0, "x0": [2.0, -1.0, 0.5]}
    result = qevo.minimize(recording(seen), [(-1, 2)] * 3, **options)
    qevo.minimize(recording(again), [(-1, 2)] * 3, **options)
    assert result.nfev == len(seen) == 333
    assert seen[0].tolist() == options["x0"]
    assert -1 <= np.min(seen) <= np.max(seen) <= 2
    assert result.fun == min(map(bowl, seen)) < 0.2
    assert np.array_equal(seen, again)


@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("kind", [GA, DE, PSO, CMAES, ES])
def test_pymoo_evaluates_the_points_that_its_own_minimize_would(kind, constrained):
    ours, theirs, seeds = [], [], []

    class SeedNoted(Pymoo):
        def propose(self, problem: Problem):
            state = problem.rng.bit_generator.state
            seeds.append(int(problem.rng.integers(1, 2**31)))
            problem.rng.bit_generator.state = state
            return super().propose(problem)

    limits = [lambda x: max(0.4 - x[0], 0.0)] * constrained
    options = {"optimizer": SeedNoted(kind()), "max_evals": 400, "seed": 1}
    qevo.minimize(recording(ours), [(0, 1)] * 3, constraints=limits, **options)
    problem = FunctionalProblem(3, recording(theirs), constr_ieq=limits, xl=0.0, xu=1.0)
    pymoo.optimize.minimize(problem, kind(), ("n_eval", 400), seed=seeds[0])
    assert np.array(ours) == pytest.approx(np.array(theirs[:400]))


def test_pycma_leaves_the_global_generator_alone():
    np.random.seed(5)  # noqa: NPY002
    qevo.minimize(bowl, [(0, 1)] * 3, optimizer="pymoo:cmaes", max_evals=100, seed=0)
    assert np.random.random() == np.random.RandomState(5).random()  # noqa: NPY002


def test_a_converged_pycma_ends_the_run_with_its_best():
    result = qevo.minimize(bowl, [(0, 1)] * 2, optimizer="pymoo:cmaes", max_evals=10**5, seed=0)
    assert result.nfev < 2_000
    assert result.fun < 1e-10


def test_an_instance_is_left_unused_so_it_can_run_again():
    algorithm = DE(pop_size=10)
    options = {"optimizer": algorithm, "max_evals": 100, "seed": 0}
    first, second = (qevo.minimize(bowl, [(0, 1)] * 2, **options) for _ in range(2))
    assert (first.fun, first.nit, algorithm.problem) == (second.fun, 10, None)


@pytest.mark.parametrize(
    "algorithm",
    [GA(sampling=np.ones((9, 2))), GA(repair=RoundingRepair()), CMAES(x0=np.array([5.0, 5.0]))],
)
def test_settings_in_the_users_coordinates_are_refused(algorithm):
    with pytest.raises(ValueError, match="unit box"):
        qevo.minimize(bowl, [(0, 9)] * 2, optimizer=algorithm)


def test_random_search_is_uniform():
    seen = []
    qevo.minimize(recording(seen), [(2, 6)], optimizer="random", max_evals=2_000, seed=0)
    assert stats.kstest(np.ravel(seen), stats.uniform(2, 4).cdf).pvalue > 0.01


def test_ctrl_c_inside_pycma_interrupts_though_pymoo_swallows_it(monkeypatch):
    search = Pymoo(CMAES()).start([(0, 1)] * 2, seed=0)
    monkeypatch.setattr(
        cma.CMAEvolutionStrategy, "tell", lambda *_, **__: signal.raise_signal(signal.SIGINT)
    )
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            while not search.done:
                search.tell([bowl(x) for x in search.ask()])
    finally:
        signal.signal(signal.SIGINT, handler)
