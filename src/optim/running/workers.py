"""Pools that evaluate a batch in chunks: here, on threads, on processes or on any executor."""

import math
import os
import threading
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...numerics.arrays import Floats, Ints
from ...processes import WorkerDiedError, WorkerTimedOutError, count_workers, limit_task, sendable
from ..objectives.python import Objective
from .dispatch import Dispatcher, open_dispatcher

_POLL_SECONDS = 0.1
_BATCHES_BETWEEN_PROBES = 10
_STARTING_SECONDS = 10.0  # that another executor's worker may need before it begins a task


class Policy(NamedTuple):
    tolerant: bool  # a row that raises is NaN, and the rest go on
    chunk_seconds: float  # longer chunks hide the cost of sending them, but are reported later
    timeout: float = math.inf  # for one row


class Outcome(NamedTuple):
    """Of the leading rows of a chunk. The rest were left, for lack of time or after `raised`."""

    outputs: Floats
    seconds: Floats
    errors: dict[int, str]  # for each row that failed, and so is NaN: a line, then the traceback
    raised: BaseException | None


Arrival = tuple[Ints, Outcome]
"""Rows of the batch, by number, and their outcome."""


def attempt(
    objective: Objective, rows: Floats, width: int, policy: Policy, in_worker: bool = False
) -> Outcome:
    """Evaluate rows until one proves slow, so that slow ones are reported as they finish."""
    outputs, seconds, errors = np.empty((len(rows), width)), np.empty(len(rows)), dict[int, str]()
    finished, done = np.zeros(len(rows), np.bool_), 0
    tolerant, chunk_seconds = policy.tolerant, policy.chunk_seconds
    # A bulk call that raises does not say which row was at fault, so tolerance goes row by row.
    stride = 1 if tolerant else len(rows)
    now = started = time.perf_counter()
    while done < len(rows) and (not done or now - started < chunk_seconds):
        part = slice(done, done + stride)
        limit = chunk_seconds if stride > 1 else math.inf
        try:
            count = objective.fill(rows[part], outputs[part], finished[part], limit)
        except (Exception, SystemExit) as error:
            if not tolerant or (isinstance(error, SystemExit) and not in_worker):
                done = int(finished.sum()) if stride > 1 else done
                seconds[part] = (time.perf_counter() - now) / max(done, 1)
                return Outcome(outputs[:done], seconds[:done], errors, error)
            outputs[done], errors[done], count = np.nan, _describe(error), 1
        before, now = now, time.perf_counter()
        seconds[part] = (now - before) / count
        if count > 1 and now - before > limit and not objective.vectorized:  # the last was slow
            seconds[part] = limit / count
            seconds[done + count - 1] += now - before - limit
        done += count
    return Outcome(outputs[:done], seconds[:done], errors, None)


def _describe(error: BaseException) -> str:
    summary = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{summary}\n{''.join(traceback.format_exception(error))}"


def _timed_out(width: int, timeout: float) -> Outcome:
    error = f"TimeoutError: no result within the timeout of {timeout:g} s"
    return Outcome(np.full((1, width), np.nan), np.array([timeout]), {0: error}, None)


class Pool:
    """Evaluates in this thread."""

    def __init__(self, objective: Objective, policy: Policy) -> None:
        self._objective, self._policy = objective, policy
        self._seconds_a_row = math.inf

    @property
    def size(self) -> int:
        """The number of workers, as far as it is known."""
        return 1

    @property
    def has_replies(self) -> bool:
        """Whether a worker has sent something that `next_arrival` has not yet read."""
        return False

    def begin(self, rows: Floats, indices: Ints, width: int) -> None:
        """Take on these rows of a batch, each of which has `width` outputs."""
        self._rows, self._waiting, self._width = rows, indices, width

    def next_arrival(self, seconds_left: float) -> Arrival | None:
        """The next rows to finish, or None if none does for a while."""
        chunk = self._waiting[: self._chunk_size(len(self._waiting))]
        policy = Policy(self._policy.tolerant, min(self._policy.chunk_seconds, seconds_left))
        outcome = self._timed(attempt(self._objective, self._rows[chunk], self._width, policy))
        self._waiting = self._waiting[len(outcome.outputs) :]
        return chunk[: len(outcome.outputs)], outcome

    def _chunk_size(self, share: int) -> int:
        if self._policy.timeout < math.inf:
            return 1
        if self._objective.vectorized and not self._policy.tolerant:
            return share
        return max(1, min(share, int(self._policy.chunk_seconds / self._seconds_a_row)))

    def _timed(self, outcome: Outcome) -> Outcome:
        """Remembers slow rows for a while, so that a quick one does not bundle slow ones up."""
        remembered = 0.9 * self._seconds_a_row if math.isfinite(self._seconds_a_row) else 0
        self._seconds_a_row = max(outcome.seconds.max(initial=1e-9), remembered)
        return outcome


class _WorkerCount:
    """How many workers an executor has, which its interface does not say.

    Replies name their workers. Now and then a batch is cut for twice as many, to find any more.
    """

    def __init__(self) -> None:
        self._last_estimate = self._batches_to_probe = 0

    def estimate(self, seen: int, rows: int) -> int:
        """For a batch of so many rows, when so many workers have replied."""
        if self._batches_to_probe < 0 and self._last_estimate > seen:  # all have been found
            self._batches_to_probe = _BATCHES_BETWEEN_PROBES
        self._batches_to_probe -= 1
        size = seen if self._batches_to_probe >= 0 else 2 * seen
        self._last_estimate = min(size, rows) if size else rows
        return self._last_estimate


class WorkerPool(Pool):
    """Evaluates on other threads or processes."""

    def __init__(self, objective: Objective, policy: Policy, dispatcher: Dispatcher) -> None:
        super().__init__(objective, policy)
        self._dispatcher, self._count = dispatcher, _WorkerCount()
        self._suspects: list[Ints] = []  # rows that were running when a worker died
        self._trying_suspect = False
        if not dispatcher.runs_tasks_alone:
            # For code that holds the GIL, and so stops its worker's own timer. A task that is
            # said to be running may first have to wait for one other.
            dispatcher.most_seconds = 2 * policy.timeout + _STARTING_SECONDS

    @property
    def size(self) -> int:
        return self._dispatcher.count_workers() or len(self._dispatcher.workers_seen)

    @property
    def has_replies(self) -> bool:
        return self._dispatcher.has_replies

    def begin(self, rows: Floats, indices: Ints, width: int) -> None:
        super().begin(rows, indices, width)
        count, dispatcher, self._trying_suspect = len(indices), self._dispatcher, False
        size = dispatcher.size or self._count.estimate(len(dispatcher.workers_seen), count)
        rounds = math.ceil(count / self._chunk_size(math.ceil(count / size)) / size)
        for chunk in np.array_split(indices, min(count, rounds * size)):
            self._send(chunk)

    def next_arrival(self, seconds_left: float) -> Arrival | None:
        self._try_a_suspect()
        reply = self._dispatcher.receive(max(0.0, min(_POLL_SECONDS, seconds_left)))
        if reply is None:
            return None
        chunk, outcome = reply
        if isinstance(outcome, WorkerTimedOutError):
            return chunk, _timed_out(self._width, self._policy.timeout)
        if isinstance(outcome, WorkerDiedError):
            return self._blame(chunk, outcome)
        done, left = np.split(chunk, [len(outcome.outputs)])
        for row in left[:, None] if outcome.raised is None else ():
            self._send(row)
        return done, self._timed(outcome)

    def _try_a_suspect(self) -> None:
        if self._suspects and self._dispatcher.is_idle:
            self._trying_suspect = True
            self._send(self._suspects.pop())

    def _is_alone(self, chunk: Ints) -> bool:
        return len(chunk) == 1 and (self._trying_suspect or self._dispatcher.runs_tasks_alone)

    def _blame(self, chunk: Ints, death: WorkerDiedError) -> Arrival | None:
        """A row is at fault only if it had the worker to itself. Others are tried again, alone."""
        if not self._is_alone(chunk):
            self._suspects += list(chunk[:, None])
            return None
        if not self._policy.tolerant:
            raise death
        outputs = np.full((1, self._width), np.nan)
        return chunk, Outcome(outputs, np.zeros(1), {0: _describe(death)}, None)

    def _send(self, chunk: Ints) -> None:
        task = os.getpid(), self._rows[chunk], self._width, self._policy
        function = _attempt_for_parent
        if self._policy.timeout < math.inf:
            function = _attempt_or_die if self._dispatcher.runs_tasks_alone else _attempt_or_abandon
        self._dispatcher.send(chunk, function, *task)


def _attempt_for_parent(
    objective: Objective, parent: int, rows: Floats, width: int, policy: Policy
) -> Outcome:
    in_worker = os.getpid() != parent
    outcome = attempt(objective, rows, width, policy, in_worker)
    if outcome.raised is None or not in_worker:
        return outcome
    return outcome._replace(raised=sendable(outcome.raised))


def _attempt_or_die(
    objective: Objective, parent: int, rows: Floats, width: int, policy: Policy
) -> Outcome:
    limit_task(policy.timeout)
    return _attempt_for_parent(objective, parent, rows, width, policy)


def _attempt_or_abandon(
    objective: Objective, parent: int, rows: Floats, width: int, policy: Policy
) -> Outcome:
    """Nothing can kill a thread. One left behind, as a daemon, holds up no worker and no exit."""
    outcome: Future[Outcome] = Future()

    def evaluate() -> None:
        try:
            outcome.set_result(_attempt_for_parent(objective, parent, rows, width, policy))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=evaluate, daemon=True)
    thread.start()
    thread.join(min(policy.timeout, threading.TIMEOUT_MAX))
    return outcome.result() if outcome.done() else _timed_out(width, policy.timeout)


@contextmanager
def open_pool(
    workers: int | Executor,
    objective: Objective,
    policy: Policy,
    kind: type[WorkerPool] = WorkerPool,
) -> Iterator[Pool]:
    workers = workers if isinstance(workers, Executor) else count_workers(workers)
    if workers == 1 and policy.timeout == math.inf:
        yield Pool(objective, policy)
        return
    with open_dispatcher(workers, objective, "the objective", threads=objective.compiled) as tasks:
        yield kind(objective, policy, tasks)
