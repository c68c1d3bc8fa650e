"""Kill runs at random moments, resume or extend them, and count the evaluations lost or repeated.

    python benchmarks/optim/killed_runs.py

Each evaluation sleeps for 20 to 60 ms, and then writes its point and the time to a file of its own.
It needs `fork` and `SIGKILL`, so it does not run on Windows.
"""

import logging
import multiprocessing
import os
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import qevo

KILLS = 20
WAYS = {
    "one worker": {},
    "4 threads": {"threads": 4},
    "4 threads, asynchronous": {"threads": 4, "asynchronous": True},
    "4 threads, two objectives": {"threads": 4, "n_objectives": 2},
    "the same, asynchronous": {"threads": 4, "n_objectives": 2, "asynchronous": True},
}


def simulate(x, folder, count):
    values = [float(((x - k) ** 2 - np.cos(3 * x)).sum()) for k in range(count)]
    if folder is not None:
        time.sleep(0.02 + 0.04 * (abs(x[0]) % 1))
        with (folder / "calls").open("a") as file:
            file.write(f"{time.time()} {x[0]} {x[1]} {x[2]}\n")
    return values if count > 1 else values[0]


def run(folder, max_evals, threads=None, **options):
    search = qevo.pareto if "n_objectives" in options else qevo.minimize
    options["optimizer"] = "nsga2" if search is qevo.pareto else "qpso"
    options["args"] = folder, options.get("n_objectives", 1)
    if folder is not None:
        options |= {"checkpoint": folder / "run.ckpt", "checkpoint_key": "f"}
    with ThreadPoolExecutor(threads) as executor:
        workers = executor if threads else 1
        return search(simulate, [(-5, 5)] * 3, max_evals=max_evals, workers=workers, **options)


def trial(folder, options, rng):
    run(None, 250, **options)  # so that each fork starts with its kernels loaded
    budget, kills = 30, []
    for _ in range(KILLS):
        budget += int(rng.integers(2)) * 12 * options.get("threads", 1)
        process = multiprocessing.get_context("fork").Process(
            target=partial(run, folder, budget, **options)
        )
        process.start()
        time.sleep(rng.uniform(0.05, 0.5))
        os.kill(process.pid, signal.SIGKILL)
        kills.append(time.time())
        process.join()
    result = run(folder, budget, **options)
    kept = Counter(map(tuple, result.evaluations[["x0", "x1", "x2"]].to_numpy()))
    assert result.nfev == kept.total() == budget
    waits = []  # from the end of each evaluation that was paid for in vain, to the kill
    for moment, *point in np.loadtxt(folder / "calls")[::-1]:
        kept[tuple(point)] -= 1
        if kept[tuple(point)] < 0:
            waits.append(min(kill for kill in kills if kill > moment - 0.01) - moment)
    return budget, waits


if __name__ == "__main__":
    logging.getLogger("qevo").setLevel(logging.ERROR)
    for name, options in WAYS.items():
        with tempfile.TemporaryDirectory() as folder:
            budget, waits = trial(Path(folder), options, np.random.default_rng(0))
        late = f", all within {1e3 * max(waits):.1f} ms of a kill" if waits else ""
        print(f"{name}: {KILLS} kills, {budget} evaluations, {len(waits)} lost or repeated{late}")
