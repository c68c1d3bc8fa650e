import sys

import numpy as np
import pytest

import qevo
from qevo.optim import functions
from qevo.optim.study import peers
from qevo.optim.study.own_loop import run_own_loop


def test_pycma_solves_a_bowl_repeatably_and_leaves_the_global_generator_alone(capsys):
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    study = qevo.benchmark(
        {"a": "pycma", "b": "pycma(restarts=8)"}, functions="sphere", dim=2, runs=1, max_evals=500
    )
    assert study.errors.max() == 0
    assert np.array_equal(*study.curves[0])
    assert np.array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("name", "each"), [("GWO", 1), ("OriginalTLO", 2)])
def test_mealpy_runs_as_by_itself_with_epochs_that_fit_the_budget(name, each):
    mealpy = pytest.importorskip("mealpy")
    function, budget = functions.get("sphere", 3), 10 + 10 * each * 12
    found = run_own_loop(peers.mealpy(name, {"pop_size": 10}), function, budget, 4).result()
    kind = mealpy.GWO.OriginalGWO if name == "GWO" else mealpy.TLO.OriginalTLO
    box = mealpy.FloatVar(*np.transpose(function.bounds))
    problem = {"obj_func": function, "bounds": box, "log_to": None}
    assert found.fun == kind(epoch=12, pop_size=10).solve(problem, seed=4).target.fitness
    assert found.nfev == budget


def test_mealpys_names_and_settings_are_checked():
    pytest.importorskip("mealpy")
    with pytest.raises(ValueError, match="did you mean 'WOA'"):
        qevo.benchmark("mealpy:WOAA")
    with pytest.raises(ValueError, match="did you mean 'pop_size'"):
        qevo.benchmark("mealpy:gwo(popsize=3)")


def test_a_missing_mealpy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "mealpy", None)
    with pytest.raises(ImportError, match="pip install"):
        qevo.benchmark("mealpy:GWO")
