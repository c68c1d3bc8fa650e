"""How good is the answer under noise, and does the reported value come true?

    python benchmarks/optim/noisy_objectives.py

Regret is the true value at the answer, less the optimum. pycma answers with its distribution's
mean, which is far better than its luckiest point.
"""

import cma
import numpy as np

import qevo

SEEDS = range(10)
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(8, 8)))[0]
DEMANDS, PRICES, COST = np.array([20.0, 50, 5, 120, 35]), np.array([9.0, 4, 15, 3, 6]), 2.0


def ellipsoid(x):
    return 1 + np.logspace(-1, 1, 8) @ (ROTATION @ (x - 1.3)) ** 2


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def newsvendor(x):
    """The expected loss on five stocks, each with exponential demand."""
    return np.sum(COST * x - PRICES * DEMANDS * (1 - np.exp(-x / DEMANDS)))


def a_month_of_sales(x, rng):
    sold = np.minimum(x, rng.exponential(DEMANDS, (30, 5)))
    return np.sum(COST * x - PRICES * sold.mean(axis=0))


PROBLEMS = {  # the true function, a noisy evaluation, the range and the optimum
    "ellipsoid": (
        ellipsoid,
        lambda x, rng: ellipsoid(x) * rng.normal(1, 0.2),
        (-5, 5),
        np.full(8, 1.3),
    ),
    "Rosenbrock": (rosenbrock, lambda x, rng: rng.normal(rosenbrock(x), 0.1), (-5, 5), np.ones(4)),
    "newsvendor": (newsvendor, a_month_of_sales, (0, 200), DEMANDS * np.log(PRICES / COST)),
}


def pycma(f, low, high, dim, budget, seed):
    options = {"bounds": [low, high], "seed": seed + 1, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy([(low + high) / 2] * dim, (high - low) / 4, options)
    while strategy.countevals + strategy.popsize <= budget:
        points = strategy.ask()
        strategy.tell(points, [f(x) for x in points])
    return strategy.result.xfavorite


def compare(true, noisy, limits, optimum, budget):
    ours, theirs, covered = [], [], 0
    for seed in SEEDS:
        rng, bounds = np.random.default_rng(seed), [limits] * len(optimum)
        result = qevo.minimize(noisy, bounds, args=(rng,), max_evals=budget, seed=seed)
        covered += abs(result.fun - true(result.x)) <= 2 * result.fun_error
        ours.append(true(result.x))
        theirs.append(
            true(pycma(lambda x, rng=rng: noisy(x, rng), *limits, len(optimum), budget, seed))
        )
    return np.median(ours) - true(optimum), np.median(theirs) - true(optimum), covered


if __name__ == "__main__":
    for name, problem in PROBLEMS.items():
        for budget in (1_000, 12_000):
            ours, theirs, covered = compare(*problem, budget)
            print(f"{name}, {budget}: regret {ours:.2g}, pycma {theirs:.2g}; covered {covered}")
