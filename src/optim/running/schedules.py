"""The ways to get a search's points evaluated: as fast as possible, under supervision in batches,
or asynchronously."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ...numerics.arrays import Floats, Ints
from ..asynchronous.search import AsynchronousSearch
from ..engine.compiled import CompiledObjective
from ..engine.stepping import Step
from ..objectives.python import Objective
from ..phased_search import PhasedSearch
from ..saving.checkpoint import Checkpoint
from .log import EvaluationLog
from .workers import Outcome, Pool

SLICE_SECONDS = 0.05
_FAILURES_TO_GIVE_UP = 20  # a smaller first batch may all fail by chance
_READY_IF_ALWAYS_CHOOSING = 12
_RECENT = 0.1  # the latest point's weight in a moving mean
_IDLE = (
    "qevo: the %d workers have been idle for %.0f%% of the time, waiting for the rest of each "
    "batch. `asynchronous=True` keeps them busy, but then the seed no longer fixes the result"
)
_log = logging.getLogger("qevo")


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
        if isinstance(self._objective, CompiledObjective) and isinstance(search.phase.step, Step):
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


class IdleWatch:
    """Says once if the workers are idle for over half the time, where that is worth mending."""

    _LEAST_SECONDS, _LEAST_BATCHES, _LEAST_SECONDS_EACH = 10.0, 3, 0.02

    def __init__(self) -> None:
        self._began, self._busy, self._count, self._batches = 0.0, 0.0, 0, 0
        self._has_said = False

    def add(self, seconds: Floats) -> None:
        self._busy, self._count = self._busy + seconds.sum(), self._count + len(seconds)

    def end_batch(self, workers: int) -> None:
        now, self._batches = time.perf_counter(), self._batches + 1
        if self._batches == 1:  # which also waited for the workers to start
            self._began, self._busy, self._count = now, 0.0, 0
        elapsed = now - self._began
        is_long = elapsed >= self._LEAST_SECONDS and self._batches > self._LEAST_BATCHES
        is_costly = self._busy >= self._LEAST_SECONDS_EACH * self._count
        is_idle = workers > 1 and self._busy < workers * elapsed / 2
        if is_long and is_costly and is_idle and not self._has_said:
            self._has_said = True
            _log.warning(_IDLE, workers, 100 * (1 - self._busy / (workers * elapsed)))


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
        self._idle = IdleWatch()
        self._any_worked, self._errors = search.result().nfev > 0, list[str]()

    def advance(self, quota: int, seconds_left: float) -> int:
        """One arrival at a time, whatever the quota: the pool keeps those short."""
        search, run = self._search, self._search.run
        waiting = search.waiting
        if not len(waiting):
            self._sent = False
            search.step()
            self._give_up_if_nothing_works()
            if not search.has_residuals:  # Levenberg-Marquardt has no asynchronous form
                self._idle.end_batch(self._pool.size)
            return 0
        if not self._sent:
            self._pool.begin(run.rows, waiting, search.phase.outputs.shape[1])
            self._sent = True
        if (arrival := self._pool.next_arrival(seconds_left)) is None:
            return 0
        indices, outcome = arrival
        self._idle.add(outcome.seconds)
        self._take_in(indices, outcome)
        return len(indices)

    def _take_in(self, indices: Ints, outcome: Outcome) -> None:
        search, run = self._search, self._search.run
        search.finish(indices, outcome.outputs, outcome.seconds, outcome.errors)
        if self._log is not None:  # first, since the checkpoint may then wait for the disk
            self._log.append(run.rows[indices], outcome)
        if self._checkpoint is not None and len(indices):
            self._checkpoint.append(*search.numbered(indices))
        if outcome.raised is not None:
            raise outcome.raised
        self._any_worked |= len(outcome.errors) < len(indices)
        if not self._any_worked:
            self._errors += outcome.errors.values()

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


class AsynchronousSchedule(SupervisedSchedule):
    """Gives each free worker a point, and then waits for one result.

    Results that are waiting go first, since a kill would lose them and the next point needs them.
    """

    _search: AsynchronousSearch

    def __init__(self, search: AsynchronousSearch, *others: Any) -> None:
        super().__init__(search, *others)
        self._rows, self._free = search.space.blank_rows(0), list[int]()
        self._choosing, self._evaluating = 0.0, math.inf  # recent seconds for one point

    def _most_running(self) -> int:
        """If choosing takes a noticeable share of the time, a few points wait ready for workers."""
        size = self._pool.size
        share = size * self._choosing / self._evaluating
        return size + min(int(_READY_IF_ALWAYS_CHOOSING * share), size // 4)

    def advance(self, quota: int, seconds_left: float) -> int:
        search, pool = self._search, self._pool
        pause = time.perf_counter() + min(SLICE_SECONDS, seconds_left)
        while search.n_running < self._most_running() and not pool.has_replies:
            began = time.perf_counter()
            if (row := search.ask()) is None:
                break
            self._choosing += _RECENT * (time.perf_counter() - began - self._choosing)
            slot = self._free_slot()
            self._rows[slot] = row
            pool.begin(self._rows, np.array([slot]), search.n_outputs)
            if time.perf_counter() > pause:  # for the clock and Ctrl-C
                seconds_left = 0.0
                break
        if not search.n_running or (arrival := pool.next_arrival(seconds_left)) is None:
            return 0
        slots, outcome = arrival
        if outcome.raised is not None:
            raise outcome.raised
        self._free.append(slots.item())
        seconds = max(outcome.seconds.item(), 1e-9)
        earlier = seconds if self._evaluating == math.inf else self._evaluating
        self._evaluating = earlier + _RECENT * (seconds - earlier)
        self._take_in(search.reopen(self._rows[slots.item()]), outcome)
        search.step()
        self._give_up_if_nothing_works()
        return 1

    def _free_slot(self) -> int:
        if not self._free:
            self._free += range(len(self._rows), 2 * len(self._rows) + 1)
            self._rows = np.vstack([self._rows, self._search.space.blank_rows(len(self._free))])
        return self._free.pop()
