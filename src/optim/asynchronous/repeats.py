"""The last evaluations of a noisy objective, whose lowest value is mostly luck."""

from itertools import cycle

import numpy as np

from ...numerics.arrays import Floats
from ..engine.phases import Setting
from ..noise.single import Estimate, estimate_of
from .proposers import Results, best_keys, key_of, told_of

_MOST_CANDIDATES, _LEAST_REPEATS = 8, 3


def reserved(max_evals: int) -> int:
    return min(max(int(0.12 * max_evals), 8), max_evals // 4)


class Repeats:
    """The best few points race for half of `count` evaluations. The rest go to the leader, and no
    choice rests on those, so their mean is unbiased."""

    def __init__(self, count: int, results: Results, setting: Setting) -> None:
        size = min(count // (2 * _LEAST_REPEATS), _MOST_CANDIDATES)
        keys = best_keys(results, max(size, 1), results, setting)
        self._outputs: dict[bytes, list[Floats]] = {key: [] for key in keys}
        self._race, self._raced = cycle(keys), count // 2 if size > 1 else 0
        self._setting, self.left = setting, count
        self._winner: bytes | None = None

    def propose(self) -> Floats:
        self.left, self._raced = self.left - 1, self._raced - 1
        if self._raced < 0 and self._winner is None:
            self._winner = min(self._outputs, key=self._standing)
            self._outputs = {self._winner: []}
        return np.frombuffer(self._winner or next(self._race))

    def hear(self, row: Floats, outputs: Floats) -> None:
        self._outputs.get(key_of(row), []).append(outputs)

    def outcome(self) -> tuple[Estimate, Floats] | None:
        """The winner's estimate and row, once it has been evaluated again."""
        if self._winner is None or not self._outputs[self._winner]:
            return None
        return self._estimate(self._winner), np.frombuffer(self._winner)

    def _standing(self, key: bytes) -> tuple[float, float]:
        if not self._outputs[key]:
            return np.inf, np.inf
        estimate = self._estimate(key)
        return estimate.violation, estimate.mean

    def _estimate(self, key: bytes) -> Estimate:
        told = told_of(np.zeros((0, 0)), self._outputs[key], self._setting)
        return estimate_of(told.values, told.violations)
