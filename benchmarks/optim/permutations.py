"""`auto` on half the evaluations against pymoo's GA, on permutations.

    python benchmarks/optim/permutations.py

The GA has order crossover and inversion mutation, as in pymoo's guide. It runs with its default
100 members and, up to 4,000 evaluations, with 20. Its runs take a few minutes, and are kept
in .benchmarks/.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory
from permutation_problems import KINDS, instance
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import PermutationRandomSampling
from pymoo.optimize import minimize

import qevo

SIZES, BUDGETS, SEEDS = (20, 60, 200), (400, 4_000, 20_000), (1, 2, 3)
kept = Memory(Path(__file__).parents[2] / ".benchmarks" / "permutations", verbose=0).cache


class Recorded(Problem):
    def __init__(self, n, function, args, n_obj=1):
        super().__init__(n_var=n, n_obj=n_obj, xl=0, xu=n - 1, vtype=int)
        self.function, self.args, self.values = function, args, []

    def _evaluate(self, X, out, *_, **__):
        values = [self.function(np.ascontiguousarray(x, np.int64), *self.args) for x in X]
        self.values += values
        out["F"] = np.array(values)


def operators():
    sampling = PermutationRandomSampling()
    return {"sampling": sampling, "crossover": OrderCrossover(), "mutation": InversionMutation()}


@kept
def genetic_algorithm(kind, n, seed, members, budget):
    """The best so far after each evaluation. The GA does not depend on its budget."""
    problem = Recorded(n, *instance(kind, n, seed))
    minimize(problem, GA(members, **operators()), ("n_eval", budget), seed=seed)
    return np.minimum.accumulate(problem.values)


def compare(kind, n, seed):
    function, args = instance(kind, n, seed)
    curves = [
        genetic_algorithm(kind, n, seed, *setting) for setting in ((100, 20_000), (20, 4_000))
    ]
    for budget in BUDGETS:
        runs = [
            qevo.minimize(function, qevo.Permutation(n), args=args, max_evals=budget // 2, seed=run)
            for run in range(5)
        ]
        ours, theirs = np.mean([run.fun for run in runs]), [curve[:budget][-1] for curve in curves]
        yield kind, n, budget, ours / theirs[0], ours / min(theirs)


def main():
    rows = [
        row for kind in KINDS for n in SIZES for seed in SEEDS for row in compare(kind, n, seed)
    ]
    peers = ["the default GA's", "the better GA's"]
    ratios = pd.DataFrame(rows, columns=["kind", "n", "the GA's evaluations", *peers])
    for peer in peers:
        print(f"auto's result on half the evaluations, over {peer}; lower is better")
        table = ratios.pivot_table(peer, "kind", ["n", "the GA's evaluations"], sort=False)
        print(table.round(3).to_string())


if __name__ == "__main__":
    main()
