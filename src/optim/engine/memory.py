"""Starting a search from earlier evaluations, so that it pays for none of them again."""

import numpy as np

from ...numerics.arrays import Flags, Floats
from ..population import Population
from ..problem import LEAST_NOISE, Told
from ..saving.evaluations import Evaluations, Inheritance, Past, far_apart, keys_of
from ..space import Space
from .records import Ledger, record
from .visited import Visited

MOST_TOLD = 20_000  # the best of the earlier evaluations
_ELITE_SHARE = 0.2


class Memory:
    """Enters the past into a new ledger and table of points visited, and keeps the best of it."""

    def __init__(
        self, past: Past, space: Space, ledger: Ledger, visited: Visited, signs: Floats, starts: int
    ) -> None:
        found = Evaluations.joined([past.known, past.spent])
        scored = Population.of(found.rows)
        _restore(past, ledger, scored, found.outputs)
        objectives = signs * found.outputs[:, : len(signs)]
        objectives[np.isinf(scored.violations) & (scored.values == np.inf)] = np.inf
        if len(visited.keys):
            visited.add(space.box, scored, objectives, past.inheritance)

        dominated = _dominated(objectives, scored.violations)
        order = np.lexsort([scored.values, dominated, scored.violations])
        kept = np.sort(order[:MOST_TOLD])
        self._found, order = found[kept], kept.searchsorted(order[:MOST_TOLD])
        self._places = {key: place for place, key in enumerate(keys_of(self._found.rows))}
        values, violations = scored.values[kept], scored.violations[kept]
        units, residuals = space.units_of(self._found.rows), self._found.outputs[:, len(signs) :]
        ranked = np.lexsort([values, violations])
        self.told = Told(units, values, violations, ranked, residuals, objectives[kept])

        front = np.count_nonzero(~dominated[kept] & (violations == 0)) if len(signs) > 1 else 0
        elite = order[: max(starts, front or int(_ELITE_SHARE * len(order)))]
        elite = elite[np.isfinite(violations[elite])]
        self.starts: Floats = self._found.rows[elite[far_apart(units[elite], starts)]]
        """The best point, and other good ones that are unlike it."""

    def has(self, rows: Floats) -> Flags:
        return np.array([key in self._places for key in keys_of(rows)], np.bool_)

    def outputs_at(self, rows: Floats) -> Floats:
        return self._found.outputs[[self._places[key] for key in keys_of(rows)]]


def _restore(past: Past, ledger: Ledger, scored: Population, outputs: Floats) -> None:
    """It all goes through `record`, so no count or index in the ledger comes from a file."""
    now, n_known = ledger.now[0], len(past.known)

    def enter(start: int, stop: int) -> None:
        record(ledger, *(array[start:stop] for array in (*scored, outputs)))

    enter(0, n_known)
    if now["entries"]:  # they cost nothing, so the history begins with their best
        now["entries"], now["next_entry_at"] = 1, 0.0
        ledger.history_nfev[0], ledger.history_best[0] = 0, now["fun"]
    if past.inheritance is not None:
        _inherit(past.inheritance, ledger, outputs.shape[1])
    # Where a batch was left unfinished, the numbers have gaps that the count has not.
    gaps = np.minimum(past.numbers - np.arange(len(past.spent)), past.nfev - len(past.spent))
    gaps = np.minimum.accumulate(gaps[::-1])[::-1].clip(0)
    starts = np.flatnonzero(np.diff(gaps, prepend=-1)).tolist()
    for start, stop in zip(starts, [*starts[1:], len(gaps)], strict=False):
        now["nfev"] = start + gaps[start]
        enter(n_known + start, n_known + stop)
    now["nfev"], now["nit"] = past.nfev, past.nit


def _inherit(inheritance: Inheritance, ledger: Ledger, width: int) -> None:
    outputs = np.zeros((1, width))
    outputs[0, 1:2] = inheritance.violation
    for count, value in inheritance.gains:
        ledger.now["nfev"], outputs[0, 0] = count - 1, value
        record(ledger, *Population.of(np.array([inheritance.best], float)), outputs)


def _dominated(objectives: Floats, violations: Floats) -> Flags:
    """Among the feasible points, if there are several objectives."""
    dominated, feasible = np.zeros(len(objectives), np.bool_), violations == 0
    if objectives.shape[1] > 1 and feasible.any():
        import moocore

        dominated[feasible] = ~moocore.is_nondominated(objectives[feasible])
    return dominated


def shows_noise(spent: Evaluations) -> bool | None:
    """Whether a point that was evaluated twice gave two results. None if none was."""
    late = spent[-10 * MOST_TOLD :]
    late = late[np.isfinite(late.outputs).all(axis=1)]
    firsts: dict[bytes, int] = {}
    first = [firsts.setdefault(key, i) for i, key in enumerate(keys_of(late.rows))]
    if len(firsts) == len(late):
        return None
    sizes = abs(late.outputs) + (np.arange(late.outputs.shape[1]) > 0)
    return bool(np.any(abs(late.outputs - late.outputs[first]) > LEAST_NOISE * sizes))
