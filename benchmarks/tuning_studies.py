"""The figures in docs/measurements.md. Needs the `peers` extra, and real tables in QEVO_DATA.

python benchmarks/tuning_studies.py ranks [TABLE ...]   scores beside TPE and random search
python benchmarks/tuning_studies.py overhead            the time a trial takes, less its fits
"""

import argparse
import time
import warnings

import numpy as np
import optuna
import pandas as pd
from anfis_studies import DATA, REGRESSIONS, rockburst
from sklearn import datasets, neighbors, preprocessing, svm, tree
from sklearn.base import BaseEstimator, clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import KFold, cross_val_score

from qevo.models import EvolutionSearchCV
from qevo.optim import Choice, Integer, Real

FOLDS, BUDGETS = KFold(3, shuffle=True, random_state=0), (50, 200)
MACHINE = {
    "C": Real(1e-2, 1e2, log=True),
    "gamma": Real(1e-4, 1, log=True),
    "kernel": Choice(["rbf", "sigmoid", "poly"]),
    "coef0": Real(-1, 1),
}
TREE = {
    "max_depth": Integer(1, 20),
    "min_samples_leaf": Integer(1, 40, log=True),
    "max_features": Real(0.1, 1),
    "splitter": Choice(["best", "random"]),
    "ccp_alpha": Real(1e-5, 0.1, log=True),
}
RIDGE = {
    "alpha": Real(1e-5, 10, log=True),
    "gamma": Real(1e-4, 1, log=True),
    "kernel": Choice(["rbf", "laplacian", "poly"]),
    "degree": Integer(1, 4),
}
NEIGHBOURS = {
    "n_neighbors": Integer(1, 80, log=True),
    "weights": Choice(["uniform", "distance"]),
    "p": Real(1, 3),
}


def table(name, target, *left_out):
    rows = pd.read_csv(DATA / f"{name}.csv")
    return rows.drop(columns=[target, *left_out]).to_numpy(), rows[target].to_numpy()


def octane():
    rows = pd.read_csv(DATA / "octane_325.csv")
    return rows.filter(regex="^(feed|spent|regen)_").to_numpy(), rows["product_ron"].to_numpy()


TASKS = {
    "rockburst": (rockburst, svm.SVC(max_iter=1000), MACHINE),
    "diabetes": (
        REGRESSIONS["diabetes"],
        svm.SVR(max_iter=1000),
        MACHINE | {"epsilon": Real(0.01, 1, log=True)},
    ),
    "concrete": (
        lambda: table("concrete", "strength_mpa", "recipe_id"),
        tree.DecisionTreeRegressor(random_state=0),
        TREE,
    ),
    "breast_cancer": (
        lambda: datasets.load_breast_cancer(return_X_y=True),
        tree.DecisionTreeClassifier(random_state=0),
        TREE,
    ),
    "auto_mpg": (REGRESSIONS["auto_mpg"], neighbors.KNeighborsRegressor(), NEIGHBOURS),
    "octane": (octane, KernelRidge(), RIDGE),
}


def suggest(trial, name, variable):
    if isinstance(variable, Choice):
        return trial.suggest_categorical(name, variable.options)
    ask = trial.suggest_int if isinstance(variable, Integer) else trial.suggest_float
    return ask(name, variable.low, variable.high, log=variable.log)


def tpe(score, space, budget, seed):
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(lambda t: score({n: suggest(t, n, v) for n, v in space.items()}), budget)
    return [trial.value for trial in study.trials]


def load(name):
    X, y = TASKS[name][0]()
    return preprocessing.scale(X), preprocessing.scale(y) if y.dtype.kind == "f" else y


def best_scores(name, method, seed):
    """At each budget. TPE and random search know of no budget, so one run serves for both."""
    (X, y), (model, space) = load(name), TASKS[name][1:]

    def search(budget):
        options = {"optimizer": method, "max_evals": budget, "random_state": seed, "refit": False}
        return EvolutionSearchCV(model, space, cv=FOLDS, **options).fit(X, y)

    def score(params):
        return cross_val_score(clone(model).set_params(**params), X, y, cv=FOLDS).mean()

    if method == "tpe":
        scores = tpe(score, space, max(BUDGETS), seed)
    elif method == "random":
        scores = search(max(BUDGETS)).cv_results_["mean_test_score"]
    else:
        return [search(budget).best_score_ for budget in BUDGETS]
    return [np.nanmax(scores[:budget]) for budget in BUDGETS]


def report(found):
    """`found` has the best score at each budget, for each (table, seed, method)."""
    for budget, scores in zip(BUDGETS, zip(*found.values(), strict=True), strict=True):
        runs = pd.Series(scores, pd.MultiIndex.from_tuples(found)).unstack().round(9)
        means = runs.groupby(level=0).mean()
        means.loc["mean rank"] = runs.rank(axis=1, ascending=False).mean()
        print(f"\n{budget} evaluations\n{means.round(4)}")


def ranks(names, seeds):
    methods = [EvolutionSearchCV.optimizer, "tpe", "random"]
    runs = [(n, seed, m) for n in names or TASKS for seed in range(seeds) for m in methods]
    report({(n, seed, m): best_scores(n, m, seed) for n, seed, m in runs})


class Free(BaseEstimator):
    """A model that takes no time, and whose score is a bowl."""

    def __init__(self, C=1.0, gamma=1.0, kernel="rbf", coef0=0.0):
        self.C, self.gamma, self.kernel, self.coef0 = C, gamma, kernel, coef0

    def fit(self, X, y=None):
        return self

    def score(self, X=None, y=None):
        return -(np.log(self.C * self.gamma) ** 2) - self.coef0**2 - len(self.kernel)


def overhead(names, seeds):
    X = np.zeros((10, 1))
    for budget in BUDGETS:
        ours, theirs = [], []
        for seed in range(seeds):
            search = EvolutionSearchCV(Free(), MACHINE, max_evals=budget, cv=5, random_state=seed)
            started = time.perf_counter()
            results = search.fit(X).cv_results_
            fitting = 5 * (results["mean_fit_time"] + results["mean_score_time"]).sum()
            ours.append((time.perf_counter() - started - fitting) / len(results["params"]))
            started = time.perf_counter()
            tpe(lambda params: Free(**params).score(), MACHINE, budget, seed)
            theirs.append((time.perf_counter() - started) / budget)
        ours, theirs = 1e3 * np.median(ours), 1e3 * np.median(theirs)
        print(f"{budget} trials: qevo {ours:.3f} ms a trial, Optuna {theirs:.3f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("study", choices=["ranks", "overhead"])
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    globals()[arguments.study](arguments.tables, arguments.seeds)
