"""A last resort for a constrained search that is running out of budget with nothing feasible.

Ranking alone seldom lands a population on a curved equality. One descent from where the
population has gathered nearly always does.
"""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Scalars, inline, scalars
from ..local import descent
from ..population import Batch, Population, best_of, progress
from ..problem import Problem

_STARTS_AT = 0.9  # of the budget


class Rescue(NamedTuple):
    descent: descent.Descent
    now: Scalars

    @classmethod
    def of(cls, problem: Problem) -> "Rescue | None":
        free = np.flatnonzero(np.isinf(problem.levels))
        if problem.n_objectives > 1:
            return None
        if not problem.n_constraints or not 0 < len(free) <= descent.MAX_VARIABLES:
            return None
        return cls(descent.new_descent(problem, free), scalars(begun=False, running=False))


@inline
def is_running(rescue: Rescue | None) -> bool:
    return False if rescue is None else rescue.now[0].running


@inline
def begin_if_due(rescue: Rescue | None, batch: Batch, best: Population) -> None:
    if rescue is not None:
        now = rescue.now[0]
        if progress(batch) >= _STARTS_AT and best.violations[0] > 0 and not now.begun:
            now.begun = now.running = True
            start = batch.points[best_of(batch, batch.now[0].size, 0.0)]
            descent.start(rescue.descent, start, descent.FINE)


@inline
def ask(rescue: Rescue | None, batch: Batch) -> int:
    return 0 if rescue is None else descent.ask(rescue.descent, batch)


@inline
def tell(rescue: Rescue | None, batch: Batch) -> None:
    if rescue is not None:
        rescue.now[0].running = descent.tell(rescue.descent, batch, math.inf)
