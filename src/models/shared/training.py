"""Search, then refine: how a model's parameters are tuned, whatever the model."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from ...numerics.jit import Floats
from ...optim.api import minimize
from ...optim.optimizer import Optimizer
from ...optim.result import Result
from ..threads import in_threads, thread_count


class TrainingProblem(NamedTuple):
    """A model's loss as a compiled batch objective: `kernel(candidates, *args)`."""

    kernel: Any
    args: tuple[Any, ...]
    bounds: Floats
    """A (low, high) row for each parameter."""
    x0: Floats

    def loss(self, candidates: Floats) -> Floats:
        return self.kernel(np.array(candidates, np.float64, order="C", ndmin=2), *self.args)

    def threaded(self) -> "TrainingProblem":
        """The same problem, for candidates that are costly enough to share among threads."""

        def kernel(candidates: Floats) -> Floats:
            parts = np.array_split(candidates, min(thread_count.get(), len(candidates)))
            return np.concatenate(list(in_threads(self.loss, parts)))

        return self._replace(kernel=kernel, args=())

    def search(self, optimizer: str | Optimizer, max_evals: int, seed: int) -> Result:
        return minimize(
            self.kernel,
            self.bounds,
            args=self.args,
            x0=self.x0,
            scale=np.ptp(self.bounds),  # the box is made to fit, so it is searched in even steps
            noisy=False,
            vectorized=True,
            optimizer=optimizer,
            max_evals=max_evals,
            seed=seed,
            progress=False,
            max_kept=0,
        )


class LeastSquares(Protocol):
    """A sum of squares, at one point."""

    x: Floats
    loss: float

    def normal_equations(self) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀr, where r is target less output and J is the outputs' Jacobian."""


Point = TypeVar("Point", bound=LeastSquares)


def levenberg_marquardt(at: Callable[[Floats], Point], x0: Floats) -> Iterator[Point]:
    """Yield the start, then each point of lower loss, until no step helps."""
    point, damping = at(x0), 0.1
    while True:
        yield point
        JtJ, Jtr = point.normal_equations()
        unit = np.eye(len(x0)) * (np.trace(JtJ) / len(x0) + 1e-300)
        while True:
            trial = _step(at, point.x, JtJ + damping * unit, Jtr)
            if trial is not None and trial.loss < point.loss * (1 - 1e-9):
                break
            damping *= 4
            if damping > 1e6:
                return
        point, damping = trial, max(damping / 3, 1e-12)


def _step(at: Callable[[Floats], Point], x: Floats, damped: Floats, Jtr: Floats) -> Point | None:
    try:
        return at(x + cho_solve(cho_factor(damped, check_finite=False), Jtr))
    except LinAlgError:
        return None


def stop_early(
    points: Iterator[Point], errors: Callable[[Point], Floats], max_steps: int, patience: int
) -> tuple[Point, int]:
    """The point with the least held-out error and its step, or the start if none clearly beats it.

    `errors` gives each held-out row's loss. Clearly means by two standard errors, row for row. The
    patience grows by half a step for each step that led to the best point.
    """
    start = best = next(points)
    first = least = errors(start)
    best_step = 0
    for step, point in enumerate(islice(points, max_steps), 1):
        if (found := errors(point)).mean() < least.mean():
            best, least, best_step = point, found, step
        elif step >= 1.5 * best_step + patience:
            break
    gains = first - least
    clear = gains.mean() > 2 * gains.std() / np.sqrt(len(gains))
    return (best, best_step) if clear else (start, 0)
