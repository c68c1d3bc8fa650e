"""Other libraries' searches for several objectives, each called as its own manual advises.

A solver takes a `Recorder`, a budget and a seed. It may overspend, as the recorder is cut off.
"""

import math
from functools import partial

import numpy as np

from qevo.optim.space import Space


class Recorder:
    """A `Function` as a batch objective that rounds whole numbers, and keeps what it returns."""

    def __init__(self, function):
        self.function, box = function, Space(function.bounds).box
        self.n_objectives, self.n_constraints = function.n_objectives, function.n_constraints
        self.low, self.high, self.whole = box.low, box.high, box.whole
        self.outputs = []

    def __call__(self, X):
        f, X = self.function, np.where(self.whole, np.round(X), X)
        if f.vectorized:
            returned = f.objective(X, *f.args)
        else:
            returned = [f.objective(x, *f.args) for x in X]
            returned = tuple(zip(*returned, strict=True)) if f.n_constraints else returned
        F, G = map(np.array, returned if f.n_constraints else (returned, np.zeros((len(X), 0))))
        self.outputs.append(np.hstack([F, G]))
        return F, G

    def feasible(self, budget):
        F, G = np.hsplit(np.vstack(self.outputs)[:budget], [self.n_objectives])
        return F[(G <= 0).all(axis=1) & np.isfinite(F).all(axis=1)]


def pymoo(name, size, recorder, budget, seed):
    from pymoo.algorithms.moo import nsga2, nsga3, sms
    from pymoo.core.problem import Problem
    from pymoo.core.repair import Repair
    from pymoo.optimize import minimize
    from pymoo.util.ref_dirs import get_reference_directions

    class Recorded(Problem):
        def _evaluate(self, X, out):
            out["F"], out["G"] = recorder(X)

    class Rounding(Repair):
        def _do(self, problem, X, **_):
            return np.where(recorder.whole, np.round(X), X)

    m, margin = recorder.n_objectives, 0.499 * recorder.whole
    low, high = recorder.low - margin, recorder.high + margin
    if name == "nsga3":
        parts = next(p for p in range(1, size) if math.comb(p + m - 1, p) >= 0.9 * size)
        directions = get_reference_directions("das-dennis", m, n_partitions=parts)
        algorithm = nsga3.NSGA3(directions, repair=Rounding())
    else:
        algorithm = {"nsga2": nsga2.NSGA2, "sms": sms.SMSEMOA}[name](size, repair=Rounding())
    problem = Recorded(len(low), m, recorder.n_constraints, xl=low, xu=high)
    minimize(problem, algorithm, ("n_eval", budget), seed=seed)


def fcmaes_mode(recorder, budget, seed):
    from fcmaes.modecpp import MODE_C
    from scipy.optimize import Bounds

    search = MODE_C(
        recorder.n_objectives,
        recorder.n_constraints,
        Bounds(recorder.low, recorder.high),
        ints=recorder.whole if recorder.whole.any() else None,
        rg=np.random.default_rng(seed),
    )
    for _ in range(math.ceil(budget / 64)):
        search.tell(np.nan_to_num(np.hstack(recorder(search.ask())), posinf=1e99))


def optuna_default(recorder, budget, seed):
    import optuna

    def objective(trial):
        suggest = [trial.suggest_int if whole else trial.suggest_float for whole in recorder.whole]
        x = [suggest[j](f"x{j}", low, high) for j, (low, high) in enumerate(bounds)]
        F, G = recorder(np.array([x], float))
        for k, residual in enumerate(G[0]):
            trial.set_constraint(f"g{k}", residual)
        return F[0].tolist()

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    bounds = list(zip(recorder.low.tolist(), recorder.high.tolist(), strict=True))
    study = optuna.create_study(directions=["minimize"] * recorder.n_objectives)
    study.sampler = type(study.sampler)(seed=seed)
    study.optimize(objective, budget)


PEERS = {
    "pymoo-nsga2": partial(pymoo, "nsga2", 100),
    "pymoo-nsga2-20": partial(pymoo, "nsga2", 20),
    "pymoo-nsga3": partial(pymoo, "nsga3", 100),
    "pymoo-sms": partial(pymoo, "sms", 100),
    "fcmaes-mode": fcmaes_mode,
    "optuna": optuna_default,
}
