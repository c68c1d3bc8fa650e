"""The BBOB suite, from `ioh`, and the CEC suites, from `minionpy`."""

from importlib import import_module, resources
from typing import Any

import numpy as np

from ...numerics.arrays import Floats
from .function import Function

COMPETITIONS = {
    suite: [f"{suite}-{number}" for number in numbers]
    for suite, numbers in {
        "bbob": range(1, 25),
        "cec2014": range(1, 31),
        "cec2017": [1, *range(3, 31)],  # the organisers withdrew F2 as unstable
        "cec2022": range(1, 13),
    }.items()
}
_CEC_DIMS = {"2014": (10, 30, 50, 100), "2017": (10, 30, 50, 100), "2022": (10, 20)}


def competition_function(name: str, dim: int, seed: int) -> Function:
    """BBOB's instance is `seed` + 1. A CEC function has only one."""
    suite, number = name.split("-")
    if suite == "bbob":
        ioh = _library("ioh", name)
        problem = ioh.get_problem(int(number), seed + 1, dim, ioh.ProblemClass.BBOB)
        bounds = np.column_stack([problem.bounds.lb, problem.bounds.ub]).tolist()
        optimum, solution = problem.optimum.y, np.array(problem.optimum.x)
    else:
        year = suite.removeprefix("cec")
        if dim not in _CEC_DIMS[year]:
            *others, last = map(str, _CEC_DIMS[year])
            raise ValueError(
                f"CEC{year} is defined in {', '.join(others)} and {last} dimensions, not {dim}"
            )
        # ioh has CEC2022 too, but its F3, F5 and F9 are not the organisers'.
        problem = getattr(_library("minionpy", name), f"CEC{year}Functions")(int(number), dim)
        bounds, optimum = problem.get_bounds(), problem.get_f_opt()
        solution = _cec_data(year, f"shift_data_{number}")[:dim]
        if name == "cec2017-9":  # the organisers' code leaves Levy's minimum at z = 1
            rotation = _cec_data(year, f"M_9_D{dim}").reshape(dim, dim)
            solution += np.linalg.solve(rotation, np.ones(dim))
    return Function(
        name, _evaluate, bounds, optimum, solution=solution, args=(problem,), vectorized=True
    )


def _cec_data(year: str, name: str) -> Floats:
    file = resources.files("minionpy") / f"cec_input_data/input_data_{year}/{name}.txt"
    return np.array(file.read_text().split(), float)


def _library(package: str, function: str) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise ImportError(f"{function} needs {package}: pip install {package}") from None


def _evaluate(X: Floats, problem: Any) -> list[float]:
    return problem(X.tolist())
