"""How good are the answers? qevo's optimisers beside their peers, on BBOB and CEC2022.

    python benchmarks/optim/search_quality.py [main] [tiny] [unseen] [--solvers auto] [--suite BBOB]

A run's score is the share of the 51 errors from 1e2 to 1e-8 that it reaches within its budget.
The peers take over an hour in all, so their scores are kept in .benchmarks/; qevo's never are.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from peer_solvers import ANYTIME, PEERS

import qevo
from qevo.optim import functions

TARGETS = np.logspace(2, -8, 51)
SEEDS = range(5)
KEPT = Path(".benchmarks/peer_scores")


@dataclass(frozen=True)
class Setting:
    suite: str
    dim: int
    budgets: tuple[int, ...]
    values: str = "exact"  # or "noisy" (1% of the value), or "rounded" (to 4 significant digits)
    unseen: bool = True  # one instance a seed, 11 to 15; otherwise instances 1 to 3 for every seed

    def runs(self):
        if self.suite == "CEC2022":
            return [(function, 1, seed) for function in range(1, 13) for seed in SEEDS]
        return [
            (function, instance, seed)
            for function in range(1, 25)
            for seed in SEEDS
            for instance in ([11 + seed] if self.unseen else [1, 2, 3])
        ]


STRONG_PEERS = ["pycma-bipop", "minion-arrde", "minion-lshade"]
TABLES = {
    "main": (
        [Setting("BBOB", 10, (2_000, 10_000, 20_000), unseen=False)],
        [
            "auto",
            "cmaes",
            "lshade",
            "irqga",
            "irqga-paper",
            "qpso",
            "rqga",
            *STRONG_PEERS,
            "pymoo-pso",
        ],
    ),
    "tiny": (
        [
            Setting("BBOB", dim, (100, 300), values)
            for dim in (5, 10)
            for values in ("exact", "noisy", "rounded")
        ],
        ["auto", "pycma-bipop", "scipy-cobyqa", "optuna-tpe"],
    ),
    "unseen": (
        [Setting("BBOB", dim, (200 * dim, 2_000 * dim)) for dim in (5, 10, 20, 40)]
        + [Setting("CEC2022", dim, (200 * dim, 2_000 * dim)) for dim in (10, 20)],
        ["auto", *STRONG_PEERS],
    ),
}


class Finished(Exception):  # noqa: N818
    """The budget is spent or the last target is reached."""


def errors_of_run(solver, setting, budget, function, instance, seed):
    """The true error of each evaluation, in order."""
    problem = functions.get(f"{setting.suite.lower()}-{function}", setting.dim, instance - 1)
    optimum, errors, noise = problem.optimum, [], np.random.default_rng([seed, function])

    def f(x):
        value = problem(x)
        errors.append(value - optimum)
        if len(errors) >= budget or errors[-1] <= TARGETS[-1]:
            raise Finished
        if setting.values == "noisy":
            return value * (1 + 0.01 * noise.standard_normal())
        return float(f"{value:.4g}") if setting.values == "rounded" else value

    lower, upper = np.transpose(problem.bounds)
    try:
        if solver in PEERS:
            PEERS[solver](f, lower, upper, budget, seed)
        else:
            bounds = np.column_stack([lower, upper])
            qevo.minimize(f, bounds, optimizer=solver, max_evals=budget, seed=seed, progress=False)
    except (Finished, RuntimeError) as stop:  # minionpy's C++ turns Finished into a RuntimeError
        if "Finished" not in repr(stop):
            raise
    return errors


def measure(solver, setting):
    """Scores, as (runs, budgets)."""
    scores = []
    for run in setting.runs():
        if solver in ANYTIME:
            errors = errors_of_run(solver, setting, max(setting.budgets), *run)
            best = [min(errors[:budget]) for budget in setting.budgets]
        else:
            best = [min(errors_of_run(solver, setting, b, *run)) for b in setting.budgets]
        scores.append([np.mean(error <= TARGETS) for error in best])
    return np.array(scores)


def scores_of(solver, setting):
    if solver not in PEERS:
        return measure(solver, setting)
    path = KEPT / ("_".join(map(str, [solver, *vars(setting).values()])) + ".json")
    if not path.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(solver, setting).tolist()))
    return np.array(json.loads(path.read_text()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(TABLES))
    parser.add_argument("--solvers", nargs="+")
    parser.add_argument("--suite", choices=["BBOB", "CEC2022"])
    options = parser.parse_args()
    for table in options.tables:
        settings, solvers = TABLES[table]
        for setting in settings:
            if options.suite not in (None, setting.suite):
                continue
            print(f"\n{setting.suite} {setting.dim}-D, {setting.values}, at {setting.budgets}")
            for solver in options.solvers or solvers:
                means = scores_of(solver, setting).mean(axis=0)
                print(f"  {solver:16}", *(f"{mean:.3f}" for mean in means), flush=True)


if __name__ == "__main__":
    main()
