import numpy as np
import pytest
import scipy.optimize
from pymoo.problems import get_problem
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint

import qevo
from qevo.optim import CMAES, Auto
from qevo.optim.functions.engineering import ENGINEERING

BOX = [(-3, 3)] * 2


def norm(x):
    return x @ x


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", ["pressure-vessel", "spring", "welded-beam", "g06"])
def test_the_default_reaches_known_optima(name, seed):
    problem = ENGINEERING[name]
    result = problem.minimize(seed=seed)
    assert max(problem(result.x)[1]) <= 0
    assert result.fun == pytest.approx(problem.optimum, rel=1e-7)


@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: 2 - x.sum(),
        [lambda x: [2 - x.sum(), x[0] - 9], lambda x: -1],
        {"type": "ineq", "fun": lambda x, least: x.sum() - least, "args": (2,)},
        {"type": "eq", "fun": lambda x: x.sum() - 2},
        LinearConstraint([[1, 1], [1, -1]], [2, -np.inf], [np.inf, 5]),
        LinearConstraint([1, 1], 2, 2),
        NonlinearConstraint(lambda x: x, 1, 2),
        NonlinearConstraint(lambda x: x[0] * x[1] + x[0] + x[1], 3, 3),
        Bounds([1, 1], [2, 2]),
    ],
)
def test_each_form_has_its_own_sign(constraints):
    result = qevo.minimize(norm, BOX, constraints=constraints, seed=0)
    assert result.success
    assert result.x == pytest.approx([1, 1], abs=1e-4)


def test_plain_constraints_are_vectorised_with_the_objective_and_scipys_are_not():
    constraints = [lambda X: 1 - X[:, 0], NonlinearConstraint(lambda x: x[1], 0.5, np.inf)]
    result = qevo.minimize(
        lambda X: (X**2).sum(axis=1), BOX, vectorized=True, constraints=constraints, seed=0
    )
    assert result.x == pytest.approx([1, 0.5])


@pytest.mark.parametrize(
    "name", ["auto", "cmaes", "lshade", "irqga", "irqga-paper", "qpso", "rqga"]
)
def test_every_algorithm_meets_a_curved_equality(name):
    sphere = {"type": "eq", "fun": lambda x: x @ x - 4}
    result = qevo.minimize(np.sum, [(-3, 3)] * 4, optimizer=name, constraints=sphere, seed=0)
    assert result.success
    assert abs(norm(result.x) - 4) <= 1e-6 + 1e-12
    assert result.fun < (-3.5 if name in ("rqga", "irqga-paper") else -3.9)  # the least is −4


def test_a_constraint_that_is_nan_is_not_met():
    result = qevo.minimize(norm, BOX, constraints=lambda x: np.nan if x[0] < 1 else -1, seed=0)
    assert result.x == pytest.approx([1, 0], abs=1e-3)


@pytest.mark.parametrize("name", ["g6", "g7", "g11"])
def test_a_pymoo_problem_brings_its_bounds_and_constraints(name):
    problem = get_problem(name)
    result = qevo.minimize(problem, seed=0, max_evals=3000)
    assert result.fun == pytest.approx(problem.pareto_front()[0, 0], rel=2e-4)


def test_a_pymoo_problem_with_two_objectives_is_refused():
    with pytest.raises(ValueError, match="this problem has 2"):
        qevo.minimize(get_problem("zdt1"))


def test_as_a_method_of_scipys_minimize():
    visited = []
    result = scipy.optimize.minimize(
        lambda x, shift: scipy.optimize.rosen(x - shift),
        [0, 0],
        args=(0.5,),
        method=Auto(),
        bounds=Bounds(-3, 3),
        constraints={"type": "ineq", "fun": lambda x: 5 - x.sum()},
        callback=visited.append,
        tol=1e-6,
        options={"max_evals": 1000, "seed": 0},
    )
    assert isinstance(result, scipy.optimize.OptimizeResult)
    assert result.x == pytest.approx([1.5, 1.5], abs=1e-4)
    assert (result.nfev, len(visited), result.status) == (1000, result.nit, 0)


def test_scipys_callback_can_stop_the_run_and_bounds_are_optional():
    def stop(intermediate_result):
        if intermediate_result.fun < 0.1:
            raise StopIteration

    result = scipy.optimize.minimize(norm, [2, 2], method=CMAES(), bounds=BOX, callback=stop)
    assert (result.fun < 0.1, result.success, result.status) == (True, False, 99)
    assert scipy.optimize.minimize(norm, [2, 2], method=CMAES()).fun < 1e-6


@pytest.mark.parametrize("reused", [np.zeros(1), [0.0]])
def test_a_constraint_may_reuse_its_buffer_and_the_objectives_work(reused):
    def objective(x):
        reused[0] = 2 - x.sum()
        return norm(x)

    result = qevo.minimize(objective, BOX, constraints=lambda x: reused, seed=0)
    assert result.x == pytest.approx([1, 1], abs=1e-4)
