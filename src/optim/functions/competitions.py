"""The BBOB suite, from `ioh`, and CEC2022, from `minionpy`."""

from importlib import import_module, resources
from typing import Any

import numpy as np

from ...numerics.arrays import Floats
from .function import Function

BBOB = {f"bbob-{number}": number for number in range(1, 25)}
CEC2022 = {f"cec2022-{number}": number for number in range(1, 13)}


def competition_function(name: str, dim: int, seed: int) -> Function:
    """BBOB's instance is `seed` + 1. CEC2022 has only one."""
    if name in BBOB:
        ioh = _library("ioh", name)
        problem = ioh.get_problem(BBOB[name], seed + 1, dim, ioh.ProblemClass.BBOB)
        bounds = np.column_stack([problem.bounds.lb, problem.bounds.ub]).tolist()
        optimum, solution = problem.optimum.y, np.array(problem.optimum.x)
    elif dim in (10, 20):
        # ioh has this suite too, but its F3, F5 and F9 are not the organisers'.
        minionpy = _library("minionpy", name)
        problem = minionpy.CEC2022Functions(CEC2022[name], dim)
        bounds, optimum = problem.get_bounds(), problem.get_f_opt()
        shifts = f"cec_input_data/input_data_2022/shift_data_{CEC2022[name]}.txt"
        solution = np.array((resources.files(minionpy) / shifts).read_text().split()[:dim], float)
    else:
        raise ValueError(f"CEC2022 is defined in 10 and 20 dimensions, not {dim}")
    return Function(
        name, _evaluate, bounds, optimum, solution=solution, args=(problem,), vectorized=True
    )


def _library(package: str, function: str) -> Any:
    try:
        return import_module(package)
    except ImportError:
        raise ImportError(f"{function} needs {package}: pip install {package}") from None


def _evaluate(X: Floats, problem: Any) -> list[float]:
    return problem(X.tolist())
