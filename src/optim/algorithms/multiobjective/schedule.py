"""Which scalarised searches `auto` has for several objectives, and when each is next due.

After a run, a search waits for a multiple of what the run cost. That multiple grows for as long as
the runs gain less than variation does with as many evaluations.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....numerics.jit import Scalars, inline
from ...problem import Problem
from .. import cma
from .scalarised import AXES, CMA_ES, DESCENT
from .variables import Variables

NO_SEARCH = -1

# As shares of the budget.
_AXES_SHARE, _DESCENT_SHARE, _CMA_ES_SHARE = 0.03, 0.1, 0.2  # the most for one run
_MULTISTART_AT, _CMA_ES_AT = 0.02, 0.2
_ENDS_AT = 0.85  # what is left fills the front
_POSTPONEMENT = 0.3  # of CMA-ES, each time that a run from afar comes to the same front

_LEAST_GRADIENTS, _LEAST_GENERATIONS = 20, 500  # that the budget must afford
_FEW_LEVELS = 4
_SAME = 0.02  # of the front's extent
_MOST_HOPE = 0.05
_WORTH = 0.03  # variation spreads a run's gain along the front, so a run need gain only so much
_BACKOFF = 3.0
_NEVER = 1e18


class Search(NamedTuple):
    """A row of the schedule."""

    method: int
    most: float  # evaluations in a run
    least_wait: float
    most_wait: float = _NEVER
    due: float = 0.0  # evaluations, counted from the start
    objective: int = -1  # the one that it minimises; −1 for random weights
    balanced: bool = True  # the next run has equal weights instead
    is_sum: bool = True  # not the smooth maximum
    scatter: float = 0.0  # start anywhere in this middle share of the box, not at the best member
    kicked: bool = False  # perturb some whole numbers of the start
    size: float = 0.0  # of CMA-ES's population
    wait: float = 0.0


def schedule_for(problem: Problem, variables: Variables, n_free: int) -> Scalars:
    searches = [*_descents(problem, variables, n_free), *_strategies(problem)]
    schedule = np.array(searches, np.dtype(list(Search.__annotations__.items()), align=True))
    schedule["wait"] = schedule["least_wait"]
    return schedule


def _descents(problem: Problem, variables: Variables, n_free: int) -> Iterator[Search]:
    budget, m, step = problem.max_evals, problem.n_objectives, n_free + 3
    if not n_free or budget < _LEAST_GRADIENTS * step:
        return
    if not problem.n_constraints and not len(problem.permutations) and n_free > problem.dim / 2:
        yield Search(AXES, _AXES_SHARE * budget, _NEVER)
    descent = Search(DESCENT, max(_DESCENT_SHARE * budget, 4 * step), _NEVER)
    yield descent
    for k in range(m):
        yield descent._replace(objective=k, least_wait=6 * m)
    descent = descent._replace(is_sum=False)
    yield descent._replace(due=1, least_wait=1)
    descent = descent._replace(balanced=False)
    if len(variables.whole):
        yield descent._replace(kicked=True, due=2, least_wait=2, most_wait=20)
    yield descent._replace(scatter=1, due=_MULTISTART_AT * budget, least_wait=3, most_wait=30)


def _strategies(problem: Problem) -> Iterator[Search]:
    budget, size = problem.max_evals, cma.default_size(problem.dim)
    is_combinatorial = len(problem.permutations) or np.median(problem.levels) <= _FEW_LEVELS
    if budget <= _LEAST_GENERATIONS * size or is_combinatorial:
        return
    most, due = _CMA_ES_SHARE * budget, _CMA_ES_AT * budget
    yield Search(CMA_ES, most, 1, most_wait=6, due=due, scatter=0.4, size=size)
    if problem.n_objectives == 2:  # with more, the corners are too small a part of the front
        for k in range(2):
            yield Search(CMA_ES, most / 2, 6, due=due, objective=k, scatter=0.4, size=size)


@inline
def first_due(schedule: Scalars, spent: int, budget: int) -> int:
    chosen, earliest = NO_SEARCH, spent + 1.0
    for k in range(len(schedule)):
        if schedule[k].due < earliest and spent + 0.3 * schedule[k].most < _ENDS_AT * budget:
            chosen, earliest = k, schedule[k].due
    return chosen


@inline
def deadline_for(schedule: Scalars, k: int, spent: int, budget: int) -> int:
    return math.ceil(min(spent + schedule[k].most, _ENDS_AT * budget))


@inline
def reschedule(
    schedule: Scalars, k: int, gain: float, cost: int, rate: float, spent: int, budget: int
) -> None:
    """After a run of search k. `rate` is variation's mean square gain for one evaluation.

    A gain is NaN while nothing is feasible, and no search waits longer for that.
    """
    search = schedule[k]
    if search.scatter > 0 and abs(gain) < _SAME:
        for other in schedule:
            other.due += _POSTPONEMENT * budget if other.method == CMA_ES else 0.0
    if gain < 0:  # a worse basin shows that there may be a better one too
        gain = min(-gain, _MOST_HOPE) if search.method == CMA_ES else 0.0
    is_wasted = gain**2 <= _WORTH * cost * rate + 1e-10
    search.wait = min(search.wait * _BACKOFF, search.most_wait) if is_wasted else search.least_wait
    search.due, search.balanced = spent + search.wait * cost, False
