"""The interface that every algorithm stands behind."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..checks import check_count
from ..numerics.jit import Floats, Ints

if TYPE_CHECKING:
    from .search import Search

MOST_NUMBERS = 10**8  # in a population or a matrix; a search holds several of either


def check_room(rows: int, columns: int, what: str) -> None:
    if rows * columns > MOST_NUMBERS:
        raise ValueError(
            f"{what} would hold {rows:,} × {columns:,} numbers, and the limit is {MOST_NUMBERS:,}"
        )


@dataclass(frozen=True)
class Problem:
    """What an algorithm may know before it starts. It always minimises, over the unit box."""

    dim: int
    max_evals: int
    x0: Floats
    """The user's starting points, a row each. They replace the first points that it proposes."""
    levels: Floats
    """How many values each variable can take; inf if it is continuous."""
    n_constraints: int
    rng: np.random.Generator

    def population_near(self, wanted: float, least: int) -> int:
        """A default population, kept to 2,000 members and, past `least`, to 4 million numbers."""
        return max(least, int(min(wanted, 2_000, 4e6 / self.dim)))

    def sample(self, count: int, latin_hypercube: bool = True) -> Floats:
        """A first population of at least `count` points, led by `x0`."""
        count = max(count - len(self.x0), 0)
        points = self.rng.random((count, self.dim))
        if latin_hypercube and count:
            strata = np.arange(count)[None].repeat(self.dim, axis=0)
            points = (self.rng.permuted(strata, axis=1).T + points) / count
        return np.ascontiguousarray(np.concatenate([self.x0, points]))


@dataclass(frozen=True)
class Told:
    """How a batch fared. A NaN arrives as an infinite value with an infinite violation."""

    points: Floats
    values: Floats
    violations: Floats
    order: Ints
    """Row numbers from the best point to the worst, feasibility first."""


class Optimizer:
    """An algorithm's settings. To add your own, subclass this and write `propose`."""

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        """Yield batches of points in the unit box, shape (n, dim), and be told how each fared."""
        raise NotImplementedError(f"{type(self).__name__} must define propose(self, problem)")

    def start(self, bounds: Any, **options: Any) -> "Search":
        """Begin a search that you drive with `ask` and `tell`. `Search` lists the options."""
        from .search import Search

        return Search(self, bounds, **options)

    def __call__(self, fun: Any, x0: Any, **options: Any) -> Any:
        """Serve as the `method` of `scipy.optimize.minimize`."""
        from .scipy_method import minimize_for_scipy

        return minimize_for_scipy(self, fun, x0, **options)

    def _check_size(self, setting: str, least: int) -> None:
        if (size := getattr(self, setting)) is not None:
            object.__setattr__(self, setting, check_count(setting, size, least))


class CompiledOptimizer(Optimizer):
    """An algorithm whose state is a NamedTuple of arrays, advanced by two kernels.

    `ask(state, batch)` writes points and returns how many; `tell(state, batch)` learns from them,
    and is never given a batch that the budget cut short. The first batch must have room for `x0`.

    For checkpoints, the state marks as `Constant` the fields that `prepare` always rebuilds. Its
    `invariants(batch, waiting)` yields what must be true of each count and index in the others.
    """

    kernels: ClassVar[tuple[Any, Any]]

    def prepare(self, problem: Problem) -> tuple[Any, int]:
        """The first state, and the most points that any batch will hold."""
        raise NotImplementedError
