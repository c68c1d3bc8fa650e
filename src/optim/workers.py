"""Pools that evaluate a batch in chunks: here, on threads, on processes or on any executor."""

import math
import multiprocessing
import os
import pickle
import queue
import signal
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

from ..numerics.arrays import Floats, Ints
from .checks import check_count
from .objective import Objective

_POLL_SECONDS = 0.1
_KEPT_ON_A_WORKER = 16
_MOST_REFUSALS = 3  # of one chunk; then the objective travels with it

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
    raised: Exception | None


Arrivals = Iterator[tuple[Ints, Outcome] | None]


def attempt(objective: Objective, rows: Floats, width: int, policy: Policy) -> Outcome:
    """Evaluate rows until one proves slow, so that slow ones are reported as they finish."""
    outputs, seconds, errors = np.empty((len(rows), width)), np.empty(len(rows)), dict[int, str]()
    finished, done = np.zeros(len(rows), np.bool_), 0
    tolerant, chunk_seconds = policy
    # A bulk call that raises does not say which row was at fault, so tolerance goes row by row.
    stride = len(rows) if (objective.vectorized or objective.compiled) and not tolerant else 1
    now = started = time.perf_counter()
    while done < len(rows) and now - started < chunk_seconds:
        part = slice(done, done + stride)
        try:
            objective.fill(rows[part], outputs[part], finished[part])
        except Exception as error:
            if not tolerant:
                return Outcome(outputs[:done], seconds[:done], errors, error)
            summary = " ".join(f"{type(error).__name__}: {error}".split())
            outputs[done], errors[done] = np.nan, f"{summary}\n{traceback.format_exc()}"
        before, now = now, time.perf_counter()
        seconds[part] = (now - before) / stride
        done += stride
    return Outcome(outputs[:done], seconds[:done], errors, None)


class Pool:
    """Evaluates in this thread."""

    def __init__(self, objective: Objective, policy: Policy, size: int = 1) -> None:
        self._objective, self._policy, self._size = objective, policy, size
        self._seconds_a_row = math.inf

    def evaluate(self, rows: Floats, indices: Ints, width: int) -> Arrivals:
        """Yield the indices and outcome of rows as they finish, and None while none does."""
        while len(indices):
            chunk = indices[: self._chunk_size(len(indices))]
            outcome = self._timed(attempt(self._objective, rows[chunk], width, self._policy))
            done, indices = np.split(indices, [len(outcome.outputs)])
            yield done, outcome

    def _chunk_size(self, count: int) -> int:
        share = math.ceil(count / self._size)
        if self._objective.vectorized and not self._policy.tolerant:
            return share
        return max(1, min(share, int(self._policy.chunk_seconds / self._seconds_a_row)))

    def _timed(self, outcome: Outcome) -> Outcome:
        """Remembers slow rows for a while, so that a quick one does not bundle slow ones up."""
        remembered = 0.9 * self._seconds_a_row if math.isfinite(self._seconds_a_row) else 0
        self._seconds_a_row = max(outcome.seconds.max(initial=1e-9), remembered)
        return outcome


class ExecutorPool(Pool):
    """Tasks name the objective by a key, and it is sent only when a worker says that it lacks it.

    So it crosses once to each worker, and reaches workers that join or restart mid-run too.
    """

    def __init__(
        self, objective: Objective, policy: Policy, size: int, executor: Executor, backlog: float
    ) -> None:
        super().__init__(objective, policy, size)
        self.key, self._executor, self._backlog = uuid.uuid4().hex, executor, backlog
        self._chunks: dict[Future, tuple[Ints, int]] = {}  # with how often each was refused
        self._parcels: dict[Future, str] = {}  # with the worker that each is meant for
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def evaluate(self, rows: Floats, indices: Ints, width: int) -> Arrivals:
        rounds = math.ceil(len(indices) / self._chunk_size(len(indices)) / self._size)
        pieces = min(len(indices), rounds * self._size)
        unsent = [(chunk, 0) for chunk in np.array_split(indices, pieces)[::-1]]
        refused: list[tuple[Ints, int]] = []
        while True:
            while unsent and len(self._chunks) + len(refused) < self._backlog:
                chunk, refusals = unsent.pop()
                parcel = self._parcel if refusals >= _MOST_REFUSALS else None
                future = self._submit(_attempt_by_key, parcel, rows[chunk], width, self._policy)
                self._chunks[future] = chunk, refusals
            try:
                future = self._finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                yield None
                continue
            reply = future.result()
            if self._parcels.pop(future, None):
                unsent, refused = unsent + refused, []
                continue
            chunk, refusals = self._chunks.pop(future)
            if isinstance(reply, Outcome):
                done, left = np.split(chunk, [len(reply.outputs)])
                unsent += [(row, 0) for row in left[:, None]]
                yield done, self._timed(reply)
            else:
                refused.append((chunk, refusals + 1))
                if reply not in self._parcels.values():
                    self._parcels[self._submit(_receive, self._parcel)] = reply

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


def _attempt_by_key(nonce: bytes, key: str, parcel: bytes | None, *task: Any) -> Outcome | str:
    """The outcome, or this worker's name if it does not have the objective."""
    if key in _own:
        return attempt(_own[key], *task)
    if parcel is not None:
        _receive(nonce, key, parcel)
    if key not in _received:
        return f"{socket.gethostname()}:{os.getpid()}"
    outcome = attempt(_received[key], *task)
    return outcome._replace(raised=outcome.raised and _sendable(outcome.raised))


def _sendable(error: Exception) -> Exception:
    """Pickling drops a traceback, and cannot rebuild every exception."""
    story = "".join(traceback.format_exception(error))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"On the worker:\n{story}")
    return error


def count_workers(workers: int) -> int:
    if workers == -1:
        from joblib import cpu_count

        return cpu_count()
    return check_count("workers", workers, 1)


@contextmanager
def processes(size: int, env: dict[str, str] | None = None) -> Iterator[Executor]:
    """joblib's processes, ended on leaving. Keep at most 2·size tasks submitted, and cancel none:
    otherwise they cannot be ended cleanly."""
    from joblib.externals.loky import ProcessPoolExecutor

    executor = ProcessPoolExecutor(size, env=env, initializer=serve_parent)
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def serve_parent() -> None:
    """Ctrl-C is for the parent, which then ends its workers. If it is killed, they end too."""
    parent: Any = multiprocessing.parent_process()

    def watch() -> None:
        if parent.sentinel is not None:  # as on Windows, where an orphan keeps its parent's id
            parent.join()
        else:
            while os.getppid() == parent.pid:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, programs do not inherit it
    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def open_pool(workers: int | Executor, objective: Objective, policy: Policy) -> Iterator[Pool]:
    with ExitStack() as cleanup:
        if isinstance(workers, Executor):
            pool = ExecutorPool(objective, policy, os.cpu_count() or 1, workers, math.inf)
            cleanup.callback(pool.cancel)
        elif (size := count_workers(workers)) == 1:
            yield Pool(objective, policy)
            return
        elif objective.compiled:
            threads = ThreadPoolExecutor(size)
            cleanup.callback(threads.shutdown, wait=False, cancel_futures=True)
            pool = ExecutorPool(objective, policy, size, threads, math.inf)
        else:
            executor = cleanup.enter_context(processes(size))
            pool = ExecutorPool(objective, policy, size, executor, 2 * size)
        _own[pool.key] = objective
        cleanup.callback(_own.pop, pool.key)
        yield pool
