import moocore
import numpy as np
import pytest
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance

import qevo
from qevo.optim import NSGA2, Problem, functions
from qevo.optim.algorithms.multiobjective.selection import new_pool, select


def ranked(objectives, violations=0.0):
    size, m = objectives.shape
    rng = np.random.default_rng(0)
    problem = Problem(1, size, np.zeros((0, 1)), np.ones(1), 0, rng, n_objectives=m)
    pool = new_pool(problem, 0, size)
    select(pool, np.zeros((size, 1)), objectives, np.zeros(size) + violations)
    return pool


@pytest.mark.parametrize("size", [1, 2, 3, 7, 64, 65, 201])
@pytest.mark.parametrize("m", [2, 3, 6])
def test_fronts_are_moocores_even_with_ties(size, m):
    rng = np.random.default_rng(size)
    objectives = rng.permutation(np.unique(rng.integers(0, 12, (size, m)), axis=0)).astype(float)
    pool = ranked(objectives)
    assert np.array_equal(pool.fronts, moocore.pareto_rank(objectives))
    assert (np.diff(pool.fronts[pool.ranking]) >= 0).all()


def test_a_front_is_ranked_by_pymoos_crowding_distance():
    objectives = np.random.default_rng(0).dirichlet([1, 1, 1], 50) * [1, 1e3, 1e-3]
    distances = calc_crowding_distance(objectives)[ranked(objectives).ranking]
    assert np.array_equal(distances, np.sort(distances)[::-1])


def test_infeasible_members_come_last_by_their_violation():
    objectives = np.array([[0.0, 0], [1, 1], [5, 5], [2, 0], [9, 9]])
    assert ranked(objectives, [3, 1, 0, np.inf, 0]).ranking.tolist() == [2, 4, 1, 0, 3]


@pytest.mark.parametrize("size", [21, 100])
def test_it_reaches_the_front_of_zdt1(size):
    f = functions.get("zdt1", 10)
    options = {"args": f.args, "vectorized": True, "max_evals": 8_000, "seed": 0}
    front = qevo.pareto(f.objective, f.bounds, n_objectives=2, optimizer=NSGA2(size), **options)
    assert moocore.hypervolume(front.F, ref=1) > 0.65  # of 2/3
