"""Where a study's runs are made: here, on threads, or in other processes. None changes a result."""

import signal
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from ...processes import WorkerDiedError, count_workers, free_memory
from ..interrupts import pending_interrupts
from ..running.dispatch import open_dispatcher
from .journal import Record
from .runs import Task, clock_for, perform

_POLL_SECONDS = 0.1  # on Windows, a wait with no limit cannot be interrupted
_ONE_THREAD_EACH = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
# In seconds: for a process to start, of runs made so far, and of runs still to make.
_START_SECONDS, _ENOUGH_TO_JUDGE, _WORTH_PROCESSES = 2.0, 0.5, 8.0
_SHARE_OF_FREE_MEMORY = 0.5

Finished = Generator[tuple[Task, Record]]


def perform_all(
    tasks: Sequence[Task],
    workers: int | Executor | None,
    meanwhile: Callable[[], None] | None = None,
) -> Finished:
    """Yield each run as it finishes. With None, choose the workers.

    `meanwhile` is called only if there are runs on threads, which need little of the interpreter
    and are timed by their own CPU time.
    """
    if isinstance(workers, Executor):
        yield from _dispatched(tasks, workers)
        return
    count = count_workers(-1 if workers is None else workers)
    threaded = [task for task in tasks if count > 1 and _suits_threads(task)]
    rest = [task for task in tasks if not (count > 1 and _suits_threads(task))]
    with threadpool_limits(1):  # as in a worker, so that sums and timings are the same there
        yield from _on_threads(threaded, count, meanwhile)
        if workers is not None and min(count, len(rest)) > 1:
            yield from _dispatched(rest, min(count, len(rest)))
            return
        yield from _in_processes_if_worthwhile([task for task in rest if _is_safe(task)], count)
    yield from ((task, perform(*task)) for task in rest if not _is_safe(task))


def _suits_threads(task: Task) -> bool:
    """qevo's own compiled code, which shares no state and leaves the interpreter free."""
    case, method = task.case, task.entrant.method
    is_ours = not case.is_users and type(method).__module__.startswith("qevo.")
    is_compiled = case.is_compiled and getattr(method, "is_compiled", False)
    return is_ours and is_compiled and case.n_objectives == 1


def _is_safe(task: Task) -> bool:
    """A user's Python function may drive a simulator through files of fixed names."""
    return task.case.is_compiled or not task.case.is_users


def _on_threads(
    tasks: Sequence[Task], count: int, meanwhile: Callable[[], None] | None
) -> Finished:
    """These start at once, and stop at Ctrl-C as the main thread would."""
    interrupts: list[list[int]] = []
    threads = ThreadPoolExecutor(count, initializer=lambda: interrupts.append(pending_interrupts()))
    try:
        with closing(_dispatched(tasks, threads)) as finished:
            for position, run in enumerate(finished):
                yield run
                if position == 0 and meanwhile:  # by now the threads have finished importing
                    meanwhile()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
        for pending in interrupts:
            pending.append(signal.SIGINT)


def _in_processes_if_worthwhile(tasks: Sequence[Task], count: int) -> Finished:
    """Make runs here until they show that the rest would take long."""
    waiting, may_leave = deque(tasks), count > 1
    seconds, longest = 0.0, 0.0
    while waiting:
        task = waiting.popleft()
        clock = clock_for(task.case)
        started = clock()
        record = perform(*task)
        took = clock() - started - record.compile_seconds
        yield task, record
        seconds, longest = seconds + took, max(longest, took)
        usual = seconds - min(longest, _START_SECONDS)  # one run may have paid for imports
        left = usual / (len(tasks) - len(waiting)) * len(waiting)
        if may_leave and usual > _ENOUGH_TO_JUDGE and left > _WORTH_PROCESSES:
            size = min(count, len(waiting), int(left / _START_SECONDS), _room_for_processes())
            if size > 1 and _can_send(waiting):
                yield from _dispatched(list(waiting), size)
                return
            may_leave = False


def _can_send(tasks: Iterable[Task]) -> bool:
    try:
        cloudpickle.dumps(_parts(tasks))
    except Exception:
        return False
    return True


def _room_for_processes() -> int:
    """How many as large as this one, which has made some of the runs, would fit in memory."""
    import psutil

    return int(_SHARE_OF_FREE_MEMORY * free_memory() / psutil.Process().memory_info().rss)


def _dispatched(tasks: Sequence[Task], workers: int | Executor) -> Finished:
    """On an executor, or on so many new processes."""
    name = "an optimiser or a function"
    with open_dispatcher(workers, _parts(tasks), name, env=_ONE_THREAD_EACH) as dispatcher:
        for task in tasks:
            dispatcher.send(task, _perform_by_id, id(task.case), id(task.entrant), task.seed)
        while not dispatcher.is_idle:
            if reply := dispatcher.receive(_POLL_SECONDS):
                task, record = reply
                if isinstance(record, WorkerDiedError):
                    run = f"{task.entrant.name} on {task.case.name}, seed {task.seed}"
                    raise ChildProcessError(f"{record}, during {run}")
                yield task, record


def _parts(tasks: Iterable[Task]) -> dict[int, Any]:
    return {id(part): part for task in tasks for part in (task.case, task.entrant)}


def _perform_by_id(parts: dict[int, Any], case: int, entrant: int, seed: int) -> Record:
    return perform(parts[case], parts[entrant], seed)
