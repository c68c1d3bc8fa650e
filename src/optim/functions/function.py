"""An objective together with all that is needed to search it and to judge the answer."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from ...checks import check_number
from ...numerics.arrays import Floats
from ..api import minimize, pareto
from ..fronts.result import Front
from ..result import Result


@dataclass(frozen=True, eq=False)
class Function:
    """A problem to minimise. Its fields mean what `qevo.minimize`'s arguments do."""

    name: str
    objective: Callable[..., Any] = field(repr=False)
    bounds: Any = field(repr=False)
    optimum: float | None = None
    """The least feasible value, if it is known."""
    _: KW_ONLY
    solution: Any = field(default=None, repr=False)
    """A point with that value."""
    args: tuple[Any, ...] = field(default=(), repr=False)
    vectorized: bool = field(default=False, repr=False)
    n_constraints: int = 0
    x0: Any = field(default=None, repr=False)
    n_objectives: int = 1
    front: Callable[[], Floats] | None = field(default=None, repr=False)
    """With several objectives: computes points along the Pareto front, if that is known."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not callable(self.objective):
            raise TypeError("write Function(name, objective, bounds), with the name first")
        if self.optimum is not None:
            check_number("optimum", self.optimum)

    def __call__(self, x: Any) -> Any:
        """The value at one point; with constraints, `(value, g)`, feasible where g ≤ 0."""
        if not isinstance(x, dict):
            x = np.array(x, float)
            if isinstance(self.bounds, list) and x.shape != (len(self.bounds),):
                raise ValueError(f"{self.name} takes {len(self.bounds)} numbers, not {x.shape}")
        if not self.vectorized:
            return self.objective(x, *self.args)
        returned = self.objective([x] if isinstance(x, dict) else x[None], *self.args)
        return (returned[0][0], returned[1][0]) if self.n_constraints else returned[0]

    def minimize(self, **options: Any) -> Result:
        """`qevo.minimize` on this problem, with any of its other options."""
        return minimize(self.objective, self.bounds, **self._options | options)

    def pareto(self, **options: Any) -> Front:
        """`qevo.pareto` on this problem, with any of its other options."""
        options = {"n_objectives": self.n_objectives, **self._options, **options}
        return pareto(self.objective, self.bounds, **options)

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("args", "vectorized", "n_constraints", "x0")}
