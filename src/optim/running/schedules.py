"""The two ways to get a search's batches evaluated: as fast as possible, or under supervision."""

import time
from collections.abc import Callable
from typing import Protocol

import numpy as np

from ...numerics.linking import Bound
from ..engine.compiled import CompiledObjective
from ..objectives.python import Objective
from ..phased_search import PhasedSearch
from ..saving.checkpoint import Checkpoint
from .log import EvaluationLog
from .workers import Pool

SLICE_SECONDS = 0.05
_FAILURES_TO_GIVE_UP = 20  # a smaller first batch may all fail by chance


class Schedule(Protocol):
    def advance(self, quota: int, seconds_left: float) -> int:
        """Evaluate, stepping the search as batches fill. Returns the number of evaluations.

        It stops after `quota` of them or `seconds_left`, even mid-batch; or at the first batch end
        after `SLICE_SECONDS`, in case the objective has turned slow.
        """


class SerialSchedule:
    """One thread and no records. With `by_batch`, each advance stops at the end of a batch."""

    def __init__(self, search: PhasedSearch, objective: Objective, by_batch: bool) -> None:
        self._search, self._objective, self._by_batch = search, objective, by_batch
        self._bind()

    def _bind(self) -> None:
        search, self._phase = self._search, self._search.phase
        self._run_compiled: Callable[[int, float, float], int] | None = None
        if isinstance(self._objective, CompiledObjective) and isinstance(search.phase.step, Bound):
            self._run_compiled = self._objective.runner(search.phase.step, search.run)

    def advance(self, quota: int, seconds_left: float) -> int:
        if self._phase is not self._search.phase:
            self._bind()
        search, fill, done = self._search, self._objective.fill, 0
        size, start = search.size, int(np.count_nonzero(search.run.finished))
        if self._by_batch:
            quota = min(quota, size - start)
        if self._run_compiled is not None:
            return self._run_compiled(quota, SLICE_SECONDS, seconds_left)
        phase = search.phase
        began, elapsed, limit = time.perf_counter(), 0.0, min(SLICE_SECONDS, seconds_left)
        while size and done < quota and (not done or elapsed < limit):
            run = phase.run
            stop = size if self._objective.vectorized else min(size, start + quota - done)
            outputs, finished = phase.outputs[start:stop], run.finished[start:stop]
            count = fill(run.rows[start:stop], outputs, finished, seconds_left - elapsed)
            run.seconds[start:stop] = (time.perf_counter() - began - elapsed) / count
            done, start = done + count, start + count
            if start == size:
                size, start = phase.step(), 0
            elapsed = time.perf_counter() - began
        return done


class SupervisedSchedule:
    """Takes each outcome from the pool as it finishes, to log it and save it."""

    def __init__(
        self,
        search: PhasedSearch,
        pool: Pool,
        log: EvaluationLog | None,
        checkpoint: Checkpoint | None,
    ) -> None:
        self._search, self._pool, self._log, self._checkpoint = search, pool, log, checkpoint
        self._sent = False  # whether the pool has the open batch
        self._any_worked, self._errors = search.result().nfev > 0, list[str]()

    def advance(self, quota: int, seconds_left: float) -> int:
        """One arrival at a time, whatever the quota: the pool keeps those short."""
        search, run = self._search, self._search.run
        waiting = search.waiting
        if not len(waiting):
            self._sent = False
            search.step()
            self._give_up_if_nothing_works()
            return 0
        if not self._sent:
            self._pool.begin(run.rows, waiting, search.phase.outputs.shape[1])
            self._sent = True
        if (arrival := self._pool.next_arrival(seconds_left)) is None:
            return 0
        indices, outcome = arrival
        search.finish(indices, outcome.outputs, outcome.seconds, outcome.errors)
        if self._checkpoint is not None and len(indices):
            self._checkpoint.append(*search.numbered(indices))
        if self._log is not None:
            self._log.append(run.rows[indices], outcome)
        if outcome.raised is not None:
            raise outcome.raised
        self._any_worked |= len(outcome.errors) < len(indices)
        if not self._any_worked:
            self._errors += outcome.errors.values()
        return len(indices)

    def _give_up_if_nothing_works(self) -> None:
        if not self._any_worked and (
            len(self._errors) >= _FAILURES_TO_GIVE_UP or self._search.done
        ):
            summary, _, story = self._errors[0].partition("\n")
            error = RuntimeError(
                f"all {len(self._errors)} points so far failed, first with {summary}"
            )
            error.add_note(story)
            raise error
