"""Resuming a search by giving it the answers that it got before."""

from typing import Any

import numpy as np

from .contents import Leg


def replay(search: Any, leg: Leg) -> bool:
    """Take a new `PhasedSearch` to the end of the leg. False if it proposes any other point."""
    start = checked = 0
    while start < len(leg.numbers):
        first, waiting = search.nfev, search.waiting
        if not len(waiting) or leg.numbers[start] < first:
            return False
        stop = int(leg.numbers.searchsorted(first + len(waiting)))
        whole = slice(checked, leg.whole_numbers.searchsorted(first + len(waiting)))
        proposed = search.run.rows[waiting[leg.whole_numbers[whole] - first]]
        width = search.phase.outputs.shape[1]
        if not np.array_equal(proposed, leg.whole.rows[whole]) or width > leg.outputs.shape[1]:
            return False
        answered = waiting[leg.numbers[start:stop] - first]
        search.finish(answered, leg.outputs[start:stop, :width], leg.seconds[start:stop])
        if len(search.waiting):  # the run was stopped in this batch
            return stop == len(leg.numbers)
        search.step()
        start, checked = stop, whole.stop
    return True
