"""A Dask cluster as an executor that reports a worker's death at once.

Left alone, Dask runs such a task on worker after worker, and gives up only when four have died.
By then it has blamed the tasks that waited beside it too.
"""

import math
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from typing import Any

from ...processes import WorkerDiedError

_RECOUNT_SECONDS = 0.5


def is_dask(executor: Executor) -> bool:
    return type(executor).__module__ == "distributed.cfexecutor"


class DaskExecutor(Executor):
    """Takes the place of `client.get_executor()`, with the same client and options."""

    def __init__(self, executor: Any) -> None:
        self._client, self._options = executor._client, executor._kwargs
        self._threads, self._counted_at = 0, -math.inf

    def count_threads(self) -> int:
        if time.monotonic() - self._counted_at > _RECOUNT_SECONDS:
            self._threads = sum(self._client.nthreads().values())
            self._counted_at = time.monotonic()
        return self._threads

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future:  # type: ignore[override]
        task = self._client.submit(_once, uuid.uuid4().hex, function, *arguments, **self._options)
        future: Future = Future()
        future.add_done_callback(lambda _: task.cancel() if future.cancelled() else None)
        task.add_done_callback(lambda _: _pass_on(task, future))
        return future


def _pass_on(task: Any, future: Future) -> None:
    from distributed import KilledWorker

    with suppress(InvalidStateError):  # it was cancelled
        try:
            future.set_result(task.result())
        except KilledWorker as error:
            future.set_exception(WorkerDiedError(str(error)))
        except BaseException as error:
            future.set_exception(error)
    task.release()


def _once(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """A flag on the scheduler outlives the worker, and so shows that this task was cut short."""
    from distributed import Event

    running = Event(f"qevo-{name}")
    try:
        if running.is_set():
            raise WorkerDiedError("a Dask worker crashed or ran out of memory")
        running.set()
        return function(*arguments)
    finally:
        running.clear()
