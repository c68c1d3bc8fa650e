"""Other libraries' optimisers, as functions that run their own loop with their own defaults."""

import inspect
import math
import warnings
from ast import literal_eval
from collections.abc import Callable
from functools import cache, lru_cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from ...checks import check_name
from ...numerics.arrays import Floats
from ..algorithms.baselines import OwnGlobalGenerator
from .own_loop import CountedObjective

Loop = Callable[..., Any]

_REMEMBERED_POINTS = 2**14
_TRIAL_EPOCHS, _MOST_EPOCHS = 20, 100_000  # mealpy allows no more


def peer_loop(name: str, settings: dict[str, Any]) -> Loop | None:
    """The optimiser of this name, or None if it is none of these."""
    library, _, algorithm = name.partition(":")
    if name.lower() == "scipy:de":
        return scipy_de(**settings)
    if name.lower() == "pycma":
        return pycma(**settings)
    return mealpy(algorithm, settings) if library.lower() == "mealpy" else None


def scipy_de(**settings: Any) -> Callable[..., Any]:
    """SciPy's `differential_evolution`, with its own defaults and constraint handling."""
    from scipy.optimize import NonlinearConstraint, differential_evolution

    known = inspect.signature(differential_evolution).parameters
    for key in settings:
        check_name("scipy:de setting", key, known)

    def loop(
        f: CountedObjective, bounds: Any, max_evals: int, seed: int, /, **options: Any
    ) -> None:
        x0 = f.starts[0] if len(f.starts) else None
        search = partial(differential_evolution, bounds=bounds, seed=seed, x0=x0, **options)
        if not f.n_constraints:
            search(f)
            return
        # SciPy asks for a point's constraints and its value separately. That is one evaluation.
        both = lru_cache(_REMEMBERED_POINTS)(f.with_constraints)
        limits = NonlinearConstraint(lambda x: both(tuple(x))[1], -np.inf, 0)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "delta_grad == 0")  # from its polishing step
            search(lambda x: both(tuple(x))[0], constraints=limits)

    vars(loop)["library"] = "scipy"
    shown = ("strategy", "popsize", "mutation", "recombination", "tol", "polish", "init")
    return partial(loop, **{key: known[key].default for key in shown} | settings)


def pycma(**settings: Any) -> Loop:
    """Hansen's `fmin2` as IPOP-CMA-ES, from random points. `sigma0` is a share of each range."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    own = {"sigma0": 0.3, "restarts": 9, "incpopsize": 2, "bipop": False, "CMA_active": True}
    for key in settings:
        check_name("pycma setting", key, [*own, *cma.CMAOptions.defaults()])

    def loop(
        f: CountedObjective, bounds: Any, max_evals: int, seed: int, /, **options: Any
    ) -> None:
        (low, high), rng = np.transpose(bounds), np.random.default_rng(seed)
        width = np.where(high > low, high - low, 1.0)
        starts = list((f.starts[:1] - low) / width)
        outer = {key: options.pop(key) for key in ("sigma0", "restarts", "incpopsize", "bipop")}
        # A seed of NaN leaves the global generator as it is given.
        fixed = {"bounds": [0, 1], "maxfevals": max_evals, "seed": math.nan, "verbose": -9}
        with OwnGlobalGenerator(seed), warnings.catch_warnings(action="ignore"):
            cma.fmin2(
                lambda x: f(low + width * x),
                lambda: starts.pop() if starts else rng.random(len(low)),
                options=fixed | options,
                parallel_objective=lambda X: f(low + width * np.array(X)).tolist(),
                **outer,
            )

    vars(loop)["library"] = "cma"
    return partial(loop, **own | settings)


def mealpy(name: str, settings: dict[str, Any]) -> Loop:
    """One of mealpy's classes. "GWO" is short for OriginalGWO, and "GA" for BaseGA."""
    try:
        library = import_module("mealpy")
    except ImportError:
        advice = 'pip install "mealpy>=3.0.2,!=3.0.3"'
        raise ImportError(f"mealpy:{name} needs mealpy: {advice}") from None
    kinds = library.get_all_optimizers(verbose=False)
    for prefix in ("Original", "Base"):
        kinds = {key.removeprefix(prefix): kind for key, kind in kinds.items()} | kinds
    spelling = {key.lower(): key for key in kinds} | {key: key for key in kinds}
    name = spelling.get(name) or spelling.get(name.lower(), name)
    check_name("mealpy optimizer", name, kinds)
    kind = kinds[name]
    parameters = inspect.signature(kind).parameters.values()
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    for key in settings:
        check_name(f"mealpy:{name} setting", key, defaults)  # mealpy would ignore it

    def loop(
        f: CountedObjective, bounds: Any, max_evals: int, seed: int, /, **options: Any
    ) -> None:
        # These methods shrink their steps as `epoch` nears, so it must fall at the budget's end.
        if (epoch := options.pop("epoch")) is None:
            first, each = _mealpy_pace(kind, len(bounds), repr(options))
            epoch = min(max(math.ceil((max_evals - first) / each), 2), _MOST_EPOCHS)
        _solve(kind(epoch=epoch, **options), f, bounds, seed)

    vars(loop)["library"] = "mealpy"
    return partial(loop, **defaults | {"epoch": None} | settings)


@cache
def _mealpy_pace(kind: Any, dim: int, options: str) -> tuple[int, float]:
    """The evaluations before the first epoch, and in each, in a short trial on a rugged bowl."""
    counts = []
    count = 0

    def bowl(x: Floats) -> float:
        nonlocal count
        count += 1
        return float(np.sum((x - 1) ** 2 + 10 * np.sin(3 * x) ** 2))

    class Counting(kind):
        def evolve(self, epoch: int) -> None:
            counts.append(count)
            super().evolve(epoch)

    _solve(Counting(epoch=_TRIAL_EPOCHS, **literal_eval(options)), bowl, [(-5.0, 5.0)] * dim, 0)
    return counts[0], max((count - counts[0]) / len(counts), 1.0)


def _solve(model: Any, f: Loop, bounds: Any, seed: int) -> None:
    from mealpy import FloatVar

    problem = {"obj_func": f, "bounds": FloatVar(*np.transpose(bounds)), "log_to": None}
    with OwnGlobalGenerator(seed), np.errstate(all="ignore"):  # some draw from the global one
        model.solve(problem, seed=seed)
