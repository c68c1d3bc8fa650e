"""What an algorithm and a search tell each other."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from ..numerics.arrays import Floats, Ints

MOST_NUMBERS = 10**8  # in a population or a matrix; a search holds several of either
LEAST_NOISE = 1e-5  # of a value; less is rounding, and is not worth averaging
FOR_SEVERAL = ". For several objectives, use `qevo.pareto`"


def check_room(rows: int, columns: int, what: str) -> None:
    if rows * columns > MOST_NUMBERS:
        raise ValueError(
            f"{what} would hold {rows:,} × {columns:,} numbers, and the limit is {MOST_NUMBERS:,}"
        )


@dataclass(frozen=True)
class Told:
    """How a batch fared. A NaN arrives as an infinite value with an infinite violation."""

    points: Floats
    values: Floats
    violations: Floats
    order: Ints
    """Row numbers from the best point to the worst, feasibility first."""
    residuals: Floats
    """A row for each point: its constraints, feasible where ≤ 0; or, in `least_squares`, its
    residuals."""
    objectives: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """A row for each point, all to be minimised. With several, `values` are their sums."""

    def __post_init__(self) -> None:
        if not self.objectives.shape[1]:
            object.__setattr__(self, "objectives", self.values[:, None])

    @classmethod
    def nothing(cls, dim: int = 0, n_constraints: int = 0) -> "Told":
        """A batch of no points."""
        points, residuals = np.zeros((0, dim)), np.zeros((0, n_constraints))
        return cls(points, np.zeros(0), np.zeros(0), np.zeros(0, np.int64), residuals)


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
    stops_for_noise: bool = False
    """Whether an algorithm that `detects_noise` should end as soon as it suspects any."""
    known: Told = field(default_factory=Told.nothing)
    """Earlier results, to learn from. The best are also in `x0`, and cost nothing to propose."""
    asynchronous: bool = False
    """Whether points are wanted one at a time, while others are still running.

    An optimiser with `steady_state` then yields one point at a time. Each `Told` holds the points
    that have finished since its last yield: in any order, and often none. Its own come back exactly
    as proposed, except that `x0` replaces the first ones. Some may never come, and some may be
    others' points.
    """
    n_objectives: int = 1
    permutations: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    """For each permutation, the column where its random keys start and the one before which they
    stop. There is a key for each item, and the items go in the order of their keys."""
    space: Any = None
    """The `Space` that the unit box maps to, for an algorithm that models the variables."""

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


class Algorithm(Protocol):
    """An `Optimizer`, as lower layers see it. A compiled one has `prepare` and `kernels`."""

    is_compiled: ClassVar[bool]
    detects_noise: ClassVar[bool]

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]: ...
