"""How does `auto` fare on real problems, beside the best of four strong peers?

    python benchmarks/optim/real_world.py [CEC2011] [fits] [unseen] [--budgets 2000 20000]

Each figure is the median of seven seeds. Evaluations are counted inside the objective and cut off
at the budget. The peers' values are kept in .benchmarks/; qevo's never are.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from real_problems import SUITES
from scipy.optimize import Bounds
from scipy.stats import rankdata

import qevo

OURS, PEERS = ["auto", "lshade"], ["BiteOpt", "ARRDE", "jSO", "RCMAES"]
SEEDS = range(7)
KEPT = Path(".benchmarks/real_world")


def best_of_run(solver, batch_objective, bounds, budget, seed):
    seen = []

    def f(X):
        values = batch_objective(np.asarray(X))
        seen.extend(values)
        return values.tolist()

    if solver == "BiteOpt":
        from fcmaes import bitecpp

        rng = np.random.default_rng(seed)
        bitecpp.minimize(lambda x: f([x])[0], Bounds(*bounds.T), max_evaluations=budget, rg=rng)
    elif solver in PEERS:
        from minionpy import Minimizer

        pairs = list(map(tuple, bounds.tolist()))
        Minimizer(f, pairs, algo=solver, maxevals=budget, seed=seed).optimize()
    else:
        options = {"optimizer": solver, "max_evals": budget, "seed": seed, "progress": False}
        qevo.minimize(f, bounds, vectorized=True, **options)
    return float(np.nanmin(seen[:budget]))


def median_of_runs(solver, name, problem, budget):
    path = KEPT / f"{solver} {name} {budget}.json"
    if path.exists():
        return np.median(json.loads(path.read_text()))
    values = [best_of_run(solver, *problem, budget, seed) for seed in SEEDS]
    if solver in PEERS:
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    return np.median(values)


def compare(suite, budget):
    print(f"\n{suite} at {budget:,}".ljust(17), *(f"{solver:>12}" for solver in OURS + PEERS))
    rows = []
    for name, build in SUITES[suite].items():
        problem = build()
        rows.append([median_of_runs(solver, name, problem, budget) for solver in OURS + PEERS])
        print(f"{name:16}", *(f"{median:12.6g}" for median in rows[-1]), flush=True)
    medians = np.array(rows)
    print("mean rank".ljust(16), *(f"{rank:12.2f}" for rank in rankdata(medians, axis=1).mean(0)))
    best = medians[:, len(OURS) :].min(axis=1, keepdims=True)
    for tolerance in (1e-6, 1e-3, 1e-2):
        counts = (medians <= best + tolerance * abs(best) + 1e-7).sum(axis=0)
        print(f"within {tolerance:<9g}", *(f"{count:12}" for count in counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=list(SUITES))
    parser.add_argument("--budgets", nargs="+", type=int, default=[2_000, 20_000])
    options = parser.parse_args()
    for suite in options.suites:
        for budget in options.budgets:
            compare(suite, budget)
