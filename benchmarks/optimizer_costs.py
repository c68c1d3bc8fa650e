"""Time and peak memory of each way to run a search: `python benchmarks/optimizer_costs.py`.

Each job runs at a usual size and at ten times that. Needs Linux, GNU time and the `peers` extra.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import cma
import numpy as np
import pygmo
import scipy.optimize
from costs import of_call, of_program
from test_optimizer_speed import rosenbrock
from threadpoolctl import threadpool_limits

import qevo
from qevo.optim import CMAES, Integer

BOX = [(-5, 10)] * 10
SCRIPT = """
import sys
def f(x): return ((x - 1) ** 2).sum()
if __name__ == "__main__":
    from scipy.optimize import differential_evolution as de
    de(f, [(-5, 5)] * 10, maxiter=int(sys.argv[1]) // 150 - 1, tol=0, atol=-1, polish=False, seed=0)
"""


def plain(x):
    return rosenbrock(x)


def limit(x):
    return x[0] + x[1] - 1


def ours(evals, objective=plain, bounds=BOX, **options):
    assert qevo.minimize(objective, bounds, max_evals=evals, seed=0, **options).nfev == evals


def sade(evals, bounds=BOX):
    class Problem:
        def fitness(self, x):
            return (rosenbrock(x),)

        def get_bounds(self):
            return np.transpose(bounds)

    algorithm = pygmo.algorithm(pygmo.sade(evals // 20 - 1, ftol=0, xtol=0, seed=0))
    algorithm.evolve(pygmo.population(Problem(), 20, seed=0))


def scipy_de(evals, **options):
    settings = {"maxiter": evals // 150 - 1, "tol": 0, "atol": -1, "polish": False, "seed": 0}
    scipy.optimize.differential_evolution(plain, BOX, **settings, **options)


def ask_and_tell(evals):
    search = CMAES().start(BOX, max_evals=evals, seed=0)
    while not search.done:
        search.tell([rosenbrock(x) for x in search.ask()])


def pycma(evals):
    """It starts again whenever it stops, as qevo's does."""
    while evals > 0:
        search = cma.CMAEvolutionStrategy([0] * 10, 3, {"verbose": -9, "seed": evals})
        while evals > 0 and not search.stop():
            search.tell(X := search.ask(), [rosenbrock(x) for x in X])
            evals -= len(X)


def recorded(evals, option):
    with tempfile.TemporaryDirectory() as folder:
        ours(evals, **{option: Path(folder, "file")})


def command(size, line):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "my.py").write_text(SCRIPT)
        return of_program(sys.executable, *line.format(size=size, folder=folder).split())


def calling(function, **options):
    def side(size):
        function(size // 10 or 1, **options)  # loads its code
        return of_call(partial(function, size, **options))

    return side


def running(line):
    return partial(command, line=line)


JOBS = [
    ("plain objective", 20_000, calling(ours), calling(sade)),
    ("njit objective", 200_000, calling(ours, objective=rosenbrock), calling(sade)),
    (
        "variables, for 20,000 evaluations",
        1_000,
        calling(lambda dim: ours(20_000, rosenbrock, BOX[:1] * dim)),
        calling(lambda dim: sade(20_000, BOX[:1] * dim)),
    ),
    (
        "a constraint",
        20_000,
        calling(ours, constraints=limit),
        calling(scipy_de, constraints=scipy.optimize.NonlinearConstraint(limit, -np.inf, 0)),
    ),
    (
        "whole numbers",
        20_000,
        calling(ours, bounds=[Integer(-5, 10)] * 10),
        calling(scipy_de, integrality=[True] * 10),
    ),
    ("ask and tell", 20_000, calling(ask_and_tell), calling(pycma)),
    ("log", 20_000, calling(recorded, option="log")),
    ("checkpoint", 20_000, calling(recorded, option="checkpoint")),
    ("benchmark, runs", 8, calling(lambda runs: str(qevo.benchmark(["irqga", "qpso"], runs=runs)))),
    (
        "qevo minimize",
        20_000,
        running("-m qevo minimize {folder}/my.py:f --bounds -5:5 --dim 10 --max-evals {size}"),
        running("{folder}/my.py {size}"),
    ),
    (
        "qevo bench",
        8,
        running("-m qevo bench --optimizers irqga qpso --runs {size} --out {folder}"),
    ),
]

if __name__ == "__main__":
    threadpool_limits(1)
    for name, usual, *sides in JOBS:
        costs = [side(size) for size in (usual, 10 * usual) for side in sides]
        print(name, usual, *costs, sep=" | ", flush=True)
