"""How long does a whole study take? 13 functions × 30 runs × 15,000 evaluations, in 30-D.

    python benchmarks/optim/study_speed.py

qevo is timed as a warm call, statistics and tables included, and as the whole command, from
starting Python to writing the report, on every core and on one. pymoo is timed on one core, through
its own `minimize` alone, on the same compiled functions, and scaled up from a sample of runs.
"""

import resource
import subprocess
import sys
import tempfile
import time

from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import qevo
from qevo.optim import functions

OURS = ["rqga", "irqga", "qpso"]
DIM, RUNS, BUDGET = 30, 30, 15_000
SUITE = functions.SUITES["scalable"]
SAMPLE = SUITE[::3]


class Batched(Problem):
    def __init__(self, function):
        super().__init__(DIM, xl=function.bounds[0][0], xu=function.bounds[0][1])
        self.function = function

    def _evaluate(self, X, out):
        out["F"] = self.function.objective(X, *self.function.args)


def time_call(runs):
    started = time.perf_counter()
    study = qevo.benchmark(OURS, dim=DIM, runs=runs, max_evals=BUDGET)
    str(study)
    seconds = time.perf_counter() - started
    assert study.field("evaluations").sum() == len(OURS) * len(SUITE) * runs * BUDGET
    return seconds


def time_command(runs, *flags):
    command = [sys.executable, "-m", "qevo", "bench", *flags, "--optimizers", *OURS]
    command += f"--dim {DIM} --runs {runs} --max-evals {BUDGET}".split()
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run([*command, "--out", folder], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


def time_pymoo(kind):
    """Seconds an evaluation."""
    problems = [Batched(functions.get(name, DIM)) for name in SAMPLE]
    minimize(problems[0], kind(), ("n_eval", 200))
    results = [minimize(problem, kind(), ("n_eval", BUDGET), seed=1) for problem in problems]
    evaluations = sum(result.algorithm.evaluator.n_eval for result in results)
    return sum(result.exec_time for result in results) / evaluations


def main():
    time_call(runs=1)  # compiles the kernels, or reads them from the cache
    call, command = time_call(RUNS), time_command(RUNS)
    alone = time_command(RUNS, "--workers", "1")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    paces = {kind.__name__: time_pymoo(kind) for kind in (GA, DE, PSO)}
    theirs = sum(paces.values()) * len(SUITE) * RUNS * BUDGET
    each = ", ".join(f"{name} {pace * 1e6:.1f} µs" for name, pace in paces.items())
    print(f"pymoo           {theirs:6.0f} s  ({each})")
    print(f"qevo.benchmark  {call:6.2f} s  {theirs / call:.0f}x")
    print(f"qevo bench      {command:6.2f} s  {theirs / command:.0f}x, {megabytes:.0f} MB at most")
    print(f"on one core     {alone:6.2f} s  {theirs / alone:.0f}x")


if __name__ == "__main__":
    main()
