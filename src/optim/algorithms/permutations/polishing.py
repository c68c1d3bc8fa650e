"""Annealing with continuous variables: late in each round, a descent refines the best point's."""

import math
from typing import NamedTuple

from ....numerics.jit import Scalars, kernel
from ...local import descent
from ...population import Batch, keep_best
from . import chain

_DESCENTS_AT = (0.7, 0.9)  # of a round; earlier, they would tie the search to one permutation


class Polished(NamedTuple):
    chain: chain.Chain
    descent: descent.Descent
    now: Scalars


@kernel
def ask(state: Polished, batch: Batch) -> int:
    if state.now[0].descending:
        return descent.ask(state.descent, batch)
    return chain.ask(state.chain, batch)


@kernel
def tell(state: Polished, batch: Batch) -> None:
    now, best, before = state.now[0], state.chain.best, state.chain.now[0].progress
    if now.descending:
        keep_best(best, batch, 0.0)
        now.descending = descent.tell(state.descent, batch, math.inf)
        if not now.descending:
            chain.go_to(state.chain, best, 0)
        return
    chain.tell(state.chain, batch)
    for share in _DESCENTS_AT:
        if before < share <= state.chain.now[0].progress and not state.chain.now[0].suspects_noise:
            now.descending = True
            descent.start(state.descent, best.points[0], descent.FINE)
