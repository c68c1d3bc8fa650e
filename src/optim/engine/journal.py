"""The table of a search's evaluations, which the driver fills up to a limit."""

import math
from typing import NamedTuple

import numpy as np

from ...numerics.jit import Floats, Scalars, inline, scalars
from ...numerics.lanes import flat
from ...numerics.linalg import copy
from ..population import Population, standing
from ..saving.evaluations import Evaluations

# Writing to new memory would show in the time of a compiled search, so that keeps less.
KEPT_BYTES, KEPT_BYTES_IF_COMPILED = 100_000_000, 4_000_000


class Journal(NamedTuple):
    """Once it is full, its last row follows the best point."""

    rows: Floats
    outputs: Floats
    seconds: Floats
    now: Scalars

    @classmethod
    def empty(cls, capacity: int = 0, columns: int = 0, width: int = 0) -> "Journal":
        """The system gives memory only to the pages that are written."""
        rows, outputs = np.empty((capacity + 1, columns)), np.empty((capacity + 1, width))
        now = scalars(count=0, best_violation=math.nan, best_value=math.nan)
        return cls(rows, outputs, np.empty(capacity + 1), now)

    @property
    def is_full(self) -> bool:
        return self.now["count"].item() >= len(self.rows) - 1

    def parts(self, errors: dict[bytes, str], is_final: bool) -> list[Evaluations]:
        """Views of the rows that will not change. At the end, a few do not hold on to the rest."""
        table = Evaluations(self.rows, self.outputs, self.seconds, errors)
        count, last = self.now["count"].item(), len(self.rows) - 1
        if count > last:
            return [table[:last], table[[last]]]
        return [table[np.arange(count)] if is_final and count < last // 2 else table[:count]]


@inline
def write(
    journal: Journal, scored: Population, outputs: Floats, seconds: Floats, best: Population
) -> None:
    """Add rows that the ledger has just recorded."""
    if not journal.rows.shape[1]:
        return
    now, last = journal.now[0], len(journal.rows) - 1
    start = min(now.count, last)
    count = min(len(scored.points), last - start)
    if count:
        copy(flat(journal.rows[start : start + count]), flat(scored.points))
        copy(flat(journal.outputs[start : start + count]), flat(outputs))
        copy(journal.seconds[start : start + count], seconds)
        now.count += count
    if standing(best, 0, 0.0) != (now.best_violation, now.best_value):
        now.best_violation, now.best_value = standing(best, 0, 0.0)
        for i in range(len(scored.points) if count < len(scored.points) else 0):
            if standing(scored, i, 0.0) == standing(best, 0, 0.0):
                if i >= count:
                    copy(journal.rows[last], scored.points[i])
                    copy(journal.outputs[last], outputs[i])
                    journal.seconds[last], now.count = seconds[i], last + 1
                break
