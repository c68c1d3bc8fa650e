"""Sending tasks to workers, on any executor, and collecting their results as they finish."""

import math
import os
import pickle
import queue
import socket
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import cloudpickle

from ...processes import Processes, WorkerDiedError, WorkerTimedOutError
from .dask_executor import DaskExecutor, is_dask

_KEPT_ON_A_WORKER = 16
_MOST_REFUSALS = 3  # of one task; then the shared data travels with it
_MOST_SUBMITTED = 10_000

_own: dict[str, Any] = {}  # the shared data of this process's dispatchers
_received: dict[str, Any] = {}


class _Job(NamedTuple):
    label: Any
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    refusals: int = 0


class Dispatcher:
    """Runs `function(shared, *arguments)`, where `shared` is large and is the same for every task.

    Tasks name it by a key, and it is sent only when a worker says that it lacks it. So it crosses
    once to each worker, and reaches workers that join or restart later too.
    """

    def __init__(self, executor: Executor, size: int | None, shared: Any, name: str) -> None:
        self.key, self.size = uuid.uuid4().hex, size
        self.workers_seen: set[tuple[str, int]] = set()
        self.runs_tasks_alone = isinstance(executor, Processes)
        """Whether a worker's death is sure to be the fault of the task that it was given."""
        self.most_seconds = math.inf
        """A task that the executor reports as running for longer is abandoned."""
        self._began: dict[Future, float] = {}
        self._executor, self._shared, self._name = executor, shared, name
        self._most_submitted = _MOST_SUBMITTED if size is None else 2 * size
        self._unsent: deque[_Job] = deque()
        self._running: dict[Future, _Job] = {}
        self._refused: list[_Job] = []
        self._deliveries: dict[Future, str] = {}  # with the process that each is meant for
        self._finished: queue.SimpleQueue[Future] = queue.SimpleQueue()

    @property
    def is_idle(self) -> bool:
        return not (self._unsent or self._running or self._refused)

    @property
    def has_replies(self) -> bool:
        return not self._finished.empty()

    def count_workers(self) -> int | None:
        """As many as there are now, if the executor says. Standard ones say it privately."""
        if isinstance(self._executor, DaskExecutor):
            return max(self._executor.count_threads(), 1)
        return getattr(self._executor, "_max_workers", None)

    def send(self, label: Any, function: Callable[..., Any], *arguments: Any) -> None:
        self._unsent.append(_Job(label, function, arguments))
        self._submit_unsent()

    def _submit_unsent(self) -> None:
        while self._unsent and len(self._running) + len(self._refused) < self._most_submitted:
            job = self._unsent.popleft()
            pickled = self._pickled if job.refusals >= _MOST_REFUSALS else None
            self._running[self._submit(_run_by_key, pickled, job.function, job.arguments)] = job

    def receive(self, timeout: float | None) -> tuple[Any, Any] | None:
        """A finished task's label and result, which is a `WorkerDiedError` if its worker died.

        None if there is nothing to report yet.
        """
        self._submit_unsent()
        try:
            future = self._finished.get(timeout=timeout)
        except queue.Empty:
            return self._abandon_overdue()
        if future not in self._running and future not in self._deliveries:  # it was abandoned
            return None
        died = isinstance(future.exception(), WorkerDiedError)
        if self._deliveries.pop(future, None):
            if not died:
                future.result()  # raises if the worker could not load the data
            self._unsent.extendleft(reversed(self._refused))
            self._refused.clear()
            return None
        job = self._running.pop(future)
        if died:
            return job.label, future.exception()
        process, thread, results = future.result()
        self.workers_seen.add((process, thread))
        if results:
            return job.label, results[0]
        self._refused.append(job._replace(refusals=job.refusals + 1))
        if process not in self._deliveries.values():
            self._deliveries[self._submit(_deliver, self._pickled)] = process
        return None

    def _abandon_overdue(self) -> tuple[Any, WorkerTimedOutError] | None:
        if self.most_seconds == math.inf:
            return None
        now = time.monotonic()
        self._began = {one: self._began.get(one, now) for one in self._running if one.running()}
        for future, began in self._began.items():
            if now - began > self.most_seconds:
                return self._running.pop(future).label, WorkerTimedOutError()
        return None

    def cancel(self) -> None:
        for future in [*self._running, *self._deliveries]:
            future.cancel()

    @cached_property
    def _pickled(self) -> bytes:
        """cloudpickle sends lambdas, and code from a notebook or a loaded file."""
        try:
            return cloudpickle.dumps(self._shared)
        except Exception as error:
            raise TypeError(
                f"{self._name} cannot be sent to other processes ({error}); "
                "workers=ThreadPoolExecutor() would keep the work in this one"
            ) from error

    def _submit(self, function: Any, *arguments: Any) -> Future:
        future = self._executor.submit(function, self.key, *arguments)
        future.add_done_callback(self._finished.put)
        return future


def _deliver(key: str, pickled: bytes) -> None:
    if key not in _received:
        _received[key] = pickle.loads(pickled)
    for oldest in list(_received)[:-_KEPT_ON_A_WORKER]:
        _received.pop(oldest, None)


def _run_by_key(
    key: str, pickled: bytes | None, function: Callable[..., Any], arguments: tuple[Any, ...]
) -> tuple[str, int, list[Any]]:
    """This process, this thread, and a list of the result: empty if the data is not here."""
    if pickled is not None:
        _deliver(key, pickled)
    shared = _own.get(key) or _received.get(key)
    results = [] if shared is None else [function(shared, *arguments)]
    return f"{socket.gethostname()}:{os.getpid()}", threading.get_ident(), results


@contextmanager
def open_dispatcher(
    workers: int | Executor,
    shared: Any,
    name: str,
    *,
    threads: bool = False,
    env: dict[str, str] | None = None,
) -> Iterator[Dispatcher]:
    """On the user's executor, or on so many new threads or processes. `name` is for errors."""
    with ExitStack() as cleanup:
        if isinstance(workers, Executor):
            executor = DaskExecutor(workers) if is_dask(workers) else workers
        elif threads:
            executor = ThreadPoolExecutor(workers)
            cleanup.callback(executor.shutdown, wait=False)
        else:
            executor = cleanup.enter_context(Processes(workers, env))
        size = None if isinstance(workers, Executor) else workers
        dispatcher = Dispatcher(executor, size, shared, name)
        _own[dispatcher.key] = shared
        cleanup.callback(_own.pop, dispatcher.key)
        cleanup.callback(dispatcher.cancel)
        yield dispatcher
