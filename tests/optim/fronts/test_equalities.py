import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import qevo
from qevo.optim.fronts.equalities import find_equalities


def test_a_linear_equality_costs_almost_nothing_and_gives_the_known_front():
    returns = np.array([1.0, 2, 3, 4, 5]) / 10
    total = LinearConstraint(np.ones(5), 1, 1)
    options = {"constraints": total, "maximize": [False, True], "max_evals": 3_000, "seed": 0}
    front = qevo.pareto(lambda x: (x @ x, x @ returns), [(0, 1)] * 5, **options)
    assert (front.evaluations[["g0", "g1"]] <= 0).all(axis=1).mean() > 0.95
    variance, mean = front.F[front.F[:, 1] < 0.4].T  # beyond that, a share is held at 0
    assert len(mean) > 30
    assert np.median(variance - (0.2 + 10 * (mean - 0.3) ** 2)) == pytest.approx(0, abs=2e-3)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_curved_equality_beside_whole_numbers_and_failures(asynchronous):
    def coordinates(x):
        return (x[0], x[1]) if x[0] > -1.5 else (math.nan, 0)

    sphere = NonlinearConstraint(lambda x: x @ x if x[1] < 1.5 else math.nan, 2, 2)
    bounds = [(-2, 2), (-2, 2), (-2, 2), qevo.Integer(1, 3)]
    options = {"constraints": sphere, "asynchronous": asynchronous, "max_evals": 1_500, "seed": 0}
    front = qevo.pareto(coordinates, bounds, n_objectives=2, **options)
    assert len(front) > 50
    assert np.median(np.hypot(*front.F.T)) == pytest.approx(1, abs=0.01)
    assert np.all(front.F.min(axis=0) < -0.98)


def test_an_equality_that_cannot_hold_gives_an_empty_front():
    never = LinearConstraint([1, 1], 3, 3)
    options = {"constraints": never, "n_objectives": 2, "max_evals": 200, "seed": 0}
    front = qevo.pareto(lambda x: x, [(0, 1)] * 2, **options)
    assert (len(front), front.nfev, front.closest.tolist()) == (0, 200, [1, 1])


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize(("unit", "other"), [(1, 1), (1e6, 3), (1e-9, 1e-9)])
def test_a_curved_equality_written_as_two_inequalities(unit, other, asynchronous):
    def coordinates(x):
        return x[:2], (unit * (x @ x - 1), other * (1 - x @ x))

    options = {"n_objectives": 2, "n_constraints": 2, "max_evals": 1_000, "seed": 0}
    front = qevo.pareto(coordinates, [(-2, 2)] * 3, asynchronous=asynchronous, **options)
    assert len(front) > 30
    assert np.linalg.norm(front.X, axis=1) == pytest.approx(1, abs=1e-5)
    assert np.median(np.hypot(*front.F.T)) == pytest.approx(1, abs=0.02)


def test_an_equality_in_ask_and_tell_keeps_its_front_when_extended(tmp_path):
    options = {"n_objectives": 2, "n_constraints": 2, "checkpoint": tmp_path / "run", "seed": 0}
    sizes = []
    for budget in (500, 1_000):
        search = qevo.optim.Auto().start([(-2, 2)] * 2, max_evals=budget, **options)
        while not search.done:
            X = search.ask()
            h = (X**2).sum(axis=1) - 1
            search.tell(X, np.column_stack([h, -h]))
        assert np.hypot(*search.result().F.T) == pytest.approx(1, abs=1e-6)
        sizes.append(len(search.result()))
    assert 20 < sizes[0] < sizes[1]


def test_a_wide_band_and_unrelated_limits_are_no_equalities():
    a, b = np.random.default_rng(0).normal(size=(2, 4))
    residuals = np.column_stack([a - 0.5, -a - 0.5, b, np.zeros(4), b * a, -2 * b * a])
    assert [one.column for one in find_equalities(residuals)] == [4, 5]
