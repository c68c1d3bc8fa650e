import numpy as np
import pytest
from scipy import optimize

from qevo.optim import CMAES

BOX = [(-2, 2)] * 2


def bowl(x):
    return ((x - 1.9) ** 2).sum()


def test_stop_iteration_ends_as_it_does_for_scipys_own_methods():
    def stop(intermediate_result):
        raise StopIteration

    ours, theirs = (
        optimize.minimize(bowl, [0, 0], method=method, bounds=BOX, callback=stop)
        for method in (CMAES(), "Nelder-Mead")
    )
    assert [ours[key] for key in ("success", "status", "message")] == [
        theirs[key] for key in ("success", "status", "message")
    ]


@pytest.mark.parametrize("disp", [False, True])
def test_disp_prints_how_the_run_ended(disp, capsys):
    optimize.minimize(bowl, [0, 0], method=CMAES(), bounds=BOX, options={"disp": disp})
    assert ("evaluations: 4000" in capsys.readouterr().out) == disp


def test_basinhopping_may_step_outside_the_bounds():
    settings = {"method": CMAES(), "bounds": BOX, "options": {"max_evals": 400, "seed": 0}}
    result = optimize.basinhopping(bowl, [0, 0], 8, stepsize=3, minimizer_kwargs=settings, seed=0)
    assert result.x == pytest.approx([1.9, 1.9], abs=1e-3)
    assert result.minimization_failures == 0


def test_keep_feasible_holds_for_bounds_and_is_refused_for_constraints():
    bounds = optimize.Bounds([0, 0], [1, 1], keep_feasible=True)
    assert optimize.minimize(bowl, [0, 0], method=CMAES(), bounds=bounds).x == pytest.approx(1)
    for limit in (
        optimize.LinearConstraint([[1, 1]], ub=1, keep_feasible=True),
        optimize.NonlinearConstraint(np.asarray, 0, 1, keep_feasible=[False, True]),
    ):
        with pytest.raises(ValueError, match="keep_feasible"):
            optimize.minimize(bowl, [0, 0], method=CMAES(), bounds=BOX, constraints=limit)
