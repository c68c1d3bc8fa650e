import numpy as np
import pytest
from pymoo.problems import get_problem
from scipy.optimize import minimize

from qevo.optim import Integer, functions
from qevo.optim.space import Space

PUBLISHED = {
    "pressure-vessel": 6059.7143,
    "spring": 0.01266523,
    "welded-beam": 1.724852,
    "speed-reducer": 2994.4711,
    "three-bar-truss": 263.89584,
    "g06": -6961.8139,
}


@pytest.mark.parametrize("name", functions.SUITES["engineering"])
def test_the_optimum_is_the_published_one_and_slsqp_cannot_better_it(name):
    f = functions.get(name)
    value, residuals = f(f.solution)
    assert f.optimum == pytest.approx(PUBLISHED[name], rel=1e-6)
    assert value == pytest.approx(f.optimum, abs=1e-9)
    assert max(residuals) < 1e-8

    held = [
        (x, x) if isinstance(b, Integer) else b for x, b in zip(f.solution, f.bounds, strict=True)
    ]
    polished = minimize(
        lambda x: f(x)[0] / abs(f.optimum),
        f.solution * 1.01,
        method="SLSQP",
        bounds=held,
        constraints={"type": "ineq", "fun": lambda x: -np.array(f(x)[1])},
        tol=1e-12,
    )
    assert f(polished.x)[0] == pytest.approx(f.optimum, rel=1e-7)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("pressure-vessel", "pressure_vessel"), ("g06", "g6")]
)
def test_values_and_feasibility_match_pymoo(ours, theirs):
    f = functions.get(ours)
    X = Space(f.bounds).random_rows(200)
    F, G = get_problem(theirs).evaluate(X)
    assert [f(x)[0] for x in X] == pytest.approx(F.ravel())
    assert np.array_equal(np.sign([f(x)[1] for x in X]), np.sign(G))


def test_a_search_finds_a_feasible_design():
    f = functions.get("three-bar-truss")
    result = f.minimize(optimizer="qpso", max_evals=5_000, seed=0)
    assert max(f(result.x)[1]) <= 0
    assert f.optimum <= result.fun < f.optimum + 0.1
