"""A search as a series of phases: when each begins, what they have found, and how they resume."""

import copy
import math
import re
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..checks import check_count, check_number
from ..files import PathLike
from .engine import phases
from .engine.archive import Archive
from .engine.migration import restore_records
from .engine.phases import Outset, PythonPhase
from .engine.records import Ledger, is_satisfied, record
from .engine.visited import MOST_REMEMBERED, Visited
from .fronts.goals import Goals
from .fronts.result import Front
from .invariants import Invariants, all_hold
from .noise import Averaging
from .population import Population
from .problem import Algorithm, check_room
from .result import History, Result
from .saving.checkpoint import Checkpoint
from .saving.fingerprint import fingerprint
from .space import Space

EVALS_PER_VARIABLE = 2_000
_USUAL_MEMBERS = 50  # no default population is larger where the limit could matter
_LEAST_TO_TEST_FOR_NOISE = 50  # evaluations; fewer are better spent on the search


class PhasedSearch:
    """The options mean what they do in `qevo.minimize`. With `is_timed`, `max_evals` is only the
    first phase's budget. `goals` describes the objectives, if there are several."""

    def __init__(
        self,
        optimizer: Algorithm,
        bounds: Any,
        *,
        max_evals: int | None = None,
        seed: int | np.random.Generator | None = None,
        x0: Any = None,
        scale: Any = None,
        target: float | None = None,
        patience: int | None = None,
        noisy: bool | None = None,
        n_constraints: int = 0,
        maximize: bool = False,
        goals: Goals | None = None,
        is_timed: bool = False,
    ) -> None:
        self.optimizer: Any = optimizer
        self.space = space = bounds if isinstance(bounds, Space) else Space(bounds, x0, scale)
        if max_evals is None:
            max_evals = EVALS_PER_VARIABLE * len(space.variables)
        self._ends_at = self.max_evals = min(check_count("max_evals", max_evals, 1), 2**62)
        if is_timed:
            self.max_evals = MOST_REMEMBERED if space.box.whole.all() else 2**62
        self.n_constraints = check_count("n_constraints", n_constraints, 0)
        self._target = math.nan if target is None else check_number("target", target)
        if noisy not in (None, True, False):
            raise ValueError(f"noisy must be True, False or None, not {noisy!r}")
        self._noisy = noisy

        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**63))
        self.seed = seed = None if seed is None else check_count("seed", seed, 0)
        members, dim = getattr(optimizer, "pop_size", None), len(space.levels)
        check_room(members if isinstance(members, int) else _USUAL_MEMBERS, dim, "the population")
        self.patience = None if patience is None else check_count("patience", patience, 1)
        if np.ndim(maximize):
            raise TypeError("`maximize=` is a list only with `n_objectives=`, in `qevo.pareto`")
        self._sign = -1.0 if maximize else 1.0
        self._ledger = Ledger.empty(space.blank_rows(1), self.max_evals, self._sign)
        self.goals, self.objective_names = goals, ["value"] if goals is None else goals.names
        self.n_objectives = len(self.objective_names)
        if goals is not None:
            noisy = goals.check_options(space, target, noisy)
            archive = Archive.empty(len(space.low), goals.signs, goals.most_kept, self.max_evals)
            self._ledger = self._ledger._replace(archive=archive)
        self._visited = Visited.empty(space, self.max_evals, self.n_objectives)
        self._has_residuals = self._keeps_journal = False
        # The test takes one evaluation, which a budget for exactly the whole space cannot spare.
        can_test = self._ends_at >= _LEAST_TO_TEST_FOR_NOISE and space.size not in (
            1,
            self._ends_at,
        )
        if noisy is None and not (optimizer.detects_noise and can_test):
            noisy = False
        self._begin(space.starts, secrets.randbits(63) if seed is None else seed, noisy)

    def _begin(
        self, starts: Any, seed: int, noisy: bool | None, earlier: list[float] | None = None
    ) -> None:
        """A phase that runs up to `_ends_at` evaluations."""
        budget: float = self._ends_at - self.nfev
        if noisy:
            budget += 1  # see `Averaging`
        elif noisy is None and self.space.box.whole.all():
            budget = min(budget, max(len(starts), 1), self.space.size)  # then it is tested
        else:
            budget = min(budget, self.space.size - np.count_nonzero(self._visited.used))
        self._enter(Outset(self.nfev, int(budget), starts.tolist(), seed, noisy, earlier))

    def _enter(self, outset: Outset) -> None:
        algorithm, visited = self.optimizer, self._visited
        stopping = self._sign * self._target, self.patience or math.inf
        if outset.noisy:  # a lucky value must not stop the run, and points are meant to repeat
            algorithm = Averaging(algorithm, self.space, outset.earlier, *stopping)
            stopping, visited = (math.nan, math.inf), Visited.empty(self.space, 0)
        self._ledger.now["target"], self._ledger.patience[0] = stopping
        setting = phases.Setting(self.space, self.n_constraints, self._ledger, visited)
        self.phase = phases.begin(algorithm, setting, outset)
        self._extend_python_phase()

    def _extend_python_phase(self) -> None:
        if isinstance(self.phase, PythonPhase):
            self.phase.journal = [] if self._keeps_journal else None
            if self._has_residuals:
                self.phase.expect_residuals()

    def expect_residuals(self) -> None:
        """Each value will come with its residuals, for an algorithm in Python to use."""
        self._has_residuals = True
        self._extend_python_phase()

    def _go_on(self, noisy: bool | None, earlier: list[float] | None = None) -> None:
        seed = int(np.random.default_rng([self.phase.outset.seed, self.nfev]).integers(2**63))
        self._begin(self._ledger.best.points, seed, noisy, earlier)

    def begin_phase(self, budget: int) -> None:
        """Start the algorithm again from the best point, with up to so many evaluations."""
        self._ends_at = min(self.nfev + budget, self.max_evals)
        self._go_on(self.is_noisy)

    def end_phase(self) -> None:
        """Make the batch that is waiting this phase's last."""
        now = self.run.batch.now[0]
        now["budget"] = now["spent"] + now["size"]
        self._ends_at = self.nfev + self.size

    def settle(self) -> None:
        """If the algorithm has stopped to ask whether there is noise, go on to the next phase."""
        if not self._is_pausing():
            return
        if self.is_noisy is None:
            self._go_on(
                True, [self._ledger.best.values.item(), self._ledger.best.violations.item()]
            )
        else:
            self._go_on(False)

    def _is_pausing(self) -> bool:
        """Before a test for noise, or after one that found none."""
        if not self.done or self.nfev >= self._ends_at or is_satisfied(self._ledger):
            return False
        passed = self.phase.outset.noisy and not self.is_noisy
        return self.is_noisy is None or bool(passed and self.could_go_on)

    @property
    def is_noisy(self) -> bool | None:
        """Whether the objective is taken to be noisy. None while that is not known."""
        return self.phase.outset.noisy and self.phase.algorithm.found_noise

    @property
    def could_go_on(self) -> bool:
        """Whether only the algorithm has ended, so that another phase could follow."""
        has_room = self.nfev < self.max_evals and (bool(self.is_noisy) or not self._has_seen_all())
        return has_room and self.phase.outset.after < self.nfev and not is_satisfied(self._ledger)

    def _has_seen_all(self) -> bool:
        used = self._visited.used
        return len(used) > 0 and np.count_nonzero(used) == self.space.size

    @property
    def run(self) -> Any:
        """The arrays of the phase that is under way."""
        return self.phase.run

    @property
    def nfev(self) -> int:
        """The number of evaluations in the batches that are finished."""
        return self._ledger.now["nfev"].item()

    @property
    def size(self) -> int:
        """Points in the batch that is waiting for values."""
        return self.run.batch.now["size"].item()

    @property
    def done(self) -> bool:
        """Whether the search has ended, so that there is nothing more to ask for."""
        return self.size == 0

    @property
    def nit(self) -> int:
        """The number of batches finished."""
        return self.run.ledger.now["nit"].item()

    def result(self, reason: str = "still running") -> Result:
        """The best so far. `reason` is the message if the search has not ended by itself."""
        ledger = self._ledger_with_open_batch()
        message = self._why_it_ended() if self.done and not self._is_pausing() else reason
        rescue = self.phase.rescue
        if rescue is not None and rescue.now["begun"] and ledger.now["any_finite"]:
            message += "; nothing was feasible until a last descent"
        result = ledger.result(self.space, self.n_constraints > 0, message)
        row = ledger.best.points[0]
        if self.is_noisy and (estimate := self.phase.algorithm.estimate) is not None:
            result, row = self._averaged(result, estimate), self.run.rows[0]
        elif self.is_noisy and result.success:
            note = "the objective is noisy, so this single value is probably too good"
            result = replace(result, fun_error=math.nan, message=f"{result.message}; {note}")
        if result.success and (name := self.space.runs_off(row)):
            reason = f"variable {name} runs off to infinity, so give it a bound"
            return replace(result, success=False, message=f"{reason}; {message}")
        return result

    def found(self, reason: str = "still running") -> Any:
        """What the user gets: the `result` or, with several objectives, the `Front`."""
        result = self.result(reason)
        if self.goals is None or (archive := self._ledger_with_open_batch().archive) is None:
            return result
        return Front(result, self.space, self.goals, *archive.members())

    def _averaged(self, best_seen: Result, estimate: Any) -> Result:
        """The point evaluated last, with its mean. The history goes no lower than that."""
        fun, history = self._sign * estimate.mean, best_seen.history
        bests = self._sign * np.maximum(self._sign * history.best, estimate.mean)
        success = estimate.violation == 0 and math.isfinite(fun)
        message = f"fun is the mean of {estimate.evaluations} new evaluations"
        if not success:
            message = "new evaluations found the best point infeasible, or its value not finite"
        return replace(
            best_seen,
            x=self.space.present(self.run.rows[:1])[0],
            fun=fun,
            fun_error=estimate.error,
            success=success,
            message=f"{best_seen.message}; the objective is noisy, and {message}",
            violation=estimate.violation if self.n_constraints else 0.0,
            history=History(history.nfev, bests),
        )

    def open_checkpoint(self, path: PathLike, identify: Callable[..., str]) -> Checkpoint:
        """Resume from this file if it exists. `identify` names the objective."""
        self._keeps_journal, scale = True, self.space.scale
        self._extend_python_phase()
        settings = {
            "space": fingerprint(self.space.description),
            "optimiser": re.sub(r" at 0x\w+", "", repr(self.optimizer)),
            "max_evals": int(min(self.max_evals, self.space.size)),
            "seed": self.seed,
            "x0": self.space.starts.tolist(),
            "scale": np.nan_to_num(scale).tolist() if np.isfinite(scale).any() else None,
            "patience": self.patience,
            "direction": "minimize" if self._sign > 0 else "maximize",
            "target": None if math.isnan(self._target) else self._target,
            "noisy": self._noisy,
            "number of constraints": self.n_constraints,
            **({} if self.goals is None else self.goals.settings),
        }
        return Checkpoint(path, self, settings, identify)

    @property
    def parts(self) -> dict[str, Any]:
        """What a checkpoint stores. A test for noise sets the points visited aside."""
        return self.phase.parts | {"aside": self._visited if self.phase.outset.noisy else None}

    def enter_phase(self, outset: dict[str, Any], saved: np.ndarray) -> bool:
        """Lay the arrays out as a checkpoint had them. False if its algorithm has since changed."""
        stored = Outset(**outset)
        after, budget = (
            check_count("after", stored.after, 0),
            check_count("budget", stored.budget, 1),
        )
        if after + budget > self.max_evals + bool(stored.noisy):
            raise ValueError("no such phase")
        self.space.check_rows(np.reshape(stored.starts, (-1, len(self.space.low))))
        self._visited.used[:] = False
        self._enter(stored)
        if isinstance(self.phase, PythonPhase):
            return self.phase.replay(saved["told"], saved["sizes"], saved["outputs"].shape[1])
        return True

    def go_on_from(self, saved: np.ndarray) -> None:
        """Take the records from another release's arrays, and start the algorithm at their best."""
        waiting, noisy = saved["run.batch.now"]["size"].item(), self.phase.outset.noisy
        self._visited.used[:] = False
        restore_records(
            saved,
            self._ledger,
            Visited.empty(self.space, 0) if noisy else self._visited,
            self.max_evals + bool(noisy),
        )
        self.space.check_rows(self._ledger.best.points)
        self._ends_at = self.max_evals
        if waiting and self.nfev < self.max_evals and not self._has_seen_all():
            self._go_on(bool(noisy))
        else:  # it had ended
            self._ends_at, outset = self.nfev, self.phase.outset
            visited = self._visited.used.copy()
            self._visited.used[:] = False
            self._enter(outset._replace(after=self.nfev - 1, budget=1, noisy=False))
            self._visited.used[:] = visited
            self.run.batch.now["size"], self.run.batch.now["spent"] = 0, 1

    def is_sound(self) -> bool:
        """Whether kernels can run on these arrays, which a damaged checkpoint may have filled."""
        return all_hold(self._invariants())

    def _invariants(self) -> Invariants:
        run, space, waiting = self.run, self.space, self.size
        yield from run.invariants(self.phase.outset.budget, self.phase.outset.after)
        for rows in (run.rows[:waiting], run.ledger.best.points):
            yield ~((rows < space.low) | (rows > space.high))
            yield np.isfinite(rows[:, run.box.column[run.box.whole]])
            yield space.holds_orders(rows)
        if self.done:
            return
        unopened = self.phase.outset.after + self.phase.outset.budget - self.nfev - waiting
        yield (
            not len(run.visited.keys) or np.count_nonzero(run.visited.used) + unopened <= space.size
        )
        yield np.count_nonzero(self._visited.used) <= self.nfev + waiting
        yield from self.phase.invariants(waiting)

    def _ledger_with_open_batch(self) -> Ledger:
        """Count the finished rows of a batch that was cut short, leaving the search as it is."""
        run = self.run
        if not run.finished.any():
            return run.ledger
        ledger, scored = copy.deepcopy(run.ledger), Population.of(run.rows[run.finished])
        outputs = self.phase.outputs[run.finished, : self.n_objectives + self.n_constraints]
        record(ledger, scored, np.ascontiguousarray(outputs))
        return ledger

    def _why_it_ended(self) -> str:
        nfev = self.nfev
        if self.run.ledger.now["reached_target"]:
            return "reached the target"
        if self._has_seen_all() and not self.is_noisy:
            return f"evaluated all {self.space.size:.0f} points of the space"
        if is_satisfied(self._ledger):
            return f"no better point in {self.patience} evaluations (patience)"
        if nfev == self.max_evals:
            return f"used all {nfev} evaluations (max_evals)"
        if self.is_noisy:
            return self.phase.algorithm.reason
        return "the optimiser stopped proposing points"
