"""How does `auto` fare beside SciPy's local methods on large problems, and on g1 to g24?

    python benchmarks/optim/local_search.py [smooth] [constrained] [g]

Both sides start from the same point and use finite differences. Evaluations are counted inside the
objective, until the first feasible one within 1e-6 (relative) of SciPy's final value. SciPy's
points may violate a constraint by 1e-6, and qevo's not at all.
"""

import argparse

import numpy as np
import scipy.optimize
from pymoo.problems import get_problem

import qevo

TOLERANCE = 1e-6


def smooth_problems(dim):
    """Name, objective, bounds and start."""
    rng = np.random.default_rng(1)
    signal = np.sin(9 * np.linspace(0, 1, dim)) + 0.3 * rng.normal(size=dim)
    rotation, scales = np.linalg.qr(rng.normal(size=(dim, dim)))[0], np.logspace(0, 3, dim)
    zero, anywhere = np.zeros(dim), rng.uniform(-2, 2, dim)
    inputs = rng.normal(size=(2 * dim, dim)) / dim**0.5
    labels = np.sign(inputs @ anywhere + 0.5 * rng.normal(size=2 * dim))
    counts = rng.poisson(np.exp(inputs @ anywhere))

    def smoothing(x):
        return ((x - signal) ** 2).sum() + 50 * (np.diff(x) ** 2).sum()

    def robust_smoothing(x):
        return np.log1p((x - signal) ** 2).sum() + 50 * (np.diff(x) ** 2).sum()

    def ellipsoid(x):
        return 1 + ((x - signal) @ rotation) ** 2 @ scales

    def logistic(x):
        return np.logaddexp(0, -labels * (inputs @ x)).sum() + 0.01 * x @ x

    def valleys(x):
        return 1 + (100 * (x[1::2] - x[::2] ** 2) ** 2 + (1 - x[::2]) ** 2).sum()

    def poisson(x):
        return (np.exp(inputs @ x) - counts * (inputs @ x)).sum()

    def chain(x):
        return np.sqrt(1 + (dim * np.diff(x, prepend=0, append=0) / 20) ** 2).sum() + x @ (x + 1)

    def weakly_coupled(x):
        return np.cosh(x - signal).sum() + 0.02 * (np.diff(x) ** 2).sum()

    yield "smoothing", smoothing, (-3, 3), zero
    yield "robust smoothing", robust_smoothing, (-3, 3), signal
    yield "smoothing, tight bounds", smoothing, (0, 0.6), zero + 0.3
    yield "ellipsoid", ellipsoid, (-3, 3), anywhere
    yield "ellipsoid, tight bounds", ellipsoid, (-0.5, 0.5), zero
    yield "logistic regression", logistic, (-10, 10), zero
    yield "Rosenbrock in pairs", valleys, (-5, 5), anywhere
    # The descent was not tuned on these.
    yield "Poisson regression, x ≥ 0", poisson, (0, 5), zero + 0.1
    yield "hanging chain", chain, (-2, 2), zero
    yield "weakly coupled", weakly_coupled, (-4, 4), anywhere


def constrained_problems(dim):
    """Name, objective, constraints (each ≤ 0), bounds and start."""
    rng = np.random.default_rng(1)
    start, costs = rng.uniform(-5, 5, dim), rng.uniform(1, 10, dim)
    faces = rng.normal(size=(2 * dim, dim)) / dim**0.5

    def pairs(x):
        return 1 - x[:-1] - x[1:]

    def discs(x):
        return x[:-1] ** 2 + x[1:] ** 2 - 1

    def reciprocals(x):
        return 1 / x[:-1] + 1 / x[1:] - 1

    def polytope(x):
        return faces @ x - 0.3

    def ramps(x):
        return np.abs(np.diff(x)) - 0.05

    def exponentials(x):
        return np.exp(-x[:-2]) + np.exp(-x[1:-1]) + np.exp(-x[2:]) - costs[2:] / 5

    yield "pairs", lambda x: x @ x, pairs, (-5, 5), start
    yield "weighted pairs", lambda x: x**2 @ costs, pairs, (-5, 5), start
    yield "discs", lambda x: ((x - 2 - costs / 10) ** 2).sum(), discs, (-5, 5), start
    yield "reciprocals", lambda x: x @ costs, reciprocals, (0.5, 20), start + 10
    yield "linear programme", lambda x: x @ start, polytope, (-1, 1), 0 * start
    # The descent was not tuned on these.
    yield "ramp limits", lambda x: ((x - start) ** 2).sum(), ramps, (-5, 5), start / 5
    yield "exponentials", lambda x: np.cosh(x / 2) @ costs, exponentials, (-6, 6), start


def recorded(objective, constraints, slack):
    """The objective, and a list that gets its value at each call, or inf if infeasible."""
    values = []

    def f(x):
        value = objective(x)
        values.append(value if constraints is None or constraints(x).max() <= slack else np.inf)
        return value

    return f, values


def evaluations_to(values, goal):
    reached = np.flatnonzero(np.array(values) <= goal)
    return reached[0] + 1 if len(reached) else np.inf


def compare(name, objective, constraints, bounds, x0):
    bounds = [bounds] * len(x0)
    f, theirs = recorded(objective, constraints, TOLERANCE)
    if constraints is None:
        peer = {"method": "L-BFGS-B", "options": {"maxfun": 10**6}}
    else:
        peer = {
            "method": "SLSQP",
            "constraints": {"type": "ineq", "fun": lambda x: -constraints(x)},
        }
    value = scipy.optimize.minimize(f, x0, bounds=bounds, **peer).fun
    goal = value + TOLERANCE * abs(value)
    f, ours = recorded(objective, constraints, 0.0)
    qevo.minimize(
        f,
        bounds,
        x0=x0,
        constraints=constraints or (),
        target=goal,
        seed=0,
        progress=False,
        max_evals=max(100 * len(x0), 2 * len(theirs)),
    )
    ours, theirs = evaluations_to(ours, goal), evaluations_to(theirs, goal)
    print(f"  {name:28}{ours:>8}{theirs:>8}{ours / theirs:7.2f}", flush=True)


def smooth():
    for dim in 200, 500:
        print(f"{dim} variables: evaluations of auto, of L-BFGS-B, and their ratio")
        for name, objective, bounds, x0 in smooth_problems(dim):
            compare(name, objective, None, bounds, x0)


def constrained():
    print("300 variables: evaluations of auto, of SLSQP, and their ratio")
    for problem in constrained_problems(300):
        compare(*problem)


def g():
    print("Runs of five that end feasible and within 1e-4 (relative) of the best known value")
    for number in range(1, 25):
        problem = get_problem(f"g{number}")
        known = problem.pareto_front().min()
        options = {"equality_tol": 1e-4, "progress": False}  # the suite's own tolerance
        results = [qevo.minimize(problem, seed=seed, **options) for seed in range(5)]
        solved = sum(r.success and r.fun <= known + 1e-4 * abs(known) for r in results)
        print(f"  g{number}: {solved}", flush=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (smooth, constrained, g)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables))
    for table in parser.parse_args().tables:
        tables[table]()
