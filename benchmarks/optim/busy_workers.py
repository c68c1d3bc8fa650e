"""Asynchronous runs beside Optuna's TPE, when each evaluation sleeps for 0.1 to 1 s.

    python benchmarks/optim/busy_workers.py clock WORKERS EVALUATIONS [PROBLEM ...]
    python benchmarks/optim/busy_workers.py quality        BBOB, against a simulated clock

The busy share is the evaluations' total time over workers × wall time. Workers must idle while
the last points finish, so "at best" is the share if choosing points took no time.
"""

import argparse
import heapq
import math
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import costly_problems
import numpy as np
from simulated_workers import simulate
from small_budgets import optuna_trial

import qevo


class Sleeper:
    """For one seed, the nth evaluation takes the same time for every contender."""

    def __init__(self, task, evaluations, seed):
        self.task, self.finished = task, []  # when, and the value if it is feasible
        self.seconds = 0.1 * 10 ** np.random.default_rng(seed).random(evaluations)
        self._left, self.began = self.seconds.tolist()[::-1], time.perf_counter()

    def __call__(self, point):
        time.sleep(self._left.pop())
        value, limits = self.task.function(point)
        holds = math.isfinite(value) and max(limits, default=0) <= 0
        self.finished.append((time.perf_counter() - self.began, value if holds else math.inf))
        return value, limits

    @property
    def best(self):
        return min(value for _, value in self.finished)

    def time_to(self, goal):
        return min((when for when, value in self.finished if value <= goal), default=math.inf)


def run_qevo(sleeper, workers, seed):
    task = sleeper.task
    with ThreadPoolExecutor(workers) as threads:
        qevo.minimize(
            sleeper if task.n_constraints else lambda point: sleeper(point)[0],
            task.space,
            n_constraints=task.n_constraints,
            max_evals=len(sleeper.seconds),
            workers=threads,
            asynchronous=True,
            seed=seed,
        )


def run_optuna(sleeper, workers, seed):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    task = sleeper.task._replace(function=sleeper)
    study.optimize(lambda trial: optuna_trial(task, trial), len(sleeper.seconds), n_jobs=workers)


def shortest_wall_time(seconds, workers):
    free_at = [0.0] * workers
    for duration in seconds:
        heapq.heapreplace(free_at, free_at[0] + duration)
    return max(free_at)


def clock(workers, evaluations, names, seeds):
    print("problem, seed | busy: qevo, Optuna, at best | best values | seconds to Optuna's best")
    for name in names:
        task = costly_problems.get(name)
        options = {"n_constraints": task.n_constraints, "max_evals": evaluations, "seed": 0}
        constant = (0.0, [0.0] * task.n_constraints) if task.n_constraints else 0.0
        simulate(lambda _, c=constant: c, task.space, workers, **options)  # compiles
        for seed in range(seeds):
            runs, walls = [], []
            for run in (run_qevo, run_optuna):
                runs.append(Sleeper(task, evaluations, seed))
                run(runs[-1], workers, seed)
                walls.append(time.perf_counter() - runs[-1].began)
            ours, theirs = runs
            walls.append(shortest_wall_time(ours.seconds, workers))
            busy = ", ".join(f"{ours.seconds.sum() / workers / wall:.1%}" for wall in walls)
            times = (f"{one.time_to(theirs.best):.1f}" for one in runs)
            print(
                f"{name}, {seed} | {busy} | {ours.best:.6g}, {theirs.best:.6g} |",
                f"{', '.join(times)} (Optuna ends at {walls[1]:.1f})",
                flush=True,
            )


UNSEEN_BBOB = [2, 4, 5, 11, 16, 18, 19, 22, 23, 24]  # the search was tuned on the others


def quality(seeds):
    """The BBOB score at 2,000 evaluations, in 5-D and 10-D."""
    import ioh

    def score(search):
        errors = []
        for number, dim, seed in np.ndindex(len(UNSEEN_BBOB), 2, seeds):
            f = ioh.get_problem(UNSEEN_BBOB[number], 2 + seed, 5 + 5 * dim)
            box, options = [(-5, 5)] * (5 + 5 * dim), {"max_evals": 2_000, "seed": seed}
            errors.append(search(lambda x, f=f: f(x), box, options).fun - f.optimum.y)
        return np.mean(np.array(errors)[:, None] <= np.logspace(2, -8, 51))

    for name in ("auto", "cmaes(pop_size=128)"):
        found = score(lambda f, box, o, name=name: qevo.minimize(f, box, optimizer=name, **o))
        print(f"{name}, in batches: {found:.2f}", flush=True)
    for workers in (4, 16, 128):
        found = score(lambda f, box, o, workers=workers: simulate(f, box, workers, **o)[0])
        print(f"auto, {workers} asynchronous workers: {found:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["clock", "quality"])
    parser.add_argument("workers", type=int, nargs="?", default=16)
    parser.add_argument("evaluations", type=int, nargs="?", default=160)
    parser.add_argument("problems", nargs="*", default=["column", "pipe", "welded-beam"])
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    if given.what == "clock":
        clock(given.workers, given.evaluations, given.problems, given.seeds)
    else:
        quality(given.seeds)
