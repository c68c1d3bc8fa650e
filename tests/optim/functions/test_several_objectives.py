import moocore
import numpy as np
import pytest

from qevo.optim import functions
from qevo.optim.engine.driver import rows_from_units
from qevo.optim.space import Space

SUITES = functions.SUITES
TEXTBOOK = [*SUITES["zdt"], *SUITES["dtlz"], *SUITES["wfg"], "bnh", "tnk", "osy"]


def feasible_sample(f, count):
    space = Space(f.bounds)
    X = rows_from_units(space, np.random.default_rng(0).random((count, len(space.levels))))
    if f.vectorized:
        returned = f.objective(X, *f.args)
    else:
        returned = [np.array(part) for part in zip(*map(f, X), strict=True)]
    F, G = returned if f.n_constraints else (returned, np.zeros((count, 0)))
    assert F.shape == (count, f.n_objectives)
    assert G.shape == (count, f.n_constraints)
    return F[(G <= 0).all(axis=1)]


@pytest.mark.parametrize("name", TEXTBOOK)
def test_no_point_lies_beyond_the_front(name):
    f = functions.get(name, 6)
    front, sample = f.front(), feasible_sample(f, 500)
    margin = 1e-3 * np.ptp(front, axis=0)
    assert moocore.is_nondominated(np.vstack([front, sample + margin]))[: len(front)].all()


@pytest.mark.parametrize(("name", "volume"), [("zdt1", 2 / 3), ("dtlz2", 1 - np.pi / 6)])
def test_a_front_has_its_known_hypervolume(name, volume):
    assert moocore.hypervolume(functions.get(name).front(), ref=1) == pytest.approx(volume, 0.01)


@pytest.mark.parametrize("name", ["wfg2", "wfg4", "wfg7"])
def test_wfg_optima_lie_on_the_front(name):
    f = functions.get(name, n_objectives=2)
    problem, front = f.args[0], f.front()
    optima = problem.evaluate(
        problem._positional_to_optimal(np.random.default_rng(0).random((300, 4)))
    )
    assert moocore.igd_plus(front, ref=optima) < 1e-3


@pytest.mark.parametrize("name", SUITES["constrained"] + SUITES["whole-number"])
def test_a_design_problem_has_a_feasible_trade_off(name):
    assert moocore.is_nondominated(feasible_sample(functions.get(name), 5_000)).sum() > 1


def test_too_few_variables_are_refused():
    with pytest.raises(ValueError, match="needs over 14 variables"):
        functions.get("wfg4", 10, n_objectives=8)
