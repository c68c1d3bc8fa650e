"""A phase: one run of an algorithm, from its first batch to its last.

Most searches have one. Another begins under a budget of time, when `auto` meets noise, or when a
checkpoint's algorithm has changed. The records and the points visited carry over.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Floats
from ...numerics.linking import Bound, link
from ...numerics.rng import new_rng
from ..invariants import Invariants
from ..population import Batch, rank
from ..problem import Problem, Told
from ..space import Space
from . import driver, rescue
from .driver import Run
from .records import Ledger
from .visited import Visited


class Outset(NamedTuple):
    """All that is needed to begin a phase again. Checkpoints store it, by these names."""

    after: int  # evaluations made before it
    budget: int
    starts: list[list[float]]
    seed: int
    noisy: bool | None  # None while that is not known
    earlier: list[float] | None = None  # the start's value and violation, to test for noise

    def rows(self, space: Space) -> Floats:
        return np.array(self.starts, float).reshape(-1, len(space.low))


class Setting(NamedTuple):
    """What a search's phases share."""

    space: Space
    n_constraints: int
    ledger: Ledger
    visited: Visited


class Phase:
    """`step()` takes in the batch's `outputs`, opens the next batch, and returns its size."""

    step: Callable[[], int]

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, problem: Problem) -> None:
        self.algorithm, self.outset = algorithm, outset
        self._setting, self._problem = setting, problem
        self._starts = outset.rows(setting.space)

    def _new_run(self, capacity: int, rng: Any) -> Run:
        (space, n_constraints, ledger, visited), problem = self._setting, self._problem
        return Run(
            batch=Batch.empty(
                capacity, problem.dim, n_constraints, problem.max_evals, rng, problem.n_objectives
            ),
            rows=space.blank_rows(capacity),
            finished=np.zeros(capacity, np.bool_),
            ledger=ledger,
            visited=visited.for_batches_of(capacity),
            box=space.box,
            x0_rows=self._starts,
            x0_units=space.units_of(self._starts),
        )


class CompiledPhase(Phase):
    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, problem: Problem) -> None:
        super().__init__(algorithm, setting, outset, problem)
        state, capacity = algorithm.prepare(self._problem)
        self.state, self.rescue = state, rescue.Rescue.of(self._problem)
        if self.rescue is not None:
            capacity = max(capacity, self._problem.dim + 1)
        self.run = run = self._new_run(capacity, new_rng(self._problem.rng))
        self.outputs = run.batch.outputs
        ask, tell = (link(kernel, state, run.batch).address for kernel in algorithm.kernels)
        if self.rescue is None:
            self.step = Bound(driver.step, ask, tell, state, run)
        else:
            descent = self.rescue.addresses(run.batch)
            self.step = Bound(rescue.step, ask, tell, state, run, self.rescue, *descent)
        self.step()

    @property
    def parts(self) -> dict[str, Any]:
        """What a checkpoint stores the arrays of."""
        return {"state": self.state, "run": self.run, "rescue": self.rescue}

    def invariants(self, waiting: int) -> Invariants:
        if self.rescue is not None:
            yield from self.rescue.descent.invariants()
            waiting = 0 if self.rescue.now[0]["running"] else waiting
        yield from self.state.invariants(self.run.batch, waiting)


class PythonPhase(Phase):
    """Runs a generator. That cannot be saved, so a checkpoint keeps what it was told instead."""

    rescue = None

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, problem: Problem) -> None:
        super().__init__(algorithm, setting, outset, problem)
        self.run = self._new_run(1, new_rng(self._problem.rng))
        self.outputs = np.zeros_like(self.run.batch.outputs)
        """Each value, then its constraints or, for least squares, its residuals."""
        self.journal: list[Floats] | None = None
        """If it is kept: for each batch, its points, values, violations, order and residuals."""
        self._proposals, self.step = algorithm.propose(self._problem), self._step
        self._open(self._checked(next(self._proposals, None)))

    def expect_residuals(self) -> None:
        """After each value comes the number of residuals and, once that is known, the residuals."""
        self.outputs = np.zeros((len(self.outputs), 2))

    @property
    def parts(self) -> dict[str, Any]:
        journal = self.journal or []
        width = journal[-1].shape[1] if journal else 0
        padded = [
            np.pad(batch, [(0, 0), (0, width - batch.shape[1])])
            if batch.shape[1] < width
            else batch
            for batch in journal
        ]
        told = np.vstack([np.zeros((0, width)), *padded])
        sizes = np.array([len(batch) for batch in journal], np.int64)
        return {"run": self.run, "outputs": self.outputs, "told": told, "sizes": sizes}

    def invariants(self, waiting: int) -> Invariants:
        yield from ()

    def replay(self, journal: Floats, sizes: Any, width: int) -> bool:
        """Tell the generator all of that again. False if it no longer proposes the same points."""
        dim, given = self._problem.dim, len(self._starts)
        proposed: Any = self.run.batch.points[: self.run.batch.now["size"].item()].copy()
        self.outputs = np.zeros((len(self.outputs), width))
        self.journal = np.split(journal, np.cumsum(sizes))[:-1]
        for batch in self.journal:
            own = slice(max(given, 0), None)  # x0 took the place of the first points
            if proposed is None or not np.array_equal(proposed[own].clip(0, 1), batch[own, :dim]):
                return False
            given -= len(batch)
            values, violations, order = batch[:, dim : dim + 3].T.copy()
            points, rest = batch[:, :dim].copy(), batch[:, dim + 3 :].copy()
            objectives, residuals = np.hsplit(rest, [self._journaled_objectives])
            told = Told(points, values, violations, order.astype(int), residuals, objectives)
            proposed = self._send(told)
        return True

    def _step(self) -> int:
        batch, size = self.run.batch, self.run.batch.now["size"].item()
        width = batch.outputs.shape[1]
        batch.outputs[:size] = self.outputs[:size, :width]
        if not driver.close_batch_kernel(self.run):
            return 0
        order = np.arange(size)
        rank(batch, order, size, batch.now["slack"].item())
        points, values, violations = (array[:size].copy() for array in batch[:3])
        first = self._problem.n_objectives if width > 1 else 2  # residuals follow their count
        residuals = self.outputs[:size, first:].copy()
        objectives = batch.objectives[:size, : self._journaled_objectives].copy()
        told = Told(points, values, violations, order, residuals, objectives)
        if self.outputs.shape[1] == width + 1 and np.isfinite(values).any():
            count = int(self.outputs[np.isfinite(values).argmax(), width])
            self.outputs = np.zeros((len(self.outputs), width + 1 + count))
        if self.journal is not None:
            self.journal.append(
                np.column_stack([points, values, violations, order, objectives, residuals])
            )
        return self._open(self._send(told))

    @property
    def _journaled_objectives(self) -> int:
        """A single one is there already, as the value."""
        return 0 if self._problem.n_objectives == 1 else self._problem.n_objectives

    def _send(self, told: Told) -> Floats | None:
        try:
            proposed = self._proposals.send(told)
        except StopIteration:
            return None
        return self._checked(proposed)

    def _checked(self, proposed: Any) -> Floats | None:
        if proposed is None:
            return None
        points, dim = np.asarray(proposed, float), self._problem.dim
        if points.shape[1:] != (dim,) or not len(points) or np.isnan(points).any():
            raise ValueError(
                f"{type(self.algorithm).__name__} must propose points of shape (n, {dim}) with no "
                f"NaN, but proposed shape {points.shape} with {np.isnan(points).sum()} NaN"
            )
        if len(points) > len(self.run.rows):
            run = self._new_run(len(points), self.run.batch.rng)
            self.run = run._replace(batch=run.batch._replace(now=self.run.batch.now))
            self.outputs = np.zeros((len(points), self.outputs.shape[1]))
        return points

    def _open(self, points: Floats | None) -> int:
        if points is None:
            return driver.open_batch_kernel(self.run, 0)
        np.clip(points, 0.0, 1.0, out=self.run.batch.points[: len(points)])
        return driver.open_batch_kernel(self.run, len(points))


def begin(algorithm: Any, setting: Setting, outset: Outset) -> CompiledPhase | PythonPhase:
    space = setting.space
    problem = Problem(
        len(space.levels),
        outset.budget,
        space.units_of(outset.rows(space)),
        space.levels,
        setting.n_constraints,
        np.random.default_rng(outset.seed),
        stops_for_noise=outset.noisy is None,
        permutations=space.box.permutations,
        n_objectives=setting.ledger.n_objectives,
    )
    algorithm = algorithm.suited_to(problem)
    if problem.n_objectives > 1 and not algorithm.is_multiobjective:
        raise ValueError(
            f"{type(algorithm).__name__} optimises one objective, and this problem has "
            f'{problem.n_objectives}: use optimizer="auto", "nsga2" or "irqga"'
        )
    kind = CompiledPhase if algorithm.is_compiled else PythonPhase
    return kind(algorithm, setting, outset, problem)
