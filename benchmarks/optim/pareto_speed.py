"""Microseconds an evaluation on ZDT1 in 30-D, beside NSGA-II with 100 members in pygmo and pymoo.

    python benchmarks/optim/pareto_speed.py

The objective is under `njit` for qevo, in C++ for pygmo, and vectorised for pymoo. Each figure is
the quickest of five whole calls.
"""

import math
import timeit
from functools import partial

import numba
import pygmo
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import qevo

DIM, SIZE, EVALS = 30, 100, 25_000


@numba.njit
def zdt1(x):
    g = 1 + 9 * x[1:].sum() / (DIM - 1)
    return x[0], g * (1 - math.sqrt(x[0] / g))


def ours(optimizer):
    qevo.pareto(zdt1, [(0, 1)] * DIM, n_objectives=2, optimizer=optimizer, max_evals=EVALS, seed=0)


def with_pygmo():
    population = pygmo.population(pygmo.zdt(1, DIM), SIZE, seed=0)
    pygmo.algorithm(pygmo.nsga2(EVALS // SIZE - 1, seed=0)).evolve(population)


def with_pymoo():
    minimize(get_problem("zdt1", n_var=DIM), NSGA2(SIZE), ("n_eval", EVALS), seed=0)


if __name__ == "__main__":
    runs = {name: partial(ours, name) for name in ("nsga2", "irqga", "auto")}
    for name, run in (runs | {"pygmo": with_pygmo, "pymoo": with_pymoo}).items():
        print(f"{name:6}{min(timeit.repeat(run, number=1, repeat=5)) / EVALS * 1e6:7.2f}")
