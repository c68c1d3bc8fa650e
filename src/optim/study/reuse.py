"""Which of a journal's runs may stand for the runs that a study asks for."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from ...numerics.arrays import Floats
from .journal import Record
from .own_loop import CountedObjective
from .runs import Task

_ROUNDING = 1e-9  # one point alone may be summed in another order than a batch of them
_NOISE_SAMPLES = 10
_LUCKIEST_DEVIATIONS = 8  # a noisy run's best value is the luckiest of thousands

_log = logging.getLogger("qevo")


def reusable(tasks: Sequence[Task], stored: Mapping[str, Record]) -> dict[str, Record]:
    """If one stored point of a user's function has changed its value, none of its runs is kept."""
    found = [task for task in tasks if task.key in stored]
    changed: set[str] = set()
    for task in found:
        name = task.case.name
        if task.case.is_users and name not in changed and not _still_holds(task, stored[task.key]):
            changed.add(name)
            _log.warning("qevo: %s no longer gives its stored values, so it is run again", name)
    kept = {task.key: stored[task.key] for task in found if task.case.name not in changed}
    if kept:
        _log.warning("qevo: reusing %d of %d runs from an earlier study", len(kept), len(tasks))
    return kept


def with_constraints(task: Task, record: Record) -> Record:
    """The record to keep. A violation of 0 alone would not show that a limit has been relaxed."""
    first = int(task.case.n_objectives == 1)  # a single objective is there already, as the value
    if not task.case.is_users or (first and not task.case.instance(task.seed).n_constraints):
        return record
    return record._replace(constraints=_outputs_at(task, record, 1)[0, first:].tolist())


def _still_holds(task: Task, record: Record) -> bool:
    value = [record.value] if task.case.n_objectives == 1 else []
    stored = np.array([*value, *record.constraints])
    if np.allclose(_outputs_at(task, record, 1), stored, _ROUNDING, 0, equal_nan=True):
        return True
    samples = _outputs_at(task, record, _NOISE_SAMPLES)
    with np.errstate(invalid="ignore"):
        allowed = _LUCKIEST_DEVIATIONS * samples.std(axis=0) + _ROUNDING * abs(stored)
        return bool(np.all(abs(samples.mean(axis=0) - stored) <= allowed))


def _outputs_at(task: Task, record: Record, count: int) -> Floats:
    """The value and constraints at a run's best point, so many times. An error gives NaN."""
    f = CountedObjective(task.case.instance(task.seed), count)
    try:
        return np.column_stack(f.with_constraints([record.row] * count))
    except Exception:  # the runs, made again, will show it
        return np.full((count, f.n_objectives + f.n_constraints), np.nan)
