"""Other libraries' optimisers, each as `solve(f, lower, upper, budget, seed)`.

A solver may run on past its budget: `f` counts the calls and raises when they are spent.
"""

import numpy as np


def _starts(lower, upper, seed):
    """Start near the centre, as qevo's default does, then restart anywhere well inside the box."""
    rng = np.random.default_rng(seed)
    yield lower + rng.uniform(0.4, 0.6, len(lower)) * (upper - lower)
    while True:
        yield lower + rng.uniform(0.1, 0.9, len(lower)) * (upper - lower)


def pycma_bipop(f, lower, upper, budget, seed):
    import cma

    starts = _starts(lower, upper, seed)
    options = {"bounds": [lower, upper], "seed": seed + 1, "verbose": -9, "maxfevals": budget}
    cma.fmin2(f, lambda: next(starts), 0.2 * (upper - lower)[0], options, restarts=9, bipop=True)


def scipy_cobyqa(f, lower, upper, budget, seed):
    from scipy.optimize import Bounds, minimize

    options = {"maxfev": budget, "final_tr_radius": 1e-9}
    for x0 in _starts(lower, upper, seed):
        minimize(f, x0, method="cobyqa", bounds=Bounds(lower, upper), options=options)


def optuna_tpe(f, lower, upper, budget, seed):
    import optuna

    def objective(trial):
        box = enumerate(zip(lower, upper, strict=True))
        return f([trial.suggest_float(f"x{j}", low, high) for j, (low, high) in box])

    optuna.logging.set_verbosity(optuna.logging.CRITICAL)
    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)).optimize(objective, budget)


def _minion(name):
    def solve(f, lower, upper, budget, seed):
        import minionpy

        bounds = list(zip(lower, upper, strict=True))
        minionpy.Minimizer(
            lambda X: [f(x) for x in X], bounds, algo=name, maxevals=budget, seed=seed
        ).optimize()

    return solve


def _pymoo(module, name):
    def solve(f, lower, upper, budget, seed):
        from importlib import import_module

        from pymoo.optimize import minimize
        from pymoo.problems.functional import FunctionalProblem

        algorithm = getattr(import_module(f"pymoo.algorithms.soo.nonconvex.{module}"), name)()
        problem = FunctionalProblem(len(lower), f, xl=lower, xu=upper)
        minimize(problem, algorithm, ("n_eval", budget), seed=seed)

    return solve


PEERS = {
    "pycma-bipop": pycma_bipop,
    "scipy-cobyqa": scipy_cobyqa,
    "optuna-tpe": optuna_tpe,
    "minion-arrde": _minion("ARRDE"),
    "minion-lshade": _minion("LSHADE"),
    "pymoo-pso": _pymoo("pso", "PSO"),
}

# These ignore the budget while they search, so one long run also scores every shorter budget.
ANYTIME = {"pycma-bipop", "scipy-cobyqa", "optuna-tpe", "pymoo-pso"}
