"""What a search remembers of its evaluations: the best point, and when each new best was found.

The driver spends the budget. It hands each batch to `record`, and asks `is_satisfied`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Matrix, Vector
from ...numerics.jit import Floats, Ints, Scalars, inline, scalars
from ...numerics.linalg import copy
from ...numerics.methods import method
from ..population import Batch, Population, precedes, standing, take
from ..result import History, Result
from ..space import Space
from .archive import Archive, add, is_dominated

HISTORY_SPACING = 1.01
_ROUNDING_VIOLATION = 1e-10  # where nothing is feasible, as with an equality made of two limits


class Ledger(NamedTuple):
    """The best point so far, as a decoded row, and how the search came to it."""

    best: Population
    history_nfev: Ints
    history_best: Floats
    now: Scalars
    patience: Floats  # one number: evaluations without a new best, or inf
    archive: Archive | None = None  # with several objectives; `best` is then its latest point

    @classmethod
    def empty(
        cls,
        row: Floats,
        budget: int,
        sign: float = 1.0,
        target: float = math.nan,
        patience: float = math.inf,
    ) -> "Ledger":
        length = 4 + int(math.log(budget, HISTORY_SPACING))
        now = scalars(
            sign=sign,  # −1 to maximise
            target=sign * target,  # NaN for none
            fun=math.nan,
            nfev=0,
            nit=0,
            has_best=False,
            entries=0,
            next_entry_at=0.0,
            any_finite=False,  # among feasible points
            reached_target=False,
        )
        return cls(
            Population.of(row),
            np.zeros(length, np.int64),
            np.zeros(length),
            now,
            np.array([patience], float),
        )

    @property
    def n_objectives(self) -> int:
        return 1 if self.archive is None else len(self.archive.signs)

    def result(
        self, space: Space, is_constrained: bool, message: str, record: Any = None
    ) -> Result:
        now, violation = self.now[0], float(self.best.violations[0])
        nfev, fun, entries = int(now["nfev"]), float(now["fun"]), int(now["entries"])
        counts, bests = self.history_nfev[:entries].copy(), self.history_best[:entries].copy()
        if entries and counts[-1] < nfev:
            counts, bests = np.append(counts, nfev), np.append(bests, fun)
        success = bool(now["any_finite"])
        if not success and 0 < violation <= _ROUNDING_VIOLATION and math.isfinite(fun):
            success, counts, bests = True, np.array([nfev]), np.array([fun])
            message += f"; the constraints hold to within {violation:.1g}"
        elif now["has_best"] and not success:
            message = f"{_why_it_failed(fun, violation)}; {message}"
        return Result(
            x=space.present(self.best.points)[0] if now["has_best"] else None,
            fun=fun,
            nfev=nfev,
            nit=int(now["nit"]),
            success=success,
            message=message,
            violation=violation if is_constrained else 0.0,
            history=History(counts, bests),
            record=record,
        )


def _why_it_failed(fun: float, violation: float) -> str:
    if violation == 0.0 or math.isnan(fun):
        return "the objective was never finite: it gave only NaN or inf at feasible points"
    return f"no feasible point was found: the least violation is {violation:.6g}"


@inline
def is_satisfied(ledger: Ledger) -> bool:
    """Whether the search may end with budget left: at its target, or out of patience."""
    now = ledger.now[0]
    if now["reached_target"] or now["entries"] == 0:
        return now["reached_target"]
    return now["nfev"] - ledger.history_nfev[now["entries"] - 1] >= ledger.patience[0]


@method
def record(
    ledger: Ledger, rows: Matrix, values: Vector, violations: Vector, outputs: Matrix
) -> None:
    """Turn the rows' `outputs` into `values` and `violations`, and note any new best."""
    _record(ledger, ledger.archive, Population(rows, values, violations), outputs)


@inline
def _record(ledger: Ledger, archive: Archive | None, scored: Population, outputs: Floats) -> None:
    """numba compiles only one branch, if what may be None is an argument."""
    if archive is None:
        _record_one(ledger, scored, outputs)
    else:
        _record_several(ledger, archive, scored, outputs)


@inline
def _record_one(ledger: Ledger, scored: Population, outputs: Floats) -> None:
    now, best = ledger.now[0], ledger.best
    sign, before, any_finite = now.sign, now.nfev, now.any_finite
    highest = standing(best, 0, 0.0)
    for i in range(len(scored.points)):
        value, violation = sign * outputs[i, 0], _violation(outputs, i, 1)
        if math.isnan(value) or math.isnan(violation):
            value = violation = math.inf
        scored.values[i], scored.violations[i] = value, violation
        any_finite |= (violation == 0.0) & math.isfinite(value)
        if precedes((violation, value), highest) or not now.has_best:
            highest, now.nfev, now.has_best = (violation, value), before + i + 1, True
            copy(best.points[0], scored.points[i])
            best.values[0], best.violations[0], now.fun = value, violation, outputs[i, 0]
            if violation == 0.0:
                now.reached_target = value <= now.target
                _extend_history(ledger)
    now.nfev, now.any_finite = before + len(scored.points), any_finite


@inline
def _record_several(ledger: Ledger, archive: Archive, scored: Population, outputs: Floats) -> None:
    """A point with any objective that is not finite has failed. The history only marks gains."""
    now, best, m = ledger.now[0], ledger.best, len(archive.signs)
    for i in range(len(scored.points)):
        value, violation = 0.0, _violation(outputs, i, m)
        if violation > 0.0 and _is_allowed(archive.allowances, outputs, i, m):
            violation = 0.0
        for k in range(m):
            archive.point[k] = archive.signs[k] * outputs[i, k]
            value += archive.point[k]
        if not math.isfinite(value) or math.isnan(violation):
            value = violation = math.inf
        scored.values[i], scored.violations[i] = value, violation
        now.nfev += 1
        is_new = violation == 0.0 and not is_dominated(archive)
        if is_new or violation < best.violations[0] or not now.has_best:
            take(best, 0, scored, i)
            now.fun, now.has_best = value if violation < math.inf else math.nan, True
        if is_new:
            now.any_finite = True
            if add(archive, scored.points[i], outputs[i], ledger.patience[0] < math.inf):
                _extend_history(ledger)


@inline
def sign_objectives(archive: Archive | None, batch: Batch) -> None:
    """Fill `batch.objectives`. With one objective, they are a view of its values."""
    if archive is not None:
        for i in range(batch.now[0].size):
            for k in range(len(archive.signs)):
                signed = archive.signs[k] * batch.outputs[i, k]
                batch.objectives[i, k] = signed if batch.values[i] < math.inf else math.inf


@inline
def _violation(outputs: Floats, i: int, first: int) -> float:
    violation = 0.0
    for k in range(first, outputs.shape[1]):
        violation += 0.0 if outputs[i, k] <= 0.0 else outputs[i, k]
    return violation


@inline
def _is_allowed(allowances: Floats, outputs: Floats, i: int, first: int) -> bool:
    allowed = len(allowances) > 0
    for k in range(len(allowances)):
        allowed &= outputs[i, first + k] <= allowances[k]
    return allowed


@inline
def _extend_history(ledger: Ledger) -> None:
    now = ledger.now[0]
    if now.nfev >= now.next_entry_at:
        now.entries += 1
        now.next_entry_at = now.nfev * HISTORY_SPACING
    ledger.history_nfev[now.entries - 1] = now.nfev
    ledger.history_best[now.entries - 1] = now.fun


def standings(outputs: Floats, sign: float) -> tuple[Floats, Floats]:
    """Violations and values, as `record` makes them of a single objective."""
    ledger = Ledger.empty(np.zeros((1, 1)), max(len(outputs), 1), sign)
    scored = Population.of(np.zeros((len(outputs), 1)))
    record(ledger, *scored, np.ascontiguousarray(outputs))
    return scored.violations, scored.values
