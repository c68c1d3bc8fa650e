"""Sharing fits between this process and workers, which start only if the wait is worth it."""

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import cloudpickle
import psutil
from joblib import parallel_config

from ...models.shared.seeding import one_thread
from ...processes import Processes, count_workers

_START_SECONDS = 2.0  # about what a worker takes to import qevo and load its kernels
_FIT_BYTES = 1e9  # allowed for a worker's fit, beyond what this process holds


def on_threads(workers: int) -> AbstractContextManager:
    """A context in which each estimator whose `n_jobs` is None uses this many threads."""
    return parallel_config("threading", n_jobs=count_workers(workers))


def run_jobs(
    job_at: Callable[[int], Callable[[], Any]],
    n_jobs: int,
    workers: int,
    on_done: Callable[[], None],
) -> list[Any]:
    """Each job's result, using up to `workers` cores. A job is made only when its turn comes.

    This process works from the first job, with every core as threads until workers take theirs.
    Workers start from the last, so on a first run they compile other models' kernels. Whatever
    a worker cannot finish is done here, where any error is then raised as usual.
    """
    return _Schedule(job_at, n_jobs, count_workers(workers), on_done).run()


class _Schedule:
    def __init__(
        self, job_at: Callable[[int], Any], n_jobs: int, cores: int, on_done: Callable[[], None]
    ) -> None:
        self._job_at, self._n_jobs, self._cores, self._on_done = job_at, n_jobs, cores, on_done
        self._waiting, self._results = deque(range(n_jobs)), dict[int, Any]()
        self._threads, self._changed, self._ended = cores, threading.Condition(), threading.Event()

    def run(self) -> list[Any]:
        with Processes(self._cores) as pool:
            threading.Thread(target=self._start_workers, args=(pool,), daemon=True).start()
            try:
                while (index := self._next_job()) is not None:
                    self._finish(index, _run(self._job_at(index), self._threads))
            finally:
                self._ended.set()
        return [self._results[index] for index in range(self._n_jobs)]

    def _next_job(self) -> int | None:
        with self._changed:
            while not self._waiting and len(self._results) < self._n_jobs:
                self._changed.wait(0.1)  # on Windows, an endless wait ignores Ctrl-C
            return self._waiting.popleft() if self._waiting else None

    def _finish(self, index: int, result: Any) -> None:
        with self._changed:
            self._results[index] = result
            self._on_done()
            self._changed.notify()

    def _start_workers(self, pool: Processes) -> None:
        started = time.perf_counter()
        while not self._ended.wait(_START_SECONDS / 2):
            seconds_each = (time.perf_counter() - started) / (len(self._results) + 1)
            if (left := seconds_each * len(self._waiting)) < 2 * _START_SECONDS:
                continue
            room = psutil.virtual_memory().available / (
                psutil.Process().memory_info().rss + _FIT_BYTES
            )
            count = int(min(self._cores - 1, len(self._waiting), left / _START_SECONDS, room))
            self._threads = self._cores // (count + 1)
            for _ in range(count):
                threading.Thread(target=self._feed_worker, args=(pool,), daemon=True).start()
            return

    def _feed_worker(self, pool: Processes) -> None:
        with suppress(Exception):  # no job is left, the pool is closed, or the worker has failed
            pool.submit(_import_models).result()  # meanwhile, its job may be done here
            while True:
                with self._changed:
                    index = self._waiting.pop()
                try:
                    job = cloudpickle.dumps(self._job_at(index))
                    result = pickle.loads(pool.submit(_run_pickled, job, self._threads).result())
                except BaseException:
                    self._waiting.append(index)
                    return
                self._finish(index, result)


def _run(job: Callable[[], Any], threads: int) -> Any:
    with one_thread(), on_threads(threads):
        return job()


def _run_pickled(job: bytes, threads: int) -> bytes:
    """cloudpickle also carries a model whose class was written in a script or a notebook."""
    return cloudpickle.dumps(_run(pickle.loads(job), threads))


def _import_models() -> None:
    from ..pipeline import table_model  # noqa: F401
