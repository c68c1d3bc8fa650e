"""What `qevo.pareto` returns."""

from dataclasses import dataclass
from typing import Any, Self

from ...numerics.arrays import Floats
from ..result import Result
from ..space import Space
from .goals import Goals


@dataclass(frozen=True, eq=False)
class Front:
    """The best trade-offs that a search has found, and how the search went."""

    X: Any
    F: Floats
    nfev: int
    nit: int
    success: bool
    message: str

    @classmethod
    def of(cls, result: Result, space: Space, goals: Goals, rows: Floats, F: Floats) -> Self:
        """From a search's result and the members of its archive."""
        X, F = space.present(rows), F * goals.signs
        return cls(X, F, result.nfev, result.nit, len(F) > 0, result.message)

    @property
    def brief(self) -> str:
        """What was found, in a few words."""
        return f"a front of {len(self.F)} points"
