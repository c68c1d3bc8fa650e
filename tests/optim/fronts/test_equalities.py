import math

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, NonlinearConstraint

import qevo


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
