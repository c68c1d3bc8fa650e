"""`qevo.pareto` against pymoo's NSGA-II, on two objectives of one order. `auto` gets half as long.

    python benchmarks/optim/permutation_fronts.py

Each figure is a hypervolume, as a share of that of every contender's points together. NSGA-II has
order crossover and inversion mutation. Its runs take a minute or two, and are kept in .benchmarks/.
"""

import moocore
import numpy as np
import pandas as pd
from permutation_problems import instance
from permutations import Recorded, kept, operators
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize

import qevo

PAIRS = [("tour", "tour"), ("flow_shop", "tardiness"), ("assignment", "assignment")]
SIZES, BUDGETS, SEEDS = (20, 60, 200), (2_000, 20_000), (1, 2)


def objectives(pair, n, seed):
    parts = [instance(kind, n, 10 * seed + k) for k, kind in enumerate(pair)]
    return lambda order: [function(order, *args) for function, args in parts]


@kept
def nsga2(pair, n, seed, members):
    """The objectives of every point that it evaluated."""
    problem = Recorded(n, objectives(pair, n, seed), (), n_obj=2)
    minimize(problem, NSGA2(members, **operators()), ("n_eval", max(BUDGETS)), seed=seed)
    return np.array(problem.values)


def compare(pair, n, seed, budget):
    function, space = objectives(pair, n, seed), qevo.Permutation(n)
    fronts = {f"pymoo, {size}": nsga2(pair, n, seed, size)[:budget] for size in (100, 20)}
    for label, name, evaluations in ("nsga2", "nsga2", budget), ("auto, half", "auto", budget // 2):
        options = {"optimizer": name, "max_evals": evaluations, "seed": seed}
        fronts[label] = qevo.pareto(function, space, n_objectives=2, **options).F
    fronts = {name: moocore.filter_dominated(F) for name, F in fronts.items()}
    pooled = np.vstack(list(fronts.values()))
    reference = pooled.max(axis=0) + 0.1 * np.ptp(pooled, axis=0) + 1e-9
    whole = moocore.hypervolume(pooled, reference)
    return {name: moocore.hypervolume(F, reference) / whole for name, F in fronts.items()}


def main():
    shares = {
        (" and ".join(pair), n, budget): pd.DataFrame(
            compare(pair, n, seed, budget) for seed in SEEDS
        ).mean()
        for pair in PAIRS
        for n in SIZES
        for budget in BUDGETS
    }
    table = pd.DataFrame(shares).T
    print(table.round(2).to_string(), table.mean().round(2), sep="\n")


if __name__ == "__main__":
    main()
