"""Optimisers by name, with settings if wanted: "qpso", "qpso(pop_size=30)", "pymoo:de"."""

import ast
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import optim
from ..checks import check_name
from .algorithms.baselines import Pymoo, PymooPareto, RandomSearch, is_pymoo_algorithm
from .optimizer import Optimizer

# Each is looked up when it is called for, so that only the chosen algorithm's module is imported.
OPTIMIZERS: dict[str, Callable[[], Callable[..., Optimizer]]] = {
    "auto": lambda: optim.Auto,
    "cmaes": lambda: optim.CMAES,
    "lshade": lambda: optim.LSHADE,
    "irqga": lambda: optim.IRQGA,
    "irqga-paper": lambda: optim.IRQGA.paper,
    "rqga": lambda: optim.RQGA,
    "qpso": lambda: optim.QPSO,
    "nsga2": lambda: optim.NSGA2,
    "kriging": lambda: optim.Kriging,
    "annealing": lambda: optim.Annealing,
    "random": lambda: RandomSearch,
    "pymoo:ga": lambda: Pymoo.factory("ga"),
    "pymoo:de": lambda: Pymoo.factory("de"),
    "pymoo:pso": lambda: Pymoo.factory("pso"),
    "pymoo:cmaes": lambda: Pymoo.factory("cmaes"),
}
PYMOO_PARETO = {
    f"pymoo:{name}": partial(PymooPareto, name) for name in ("nsga2", "nsga3", "moead", "sms")
}


def get_optimizer(optimizer: Any) -> Optimizer:
    if isinstance(optimizer, Optimizer):
        return optimizer
    if isinstance(optimizer, type):
        raise TypeError(f"optimizer must be an instance: write {optimizer.__name__}()")
    if is_pymoo_algorithm(optimizer):
        return Pymoo(optimizer)
    if not isinstance(optimizer, str):
        raise TypeError(f"optimizer must be a name or an Optimizer, not {optimizer!r}")
    name, settings = parse_spec(optimizer)
    check_name("optimizer", name.lower(), [*OPTIMIZERS, *PYMOO_PARETO])
    build = PYMOO_PARETO.get(name.lower()) or OPTIMIZERS[name.lower()]()
    kind = getattr(build, "__self__", build)  # a classmethod's class
    if dataclasses.is_dataclass(kind):
        for key in settings:
            check_name(f"{name} setting", key, [field.name for field in dataclasses.fields(kind)])
    return build(**settings)


def parse_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """Split "name(key=value, ...)". The values are literals, so nothing is run."""
    folder_end = spec.rfind(".py:") + 1  # a file's path may hold brackets of its own
    name, bracket, rest = spec[folder_end:].partition("(")
    name = (spec[:folder_end] + name).strip()
    if not bracket:
        return name, {}
    try:
        match ast.parse(f"_({rest}", mode="eval").body:
            case ast.Call(func=ast.Name(), args=[], keywords=keywords):
                settings = {word.arg: ast.literal_eval(word.value) for word in keywords if word.arg}
                if len(settings) == len(keywords):
                    return name, settings
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise ValueError(
        f"cannot read the settings in {spec!r}: write {name}(key=value, ...), where each value is "
        "a number, True, False, None or text in quotes"
    )
