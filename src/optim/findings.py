"""What a `PhasedSearch` has found so far, in the form that its user gets."""

import copy
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .engine.records import Ledger, is_satisfied, record
from .fronts.result import Front
from .population import Population
from .record.table import Record
from .result import History, Result
from .saving.evaluations import Evaluations

STILL_RUNNING = "still running"


def result_of(search: Any, reason: str) -> Result:
    message = _why_it_ended(search) if search.done and not search.is_pausing else reason
    ledger, parts = _with_open_batch(search)
    rescue = search.phase.rescue
    if rescue is not None and rescue.now["begun"] and ledger.now["any_finite"]:
        message += "; nothing was feasible until a last descent"
    own = search.journal.parts(search.errors, is_final=message != STILL_RUNNING)
    parts = [search.past.known, search.past.spent, *own, *parts]
    kept = Record(
        search.space, search.objective_names, search.signs, parts, ledger.now["nfev"].item()
    )
    result = ledger.result(search.space, search.n_constraints > 0, message, kept)
    row = ledger.best.points[0]
    is_noisy = search.is_noisy and search.goals is None
    if is_noisy and search.estimate is not None:
        estimate, row = search.estimate
        result = _averaged(search, result, estimate, row)
    elif is_noisy and result.success:
        note = "the objective is noisy, so this single value is probably too good"
        result = replace(result, fun_error=math.nan, message=f"{result.message}; {note}")
    if ledger.archive is None or not len(search.space.box.warp.scale):
        rows = [row]
    else:  # whatever runs off takes an end of the front with it
        front = ledger.archive.members()
        ends = (front.outputs[:, : search.n_objectives] * search.signs).argsort(axis=0)[:1]
        rows = list(front.rows[ends.ravel()])
    for name in filter(None, map(search.space.runs_off, rows if result.success else [])):
        reason = f"variable {name} runs off to infinity, so give it a bound"
        return replace(result, success=False, message=f"{reason}; {message}")
    return result


def front_of(search: Any, reason: str) -> Front:
    archive: Any = _with_open_batch(search)[0].archive
    result, members, errors = result_of(search, reason), archive.members_later(), None
    if search.is_noisy and (estimate := search.estimate) is not None:
        rows, averages, repeats = estimate
        outputs = np.hstack([averages.objectives * search.signs, averages.residuals])
        members = partial(Evaluations, rows, outputs, np.full(len(rows), np.nan))
        note, errors = f"each value is the mean of {repeats} new evaluations", averages.errors
        if not len(rows):
            note = "new evaluations found its points infeasible, or their values not finite"
        message = f"{result.message}; the objectives are noisy, and {note}"
        result = replace(result, message=message, success=result.success and len(rows) > 0)
    elif (slight := search.slight_noise) is not None:
        note = "the objectives are noisy, but by under 1% of the front's range"
        result, errors = replace(result, message=f"{result.message}; {note}"), slight
    elif search.is_noisy and result.success:
        note = "the objectives are noisy, so these single values are probably too good"
        result = replace(result, message=f"{result.message}; {note}")
        errors = np.full(search.n_objectives, np.nan)
    return Front(result, search.space, search.goals, members, errors)


def _with_open_batch(search: Any) -> tuple[Ledger, list[Any]]:
    """Count the finished rows of a batch that was cut short, leaving the search as it is."""
    run = search.run
    if not run.finished.any() or not len(new := np.flatnonzero(run.finished & ~run.recalled)):
        return run.ledger, []
    ledger, found = copy.deepcopy(run.ledger), search.numbered(new)[1].narrowed(search.n_outputs)
    record(ledger, *Population.of(found.rows), found.outputs)
    return ledger, [found]


def _averaged(search: Any, best_seen: Result, estimate: Any, row: Any) -> Result:
    """The point that was evaluated afresh, with its mean. The history goes no lower than that."""
    fun, history = search.sign * estimate.mean, best_seen.history
    bests = search.sign * np.maximum(search.sign * history.best, estimate.mean)
    success = estimate.violation == 0 and math.isfinite(fun)
    message = f"fun is the mean of {estimate.evaluations} new evaluations"
    if not success:
        message = "new evaluations found the best point infeasible, or its value not finite"
    return replace(
        best_seen,
        x=search.space.present(row[None])[0],
        fun=fun,
        fun_error=estimate.error,
        success=success,
        message=f"{best_seen.message}; the objective is noisy, and {message}",
        violation=estimate.violation if search.n_constraints else 0.0,
        history=History(history.nfev, bests),
    )


def _why_it_ended(search: Any) -> str:
    if search.ledger.now["reached_target"]:
        return "reached the target"
    if search.has_seen_all() and not search.is_noisy:
        return f"evaluated all {search.space.size:.0f} points of the space"
    if is_satisfied(search.ledger):
        return f"no better point in {search.patience} evaluations (patience)"
    if search.nfev == search.max_evals:
        return f"used all {search.nfev} evaluations (max_evals)"
    if search.is_averaging:
        return getattr(search.phase.algorithm, "reason", "the search ended")
    return "the optimiser stopped proposing points"
