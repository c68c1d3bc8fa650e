"""The optimisers in a study, from whichever form the user gave them in."""

import dataclasses
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from itertools import accumulate
from numbers import Number
from typing import Any, NamedTuple

from ..algorithms.baselines import Pymoo, PymooPareto, is_pymoo_algorithm
from ..loading import file_of, load_object, names_a_file
from ..optimizer import Optimizer
from ..registry import get_optimizer, parse_spec
from ..saving.fingerprint import fingerprint
from .journal import library_versions
from .peers import peer_loop


class Entrant(NamedTuple):
    name: str
    method: Optimizer | Callable[..., Any]  # a function runs its own loop
    settings: str
    version: str
    identity: str  # changes with its code and its settings


def name_optimizers(optimizers: Any) -> list[tuple[str, Any]]:
    """From one optimiser, a list, or a dict that gives each its name."""
    if isinstance(optimizers, Mapping):
        named = [(str(name), given) for name, given in optimizers.items()]
    else:
        listed = optimizers if isinstance(optimizers, list | tuple) else [optimizers]
        named = list(map(with_label, listed))
    check_distinct("optimizer", [name for name, _ in named])
    return named


def with_label(given: Any) -> tuple[str, Any]:
    """Its name and the optimiser, which text may give as "LABEL=OPTIMIZER"."""
    if isinstance(given, str) and not (names_a_file(given) and os.path.isfile(file_of(given))):
        depths = accumulate((mark == "(") - (mark == ")") for mark in given)
        if signs := [k for k, depth in enumerate(depths) if given[k] == "=" and depth == 0]:
            label, optimizer = given[: signs[-1]].strip(), given[signs[-1] + 1 :].strip()
            if not label or not optimizer:
                raise ValueError(f"expected LABEL=OPTIMIZER, not {given!r}")
            return label, optimizer
    return _name_of(given), given


def check_distinct(what: str, names: list[str]) -> None:
    if not names:
        raise ValueError(f"a study needs at least one {what}")
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"more than one {what} is called {name!r}: give each its own name")


def method_of(given: Any) -> Optimizer | Callable[..., Any]:
    if isinstance(given, str):
        name, settings = parse_spec(given)
        if not names_a_file(name) and (loop := peer_loop(name, settings)):
            return loop
        if names_a_file(name):
            given = load_object(name)
            if isinstance(given, type):
                given = given(**settings)
            elif settings and (isinstance(given, Optimizer) or not callable(given)):
                raise TypeError(f"{name} is already built, so it takes no settings")
            elif settings:
                given = partial(given, **settings)
    if isinstance(given, Optimizer | type) or is_pymoo_algorithm(given) or not callable(given):
        return get_optimizer(given)
    try:
        inspect.signature(given).bind("f", "bounds", "max_evals", "seed")
    except TypeError as error:
        raise TypeError(
            f"{_name_of(given)} must take (f, bounds, max_evals, seed), but {error}"
        ) from None
    return given


def new_entrant(name: str, given: Any, n_objectives: int | None = 1) -> Entrant:
    """`n_objectives` is None if the study's functions differ in that."""
    method: Any = method_of(given)
    if isinstance(method, Pymoo):
        origin, settings = method.algorithm, _pymoo_settings(method.algorithm)
    elif isinstance(method, PymooPareto):
        origin, settings = method, method.settings
        if n_objectives is not None:
            settings = _pymoo_settings(method.built_for(n_objectives).algorithm)
    else:
        origin, settings = getattr(method, "func", method), settings_of(method)
    if n_objectives != 1 and not isinstance(method, Optimizer) and hasattr(origin, "library"):
        raise ValueError(f"{name} takes one objective, but this study's functions have several")
    package = getattr(origin, "library", None) or origin.__module__.partition(".")[0]
    number = library_versions().get(package) or getattr(sys.modules.get(package), "__version__", "")
    # Two files with the same code may still read different modules or data.
    identity = fingerprint((method, number, given if names_a_file(given) else None))
    version = f"{package} {number}" if number else f"code {identity[:8]}"
    return Entrant(name, method, as_arguments(settings), version, identity)


def settings_of(method: Optimizer | Callable[..., Any]) -> dict[str, Any]:
    """An object's attributes, or a function's arguments after its first four."""
    if isinstance(method, Optimizer):
        return vars(method)
    parameters = list(inspect.signature(method).parameters.values())[4:]
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    return defaults | getattr(method, "keywords", {})


def _name_of(given: Any) -> str:
    if isinstance(given, str):
        return given
    if isinstance(given, partial):
        return f"{_name_of(given.func)}({as_arguments(given.keywords)})"
    if is_pymoo_algorithm(given):
        return f"pymoo:{type(given).__name__}"
    name = getattr(given, "__name__", type(given).__name__)
    if isinstance(given, Optimizer) and dataclasses.is_dataclass(given):
        values = [(field, getattr(given, field.name)) for field in dataclasses.fields(given)]
        if changed := {f.name: value for f, value in values if repr(value) != repr(f.default)}:
            return f"{name}({as_arguments(changed)})"
    return name


def as_arguments(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value!r}" for key, value in settings.items())


def _pymoo_settings(part: Any, prefix: str = "") -> dict[str, Any]:
    """The numbers and names in a pymoo algorithm, and in the operators that it is built from."""
    from pymoo.core.algorithm import Algorithm
    from pymoo.core.operator import Operator
    from pymoo.core.variable import Variable

    bookkeeping = {*vars(Algorithm()), *vars(Operator()), "n_parents", "send_array_to_yield"}
    settings: dict[str, Any] = {}
    for key, value in vars(part).items():
        value = value.value if isinstance(value, Variable) else value
        if isinstance(value, Number | str) and key not in bookkeeping:
            settings[prefix + key] = value
        elif key in ("sampling", "selection", "crossover", "mutation"):
            settings |= {key: type(value).__name__} | _pymoo_settings(value, f"{key}.")
        elif key in ("initialization", "mating"):
            settings |= _pymoo_settings(value)
    return settings
