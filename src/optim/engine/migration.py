"""The part of a checkpoint that every release can read, whatever its algorithms have become."""

import numpy as np

from ..invariants import all_hold
from ..population import Population
from .records import Ledger, record
from .visited import Visited


def restore_records(saved: np.ndarray, ledger: Ledger, visited: Visited, budget: int) -> None:
    """The best point, the history and the points visited, with those of an unfinished batch.

    A damaged file gives a ValueError or an IndexError.
    """
    arrays = {f"ledger.best.{name}": array for name, array in ledger.best._asdict().items()}
    arrays |= {
        f"ledger.{name}": getattr(ledger, name) for name in ("history_nfev", "history_best", "now")
    }
    arrays |= {
        f"visited.{name}": getattr(visited, name)
        for name in ("keys", "used", "values", "violations")
    }
    for name, array in arrays.items():
        stored = saved[f"run.{name}"]
        np.copyto(array[: len(stored)] if "history" in name else array, stored, "no")
    spent, size = ledger.now["nfev"].item(), saved["run.batch.now"]["size"].item()
    if not (0 <= spent <= spent + size <= budget and all_hold(ledger.invariants(spent))):
        raise ValueError("the counts are not sound")

    finished = saved["run.finished"][:size].astype(bool)
    rows, outputs = (
        saved[name][:size][finished].astype(float) for name in ("run.rows", "run.batch.outputs")
    )
    if rows.shape[1:] != ledger.best.points.shape[1:] or outputs.ndim != 2 or not outputs.shape[1]:
        raise ValueError("the batch has another shape")
    scored = Population.of(rows)
    record(ledger, scored, outputs)
    if len(visited.keys):
        slots = saved["run.visited.evaluated"][:size]
        visited.used[slots[~finished]] = False
        visited.values[slots[finished]] = scored.values
        visited.violations[slots[finished]] = scored.violations
    if np.count_nonzero(visited.used) > spent + len(rows):
        raise ValueError("more points are marked than were evaluated")
