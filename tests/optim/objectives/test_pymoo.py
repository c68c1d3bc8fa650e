import itertools

import numpy as np
import pytest
from pymoo.core import variable
from pymoo.core.problem import ElementwiseProblem, Problem
from pymoo.problems.single.flowshop_scheduling import create_random_flowshop_problem
from pymoo.problems.single.traveling_salesman import create_random_tsp_problem

import qevo
from qevo.optim import Real

OPTIONS = {"max_evals": 500, "seed": 0}


class Bowl(Problem):
    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = ((x - 2.6) ** 2).sum(axis=1)


class Mixed(ElementwiseProblem):
    def __init__(self):
        variables = {
            "on": variable.Binary(),
            "kind": variable.Choice(options=["a", "b"]),
            "count": variable.Integer(bounds=(0, 9)),
            "size": variable.Real(bounds=(0, 5)),
        }
        super().__init__(vars=variables, n_ieq_constr=1)

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = abs(x["count"] - 2.6) + x["size"] - x["on"] + (x["kind"] == "a")
        out["G"] = 1 - x["size"]


@pytest.mark.parametrize("bounds", [None, [(0, 10)] * 2, [Real(0.5, 7.5)] * 2])
@pytest.mark.parametrize(("vtype", "best"), [(int, 3), (np.uint8, 3), (bool, 1), (float, 2.6)])
def test_the_variables_keep_the_problems_type(vtype, best, bounds):
    problem = Bowl(n_var=2, xl=0, xu=10, vtype=vtype)
    result = qevo.minimize(problem, bounds, **OPTIONS)
    assert result.x == pytest.approx([best] * 2, abs=1e-4)
    assert result.fun == problem.evaluate(result.x)[0]


@pytest.mark.parametrize(("bounds", "count"), [(None, 3), ({"count": (4.5, 8)}, 5)])
def test_mixed_variables_give_a_dict(bounds, count):
    result = qevo.minimize(Mixed(), bounds, **OPTIONS)
    assert result.x == {"on": True, "kind": "b", "count": count, "size": pytest.approx(1, 1e-3)}
    assert result.fun == Mixed().evaluate([result.x])[0].item()


def test_permutation_problems_are_known_by_name_or_by_their_bounds():
    for problem in (create_random_flowshop_problem(3, 5, seed=1), create_random_tsp_problem(5)):
        every_order = np.array(list(itertools.permutations(range(5))))
        assert qevo.minimize(problem, **OPTIONS).fun == problem.evaluate(every_order).min()
        with pytest.raises(ValueError, match="permutation"):
            qevo.minimize(problem, [(0, 4)] * problem.n_var)
    ambiguous = Bowl(n_var=5, xl=0, xu=4, vtype=int)
    with pytest.raises(ValueError, match=r"permutation.*bounds=\[\(0, 4\)\] \* 5"):
        qevo.minimize(ambiguous)
    assert sorted(qevo.minimize(ambiguous, qevo.Permutation(5), **OPTIONS).x) == [0, 1, 2, 3, 4]
    assert qevo.minimize(ambiguous, [(0, 4)] * 5, **OPTIONS).x.tolist() == [3] * 5


def test_an_elementwise_problem_is_stopped_between_its_points():
    assert qevo.minimize(Mixed(), optimizer="lshade", max_time=0).nfev == 1
