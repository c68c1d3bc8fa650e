"""Keeping every worker busy: each gets a new point as soon as it is free."""

import math
import time
from collections import deque

from ...numerics.arrays import Floats, Ints
from ..objectives.python import Objective
from .dispatch import Dispatcher
from .workers import Arrival, Policy, WorkerPool

_FIRST_WINDOW, _SPARE = 16, 1.12
_FAST_GROWTH, _SLOW_GROWTH = 3.0, 0.1  # for each task that starts at once
_NOTICEABLE_WAIT, _JITTER_SECONDS = 0.1, 0.02  # the first is a share of the mean evaluation


class Window:
    """How many tasks to keep with an executor of unknown size, found as TCP finds its window.

    It grows while tasks start at once, so workers that join are soon found. While they wait, it
    shrinks toward the number of busy workers, which Little's law gives.
    """

    def __init__(self) -> None:
        self.size, self._least_delay = float(_FIRST_WINDOW), math.inf
        self._since_a_wait = math.inf  # tasks
        self._latest, self._seconds = deque[tuple[float, float]](), 0.0  # ends and durations

    def update(self, sent: float, ended: float, seconds: float) -> None:
        """With a task that was away for that time, and ran for so many seconds of it."""
        self._latest.append((ended, seconds))
        self._seconds += seconds
        while len(self._latest) > 2 * self.size + _FIRST_WINDOW:
            self._seconds -= self._latest.popleft()[1]
        mean = self._seconds / len(self._latest)
        busy = self._seconds / max(ended - self._latest[0][0], mean, _JITTER_SECONDS)
        delay = ended - sent - seconds
        self._least_delay = min(self._least_delay, delay)
        if delay - self._least_delay > max(_NOTICEABLE_WAIT * mean, _JITTER_SECONDS):
            self.size = min(max(self.size - 1, _SPARE * busy + 2), self.size)
            self._since_a_wait = 0
        else:
            self._since_a_wait += 1
            growth = _FAST_GROWTH if self._since_a_wait > self.size else _SLOW_GROWTH
            self.size = max(min(self.size + growth, _FIRST_WINDOW + 4 * busy), self.size)


class StreamPool(WorkerPool):
    """Takes rows one at a time, each while the others are running."""

    def __init__(self, objective: Objective, policy: Policy, dispatcher: Dispatcher) -> None:
        super().__init__(objective, policy, dispatcher)
        self._window, self._sent_at = Window(), dict[int, float]()
        self._on_trial: int | None = None

    @property
    def size(self) -> int:
        return self._dispatcher.count_workers() or int(self._window.size)

    def begin(self, rows: Floats, indices: Ints, width: int) -> None:
        self._rows, self._width = rows, width
        self._sent_at[indices.item()] = time.perf_counter()
        self._send(indices)

    def next_arrival(self, seconds_left: float) -> Arrival | None:
        if (arrival := super().next_arrival(seconds_left)) is not None:
            if arrival[1].raised is not None:
                return arrival
            index, outcome = arrival[0].item(), arrival[1]
            sent = self._sent_at.pop(index)
            if not outcome.errors:
                self._window.update(sent, time.perf_counter(), outcome.seconds.item())
            if index == self._on_trial:
                self._on_trial = None
        return arrival

    def _try_a_suspect(self) -> None:
        """The workers are never all idle, so it only runs without the other suspects."""
        if self._suspects and self._on_trial is None:
            self._on_trial = self._suspects[-1].item()
            self._send(self._suspects.pop())

    def _is_alone(self, chunk: Ints) -> bool:
        return chunk.item() == self._on_trial or self._dispatcher.runs_tasks_alone
