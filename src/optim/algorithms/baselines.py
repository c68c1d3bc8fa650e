"""Optimisers to compare against: random search, and pymoo's population algorithms."""

import copy
import inspect
import threading
from collections.abc import Callable, Generator, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from ...checks import check_name
from ...numerics.jit import Floats
from ..interrupts import InterruptGuard
from ..optimizer import Optimizer
from ..problem import Problem, Told

_PENALTY = 1e20
_PARETO_CLASSES = {"nsga2": "NSGA2", "nsga3": "NSGA3", "moead": "MOEAD", "sms": "SMSEMOA"}
# Of the outer and any inner layer of reference directions; from Deb and Jain (2014), where given.
_PARTITIONS = {2: [99], 3: [12], 4: [7], 5: [6], 6: [4, 1]}
_PARTITIONS_OF_MANY = [3, 2]


@dataclass(frozen=True)
class RandomSearch(Optimizer):
    """Independent uniform points, `pop_size` at a time.

    Examples
    --------
    >>> import qevo
    >>> optimizer = qevo.optim.RandomSearch()
    >>> result = qevo.minimize(
    ...     lambda x: sum((x - 1) ** 2), [(-5, 5)] * 2, optimizer=optimizer, max_evals=2_000, seed=0
    ... )
    >>> result.fun < 0.1
    True
    """

    pop_size: int = 100
    is_multiobjective = True

    def __post_init__(self) -> None:
        self._check_size("pop_size", least=1)

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        while True:
            yield problem.rng.random((self.pop_size, problem.dim))


def is_pymoo_algorithm(candidate: Any) -> bool:
    return hasattr(candidate, "infill") and hasattr(candidate, "advance")


@dataclass(frozen=True)
class Pymoo(Optimizer):
    """A pymoo algorithm. Each search runs a copy, on the unit box, and gives it the seed.

    It sees the sum of a point's violations as one constraint.
    """

    algorithm: Any

    @classmethod
    def factory(cls, name: str) -> Callable[..., "Pymoo"]:
        """Builds pymoo's "ga", "de", "pso" or "cmaes", refusing options that pymoo would ignore."""
        module = import_module(f"pymoo.algorithms.soo.nonconvex.{name}")
        kind = getattr(module, name.upper())

        def build(**settings: Any) -> Pymoo:
            _check_settings(name, settings, kind, *([module.Variant] if name == "de" else []))
            return cls(kind(**settings))

        return build

    @property
    def is_multiobjective(self) -> bool:  # type: ignore[override]
        """As pymoo files it, or a class that it derives from."""
        return any(".algorithms.moo." in kind.__module__ for kind in type(self.algorithm).__mro__)

    def constraint_count(self, n_objectives: int, n_constraints: int) -> int:
        """With several objectives a failure counts as infeasible, as inf would spoil scaling."""
        if n_objectives == 1:
            return min(n_constraints, 1)
        return int(not hasattr(self.algorithm, "decomposition"))  # MOEA/D takes no constraints

    def outputs(
        self, objectives: Floats, violations: Floats, constrained: int
    ) -> dict[str, Floats]:
        """pymoo's F and G. Where it has no G, a penalty ranks infeasible points last."""
        if objectives.shape[1] > 1:
            violations = violations.clip(max=_PENALTY)
            ranked_last = violations > 0 if not constrained else violations == _PENALTY
            objectives = np.where(
                ranked_last[:, None], _PENALTY * (1 + violations[:, None]), objectives
            )
        return {"F": objectives} | ({"G": violations[:, None]} if constrained else {})

    def __post_init__(self) -> None:
        from pymoo.core.repair import NoRepair
        from pymoo.operators.sampling.lhs import LHS, LatinHypercubeSampling
        from pymoo.operators.sampling.rnd import FloatRandomSampling

        algorithm, name = self.algorithm, type(self.algorithm).__name__
        if algorithm.problem is not None:
            raise ValueError(f"this {name} is already set up for a problem: pass a new one")
        start = getattr(algorithm, "initialization", None)
        uniform = (FloatRandomSampling, LHS, LatinHypercubeSampling)
        repairs = [getattr(owner, "repair", None) for owner in (algorithm, start)]
        if (start is not None and type(start.sampling) not in uniform) or any(
            type(repair) not in (NoRepair, type(None)) for repair in repairs
        ):
            raise ValueError(
                f"qevo runs pymoo's {name} on the unit box, where your own sampling, starting "
                "point or repair would mean something else: use qevo's x0= and Integer instead"
            )

    def propose(self, problem: Problem) -> Generator[Floats, Told, None]:
        from pymoo.core.problem import Problem as PymooProblem
        from pymoo.problems.static import StaticProblem

        constrained = self.constraint_count(problem.n_objectives, problem.n_constraints)
        box = PymooProblem(problem.dim, problem.n_objectives, constrained, xl=0.0, xu=1.0)
        algorithm, spent = copy.deepcopy(self.algorithm), 0
        seed = int(problem.rng.integers(1, 2**31))  # to pycma, 0 means the clock
        algorithm.setup(box, termination=("n_eval", problem.max_evals), seed=seed)
        isolated = OwnGlobalGenerator(seed) if hasattr(self.algorithm, "es") else nullcontext()
        with InterruptGuard(), isolated:
            offspring = algorithm.ask()
        while offspring is not None:
            told = yield np.atleast_2d(offspring.get("X"))
            if spent < len(problem.x0):
                offspring.set("X", told.points.reshape(np.shape(offspring.get("X"))))
            spent += len(told.values)
            outputs = self.outputs(told.objectives, told.violations, constrained)
            with InterruptGuard(), isolated:  # pymoo's CMA-ES takes Ctrl-C for convergence
                algorithm.evaluator.eval(StaticProblem(box, **outputs), offspring, False)
                algorithm.tell(infills=offspring)
                offspring = algorithm.ask() if algorithm.has_next() else None


class PymooPareto(Optimizer):
    """pymoo's "nsga2", "nsga3", "moead" or "sms", built once the number of objectives is known.

    `n_partitions` sets the reference directions of "nsga3" and "moead", and so their populations.
    """

    is_multiobjective = True
    library = "pymoo"

    def __init__(self, name: str, **settings: Any) -> None:
        self.name, self.settings = name, settings
        own = {"n_partitions"} if name in ("nsga3", "moead") else set()
        _check_settings(name, settings.keys() - own, self._kind)

    def __repr__(self) -> str:
        return f"pymoo:{self.name}({self.settings})"

    @property
    def _kind(self) -> Any:
        module = import_module(f"pymoo.algorithms.moo.{self.name}")
        return getattr(module, _PARETO_CLASSES[self.name])

    def suited_to(self, problem: Problem) -> Pymoo:
        return self.built_for(problem.n_objectives)

    def built_for(self, n_objectives: int) -> Pymoo:
        from pymoo.util.ref_dirs import get_reference_directions

        if n_objectives == 1:
            raise ValueError(f"pymoo:{self.name} needs several objectives: use `qevo.pareto`")
        settings = dict(self.settings)
        if self.name in ("nsga3", "moead"):
            usual = _PARTITIONS.get(n_objectives, _PARTITIONS_OF_MANY)
            layers = [
                get_reference_directions("das-dennis", n_objectives, n_partitions=n, scaling=0.5**k)
                for k, n in enumerate(np.atleast_1d(settings.pop("n_partitions", usual)))
            ]
            settings["ref_dirs"] = np.array(settings.get("ref_dirs", np.vstack(layers)))
        return Pymoo(self._kind(**settings))


def _check_settings(name: str, settings: Iterable[str], kind: type, *others: type) -> None:
    """pymoo would ignore those that it does not know."""
    classes = [*kind.__mro__, *others]
    known = {key for each in classes for key in inspect.signature(each).parameters}
    for key in settings:
        check_name(f"pymoo:{name} setting", key, sorted(known - {"kwargs"}))


class OwnGlobalGenerator:
    """pycma reseeds and draws from NumPy's global generator. Inside this, it is not the user's."""

    _lock = threading.Lock()

    def __init__(self, seed: int) -> None:
        self._other: Any = np.random.RandomState(seed).get_state()

    def __enter__(self) -> None:
        self._lock.acquire()
        self._swap()

    def __exit__(self, *_: object) -> None:
        self._swap()
        self._lock.release()

    def _swap(self) -> None:
        state, self._other = self._other, np.random.get_state(legacy=False)  # noqa: NPY002
        np.random.set_state(state)  # noqa: NPY002
