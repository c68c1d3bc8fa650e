import numpy as np
import pytest

import qevo
from qevo.optim import Choice, Integer, Kriging, Real
from qevo.optim.algorithms.kriging import _GaussianProcess

SPACE = {"x": Real(1e-3, 1e3, log=True), "n": Integer(1, 30), "kind": Choice(["a", "b", "c"])}


def bowl(point):
    if point["n"] > 25:
        return np.nan
    return np.log10(point["x"] / 5) ** 2 + (point["n"] - 9) ** 2 / 50 + (point["kind"] != "b")


def test_it_beats_random_search_on_a_mixed_space_with_failures():
    ours, chance = (
        np.median(
            [qevo.minimize(bowl, SPACE, optimizer=o, max_evals=50, seed=s).fun for s in range(7)]
        )
        for o in ("kriging", "random")
    )
    assert ours < chance / 5


@pytest.mark.parametrize("objective", [np.sum, lambda x: 1.0, lambda x: np.nan])
@pytest.mark.parametrize("budget", [1, 7, 150])
def test_it_keeps_to_the_budget_and_the_seed(objective, budget):
    options = {"optimizer": Kriging(batch_size=4), "max_evals": budget, "seed": 1}
    first, second = (qevo.minimize(objective, [(-1, 2)] * 3, **options) for _ in range(2))
    assert first.nfev == budget
    assert first.x.tolist() == second.x.tolist()


def test_it_heeds_constraints():
    options = {"optimizer": "kriging", "max_evals": 100, "seed": 0}
    found = qevo.minimize(np.sum, [(0, 2)] * 2, constraints=lambda x: 1 - x.prod(), **options)
    assert found.success
    assert found.fun == pytest.approx(2, abs=0.1)


def test_an_idle_variable_gets_a_long_length():
    points, process = np.random.default_rng(0).random((40, 2)), _GaussianProcess(2)
    for _ in range(15):
        process.fit(points, np.sin(9 * points[:, 0]))
    assert process.lengths[1] > 5 * process.lengths[0]
