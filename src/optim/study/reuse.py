"""Which of a journal's runs may stand for the runs that a study asks for."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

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


def _still_holds(task: Task, record: Record) -> bool:
    if not np.isfinite([record.value, record.violation]).all():
        return False  # such a value would confirm nothing
    f = CountedObjective(task.case.instance(task.seed), 1 + _NOISE_SAMPLES)

    def measure() -> tuple[float, float]:
        value, constraints = f.with_constraints(record.row)
        return value, constraints.clip(0).sum()

    stored = np.array([record.value, record.violation])
    try:
        if np.allclose(measure(), stored, rtol=_ROUNDING, atol=0):
            return True
        samples = np.array([measure() for _ in range(_NOISE_SAMPLES)])
    except Exception:  # the runs, made again, will show the error
        return False
    allowed = _LUCKIEST_DEVIATIONS * samples.std(axis=0) + _ROUNDING * abs(stored)
    return bool(np.all(abs(samples.mean(axis=0) - stored) <= allowed))
