"""The BBOB and CEC2022 suites, from `ioh`."""

from typing import Any

import numpy as np

from ...numerics.jit import Floats
from .function import Function

BBOB = {f"bbob-{number}": number for number in range(1, 25)}
CEC2022 = {f"cec2022-{number}": 1000 + number for number in range(1, 13)}


def competition_function(name: str, dim: int, seed: int) -> Function:
    """BBOB's instance is `seed` + 1. CEC2022 has only one."""
    try:
        import ioh
    except ImportError:
        raise ImportError(f"{name} needs ioh: pip install ioh") from None
    if name in BBOB:
        problem = ioh.get_problem(BBOB[name], seed + 1, dim, ioh.ProblemClass.BBOB)
    elif dim in (10, 20):
        problem = ioh.get_problem(CEC2022[name], 1, dim, ioh.ProblemClass.CEC2022)
    else:
        raise ValueError(f"CEC2022 is defined in 10 and 20 dimensions, not {dim}")
    return Function(
        name,
        _evaluate,
        np.column_stack([problem.bounds.lb, problem.bounds.ub]).tolist(),
        problem.optimum.y,
        solution=np.array(problem.optimum.x),
        args=(problem,),
        vectorized=True,
    )


def _evaluate(X: Floats, problem: Any) -> list[float]:
    return problem(X.tolist())
