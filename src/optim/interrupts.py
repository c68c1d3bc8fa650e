"""Keeping Ctrl-C alive through other people's code, which may catch it with a bare `except:`."""

import signal
import threading
from typing import Any, Self

_in_this_thread = threading.local()


def pending_interrupts() -> list[int]:
    """The Ctrl-Cs that this thread's guards have seen, as a list that grows when another comes.

    A function that returns while it is not empty may have been cut short, so its value is no use.
    """
    return vars(_in_this_thread).setdefault("signals", [])


class InterruptGuard:
    """Remembers a Ctrl-C, and raises it again at `check` and on leaving if it was swallowed."""

    def __enter__(self) -> Self:
        self._pending = pending_interrupts()
        is_main = threading.current_thread() is threading.main_thread()  # only it gets signals
        self._handler: Any = signal.getsignal(signal.SIGINT) if is_main else None
        if callable(self._handler):
            signal.signal(signal.SIGINT, self._note)
        return self

    def _note(self, number: int, frame: Any) -> None:
        try:
            self._handler(number, frame)  # a program's own handler may choose to go on
        except KeyboardInterrupt:
            self._pending.append(number)
            raise

    def check(self) -> None:
        if self._pending:
            raise KeyboardInterrupt

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if callable(self._handler) and signal.getsignal(signal.SIGINT) == self._note:
            signal.signal(signal.SIGINT, self._handler)
        try:
            if not isinstance(error, KeyboardInterrupt):
                self.check()
        finally:
            if not isinstance(getattr(self._handler, "__self__", None), InterruptGuard):
                self._pending.clear()  # this was the outermost guard
