"""`qevo compile`: a small job of every kind, which leaves its kernels in the cache."""

import warnings
from collections.abc import Iterator
from concurrent.futures import as_completed
from typing import Any

import numba
import numpy as np

from ..numerics.cache import check_writable
from ..optim import Permutation
from ..optim.api import minimize, pareto
from ..optim.engine.first_run import count_compilers
from ..optim.study.api import benchmark
from ..processes import Processes
from .data.dataset import prepare
from .fitting import fit_table
from .selecting import select_inputs
from .simulated import CLASSES, DIRECTIONS, simulated_outbursts

_BOX = [(-1.0, 2.0)] * 2
_QUIET: dict[str, Any] = {"max_evals": 2_000, "seed": 0, "progress": False}
_ONCE: dict[str, Any] = {"folds": 2, "repeats": 1, "workers": 1}


def compile_all() -> Iterator[str]:
    """Yields each job's name as it is done."""
    check_writable()
    single = ["auto", "cmaes", "lshade", "irqga", "irqga-paper", "qpso", "rqga"]
    jobs: dict[str, tuple[Any, ...]] = {name: (_search, name) for name in single}
    jobs |= {
        f"{name}, several objectives": (_trade_off, name) for name in ["auto", "nsga2", "irqga"]
    }
    jobs |= {"permutations": (_orders,), "test functions": (_benchmark,), "selection": (_select,)}
    jobs |= {name: (_fit, name) for name in ["anfis", "svr", "bp", "mars", "forest"]}
    with Processes(count_compilers()) as pool:
        names = {pool.submit(_without_warnings, *job): name for name, job in jobs.items()}
        for future in as_completed(names):
            future.result()
            yield names[future]


def _without_warnings(job: Any, *arguments: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        job(*arguments)


def _bowl(x: np.ndarray) -> float:
    return x[0] ** 2 + x[1] ** 2


def _two_bowls(x: np.ndarray) -> tuple[float, float]:
    return x[0] ** 2 + x[1] ** 2, (x[0] - 1) ** 2 + x[1] ** 2


def _search(optimizer: str) -> None:
    minimize(numba.njit(_bowl), _BOX, optimizer=optimizer, **_QUIET)
    minimize(_bowl, _BOX, optimizer=optimizer, constraints=lambda x: 1 - x[0], **_QUIET)


def _trade_off(optimizer: str) -> None:
    pareto(numba.njit(_two_bowls), _BOX, n_objectives=2, optimizer=optimizer, **_QUIET)


def _orders() -> None:
    minimize(_bowl, Permutation(12), **_QUIET)
    pareto(_two_bowls, Permutation(12), n_objectives=2, **_QUIET)


def _benchmark() -> None:
    for suite in "scalable", "engineering", "whole-number":
        benchmark(["irqga", "random"], suite=suite, runs=2, max_evals=200, progress=False)


def _select() -> None:
    select_inputs(prepare(simulated_outbursts(60), next(iter(DIRECTIONS))))


def _fit(model: str) -> None:
    table = simulated_outbursts(60)
    numbers = prepare(table, next(iter(DIRECTIONS)), drop=["outburst"])
    fit_table(numbers, model, **_ONCE)
    if model == "bp":
        fit_table(numbers, model, {"optimizer": "irqga", "max_evals": 50, "n_networks": 1}, **_ONCE)
    if model in ("anfis", "bp", "forest"):
        hazards = prepare(table, "outburst", classes=CLASSES)
        fit_table(hazards, model, **_ONCE)
    if model == "anfis":
        for settings in {"monotonic_cst": DIRECTIONS}, {"training": "paper"}:
            fit_table(hazards, model, settings, **_ONCE)
