"""A search in progress, driven by `ask` and `tell`."""

import copy
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import check_count, check_number
from ..files import PathLike
from ..numerics.jit import Floats
from ..numerics.linking import Bound, link
from ..numerics.rng import new_rng
from .engine import driver, rescue
from .engine.driver import Run
from .engine.migration import restore_records
from .engine.records import Ledger, is_satisfied, record
from .engine.visited import MOST_REMEMBERED, Visited
from .invariants import Invariants, all_hold
from .objectives.outputs import store_batch
from .population import Batch, Population, rank
from .problem import Algorithm, Problem, Told, check_room
from .result import Result
from .saving.checkpoint import Checkpoint
from .saving.fingerprint import fingerprint
from .space import Space

EVALS_PER_VARIABLE = 2_000
_USUAL_MEMBERS = 50  # no default population is larger where the limit could matter


class Phase(NamedTuple):
    """One run of the algorithm. A search has several only under a budget of time, or when it goes
    on from a checkpoint whose algorithm has changed."""

    after: int  # evaluations made before it
    budget: int
    starts: list[list[float]]


class Search:
    """Made by `Optimizer.start`. The options mean what they do in `qevo.minimize`.

    With `checkpoint`, each `tell` saves the search, and starting it again resumes it.
    """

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
        n_constraints: int = 0,
        maximize: bool = False,
        checkpoint: PathLike | None = None,
        _in_phases: bool = False,
    ) -> None:
        self.optimizer: Any = optimizer
        self.space = space = bounds if isinstance(bounds, Space) else Space(bounds, x0, scale)
        if max_evals is None:
            max_evals = EVALS_PER_VARIABLE * len(space.variables)
        self.max_evals = budget = int(
            min(check_count("max_evals", max_evals, 1), space.size, 2**62)
        )
        if _in_phases:
            self.max_evals = int(
                min(space.size, MOST_REMEMBERED if space.size < math.inf else 2**62)
            )
        self.n_constraints = check_count("n_constraints", n_constraints, 0)
        target = math.nan if target is None else check_number("target", target)

        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**63))
        self.seed = seed = None if seed is None else check_count("seed", seed, 0)
        members, dim = getattr(optimizer, "pop_size", None), len(space.levels)
        check_room(members if isinstance(members, int) else _USUAL_MEMBERS, dim, "the population")
        self.patience = None if patience is None else check_count("patience", patience, 1)
        sign = -1.0 if maximize else 1.0
        self._ledger = Ledger.empty(
            space.blank_rows(1), self.max_evals, sign, target, self.patience or math.inf
        )
        self._visited = Visited.empty(space, self.max_evals)
        self._rng = np.random.default_rng(seed)
        self._begin(Phase(0, min(budget, self.max_evals), space.starts.tolist()))
        self._asked = False
        self._checkpoint = None
        if checkpoint is not None:
            self._checkpoint = self.open_checkpoint(checkpoint, identify=lambda **_: "ask/tell")
            self._release_if_done()

    def _begin(self, phase: Phase) -> None:
        """Start the algorithm afresh. The records, and the points visited, carry over."""
        self.phase, space, dim = phase, self.space, len(self.space.levels)
        starts = np.reshape(phase.starts, (-1, len(space.low)))
        units = space.units_of(starts)
        problem = Problem(dim, phase.budget, units, space.levels, self.n_constraints, self._rng)
        self.state: Any = None
        self.rescue, capacity = None, 1
        if self.optimizer.is_compiled:
            self.state, capacity = self.optimizer.prepare(problem)
            self.rescue = rescue.Rescue.of(problem)
            if self.rescue is not None:
                capacity = max(capacity, dim + 1)
        self.run = Run(
            batch=Batch.empty(capacity, dim, self.n_constraints, phase.budget, new_rng(self._rng)),
            rows=space.blank_rows(capacity),
            finished=np.zeros(capacity, np.bool_),
            ledger=self._ledger,
            visited=self._visited.for_batches_of(capacity),
            box=space.box,
            x0_rows=starts,
            x0_units=units.copy(),
        )
        self.step: Callable[[], int]
        """Once the batch's outputs are all in, move to the next batch and return its size."""
        if self.optimizer.is_compiled:
            self.step = self._compiled_step()
            self.step()
        else:
            self._proposals, self.step = self.optimizer.propose(problem), self._step_in_python
            self._open(next(self._proposals, None))

    def begin_phase(self, budget: int) -> None:
        """Start the algorithm again from the best point, with up to so many evaluations."""
        budget = min(budget, self.max_evals - self.nfev)
        self._begin(Phase(self.nfev, budget, self._ledger.best.points.tolist()))

    def end_phase(self) -> None:
        """Make the batch that is waiting this phase's last."""
        now = self.run.batch.now[0]
        now["budget"] = now["spent"] + now["size"]

    @property
    def could_go_on(self) -> bool:
        """Whether only the algorithm has ended, so that another phase could follow."""
        return self.phase.after < self.nfev < self.max_evals and not is_satisfied(self._ledger)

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

    def ask(self) -> Any:
        """The points to evaluate: an (n, d) array, or a list of dicts for a named space.

        Until `tell`, asking again gives the same points.
        """
        if self.done:
            raise RuntimeError(f"the search is over ({self.result().message}); check search.done")
        self._asked = True
        return self.space.present(self.run.rows[: self.size])

    def tell(self, values: ArrayLike, constraints: ArrayLike | None = None) -> None:
        """Give a value for each point asked for, and a row of constraints, feasible where ≤ 0."""
        if self.done or not self._asked:
            raise RuntimeError("tell() needs an ask() before it")
        if (constraints is None) != (self.n_constraints == 0):
            raise ValueError(
                f"the search was started with n_constraints={self.n_constraints}, "
                f"but tell() was given {'no' if constraints is None else 'some'} constraints"
            )
        store_batch(self.run.batch.outputs[: self.size], values, constraints, "tell() was given")
        self._asked = False
        self.step()
        if self._checkpoint is not None:
            self._checkpoint.save()
            self._release_if_done()

    def note(self, row: int, value: float) -> None:
        """Let `result` count one point of the batch that is waiting, ahead of its `tell`."""
        self.run.batch.outputs[row, 0], self.run.finished[row] = value, True

    def _release_if_done(self) -> None:
        if self._checkpoint is not None and self.done:
            self._checkpoint.release()

    def result(self, reason: str = "still running") -> Result:
        """The best so far. `reason` is the message if the search has not ended by itself."""
        ledger = self._ledger_with_open_batch()
        message = self._why_it_ended() if self.done else reason
        if self.rescue is not None and self.rescue.now["begun"] and ledger.now["any_finite"]:
            message += "; nothing was feasible until a last descent"
        result = ledger.result(self.space, self.n_constraints > 0, message)
        if result.success and (name := self.space.runs_off(ledger.best.points[0])):
            reason = f"variable {name} runs off to infinity, so give it a bound"
            return replace(result, success=False, message=f"{reason}; {message}")
        return result

    def open_checkpoint(self, path: PathLike, identify: Callable[..., str]) -> Checkpoint:
        """Resume from this file if it exists. `identify` names the objective."""
        if not self.optimizer.is_compiled:
            name = type(self.optimizer).__name__
            raise ValueError(f"checkpoint needs one of qevo's compiled optimisers, not {name}")
        now, scale = self.run.ledger.now[0], self.space.scale
        settings = {
            "space": fingerprint(self.space.description),
            "optimiser": repr(self.optimizer),
            "max_evals": self.max_evals,
            "seed": self.seed,
            "x0": self.space.starts.tolist(),
            "scale": np.nan_to_num(scale).tolist() if np.isfinite(scale).any() else None,
            "patience": self.patience,
            "direction": "minimize" if now["sign"] > 0 else "maximize",
            "target": None if math.isnan(now["target"]) else float(now["sign"] * now["target"]),
            "number of constraints": self.n_constraints,
        }
        return Checkpoint(path, self, settings, identify)

    @property
    def parts(self) -> dict[str, Any]:
        """What a checkpoint stores the arrays of."""
        return {"state": self.state, "run": self.run, "rescue": self.rescue}

    def enter_phase(self, after: int, budget: int, starts: list[list[float]]) -> None:
        """Lay the arrays out for a checkpoint's phase. A ValueError if there can be no such one."""
        phase = Phase(check_count("after", after, 0), check_count("budget", budget, 1), starts)
        if phase != self.phase:
            if after + budget > self.max_evals or len(starts) != 1:
                raise ValueError("no such phase")
            self.space.check_rows(np.array(starts, float))
            self._begin(phase)

    def go_on_from(self, saved: np.ndarray) -> None:
        """Take the records from another release's arrays, and start the algorithm at their best."""
        ledger, waiting = self._ledger, saved["run.batch.now"]["size"].item()
        restore_records(saved, ledger, self._visited, self.max_evals)
        self.space.check_rows(ledger.best.points)
        if waiting and self.nfev < self.max_evals:
            self.begin_phase(self.max_evals)
        else:  # it had ended
            self.run.batch.now["size"] = 0
            self.run.batch.now["spent"] = self.nfev - self.phase.after

    def is_sound(self) -> bool:
        """Whether kernels can run on these arrays, which a damaged checkpoint may have filled."""
        return all_hold(self._invariants())

    def _invariants(self) -> Invariants:
        run, space, waiting = self.run, self.space, self.size
        yield from run.invariants(self.phase.budget, self.phase.after)
        for rows in (run.rows[:waiting], run.ledger.best.points):
            yield ~((rows < space.low) | (rows > space.high))
            yield np.isfinite(rows[:, run.box.column[run.box.whole]])
        if self.done:
            return
        if self.rescue is not None:
            yield from self.rescue.descent.invariants()
            waiting = 0 if self.rescue.now[0]["running"] else waiting
        yield from self.state.invariants(run.batch, waiting)

    def _ledger_with_open_batch(self) -> Ledger:
        """Count the finished rows of a batch that was cut short, leaving the search as it is."""
        run = self.run
        if not run.finished.any():
            return run.ledger
        ledger, scored = copy.deepcopy(run.ledger), Population.of(run.rows[run.finished])
        record(ledger, scored, run.batch.outputs[run.finished])
        return ledger

    def _why_it_ended(self) -> str:
        nfev = self.nfev
        if self.run.ledger.now["reached_target"]:
            return "reached the target"
        if nfev == self.space.size and len(self.run.visited.keys):
            return f"evaluated all {nfev} points of the space"
        if is_satisfied(self._ledger):
            return f"no better point in {self.patience} evaluations (patience)"
        if nfev == self.max_evals:
            return f"used all {nfev} evaluations (max_evals)"
        return "the optimiser stopped proposing points"

    def _compiled_step(self) -> Bound:
        state, run = self.state, self.run
        ask, tell = (link(kernel, state, run.batch).address for kernel in self.optimizer.kernels)
        if self.rescue is None:
            return Bound(driver.step, ask, tell, state, run)
        return Bound(
            rescue.step, ask, tell, state, run, self.rescue, *self.rescue.addresses(run.batch)
        )

    def _step_in_python(self) -> int:
        size, batch = self.size, self.run.batch
        if not driver.close_batch_kernel(self.run):
            return 0
        order = np.arange(size)
        rank(batch, order, size, batch.now["slack"].item())
        points, values, violations = (array[:size].copy() for array in batch[:3])
        try:
            proposed = self._proposals.send(Told(points, values, violations, order))
        except StopIteration:
            proposed = None
        return self._open(proposed)

    def _open(self, proposed: Floats | None) -> int:
        if proposed is None:
            return driver.open_batch_kernel(self.run, 0)
        points, dim = np.asarray(proposed, float), len(self.space.levels)
        if points.shape[1:] != (dim,) or not len(points) or np.isnan(points).any():
            raise ValueError(
                f"{type(self.optimizer).__name__} must propose points of shape (n, {dim}) with no "
                f"NaN, but proposed shape {points.shape} with {np.isnan(points).sum()} NaN"
            )
        if len(points) > len(self.run.rows):
            self._make_room(len(points))
        np.clip(points, 0.0, 1.0, out=self.run.batch.points[: len(points)])
        return driver.open_batch_kernel(self.run, len(points))

    def _make_room(self, capacity: int) -> None:
        run, dim = self.run, len(self.space.levels)
        batch = Batch.empty(capacity, dim, self.n_constraints, self.phase.budget, run.batch.rng)
        self.run = run._replace(
            batch=batch._replace(now=run.batch.now),
            rows=self.space.blank_rows(capacity),
            finished=np.zeros(capacity, np.bool_),
            visited=run.visited.for_batches_of(capacity),
        )
