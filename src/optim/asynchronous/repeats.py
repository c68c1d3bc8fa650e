"""The last evaluations of a noisy objective, whose best values are mostly luck.

Nothing here waits for a result: each choice rests on those that have come by then.
"""

from collections import deque
from itertools import cycle, islice

import numpy as np

from ...numerics.arrays import Floats
from ..engine.archive import Archive
from ..engine.phases import Setting
from ..noise import several
from ..noise.several import LEAST_REPEATS, Averages, FrontEstimate
from ..noise.single import Estimate, estimate_of
from .proposers import Results, best_keys, key_of, told_of

_MOST_CANDIDATES = 8
_MEASURED_SHARE = 0.12  # of the budget, with one objective


def reserved(max_evals: int, n_objectives: int) -> int:
    if n_objectives > 1:
        return int(several.MEASURED_SHARE * max_evals)
    return min(max(int(_MEASURED_SHARE * max_evals), 8), max_evals // 4)


class Repeats:
    """The best few points race for half of `count` evaluations. The rest go to the leader, and no
    choice rests on those, so their mean is unbiased."""

    slight_noise = None

    def __init__(self, count: int, results: Results, setting: Setting) -> None:
        size = min(count // (2 * LEAST_REPEATS), _MOST_CANDIDATES)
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


class FrontRepeats:
    """The steps that end `FrontAveraging`, in `count` evaluations: a measure of the noise, a race
    of candidates from all along the front, and new evaluations of the better half."""

    def __init__(self, count: int, results: Results, setting: Setting, archive: Archive) -> None:
        self._space, self._archive, self.left = setting.space, archive, count
        self.slight_noise: Floats | None = None
        """As in `FrontAveraging`. Once it is known, the search had better go on."""
        rows = several.rows_to_measure_noise(archive, len(results) + count, count // 2)
        self._for_noise: dict[bytes, list[Floats]] = {key_of(row): [] for row in rows}
        self._queue = deque([*self._for_noise] * LEAST_REPEATS)
        count -= len(self._queue)

        worked = (key for key in reversed(results) if np.isfinite(results[key]).all())
        keys = list(islice(worked, several.MOST_SEEN)) or list(results)[-1:]
        self._firsts = {key: [results[key]] for key in keys}
        seen, self._size = self._averages(self._firsts), max(several.front_size(count), 1)
        raced = [keys[i] for i in several.candidates(seen, 2 * self._size)]
        self._outputs: dict[bytes, list[Floats]] = {key: [] for key in raced}
        self._queue += islice(cycle(raced), count // 3)
        self._has_chosen = False

    def propose(self) -> Floats:
        if not self._queue:
            self._choose()
        self.left -= 1
        return np.frombuffer(self._queue.popleft())

    def _choose(self) -> None:
        """A candidate that has no result from the race is judged by its first value."""
        heard = {key: outputs or self._firsts[key] for key, outputs in self._outputs.items()}
        keys = list(heard)
        self._outputs = {keys[i]: [] for i in self._averages(heard).best(self._size)}
        self._queue += islice(cycle(self._outputs), self.left)
        self._has_chosen = True

    def hear(self, row: Floats, outputs: Floats) -> None:
        """The last results of the search, which were still out at the start, join the race."""
        key = key_of(row)
        if key in self._for_noise and len(self._for_noise[key]) < LEAST_REPEATS:
            self._for_noise[key].append(outputs)
            if min(map(len, self._for_noise.values())) == LEAST_REPEATS:
                table = np.array([*self._for_noise.values()])
                self.slight_noise = several.slight_noise(self._archive, table)
        elif key in self._outputs or not self._has_chosen:
            self._outputs.setdefault(key, []).append(outputs)

    def outcome(self) -> FrontEstimate | None:
        """Once the chosen points have two results each on average, or no more will be sent."""
        heard = {key: outputs for key, outputs in self._outputs.items() if outputs}
        counts = list(map(len, heard.values()))
        is_early = self.left and sum(counts) < 2 * len(self._outputs)
        if not (self._has_chosen and heard) or is_early:
            return None
        averages = self._averages(heard)
        front = averages.non_dominated()
        return FrontEstimate(self._rows(heard)[front], averages.at(front), min(counts))

    def _averages(self, heard: dict[bytes, list[Floats]]) -> Averages:
        signs, allowances = self._archive.signs, self._archive.allowances
        most = max(map(len, heard.values()))
        table = np.full((len(heard), most, len(signs) + len(allowances)), np.nan)
        for own, outputs in zip(table, heard.values(), strict=True):
            own[: len(outputs)] = outputs
        table[..., : len(signs)] *= signs
        return Averages.of(self._space.units_of(self._rows(heard)), table, allowances)

    def _rows(self, heard: dict[bytes, list[Floats]]) -> Floats:
        return np.array([np.frombuffer(key) for key in heard])
