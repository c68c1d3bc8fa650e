"""The functions in a study, from whichever form the user gave them in."""

from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from ...checks import check_count, check_name
from .. import functions
from ..engine.compiled import is_compiled
from ..functions import Function
from ..loading import load_object, names_a_file
from ..objectives.pymoo import is_pymoo_problem, unpack_pymoo_problem
from ..saving.fingerprint import fingerprint
from ..space import Space

EVALS_PER_VARIABLE, LEAST_EVALS = 200, 2_000
_EQUALITY_TOL = 1e-6


class Case(NamedTuple):
    name: str
    instance: Callable[[int], Function]  # for a seed
    dim: int
    optimum_known: bool
    max_evals: int
    points: float  # in its space
    identity: str  # changes with its code, its data and its budget
    is_users: bool  # so it may depend on what its identity cannot see, such as a file
    source: str  # as the user named it
    n_objectives: int = 1
    is_compiled: bool = False
    is_pooled: bool = False  # its Pareto front is not known, so the runs' best points stand for it


def list_functions(suite: str | None, given: Any) -> list[Any]:
    """The suite's functions and then those given. With neither, the scalable suite."""
    if given is None:
        suite, given = suite or "scalable", []
    if suite is not None:
        check_name("suite", suite, functions.SUITES)
    listed = list(given) if isinstance(given, list | tuple) else [given]
    return [*(functions.SUITES[suite] if suite else []), *listed]


def list_sizes(dim: Any, max_evals: Any) -> list[tuple[int, int | None]]:
    """Each dimension, with its budget."""
    dims, budgets = (list(one) if np.ndim(one) else [one] for one in (dim, max_evals))
    if not dims or len(set(dims)) < len(dims):
        raise ValueError(f"`dim=` takes one or more different numbers, not {dims}")
    if len(budgets) not in (1, len(dims)):
        raise ValueError(f"give one budget, or one for each dimension, not {len(budgets)}")
    return list(zip(dims, cycle(budgets)))


def new_cases(given: Any, sizes: list[tuple[int, int | None]], **options: Any) -> list[Case]:
    """The function in each dimension. One that has a dimension of its own comes once, with the
    budget for that dimension or else the first."""
    cases: dict[int, Case] = {}
    for dim, max_evals in sizes:
        case = new_case(given, dim, max_evals, **options)
        if case.dim == dim or case.dim not in cases:
            cases[case.dim] = case
    return list(cases.values())


def new_case(
    given: Any, dim: int, max_evals: int | None, shift: bool, rotate: bool, n_objectives: int = 3
) -> Case:
    instance: Callable[[int], Function]
    is_users = not isinstance(given, str) or names_a_file(given)
    if not is_users:
        instance = partial(
            functions.get, given, dim, shift=shift, rotate=rotate, n_objectives=n_objectives
        )
    else:
        instance = partial(_the_same, _as_function(given))
    first = instance(0)  # so that a bad name, dimension or box is refused before any run
    space = Space(first.bounds, first.x0)
    dim = len(space.variables)
    if max_evals is None:
        max_evals = max(EVALS_PER_VARIABLE * dim, LEAST_EVALS)
    max_evals = check_count("max_evals", max_evals, 1)
    identity = fingerprint((instance, max_evals, first.name))
    source, known = given if isinstance(given, str) else first.name, first.optimum is not None
    case = Case(first.name, instance, dim, known, max_evals, space.size, identity, is_users, source)
    case = case._replace(is_compiled=is_compiled(first.objective))
    if (m := first.n_objectives) == 1:
        return case
    return case._replace(optimum_known=True, n_objectives=m, is_pooled=first.front is None)


def _the_same(function: Function, seed: int) -> Function:
    return function


def _as_function(given: Any) -> Function:
    found = load_object(given) if isinstance(given, str) else given
    if isinstance(found, Function):
        return found
    if is_pymoo_problem(found):
        m = found.n_obj
        objective, bounds, vectorized, count = unpack_pymoo_problem(found, None, _EQUALITY_TOL, m)
        own: dict[str, Any] = {"vectorized": vectorized, "n_constraints": count, "n_objectives": m}
        return Function(found.name(), objective, bounds, **own)
    raise TypeError(
        f"a study needs bounds for {getattr(given, '__name__', given)!r}: give it `bounds=`, "
        "as in qevo.optim.functions.Function(name, objective, bounds=...)"
    )
