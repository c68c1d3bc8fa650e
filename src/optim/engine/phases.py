"""A phase: one run of an algorithm, from its first batch to its last.

Most searches have one. Another begins under a budget of time, or when `auto` meets noise. The
records and the points visited carry over.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...numerics.arrays import Floats
from ...numerics.frames import Frame
from ...numerics.methods import bind, link_methods, method_signatures
from ...numerics.rng import new_rng
from ..population import Batch
from ..problem import Problem, Told
from ..space import Space
from . import driver, rescue
from .driver import Run
from .first_run import compile_at_once
from .journal import Journal
from .records import Ledger
from .stepping import Step, is_first_use
from .visited import Visited


class Outset(NamedTuple):
    """How a phase begins."""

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
    journal: Journal = Journal.empty()
    known: Told = Told.nothing()


class Phase:
    """`step()` takes in the batch's `outputs`, opens the next batch, and returns its size."""

    step: Callable[[], int]

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, problem: Problem) -> None:
        self.algorithm, self.outset = algorithm, outset
        self._setting, self._problem = setting, problem
        self._starts = outset.rows(setting.space)

    def _new_run(self, capacity: int, rng: Any) -> Run:
        (space, n_constraints, ledger, visited, journal, _), problem = self._setting, self._problem
        return Run(
            batch=Batch.empty(
                capacity, problem.dim, n_constraints, problem.max_evals, rng, problem.n_objectives
            ),
            rows=space.blank_rows(capacity),
            finished=np.zeros(capacity, np.bool_),
            recalled=np.zeros(capacity, np.bool_),
            seconds=np.full(capacity, np.nan),
            journal=journal,
            ledger=ledger,
            visited=visited.for_batches_of(capacity),
            box=space.box,
            x0_rows=self._starts,
            x0_units=space.units_of(self._starts),
        )

    def _take_up(self, run: Run) -> None:
        """For a phase that Python drives."""
        self.run, frame = run, Frame(run)
        compile_at_once(method_signatures(frame))
        link_methods(frame)
        self._open_batch = bind(driver.open_batch, frame, 0)
        self.close_batch = bind(driver.close_batch, frame)


class CompiledPhase(Phase):
    """Its first `step` sets out the first batch."""

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, problem: Problem) -> None:
        super().__init__(algorithm, setting, outset, problem)
        state, capacity = algorithm.prepare(self._problem)
        self.state, self.rescue = state, rescue.Rescue.of(self._problem)
        if self.rescue is not None:
            capacity = max(capacity, self._problem.dim + 1)
        self.run = self._new_run(capacity, new_rng(self._problem.rng))
        self.outputs = self.run.batch.outputs
        self.step = Step(algorithm.kernels, state, self.run, self.rescue)


class PythonPhase(Phase):
    """Runs a generator."""

    rescue = None

    def __init__(self, algorithm: Any, setting: Setting, outset: Outset, problem: Problem) -> None:
        super().__init__(algorithm, setting, outset, problem)
        self._take_up(self._new_run(1, new_rng(self._problem.rng)))
        self.outputs = np.zeros_like(self.run.batch.outputs)
        """Each value, then its constraints or, for least squares, its residuals."""
        self._proposals, self.step = algorithm.propose(self._problem), self._step
        self._open(self._checked(next(self._proposals, None)))

    def expect_residuals(self) -> None:
        """After each value comes the number of residuals and, once that is known, the residuals."""
        self.outputs = np.zeros((len(self.outputs), 2))

    def _step(self) -> int:
        batch, size = self.run.batch, self.run.batch.now["size"].item()
        width = batch.outputs.shape[1]
        batch.outputs[:size] = self.outputs[:size, :width]
        if not self.close_batch():
            return 0
        points, values, violations = (array[:size].copy() for array in batch[:3])
        order = np.lexsort([values, np.maximum(violations, batch.now["slack"])])
        first = self._problem.n_objectives if width > 1 else 2  # residuals follow their count
        residuals = self.outputs[:size, first:].copy()
        objectives = batch.objectives[:size].copy()
        told = Told(points, values, violations, order, residuals, objectives)
        if self.outputs.shape[1] == width + 1 and np.isfinite(values).any():
            count = int(self.outputs[np.isfinite(values).argmax(), width])
            self.outputs = np.zeros((len(self.outputs), width + 1 + count))
        return self._open(self._send(told))

    def _send(self, told: Told) -> Floats | None:
        try:
            proposed = self._proposals.send(told)
        except StopIteration:
            return None
        return self._checked(proposed)

    def _checked(self, proposed: Any) -> Floats | None:
        if proposed is None:
            return None
        points = checked(proposed, self.algorithm, self._problem)
        if len(points) > len(self.run.rows):
            run = self._new_run(len(points), self.run.batch.rng)
            self._take_up(run._replace(batch=run.batch._replace(now=self.run.batch.now)))
            self.outputs = np.zeros((len(points), self.outputs.shape[1]))
        return points

    def _open(self, points: Floats | None) -> int:
        if points is None:
            return self._open_batch(0)
        np.clip(points, 0.0, 1.0, out=self.run.batch.points[: len(points)])
        return self._open_batch(len(points))


def begin(algorithm: Any, setting: Setting, outset: Outset) -> CompiledPhase | PythonPhase:
    problem = problem_of(setting, outset)
    algorithm = suited(algorithm, problem)
    if not algorithm.is_compiled:
        return PythonPhase(algorithm, setting, outset, problem)
    phase = CompiledPhase(algorithm, setting, outset, problem)
    phase.step()
    return phase


def compile_ahead(algorithm: Any, setting: Setting, outset: Outset) -> None:
    """For a later phase. Its kernels share the cores better along with an earlier one's."""
    problem = problem_of(setting, outset)
    algorithm = suited(algorithm, problem)
    if algorithm.is_compiled and is_first_use(algorithm.kernels):
        CompiledPhase(algorithm, setting, outset, problem)


def derived_seed(*seeds: int) -> int:
    return int(np.random.default_rng(seeds).integers(2**63))


def problem_of(setting: Setting, outset: Outset) -> Problem:
    space = setting.space
    return Problem(
        len(space.levels),
        outset.budget,
        space.units_of(outset.rows(space)),
        space.levels,
        setting.n_constraints,
        np.random.default_rng(outset.seed),
        stops_for_noise=outset.noisy is None,
        known=setting.known,
        permutations=space.box.permutations,
        space=space,
        n_objectives=setting.ledger.n_objectives,
    )


def suited(algorithm: Any, problem: Problem) -> Any:
    algorithm = algorithm.suited_to(problem)
    if problem.n_objectives > 1 and not algorithm.is_multiobjective:
        raise ValueError(
            f"{type(algorithm).__name__} optimises one objective, and this problem has "
            f'{problem.n_objectives}: use optimizer="auto", "nsga2" or "irqga"'
        )
    return algorithm


def checked(proposed: Any, algorithm: Any, problem: Problem) -> Floats:
    points, dim = np.asarray(proposed, float), problem.dim
    if points.shape[1:] != (dim,) or not len(points) or np.isnan(points).any():
        raise ValueError(
            f"{type(algorithm).__name__} must propose points of shape (n, {dim}) with no "
            f"NaN, but proposed shape {points.shape} with {np.isnan(points).sum()} NaN"
        )
    return points


class Ended:
    """Takes the algorithm's place in a search that had ended before it was resumed."""

    is_compiled, is_multiobjective, found_noise, estimate = False, True, True, None
    reason = "the search ended"

    def suited_to(self, problem: Problem) -> "Ended":
        return self

    def propose(self, problem: Problem) -> Iterator[Floats]:
        yield from ()
