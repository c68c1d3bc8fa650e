"""Drawing single points from any algorithm, while earlier ones are still running.

A steady-state algorithm gives them directly. Any other runs unchanged, a generation at a time, and
its points go first. While it waits for the last of them, spare workers get points from elsewhere.
"""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from ...numerics.arrays import Floats
from ..engine import phases
from ..engine.archive import Archive
from ..engine.driver import rows_from_units
from ..engine.phases import Outset, Setting
from ..engine.records import Ledger
from ..engine.visited import Visited
from ..problem import Problem, Told

_OVERDUE = 8  # a point is given up after this many results for each that ran beside it
_LEAST_ELITE = 4

Results = dict[bytes, Floats]
"""The outputs of each row that has finished, by its key."""


def key_of(row: Floats) -> bytes:
    return (row + 0.0).tobytes()  # −0 is 0


class Proposer(Protocol):
    """A row is a decoded point, and outputs are as the objective returned them."""

    def propose(self, running: int) -> Floats | None:
        """The next row, with so many still out. None once the algorithm has ended."""

    def hear(self, row: Floats, outputs: Floats) -> None:
        """Take the result for a row, which may be another proposer's."""


def proposer_for(
    algorithm: Any, setting: Setting, outset: Outset, problem: Problem, results: Results
) -> Proposer:
    if algorithm.steady_state:
        return OneByOne(algorithm, setting, problem, outset.rows(setting.space))
    main = Generations(algorithm, setting, outset)
    if (helper := algorithm.for_spare_workers(problem)) is None:
        return Overlapping(main, Restarts(main, setting, problem, results))
    unstarted = replace(problem, x0=problem.x0[:0])
    return Overlapping(main, OneByOne(helper, setting, unstarted, setting.space.blank_rows(0)))


class OneByOne:
    """Runs a generator that follows `Problem.asynchronous`."""

    def __init__(self, algorithm: Any, setting: Setting, problem: Problem, starts: Floats) -> None:
        self._algorithm, self._setting, self._problem = algorithm, setting, problem
        self._proposals, self._has_begun = algorithm.propose(problem), False
        self._starts = deque(zip(problem.x0, starts, strict=True))
        self._proposed: deque[Floats] = deque()
        self._running: dict[bytes, list[Floats]] = {}  # the points that decode to each row
        self._finished: list[tuple[Floats, Floats]] = []  # points and their outputs
        self._nothing = self._told()

    def propose(self, running: int) -> Floats | None:
        if not self._proposed:
            told = self._told() if self._finished else self._nothing
            try:
                proposed = self._proposals.send(told if self._has_begun else None)
            except StopIteration:
                return None
            if self._has_begun:
                self._finished = []
            self._has_begun = True
            self._proposed += list(
                phases.checked(proposed, self._algorithm, self._problem).clip(0, 1)
            )
        point = self._proposed.popleft()
        row = rows_from_units(self._setting.space, point[None])[0]
        if self._starts:
            point, row = self._starts.popleft()
        self._running.setdefault(key_of(row), []).append(point)
        return row

    def hear(self, row: Floats, outputs: Floats) -> None:
        points = self._running.pop(key_of(row), None) or self._setting.space.units_of(row[None])
        self._finished += [(point, outputs) for point in points]

    def _told(self) -> Told:
        points = np.reshape([point for point, _ in self._finished], (-1, self._problem.dim))
        return told_of(points, [outputs for _, outputs in self._finished], self._setting)


def told_of(points: Floats, outputs: list[Floats], setting: Setting) -> Told:
    ledger, m = setting.ledger, setting.ledger.n_objectives
    table = np.reshape(outputs, (-1, m + setting.n_constraints))
    signs = ledger.now["sign"] if ledger.archive is None else ledger.archive.signs
    objectives, violations = signs * table[:, :m], np.maximum(table[:, m:], 0).sum(axis=1)
    unusable = np.isnan(objectives) if m == 1 else ~np.isfinite(objectives)
    failed = unusable.any(axis=1) | np.isnan(violations)
    objectives[failed], violations[failed] = np.inf, np.inf
    values = objectives.sum(axis=1)
    order = np.lexsort([values, violations])
    return Told(points, values, violations, order, table[:, m:], objectives)


def best_keys(keys: Iterable[bytes], count: int, results: Results, setting: Setting) -> list[bytes]:
    keys = list(keys)
    order = told_of(np.zeros((len(keys), 0)), [results[key] for key in keys], setting).order
    return [keys[i] for i in order[:count]]


class Generations:
    """One run of an algorithm that must be told whole batches, with records of its own."""

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset) -> None:
        space, shared = setting.space, setting.ledger
        ledger = Ledger.empty(space.blank_rows(1), outset.budget, shared.now["sign"].item())
        if shared.archive is not None:
            archive = Archive.empty(len(space.low), 0, shared.archive.signs, 0, outset.budget)
            ledger = ledger._replace(archive=archive._replace(allowances=shared.archive.allowances))
        visited = Visited.empty(space, 0, shared.n_objectives)
        own = Setting(space, setting.n_constraints, ledger, visited, known=setting.known)
        self.phase = phases.begin(algorithm, own, outset)
        self.algorithm = algorithm
        self._open()

    def _open(self) -> None:
        self.size = self.phase.run.batch.now["size"].item()
        self.unsent = deque(range(self.size))
        self.running: dict[bytes, list[int]] = {}
        self.phase.outputs[: self.size] = np.nan  # what a point that never returns counts as

    @property
    def spent(self) -> int:
        return self.phase.run.batch.now["spent"].item()

    def send(self) -> Floats:
        row = self.phase.run.rows[self.unsent[0]].copy()
        self.running.setdefault(key_of(row), []).append(self.unsent.popleft())
        return row

    def hear(self, row: Floats, outputs: Floats) -> None:
        for i in self.running.pop(key_of(row), ()):
            self.phase.outputs[i] = outputs

    def step(self) -> None:
        """Tell the algorithm what has been heard, and open its next generation."""
        self.phase.step()
        self._open()

    def catch_up(self, spent: int) -> None:
        """Count others' evaluations too, so that its schedules end when the budget does."""
        now = self.phase.run.batch.now[0]
        if now["spent"] >= len(self.phase.run.x0_rows):
            now["spent"] = max(now["spent"], min(spent, now["budget"] - self.size))


class Overlapping:
    """The main run's points if it has any, and otherwise the spare's."""

    def __init__(self, main: Generations, spare: Proposer) -> None:
        self._main, self._spare = main, spare
        self._sent, self._patience = 0, math.inf

    def propose(self, running: int) -> Floats | None:
        main = self._main
        if main.size and not main.unsent and (not main.running or self._patience <= 0):
            main.step()
            main.catch_up(self._sent)
        self._sent += 1
        if main.unsent:
            self._patience = _OVERDUE * (running + 1)
            return main.send()
        # Repeats, which cost the search nothing, may have used up the main run's budget early.
        has_given_up = not main.size and main.spent < main.phase.outset.budget
        return None if has_given_up else self._spare.propose(running)

    def hear(self, row: Floats, outputs: Floats) -> None:
        self._patience -= 1
        self._main.hear(row, outputs)
        self._spare.hear(row, outputs)


class Restarts:
    """Offspring of the best points so far. Each generation comes from a new copy of the algorithm,
    which starts from those points and is never told the results, so nothing waits for it."""

    def __init__(
        self, main: Generations, setting: Setting, problem: Problem, results: Results
    ) -> None:
        self._algorithm, self._setting, self._problem = main.algorithm, setting, problem
        self._results, self._size = results, max(main.size, _LEAST_ELITE)
        self._candidates = dict.fromkeys(results)  # for the elite
        self._offspring: deque[Floats] = deque()

    def propose(self, running: int) -> Floats:
        if not self._offspring:
            self._offspring += list(self._breed(self._elite()))
        return self._offspring.popleft()

    def hear(self, row: Floats, outputs: Floats) -> None:
        self._candidates[key_of(row)] = None

    def _elite(self) -> list[bytes]:
        """With several objectives, points along the front come first."""
        count, ledger = self._size, self._setting.ledger
        keys = best_keys(self._candidates, count, self._results, self._setting)
        self._candidates = dict.fromkeys(keys)
        if ledger.archive is None:
            return keys
        front = self._problem.rng.permutation(ledger.archive.members().rows)[:count]
        front_keys = [key for row in front if (key := key_of(row)) in self._results]
        return list(dict.fromkeys(front_keys + keys))[:count]

    def _breed(self, elite: list[bytes]) -> Floats:
        problem, starts = self._problem, [np.frombuffer(key).tolist() for key in elite]
        budget, seed = problem.max_evals + len(elite), int(problem.rng.integers(2**63))
        copy = Generations(self._algorithm, self._setting, Outset(0, budget, starts, seed, False))
        # Random points that fill its first batch are wanted only while the elite is too few.
        while copy.size and copy.spent < len(elite) >= self._size:
            for i, key in enumerate(elite[copy.spent : copy.spent + copy.size]):
                copy.phase.outputs[i] = self._results[key]
            copy.step()
        rows = copy.phase.run.rows[max(len(elite) - copy.spent, 0) : copy.size]
        return (
            rows
            if len(rows)
            else rows_from_units(self._setting.space, problem.rng.random((1, problem.dim)))
        )
