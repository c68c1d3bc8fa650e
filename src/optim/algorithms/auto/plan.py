"""Auto's schedule: which search runs when, from the dimension, the budget and the variables.

Cheap searches that can finish a problem outright come first, and each gives up as soon as its
assumption fails. Ever broader ones follow, and the last evaluations polish the best point.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....numerics.jit import Scalars
from ...local import descent
from ...problem import Problem
from .. import lshade
from ..cma import FULL_UP_TO, affordable_step, default_size, largest_size

INITIAL_DESIGN, AXES, DESCENT, CMA_ES, L_SHADE = range(5)

# The most that a stage may spend, as a share of the budget.
_AXES_SHARE = 0.1
_GUESS_SHARE = 0.4  # the descent from x0
_DESCENT_SHARE, _SQP_SHARE = 0.6, 0.2  # the first descent, without and with constraints
_MULTISTART_SHARE, _MULTISTART_SHARE_IF_STUCK, _LATE_MULTISTART_SHARE = 0.04, 0.25, 0.1
_SQP_MULTISTART_SHARE, _MIXED_SQP_MULTISTART_SHARE = 0.2, 0.1
_NEIGHBOURS_SHARE = 0.15
_L_SHADE_SHARE, _CONSTRAINED_L_SHADE_SHARE = 0.4, 0.45
_POLISH_AT = 0.98  # the global searches end here
_ONE_STEP = 6  # evaluations besides the gradient's, up to the end of a first step

# Evaluations for each variable.
_MIN_FOR_LOCAL_SEARCH = 4  # a smaller budget has no axes and no descent
_ENOUGH_FOR_LOCAL_SEARCH = 100  # each of those may take this many, if its share is fewer
_TINY_BUDGET = 15  # CMA-ES has a handful of generations in all, so its population is cut
_MAX_FOR_DIAGONAL_MODEL = 100  # such a surrogate makes a quick start, but misleads a long run
_MAX_FOR_MODEL = 1_000

# CMA-ES's first step size σ, as a share of the box.
_WIDE, _GLOBAL, _LOCAL, _NARROW, _POLISH = 0.2, 0.13, 0.1, 0.003, 0.001
# Its population, as a multiple of the default. Each restart doubles the large one, as in IPOP.
_CONSTRAINED, _LARGE, _LARGEST = 2, 10, 160
# Where a run starts: see `Stage.scatter`.
_FROM_BEST, _FROM_MIDDLE, _FROM_ANYWHERE = 0.0, 0.6, 0.8

# Bayesian optimisation takes milliseconds a point, and leads only while that saves evaluations.
_MOST_KRIGING_EVALS, _MOST_KRIGING_VARIABLES, _MOST_KRIGING_CONSTRAINTS = 200, 30, 40
_MANY_FOR_KRIGING = 10  # continuous variables
_LEAST_KRIGING, _MIXED_KRIGING_UP_TO, _CONTINUOUS_KRIGING_UP_TO = 10, 250, 60  # for each variable

_MAX_MODEL_WORK = 3e10  # terms³ × evaluations: about a second of fitting
_NEVER = 2**62


class Stage(NamedTuple):
    """A row of the plan."""

    method: int
    most: float = _NEVER  # evaluations
    ends_by: float = _NEVER  # evaluations, counted from the start of the search
    repeats: bool = False  # start again after each run, for as long as there are evaluations left
    only_if_stuck: bool = False  # skip it if the stage before found a new best
    scatter: float = _FROM_BEST  # start anywhere in this middle share of the box
    from_guess: bool = False  # start at x0, though a far point may be better on some plateau
    kicked: bool = False  # perturb some discrete variables of the start
    size: int = 0  # of the population
    sigma: float = 0.0  # CMA-ES's first step size
    modelled: bool = False  # CMA-ES uses the quadratic surrogate


def plan_for(problem: Problem) -> Scalars:
    """A row for each stage that the problem allows."""
    dim, excluded = problem.dim, set()
    if dim > descent.MAX_VARIABLES or problem.max_evals < _MIN_FOR_LOCAL_SEARCH * dim:
        excluded |= {AXES, DESCENT}
    if dim <= descent.MAX_VARIABLES and len(problem.x0) and problem.max_evals > dim + _ONE_STEP:
        excluded.discard(DESCENT)  # near a good guess, little else finds a better point
    if not np.isinf(problem.levels).any():
        excluded.add(DESCENT)
    stages = [stage for stage in _stages(problem) if stage.method not in excluded]
    return np.array(stages, np.dtype(list(Stage.__annotations__.items()), align=True))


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
        return budget if budget < least + _MIN_FOR_LOCAL_SEARCH * dim else least
    most = _MOST_KRIGING_EVALS
    return min(budget, int(np.interp(budget, [most, max(largest, most + 1)], [most, least])))


def _descent_is_quicker(problem: Problem) -> bool:
    """It is from a guess, and where the budget is too small to model so many variables."""
    continuous = np.count_nonzero(np.isinf(problem.levels))
    has_guess = len(problem.x0) > 0 and not len(problem.known.points)
    if continuous == problem.dim:
        return has_guess or not problem.n_constraints
    if problem.n_constraints or continuous < 2 * (problem.dim - continuous):
        return False
    too_many = continuous >= _MANY_FOR_KRIGING and problem.max_evals < _LEAST_KRIGING * problem.dim
    return has_guess or too_many


def model_terms(problem: Problem) -> int:
    """A surrogate saves evaluations and costs time, so it is used only when they are scarce."""
    dim, budget = problem.dim, problem.max_evals
    if problem.n_constraints or dim > FULL_UP_TO or budget > _MAX_FOR_MODEL * dim:
        return 0
    full, diagonal = (dim + 1) * (dim + 2) // 2, 2 * dim + 1
    choices = [full, diagonal] if budget <= _MAX_FOR_DIAGONAL_MODEL * dim else [full]
    return next((terms for terms in choices if terms**3 * budget <= _MAX_MODEL_WORK), 0)


def _stages(problem: Problem) -> Iterator[Stage]:
    yield Stage(INITIAL_DESIGN)
    if problem.n_constraints:
        yield from _constrained_stages(problem)
    else:
        yield from _unconstrained_stages(problem)
    for doublings, scatter in enumerate([_FROM_MIDDLE, _FROM_BEST, _FROM_MIDDLE], 1):
        growth = _LARGE * 2**doublings
        yield _cma_es(problem, _GLOBAL, growth)._replace(scatter=scatter)
        yield _multistart(problem, _LATE_MULTISTART_SHARE)._replace(only_if_stuck=True)
    yield _cma_es(problem, _WIDE, growth=_LARGEST)._replace(scatter=_FROM_MIDDLE, repeats=True)
    yield Stage(DESCENT)
    yield _cma_es(problem, _POLISH)._replace(ends_by=_NEVER, repeats=True)


def _constrained_stages(problem: Problem) -> Iterator[Stage]:
    mixed = np.isfinite(problem.levels).any()
    enough = _ENOUGH_FOR_LOCAL_SEARCH * problem.dim
    yield Stage(
        DESCENT, max(_SQP_SHARE * problem.max_evals, enough), from_guess=len(problem.x0) > 0
    )
    yield _multistart(problem, _MIXED_SQP_MULTISTART_SHARE if mixed else _SQP_MULTISTART_SHARE)
    if mixed:
        yield _neighbours(problem)
    yield _l_shade(problem, _CONSTRAINED_L_SHADE_SHARE)
    yield Stage(DESCENT)
    if mixed:
        yield _neighbours(problem)
    yield _cma_es(problem, _LOCAL, growth=_CONSTRAINED)


def _unconstrained_stages(problem: Problem) -> Iterator[Stage]:
    dim, budget, mixed = problem.dim, problem.max_evals, np.isfinite(problem.levels).any()
    enough = _ENOUGH_FOR_LOCAL_SEARCH * dim
    if len(problem.x0):  # improve on the guess before exploring
        least = enough if dim > FULL_UP_TO else dim + _ONE_STEP  # a guess may be a poor one
        yield Stage(DESCENT, max(_GUESS_SHARE * budget, least), from_guess=True)
    elif dim > FULL_UP_TO and not mixed:  # among so many, a weak coupling passes for none
        yield Stage(AXES, 3 * (dim + 1))
        yield Stage(DESCENT, max(_DESCENT_SHARE * budget, enough))
    if mixed:  # little more than two rounds of probes
        yield Stage(AXES, 2 * dim + 4)
    else:
        yield Stage(AXES, max(_AXES_SHARE * budget, min(_DESCENT_SHARE * budget, enough)))
    yield Stage(DESCENT, max(_DESCENT_SHARE * budget, enough))
    yield _cma_es(problem, _WIDE if mixed else _LOCAL)
    yield _multistart(problem, _MULTISTART_SHARE)
    if mixed:
        yield _neighbours(problem)
        yield _l_shade(problem, _L_SHADE_SHARE)
        yield Stage(DESCENT)
        yield _neighbours(problem)
    yield _cma_es(problem, _GLOBAL, growth=_LARGE)
    yield _multistart(problem, _MULTISTART_SHARE_IF_STUCK)._replace(only_if_stuck=True)
    yield _cma_es(problem, _NARROW)
    if not mixed:
        yield _l_shade(problem, _L_SHADE_SHARE)


def _cma_es(problem: Problem, sigma: float, growth: int = 1) -> Stage:
    """A run with `growth` times the default population, as far as the budget allows."""
    default = default_size(problem.dim)
    size = min(growth * default, max(default, largest_size(problem)))
    if problem.max_evals <= _TINY_BUDGET * problem.dim:
        size = max(4, default // 3 * 2)
    return Stage(
        CMA_ES,
        ends_by=_POLISH_AT * problem.max_evals,
        size=size,
        sigma=sigma * affordable_step(problem),
        modelled=size < 2 * default and model_terms(problem) > 0,
    )


def _multistart(problem: Problem, share: float) -> Stage:
    """Descents from anywhere, for objectives whose basins give no hint of each other."""
    return _global_stage(DESCENT, problem, share)._replace(repeats=True, scatter=_FROM_ANYWHERE)


def _neighbours(problem: Problem) -> Stage:
    """The best point's discrete neighbours, each with its continuous variables optimised again."""
    return _global_stage(DESCENT, problem, _NEIGHBOURS_SHARE)._replace(repeats=True, kicked=True)


def _l_shade(problem: Problem, share: float) -> Stage:
    size = lshade.default_size(problem, share * problem.max_evals)
    return _global_stage(L_SHADE, problem, share)._replace(size=size)


def _global_stage(method: int, problem: Problem, share: float) -> Stage:
    return Stage(method, most=share * problem.max_evals, ends_by=_POLISH_AT * problem.max_evals)
