"""Threads inside one fit or one prediction. Their number never changes a result."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from numbers import Integral
from typing import TypeVar

from joblib import cpu_count, effective_n_jobs

from .shared.seeding import one_thread

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_FEW_ROWS = 300  # with fewer, threads wait for the GIL about as long as they compute
thread_count = ContextVar("thread_count", default=1)  # so it is 1 again inside each thread
_abandoned = ContextVar("abandoned", default=threading.Event())  # noqa: B039


@contextmanager
def using_threads(n_jobs: int | None, n_rows: int) -> Iterator[None]:
    """Give `in_threads` this many, and BLAS only one, as its results depend on its count.

    As in scikit-learn, -1 is every core, and None is 1 unless joblib's `parallel_config` says more.
    """
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise ValueError(f"n_jobs must be None, a count, or -1 for every core; not {n_jobs!r}")
    wanted = effective_n_jobs(n_jobs) if n_rows >= _FEW_ROWS else 1
    token = thread_count.set(wanted if wanted == 1 else min(wanted, cpu_count()))
    try:
        with one_thread():
            yield
    finally:
        thread_count.reset(token)


def in_threads(
    function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> Generator[_Result, None, None]:
    """`map`, working only an item a thread ahead, so that a caller may stop early.

    joblib's threads are polled every 10 ms, which is longer than many of these calls take.
    """
    threads = thread_count.get()
    if min(threads, len(items)) <= 1:
        yield from map(function, items)
        return
    abandoned, waiting = threading.Event(), iter(items)

    def call(item: _Item) -> _Result:
        _abandoned.set(abandoned)
        with one_thread():  # OpenMP keeps a limit for each thread
            return function(item)

    with ThreadPoolExecutor(threads) as pool:
        try:
            running = deque(pool.submit(call, item) for item in islice(waiting, threads))
            while running:
                yield running.popleft().result()
                running.extend(pool.submit(call, item) for item in islice(waiting, 1))
        finally:
            abandoned.set()


def stop_if_abandoned() -> None:
    """Ctrl-C reaches only the main thread, so a long call on `in_threads` asks this often."""
    if _abandoned.get().is_set():
        raise CancelledError
