"""A search in progress, driven by `ask` and `tell`."""

import copy
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from ..checks import check_count, check_number
from ..files import PathLike
from ..numerics.jit import Floats
from ..numerics.linking import Bound, link
from ..numerics.rng import new_rng
from .engine import driver, rescue
from .engine.driver import Run
from .engine.records import Ledger, record
from .engine.visited import Visited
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
        target: float | None = None,
        n_constraints: int = 0,
        maximize: bool = False,
        checkpoint: PathLike | None = None,
    ) -> None:
        self.optimizer: Any = optimizer
        self.space = space = bounds if isinstance(bounds, Space) else Space(bounds)
        if max_evals is None:
            max_evals = EVALS_PER_VARIABLE * len(space.variables)
        self.max_evals = int(min(check_count("max_evals", max_evals, 1), space.size, 2**62))
        self.n_constraints = check_count("n_constraints", n_constraints, 0)
        target = math.nan if target is None else check_number("target", target)

        if isinstance(seed, np.random.Generator):
            seed = int(seed.integers(2**63))
        self.seed = seed = None if seed is None else check_count("seed", seed, 0)
        x0_rows, rng = space.rows_of(x0), np.random.default_rng(seed)
        dim, x0_units = len(space.levels), space.units_of(x0_rows)
        problem = Problem(dim, self.max_evals, x0_units, space.levels, self.n_constraints, rng)
        members = getattr(optimizer, "pop_size", None)
        check_room(members if isinstance(members, int) else _USUAL_MEMBERS, dim, "the population")
        self.state: Any = None
        self.rescue, capacity = None, 1
        if optimizer.is_compiled:
            self.state, capacity = cast(Any, optimizer).prepare(problem)
            self.rescue = rescue.Rescue.of(problem)
            if self.rescue is not None:
                capacity = max(capacity, dim + 1)
        sign = -1.0 if maximize else 1.0
        self.run = Run(
            batch=Batch.empty(capacity, dim, self.n_constraints, self.max_evals, new_rng(rng)),
            rows=space.blank_rows(capacity),
            finished=np.zeros(capacity, np.bool_),
            ledger=Ledger.empty(space.blank_rows(1), self.max_evals, sign, target),
            visited=Visited.empty(space, self.max_evals, capacity),
            box=space.box,
            x0_rows=x0_rows,
            x0_units=x0_units.copy(),
        )

        self.step: Callable[[], int]
        """Once the batch's outputs are all in, move to the next batch and return its size."""
        if optimizer.is_compiled:
            self.step = self._compiled_step()
            self.step()
        else:
            self._proposals, self.step = optimizer.propose(problem), self._step_in_python
            self._open(next(self._proposals, None))
        self._asked = False
        self._checkpoint = None
        if checkpoint is not None:
            self._checkpoint = self.open_checkpoint(checkpoint, identify=lambda **_: "ask/tell")
            self._release_if_done()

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
        return ledger.result(self.space, self.n_constraints > 0, message)

    def open_checkpoint(self, path: PathLike, identify: Callable[..., str]) -> Checkpoint:
        """Resume from this file if it exists. `identify` names the objective."""
        if not self.optimizer.is_compiled:
            name = type(self.optimizer).__name__
            raise ValueError(f"checkpoint needs one of qevo's compiled optimisers, not {name}")
        now = self.run.ledger.now[0]
        settings = {
            "space": fingerprint(self.space.description),
            "optimiser": repr(self.optimizer),
            "max_evals": self.max_evals,
            "seed": self.seed,
            "x0": self.run.x0_rows.tolist(),
            "direction": "minimize" if now["sign"] > 0 else "maximize",
            "target": None if math.isnan(now["target"]) else float(now["sign"] * now["target"]),
            "number of constraints": self.n_constraints,
        }
        parts = {"state": self.state, "run": self.run, "rescue": self.rescue}
        return Checkpoint(path, self, parts, settings, identify)

    def is_sound(self) -> bool:
        """Whether kernels can run on these arrays, which a damaged checkpoint may have filled."""
        return all_hold(self._invariants())

    def _invariants(self) -> Invariants:
        run, space, waiting = self.run, self.space, self.size
        yield from run.invariants(self.max_evals)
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
        nfev = self.run.ledger.now["nfev"].item()
        if self.run.ledger.now["reached_target"]:
            return "reached the target"
        if nfev == self.space.size and len(self.run.visited.keys):
            return f"evaluated all {nfev} points of the space"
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
        batch = Batch.empty(capacity, dim, self.n_constraints, self.max_evals, run.batch.rng)
        slots = np.zeros(capacity, np.int64)
        self.run = run._replace(
            batch=batch._replace(now=run.batch.now),
            rows=self.space.blank_rows(capacity),
            finished=np.zeros(capacity, np.bool_),
            visited=run.visited._replace(asked=slots, evaluated=slots.copy()),
        )
