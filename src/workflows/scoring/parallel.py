"""Sharing fits between this process and workers, which start only if the wait is worth it."""

import math
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import cloudpickle
import psutil
from joblib import parallel_config

from ...models.shared.seeding import one_thread
from ...processes import Processes, count_workers, early_worker, free_memory, limited_to

_START_SECONDS = 2.0  # about what a worker takes to import qevo and load its kernels
_FIT_BYTES = 1e9  # allowed for a worker's fit, beyond what this process holds
_MOST_AT_ONCE = 12  # jobs in a batch


def on_threads(workers: int) -> AbstractContextManager:
    """A context in which each estimator whose `n_jobs` is None uses this many threads."""
    return parallel_config("threading", n_jobs=count_workers(workers))


def warm_up(optimizer: object) -> None:
    """Have any early worker load a named optimiser before its first job. On a first run it then
    compiles that while this process compiles the model, and each finds the other's in the cache."""
    if isinstance(optimizer, str) and (early := early_worker.get()) is not None:
        early.submit(_search_briefly, optimizer)


def run_jobs(
    job_at: Callable[[int], Callable[[], Any]],
    n_jobs: int,
    workers: int,
    on_done: Callable[[], None],
    meanwhile: Callable[[], Any] = lambda: None,
) -> list[Any]:
    """Each job's result, using up to `workers` cores. A job is made only when its turn comes.

    This process runs `meanwhile` and then works from the first job, with every core as threads
    until workers take theirs. Workers start from the last, so on a first run they compile other
    models' kernels. Whatever a worker cannot finish is done here, where any error is then raised
    as usual.
    """
    return _Schedule(job_at, n_jobs, count_workers(workers), on_done).run(meanwhile)


class _Schedule:
    def __init__(
        self, job_at: Callable[[int], Any], n_jobs: int, cores: int, on_done: Callable[[], None]
    ) -> None:
        self._job_at, self._n_jobs, self._cores, self._on_done = job_at, n_jobs, cores, on_done
        self._waiting, self._results = deque(range(n_jobs)), dict[int, Any]()
        self._processes, self._changed, self._ended = 1, threading.Condition(), threading.Event()

    @property
    def _threads(self) -> int:
        return self._cores // self._processes

    def run(self, meanwhile: Callable[[], Any]) -> list[Any]:
        with Processes(self._cores) as pool:
            if (early := early_worker.get()) is not None and self._room():
                self._add_worker(early)
            threading.Thread(target=self._start_workers, args=(pool,), daemon=True).start()
            try:
                _run(meanwhile, self._threads)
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

    def _room(self) -> int:
        """For how many more workers there are cores and memory."""
        each = psutil.Process().memory_info().rss + _FIT_BYTES
        return int(min(self._cores - self._processes, free_memory() / each))

    def _start_workers(self, pool: Processes) -> None:
        started = time.perf_counter()
        while not self._ended.wait(_START_SECONDS / 2):
            seconds_each = (time.perf_counter() - started) / (len(self._results) + 1)
            if (left := seconds_each * len(self._waiting)) >= 2 * _START_SECONDS:
                for _ in range(int(min(self._room(), len(self._waiting), left / _START_SECONDS))):
                    self._add_worker(pool)
                return

    def _add_worker(self, pool: Processes) -> None:
        self._processes += 1
        threading.Thread(target=self._feed_worker, args=(pool,), daemon=True).start()

    def _feed_worker(self, pool: Processes) -> None:
        with suppress(Exception):  # the pool is closed, or the worker has failed
            pool.submit(_import_models).result()  # meanwhile, its jobs may be done here
            while batch := self._next_batch():
                try:
                    jobs = cloudpickle.dumps([self._job_at(index) for index in batch])
                    results = pickle.loads(pool.submit(_run_pickled, jobs, self._threads).result())
                except BaseException:
                    self._waiting.extend(reversed(batch))
                    return
                for index, result in zip(batch, results, strict=True):
                    self._finish(index, result)

    def _next_batch(self) -> list[int]:
        """Each hand-over waits for the GIL, so jobs go in batches, which shrink toward the end."""
        with self._changed:
            count = min(math.ceil(len(self._waiting) / (4 * self._processes)), _MOST_AT_ONCE)
            return [] if self._ended.is_set() else [self._waiting.pop() for _ in range(count)]


def _run(job: Callable[[], Any], threads: int) -> Any:
    with one_thread(), on_threads(threads), limited_to(threads):
        return job()


def _run_pickled(jobs: bytes, threads: int) -> bytes:
    """cloudpickle also carries a model whose class was written in a script or a notebook."""
    return cloudpickle.dumps([_run(job, threads) for job in pickle.loads(jobs)])


def _import_models() -> None:
    from ..pipeline import table_model  # noqa: F401


def _search_briefly(optimizer: str) -> None:
    from ...optim.api import minimize

    with warnings.catch_warnings(action="ignore"), limited_to(1):
        minimize(sum, [(0, 1)] * 2, optimizer=optimizer, max_evals=2, noisy=False, progress=False)
