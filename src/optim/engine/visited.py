"""Keeps a discrete search from evaluating any point twice.

A repeat is answered from memory, and its place in the batch goes to a new point nearby. So the
algorithm hears true values for the points that it asked for, and the budget still buys new ones.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...numerics.jit import Flags, Floats, Ints, inline, kernel, part
from ...numerics.linalg import copy
from ...numerics.rng import Bits, Rng, below, mix, uniform
from ..population import Batch, Population
from ..saving.evaluations import Inheritance
from ..space import Box, Space

MOST_REMEMBERED = 2**21


class Visited(NamedTuple):
    """A hash table with linear probing. It is empty when there is nothing to remember."""

    keys: NDArray[np.uint64]
    used: Flags
    values: Floats
    violations: Floats
    asked: Ints  # for each row of the batch, the slot of the point that the algorithm asked for
    evaluated: Ints  # and the slot of the point that stands in for it
    objectives: Floats | None = None  # if there are several

    @classmethod
    def empty(cls, space: Space, budget: int, n_objectives: int = 1) -> "Visited":
        most = int(min(budget, space.size))
        slots = 2 * most if space.box.whole.all() and most <= MOST_REMEMBERED else 0
        kinds = (np.uint64, np.bool_, np.float64, np.float64)
        table = [np.zeros(slots, kind) for kind in kinds]
        objectives = None if n_objectives == 1 else np.zeros((slots, n_objectives))
        return cls._make([*table, np.zeros(0, np.int64), np.zeros(0, np.int64), objectives])

    def for_batches_of(self, capacity: int) -> "Visited":
        """The same table, with room for a batch of this size."""
        asked = np.zeros(capacity, np.int64)
        return self._replace(asked=asked, evaluated=asked.copy())

    def add(
        self, box: Box, scored: Population, objectives: Floats, inheritance: Inheritance | None
    ) -> None:
        """Mark points that were evaluated before the search began."""
        for key, value, violation in inheritance.visited if inheritance else ():
            slot = _mark_key(self, np.uint64(key))
            self.values[slot], self.violations[slot] = value, violation
        slots = np.zeros(len(scored.points), np.int64)
        _mark_rows(self, box, scored.points, slots)
        self.values[slots], self.violations[slots] = scored.values, scored.violations
        if self.objectives is not None:
            self.objectives[slots] = objectives


@kernel
def _mark_key(visited: Visited, key: Any) -> int:
    slot = _slot_of_key(visited, key)
    visited.used[slot] = True
    return slot


@kernel
def _mark_rows(visited: Visited, box: Box, rows: Floats, slots: Ints) -> None:
    for i in range(len(rows)):
        slots[i] = _slot_of(visited, box, rows[i])
        visited.used[slots[i]] = True


@kernel
def replace_repeats(visited: Visited, box: Box, rows: Floats, best: Floats, rng: Rng) -> None:
    for i in range(len(rows)):
        row, moves = rows[i], 0
        while True:
            slot = _slot_of(visited, box, row)
            if moves == 0:
                visited.asked[i] = slot
            if not visited.used[slot]:
                break
            if moves == 0 and uniform(rng) < 0.5:
                copy(row, best)
            moves += 1
            _wander(box, row, moves, rng)
        visited.used[slot] = True
        visited.evaluated[i] = slot


@part
def answer_repeats(visited: Visited, batch: Batch) -> None:
    for i in range(batch.now[0].size):
        slot = visited.evaluated[i]
        visited.values[slot], visited.violations[slot] = batch.values[i], batch.violations[i]
        slot = visited.asked[i]
        batch.values[i], batch.violations[i] = visited.values[slot], visited.violations[slot]
        _answer_objectives(visited.objectives, visited.evaluated[i], slot, batch.objectives[i])


@inline
def _answer_objectives(table: Floats | None, evaluated: int, asked: int, row: Floats) -> None:
    if table is not None:
        copy(table[evaluated], row)
        copy(row, table[asked])


@inline
def _slot_of(visited: Visited, box: Box, row: Floats) -> int:
    key = Bits(0)
    for j in range(len(box.column)):
        key = mix(key + Bits(row[box.column[j]] - box.low[j] + 1))
    return _slot_of_key(visited, key)


@inline
def _slot_of_key(visited: Visited, key: Any) -> int:
    slot = np.int64(key % Bits(len(visited.keys)))
    while visited.used[slot] and visited.keys[slot] != key:
        slot = (slot + 1) % len(visited.keys)
    visited.keys[slot] = key
    return int(slot)


@inline
def _wander(box: Box, row: Floats, moves: int, rng: Rng) -> None:
    """Change one variable: by one level at first, and by ever more while all around is visited.

    In a permutation, swap two items.
    """
    j = below(rng, len(box.column))
    for k in range(len(box.permutations)):
        start, stop = box.permutations[k, 0], box.permutations[k, 1]
        if start <= j < stop:
            a, b = box.column[j], box.column[start + below(rng, stop - start)]
            row[a], row[b] = row[b], row[a]
            return
    levels = box.high[j] - box.low[j] + 1
    reach = min(1.0 + moves * moves // 4, levels)
    step = (1 + np.floor(uniform(rng) * reach)) * (1 - 2 * below(rng, 2))
    row[box.column[j]] = box.low[j] + (row[box.column[j]] - box.low[j] + step) % levels
