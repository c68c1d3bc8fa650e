"""Pools that evaluate a batch in chunks: here, on threads, on processes or on any executor."""

import math
import os
import pickle
import queue
import socket
import threading
import time
import traceback
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from ...numerics.arrays import Floats, Ints
from ...processes import Processes, WorkerDiedError, count_workers, sendable
from ..objectives.python import Objective
from .dask_executor import DaskExecutor, is_dask

_POLL_SECONDS = 0.1
_KEPT_ON_A_WORKER = 16
_MOST_REFUSALS = 3  # of one chunk; then the objective travels with it
_BATCHES_BETWEEN_PROBES = 10

_own: dict[str, Objective] = {}  # of the searches running in this process
_received: dict[str, Objective] = {}


class Policy(NamedTuple):
    tolerant: bool  # a row that raises is NaN, and the rest go on
    chunk_seconds: float  # longer chunks hide the cost of sending them, but are reported later


class Outcome(NamedTuple):
    """Of the leading rows of a chunk. The rest were left, for lack of time or after `raised`."""

    outputs: Floats
    seconds: Floats
    errors: dict[int, str]  # for each row that failed, and so is NaN: a line, then the traceback
    raised: BaseException | None


Arrival = tuple[Ints, Outcome]
"""Rows of the batch, by number, and their outcome."""


def attempt(objective: Objective, rows: Floats, width: int, policy: Policy) -> Outcome:
    """Evaluate rows until one proves slow, so that slow ones are reported as they finish."""
    outputs, seconds, errors = np.empty((len(rows), width)), np.empty(len(rows)), dict[int, str]()
    finished, done = np.zeros(len(rows), np.bool_), 0
    tolerant, chunk_seconds = policy
    # A bulk call that raises does not say which row was at fault, so tolerance goes row by row.
    stride = len(rows) if (objective.vectorized or objective.compiled) and not tolerant else 1
    now = started = time.perf_counter()
    while done < len(rows) and (not done or now - started < chunk_seconds):
        part = slice(done, done + stride)
        limit = chunk_seconds if stride > 1 else math.inf
        try:
            count = objective.fill(rows[part], outputs[part], finished[part], limit)
        except (Exception, SystemExit) as error:
            if not tolerant or isinstance(error, SystemExit):
                done = int(finished.sum()) if stride > 1 else done
                seconds[part] = (time.perf_counter() - now) / max(done, 1)
                return Outcome(outputs[:done], seconds[:done], errors, error)
            outputs[done], errors[done], count = np.nan, _describe(error), 1
        before, now = now, time.perf_counter()
        seconds[part] = (now - before) / count
        done += count
    return Outcome(outputs[:done], seconds[:done], errors, None)


def _describe(error: BaseException) -> str:
    summary = " ".join(f"{type(error).__name__}: {error}".split())
    return f"{summary}\n{''.join(traceback.format_exception(error))}"


class Pool:
    """Evaluates in this thread."""

    def __init__(self, objective: Objective, policy: Policy) -> None:
        self._objective, self._policy = objective, policy
        self._seconds_a_row = math.inf

    def begin(self, rows: Floats, indices: Ints, width: int) -> None:
        """Take on these rows of a batch, each of which has `width` outputs."""
        self._rows, self._waiting, self._width = rows, indices, width

    def next_arrival(self, seconds_left: float) -> Arrival | None:
        """The next rows to finish, or None if none does for a while."""
        chunk = self._waiting[: self._chunk_size(len(self._waiting))]
        policy = Policy(self._policy.tolerant, min(self._policy.chunk_seconds, seconds_left))
        outcome = self._timed(attempt(self._objective, self._rows[chunk], self._width, policy))
        done, self._waiting = np.split(self._waiting, [len(outcome.outputs)])
        return done, outcome

    def _chunk_size(self, share: int) -> int:
        if self._objective.vectorized and not self._policy.tolerant:
            return share
        return max(1, min(share, int(self._policy.chunk_seconds / self._seconds_a_row)))

    def _timed(self, outcome: Outcome) -> Outcome:
        """Remembers slow rows for a while, so that a quick one does not bundle slow ones up."""
        remembered = 0.9 * self._seconds_a_row if math.isfinite(self._seconds_a_row) else 0
        self._seconds_a_row = max(outcome.seconds.max(initial=1e-9), remembered)
        return outcome


class _Headcount:
    """How many workers an executor has, which its interface does not say.

    Replies name their workers. Now and then a batch is cut for twice as many, to find any more.
    """

    def __init__(self) -> None:
        self.seen: set[tuple[str, int]] = set()
        self._tasks = self._batches_to_probe = 0

    def estimate(self, rows: int) -> int:
        """For a batch of so many rows."""
        if self._batches_to_probe < 0 and self._tasks > len(self.seen):  # all have been found
            self._batches_to_probe = _BATCHES_BETWEEN_PROBES
        self._batches_to_probe -= 1
        size = len(self.seen) if self._batches_to_probe >= 0 else 2 * len(self.seen)
        self._tasks = min(size, rows) if size else rows
        return self._tasks


class ExecutorPool(Pool):
    """Tasks name the objective by a key, and it is sent only when a worker says that it lacks it.

    So it crosses once to each worker, and reaches workers that join or restart mid-run too.
    `size` is the number of workers, if that is known.
    """

    def __init__(
        self, objective: Objective, policy: Policy, executor: Executor, size: int | None
    ) -> None:
        super().__init__(objective, policy)
        self.key, self._executor = uuid.uuid4().hex, executor
        self._size, self._headcount = size, _Headcount()
        self._chunks: dict[Future, tuple[Ints, int]] = {}  # with how often each was refused
        self._refused: list[tuple[Ints, int]] = []
        self._suspects: list[Ints] = []  # rows that were running when a worker died
        self._alone = False  # whether the one chunk now running is a suspect
        self._parcels: dict[Future, str] = {}  # with the process that each is meant for
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def begin(self, rows: Floats, indices: Ints, width: int) -> None:
        super().begin(rows, indices, width)
        count, self._alone = len(indices), False
        size = self._size or self._headcount.estimate(count)
        rounds = math.ceil(count / self._chunk_size(math.ceil(count / size)) / size)
        for chunk in np.array_split(indices, min(count, rounds * size)):
            self._send(chunk)

    def next_arrival(self, seconds_left: float) -> Arrival | None:
        if self._suspects and not (self._chunks or self._refused):
            self._alone = True
            self._send(self._suspects.pop())
        try:
            future = self._finished.get(timeout=max(0.0, min(_POLL_SECONDS, seconds_left)))
        except queue.Empty:
            return None
        error = future.exception()
        death = error if isinstance(error, WorkerDiedError) else None
        if self._parcels.pop(future, None):
            if death is None:
                future.result()  # raises if the objective could not be loaded
            while self._refused:
                self._send(*self._refused.pop())
            return None
        chunk, refusals = self._chunks.pop(future)
        if death is not None:
            return self._blame(chunk, death)
        process, thread, outcome = future.result()
        self._headcount.seen.add((process, thread))
        if outcome is None:
            self._refused.append((chunk, refusals + 1))
            if process not in self._parcels.values():
                self._parcels[self._submit(_receive, self._parcel)] = process
            return None
        done, left = np.split(chunk, [len(outcome.outputs)])
        if outcome.raised is None:
            for row in left[:, None]:
                self._send(row)
        return done, self._timed(outcome)

    def _blame(self, chunk: Ints, death: BaseException) -> Arrival | None:
        """A row is at fault only if it had the worker to itself. Others are tried again, alone."""
        if len(chunk) > 1 or not (self._alone or isinstance(self._executor, Processes)):
            self._suspects += list(chunk[:, None])
            return None
        if not self._policy.tolerant:
            raise death
        outputs = np.full((1, self._width), np.nan)
        return chunk, Outcome(outputs, np.zeros(1), {0: _describe(death)}, None)

    def _send(self, chunk: Ints, refusals: int = 0) -> None:
        parcel = self._parcel if refusals >= _MOST_REFUSALS else None
        future = self._submit(_attempt_by_key, parcel, self._rows[chunk], self._width, self._policy)
        self._chunks[future] = chunk, refusals

    def cancel(self) -> None:
        for future in [*self._chunks, *self._parcels]:
            future.cancel()

    @cached_property
    def _parcel(self) -> bytes:
        try:
            return cloudpickle.dumps(self._objective)
        except Exception as error:
            raise TypeError(
                f"the objective cannot be sent to other processes ({error}); "
                "workers=ThreadPoolExecutor() would keep it in this one"
            ) from error

    def _submit(self, function: Any, *arguments: Any) -> Future:
        # The random first argument keeps Dask from answering with an earlier task's reply.
        future = self._executor.submit(function, os.urandom(8), self.key, *arguments)
        future.add_done_callback(self._finished.put)
        return future


def _receive(_: bytes, key: str, parcel: bytes) -> None:
    if key not in _received:
        _received[key] = pickle.loads(parcel)
    for oldest in list(_received)[:-_KEPT_ON_A_WORKER]:
        _received.pop(oldest, None)


def _attempt_by_key(
    nonce: bytes, key: str, parcel: bytes | None, *task: Any
) -> tuple[str, int, Outcome | None]:
    """This process, this thread, and the outcome: None if the process lacks the objective."""
    worker = f"{socket.gethostname()}:{os.getpid()}", threading.get_ident()
    if key in _own:
        return *worker, attempt(_own[key], *task)
    if parcel is not None:
        _receive(nonce, key, parcel)
    if key not in _received:
        return *worker, None
    outcome = attempt(_received[key], *task)
    return *worker, outcome._replace(raised=outcome.raised and sendable(outcome.raised))


@contextmanager
def open_pool(workers: int | Executor, objective: Objective, policy: Policy) -> Iterator[Pool]:
    size = None if isinstance(workers, Executor) else count_workers(workers)
    if size == 1:
        yield Pool(objective, policy)
        return
    with ExitStack() as cleanup:
        if isinstance(workers, Executor):
            executor = DaskExecutor(workers) if is_dask(workers) else workers
        elif objective.compiled:
            executor = ThreadPoolExecutor(size)
            cleanup.callback(executor.shutdown, wait=False)
        else:
            executor = cleanup.enter_context(Processes(size or 1))
        pool = ExecutorPool(objective, policy, executor, size)
        _own[pool.key] = objective
        cleanup.callback(_own.pop, pool.key)
        cleanup.callback(pool.cancel)
        yield pool
