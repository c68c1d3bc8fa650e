"""How long does a whole study take? 13 functions × 30 runs × 15,000 evaluations, in 30-D.

    python benchmarks/study_speed.py

qevo's time is that of the whole command, from starting Python to writing the report. pymoo's is
that of its own `minimize` alone, on the same compiled functions, scaled up from a sample of runs.
"""

import csv
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from qevo.optim import functions

DIM, RUNS, BUDGET = 30, 30, 15_000
SUITE = functions.SUITES["scalable"]
SAMPLE = SUITE[::3]


class Batched(Problem):
    def __init__(self, function):
        super().__init__(DIM, xl=function.bounds[0][0], xu=function.bounds[0][1])
        self.function = function

    def _evaluate(self, X, out):
        out["F"] = self.function.objective(X, *self.function.args)


def time_qevo(runs):
    """Seconds for the command, and for the searches inside it."""
    options = f"--optimizers rqga irqga qpso --dim {DIM} --runs {runs} --max-evals {BUDGET}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "qevo", "bench", *options.split(), "--out", folder]
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - started
        rows = list(csv.DictReader(Path(folder, "runs.csv").read_text().splitlines()))
    assert sum(int(row["evaluations"]) for row in rows) == 3 * len(SUITE) * runs * BUDGET
    return seconds, sum(float(row["seconds"]) for row in rows)


def time_pymoo(kind):
    """Seconds an evaluation."""
    problems = [Batched(functions.get(name, DIM)) for name in SAMPLE]
    minimize(problems[0], kind(), ("n_eval", 200))
    results = [minimize(problem, kind(), ("n_eval", BUDGET), seed=1) for problem in problems]
    evaluations = sum(result.algorithm.evaluator.n_eval for result in results)
    return sum(result.exec_time for result in results) / evaluations


def main():
    time_qevo(runs=1)  # fills the kernel cache; if it was empty, the peak below is the compiler's
    command, searches = time_qevo(RUNS)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    paces = {kind.__name__: time_pymoo(kind) for kind in (GA, DE, PSO)}
    theirs = sum(paces.values()) * len(SUITE) * RUNS * BUDGET
    print("pymoo:", *(f"{name} {pace * 1e6:.1f} µs," for name, pace in paces.items()), end=" ")
    print(f"{theirs:.0f} s in all")
    print(f"qevo's command: {command:.2f} s ({theirs / command:.0f}x), {megabytes:.0f} MB at most")
    print(f"qevo's searches alone: {searches:.2f} s ({theirs / searches:.0f}x)")


if __name__ == "__main__":
    main()
