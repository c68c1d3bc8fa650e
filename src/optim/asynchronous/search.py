"""The asynchronous search: its budget, the points that are running, and the results so far."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from ...numerics.arrays import Floats, Ints
from ...numerics.rng import new_rng
from ..engine import driver, phases
from ..engine.memory import MOST_TOLD, shows_noise
from ..engine.phases import Outset, Setting
from ..engine.records import is_satisfied
from ..engine.visited import replace_repeats
from ..fronts.equalities import POINTS_NEEDED, find_equalities
from ..phased_search import PhasedSearch
from ..saving.evaluations import Evaluations, Past, keys_of
from .proposers import Results, best_keys, key_of, proposer_for, told_of
from .repeats import FrontRepeats, Repeats, reserved

_MOST_REPEATS = 12  # in a row; then the search finds a new point itself
_TEST_FOR_NOISE_AFTER = 20  # results
_LEAST_AFTER_A_STOP = 16  # repeats; otherwise no more than the search itself took
_ROUNDING = 1e-6  # of a number that comes back through float32 or a text file


class AsynchronousPhase(phases.Phase):
    """Its batch is only the way in for results: each is closed as a batch of one."""

    rescue = None

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, results: Results) -> None:
        problem = replace(phases.problem_of(setting, outset), asynchronous=True)
        super().__init__(phases.suited(algorithm, problem), setting, outset, problem)
        self.setting, self.rng = setting, problem.rng
        self._take_up(self._new_run(1, new_rng(problem.rng)))
        self.run.batch.now["budget"] = 2**62  # results come from earlier phases too
        self.outputs = self.run.batch.outputs
        self.proposer = proposer_for(self.algorithm, setting, outset, problem, results)


class AsynchronousSearch(PhasedSearch):
    """A point counts against the budget once it is handed out, whether or not it returns.

    `ask` hands a row out. To take its result in, call `reopen`, then `finish` and `step`.
    """

    phase: Any

    def start_from(self, past: Past) -> None:
        self.running = Counter[bytes]()
        """The keys of the rows that are out."""
        self.n_running = 0
        found = Evaluations.joined([past.known, past.spent])
        self._results: Results = dict(zip(keys_of(found.rows), found.outputs, strict=True))
        self._repeats: Repeats | FrontRepeats | None = None
        self._slight_noise: Floats | None = None
        self._tested: Floats | None = None  # for noise: the latest row to have worked
        self._surveyed: list[Floats] = []  # the constraints of the first rows to have worked
        super().start_from(past)

    def _begin(
        self, starts: Floats, seed: int, noisy: bool | None, earlier: list[float] | None = None
    ) -> None:
        space, results, self._noise, self._recalls = self.space, self._results, noisy, False
        self.ledger.now["target"] = self.sign * self._target
        self.ledger.patience[0] = self.patience or math.inf
        setting = Setting(space, self.n_constraints, self.ledger, self._visited, self.journal)
        keys = best_keys(results, MOST_TOLD, results, setting)
        rows = np.frombuffer(b"".join(keys)).reshape(-1, len(space.low))
        known = told_of(space.units_of(rows), [results[key] for key in keys], setting)
        self._free = sum(key in results for key in keys_of(starts))
        budget = int(max(min(self._ends_at - self._sent, space.size), 1)) + self._free
        outset = Outset(self.nfev, budget, starts.tolist(), seed, False)
        self.phase = AsynchronousPhase(
            self.optimizer, setting._replace(known=known), outset, results
        )
        self._has_stopped = False

    @property
    def _sent(self) -> int:
        return self.nfev + self.n_running

    @property
    def is_phase_over(self) -> bool:
        """Whether there is nothing to ask for, though results may still come."""
        if self._sent >= self._ends_at:
            return True
        if self._repeats is not None:
            return not self._repeats.left
        if is_satisfied(self.ledger):
            return not self._can_repeat()
        return self._is_out_of_points() and not (self._can_repeat() or self._can_test())

    def _is_out_of_points(self) -> bool:
        could_have_seen_all = len(self._results) + self.n_running >= self.space.size
        return self._has_stopped or (could_have_seen_all and self.has_seen_all())

    def _can_test(self) -> bool:
        return self._noise is None and self._tested is not None

    def _can_repeat(self) -> bool:
        return bool(self._noise and self._slight_noise is None and self.ledger.now["any_finite"])

    @property
    def done(self) -> bool:
        """At its target or out of patience, it waits for no points but those that it repeats."""
        waits = self.n_running and (self.is_averaging or not is_satisfied(self.ledger))
        return not waits and self.is_phase_over

    def ask(self) -> Floats | None:
        """The next row to evaluate. None if there are no more."""
        if self.is_phase_over:
            return None
        if (row := self._repeat()) is None and (row := self._new_row()) is None:
            self._has_stopped = True
            return self.ask()
        self._hand_out(row)
        return row

    def _hand_out(self, row: Floats) -> None:
        self.running[key_of(row)] += 1
        self.n_running += 1

    def claim(self, rows: Floats) -> Floats:
        """The running rows that these stand for, allowing for rounding on the way back.

        Any other counts as handed out now: it may be from before the search was resumed.
        """
        unclaimed, rows, new = self.running.copy(), rows.copy(), dict[bytes, Floats]()
        for i, row in enumerate(rows):
            if unclaimed[key_of(row)] < 1:
                row[:] = self._nearly(row, +unclaimed)
            if unclaimed[key := key_of(row)] > 0:
                unclaimed[key] -= 1
            elif key in self._results or key in self.running or key in new:
                raise ValueError(f"points[{i}] has been told already")
            elif self._sent + len(new) >= self.max_evals:
                raise ValueError(f"points[{i}] was not asked for, and max_evals has no room for it")
            else:
                new[key] = row
        for row in new.values():
            self._hand_out(row)
            self._visit(row)
        return rows

    def _nearly(self, row: Floats, keys: Iterable[bytes]) -> Floats:
        others = np.frombuffer(b"".join(keys)).reshape(-1, len(row))
        room = _ROUNDING * abs(row)
        room[self.space.box.column[self.space.box.whole]] = 0
        near = others[np.all(abs(others - row) <= room, axis=1)]
        return near[abs(near - row).sum(axis=1).argmin()] if len(near) else row

    def _repeat(self) -> Floats | None:
        """One row to test for noise and, if there is noise, the last ones."""
        if self._can_test() and (self.nfev >= _TEST_FOR_NOISE_AFTER or self._is_out_of_points()):
            self._noise = False  # until its result says otherwise
            return self._tested
        if self._repeats is None and self._can_repeat():
            most = reserved(min(self.max_evals, self._ends_at), self.n_objectives)
            if is_satisfied(self.ledger):
                self.ledger.patience[0] = 0  # so that a lucky repeat does not renew it
                self.hurry(min(most, max(self._sent, _LEAST_AFTER_A_STOP)))
            elif self.max_evals - self._sent <= most or self._is_out_of_points():
                self.hurry(most)
        if self._repeats is None or not self._repeats.left:
            return None
        return self._repeats.propose()

    def hurry(self, evaluations: int) -> None:
        count = min(max(evaluations, 1), self.max_evals - self._sent)
        if self._repeats is not None or not self._can_repeat() or count < 1:
            return
        self._ends_at = max(self._ends_at, self._sent + count)
        if (archive := self.ledger.archive) is None:
            self._repeats = Repeats(count, self._results, self.phase.setting)
        else:
            self._repeats = FrontRepeats(count, self._results, self.phase.setting, archive)

    def _new_row(self) -> Floats | None:
        """A row that the algorithm has asked for before is answered from memory."""
        proposer, space = self.phase.proposer, self.space
        if self._is_out_of_points():
            return None
        for _ in range(_MOST_REPEATS + self._free):
            if (row := proposer.propose(self.n_running)) is None:
                return None
            if (key := key_of(row)) in self._results:
                proposer.hear(row, self._results[key])
            elif key not in self.running:
                break
        else:
            if not len(self._visited.keys):
                row = driver.rows_from_units(space, self.phase.rng.random((1, len(space.levels))))[
                    0
                ]
        return self._visit(row)

    def _visit(self, row: Floats) -> Floats:
        """In a discrete space: this row, or a new one nearby if it has been visited."""
        rows = row[None].copy()
        if len(self._visited.keys):
            best = self.ledger.best.points[0] if self._results else row
            replace_repeats(self.run.visited, self.space.box, rows, best, self.run.batch.rng)
        return rows[0]

    def reopen(self, row: Floats) -> Ints:
        """Make this row, which is running, the batch. Returns its indices."""
        self.run.rows[0], self.run.batch.now["size"] = row, 1
        return np.zeros(1, np.int64)

    def step(self) -> None:
        row, outputs = self.run.rows[0].copy(), self.phase.outputs[0].copy()
        self.phase.close_batch()
        key = key_of(row)
        self.n_running -= 1
        self.running[key] -= 1
        if not self.running[key]:
            del self.running[key]
        if self._repeats is not None:
            self._repeats.hear(row, outputs)
            if self._repeats.slight_noise is not None:
                self._slight_noise, self._repeats = self._repeats.slight_noise, None
        if key not in self._results:
            self._results[key] = outputs
            self.phase.proposer.hear(row, outputs)
            if self._noise is None and np.isfinite(outputs).all():
                self._tested = row
            self._look_for_equalities(outputs)
        elif self._tested is not None and key == key_of(self._tested):
            both = np.array([self._results[key], outputs])
            twice = Evaluations(np.array([row, row]), both, np.zeros(2))
            self._noise = self._noise or bool(shows_noise(twice))

    def _look_for_equalities(self, outputs: Floats) -> None:
        """Begin again if there are any, since `auto` has another method for them."""
        if self._surveys and len(self._surveyed) < POINTS_NEEDED and np.isfinite(outputs).all():
            self._surveyed.append(outputs[self.n_objectives :])
            if find_equalities(residuals := np.array(self._surveyed)):
                self._allow_for_equalities(residuals)
                self._go_on(self._noise)

    def end_phase(self) -> None:
        self._ends_at = self._sent

    def begin_phase(self, budget: int) -> None:
        self._ends_at = min(self._sent + budget, self.max_evals)
        self._go_on(self._noise)

    def replay(self, leg: Any) -> bool:
        """Its points followed from the order of the results, so it goes on from its record."""
        return False

    def settle(self) -> None:
        pass

    @property
    def is_pausing(self) -> bool:
        return False

    @property
    def is_noisy(self) -> bool:
        return bool(self._noise)

    @property
    def is_averaging(self) -> bool:
        return self._repeats is not None

    @property
    def estimate(self) -> Any:
        return None if self._repeats is None else self._repeats.outcome()

    @property
    def slight_noise(self) -> Floats | None:
        return self._slight_noise
