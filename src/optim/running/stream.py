"""Keeping every worker busy: each gets a new point as soon as it is free."""

import math
import time

from ...numerics.arrays import Floats, Ints
from ..objectives.python import Objective
from .dispatch import Dispatcher
from .workers import Arrival, Policy, WorkerPool

_FIRST_WINDOW = 16
_NOTICEABLE_WAIT, _JITTER_SECONDS = 0.1, 0.02  # the first is a share of the mean evaluation


class Window:
    """How many tasks to keep with an executor of unknown size, found as TCP finds its window.

    It grows while tasks start at once, and shrinks while they wait. So a few always wait, and
    workers that join are soon found.
    """

    def __init__(self) -> None:
        self.size, self._growth = _FIRST_WINDOW, 2
        self._least_delay, self._seconds, self._count = math.inf, 0.0, 0

    def update(self, seconds: float, turnaround: float, workers_seen: int) -> None:
        """With the time that a task ran for, and the time that it was away."""
        self._seconds, self._count = self._seconds + seconds, self._count + 1
        delay = turnaround - seconds
        self._least_delay = min(self._least_delay, delay)
        noticeable = max(_NOTICEABLE_WAIT * self._seconds / self._count, _JITTER_SECONDS)
        if delay - self._least_delay <= noticeable:
            self.size = min(self.size + self._growth, _FIRST_WINDOW + 3 * workers_seen)
        else:
            self.size, self._growth = max(self.size - 1, 2), 1


class StreamPool(WorkerPool):
    """Takes rows one at a time, each while the others are running."""

    def __init__(self, objective: Objective, policy: Policy, dispatcher: Dispatcher) -> None:
        super().__init__(objective, policy, dispatcher)
        self._window, self._sent_at = Window(), dict[int, float]()
        self._on_trial: int | None = None

    @property
    def size(self) -> int:
        return self._dispatcher.count_workers() or self._window.size

    def begin(self, rows: Floats, indices: Ints, width: int) -> None:
        self._rows, self._width = rows, width
        self._sent_at[indices.item()] = time.perf_counter()
        self._send(indices)

    def next_arrival(self, seconds_left: float) -> Arrival | None:
        if (arrival := super().next_arrival(seconds_left)) is not None:
            if arrival[1].raised is not None:
                return arrival
            index, outcome = arrival[0].item(), arrival[1]
            turnaround = time.perf_counter() - self._sent_at.pop(index)
            if not outcome.errors:
                seen = len(self._dispatcher.workers_seen)
                self._window.update(outcome.seconds.item(), turnaround, seen)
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
