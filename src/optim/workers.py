"""Pools that evaluate a batch in chunks: here, on threads, on processes or on any executor."""

import os
import queue
import socket
import time
import traceback
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import Floats, Ints
from .checks import check_count
from .objective import Objective

_CHUNK_SECONDS = 0.005  # long enough to hide the cost of sending a chunk
_POLL_SECONDS = 0.1
_KEPT_ON_A_WORKER = 16

_own: dict[str, Objective] = {}  # of the searches running in this process
_received: dict[str, Objective] = {}


class Outcome(NamedTuple):
    outputs: Floats
    seconds: Floats
    errors: dict[int, str]  # for each row that failed, and so is NaN: a line, then the traceback


def attempt(objective: Objective, rows: Floats, width: int, tolerant: bool) -> Outcome:
    count = len(rows)
    outcome = Outcome(np.empty((count, width)), np.empty(count), {})
    finished = np.zeros(count, np.bool_)
    # A bulk call that raises does not say which row was at fault, so tolerance goes row by row.
    stride = count if (objective.vectorized or objective.compiled) and not tolerant else 1
    for i in range(0, count, stride):
        part, started = slice(i, i + stride), time.perf_counter()
        try:
            objective.fill(rows[part], outcome.outputs[part], finished[part])
        except Exception as error:
            if not tolerant:
                raise
            summary = " ".join(f"{type(error).__name__}: {error}".split())
            outcome.outputs[i], outcome.errors[i] = np.nan, f"{summary}\n{traceback.format_exc()}"
        outcome.seconds[part] = (time.perf_counter() - started) / stride
    return outcome


class Pool:
    """Evaluates in this thread."""

    def __init__(self, objective: Objective, tolerant: bool, size: int = 1) -> None:
        self._objective, self._tolerant, self._size = objective, tolerant, size
        self._seconds_a_row = np.inf

    def evaluate(
        self, rows: Floats, indices: Ints, width: int
    ) -> Iterator[tuple[Ints, Outcome] | None]:
        """Yield each chunk's indices and outcome as it finishes, and None while nothing does."""
        while len(indices):
            chunk, indices = np.split(indices, [self._chunk_size(len(indices))])
            yield chunk, self._timed(attempt(self._objective, rows[chunk], width, self._tolerant))

    def _chunk_size(self, count: int) -> int:
        share = -(-count // self._size)
        if self._objective.vectorized and not self._tolerant:
            return share
        return max(1, min(share, int(_CHUNK_SECONDS / self._seconds_a_row)))

    def _timed(self, outcome: Outcome) -> Outcome:
        """Remembers slow rows for a while, so that a quick one does not bundle slow ones up."""
        remembered = 0.9 * self._seconds_a_row if np.isfinite(self._seconds_a_row) else 1e-9
        self._seconds_a_row = max(outcome.seconds.max(), remembered)
        return outcome


class ExecutorPool(Pool):
    """Tasks name the objective by a key, and it is sent only when a worker says that it lacks it.

    So it crosses once to each worker, and reaches workers that join or restart mid-run too.
    """

    def __init__(self, objective: Objective, tolerant: bool, size: int) -> None:
        super().__init__(objective, tolerant, size)
        self.key = uuid.uuid4().hex
        self.running: dict[Future, Ints | str] = {}  # a chunk, or the worker a parcel is meant for
        self.executor: Executor
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    @cached_property
    def parcel(self) -> bytes:
        import cloudpickle

        try:
            return cloudpickle.dumps(self._objective)
        except Exception as error:
            raise TypeError(
                f"the objective cannot be sent to other processes ({error}); "
                "workers=ThreadPoolExecutor() would keep it in this one"
            ) from error

    def evaluate(
        self, rows: Floats, indices: Ints, width: int
    ) -> Iterator[tuple[Ints, Outcome] | None]:
        unsent = np.array_split(indices, -(-len(indices) // self._chunk_size(len(indices))))
        turned_back: list[Ints] = []
        while True:
            for chunk in unsent:
                self._submit(chunk, _attempt_by_key, rows[chunk], width, self._tolerant)
            unsent = []
            try:
                future = self._finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                yield None
                continue
            task, reply = self.running.pop(future), future.result()
            if isinstance(task, str):
                unsent, turned_back = turned_back, []
            elif isinstance(reply, Outcome):
                yield task, self._timed(reply)
            else:
                turned_back.append(task)
                if not any(isinstance(t, str) and t == reply for t in self.running.values()):
                    self._submit(reply, _receive, self.parcel)

    def _submit(self, task: Ints | str, function: Any, *arguments: Any) -> None:
        # The random last argument keeps Dask from answering with an earlier task's reply.
        future = self.executor.submit(function, *(self.key, *arguments, os.urandom(8)))
        self.running[future] = task
        future.add_done_callback(self._finished.put)


def _receive(key: str, parcel: bytes, _: bytes = b"") -> None:
    import cloudpickle

    if key not in _received:
        _received[key] = cloudpickle.loads(parcel)
    for oldest in list(_received)[:-_KEPT_ON_A_WORKER]:
        _received.pop(oldest, None)


def _attempt_by_key(key: str, rows: Floats, width: int, tolerant: bool, _: bytes) -> Outcome | str:
    """The outcome, or this worker's name if it does not have the objective."""
    objective = _own.get(key) or _received.get(key)
    if objective is None:
        return f"{socket.gethostname()}:{os.getpid()}"
    return attempt(objective, rows, width, tolerant)


def count_workers(workers: int) -> int:
    if workers == -1:
        from joblib import cpu_count

        return cpu_count()
    return check_count("workers", workers, 1)


@contextmanager
def open_pool(workers: int | Executor, objective: Objective, tolerant: bool) -> Iterator[Pool]:
    size = (os.cpu_count() or 1) if isinstance(workers, Executor) else count_workers(workers)
    if size == 1 and not isinstance(workers, Executor):
        yield Pool(objective, tolerant)
        return
    pool, shutdown = ExecutorPool(objective, tolerant, size), None
    if isinstance(workers, Executor):
        pool.executor = workers
    elif objective.compiled:
        pool.executor, shutdown = ThreadPoolExecutor(size), {"wait": False, "cancel_futures": True}
    else:
        from joblib.externals.loky import ProcessPoolExecutor

        setup = {"initializer": _receive, "initargs": (pool.key, pool.parcel)}
        pool.executor, shutdown = ProcessPoolExecutor(size, **setup), {"kill_workers": True}
    _own[pool.key] = objective
    try:
        yield pool
    finally:
        del _own[pool.key]
        if shutdown:  # loky hangs at exit if it is shut down holding cancelled futures
            pool.executor.shutdown(**shutdown)
        else:
            for future in pool.running:
                future.cancel()
