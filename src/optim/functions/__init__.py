"""Test functions with known optima: `get` builds any that `SUITES` names."""

from itertools import chain

from ...checks import check_count, check_name
from .classic import CLASSIC, classic_function
from .competitions import COMPETITIONS, competition_function
from .engineering import ENGINEERING
from .function import Function
from .textbook import CONSTRAINED, DTLZ, WFG, ZDT, textbook_function
from .trade_offs import TRADE_OFFS

__all__ = ["SUITES", "Function", "get"]

SUITES: dict[str, list[str]] = {
    "scalable": [name for name, entry in CLASSIC.items() if entry.scalable],
    "classic": list(CLASSIC),
    "engineering": list(ENGINEERING),
    **COMPETITIONS,
    # With several objectives:
    "zdt": ZDT,
    "dtlz": DTLZ,
    "wfg": WFG,
    "constrained": CONSTRAINED,
    "whole-number": list(TRADE_OFFS),
}


def get(
    name: str,
    dim: int = 10,
    seed: int = 0,
    *,
    shift: bool = True,
    rotate: bool = True,
    n_objectives: int = 3,
) -> Function:
    """One instance of a function named in `SUITES`. Those of a fixed dimension ignore `dim`.

    `seed` chooses a classic function's shift and rotation, and a BBOB function's instance.
    `n_objectives` is for DTLZ and WFG, as every other function has its own number.

    Examples
    --------
    >>> from qevo.optim import functions
    >>> f = functions.get("rastrigin", dim=2, seed=0)
    >>> f.minimize(max_evals=5_000, seed=0).fun - f.optimum < 1e-6
    True
    """
    check_name("function", name, dict.fromkeys(chain(*SUITES.values())))
    dim, seed = check_count("dim", dim, 2), check_count("seed", seed, 0)
    if name in CLASSIC:
        return classic_function(name, dim, seed, shift, rotate)
    if name in ENGINEERING:
        return ENGINEERING[name]
    if name in TRADE_OFFS:
        return TRADE_OFFS[name]
    if name in chain(*COMPETITIONS.values()):
        return competition_function(name, dim, seed)
    return textbook_function(name, dim, check_count("n_objectives", n_objectives, 2))
