"""Tens of evaluations on mixed and constrained problems: qevo beside Optuna's TPE and GPSampler.

    python benchmarks/optim/small_budgets.py peers [PROBLEM ...]    qevo at 50, Optuna at 100
    python benchmarks/optim/small_budgets.py column                 cost over the optimum
    python benchmarks/optim/small_budgets.py overhead               time to propose a point

GPSampler takes most of a minute a run, so Optuna's values are kept in .benchmarks/.
"""

import argparse
import json
import math
import time
import warnings
from functools import partial
from pathlib import Path

import costly_problems
import numpy as np

import qevo

KEPT = Path(".benchmarks/small_budgets")
PEER_BUDGET = 100


def optuna_study(sampler, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    kind = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}[sampler]
    return optuna.create_study(sampler=kind(seed=seed))


def optuna_trial(task, trial):
    """The value, which is inf if the point is infeasible or fails."""
    point = {}
    for name, v in task.space.items():
        if isinstance(v, qevo.Choice):
            point[name] = trial.suggest_categorical(name, v.options)
        else:
            suggest = trial.suggest_int if isinstance(v, qevo.Integer) else trial.suggest_float
            point[name] = suggest(name, v.low, v.high, log=v.log)
    value, limits = task.function(point)
    for k, limit in enumerate(limits):
        trial.set_constraint(str(k), limit)
    trial.set_user_attr("holds", math.isfinite(value) and max(limits, default=0) <= 0)
    return value if math.isfinite(value) else math.inf  # it learns nothing from a NaN


def peer_best(name, sampler, seed):
    path = KEPT / f"{name}_{sampler}_{seed}.json"
    if not path.exists():
        task, study = costly_problems.get(name), optuna_study(sampler, seed)
        study.optimize(lambda trial: optuna_trial(task, trial), PEER_BUDGET)
        KEPT.mkdir(parents=True, exist_ok=True)
        values = [t.value if t.user_attrs["holds"] else math.inf for t in study.trials]
        path.write_text(json.dumps(values))
    return min(json.loads(path.read_text()))


def own_best(name, budget, seed):
    function, space, n_constraints = costly_problems.get(name)
    objective = function if n_constraints else lambda point: function(point)[0]
    options = {"n_constraints": n_constraints, "max_evals": budget, "progress": False}
    result = qevo.minimize(objective, space, seed=seed, **options)
    return result.fun if result.success else math.inf


def peers(options):
    """Medians over the seeds."""
    print(f"{'':16}{'auto, 50':>12}{'auto, 100':>12}{'GPSampler':>12}{'TPE':>12}")
    for name in options.problems or costly_problems.TUNED_ON + costly_problems.UNSEEN:
        found = [[own_best(name, n, seed) for seed in range(options.seeds)] for n in (50, 100)]
        for sampler, seeds in {"gp": options.gp_seeds, "tpe": 3}.items():
            found.append([peer_best(name, sampler, seed) for seed in range(seeds)])
        print(f"{name:16}" + "".join(f"{np.median(bests):12.6g}" for bests in found), flush=True)


def column(options):
    optimum = own_best("column", 40_000, 0)
    for budget in (30, 60, 150):
        ratios = [own_best("column", budget, seed) / optimum for seed in range(options.seeds)]
        print(f"{budget} evaluations: median {np.median(ratios):.3f}, worst {max(ratios):.3f}")


def overhead(options):
    """Processor time for each of ten points, asked for one at a time, after 200 random ones."""
    import optuna

    for name in options.problems or ["catalyst", "column"]:
        task, study = costly_problems.get(name), optuna_study("gp", 0)
        objective = partial(optuna_trial, task)
        sampler, study.sampler = study.sampler, optuna.samplers.RandomSampler(0)
        study.optimize(objective, 200)
        study.sampler = sampler
        study.optimize(objective, 1)
        started = time.process_time()
        study.optimize(objective, 10)
        theirs = (time.process_time() - started) / 10

        settings = {"n_constraints": task.n_constraints, "seed": 0, "noisy": False}
        known = qevo.optim.RandomSearch().start(task.space, max_evals=200, **settings)
        while not known.done:
            _answer(known, task, asynchronous=False)
        for asynchronous in (True, False):
            search = qevo.optim.Auto().start(
                task.space,
                max_evals=100,
                known=known.result(),
                asynchronous=asynchronous,
                **settings,
            )
            _answer(search, task, asynchronous)
            started, count = time.process_time(), 0
            while count < (10 if asynchronous else 50):
                count += _answer(search, task, asynchronous)
            ours, way = (time.process_time() - started) / count, f"{asynchronous=}"
            print(f"{name}, {way}: qevo {1e3 * ours:.1f} ms, GPSampler {1e3 * theirs:.0f} ms")


def _answer(search, task, asynchronous):
    points = search.ask(1) if asynchronous else search.ask()
    values, limits = zip(*map(task.function, points), strict=True)
    told = points if asynchronous else None
    search.tell(values, limits if task.n_constraints else None, points=told)
    return len(points)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["peers", "column", "overhead"])
    parser.add_argument("problems", nargs="*")
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--gp-seeds", type=int, default=1)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    globals()[arguments.study](arguments)
