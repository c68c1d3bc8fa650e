"""The two ways to get a search's batches evaluated: as fast as possible, or under supervision."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from .checkpoint import Checkpoint
from .compiled import CompiledObjective
from .log import EvaluationLog
from .objective import Objective
from .search import Search
from .workers import Outcome, Pool


class Evaluation(Protocol):
    def advance(self, quota: int) -> int:
        """Make about `quota` evaluations, stepping the search as batches fill. Returns how many."""


class SerialEvaluation:
    """One thread and no records. With `by_batch`, each advance stops at the end of a batch."""

    def __init__(self, search: Search, objective: Objective, by_batch: bool) -> None:
        self._search, self._objective, self._by_batch = search, objective, by_batch
        self._run_compiled = None
        if isinstance(objective, CompiledObjective) and search.state is not None:
            self._run_compiled = objective.runner(search)

    def advance(self, quota: int) -> int:
        search, fill, done = self._search, self._objective.fill, 0
        size, start = search.size, int(np.count_nonzero(search.run.finished))
        if self._by_batch:
            quota = min(quota, size - start)
        if self._run_compiled is not None:
            self._run_compiled(quota)
            return quota
        while size and done < quota:
            run = search.run
            stop = size if self._objective.vectorized else min(size, start + quota - done)
            fill(run.rows[start:stop], run.batch.outputs[start:stop], run.finished[start:stop])
            done += stop - start
            if stop == size:
                size, start = search.step(), 0
        return done


class SupervisedEvaluation:
    """Takes each outcome from the pool as it finishes, to log it and save it."""

    def __init__(
        self, search: Search, pool: Pool, log: EvaluationLog | None, checkpoint: Checkpoint | None
    ) -> None:
        self._search, self._pool, self._log, self._checkpoint = search, pool, log, checkpoint
        self._outcomes: Iterator[tuple[np.ndarray, Outcome] | None] | None = None
        self._first_errors: list[str] = []

    def advance(self, quota: int) -> int:
        search, run = self._search, self._search.run
        waiting = np.flatnonzero(~run.finished[: search.size])
        if not len(waiting):
            self._outcomes = None
            search.step()
            return 0
        if self._outcomes is None:
            self._outcomes = self._pool.evaluate(run.rows, waiting, run.batch.outputs.shape[1])
        if (arrival := next(self._outcomes)) is None:
            return 0
        indices, outcome = arrival
        run.batch.outputs[indices], run.finished[indices] = outcome.outputs, True
        if self._log is not None:
            self._log.append(run.rows[indices], outcome)
        if outcome.errors and search.nit == 0:
            self._give_up_if_nothing_works(outcome)
        if self._checkpoint is not None:
            self._checkpoint.save_if_due(outcome.seconds.max())
        return len(indices)

    def _give_up_if_nothing_works(self, outcome: Outcome) -> None:
        self._first_errors += outcome.errors.values()
        if len(self._first_errors) == self._search.size:
            self._search.run.finished[:] = False  # so that a checkpoint does not inherit them
            raise RuntimeError(
                f"all {self._search.size} points of the first batch failed. The first error:\n"
                + self._first_errors[0]
            )
