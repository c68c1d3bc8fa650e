"""Auto's schedule: which search runs when, from the dimension, the budget and the variables.

Cheap searches that can finish a problem outright come first, and each gives up as soon as its
assumption fails. Ever broader ones follow, and the last evaluations polish the best point.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....numerics.jit import Scalars
from ...local import descent
from ...optimizer import Problem
from .. import lshade
from ..cma import FULL_UP_TO, affordable_step, default_size, largest_size

OPENING, AXES, DESCENT, STRATEGY, EVOLUTION = range(5)

_MODEL_WORK = 3e10  # terms³ × evaluations: about a second of fitting
_NEVER = 2**62


class Stage(NamedTuple):
    method: int
    most: float = _NEVER  # evaluations
    ends_by: float = _NEVER  # evaluations, counted from the start of the search
    repeats: bool = False  # start again after each run, for as long as there are evaluations left
    only_if_stuck: bool = False  # skip it if the stage before found a new best
    scatter: float = 0.0  # start anywhere in this middle share of the box; 0 is from the best
    kicked: bool = False  # move some discrete variables of the start
    size: int = 0
    sigma: float = 0.0
    modelled: bool = False


def plan_for(problem: Problem) -> Scalars:
    """A row for each stage that the problem allows."""
    continuous, barred = np.isinf(problem.levels), set()
    if problem.dim > descent.MOST_VARIABLES or problem.max_evals < 4 * problem.dim:
        barred |= {AXES, DESCENT}
    if not continuous.any():
        barred.add(DESCENT)
    stages = [stage for stage in _stages(problem) if stage.method not in barred]
    return np.array(stages, np.dtype(list(Stage.__annotations__.items()), align=True))


def model_terms(problem: Problem) -> int:
    """A model saves evaluations and costs time, so it is used only when they are scarce."""
    dim, budget = problem.dim, problem.max_evals
    if problem.n_constraints or dim > FULL_UP_TO or budget > 1_000 * dim:
        return 0
    choices = [(dim + 1) * (dim + 2) // 2]
    if budget <= 100 * dim:  # a diagonal model makes a quick start, but misleads a long run
        choices.append(2 * dim + 1)
    return next((terms for terms in choices if terms**3 * budget <= _MODEL_WORK), 0)


def _stages(problem: Problem) -> Iterator[Stage]:
    dim, budget = problem.dim, problem.max_evals
    small, polish_at = default_size(dim), 0.98 * budget
    continuous = np.isinf(problem.levels).all()

    def strategy(growth: int, sigma: float, **options: float) -> Stage:
        size = min(growth * small, max(small, largest_size(problem)))
        if budget <= 15 * dim:  # a handful of generations in all: make it a few more
            size = max(4, small // 3 * 2)
        modelled = size < 2 * small and model_terms(problem) > 0
        stage = Stage(
            STRATEGY,
            ends_by=polish_at,
            size=size,
            sigma=sigma * affordable_step(problem),
            modelled=modelled,
        )
        return stage._replace(**options)  # type: ignore[arg-type]

    def hops(share: float, only_if_stuck: bool = False) -> Stage:
        """Descents from anywhere, for objectives whose basins give no hint of each other."""
        return Stage(DESCENT, share * budget, polish_at, True, only_if_stuck, scatter=0.8)

    # The best point's discrete neighbours, each with its continuous variables set afresh.
    neighbours = [] if continuous else [Stage(DESCENT, 0.15 * budget, polish_at, True, kicked=True)]

    def evolution(share: float) -> Stage:
        size = lshade.default_size(problem, share * budget)
        return Stage(EVOLUTION, share * budget, polish_at, size=size)

    yield Stage(OPENING)
    if problem.n_constraints:
        yield from (Stage(DESCENT, 0.2 * budget), hops(0.2 if continuous else 0.1), *neighbours)
        yield from (evolution(0.45), Stage(DESCENT), *neighbours, strategy(2, 0.1))
    else:
        sweep = max(0.1 * budget, min(0.6 * budget, 100 * dim)) if continuous else 2 * dim + 4
        yield from (Stage(AXES, sweep), Stage(DESCENT, max(0.6 * budget, 100 * dim)))
        yield from (strategy(1, 0.1 if continuous else 0.2), hops(0.04))
        if not continuous:
            yield from (*neighbours, evolution(0.4), Stage(DESCENT), *neighbours)
        yield from (strategy(10, 0.13), hops(0.25, only_if_stuck=True), strategy(1, 0.003))
        if continuous:
            yield evolution(0.4)
    for growth, scatter in (20, 0.6), (40, 0.0), (80, 0.6):
        yield from (strategy(growth, 0.13, scatter=scatter), hops(0.1, only_if_stuck=True))
    yield strategy(160, 0.2, scatter=0.6, repeats=True)
    yield Stage(DESCENT)
    yield strategy(1, 0.001, ends_by=_NEVER, repeats=True)
