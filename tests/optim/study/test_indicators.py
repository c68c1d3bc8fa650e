import numpy as np
import pytest
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.indicators.hv import HV
from pymoo.indicators.igd_plus import IGDPlus
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import qevo
from qevo.optim.functions import Function, get


def test_pymoo_runs_as_by_itself_and_is_scored_as_by_its_own_indicators():
    seen = []
    problem = get_problem("dtlz2", n_var=4)
    problem.callback = lambda X, out: seen.append(out["F"])
    minimize(problem, NSGA2(), ("n_eval", 300), seed=0)
    study = qevo.benchmark("pymoo:nsga2", functions="dtlz2", dim=4, runs=1, max_evals=300)
    F, ideal, volume = np.vstack(seen), get("dtlz2").front(), HV(np.full(3, 1.1))
    assert study.errors.item() == pytest.approx(1 - volume(F) / volume(ideal))
    assert study.igd_plus.errors.item() == pytest.approx(IGDPlus(ideal)(F))
    assert (np.diff(study.curves.ravel().clip(max=1)) <= 0).all()


def test_with_no_known_front_the_runs_are_pooled_and_can_be_reused(tmp_path):
    def sweep(f, bounds, max_evals, seed):
        assert f(np.linspace(0, 1, max_evals)[:, None]).shape == (max_evals, 2)

    def ends(f, bounds, max_evals, seed):
        assert [f([0]).tolist(), f([1]).tolist()] == [[0, 50], [1, 0]]

    line = Function("line", lambda x: (x[0], 50 - 50 * x[0]), [(0, 1)], n_objectives=2)
    for reused in (0, 2):
        study = qevo.benchmark([sweep, ends], functions=line, runs=1, max_evals=101, out=tmp_path)
        # The ends leave a square of 1.1² less 1²; the sweep adds a staircase of 0.495.
        assert study.errors.ravel() == pytest.approx([1e-4, 1 - 0.21 / 0.705])
        assert study.reused == reused
    assert set(study.summary["measure"]) == {"hypervolume gap", "IGD+"}
    assert "Standing by IGD+" in (tmp_path / "report.html").read_text("utf-8")


def test_nothing_feasible_is_no_result():
    def never(x):
        return (x[0], -x[0]), 1.0

    function = Function("never", never, [(0, 1)], n_objectives=2, n_constraints=1)
    study = qevo.benchmark("random", functions=function, runs=1, max_evals=10)
    assert study.errors.item() == study.igd_plus.errors.item() == np.inf
    assert "1 infeasible" in repr(study)


def test_one_objective_and_several_make_two_studies():
    with pytest.raises(ValueError, match="a study of each kind"):
        qevo.benchmark("random", functions=["sphere", "zdt1"])
