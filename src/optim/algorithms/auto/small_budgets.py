"""When Auto begins with Bayesian optimisation, and for how long."""

import numpy as np

from ...problem import Problem
from .plan import MIN_FOR_LOCAL_SEARCH

# Bayesian optimisation takes milliseconds a point, and leads only while that saves evaluations.
_MOST_KRIGING_EVALS, _MOST_KRIGING_VARIABLES, _MOST_KRIGING_CONSTRAINTS = 200, 30, 40
_MANY_FOR_KRIGING = 10  # continuous variables
_LEAST_KRIGING, _MIXED_KRIGING_UP_TO, _CONTINUOUS_KRIGING_UP_TO = 10, 500, 60  # for each variable


def kriging_evals(problem: Problem) -> int:
    """How many evaluations go to Bayesian optimisation, before the plan goes on from its best.

    It leads on mixed and on constrained spaces. Its share shrinks as the budget grows, and ends
    where the plan alone does as well.
    """
    dim, budget, least = problem.dim, problem.max_evals, _LEAST_KRIGING * (problem.dim + 1)
    mixed = np.isfinite(problem.levels).any()
    largest = dim * (_MIXED_KRIGING_UP_TO if mixed else _CONTINUOUS_KRIGING_UP_TO)
    if problem.asynchronous:  # it would choose every point, too slowly for a hundred workers
        largest = min(largest, 2 * _MOST_KRIGING_EVALS)
    if (
        budget > max(largest, _MOST_KRIGING_EVALS)
        or _descent_is_quicker(problem)
        or dim > _MOST_KRIGING_VARIABLES
        or problem.n_constraints > _MOST_KRIGING_CONSTRAINTS
    ):
        return 0
    if not mixed:  # a descent finds the last digits
        return budget if budget < least + MIN_FOR_LOCAL_SEARCH * dim else least
    most = _MOST_KRIGING_EVALS
    return min(budget, int(np.interp(budget, [most, max(largest, most + 1)], [most, least])))


def _descent_is_quicker(problem: Problem) -> bool:
    """It is from a guess, and where the budget is too small to model so many variables."""
    continuous = int(np.isinf(problem.levels).sum())
    has_guess = len(problem.x0) > 0 and not len(problem.known.points)
    if continuous == problem.dim:
        return has_guess or not problem.n_constraints
    if problem.n_constraints or continuous < 2 * (problem.dim - continuous):
        return False
    too_many = continuous >= _MANY_FOR_KRIGING and problem.max_evals < _LEAST_KRIGING * problem.dim
    return has_guess or too_many
