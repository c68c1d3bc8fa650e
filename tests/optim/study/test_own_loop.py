import copy
import pickle
from contextlib import suppress

import numpy as np
import pytest
from scipy.optimize import differential_evolution

from qevo.optim import Integer, functions
from qevo.optim.functions import Function
from qevo.optim.study.own_loop import CountedObjective, run_own_loop
from qevo.optim.study.peers import scipy_de


def counting(calls, **options):
    def objective(x):
        calls.append(x @ x)
        return calls[-1]

    return Function("bowl", objective, [(-5, 5)] * 2, **options)


def endless(f, bounds, max_evals, seed):
    rng = np.random.default_rng(seed)
    while True:
        with suppress(Exception):
            f(rng.uniform(*np.transpose(bounds)))


def in_batches(f, bounds, max_evals, seed):
    while True:
        assert f(np.random.default_rng(seed).random((7, 2))).shape == (7,)


def wrapping(f, bounds, max_evals, seed):
    try:
        endless(f, bounds, max_evals, seed)
    except BaseException as error:
        raise RuntimeError("as a C++ library would") from error


@pytest.mark.parametrize("loop", [endless, in_batches, wrapping])
def test_a_loop_is_cut_off_at_the_budget(loop):
    calls = []
    result = run_own_loop(loop, counting(calls), 100, 0).result()
    assert result.nfev == len(calls) == 100
    assert result.history.at(np.arange(1, 101)).tolist() == np.minimum.accumulate(calls).tolist()


def test_only_evaluated_points_inside_the_box_count():
    def boastful(f, bounds, max_evals, seed):
        assert bounds == [(1, 9), (1, 2)]
        point = np.array([2.6, -50.0])
        f([np.nan, 1.0]), f(point)
        assert point.tolist() == [2.6, -50.0]
        return np.zeros(2), -1e9

    result = run_own_loop(boastful, Function("sum", sum, [Integer(1, 9), (1, 2)]), 10, 0).result()
    assert (result.x.tolist(), result.fun, result.nfev) == ([3, 1], 4, 2)


def test_the_starting_point_is_evaluated_first():
    result = run_own_loop(endless, counting([], x0=[0.0, 0.0]), 20, 0).result()
    assert (result.history.at(1), result.nfev) == (0, 20)


def test_infeasible_points_rank_last_by_their_violation():
    f = CountedObjective(Function("c", lambda x: (x[0], [1 - x[0]]), [(0, 9)], n_constraints=1), 9)
    assert f([0.0]) > f([0.5]) > f([9.0]) == 9
    assert f.with_constraints([3.0]) == (3, [-2])
    assert (f.result().fun, f.nfev) == (3, 4)


def test_scipy_de_is_scipys_own_run():
    ours, theirs = [], []
    run_own_loop(scipy_de(), counting(ours), 200, 3)
    differential_evolution(counting(theirs).objective, [(-5, 5)] * 2, seed=3, maxiter=10)
    assert ours == theirs[:200]


def test_scipy_de_handles_constraints_at_one_evaluation_a_point():
    truss, points = functions.get("three-bar-truss"), []
    noted = Function(
        "t", lambda x: points.append(tuple(x)) or truss(x), truss.bounds, n_constraints=3
    )
    result = run_own_loop(scipy_de(polish=False, tol=0), noted, 1_500, 0).result()
    assert result.nfev == len(set(points)) == 1_500
    assert truss.optimum <= result.fun < truss.optimum + 0.01


def test_f_is_never_counted_in_two_places():
    f = CountedObjective(counting([]), 5)
    copy.deepcopy(f)([0, 0])
    assert f.nfev == 1
    with pytest.raises(TypeError, match="cannot be sent to other processes"):
        pickle.dumps(f)
