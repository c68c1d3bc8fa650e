"""Worker processes, each of which can die and be replaced without disturbing the others."""

import math
import multiprocessing
import os
import pickle
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .checks import check_count

_WATCH_SECONDS = 0.5
_CAN_BLOCK = hasattr(signal, "pthread_sigmask")  # not on Windows
_CONTAINER = Path("/sys/fs/cgroup")

_to_parent: Connection  # in a worker
_core_share = ContextVar("core_share", default=0)
early_worker: ContextVar["Processes | None"] = ContextVar("early_worker", default=None)


class WorkerDiedError(BrokenProcessPool):
    """The process ended in the middle of a task. The pool itself still works."""


class WorkerTimedOutError(WorkerDiedError):
    """The task overran its time limit."""


def count_workers(workers: int) -> int:
    if workers == -1:
        from joblib import cpu_count

        return _core_share.get() or cpu_count()
    return check_count("workers", workers, 1)


def free_memory() -> int:
    """In bytes. psutil sees the whole machine's, even from a container that may use less."""
    import psutil

    free: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # there is no container, or its limit is "max"
        limit = int((_CONTAINER / "memory.max").read_text())
        used = dict(map(str.split, (_CONTAINER / "memory.stat").read_text().splitlines()))
        free = min(free, max(limit - int(used["anon"]), 0))
    return free


@contextmanager
def limited_to(cores: int) -> Iterator[None]:
    """Within this, "every core" is only so many, since other processes are using the rest."""
    token = _core_share.set(cores)
    try:
        yield
    finally:
        _core_share.reset(token)


class Processes(ThreadPoolExecutor):
    """Each thread hands its tasks to a process of its own, so a crash names the task at fault.

    The usual pools lose every running task to one crash. These are joblib's processes, which need
    no `__main__` guard. Leaving the `with` block ends them at once.
    """

    def __init__(self, size: int, env: dict[str, str] | None = None) -> None:
        super().__init__(size)
        self._env = env
        self._workers: dict[int, _Worker] = {}  # by thread
        self._starting, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future:  # type: ignore[override]
        return super().submit(self._call, function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        thread = threading.get_ident()
        with self._starting:
            if self._closed:
                return None
            if thread not in self._workers or not self._workers[thread].process.is_alive():
                self._workers[thread] = _Worker(self._env)
        return self._workers[thread].call(function, arguments)

    def __exit__(self, *_: object) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        with self._starting:
            self._closed = True
        for worker in self._workers.values():
            worker.kill()
        self.shutdown()


@contextmanager
def starting_early(prepare: Callable[[], None]) -> Iterator[None]:
    """Start the `early_worker`, which runs `prepare` while this process is getting ready too."""
    with Processes(1) as pool:
        pool.submit(prepare)
        token = early_worker.set(pool)
        try:
            yield
        finally:
            early_worker.reset(token)


class _Worker:
    def __init__(self, env: dict[str, str] | None) -> None:
        from joblib.externals.loky.backend import get_context

        context = get_context("loky")
        self._pipe, their_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(their_end,), env=env)
        _block_ctrl_c()
        self.process.start()
        their_end.close()

    def call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        try:
            self._pipe.send((function, arguments))
            reply = self._receive(math.inf)
            if isinstance(reply, float):  # from `limit_task`
                reply = self._receive(time.monotonic() + reply)
            returned, raised = reply
        except (EOFError, OSError):
            self.kill()
            raise WorkerDiedError(
                f"a worker crashed or ran out of memory (exit code {self.process.exitcode})"
            ) from None
        if raised is not None:
            raise raised
        return returned

    def _receive(self, deadline: float) -> Any:
        while not self._pipe.poll(max(0.0, min(_WATCH_SECONDS, deadline - time.monotonic()))):
            if not self.process.is_alive():  # a program that it began keeps the pipe open
                raise EOFError
            if time.monotonic() >= deadline:
                self.kill()
                raise WorkerTimedOutError
        return self._pipe.recv()

    def kill(self) -> None:
        from joblib.externals.loky.backend.utils import kill_process_tree

        if self.process.is_alive():
            kill_process_tree(self.process)


def _block_ctrl_c() -> None:
    """In this thread, and so in a worker that it starts, which has no handler at first."""
    from multiprocessing import resource_tracker

    from joblib.externals.loky.backend import resource_tracker as loky_tracker

    if _CAN_BLOCK:
        resource_tracker.ensure_running()  # starting either would unblock it
        loky_tracker.ensure_running()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


def limit_task(seconds: float) -> None:
    """From a task on `Processes`, once: be killed, with any children, unless it ends in time.

    The parent keeps the time, since stuck code may let no other thread of the worker run.
    """
    _to_parent.send(float(seconds))


def _serve(pipe: Connection) -> None:
    global _to_parent
    _to_parent = pipe
    serve_parent()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        while True:
            task = pipe.recv_bytes()
            try:
                function, arguments = pickle.loads(task)
                pipe.send((function(*arguments), None))
            except BaseException as error:
                pipe.send((None, sendable(error)))
    _end_with_children()


def serve_parent() -> None:
    """Ctrl-C is for the parent, which then ends its workers. If it is killed, they end too,
    with any programs that they began."""
    parent: Any = multiprocessing.parent_process()

    def watch() -> None:
        if parent.sentinel is not None:  # as on Windows, where an orphan keeps its parent's id
            parent.join()
        else:
            while os.getppid() == parent.pid:
                time.sleep(_WATCH_SECONDS)
        _end_with_children()

    signal.signal(signal.SIGINT, lambda *_: None)  # unlike SIG_IGN, programs do not inherit it
    if _CAN_BLOCK:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    threading.Thread(target=watch, daemon=True).start()


def _end_with_children() -> None:
    try:
        import psutil

        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                child.kill()
    finally:
        os._exit(1)


def sendable(error: BaseException) -> BaseException:
    """Pickling drops a traceback, and cannot rebuild every exception."""
    story = "".join(traceback.format_exception(error))
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(f"On the worker:\n{story}")
    return error
