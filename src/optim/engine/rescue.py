"""A last resort for a constrained search that is running out of budget with nothing feasible.

Ranking alone seldom lands a population on a curved equality. One descent from where the
population has gathered nearly always does.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import boolean, int64, void

from ...numerics.jit import Scalars, kernel, scalars
from ...numerics.linking import call_at, link
from ..local import descent
from ..population import Batch, best_of, progress
from ..problem import Problem
from .driver import close_batch, open_batch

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

    def addresses(self, batch: Batch) -> tuple[int, int]:
        ask = link(descent.ask, self.descent, batch)
        return ask.address, link(descent.tell, self.descent, batch, 0.0).address


@kernel
def step(frame: Any) -> int:
    """`driver.step`, with the descent taking the algorithm's place while it runs."""
    ask, tell, state, run, rescue, descent_ask, descent_tell = frame[0]
    batch, now = run.batch, rescue.now[0]
    if batch.now[0].size and not close_batch(run):
        return 0
    if now.running:
        now.running = call_at(descent_tell, boolean, (rescue.descent, batch, math.inf))
    elif batch.now[0].spent:
        call_at(tell, void, (state, batch))
        if progress(batch) >= _STARTS_AT and run.ledger.best.violations[0] > 0 and not now.begun:
            now.begun = now.running = True
            descent.start(
                rescue.descent, batch.points[best_of(batch, batch.now[0].size, 0.0)], descent.FINE
            )
    if now.running:
        proposed = call_at(descent_ask, int64, (rescue.descent, batch))
    else:
        proposed = call_at(ask, int64, (state, batch))
    return open_batch(run, proposed)
