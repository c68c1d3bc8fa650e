"""A search as a series of phases: when each begins, and what they have found."""

import math
import secrets
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..checks import check_count, check_number
from ..files import PathLike
from ..numerics.arrays import Floats, Ints
from . import findings
from .engine import phases
from .engine.archive import Archive
from .engine.driver import rows_from_units
from .engine.journal import KEPT_BYTES, Journal
from .engine.memory import Memory
from .engine.phases import Outset, PythonPhase
from .engine.records import Ledger, is_satisfied, standings
from .engine.visited import MOST_REMEMBERED, Visited
from .fronts.equalities import allowances
from .fronts.geometry import spread
from .fronts.goals import Goals
from .fronts.survey import Survey
from .noise.detection import noise_at
from .noise.several import FrontAveraging
from .noise.single import Averaging
from .problem import Algorithm, Told, check_room
from .record.known import read_known
from .result import Result
from .saving.checkpoint import Checkpoint
from .saving.contents import Leg
from .saving.evaluations import Evaluations, Past, keys_of
from .saving.replay import replay
from .saving.settings import settings_of
from .space import Space

EVALS_PER_VARIABLE = 2_000
_USUAL_MEMBERS = 50  # no default population is larger where the limit could matter
_STARTS, _STARTS_ON_A_FRONT = 10, 50  # earlier points in the first population
_MOST_FRUITLESS = 20  # phases in a row that propose only earlier points


class PhasedSearch:
    """The options mean what they do in `qevo.minimize`. With `is_timed`, `max_evals` is only the
    first phase's budget. `goals` describes the objectives, if there are several. With
    `has_residuals`, each value comes with its residuals, for an algorithm in Python to use."""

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
        equality_tol: float = 1e-6,
        maximize: bool = False,
        goals: Goals | None = None,
        known: Any = None,
        max_kept: int | None = None,
        kept_bytes: int = KEPT_BYTES,
        is_timed: bool = False,
        has_residuals: bool = False,
    ) -> None:
        self.optimizer: Any = optimizer
        self.space = space = bounds if isinstance(bounds, Space) else Space(bounds, x0, scale)
        if max_evals is None:
            max_evals = EVALS_PER_VARIABLE * len(space.variables)
        self._first_budget = self.max_evals = min(check_count("max_evals", max_evals, 1), 2**62)
        if is_timed:
            self.max_evals = MOST_REMEMBERED if space.box.whole.all() else 2**62
        self.n_constraints = check_count("n_constraints", n_constraints, 0)
        self._target = math.nan if target is None else check_number("target", target)
        if noisy not in (None, True, False):
            raise ValueError(f"noisy must be True, False or None, not {noisy!r}")
        self._noisy, self._equality_tol = noisy, check_number("equality_tol", equality_tol, 0)
        self._surveys = goals is not None and optimizer.detects_noise

        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**63))
        self.seed = seed = None if seed is None else check_count("seed", seed, 0)
        members, dim = getattr(optimizer, "pop_size", None), len(space.levels)
        check_room(members if isinstance(members, int) else _USUAL_MEMBERS, dim, "the population")
        self.patience = None if patience is None else check_count("patience", patience, 1)
        if np.ndim(maximize):
            raise TypeError("`maximize=` is a list only with `n_objectives=`, in `qevo.pareto`")
        self.sign = -1.0 if maximize else 1.0
        self.goals, self.objective_names = goals, ["value"] if goals is None else goals.names
        self.n_objectives = len(self.objective_names)
        self.signs = np.array([self.sign]) if goals is None else goals.signs
        self.n_outputs, self.has_residuals = self.n_objectives + self.n_constraints, has_residuals
        if goals is not None:
            goals.check_options(space, target)
        if max_kept is None:
            max_kept = kept_bytes // (8 * (len(space.low) + self.n_outputs + 1))
        self._max_kept = check_count("max_kept", max_kept, 0)
        self.errors: dict[bytes, str] = {}
        """Why each row that failed did so, by its key."""
        self.first_seed = secrets.randbits(63) if seed is None else seed
        self.start_from(Past.of(read_known(known, space, self.objective_names, self.n_constraints)))

    def start_from(self, past: Past) -> None:
        """Forget all else, and begin the first phase."""
        space, room, noisy = self.space, self.max_evals + len(past.known), self._noisy
        is_unknown = noisy is None and self.optimizer.detects_noise
        noisy = noise_at(past, self._first_budget, space) if is_unknown else bool(noisy)
        self.past, self._ends_at, self._fruitless = past, self._first_budget, 0
        stopping = (math.nan, math.inf) if noisy else (self._target, self.patience or math.inf)
        self.ledger = Ledger.empty(space.blank_rows(1), room, self.sign, *stopping)
        if (goals := self.goals) is not None:
            archive = Archive.empty(
                len(space.low), self.n_constraints, goals.signs, goals.most_kept, room
            )
            self.ledger = self.ledger._replace(archive=archive)
        self._visited = Visited.empty(space, room, self.n_objectives)
        capacity = min(self._max_kept, self.max_evals - past.nfev)
        self.journal = Journal.empty(capacity, len(space.low), self.n_outputs)
        self._memory: Memory | None = None
        self._survey: Survey | None = None
        if past.is_empty:
            self._begin(space.starts, self.first_seed, noisy)
            return
        members = getattr(self.optimizer, "pop_size", None)
        count = _STARTS if goals is None else _STARTS_ON_A_FRONT
        count = max(members // 2, 1) if isinstance(members, int) else count
        outputs = np.vstack([past.known.outputs, past.spent.outputs])
        self._allow_for_equalities(outputs[:, self.n_objectives : self.n_outputs])
        self._memory = Memory(past, space, self.ledger, self._visited, self.signs, count)
        # The same seed alone would propose the same first points again.
        seed = phases.derived_seed(self.first_seed, past.nfev, len(past.known))
        guesses = space.starts[~self._memory.has(space.starts)]
        starts, last = self._good_points(noisy), past.spent.rows[-2:]
        if noisy and len(last) == 2 and np.array_equal(*last):  # a run ends by measuring its choice
            starts = last[:1]
        self._begin(np.vstack([starts, guesses]), seed, noisy)
        self.settle()

    def _allow_for_equalities(self, residuals: Floats) -> None:
        if (archive := self.ledger.archive) is not None and len(residuals):
            found = allowances(residuals, self._equality_tol)
            np.maximum(archive.allowances, found, out=archive.allowances)

    def _good_points(self, noisy: bool | None) -> Floats:
        """The best so far and, where they will cost nothing, other good ones from the past."""
        best = self.ledger.best.points
        if self._memory is None or noisy or self.has_residuals:
            return best
        return np.vstack([best, self._memory.starts[(self._memory.starts != best).any(axis=1)]])

    def _begin(
        self, starts: Floats, seed: int, noisy: bool | None, earlier: list[float] | None = None
    ) -> None:
        """A phase that runs up to `_ends_at` evaluations."""
        budget: float = self._ends_at - self.nfev
        algorithm, visited, memory = self.optimizer, self._visited, self._memory
        stopping = self.sign * self._target, self.patience or math.inf
        known = Told.nothing(len(self.space.levels)) if memory is None else memory.told
        may_hide_equalities = self.n_constraints > 1 and memory is None and self._survey is None
        if self._surveys and (noisy is None or may_hide_equalities):
            self._survey = algorithm = Survey(noisy, known)
            noisy = None
        elif self._survey is not None:
            known = self._survey.told
        if not noisy:
            budget = min(budget, self.space.size - np.count_nonzero(visited.used))
        if noisy is None and self.space.box.whole.all() and self.goals is None:
            budget = min(budget, max(len(starts), 1))  # then it is tested
        # A discrete space has its own way with repeats, and no memory holds residuals.
        self._recalls = memory is not None and not (
            noisy or len(visited.keys) or self.has_residuals
        )
        if budget <= 0 or is_satisfied(self.ledger):
            algorithm, budget, noisy = phases.Ended(), 0, bool(noisy)
        elif noisy:  # a lucky value must not stop the run, and points are meant to repeat
            if (archive := self.ledger.archive) is None:
                algorithm = Averaging(algorithm, self.space, earlier, *stopping)
            else:
                algorithm = FrontAveraging(algorithm, self.space, earlier, archive, stopping[1])
            budget, stopping = budget + 1, (math.nan, math.inf)
            visited = Visited.empty(self.space, 0, self.n_objectives)
        elif memory is not None and self._recalls:
            budget += np.count_nonzero(memory.has(starts))
        self.ledger.now["target"], self.ledger.patience[0] = stopping
        setting = phases.Setting(
            self.space, self.n_constraints, self.ledger, visited, self.journal, known
        )
        outset = Outset(self.nfev, int(budget), starts.tolist(), seed, noisy, earlier)
        if isinstance(algorithm, Survey):
            phases.compile_ahead(self.optimizer, setting, outset)
        self.phase, self._recalled_at = phases.begin(algorithm, setting, outset), -1
        if self.has_residuals and isinstance(self.phase, PythonPhase):
            self.phase.expect_residuals()

    def _go_on(self, noisy: bool | None) -> None:
        self._fruitless = self._fruitless + 1 if self.phase.outset.after == self.nfev else 0
        starts = self.space.blank_rows(0) if self._fruitless > 1 else self._good_points(noisy)
        if self._survey is not None and self._memory is None:  # it is told of them, for nothing
            starts = self.space.starts if len(self.space.box.permutations) else starts[:0]
        self._begin(starts, self._next_seed(), noisy)

    def _follow(self, survey: Survey) -> None:
        self._allow_for_equalities(survey.told.residuals)
        if survey.noisy is None and survey.tested is not None:
            start, outputs = rows_from_units(self.space, survey.tested[0]), survey.tested[1]
            self._begin(start, self._next_seed(), True, outputs)
        else:
            self._go_on(bool(survey.noisy))

    def _test_for_noise(self) -> None:
        """Evaluate the best point again; or, if that is from the past, the best since."""
        start, (value, violation) = self.ledger.best.points, self.ledger.best[1:]
        own = self.journal.parts({}, is_final=False)[0]
        if self._memory is not None and self._memory.has(start).any() and len(own):
            violations, values = self.standings(own.outputs)
            best = np.lexsort([values, violations])[:1]
            start, value, violation = own.rows[best], values[best], violations[best]
        self._begin(start, self._next_seed(), True, [value.item(), violation.item()])

    def _next_seed(self) -> int:
        return phases.derived_seed(self.phase.outset.seed, self.nfev)

    def standings(self, outputs: Floats) -> tuple[Floats, Floats]:
        """The violations and the values by which rows of a single objective rank."""
        return standings(outputs[:, : self.n_outputs], self.sign)

    def begin_phase(self, budget: int) -> None:
        """Start the algorithm again from the best point, with up to so many evaluations."""
        self._ends_at = min(self.nfev + budget, self.max_evals)
        front = None if self.ledger.archive is None else self.ledger.archive.members()
        if front:  # its points are paid for again, but the algorithm could not otherwise know it
            count = min(_STARTS_ON_A_FRONT, 1 + budget // 5)
            starts = front.rows[spread(front.outputs[:, : self.n_objectives] * self.signs, count)]
            self._begin(starts, self._next_seed(), self.is_noisy)
        else:
            self._go_on(self.is_noisy)
        self.settle()

    def end_phase(self) -> None:
        """Make the batch that is waiting this phase's last."""
        now = self.run.batch.now[0]
        now["budget"] = now["spent"] + now["size"]
        self._ends_at = self.nfev + self.size

    def finish(
        self, indices: Ints, outputs: Floats, seconds: Any, errors: Mapping[int, str] | None = None
    ) -> None:
        """Take in these rows of the batch. `errors` says why some failed, by their place here."""
        run = self.run
        self.phase.outputs[indices], run.seconds[indices] = outputs, seconds
        run.finished[indices] = True
        if errors and not self.journal.is_full:
            keys = keys_of(run.rows[indices])
            self.errors |= {keys[i]: error.partition("\n")[0] for i, error in errors.items()}

    def numbered(self, indices: Ints) -> tuple[Ints, Evaluations]:
        """Finished rows of the batch, each with the count of the evaluations ahead of it."""
        run, rows, outputs = self.run, self.run.rows[indices], self.phase.outputs[indices]
        failed = keys_of(rows[np.isnan(outputs[:, 0])]) if self.errors else []
        errors = {key: self.errors[key] for key in failed if key in self.errors}
        numbers = self.nfev + indices - (run.recalled.cumsum()[indices] if self._recalls else 0)
        return numbers, Evaluations(rows, outputs, run.seconds[indices], errors)

    def step(self) -> None:
        """Close the batch, whose rows are all finished, and open the next."""
        self.phase.step()
        self.settle()

    def settle(self) -> None:
        """Go on until some point needs evaluating, or the search has ended."""
        while True:
            if self.is_pausing:
                if self.is_noisy is None and self._survey is not None:
                    self._follow(self._survey)
                elif self.is_noisy is None:
                    self._test_for_noise()
                else:
                    self._go_on(False)
            elif self._recalls and self._recall():
                self.phase.step()
            else:
                return

    def _recall(self) -> bool:
        """Answer a new batch's rows from memory. Returns whether that finished it."""
        if self._memory is None or self.done or self._recalled_at == self.nit:
            return False
        run, self._recalled_at = self.run, self.nit
        indices = np.flatnonzero(self._memory.has(run.rows[: self.size]))
        if len(indices):
            self.finish(indices, self._memory.outputs_at(run.rows[indices]), np.nan)
            run.recalled[indices] = True
        return len(indices) == self.size

    @property
    def is_pausing(self) -> bool:
        """Before a test for noise, after one that found none, or if answers from memory have
        left some of the budget unspent."""
        if not self.done or self.nfev >= self._ends_at or is_satisfied(self.ledger):
            return False
        passed = self.phase.outset.noisy and not self.is_noisy
        saved = self._recalls and self.run.batch.now["spent"] == self.run.batch.now["budget"]
        if saved and self._fruitless < _MOST_FRUITLESS:
            return True
        return self.is_noisy is None or bool(passed and self.could_go_on)

    @property
    def is_noisy(self) -> bool | None:
        """Whether the objective is taken to be noisy. None while that is not known."""
        return self.phase.outset.noisy and self.phase.algorithm.found_noise

    @property
    def is_averaging(self) -> bool:
        """Whether this phase will end with new evaluations of its choice."""
        return bool(self.is_noisy)

    def hurry(self, evaluations: int) -> None:
        """Under noise: stop searching, and spend no more than this on measuring the best."""
        self.phase.algorithm.hurry(evaluations)

    @property
    def estimate(self) -> Any:
        """Under noise, after the new evaluations: the mean and its row, or a `FrontEstimate`."""
        found = self.phase.algorithm.estimate
        return found if found is None or self.goals is not None else (found, self.run.rows[0])

    @property
    def slight_noise(self) -> Floats | None:
        """Each of several objectives' standard deviation, if none was worth averaging."""
        return getattr(self.phase.algorithm, "slight_noise", None)

    @property
    def is_phase_over(self) -> bool:
        return self.done

    @property
    def could_go_on(self) -> bool:
        """Whether only the algorithm has ended, so that another phase could follow."""
        has_room = self.nfev < self.max_evals and (bool(self.is_noisy) or not self.has_seen_all())
        return has_room and self.phase.outset.after < self.nfev and not is_satisfied(self.ledger)

    def has_seen_all(self) -> bool:
        return bool(0 < np.count_nonzero(self._visited.used) == self.space.size)

    @property
    def run(self) -> Any:
        """The arrays of the phase that is under way."""
        return self.phase.run

    @property
    def nfev(self) -> int:
        """The number of evaluations in the batches that are finished."""
        return self.ledger.now["nfev"].item()

    @property
    def size(self) -> int:
        """Points in the batch that is waiting for values."""
        return self.run.batch.now["size"].item()

    @property
    def waiting(self) -> Ints:
        """The rows of the batch that are not finished."""
        return (~self.run.finished[: self.size]).nonzero()[0]

    @property
    def done(self) -> bool:
        """Whether the search has ended, so that there is nothing more to ask for."""
        return self.size == 0

    @property
    def nit(self) -> int:
        """The number of batches finished."""
        return self.run.ledger.now["nit"].item()

    def result(self, reason: str = findings.STILL_RUNNING) -> Result:
        """The best so far. `reason` is the message if the search has not ended by itself."""
        return findings.result_of(self, reason)

    def found(self, reason: str = findings.STILL_RUNNING) -> Any:
        """What the user gets: the `result` or, with several objectives, the `Front`."""
        return self.result(reason) if self.goals is None else findings.front_of(self, reason)

    def open_checkpoint(self, path: PathLike, identify: Callable[..., str]) -> Checkpoint:
        """Resume from this file if it exists. `identify` names the objective."""
        return Checkpoint(path, self, settings_of(self, self._noisy), identify)

    def replay(self, leg: Leg) -> bool:
        return replay(self, leg)

    @property
    def limits(self) -> dict[str, Any]:
        """When to stop. A checkpoint may be resumed with others."""
        target = None if math.isnan(self._target) else self._target
        return {"max_evals": self.max_evals, "target": target, "patience": self.patience}
