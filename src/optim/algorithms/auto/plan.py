"""Auto's plan: which searches may run, in what order, and on which findings.

Cheap searches that can finish a problem outright come first, and each gives up as soon as its
assumption fails. CMA-ES and the evolution then each make a short trial run, and the one that does
better gets the budget. Ever broader searches take what is left, and the last ones polish.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....numerics.jit import Scalars
from ...local import descent
from ...problem import Problem
from ..cma import FULL_UP_TO, affordable_step, default_size, largest_size
from . import evolution

N_METHODS = 6
INITIAL_DESIGN, AXES, LINES, DESCENT, CMA_ES, EVOLUTION = range(N_METHODS)

# Findings, as bits.
GAINED = 1  # the stage before found a new best
RUGGED = 2  # there are hills along straight lines
NO_GRADIENT = 4  # the values are rounded or rough, or the last descent crawled along a kink
HESSIAN = 8  # the last descent learned the curvature around the best point
CMA_ES_LEADS = 16  # its trial run did better than the evolution's
PAUSED = 32  # the evolution has not finished its run

# The most that a stage may spend, as a share of the budget.
_AXES_SHARE, _LARGEST_AXES_SHARE = 0.1, 0.6
_GUESS_SHARE = 0.4  # the descent from x0, or a long one
_DESCENT_SHARE, _MIXED_DESCENT_SHARE, _SQP_SHARE = 0.8, 0.6, 0.2  # the first descent
_REFINING_SHARE, _REFINING_SHARE_BEFORE_TRIAL = 0.5, 0.1  # CMA-ES, going on from a descent
_REFINING_PATIENCE = 0.05
_TRIAL_SHARE, _LARGEST_TRIAL_SHARE, _SMOOTH_TRIAL_SHARE = 0.06, 0.11, 0.4
_NO_GRADIENT_SHARE = 0.75  # CMA-ES, where there is no room for trials
_INTERLUDE_SHARE = 0.18  # a descent while the evolution pauses
_MULTISTART_SHARE, _LONG_MULTISTART_SHARE, _LATE_MULTISTART_SHARE = 0.05, 0.25, 0.1
_SQP_MULTISTART_SHARE, _MIXED_SQP_MULTISTART_SHARE = 0.2, 0.1
_NEIGHBOURS_SHARE = 0.15
_EVOLUTION_SHARE, _CONSTRAINED_EVOLUTION_SHARE = 0.4, 0.45
_POLISH_AT = 0.98  # the global searches end here
_PAUSE_AT = 0.6  # of the evolution's run
_ONE_STEP = 6  # evaluations besides the gradient's, up to the end of a first step

# Evaluations for each variable.
MIN_FOR_LOCAL_SEARCH = 4  # a smaller budget has no axes and no descent
_ENOUGH_FOR_LOCAL_SEARCH = 100  # each of those may take this many, if its share is fewer
_ONE_DESCENT = 50  # about what a descent takes to settle
_LONG_DESCENT = 220  # one that takes more is creeping
_MOST_REFINING = 400  # CMA-ES converges in fewer, unless it is on a kink
_TINY_BUDGET = 15  # CMA-ES has a handful of generations in all, so its population is cut
_MAX_FOR_DIAGONAL_MODEL = 100  # such a surrogate makes a quick start, but misleads a long run
_MAX_FOR_MODEL = 1_000

# The least budgets: in all, and for each variable.
_MIN_FOR_EVOLUTION = 350, 15  # on less, it does worse than a local search
_MIN_FOR_TRIAL = 1_000, 45  # a shorter run says little of a long one

# CMA-ES's first step size σ, as a share of the box.
_WIDE, _GLOBAL, _LOCAL, _NARROW, _POLISH = 0.2, 0.13, 0.1, 0.003, 0.001
# Its population, as a multiple of the default. Each restart doubles the large one, as in IPOP.
_CONSTRAINED, _LARGE, _LARGEST = 2, 10, 160
# Where a run starts: see `Stage.scatter`.
_FROM_BEST, _NEAR_MIDDLE, _FROM_MIDDLE, _FROM_ANYWHERE = 0.0, 0.2, 0.6, 0.8

_MAX_MODEL_WORK = 3e10  # terms³ × evaluations: about a second of fitting
_NEVER = 2**62


class Stage(NamedTuple):
    """A row of the plan."""

    method: int
    most: float = _NEVER  # evaluations
    ends_by: float = _NEVER  # evaluations, counted from the start of the search
    repeats: bool = False  # start again after each run, for as long as there are evaluations left
    patience: float = _NEVER  # evaluations without a new best
    when: int = 0  # skip it without all of these findings
    unless: int = 0  # skip it on any of these
    is_trial: bool = False  # its best point counts toward CMA_ES_LEADS
    resumes: bool = False  # CMA-ES takes up the last descent; the evolution, its own paused run
    pauses_at: float = 1.0  # this share of the way through the evolution's run
    scatter: float = _FROM_BEST  # start anywhere in this middle share of the box
    from_guess: bool = False  # start at x0, though a far point may be better on some plateau
    kicked: bool = False  # perturb some discrete variables of the start
    size: int = 0  # of the population; for the evolution, the least
    sigma: float = 0.0  # CMA-ES's first step size
    modelled: bool = False  # CMA-ES uses the quadratic surrogate


def plan_for(problem: Problem) -> Scalars:
    """A row for each stage that the problem allows."""
    dim, excluded = problem.dim, set()
    if dim > descent.MAX_VARIABLES or problem.max_evals < MIN_FOR_LOCAL_SEARCH * dim:
        excluded |= {AXES, DESCENT}
    if dim <= descent.MAX_VARIABLES and len(problem.x0) and problem.max_evals > dim + _ONE_STEP:
        excluded.discard(DESCENT)  # near a good guess, little else finds a better point
    if not np.isinf(problem.levels).any():
        excluded.add(DESCENT)
    stages = [stage for stage in _stages(problem) if stage.method not in excluded]
    return np.array(stages, np.dtype(list(Stage.__annotations__.items()), align=True))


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
    elif np.isfinite(problem.levels).any():
        yield from _mixed_stages(problem)
    else:
        yield from _continuous_stages(problem)
    for doublings, scatter in enumerate([_FROM_MIDDLE, _FROM_BEST, _FROM_MIDDLE], 1):
        growth = _LARGE * 2**doublings
        yield _cma_es(problem, _GLOBAL, growth)._replace(scatter=scatter)
        yield _multistart(problem, _LATE_MULTISTART_SHARE)._replace(unless=GAINED)
    yield _cma_es(problem, _WIDE, growth=_LARGEST)._replace(scatter=_FROM_MIDDLE, repeats=True)
    yield Stage(DESCENT)
    yield _cma_es(problem, _POLISH)._replace(ends_by=_NEVER, repeats=True)


def _constrained_stages(problem: Problem) -> Iterator[Stage]:
    mixed = np.isfinite(problem.levels).any()
    yield _descent(problem, _SQP_SHARE)._replace(from_guess=len(problem.x0) > 0)
    yield _multistart(problem, _MIXED_SQP_MULTISTART_SHARE if mixed else _SQP_MULTISTART_SHARE)
    if mixed:
        yield _neighbours(problem)
    yield _evolution(problem, _CONSTRAINED_EVOLUTION_SHARE)
    yield Stage(DESCENT)
    if mixed:
        yield _neighbours(problem)
    yield _cma_es(problem, _LOCAL, growth=_CONSTRAINED)


def _mixed_stages(problem: Problem) -> Iterator[Stage]:
    yield from _from_guess(problem)
    yield Stage(AXES, 2 * problem.dim + 4)  # little more than two rounds of probes
    yield _descent(problem, _MIXED_DESCENT_SHARE)
    yield _cma_es(problem, _WIDE)
    yield _multistart(problem, _MULTISTART_SHARE)
    yield _neighbours(problem)
    yield _evolution(problem, _EVOLUTION_SHARE)
    yield Stage(DESCENT)
    yield _neighbours(problem)
    yield from _broad_stages(problem)


def _continuous_stages(problem: Problem) -> Iterator[Stage]:
    dim, budget = problem.dim, problem.max_evals
    can_evolve = budget >= _least(dim, _MIN_FOR_EVOLUTION)
    trial_share = max(_TRIAL_SHARE, _least(dim, _MIN_FOR_TRIAL) / budget)
    has_trials = trial_share <= _LARGEST_TRIAL_SHARE
    yield from _from_guess(problem)
    if dim > FULL_UP_TO and not len(problem.x0):  # among so many, a weak coupling passes for none
        if budget >= _ONE_DESCENT * dim:  # on less, the descent needs these evaluations
            yield Stage(AXES, 3 * (dim + 1))
        yield _descent(problem, _DESCENT_SHARE)
    enough = min(_LARGEST_AXES_SHARE * budget, _ENOUGH_FOR_LOCAL_SEARCH * dim)
    yield Stage(AXES, max(_AXES_SHARE * budget, enough))
    if can_evolve and not len(problem.x0):  # a guess says which valley is wanted
        yield Stage(LINES)
    longest = max(_GUESS_SHARE, _LONG_DESCENT * dim / budget)
    yield _descent(problem, min(_DESCENT_SHARE, longest))._replace(unless=RUGGED)
    local = _cma_es(problem, _LOCAL)
    if has_trials:  # first, as it may show that the descent's valley is not worth refining
        yield _evolution(problem, trial_share)._replace(is_trial=True)
    if dim <= FULL_UP_TO:  # where differences are too coarse to go further
        share = _REFINING_SHARE_BEFORE_TRIAL if has_trials else _REFINING_SHARE
        most = min(share * budget, _MOST_REFINING * dim)
        patience = max(_REFINING_PATIENCE * budget, 25 * dim)
        yield local._replace(most=most, patience=patience, when=HESSIAN, resumes=True)

    if has_trials:
        yield from _other_trials(problem, trial_share)
    elif can_evolve:
        yield local._replace(most=_NO_GRADIENT_SHARE * budget, when=NO_GRADIENT, unless=RUGGED)
    else:
        yield local
        yield _multistart(problem, _MULTISTART_SHARE)
    if can_evolve:
        yield _evolution(problem, 1.0)._replace(unless=CMA_ES_LEADS, pauses_at=_PAUSE_AT)
        yield Stage(DESCENT, min(_INTERLUDE_SHARE * budget, _ONE_DESCENT * dim), when=PAUSED)
        yield _evolution(problem, 1.0)._replace(when=PAUSED, resumes=True)
        yield Stage(DESCENT, unless=CMA_ES_LEADS)
    yield from _broad_stages(problem)
    yield _evolution(problem, _EVOLUTION_SHARE)


def _from_guess(problem: Problem) -> Iterator[Stage]:
    """Improve on x0 before exploring."""
    if len(problem.x0):
        dim = problem.dim
        least = _ENOUGH_FOR_LOCAL_SEARCH * dim if dim > FULL_UP_TO else dim + _ONE_STEP
        yield Stage(DESCENT, max(_GUESS_SHARE * problem.max_evals, least), from_guess=True)


def _other_trials(problem: Problem, share: float) -> Iterator[Stage]:
    """Whole runs, though short: the first part of a long run favours the greedier search."""
    budget, local = problem.max_evals, _cma_es(problem, _LOCAL)._replace(is_trial=True)
    yield local._replace(most=_SMOOTH_TRIAL_SHARE * budget, when=HESSIAN)
    # Not from the best point, which would give it the evolution's result as a head start.
    yield local._replace(most=share * budget, unless=HESSIAN, scatter=_NEAR_MIDDLE)
    if _MULTISTART_SHARE * budget >= _ONE_DESCENT * problem.dim:
        yield _multistart(problem, _MULTISTART_SHARE)
        yield _multistart(problem, _LONG_MULTISTART_SHARE)._replace(when=GAINED)


def _broad_stages(problem: Problem) -> Iterator[Stage]:
    yield _cma_es(problem, _GLOBAL, growth=_LARGE)
    yield _multistart(problem, _LONG_MULTISTART_SHARE)._replace(unless=GAINED)
    yield _cma_es(problem, _NARROW)


def _least(dim: int, minima: tuple[int, int]) -> int:
    return max(minima[0], minima[1] * dim)


def _descent(problem: Problem, share: float) -> Stage:
    return Stage(DESCENT, max(share * problem.max_evals, _ENOUGH_FOR_LOCAL_SEARCH * problem.dim))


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


def _evolution(problem: Problem, share: float) -> Stage:
    return _global_stage(EVOLUTION, problem, share)._replace(size=evolution.MIN_SIZE)


def _global_stage(method: int, problem: Problem, share: float) -> Stage:
    return Stage(method, most=share * problem.max_evals, ends_by=_POLISH_AT * problem.max_evals)
