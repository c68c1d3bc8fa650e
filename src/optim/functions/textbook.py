"""The textbook problems with several objectives, from pymoo, and their Pareto fronts.

pymoo downloads some fronts, so those are computed here.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...numerics.arrays import Floats
from .function import Function

ZDT = [f"zdt{number}" for number in (1, 2, 3, 4, 6)]
DTLZ = [f"dtlz{number}" for number in range(1, 8)]
WFG = [f"wfg{number}" for number in (1, 2, 4, 5, 6, 7, 8, 9)]  # WFG3's front has no formula
CONSTRAINED = ["bnh", "srn", "tnk", "osy", "two-bar-truss", "beam", "car-side", "water"]

_PYMOO_NAMES = {"two-bar-truss": "truss2d", "beam": "welded_beam", "car-side": "carside"}
_FRONT_SIZE = 20_000


def textbook_function(name: str, dim: int, n_objectives: int) -> Function:
    from pymoo.problems import get_problem
    from pymoo.problems.multi.wrm import WRM

    if name in ZDT:
        problem = get_problem(name, n_var=dim)
    elif name in DTLZ or name in WFG:
        problem = get_problem(name, n_var=_checked(name, dim, n_objectives), n_obj=n_objectives)
    else:
        problem = WRM() if name == "water" else get_problem(_PYMOO_NAMES.get(name, name))
    is_partial = name in ("dtlz5", "dtlz6") and n_objectives > 3
    front = None if is_partial else _FRONTS.get(name)
    return Function(
        name,
        _evaluate,
        list(zip(problem.xl.tolist(), problem.xu.tolist(), strict=True)),
        args=(problem,),
        vectorized=True,
        n_constraints=problem.n_ieq_constr,
        n_objectives=problem.n_obj,
        front=None if front is None else partial(_nondominated, front, problem),
    )


def _checked(name: str, dim: int, n_objectives: int) -> int:
    positions = n_objectives - 1 if name in DTLZ else max(4, 2 * (n_objectives - 1))
    if dim <= positions:
        raise ValueError(
            f"{name} with {n_objectives} objectives needs over {positions} variables, not {dim}"
        )
    if name == "wfg2" and dim % 2:
        raise ValueError(f"wfg2 needs an even number of variables, not {dim}")
    return dim


def _evaluate(X: Floats, problem: Any) -> Any:
    with np.errstate(divide="ignore"):  # a bar with no cross-section has infinite stress
        F, G = problem.evaluate(X, return_values_of=["F", "G"])
    return (F, G) if G.size else F


def _nondominated(front: Callable[[Any], Floats], problem: Any) -> Floats:
    import moocore

    points = front(problem)
    return points[moocore.is_nondominated(points)]


def _simplex(n_objectives: int) -> Floats:
    """Das and Dennis's lattice of weights, as fine as the size of a front allows."""
    from pymoo.util.ref_dirs import get_reference_directions

    size = _FRONT_SIZE if n_objectives <= 3 else _FRONT_SIZE // 20  # hypervolume grows costly
    parts = 1
    while math.comb(parts + n_objectives, n_objectives - 1) <= size:
        parts += 1
    return get_reference_directions("das-dennis", n_objectives, n_partitions=parts)


def _grid(axes: int) -> Floats:
    ticks = np.linspace(0, 1, max(2, int(_FRONT_SIZE ** (1 / axes))))
    return np.stack(np.meshgrid(*[ticks] * axes), axis=-1).reshape(-1, axes)


def _plane(problem: Any) -> Floats:
    return _simplex(problem.n_obj) / 2


def _sphere(problem: Any) -> Floats:
    weights = _simplex(problem.n_obj)
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def _wfg_sphere(problem: Any) -> Floats:
    return problem.S * _sphere(problem)


def _wfg_convex(last: Callable[[Floats], Floats], problem: Any) -> Floats:
    """Huband and others' convex shape, with another for the last objective."""
    x = _grid(problem.n_obj - 1)
    products = np.cumprod(1 - np.cos(x * math.pi / 2), axis=1)
    products[:, :-1] *= 1 - np.sin(x[:, 1:] * math.pi / 2)
    return problem.S * np.column_stack([products[:, ::-1], last(x[:, 0])])


def _mixed(x: Floats) -> Floats:
    return 1 - x - np.cos(10 * math.pi * x + math.pi / 2) / (10 * math.pi)


def _disconnected(x: Floats) -> Floats:
    return 1 - x * np.cos(5 * math.pi * x) ** 2


def _over_positions(distance: float, problem: Any) -> Floats:
    """The image of a grid over the position variables, with the others at their optimum."""
    positions = _grid(problem.n_obj - 1)
    X = np.full((len(positions), problem.n_var), distance)
    X[:, : problem.n_obj - 1] = positions
    return problem.evaluate(X)


def _arc(distance: float, problem: Any) -> Floats:
    """DTLZ5's and DTLZ6's curve. Past three objectives, it is only a part of their fronts."""
    X = np.full((_FRONT_SIZE, problem.n_var), distance)
    X[:, 0] = np.linspace(0, 1, _FRONT_SIZE)
    return problem.evaluate(X)


def _tnk(problem: Any) -> Floats:
    angle = np.linspace(0, math.pi / 2, _FRONT_SIZE)
    radius = np.sqrt(1 + 0.1 * np.cos(16 * angle))
    points = radius[:, None] * np.column_stack([np.sin(angle), np.cos(angle)])
    return points[((points - 0.5) ** 2).sum(axis=1) <= 0.5]


def _osy(problem: Any) -> Floats:
    """The five straight pieces of its Pareto set, as in Deb's book."""
    pieces = [
        ([5, 1, 1, 0, 5, 0], [5, 1, 5, 0, 5, 0]),
        ([5, 1, 1, 0, 1, 0], [5, 1, 5, 0, 1, 0]),
        ([4.056, 2.056 / 3, 1, 0, 1, 0], [5, 1, 1, 0, 1, 0]),
        ([0, 2, 1, 0, 1, 0], [0, 2, 3.732, 0, 1, 0]),
        ([0, 2, 1, 0, 1, 0], [1, 1, 1, 0, 1, 0]),
    ]
    X = np.vstack([np.linspace(a, b, _FRONT_SIZE // 5) for a, b in np.array(pieces)])
    return problem.evaluate(X, return_values_of=["F"])


def _bnh(problem: Any) -> Floats:
    x = np.linspace(0, 5, _FRONT_SIZE)
    return problem.evaluate(np.column_stack([x, np.minimum(x, 3)]), return_values_of=["F"])


_FRONTS: dict[str, Callable[[Any], Floats]] = {
    **dict.fromkeys(["zdt1", "zdt2", "zdt3", "zdt4", "zdt6"], partial(_over_positions, 0.0)),
    "dtlz1": _plane,
    **dict.fromkeys(["dtlz2", "dtlz3", "dtlz4"], _sphere),
    "dtlz5": partial(_arc, 0.5),
    "dtlz6": partial(_arc, 0.0),
    "dtlz7": partial(_over_positions, 0.0),
    "wfg1": partial(_wfg_convex, _mixed),
    "wfg2": partial(_wfg_convex, _disconnected),
    **dict.fromkeys(WFG[2:], _wfg_sphere),
    "bnh": _bnh,
    "tnk": _tnk,
    "osy": _osy,
}
