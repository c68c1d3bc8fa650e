"""IRQGA's settings."""

import math
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, ClassVar, Literal, Self

from ....checks import check_count, check_name, check_number
from ...optimizer import CompiledOptimizer, Optimizer
from ...problem import Problem
from . import paper, variant

FINAL_SIZE = 6


@dataclass(frozen=True)
class IRQGA(CompiledOptimizer):
    """The improved real-coded quantum genetic algorithm.

    Each of its five strategies can be switched off, for ablation.

    With several objectives, members survive as in NSGA-II, and the least crowded of the first front
    take the best member's part. The population must span the front, so `shrink` and `patience`
    do not apply.

    Parameters
    ----------
    pop_size
        The first population. By default it follows the dimension and the budget.
    shrink
        Let the population fall linearly to 6.
    latin_hypercube
        Start from a Latin hypercube sample. qevo's variant draws a new sample whenever its
        population has converged.
    adaptive_angle
        Let the limit on a rotation fall as the budget is spent. qevo's variant also learns the
        angle from the trials that succeed.
    spiral
        Add a spiral step to each rotation.
    differential
        Mutate the worst member by differences between members.
    gauss_cauchy
        Mutate the best member when the search stalls. qevo's variant learns the step and the
        number of these trials from their success.
    patience
        The number of generations without a new best before that mutation starts.
    variant
        "qevo", or "paper" for the reconstruction. `IRQGA.paper()` also sets its population.
    theta_min, theta_max
        The last and the first limit on a rotation, in radians: 0.001π and 0.05π in the paper.
    a, c1, c2
        Of the reconstruction's spiral: its angles start at aπ, and c1 and c2 weigh its steps about
        the mean and the best. qevo's variant learns its spiral, so it takes none of these.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.IRQGA()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 1e-6
    True
    """

    pop_size: int | None = None
    shrink: bool = True
    latin_hypercube: bool = True
    adaptive_angle: bool = True
    spiral: bool = True
    differential: bool = True
    gauss_cauchy: bool = True
    patience: int = 3
    variant: Literal["qevo", "paper"] = "qevo"
    theta_min: float = 0.001 * math.pi
    theta_max: float = 0.05 * math.pi
    a: float = 5.0
    c1: float = 2.0
    c2: float = 2.0

    PAPER_SPIRAL: ClassVar[tuple[str, ...]] = ("a", "c1", "c2")
    _CONSTANTS: ClassVar[tuple[str, ...]] = ("theta_min", "theta_max", *PAPER_SPIRAL)

    def __repr__(self) -> str:
        """Without the constants that are the paper's. A checkpoint knows its optimiser by this."""
        names = [one.name for one in fields(self) if one.name not in self._CONSTANTS]
        names += self._changed(self._CONSTANTS)
        listed = ", ".join(f"{name}={getattr(self, name)!r}" for name in names)
        return f"{type(self).__qualname__}({listed})"

    def _changed(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if getattr(self, name) != getattr(IRQGA, name)]

    @property
    def kernels(self) -> tuple[Any, Any]:  # type: ignore[override]
        """The chosen variant's `ask` and `tell`."""
        chosen = paper if self.variant == "paper" else variant
        return chosen.ask, chosen.tell

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The reconstruction: 20 members throughout, the best as guide, a sinh and cosh spiral."""
        return cls(**{"pop_size": 20, "shrink": False, "variant": "paper", **settings})

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=4)
        check_count("patience", self.patience, 1)
        check_name("variant", self.variant, ["qevo", "paper"])
        check_number("theta_max", self.theta_max, 0, math.pi / 2)
        check_number("theta_min", self.theta_min, 0, self.theta_max)
        check_number("a", self.a, 0.01, 50)
        check_number("c1", self.c1, 0, 100)
        check_number("c2", self.c2, 0, 100)
        if self.variant != "paper" and (changed := self._changed(self.PAPER_SPIRAL)):
            raise ValueError(f"{changed[0]} is a setting of irqga-paper; irqga learns its spiral")

    def suited_to(self, problem: Problem) -> Optimizer:
        if problem.n_objectives == 1 or self.variant == "paper":
            return self
        # By name, so that changing it recompiles nothing here.
        return import_module("...multiobjective.irqga", __name__).ParetoIRQGA(self)

    def prepare(self, problem: Problem) -> tuple[Any, int]:
        chosen = paper if self.variant == "paper" else variant
        first = problem.sample(self.pop_size or chosen.default_size(problem), self.latin_hypercube)
        settings = {
            "last_size": min(len(first), FINAL_SIZE) if self.shrink else len(first),
            "latin_hypercube": bool(self.latin_hypercube),
            "adaptive_angle": bool(self.adaptive_angle),
            "spiral": bool(self.spiral),
            "differential": bool(self.differential),
            "gauss_cauchy": bool(self.gauss_cauchy),
            "patience": int(self.patience),
            **{name: float(getattr(self, name)) for name in self._CONSTANTS},
        }
        return chosen.prepare(problem, first, settings)
