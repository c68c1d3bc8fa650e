"""Optimisers to compare against: random search, and pymoo's population algorithms."""

import copy
import inspect
import threading
from collections.abc import Callable, Generator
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
        classes = [*kind.__mro__, *([module.Variant] if name == "de" else [])]
        known = {key for each in classes for key in inspect.signature(each).parameters}

        def build(**settings: Any) -> Pymoo:
            for key in settings:
                check_name(f"pymoo:{name} setting", key, sorted(known - {"kwargs"}))
            return cls(kind(**settings))

        return build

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

        box = PymooProblem(problem.dim, n_ieq_constr=min(problem.n_constraints, 1), xl=0.0, xu=1.0)
        algorithm, spent = copy.deepcopy(self.algorithm), 0
        seed = int(problem.rng.integers(1, 2**31))  # to pycma, 0 means the clock
        algorithm.setup(box, termination=("n_eval", problem.max_evals), seed=seed)
        isolated = _OwnGlobalGenerator(seed) if hasattr(self.algorithm, "es") else nullcontext()
        with InterruptGuard(), isolated:
            offspring = algorithm.ask()
        while offspring is not None:
            told = yield np.atleast_2d(offspring.get("X"))
            if spent < len(problem.x0):
                offspring.set("X", told.points.reshape(np.shape(offspring.get("X"))))
            spent += len(told.values)
            outputs = {"F": told.values[:, None]}
            if problem.n_constraints:
                outputs["G"] = told.violations[:, None]
            with InterruptGuard(), isolated:  # pymoo's CMA-ES takes Ctrl-C for convergence
                algorithm.evaluator.eval(StaticProblem(box, **outputs), offspring, False)
                algorithm.tell(infills=offspring)
                offspring = algorithm.ask() if algorithm.has_next() else None


class _OwnGlobalGenerator:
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
