"""The interface that every algorithm stands behind."""

import math
from collections.abc import Generator
from typing import Any, ClassVar

from ..checks import check_count
from ..numerics.arrays import Floats
from .fronts.goals import with_goals
from .problem import Problem, Told
from .scipy_method import minimize_for_scipy
from .search import Search


class Optimizer:
    """An algorithm's settings. To add your own, subclass this and write `propose`."""

    is_compiled: ClassVar[bool] = False
    detects_noise: ClassVar[bool] = False
    is_multiobjective: ClassVar[bool] = False
    """Whether it learns from `Told.objectives`, so that `qevo.pareto` may run it."""
    steady_state: ClassVar[bool] = False
    """Whether `propose` follows `Problem.asynchronous`. If not, it is still told whole batches."""

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        """Yield batches of points in the unit box, shape (n, dim), and be told how each fared."""
        raise NotImplementedError(f"{type(self).__name__} must define propose(self, problem)")

    def suited_to(self, problem: Problem) -> "Optimizer":
        """The optimiser that will run: this one, unless it knows a better one for the problem."""
        return self

    def for_spare_workers(self, problem: Problem) -> "Optimizer | None":
        """In an asynchronous run: a `steady_state` optimiser to use the workers that this one
        leaves idle. With None, they get new copies of this one, started from the best points."""
        return None

    def under_noise(self, problem: Problem) -> list[tuple["Optimizer", float, int]]:
        """What to run on a noisy objective, in turn: each with its share of the budget, and the
        mean number of evaluations to average at each point."""
        return [(self, 1.0, max(1, math.isqrt(problem.max_evals // (100 * problem.dim))))]

    def start(self, bounds: Any, **options: Any) -> Search:
        """Begin a search that you drive with `ask` and `tell`. `Search` lists the options.

        With `n_objectives`, it takes those of `qevo.pareto`, and its result is a `Front`.
        """
        return Search(self, bounds, **with_goals(options))

    def __call__(self, fun: Any, x0: Any, **options: Any) -> Any:
        """Serve as the `method` of `scipy.optimize.minimize`."""
        return minimize_for_scipy(self, fun, x0, **options)

    def _check_size(self, setting: str, least: int) -> None:
        if (size := getattr(self, setting)) is not None:
            object.__setattr__(self, setting, check_count(setting, size, least))


class CompiledOptimizer(Optimizer):
    """An algorithm whose state is a NamedTuple of arrays, advanced by two kernels.

    `ask(state, batch)` writes points and returns how many; `tell(state, batch)` learns from them,
    and is never given a batch that the budget cut short. The first batch must have room for `x0`.
    """

    is_compiled = True
    kernels: ClassVar[tuple[Any, Any]]

    def prepare(self, problem: Problem) -> tuple[Any, int]:
        """The first state, and the most points that any batch will hold."""
        raise NotImplementedError
